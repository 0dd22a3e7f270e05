//! How many samples a round may send, and how coarse they must be for the rest to keep up.

use std::time::Instant;

use crate::codec::MAX_COARSENESS;

/// The bytes of a packet beyond its samples, counted from its IP header.
const PACKET_BYTES: f32 = 100.0;
/// A viewer's unused bandwidth may be saved up for this many seconds.
const BURST_SECONDS: f32 = 0.25;
/// The most that the coarseness moves in a round.
const ADAPTATION: f32 = 0.15;

#[derive(Debug)]
pub(super) struct Budget {
    /// The running mean size of a sample.
    bytes_each: f32,
    /// The bytes saved up under the viewer's own bandwidth limit, and when that was computed.
    saved: Option<(f32, Instant)>,
    coarseness: f32,
}

impl Budget {
    pub(super) fn new() -> Self {
        Self { bytes_each: 16.0, saved: None, coarseness: 0.0 }
    }

    /// How much the quantisation steps are enlarged, in half-octaves.
    pub(super) fn coarseness(&self) -> u8 {
        self.coarseness as u8
    }

    pub(super) fn set_coarseness(&mut self, coarseness: u32) {
        self.coarseness = coarseness.min(MAX_COARSENESS.into()) as f32;
    }

    pub(super) fn is_overdrawn(&self) -> bool {
        self.saved.is_some_and(|(saved, _)| saved < 0.0)
    }

    /// How many samples fit both the space in the congestion window and the viewer's limit.
    pub(super) fn samples(
        &mut self,
        now: Instant,
        capacity_bytes: u64,
        bytes_per_second: Option<f32>,
    ) -> usize {
        self.saved = bytes_per_second.map(|rate| {
            let earned = |(saved, then): (f32, Instant)| {
                saved + rate * now.saturating_duration_since(then).as_secs_f32()
            };
            let most = rate * BURST_SECONDS;
            (self.saved.map_or(most, earned).clamp(-most, most) - PACKET_BYTES, now)
        });
        (self.saved.map_or(f32::MAX, |(saved, _)| saved).min(capacity_bytes as f32) / self.bytes_each)
            as usize
    }

    /// Charges for a packet. [`Self::samples`] has already charged for the headers of a round's first packet.
    pub(super) fn spend(&mut self, samples: usize, bytes: usize, is_first: bool) {
        self.bytes_each += (bytes as f32 - self.bytes_each * samples as f32) / (samples as f32 + 32.0);
        self.bytes_each = self.bytes_each.max(1.0);
        let cost = bytes as f32 + if is_first { 0.0 } else { PACKET_BYTES };
        if let Some((saved, _)) = &mut self.saved {
            *saved -= cost;
        }
    }

    pub(super) fn adapt(&mut self, wanted: usize, allowed: usize) {
        let excess = (wanted as f32 - allowed as f32) / wanted.max(allowed).max(1) as f32;
        self.coarseness = (self.coarseness + ADAPTATION * excess).clamp(0.0, MAX_COARSENESS.into());
    }
}
