//! Measuring one connection, by datagrams that its other end sends back.

use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use fogline_policy::Probes;
use fogline_protocol::{PROBE, control::Link, route};

use super::Shared;

/// A new connection is probed at each tick of its link for this long, and then only as often as it must be kept alive.
const BURST: Duration = Duration::from_secs(4);
const PERIOD: Duration = Duration::from_millis(450);

#[derive(Debug)]
pub(super) struct LinkProber {
    site: String,
    probes: Probes,
    began: Instant,
    sent: Instant,
}

impl LinkProber {
    /// Starts to probe a site. If nothing is known of it, the handshake's round trip, `rtt`, serves until a probe is
    /// back.
    pub(super) fn new(now: Instant, site: String, shared: &Shared, rtt: Duration) -> Self {
        let first = Link { site: site.clone(), rtt_ms: rtt.as_secs_f32() * 1e3, ..Link::default() };
        shared.measured.lock().entry(site.clone()).or_insert((now, first));
        Self { site, probes: Probes::default(), began: now, sent: now }
    }

    /// The probe to send now, if one is due.
    pub(super) fn poll(&mut self, now: Instant) -> Option<Bytes> {
        if now >= self.began + BURST && now < self.sent + PERIOD {
            return None;
        }
        self.sent = now;
        Some(route(PROBE, &self.probes.send(now).to_be_bytes()))
    }

    #[cfg(target_family = "wasm")]
    pub(super) fn rtt(&self) -> Option<Duration> {
        self.probes.link(&self.site).map(|link| Duration::from_secs_f32(link.rtt_ms / 1e3))
    }

    pub(super) fn on_message(&mut self, now: Instant, shared: &Shared, mut packet: Bytes) {
        if let Ok(number) = packet.try_get_u32() {
            self.probes.on_message(now, number);
        }
        shared
            .measured
            .lock()
            .extend(self.probes.link(&self.site).map(|link| (self.site.clone(), (now, link))));
    }
}
