//! Which transport a link dials next, when the game has left that open.

use std::time::{Duration, Instant};

use crate::Transport;

/// A QUIC connection that falls silent this soon may have been cut by a firewall, which acts soon after a handshake.
const SHORT_LIFE: Duration = Duration::from_secs(5);
/// A link on a WebSocket tries QUIC again after a wait that doubles, from `FIRST_GAP` up to `LONGEST_GAP`.
const FIRST_GAP: Duration = Duration::from_secs(2);
const LONGEST_GAP: Duration = Duration::from_secs(120);

#[derive(Debug, Default)]
pub(super) struct TransportSelector {
    /// When the connection was made, if it is QUIC.
    quic_since: Option<Instant>,
    /// How many QUIC connections in a row have fallen silent within `SHORT_LIFE`.
    cut_short: u32,
    /// If the connection is a WebSocket: when it was made, and when to try QUIC next.
    upgrade: Option<(Instant, Instant)>,
}

impl TransportSelector {
    fn is_udp_cut(&self) -> bool {
        self.cut_short >= 2
    }

    pub(super) fn connected(&mut self, now: Instant, is_quic: bool) {
        let gap = if self.is_udp_cut() { LONGEST_GAP } else { FIRST_GAP };
        self.quic_since = is_quic.then_some(now);
        self.upgrade = (!is_quic).then_some((now, now + gap));
    }

    /// Records that the connection has been silent since `last_heard`.
    pub(super) fn fell_silent(&mut self, last_heard: Instant) {
        if let Some(since) = self.quic_since.take() {
            self.cut_short = if last_heard < since + SHORT_LIFE { self.cut_short + 1 } else { 0 };
        }
    }

    /// The transport to dial. Even when UDP seems cut, every other `attempt` tries both, since TCP may be what is
    /// blocked.
    pub(super) fn transport(&self, attempt: u32) -> Transport {
        if self.is_udp_cut() && attempt.is_multiple_of(2) { Transport::WebSocket } else { Transport::Auto }
    }

    pub(super) fn is_upgrade_due(&mut self, now: Instant) -> bool {
        let Some((since, at)) = self.upgrade.as_mut().filter(|(_, at)| now >= *at) else { return false };
        *at = now + (now - *since).min(LONGEST_GAP);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quic_that_keeps_being_cut_gives_way_and_is_tried_again_only_rarely() {
        let mut selector = TransportSelector::default();
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let upgrades = |selector: &mut TransportSelector| {
            selector.connected(start, false);
            (0..400).filter(|second| selector.is_upgrade_due(at(*second))).collect::<Vec<_>>()
        };
        assert_eq!(upgrades(&mut selector), [2, 4, 8, 16, 32, 64, 128, 248, 368]);
        for (life_s, next) in
            [(1, Transport::Auto), (60, Transport::Auto), (1, Transport::Auto), (1, Transport::WebSocket)]
        {
            selector.connected(start, true);
            selector.fell_silent(at(life_s));
            assert_eq!([selector.transport(0), selector.transport(1)], [next, Transport::Auto]);
        }
        assert_eq!(upgrades(&mut selector), [120, 240, 360]);
    }
}
