//! Measuring one connection, by datagrams that its other end sends back.

use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use fogline_policy::{Activity, ProbeSchedule, Probes};
use fogline_protocol::{PROBE, control::Link, route};
use fogline_replication::likely_round_trip;

use super::Shared;

#[derive(Debug)]
pub(super) struct LinkProber {
    site: String,
    probes: Probes,
    schedule: ProbeSchedule,
}

impl LinkProber {
    /// Starts to probe a site. If nothing is known of it, the handshake's round trip, `rtt`, serves until a probe is
    /// back.
    pub(super) fn new(now: Instant, site: String, shared: &Shared, rtt: Duration) -> Self {
        let first = Link { site: site.clone(), rtt_ms: rtt.as_secs_f32() * 1e3, ..Link::default() };
        shared.measured.lock().entry(site.clone()).or_insert((now, first));
        Self { site, probes: Probes::default(), schedule: ProbeSchedule::new(now) }
    }

    /// Probes as often as on a new connection.
    pub(super) fn restart(&mut self, now: Instant) {
        self.schedule = ProbeSchedule::new(now);
    }

    /// The probe to send now, if one is due.
    pub(super) fn poll(&mut self, now: Instant, activity: Activity) -> Option<Bytes> {
        self.schedule.take_turn(now, activity).then(|| route(PROBE, &self.probes.send(now).to_be_bytes()))
    }

    pub(super) fn rtt(&self) -> Option<Duration> {
        self.probes.link(&self.site).map(|link| Duration::from_secs_f32(link.rtt_ms / 1e3))
    }

    pub(super) fn on_message(&mut self, now: Instant, shared: &Shared, mut packet: Bytes) {
        if let Ok(number) = packet.try_get_u32()
            && let Some(sent_at) = self.probes.sent_at(number)
        {
            let seen = now.saturating_duration_since(sent_at);
            let rtt = likely_round_trip(seen, shared.arrival_uncertainty(), self.rtt().unwrap_or(seen));
            self.probes.on_message(sent_at + rtt, number);
        }
        shared
            .measured
            .lock()
            .extend(self.probes.link(&self.site).map(|link| (self.site.clone(), (now, link))));
    }
}
