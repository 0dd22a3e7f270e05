//! Shared worlds: many players in one simulation, which may be spread over many workers.
//!
//! Internal. It has no I/O and no clock: callers pass records, packets and `now`.
//!
//! All that lasts of a world is in one log. Whoever reads it through a [`Reader`] gets the same [`Register`]: the
//! objects, the part that is the authority for each, and their last saved motions. Anyone may write, and the register
//! passes over what a part has written after losing its place. That is the fence.
//!
//! - A [`Part`], in a worker, steps its own objects among shadows of the others, and streams to its players.
//! - A [`Controller`], in a gateway, decides which parts there are.
//! - A [`Player`], in the SDK, shows its area of interest and predicts its avatar.

mod avatar;
mod controller;
mod layout;
pub mod log;
mod motions;
mod part;
mod player;
mod register;
pub mod rules;

pub use avatar::Controls;
pub use controller::{Controller, Move, Room};
pub use layout::{Area, PartId};
pub use log::{Page, Read, Reader};
pub use part::{Out, Part, Tally};
pub use player::{Action, ActionId, Event, Object, Player, Status};
pub use register::{Changes, Register, Thing};
