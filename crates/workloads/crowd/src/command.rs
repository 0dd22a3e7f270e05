//! What a game tells an AI group, and what it hears back.

use std::time::Duration;

use fogline_navigation::Waypoint;
use fogline_protocol::ObjectId;
use glam::Vec3;

use crate::{Gait, Goal, Member, NavMesh, Obstacle, ObstacleId, Progress};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PathRequest {
    pub from: Vec3,
    pub to: Vec3,
    pub radius: f32,
}

#[derive(Debug, Clone)]
pub enum Command {
    /// A group's first.
    SetMesh(NavMesh),
    Add(ObjectId, Member),
    Remove(ObjectId),
    SetGoal(ObjectId, Goal),
    SetGait(ObjectId, Gait),
    Teleport(ObjectId, Vec3),
    /// Sends markers or shadows to these places at a steady speed.
    Move(Vec<(ObjectId, Vec3)>, Duration),
    AddObstacle(ObstacleId, Obstacle),
    RemoveObstacle(ObstacleId),
    Plan(u64, PathRequest),
    /// Forgets a path request, answered or not.
    Settle(u64),
    /// Records what an event has told.
    Advance(ObjectId, Progress),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// An agent has arrived, or found no path.
    Advanced(ObjectId, Progress),
    /// The answer to a path request, from its start to its goal.
    Planned(u64, Option<Vec<Waypoint>>),
}
