//! Shared worlds: many players in one simulation, which may be spread over many workers.
//!
//! Internal. It has no I/O and no clock: callers pass records, packets and `now`.
//!
//! All that lasts of a world is in one log. Every [`LogReader`] builds the same [`WorldState`] from it: the objects,
//! the partition that is the authority for each, and their last saved motions. Anyone may write to the log, but the
//! state ignores what a partition writes after it has left the layout. That fences off a partition that was replaced.
//!
//! - A [`Partition`], in a worker, steps its own objects among ghosts of the others, and streams to its players.
//! - A [`Controller`], in world control, decides which partitions there are.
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
pub use controller::{Controller, ControllerAction, Restriction, WorkerCapacity};
pub use layout::{Area, PartitionId};
pub use log::{DecodedRecord, LogItem, LogReader};
pub use partition::{HoldMemory, Partition, PartitionOutput, PartitionStats};
pub use player::{Action, ActionId, Event, Object, Player, Status};
pub use world_state::{Changes, Entity, WorldState};
