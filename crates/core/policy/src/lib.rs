//! When to ask for help, whom to pick, when to take a group back, what to shed, and how many workers to run.
//!
//! Internal. It has no I/O and no clock. The SDK feeds [`Frames`], keeps a [`History`] for each group, and follows
//! [`shedding`]. The decision engine and `fogline decide` are shells round [`placement`]. Gateways and workers share
//! the rules in [`room`] and [`report`]. The operator is a shell round [`scaling`].

mod benefit;
mod choice;
pub mod demand;
mod frames;
mod generosity;
mod history;
pub mod placement;
mod planning;
mod probes;
mod profile;
mod quality;
pub mod report;
pub mod room;
mod roster;
pub mod scaling;
pub mod shedding;
mod shuns;

pub use benefit::{Cost, LEAST_GAIN, Meter, Usage, offloaded_cores};
pub use choice::{in_order_to_go, is_gpu_bound};
pub use frames::{Aim, FrameSample, Frames, Load, SUSPENDED, WINDOW};
pub use generosity::Generosity;
pub use history::{History, Motive, Need, Verdict};
pub use planning::Planning;
pub use probes::Probes;
pub use profile::{Genre, Profile, Profiles, Quota, Weights};
pub use quality::qoe_score;
pub use roster::Roster;
pub use shuns::{Fault, Shuns};
