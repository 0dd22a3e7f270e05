//! What an owner has learned of how narrow its link is, over the last few leases.

use std::time::Duration;

use fogline_lease::LeaseEndCause;

/// The coarseness at which the worker can leave objects far off.
const COARSEST: f32 = 8.0;
/// What a silence adds. One says little, since it may be a worker's death, but two in a row make a link count as narrow.
const SILENCE_COARSENESS: f32 = 2.5;
/// How quickly the memory fades, in half-octaves a second, while a worker streams the group and while none does.
const STREAMING_FADE: f32 = 0.5;
const LOCAL_FADE: f32 = 0.2;

/// Both figures are in half-octaves by which the stream is coarser than was asked.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct LinkMemory {
    /// That of the latest samples, or the coarsest if the group has just had to leave its link.
    pub coarseness: u32,
    /// The most that there has been of late.
    peak: f32,
}

impl LinkMemory {
    pub fn recent_coarseness(&self) -> u32 {
        self.peak as u32
    }

    /// Counts a frame, with the coarseness of the stream on screen if there is one.
    pub(crate) fn count_frame(&mut self, elapsed: Duration, stream: Option<u32>) {
        let fade = if stream.is_some() { STREAMING_FADE } else { LOCAL_FADE };
        self.peak = (self.peak - fade * elapsed.as_secs_f32()).max(stream.unwrap_or(0) as f32);
        self.coarseness = stream.unwrap_or(self.coarseness.min(self.recent_coarseness()));
    }

    pub(crate) fn on_lease_lost(&mut self, cause: &LeaseEndCause) {
        match cause {
            LeaseEndCause::NarrowLink => *self = Self { coarseness: COARSEST as u32, peak: COARSEST },
            LeaseEndCause::Silence => self.peak = (self.peak + SILENCE_COARSENESS).min(COARSEST),
            _ => {}
        }
    }
}
