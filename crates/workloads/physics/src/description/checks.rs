//! Refuses the commands that are malformed, or do not fit a group as it is.

use std::collections::HashMap;

use fogline_protocol::limits::MAX_GROUP_ASSET_BYTES;
use fogline_simulation::{
    Asset, Refused, Splittable,
    refused::{self, MAX_METRES, MAX_MOVE_SECONDS, count, number, require, vector},
};

use super::PhysicsDescription;
use crate::{Body, BodyKind, Command, body::check_velocities, check_motion, field::MAX_ACCELERATION};

const MAX_JOINTS: usize = 200_000;
const MAX_FIELDS: usize = 64;
/// The most hull points in a group. With the limits on bodies and joints, it bounds a checkpoint's size.
const MAX_POINTS: usize = 4_000_000;
const MAX_IMPULSE: f32 = 1e12;
const MAX_FORCE: f32 = 1e12;
const MAX_TIMING_SECONDS: f32 = 60.0;

impl PhysicsDescription {
    /// Checks that the group has room for the shapes of `body`, in place of shapes with `freed_points`.
    fn check_shapes(&self, body: &Body, freed_points: usize) -> Result<(), Refused> {
        count("hull points in a group", self.points - freed_points + body.points(), MAX_POINTS)?;
        let new = body.levels().filter(|level| !self.levels.contains_key(&level.hash()));
        let new: HashMap<_, _> = new.map(|level| (level.hash(), level)).collect();
        if new.is_empty() {
            return Ok(());
        }
        let bytes = self.levels().chain(new.into_values()).map(|level| level.bytes().len()).sum();
        count("bytes of levels in a group", bytes, MAX_GROUP_ASSET_BYTES)
    }

    pub(super) fn check_command(&self, command: &Command) -> Result<(), Refused> {
        match *command {
            Command::Spawn { id, ref body } | Command::SpawnGhost { id, ref body } => {
                self.entries.check_capacity(id)?;
                body.check_mass(body.kind)?;
                self.check_shapes(body, 0)
            }
            Command::SetBody { id, ref body } => {
                let entry = self.entry(id)?;
                body.check_mass(entry.kind)?;
                self.check_shapes(body, entry.body.points())
            }
            Command::GhostUpdate { ref poses, within } => {
                number("a move's time in seconds", within.as_secs_f32(), 0.0..=MAX_MOVE_SECONDS)?;
                poses.iter().try_for_each(|(id, pose)| {
                    require(self.is_ghost(*id), "that is no shadow").and(refused::pose(pose))
                })
            }
            Command::Guide { ref guides, lag } => {
                number("a guide's lag in seconds", lag.as_secs_f32(), 0.0..=MAX_TIMING_SECONDS)?;
                require(
                    guides.is_sorted_by(|a, b| a.id < b.id),
                    "guides must be in the order of their bodies",
                )?;
                guides.iter().try_for_each(|guide| {
                    self.entry(guide.id)?;
                    number("a guide's strength", guide.strength, 0.0..=1.0)?;
                    check_motion(&guide.target)
                })
            }
            Command::Remove { id } => self.entry(id).map(drop),
            Command::Impulse { id, impulse, point } => {
                self.entry(id)?;
                vector("an impulse", impulse, MAX_IMPULSE)?;
                vector("an impulse's point", point.unwrap_or_default(), MAX_METRES)
            }
            Command::AngularImpulse { id, impulse } => {
                self.entry(id)?;
                vector("an angular impulse", impulse, MAX_IMPULSE)
            }
            Command::SetForce { id, force, torque } => {
                self.entry(id)?;
                vector("a force", force, MAX_FORCE)?;
                vector("a torque", torque, MAX_FORCE)
            }
            Command::RadialImpulse { centre, radius, impulse } => {
                vector("a radial impulse's centre", centre, MAX_METRES)?;
                number("a radial impulse's radius", radius, 0.0..=MAX_METRES)?;
                number("an impulse", impulse, -MAX_IMPULSE..=MAX_IMPULSE)
            }
            Command::SetVelocity { id, linear, angular } => {
                require(self.entry(id)?.kind != BodyKind::Static, "a static body's velocity cannot be set")?;
                check_velocities(linear, angular)
            }
            Command::Teleport { id, ref pose } => self.entry(id).and_then(|_| refused::pose(pose)),
            Command::MoveKinematic { id, ref pose, within } => {
                require(self.entry(id)?.kind == BodyKind::Kinematic, "that body is not kinematic")?;
                number("a move's time in seconds", within.as_secs_f32(), 0.0..=MAX_MOVE_SECONDS)?;
                refused::pose(pose)
            }
            Command::TimedMove { id, pose, within, timing } => {
                let longest = timing.duration.max(timing.overlap).max(timing.wait);
                number("a move's timing in seconds", longest.as_secs_f32(), 0.0..=MAX_TIMING_SECONDS)?;
                self.check_command(&Command::MoveKinematic { id, pose, within })
            }
            Command::SetKind { id, kind } => {
                let entry = self.entry(id)?;
                let can_switch = entry.kind != BodyKind::Static && kind != BodyKind::Static;
                require(can_switch, "a body can switch only between dynamic and kinematic")?;
                entry.body.check_mass(kind)
            }
            Command::Join { id, ref joint } => {
                joint.bodies.into_iter().try_for_each(|body| self.entry(body).map(drop))?;
                count("joints in a group", self.joints.len() + 1, MAX_JOINTS)?;
                require(!self.joints.contains_key(&id), "that joint id is in use")?;
                joint.check()
            }
            // The joint may have broken while the command was on its way.
            Command::Unjoin { .. } => Ok(()),
            Command::SetJoint { id, ref joint } => {
                let is_same_pair = self.joint(id).is_none_or(|old| old.bodies == joint.bodies);
                require(is_same_pair, "a joint's bodies cannot be changed: remove it, and make another")?;
                joint.check()
            }
            Command::SetField { id, ref field } => {
                count(
                    "fields in a group",
                    self.fields.len() + usize::from(self.field(id).is_none()),
                    MAX_FIELDS,
                )?;
                field.check()
            }
            Command::RemoveField { id } => self.field(id).map(drop).ok_or(Refused::UnknownField(id)),
            Command::SetSolver { ref solver } => solver.check(),
            Command::SetGravity { gravity } => vector("gravity", gravity, MAX_ACCELERATION),
            Command::ReportContacts { filter } => {
                number("a contact's least impulse", filter.min_impulse, 0.0..=MAX_IMPULSE)
            }
        }
    }
}
