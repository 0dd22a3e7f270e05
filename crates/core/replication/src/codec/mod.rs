//! The codec, which packs samples into datagrams. Each sample is an entropy-coded residual against state that the
//! viewer has acknowledged, so no datagram depends on one that may be lost.

mod layout;
mod packer;
mod quantised_state;
mod range;
mod residual;
mod seed;
mod unpacker;

use fogline_protocol::{Motion, Seq};
use glam::{IVec3, Vec3};
pub(crate) use layout::Baseline;
pub(crate) use packer::{Entry, Packer};
pub(crate) use quantised_state::{MotionModel, QuantisedState};
pub(crate) use residual::quantisation;
pub(crate) use seed::{SeedChecksum, seed};
pub use unpacker::Unpacker;

/// The most samples in one packet.
const MAX_SAMPLES: usize = 2_048;
/// At most this many samples of an object may follow its baseline.
pub(crate) const MAX_SINCE_BASELINE: usize = 24;
/// At most this many saved context models may follow the one that a packet starts from.
const MAX_SINCE_CONTEXT_MODEL: usize = 48;
/// A viewer keeps this many more baselines and context models than the sender, for packets that arrive out of order.
const SPARES: usize = 8;
/// The most half-octaves by which a short budget may enlarge the quantisation steps.
pub(crate) const MAX_COARSENESS: u8 = 8;
/// The gravity of a packet that states none: 9.81 m/s² downwards, in quantised units.
const DEFAULT_GRAVITY: IVec3 = IVec3::new(0, -10_045, 0);

/// One object's state at a tick.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sample {
    pub index: u32,
    /// The low bits of the object's generation.
    pub generation: u8,
    pub motion: Motion,
    /// Zero unless the object is falling.
    pub acceleration: Vec3,
    /// The last command that touched the object, or 0 when the viewer already knows.
    pub touched: Seq,
    /// The last command that made the object jump, or 0 when the viewer already knows.
    pub jumped: Seq,
}

impl Sample {
    /// The object's motion `seconds` later, by dead reckoning.
    pub fn after(&self, seconds: f32) -> Motion {
        dead_reckon(&self.motion, self.acceleration, seconds)
    }
}

pub(crate) fn dead_reckon(motion: &Motion, acceleration: Vec3, seconds: f32) -> Motion {
    let mut motion = motion.after(seconds);
    motion.pose.position += acceleration * (seconds * seconds / 2.0);
    motion.linear_velocity += acceleration * seconds;
    motion
}

impl QuantisedState {
    pub(crate) fn real_acceleration(&self) -> Vec3 {
        self.acceleration.as_vec3() / quantised_state::UNITS as f32
    }
}
