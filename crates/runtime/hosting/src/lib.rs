//! Running leases: their admission, their threads and their assets.
//!
//! Internal. A worker puts this on the bus, and a peer behind its uplink. A [`Budget`] admits each [`Job`], and gives it
//! a thread of its own, which lets the operating system keep a heavy one from stalling the rest. [`Leases`] holds the
//! jobs that are groups.

mod admission;
mod assets;
mod budget;
mod cpu_meter;
mod group;
mod lease;
mod leases;
#[cfg(feature = "peer")]
pub mod peer;
mod system_monitor;
mod throttle;

pub use admission::AdmissionError;
pub use budget::{Budget, Usage};
pub use cpu_meter::CpuMeter;
pub use group::{LeaseOutcome, LeaseTransport};
pub use lease::{Job, LeaseHandle, LeaseWaker};
pub use leases::Leases;
pub use system_monitor::SystemMonitor;
use throttle::Throttle;
