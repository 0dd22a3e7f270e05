//! The workload for physics groups: rigid bodies, on Rapier. The game and a worker both run it.
//!
//! [`PhysicsDescription`] holds what a group's commands have decided, and [`PhysicsSimulation`] simulates that.
//! [`ExternalEngine`] takes the simulation's place when a game uses its own physics engine.

mod body;
mod character;
mod checkpoint;
mod command;
mod constraints;
mod contacts;
mod description;
mod external_engine;
mod internal_edges;
mod joint;
mod joint_load;
mod kinematic_path;
mod level;
mod move_timer;
mod origin;
mod prediction;
mod query;
mod shape;
mod simulation;
mod sleepers;
mod spin;
mod tessellation;
mod threads;
mod tunnelling;
mod waking;
pub mod wire;

pub use body::{Blueprint, Body, BodyKind, Layers, MAX_SPEED, check_motion};
pub use character::{CharacterInput, CharacterState, Ground};
pub use command::{Command, Contact, ContactFilter, Event, radial_impulse_at};
pub use description::PhysicsDescription;
pub use external_engine::{ExternalEngine, Order, Snapshot};
pub use fogline_protocol::JointId;
use fogline_protocol::Pose;
pub use joint::{Joint, JointKind};
pub use level::Level;
pub use move_timer::{MoveTimer, Timing};
pub use query::{Hit, Ray, cast_ray};
pub use shape::Shape;
pub use simulation::PhysicsSimulation;

fn to_rapier(pose: Pose) -> rapier3d::math::Pose {
    rapier3d::math::Pose::from_parts(pose.position, pose.rotation.normalize())
}
