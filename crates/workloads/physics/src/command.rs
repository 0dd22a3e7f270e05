//! The commands that a game sends to a physics group, and the events that it receives.

use std::{sync::Arc, time::Duration};

use fogline_protocol::{ObjectId, Pose};
use glam::Vec3;

use crate::{Blueprint, BodyKind, Joint, JointId, Layers, Timing};

/// A change to a physics group. Each matches a method of the SDK's `PhysicsGroup`, which says more.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Command {
    /// Adds a body.
    Spawn { id: ObjectId, body: Arc<Blueprint> },
    /// Removes a body and its joints.
    Remove { id: ObjectId },
    /// Pushes a dynamic body at a point in the world, or else at its centre of mass.
    Impulse { id: ObjectId, impulse: Vec3, point: Option<Vec3> },
    /// Pushes dynamic bodies away from `centre`. A game's own engine gets one `Impulse` for each.
    RadialImpulse { centre: Vec3, radius: f32, impulse: f32 },
    /// Sets both velocities of a dynamic body.
    SetVelocity { id: ObjectId, linear: Vec3, angular: Vec3 },
    /// Puts a body elsewhere. It keeps its velocity.
    Teleport { id: ObjectId, pose: Pose },
    /// Moves a kinematic body to `pose` at a steady speed.
    MoveKinematic { id: ObjectId, pose: Pose, within: Duration },
    /// Switches a body between dynamic and kinematic.
    SetKind { id: ObjectId, kind: BodyKind },
    /// Adds a joint.
    Join { id: JointId, joint: Joint },
    /// Removes a joint, if it is still there.
    Unjoin { id: JointId },
    /// Sets the acceleration of every dynamic body.
    SetGravity { gravity: Vec3 },
    /// Chooses which contacts are events.
    ReportContacts { filter: ContactFilter },
    /// A `MoveKinematic` that is one of a series. A game's own engine gets it as a plain `MoveKinematic`.
    #[doc(hidden)]
    TimedMove { id: ObjectId, pose: Pose, within: Duration, timing: Timing },
    /// Adds the ghost of a body that is in the other part of a split group.
    #[doc(hidden)]
    SpawnGhost { id: ObjectId, body: Arc<Blueprint> },
    /// Moves ghosts.
    #[doc(hidden)]
    GhostUpdate { poses: Vec<(ObjectId, Pose)>, within: Duration },
}

/// Which contacts are reported. By default, none.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct ContactFilter {
    /// At least one of the two bodies must be on one of these layers.
    pub layers: Layers,
    /// The least impulse in one step, in newton seconds.
    pub min_impulse: f32,
}

impl ContactFilter {
    #[doc(hidden)]
    pub fn new(layers: Layers, min_impulse: f32) -> Self {
        Self { layers, min_impulse }
    }
}

/// Something that happened in a physics group.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// Two bodies have struck each other. It is not repeated while they stay pressed together.
    Contact(Contact),
    /// A joint's load passed its limit, and it is gone.
    JointBroken(JointId),
}

/// Two bodies striking each other.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Contact {
    /// The two bodies, with the lower id first.
    pub bodies: [ObjectId; 2],
    /// Where they met, in the world.
    pub point: Vec3,
    /// The direction from the first body towards the second.
    pub normal: Vec3,
    /// The impulse over one step, in newton seconds.
    pub impulse: f32,
}

/// The push that a radial impulse gives a body at `position`. It falls to nothing at the radius.
pub fn radial_impulse_at(centre: Vec3, radius: f32, impulse: f32, position: Vec3) -> Option<Vec3> {
    let share = 1.0 - position.distance(centre) / radius;
    (share > 0.0).then(|| (position - centre).normalize_or(Vec3::Y) * impulse * share)
}
