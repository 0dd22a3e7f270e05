//! Which transport a link dials next, when the game has left that open.

use std::time::Duration;

use tokio::time::Instant;

use crate::Transport;

/// A firewall that cuts a flow does so soon after its handshake.
const SHORT_LIFE: Duration = Duration::from_secs(5);
/// A WebSocket tries QUIC again after a wait that doubles, between these.
const FIRST_GAP: Duration = Duration::from_secs(2);
const LONGEST_GAP: Duration = Duration::from_secs(120);

#[derive(Debug, Default)]
pub(super) struct TransportSelector {
    /// When the connection was made, if it is QUIC.
    quic_since: Option<Instant>,
    /// QUIC connections in a row that fell silent at once.
    cut_short: u32,
    /// If it is a WebSocket: when it was made, and when to try QUIC.
    upgrade: Option<(Instant, Instant)>,
}

impl TransportSelector {
    fn is_udp_cut(&self) -> bool {
        self.cut_short >= 2
    }

    pub(super) fn connected(&mut self, now: Instant, is_quic: bool) {
        let gap = if self.is_udp_cut() { LONGEST_GAP } else { FIRST_GAP };
        (self.quic_since, self.upgrade) = (is_quic.then_some(now), (!is_quic).then_some((now, now + gap)));
    }

    /// The connection was last heard from then.
    pub(super) fn fell_silent(&mut self, last_heard: Instant) {
        if let Some(since) = self.quic_since.take() {
            self.cut_short = if last_heard < since + SHORT_LIFE { self.cut_short + 1 } else { 0 };
        }
    }

    /// Every other `attempt` is open to both, since it may be TCP that is blocked.
    pub(super) fn transport(&self, attempt: u32) -> Transport {
        if self.is_udp_cut() && attempt.is_multiple_of(2) { Transport::WebSocket } else { Transport::Auto }
    }

    pub(super) fn is_upgrade_due(&mut self, now: Instant) -> bool {
        let due = self.upgrade.as_mut().filter(|(_, at)| now >= *at);
        due.map(|(since, at)| *at = now + (now - *since).min(LONGEST_GAP)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quic_that_keeps_being_cut_gives_way_and_is_tried_again_only_rarely() {
        let (mut selector, start) = (TransportSelector::default(), Instant::now());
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
