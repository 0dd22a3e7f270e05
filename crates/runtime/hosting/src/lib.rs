//! Leases of one kind of group: their admission, their threads and their assets.
//!
//! Internal. A worker puts this on the bus, and a peer behind its uplink. A thread for each lease lets the
//! operating system keep a heavy group from stalling the rest.

mod admission;
mod assets;
mod cpu_meter;
mod lease;
mod leases;
#[cfg(feature = "peer")]
pub mod peer;
mod system_monitor;
mod throttle;

pub use lease::{LeaseOutcome, LeaseTransport};
pub use leases::Leases;
pub use system_monitor::SystemMonitor;
pub use throttle::Throttle;
