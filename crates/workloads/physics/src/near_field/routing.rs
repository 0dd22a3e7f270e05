//! Which of a game's commands its near field needs.

use fogline_protocol::ObjectId;
use glam::Vec3;
use rapier3d::parry::bounding_volume::{Aabb, BoundingVolume};

use super::{NearField, Role};
use crate::{Command, PhysicsDescription};

/// A command that changes a body's velocity by this many metres a second may send it at bodies that are not members.
const SUDDEN_SPEED: f32 = 2.0;

/// The body whose motion a command changes at once.
pub fn moved_body(command: &Command) -> Option<ObjectId> {
    match *command {
        Command::Impulse { id, .. }
        | Command::AngularImpulse { id, .. }
        | Command::SetVelocity { id, .. }
        | Command::Teleport { id, .. } => Some(id),
        _ => None,
    }
}

impl NearField {
    /// Whether a command changes only the velocity of a dynamic body that is to stay in the game. The worker need not be
    /// sent it, since the guides carry its outcome.
    pub fn takes_alone(&self, command: &Command, near: &PhysicsDescription) -> bool {
        let id = moved_body(command).filter(|_| !matches!(command, Command::Teleport { .. }));
        id.is_some_and(|id| {
            near.is_dynamic(id) && self.members.get(&id).is_some_and(|member| member.overdue == 0.0)
        })
    }

    /// Takes a command that the game has given, and returns whether the simulation that `near` describes needs it.
    pub fn takes(&mut self, command: &Command, near: &PhysicsDescription) -> bool {
        if self.is_sudden(command, near) {
            self.hurry();
        }
        match *command {
            Command::Impulse { id, .. }
            | Command::AngularImpulse { id, .. }
            | Command::SetVelocity { id, .. }
            | Command::SetForce { id, .. }
            | Command::Teleport { id, .. }
            | Command::MoveKinematic { id, .. }
            | Command::SetKind { id, .. } => self.disturb(id),
            Command::SetBody { id, .. } => self.disturb(id) || self.members.contains_key(&id),
            Command::Remove { id } => self.members.remove(&id).is_some(),
            Command::Join { joint, .. } => joint.bodies.iter().all(|id| self.members.contains_key(id)),
            Command::Unjoin { .. }
            | Command::SetJoint { .. }
            | Command::SetGravity { .. }
            | Command::ReportContacts { .. }
            | Command::SetField { .. }
            | Command::RemoveField { .. }
            | Command::SetSolver { .. } => true,
            Command::Spawn { .. }
            | Command::RadialImpulse { .. }
            | Command::TimedMove { .. }
            | Command::SpawnGhost { .. }
            | Command::GhostUpdate { .. }
            | Command::Guide { .. } => false,
        }
    }

    /// Whether a command may change which bodies the near field needs before the next round.
    fn is_sudden(&mut self, command: &Command, near: &PhysicsDescription) -> bool {
        match *command {
            Command::Spawn { ref body, .. } => {
                let bounds = Aabb::from_half_extents(body.motion.pose.position, Vec3::splat(body.reach));
                self.surroundings.is_some_and(|surroundings| surroundings.intersects(&bounds))
            }
            Command::Join { joint, .. } => joint.bodies.iter().any(|id| self.simulates(*id)),
            Command::Teleport { id, .. } => self.simulates(id),
            Command::Impulse { id, impulse, .. } => {
                let mass =
                    near.entry(id).ok().filter(|entry| !entry.is_ghost).map(|entry| entry.body.rapier_mass());
                mass.is_some_and(|mass| impulse.length() * mass.inv_mass > SUDDEN_SPEED)
            }
            Command::SetVelocity { id, linear, .. } => self.members.get_mut(&id).is_some_and(|member| {
                std::mem::replace(&mut member.set_velocity, linear).distance(linear) > SUDDEN_SPEED
            }),
            _ => false,
        }
    }

    /// Makes the game lead a body that it simulates, and returns whether it simulates it. A body that is due to leave
    /// keeps its role, or one that is pushed in every frame would stay for good.
    fn disturb(&mut self, id: ObjectId) -> bool {
        let Some(member) = self.members.get_mut(&id).filter(|member| member.is_simulated()) else {
            return false;
        };
        if member.overdue == 0.0 {
            member.role = Role::Leading;
            member.undisturbed = 0.0;
        }
        true
    }
}
