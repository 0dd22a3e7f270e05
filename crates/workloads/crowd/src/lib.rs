//! Agents that walk a navigation mesh towards their goals, and round one another.
//!
//! [`Brief`] is the description, and [`Crowd`] simulates it. A step reads no clock and its work is counted, not
//! timed, so a copy made from a checkpoint steps exactly as its original does.

mod agent;
mod appearance;
mod brief;
mod checkpoint;
mod command;
mod crowd;
mod mind;
mod navmesh;
mod obstacle;
mod planner;
mod steering;
mod terrain;
mod throng;
mod walker;
mod walking;
mod wire;

pub use agent::{Agent, Gait, Goal, Marker, Member, Progress};
pub use brief::Brief;
pub use command::{Command, Event, PathRequest};
pub use crowd::Crowd;
pub use fogline_navigation::{BakeSettings, NavMeshError};
pub use fogline_protocol::ObstacleId;
pub use navmesh::{NavMesh, NoPath, PathOptions, Surface};
pub use obstacle::Obstacle;
