//! How a process shares what it has between games, so that none can take it all.
//!
//! Internal. Every service that holds something for a game uses the same parts:
//!
//! - [`ResourceLimits`] are what the process has, going by its cgroup.
//! - [`Shares`] is the account of the bytes that each game holds.
//! - A [`Cache`] keeps games' levels and the like, and counts each against its game.
//! - [`Turns`] runs each game's heavy jobs one at a time, beside those of other games.
//! - A [`UsageLedger`] has what each game has used, for its bill.

mod cache;
mod resources;
mod shares;
mod turns;
mod usage;

pub use cache::{Cache, Cached, cache_bytes};
pub use resources::{MemoryLimits, ResourceLimits};
pub use shares::{Holding, NoRoom, Shares, share};
pub use turns::{JobFailed, Turns};
pub use usage::{Tally, UsageLedger};
