//! Running leases: their admission, their threads and their assets.
//!
//! Internal. A worker puts this on the bus, a peer behind its uplink, and a game on its spare cores. A [`Budget`] admits
//! each [`Job`], and its scheduler runs them so that a heavy one stalls no other. [`Leases`] holds the jobs that are groups.

mod account;
mod admission;
mod assets;
mod budget;
mod cpu_meter;
mod group;
mod lease;
mod leases;
mod memory;
#[cfg(feature = "peer")]
pub mod peer;
mod process_overhead;
mod relief;
mod runner;
mod scheduler;
mod system_monitor;
mod throttle;

pub use account::{Eviction, Usage};
pub use admission::AdmissionError;
pub use budget::Budget;
pub use cpu_meter::CpuMeter;
pub use group::{LeaseOutcome, LeaseTransport};
pub use lease::{Ending, Job, LeaseHandle, LeaseWaker};
pub use leases::Leases;
pub use memory::{LeaseMemory, Memory};
pub use system_monitor::SystemMonitor;
use throttle::Throttle;
