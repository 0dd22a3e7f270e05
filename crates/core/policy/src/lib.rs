//! When to ask for help, whom to pick, when to take a group back, what to shed, and how many workers to run.
//!
//! Internal. It has no I/O and no clock. The SDK feeds [`Frames`], keeps a [`MoveHistory`] for each group, and follows
//! [`shedding`]. The decision engine and `fogline decide` are shells round [`placement`]. Gateways and workers share
//! the rules in [`capacity`] and [`report`], and each gateway has a [`SiteReporter`]. The operator is a shell round [`scaling`].

mod benefit;
pub mod capacity;
mod choice;
pub mod demand;
mod ejection;
pub mod ended_sessions;
mod frames;
mod history;
mod overrun;
mod peer_hosting;
pub mod placement;
mod planning;
mod probes;
mod profile;
mod quality;
pub mod quotas;
pub mod report;
pub mod scaling;
pub mod shedding;
mod site_reporter;
mod ttl_map;

pub use benefit::{Backoff, CostMeter, FrameUsage, MIN_GAIN, OffloadCost, offloaded_cores};
pub use choice::{is_gpu_bound, offload_order};
pub use ejection::{OutlierEjection, SiteFault};
pub use frames::{FpsGoal, FrameSample, FrameStats, Frames, SUSPENDED, WINDOW};
pub use history::{MoveHistory, MoveReason, OffloadInputs, OffloadVerdict};
pub use overrun::{GroupWork, LoadGrowth, Overrun};
pub use peer_hosting::PeerHostingPolicy;
pub use planning::PlanningMeter;
pub use probes::{Activity, ProbeSchedule, Probes};
pub use profile::{Genre, Profile, Profiles, Quota, Weights};
pub use quality::qoe_score;
pub use site_reporter::SiteReporter;
pub use ttl_map::TtlMap;
