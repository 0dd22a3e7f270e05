//! Estimates a link's bandwidth from how far apart the packets of one message arrive.
//! They were sent together, so this works without saturating the link.

use std::time::{Duration, Instant};

/// The bytes that routing, QUIC, UDP and IP add to each packet.
pub(crate) const PACKET_OVERHEAD_BYTES: usize = 70;
/// The mean is over about this much of the link's time, or this many bytes if that is less.
const MEMORY: Duration = Duration::from_millis(250);
const MEMORY_BYTES: f32 = 200e3;
const LEAST_BYTES: f32 = 2e3;
/// A measurement that is older than this is out of date.
pub(crate) const STALE: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(crate) struct BandwidthEstimator {
    /// When the last packet arrived, if more packets of its message are to follow.
    train: Option<Instant>,
    bytes: f32,
    seconds: f32,
    pub(crate) measured: Option<Instant>,
    pub(crate) bytes_per_second: Option<f32>,
}

impl BandwidthEstimator {
    pub(crate) fn on_packet(&mut self, now: Instant, bytes: usize, is_more_coming: bool) {
        let Some(last) = std::mem::replace(&mut self.train, is_more_coming.then_some(now)) else { return };
        let gap = now.saturating_duration_since(last);
        let bytes = (bytes + PACKET_OVERHEAD_BYTES) as f32;
        let kept = match self.measured.replace(now) {
            Some(then) if now < then + STALE => {
                1.0 - gap.div_duration_f32(MEMORY).max(bytes / MEMORY_BYTES).min(0.5)
            }
            _ => 0.0,
        };
        self.bytes = self.bytes * kept + bytes;
        self.seconds = self.seconds * kept + gap.as_secs_f32();
        if self.bytes >= LEAST_BYTES {
            self.bytes_per_second = Some((self.bytes / self.seconds).min(1e9));
        }
    }
}
