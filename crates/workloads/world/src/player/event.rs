//! The actions that a game gives its player, and the events and status that it reads back.

use std::{sync::Arc, time::Duration};

use fogline_physics::Blueprint;
use fogline_protocol::ObjectId;
use glam::Vec3;

/// Names one of a player's actions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ActionId(pub u64);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    Shoot { direction: Vec3 },
    Place { prop: u32, position: Vec3, velocity: Vec3 },
    Push { id: ObjectId, impulse: Vec3 },
    Remove { id: ObjectId },
}

/// An object that a player has in sight.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Object {
    /// The object's shape, kind and tag. The motion in this blueprint means nothing.
    pub body: Arc<Blueprint>,
    /// Whether the object is a player's avatar. An avatar's pose is that of its centre.
    pub is_avatar: bool,
    /// Whether the object is this player's avatar, or one that this player may push and remove.
    pub is_yours: bool,
}

/// Something that happened to a player in a world.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event {
    /// The player is on screen in this instance. The event comes again if the player is moved to another instance, has
    /// come back after too long away, or the world has gone back to an earlier state.
    #[non_exhaustive]
    Joined { avatar: ObjectId, instance: u32 },
    /// An object has come into sight, or has been made there.
    Entered(ObjectId),
    /// An object has gone out of sight, or has been removed.
    Left(ObjectId),
    /// A shot whose shooter or target is in sight, as the world has judged it.
    #[non_exhaustive]
    Shot { by: ObjectId, from: Vec3, to: Vec3, hit: Option<ObjectId> },
    /// An action is in the world's log, and so will outlast a crash. `object` is what it hit or placed.
    #[non_exhaustive]
    Done { action: ActionId, object: Option<ObjectId> },
    /// An action has changed nothing.
    #[non_exhaustive]
    Refused { action: ActionId, reason: String },
    /// The world has ignored some inputs. This event comes at most once a second.
    #[non_exhaustive]
    InputRefused { reason: String },
    /// Nothing is coming from the world, so everything stands still.
    Stalled,
    /// The world's state is arriving again after a stall.
    Resumed,
    /// The player could not join, or is no longer in the world. Nothing follows this.
    #[non_exhaustive]
    Ended { reason: String },
}

impl Event {
    #[doc(hidden)]
    pub fn ended(reason: String) -> Self {
        Self::Ended { reason }
    }
}

/// How a player is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Status {
    /// Whether the player is in the world, and the world is not stalled.
    pub is_live: bool,
    /// Which copy of the world the player is in.
    pub instance: u32,
    /// The time at which the other objects are shown, counted from the world's creation.
    pub time: Duration,
    /// The round trip to the worker that has the player's avatar.
    pub rtt: Duration,
    /// The newest input whose effect the world has sent back.
    pub confirmed_input: u64,
    /// How many times the world has put the avatar elsewhere than was predicted.
    pub corrections: u64,
    /// The bytes received since the player joined.
    pub bytes_received: u64,
    /// The bytes sent since the player joined.
    pub bytes_sent: u64,
}
