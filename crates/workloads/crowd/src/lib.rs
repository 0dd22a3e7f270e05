//! The workload for AI groups: agents that walk a navigation mesh towards their goals, and round one another.
//!
//! [`CrowdDescription`] holds what a group's commands have decided, and [`Crowd`] simulates that, in the game or on a
//! worker. Meshes and path search come from `fogline_navigation`. A step reads no clock and its work is counted, not
//! timed, so a copy made from a checkpoint steps exactly as its original does.

mod agent;
mod appearance;
mod checkpoint;
mod command;
mod crowd;
mod description;
mod navmesh;
mod obstacle;
mod path_follower;
mod planner;
mod spatial_hash;
mod steering;
mod terrain;
mod walker;
mod walking;
mod wire;

pub use agent::{Agent, Gait, Goal, Marker, Member, Progress};
pub use command::{Command, Event, PathRequest};
pub use crowd::Crowd;
pub use description::CrowdDescription;
pub use fogline_navigation::{BakeSettings, NavMeshError};
pub use fogline_protocol::ObstacleId;
pub use navmesh::{NavMesh, NoPath, PathOptions, Surface};
pub use obstacle::Obstacle;
