//! Runs a group, and moves it between authorities while it runs.
//!
//! Internal. It is generic over [`fogline_simulation::Simulation`], and has no I/O and no clock: callers
//! pass packets, `now` and a [`Stopwatch`].
//!
//! Three roles make up every party. An [`Authority`] steps the simulation, a [`Viewer`] shows it, and
//! the controller says which authority counts.
//!
//! - An [`Owner`], in the SDK, is the controller, a viewer and at times the authority.
//! - A [`Host`], in a worker, is the authority for one epoch.
//! - A [`Watcher`] is a viewer and nothing more.
//!
//! [`Parts`] splits a group between two owners, of which one stays in the game.
//!
//! [`rig`] joins them with emulated links, in virtual time.

mod assets;
mod audience;
mod authority;
mod bodies;
mod buffer;
mod clock;
mod controller;
mod host;
mod hosted;
mod ledger;
mod local;
mod owner;
mod parts;
mod remote;
pub mod rig;
mod shadows;
mod source;
mod vetting;
mod viewer;
mod watcher;

use std::time::Duration;

pub use assets::{AssetStore, Downloader, Lookup, Uploader};
pub use audience::{Outlet, WatcherId};
pub use authority::Authority;
pub use buffer::Buffer;
pub use controller::{Busy, Cause, Controller, Notice};
pub use host::{Host, LEASE_EXPIRY, LINGER, Port};
pub use hosted::{Hosted, Step, Work};
pub use owner::{Frame, Owner, Route, Status};
pub use parts::{Parts, Split};
pub use viewer::Viewer;
pub use watcher::Watcher;

/// Reads the CPU time that the calling thread has used, so that a step can be costed.
pub type Stopwatch<'a> = &'a dyn Fn() -> Duration;
