//! Samples, as entropy-coded residuals against what the viewer has acknowledged. So no datagram needs one that may be lost.

mod layout;
mod packer;
mod quantised_state;
mod range;
mod residual;
mod unpacker;

use fogline_protocol::{Motion, Seq};
use glam::{IVec3, Vec3};
pub(crate) use layout::Baseline;
pub(crate) use packer::{Entry, Packer};
pub(crate) use quantised_state::{MotionModel, QuantisedState};
pub(crate) use residual::quantisation;
pub use unpacker::Unpacker;

/// In one packet.
const MAX_SAMPLES: usize = 2_048;
/// A baseline is followed by at most this many samples of its object. A viewer keeps a few more, for packets that are overtaken.
pub(crate) const MAX_SINCE_BASELINE: usize = 24;
/// The same, for the books of odds that a viewer is asked to keep.
const MAX_SINCE_CONTEXT_MODEL: usize = 48;
const SPARES: usize = 8;
pub(crate) const MAX_COARSENESS: u8 = 8;
const DEFAULT_GRAVITY: IVec3 = IVec3::new(0, -10_045, 0);

/// One object's state at a tick.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sample {
    pub index: u32,
    /// The low bits of the object's generation.
    pub generation: u8,
    pub motion: Motion,
    /// Zero unless it is falling.
    pub acceleration: Vec3,
    /// The last command that touched it, or 0 when the viewer already knows.
    pub touched: Seq,
    /// The last command that made it jump, or 0 when the viewer already knows.
    pub jumped: Seq,
}

impl Sample {
    /// Dead reckoning: its motion `seconds` later.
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
