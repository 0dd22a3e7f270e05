//! A link's rate, from how far apart the packets of one message arrive. They left together, so it need not be full.

use std::time::{Duration, Instant};

/// What a packet has round it, in its route, QUIC, UDP and IP.
pub(crate) const PACKET_OVERHEAD_BYTES: usize = 70;
/// The mean is over about this much of the link's time, or this many bytes if that is less.
const MEMORY: Duration = Duration::from_millis(250);
const MEMORY_BYTES: f32 = 200e3;
const LEAST_BYTES: f32 = 2e3;
pub(crate) const STALE: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(crate) struct BandwidthEstimator {
    /// When the last packet came, if it left a message unfinished.
    train: Option<Instant>,
    bytes: f32,
    seconds: f32,
    pub(crate) measured: Option<Instant>,
    pub(crate) bytes_per_second: Option<f32>,
}

impl BandwidthEstimator {
    pub(crate) fn on_packet(&mut self, now: Instant, bytes: usize, is_more_coming: bool) {
        let Some(last) = std::mem::replace(&mut self.train, is_more_coming.then_some(now)) else { return };
        let (gap, bytes) = (now.saturating_duration_since(last), (bytes + PACKET_OVERHEAD_BYTES) as f32);
        let kept = match self.measured.replace(now) {
            Some(then) if now < then + STALE => {
                1.0 - gap.div_duration_f32(MEMORY).max(bytes / MEMORY_BYTES).min(0.5)
            }
            _ => 0.0,
        };
        (self.bytes, self.seconds) = (self.bytes * kept + bytes, self.seconds * kept + gap.as_secs_f32());
        if self.bytes >= LEAST_BYTES {
            self.bytes_per_second = Some((self.bytes / self.seconds).min(1e9));
        }
    }
}
