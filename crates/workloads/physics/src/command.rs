//! The commands that a game sends to a physics group.

use std::{sync::Arc, time::Duration};

use fogline_protocol::{ObjectId, Pose};
use glam::Vec3;

use crate::{Blueprint, BodyKind, Field, FieldId, Guide, Joint, JointId, Layers, Solver, Timing};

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
    /// Sets both velocities of a body. A kinematic one keeps them until it is moved in another way.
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
    /// Spins a dynamic body about its centre of mass.
    AngularImpulse { id: ObjectId, impulse: Vec3 },
    /// Sets the force and the torque that act on a body in every step from now on.
    SetForce { id: ObjectId, force: Vec3, torque: Vec3 },
    /// Gives a body the colliders, mass and settings of `body`. It keeps its kind, its motion and its joints.
    SetBody { id: ObjectId, body: Arc<Blueprint> },
    /// Replaces a joint with another between the same bodies, if it is still there.
    SetJoint { id: JointId, joint: Joint },
    /// Adds a field, or replaces the one with this id.
    SetField { id: FieldId, field: Field },
    /// Removes a field.
    RemoveField { id: FieldId },
    /// Sets how contacts and joints are solved.
    SetSolver { solver: Solver },
    /// A `MoveKinematic` that is one of a series. A game's own engine gets it as a plain `MoveKinematic`.
    #[doc(hidden)]
    TimedMove { id: ObjectId, pose: Pose, within: Duration, timing: Timing },
    /// Adds the ghost of a body that is in the other part of a split group.
    #[doc(hidden)]
    SpawnGhost { id: ObjectId, body: Arc<Blueprint> },
    /// Moves ghosts.
    #[doc(hidden)]
    GhostUpdate { poses: Vec<(ObjectId, Pose)>, within: Duration },
    /// Pulls bodies towards the motions that they had on the other side of a near field, `lag` ago. It replaces the last
    /// such command. A game's own engine gets a `SetVelocity` for each body.
    #[doc(hidden)]
    Guide { guides: Vec<Guide>, lag: Duration },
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

/// The push that a radial impulse gives a body at `position`. It falls to nothing at the radius.
pub fn radial_impulse_at(centre: Vec3, radius: f32, impulse: f32, position: Vec3) -> Option<Vec3> {
    let share = 1.0 - position.distance(centre) / radius;
    (share > 0.0).then(|| (position - centre).normalize_or(Vec3::Y) * impulse * share)
}
