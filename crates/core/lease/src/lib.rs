//! What every kind of lease shares. A lease is a worker's promise to run one group, or one view, for one epoch.
//!
//! Internal. It has no I/O and no clock: callers pass packets, `now` and a [`Stopwatch`].
//!
//! - [`LeaseClient`] is the game's end, and [`LeaseServer`] the worker's.
//! - A [`Workload`] is what a worker runs behind its end: a simulation, a graph of components or a render proxy.
//! - [`Uploader`] and [`Downloader`] get levels and other assets across before the messages that name them.
//! - [`Controller`], in the game, numbers the epochs and says which one counts.

mod assets;
mod client;
mod controller;
mod owner;
mod server;
mod workload;

use std::time::Duration;

pub use assets::{AssetStore, Downloader, Lookup, Uploader};
pub use client::{LONGEST_FRAME, LeaseClient};
pub use controller::{Busy, Controller, LeaseEndCause, Notice};
pub use owner::{Frame, OwnerEndpoint, OwnerStatus};
pub use server::LeaseServer;
pub use workload::{Endpoint, Step, WorkStats, Workload};

/// How long an ended lease waits for its last message to be acknowledged.
pub const LINGER: Duration = Duration::from_secs(2);

/// Reads the CPU time that the calling thread has used, so that a step can be costed.
pub type Stopwatch<'a> = &'a dyn Fn() -> Duration;
