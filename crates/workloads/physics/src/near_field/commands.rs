//! The commands that copy bodies between a group and its near field.

use fogline_protocol::{Motion, ObjectId};

use super::Side;
use crate::{
    BodyKind, Command, PhysicsDescription, body::clamp_motion, description::Entry, field_forces::Wrench,
    kinematic_path::time_left,
};

/// The commands that give an empty near field its group's gravity, contact filter, solver and fields.
pub fn settings(group: &PhysicsDescription) -> impl Iterator<Item = Command> {
    let is_for_all =
        |command: &Command| matches!(command, Command::SetSolver { .. } | Command::SetField { .. });
    [Command::SetGravity { gravity: group.gravity }, Command::ReportContacts { filter: group.contacts }]
        .into_iter()
        .chain(group.settings().filter(is_for_all))
}

/// The command with which a kinematic body that has `motion` carries on as it has been told to.
fn kinematic_move(entry: &Entry, motion: Motion) -> Option<Command> {
    let id = entry.id;
    let drive = entry.drive.map(|[linear, angular]| Command::SetVelocity { id, linear, angular });
    let target = entry.target.filter(|(pose, _)| *pose != motion.pose);
    drive.or(target.map(|(pose, within)| Command::MoveKinematic {
        id,
        pose,
        within: time_left(motion, pose, within),
    }))
}

/// The commands that add a body, or its ghost, to a near field.
pub(super) fn additions(entry: &Entry, motion: Motion, is_ghost: bool) -> Vec<Command> {
    let id = entry.id;
    let motion = clamp_motion(motion);
    let Ok(body) = entry.body.copy(entry.kind, motion, entry.body.tag, motion.is_at_rest()) else {
        return Vec::new();
    };
    if is_ghost {
        return vec![Command::SpawnGhost { id, body: body.into() }];
    }
    let Wrench { force, torque } = entry.lasting;
    let lasting = (entry.lasting != Wrench::default()).then_some(Command::SetForce { id, force, torque });
    [Some(Command::Spawn { id, body: body.into() }), lasting, kinematic_move(entry, motion)]
        .into_iter()
        .flatten()
        .collect()
}

/// The commands that give a group's bodies the motions that its near field will have for them in `near.lead` seconds.
pub fn placements(near: Side<'_>, ids: impl Iterator<Item = ObjectId>) -> Vec<Command> {
    let mut commands = Vec::new();
    for id in ids {
        let Some((entry, motion)) = near.description.entry(id).ok().zip((near.motion)(id)) else { continue };
        let motion = clamp_motion(motion.after(near.lead));
        commands.push(Command::Teleport { id, pose: motion.pose });
        commands.extend(match entry.kind {
            BodyKind::Dynamic => Some(Command::SetVelocity {
                id,
                linear: motion.linear_velocity,
                angular: motion.angular_velocity,
            }),
            _ => kinematic_move(entry, motion),
        });
    }
    commands
}
