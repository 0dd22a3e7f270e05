//! Runs a group, and moves it between authorities while it runs.
//!
//! Internal. It is generic over [`fogline_simulation::Simulation`], and has no I/O and no clock: callers
//! pass packets, `now` and a stopwatch.
//!
//! Three roles make up every party. An [`Authority`] steps the simulation, a [`Viewer`] shows it, and
//! the controller says which authority counts.
//!
//! - An [`Owner`], in the SDK, is the controller, a viewer and at times the authority.
//! - A [`Host`], in a worker, is the authority for one epoch.
//! - A [`Watcher`] is a viewer and nothing more.
//!
//! [`Parts`] splits a group between two owners, of which one stays in the game.

mod audience;
mod authority;
mod bodies;
mod buffer;
mod clock;
mod host;
mod ledger;
mod local;
mod owner;
mod parts;
mod remote;
mod shadows;
mod source;
mod vetting;
mod viewer;
mod watcher;

pub use audience::Outlet;
pub use authority::Authority;
pub use buffer::Buffer;
pub use host::Host;
pub use owner::Owner;
pub use parts::{Parts, Split};
pub use viewer::Viewer;
pub use watcher::Watcher;
