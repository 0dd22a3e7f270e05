//! Shared worlds: many players in one simulation, which may be spread over many workers.
//!
//! Internal. It has no I/O and no clock: callers pass records, packets and `now`.
//!
//! All that lasts of a world is in one log. Whoever reads it through a [`LogReader`] gets the same [`WorldState`]: the
//! objects, the part that is the authority for each, and their last saved motions. Anyone may write, and the register
//! passes over what a part has written after losing its place. That is the fence.
//!
//! - A [`Partition`], in a worker, steps its own objects among shadows of the others, and streams to its players.
//! - A [`Controller`], in a gateway, decides which parts there are.
//! - A [`Player`], in the SDK, shows its area of interest and predicts its avatar.

mod avatar;
mod controller;
mod layout;
pub mod log;
mod motions;
mod partition;
mod player;
pub mod rules;
mod world_state;

pub use avatar::Controls;
pub use controller::{Controller, ControllerAction, WorkerCapacity};
pub use layout::{Area, PartitionId};
pub use log::{DecodedRecord, LogItem, LogReader};
pub use partition::{Partition, PartitionOutput, PartitionStats};
pub use player::{Action, ActionId, Event, Object, Player, Status};
pub use world_state::{Changes, Entity, WorldState};
