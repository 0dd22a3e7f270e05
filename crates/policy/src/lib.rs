//! When to ask for help, whom to pick, and when to take a group back.
//!
//! Internal. It has no I/O and no clock. The SDK feeds [`Frames`] and keeps a [`History`] for each
//! group; the decision engine, gateways and workers share the rules in [`room`].

mod frames;
mod history;
mod planning;
pub mod room;
mod roster;

pub use frames::{FrameSample, Frames, Load};
pub use history::{History, first_to_go};
pub use planning::Planning;
pub use roster::Roster;
