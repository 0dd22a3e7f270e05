//! Gets the motion of many objects, and a reliable stream of messages, across a lossy link.
//!
//! Internal. It knows no simulation, and has no I/O and no clock: callers pass packets and `now`.
//!
//! - [`Channel`] numbers and acknowledges packets, keeps to a send budget, and carries messages.
//! - An authority keeps its objects in an [`ObjectTable`], and a [`Feed`] for each viewer chooses which of
//!   them to send.
//! - A viewer decodes the samples with an [`Unpacker`] and keeps them in a [`Timeline`]. Its
//!   [`InterpolatedState`] turns them into smooth poses.
//! - [`Emulator`] is a bad network, which can follow a [`Trace`] of a real one.

mod acks;
mod channel;
mod codec;
mod congestion_window;
mod emulator;
mod feed;
mod hermite;
mod interpolated_state;
mod predictions;
mod reads;
mod round_trips;
mod spline_segment;
mod stream;
mod table;
mod timeline;
mod trace;

pub use channel::{Channel, ChannelStats, DeliveryStatus};
pub use codec::{Sample, Unpacker};
pub use congestion_window::CongestionWindow;
pub use emulator::{Conditions, Emulator};
pub use feed::{FAR_OFF_METRES, Feed, ticks_per_round};
pub use interpolated_state::InterpolatedState;
pub use round_trips::likely_round_trip;
pub use table::{Object, ObjectTable};
pub use timeline::{CommandStamp, Timeline};
pub use trace::Trace;
