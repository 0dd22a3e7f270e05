//! Rigid bodies, on Rapier.
//!
//! [`Scene`] is the description. [`World`] simulates it, and [`Mirror`] stands in for a game's own engine.

mod body;
mod checkpoint;
mod command;
mod constraints;
mod contacts;
mod ground;
mod guess;
mod joint;
mod level;
mod load;
mod mirror;
mod origin;
mod path;
mod query;
mod scene;
mod seams;
mod shape;
mod sleepers;
mod spin;
mod steering;
mod surface;
mod threads;
mod tunnelling;
mod waking;
pub mod wire;
mod world;

pub use body::{Blueprint, Body, BodyKind, Layers, MAX_SPEED, check_motion};
pub use command::{Command, Contact, ContactFilter, Event, blast};
pub use fogline_protocol::JointId;
use fogline_protocol::Pose;
pub use ground::{Ground, Pace, Stance};
pub use joint::{Joint, JointKind};
pub use level::Level;
pub use mirror::{Mirror, Order, Snapshot};
pub use query::{Hit, Ray, cast_ray};
pub use scene::Scene;
pub use shape::Shape;
pub use steering::{Steering, Timing};
pub use world::World;

fn to_rapier(pose: Pose) -> rapier3d::math::Pose {
    rapier3d::math::Pose::from_parts(pose.position, pose.rotation.normalize())
}
