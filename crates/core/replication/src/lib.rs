//! Gets the motion of many objects, and a reliable stream of messages, across a lossy link.
//!
//! Internal. It knows no simulation, and has no I/O and no clock: callers pass packets and `now`.
//!
//! - [`Channel`] numbers and acknowledges packets, keeps to a send budget, and carries messages.
//! - An authority keeps its objects in a [`Table`], and a [`Feed`] for each viewer chooses which of
//!   them to send.
//! - A viewer reads it with an [`Unpacker`] and keeps it in a [`Timeline`]. Its [`Screen`] turns that into smooth poses.
//! - [`Emulator`] is a bad network, which can follow a [`Trace`] of a real one.

mod acks;
mod channel;
mod codec;
mod emulator;
mod feed;
mod guesses;
mod hermite;
mod leg;
mod round_trips;
mod screen;
mod stream;
mod table;
mod timeline;
mod trace;
mod window;

pub use channel::{Channel, ChannelStats, Fate};
pub use codec::{Sample, Unpacker};
pub use emulator::{Conditions, Emulator};
pub use feed::{Feed, ticks_per_round};
pub use screen::Screen;
pub use table::{Object, Table};
pub use timeline::{Stamp, Timeline};
pub use trace::Trace;
pub use window::Window;
