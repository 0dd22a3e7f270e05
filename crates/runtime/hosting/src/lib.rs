//! Leases of one kind of group: their admission, their threads and their assets.
//!
//! Internal. A worker puts this on the bus, and a peer behind its uplink. A thread for each lease lets the
//! operating system keep a heavy group from stalling the rest.

mod admission;
mod assets;
mod lease;
mod leases;
mod machine;
#[cfg(feature = "peer")]
pub mod peer;
mod shift;
mod throttle;

pub use lease::{Ending, Post};
pub use leases::Leases;
pub use machine::Machine;
pub use throttle::Throttle;
