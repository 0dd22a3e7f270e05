//! Rigid bodies, on Rapier.
//!
//! [`Scene`] is the description. [`World`] simulates it, and [`Mirror`] stands in for a game's own engine.

mod body;
mod checkpoint;
mod command;
mod contacts;
mod ground;
mod guess;
mod joint;
mod load;
mod mirror;
mod query;
mod scene;
mod shape;
mod surface;
pub mod wire;
mod world;

pub use body::{Blueprint, Body, BodyKind, Layers, check_motion};
pub use command::{Command, Contact, ContactFilter, Event, blast};
use fogline_protocol::Pose;
pub use ground::{Ground, Pace, Stance};
pub use joint::{Joint, JointId, JointKind};
pub use mirror::{Mirror, Order, Snapshot};
pub use query::{Hit, Ray, cast_ray};
pub use scene::Scene;
pub use shape::Shape;
pub use world::World;

fn to_rapier(pose: Pose) -> rapier3d::math::Pose {
    rapier3d::math::Pose::from_parts(pose.position, pose.rotation.normalize())
}
