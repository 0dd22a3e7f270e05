//! The commands that a game sends to an AI group, and the events that it receives.

use std::time::Duration;

use fogline_navigation::Waypoint;
use fogline_protocol::ObjectId;
use glam::Vec3;

use crate::{Gait, Goal, Member, NavMesh, Obstacle, ObstacleId, Progress};

/// A request for a route between two points, for an agent of this radius.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PathRequest {
    pub from: Vec3,
    pub to: Vec3,
    pub radius: f32,
}

/// A change to an AI group.
#[derive(Debug, Clone)]
pub enum Command {
    /// Sets the navigation mesh. It must be a group's first command.
    SetMesh(NavMesh),
    Add(ObjectId, Member),
    Remove(ObjectId),
    SetGoal(ObjectId, Goal),
    SetGait(ObjectId, Gait),
    Teleport(ObjectId, Vec3),
    /// Sends markers or ghosts to these places at a steady speed.
    Move(Vec<(ObjectId, Vec3)>, Duration),
    AddObstacle(ObstacleId, Obstacle),
    RemoveObstacle(ObstacleId),
    /// Asks for a route, which [`Event::Planned`] gives under the same id.
    Plan(u64, PathRequest),
    /// Forgets a path request, answered or not.
    Settle(u64),
    /// Records in the description the progress that an [`Event::Advanced`] has reported.
    Advance(ObjectId, Progress),
}

/// Something that happened in an AI group.
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// An agent has arrived, or found no path.
    Advanced(ObjectId, Progress),
    /// The answer to a path request, from its start to its goal.
    Planned(u64, Option<Vec<Waypoint>>),
}
