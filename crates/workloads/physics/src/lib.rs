//! The workload for physics groups: rigid bodies, on Rapier. The game and a worker both run it.
//!
//! [`PhysicsDescription`] holds what a group's commands have decided, and [`PhysicsSimulation`] simulates that.
//! [`ExternalEngine`] takes the simulation's place when a game uses its own physics engine. [`QueryTree`] answers
//! questions about the bodies on screen. [`near_field`] keeps what a player can touch in the game.

mod axes;
mod blueprint;
mod body;
mod character;
mod checkpoint;
mod collider;
mod command;
mod constraints;
mod contacts;
mod description;
mod event;
mod external_engine;
mod field;
mod field_forces;
mod guide;
mod internal_edges;
mod joint;
mod joint_load;
mod kinematic_path;
mod level;
mod mass;
mod mesh_interior;
mod move_timer;
pub mod near_field;
mod origin;
mod prediction;
mod query;
mod query_tree;
mod rapier_colliders;
mod saved_group;
mod shape;
mod simulation;
mod sleepers;
mod solver;
mod spin;
mod tessellation;
mod threads;
mod touches;
mod tunnelling;
mod waking;
pub mod wire;

pub use axes::{Axes, Axis};
pub use blueprint::{Blueprint, UprightBox};
pub use body::{Body, BodyKind, MAX_SPEED, check_motion};
pub use character::{Character, CharacterCollision, CharacterInput, CharacterState, Ground};
pub use collider::{Collider, Combine, Layers};
pub use command::{Command, ContactFilter, radial_impulse_at};
pub use description::PhysicsDescription;
pub use event::{Contact, ContactForce, Event, Touch};
pub use external_engine::{ExternalEngine, Order, Snapshot};
pub use field::{Falloff, Field, FieldKind};
use fogline_protocol::Pose;
pub use fogline_protocol::{FieldId, JointId};
pub use guide::Guide;
pub use joint::{Joint, JointKind, Motor};
pub use level::Level;
pub use mass::{Inertia, MassProperties};
pub use move_timer::{MoveTimer, Timing};
pub use query::{Hit, Ray, cast_ray};
pub use query_tree::{LazyQueryTree, QueryTree};
pub use saved_group::SavedGroup;
pub use shape::Shape;
pub use simulation::PhysicsSimulation;
pub use solver::Solver;

fn to_rapier(pose: Pose) -> rapier3d::math::Pose {
    rapier3d::math::Pose::from_parts(pose.position, pose.rotation.normalize())
}
