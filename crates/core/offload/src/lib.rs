//! Runs a group, and moves it between authorities while it runs.
//!
//! Internal. It is generic over [`fogline_simulation::Simulation`], and has no I/O and no clock: callers
//! pass packets, `now` and a stopwatch.
//!
//! Three roles make up every party. An [`Authority`] steps the simulation, a [`Viewer`] shows it, and
//! the controller says which authority counts.
//!
//! - An [`Owner`], in the SDK, is the controller, a viewer and at times the authority.
//! - A [`SimulationServer`], in a worker, is the authority for one epoch.
//! - A [`Watcher`] is a viewer and nothing more. Like a world's player, it keeps up with its streams by a [`Follower`].
//!
//! [`Parts`] splits a group between two owners, of which one stays in the game.

mod accuracy;
mod arrivals;
mod authority;
mod client;
mod command_log;
mod follower;
mod ghosts;
mod jitter_buffer;
mod lasting_events;
mod link_memory;
mod local;
mod membership;
mod owner;
mod packing;
mod parts;
mod peer_validator;
mod playout_clock;
mod screen;
mod server;
mod source;
mod spawns;
mod viewer;
mod watch_client;
mod watcher;
mod watcher_set;

pub use authority::Authority;
pub use command_log::UnusedIds;
pub use follower::{FollowedStream, Follower, MAX_BLEND_M, ScreenChange};
use jitter_buffer::JitterBuffer;
pub use link_memory::LinkMemory;
pub use membership::{Member, Members, Membership};
pub use owner::Owner;
pub use parts::{Parts, Split};
pub use playout_clock::{Playout, StreamProgress};
pub use screen::Screen;
pub use server::SimulationServer;
pub use viewer::Viewer;
pub use watch_client::{LOCATE_PERIOD, RestartTimer, WatchPacket, WatchToken};
pub use watcher::Watcher;
pub use watcher_set::ReplicationSender;
