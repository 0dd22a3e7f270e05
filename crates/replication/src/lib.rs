//! Gets the motion of many objects, and a reliable stream of messages, across a lossy link.
//!
//! Internal. It knows no simulation, and has no I/O and no clock: callers pass packets and `now`.
//!
//! - [`Channel`] numbers and acknowledges packets, keeps to a send budget, and carries messages.
//! - An authority keeps its objects in a [`Table`], and a [`Feed`] for each viewer chooses which of
//!   them to send.
//! - A viewer keeps what arrives in a [`Timeline`], and its [`Screen`] turns that into smooth poses.
//! - [`Emulator`] is a bad network for tests and experiments.

mod acks;
mod channel;
mod codec;
mod emulator;
mod feed;
mod hermite;
mod screen;
mod stream;
mod table;
mod timeline;
mod window;

pub use channel::{Channel, ChannelStats, Fate};
pub use codec::{Sample, decode_samples};
pub use emulator::{Conditions, Emulator};
pub use feed::{Feed, ticks_per_round};
pub use screen::Screen;
pub use table::{Object, Table};
pub use timeline::{Stamp, Timeline};
pub use window::Window;
