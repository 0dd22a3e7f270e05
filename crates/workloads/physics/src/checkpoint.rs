//! Writes and reads a physics group's checkpoint: its description, and its bodies' motions.
//!
//! Rapier's contact caches are left out. They are forty times the size of the rest, and a viewer blends away the few
//! centimetres by which a copy without them strays. For that reason, the motion of an awake dynamic body with no joints
//! is rounded too.

use std::{collections::HashMap, time::Duration};

use bytes::Bytes;
use fogline_protocol::{
    Malformed, Motion, ObjectId,
    physics::{self as message, body::Made, put_vector, vector},
};
use fogline_simulation::{Assets, Description, refused::MAX_MOVE_SECONDS};
use prost::Message;

use crate::{BodyKind, Command, Level, PhysicsDescription, description::Entry, wire};

/// A checkpoint's format is one more than the revision that its group needs, so that an older worker loads all it can.
const LATEST_FORMAT: u32 = PhysicsDescription::REVISION + 1;

/// How exactly motions are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Precision {
    Rounded,
    Exact,
}

/// `state` gives each body's motion and the time left of its kinematic move.
pub(crate) fn write(
    description: &PhysicsDescription,
    precision: Precision,
    state: impl Fn(&Entry) -> (Motion, Duration),
) -> Bytes {
    let mut checkpoint = message::Checkpoint {
        version: description.revision() + 1,
        gravity: put_vector(description.gravity),
        contacts: Some(wire::put_filter(description.contacts)),
        joints: description.joints.iter().map(|(id, joint)| wire::put_joint(*id, joint)).collect(),
        settings: description.settings().map(|command| wire::put_command(&command)).collect(),
        ..Default::default()
    };
    let mut builds = HashMap::new();
    let longest_move = Duration::from_secs_f32(MAX_MOVE_SECONDS);
    for entry in description.entries() {
        let build = wire::put_build(&entry.body);
        let shared = *builds.entry(build.encode_to_vec()).or_insert_with(|| {
            checkpoint.builds.push(build);
            checkpoint.builds.len() as u32 - 1
        });
        let (motion, left) = state(entry);
        let target = entry.target.map(|(pose, _)| wire::put_target(pose, left.min(longest_move)));
        let mut body =
            wire::put_body(entry.id, entry.kind, motion, entry.body.tag, Made::SharedBuild(shared));
        let is_loose = entry.kind == BodyKind::Dynamic && !body.asleep && entry.joints.is_empty();
        if is_loose
            && precision == Precision::Rounded
            && let Some(packed) = wire::put_packed_motion(motion)
        {
            body.motion = None;
            body.flight = packed;
        }
        checkpoint.bodies.push(message::Body { target, is_ghost: entry.is_ghost, ..body });
    }
    checkpoint.encode_to_vec().into()
}

/// Reads a checkpoint as a description, in which each body starts with the motion that was written.
pub(crate) fn read(bytes: Bytes, levels: &Assets<Level>) -> Result<PhysicsDescription, Malformed> {
    let mut description = PhysicsDescription::default();
    replay(bytes, levels, |command| Ok(description.check_and_record(&command)?))?;
    Ok(description)
}

/// Gives `apply` the commands that make an empty group what a checkpoint holds. They have not been checked.
pub(crate) fn replay(
    bytes: Bytes,
    levels: &Assets<Level>,
    mut apply: impl FnMut(Command) -> Result<(), Malformed>,
) -> Result<(), Malformed> {
    let checkpoint = message::Checkpoint::decode(bytes)?;
    if !(1..=LATEST_FORMAT).contains(&checkpoint.version) {
        return Err(Malformed(format!(
            "the checkpoint has format {}, and this release reads formats 1 to {LATEST_FORMAT}",
            checkpoint.version
        )));
    }
    let builds = checkpoint.builds.into_iter().map(|build| wire::build(build, levels));
    let builds = builds.collect::<Result<Vec<_>, _>>()?;
    apply(Command::SetGravity { gravity: vector(checkpoint.gravity) })?;
    apply(wire::report(checkpoint.contacts.unwrap_or_default()))?;
    for mut body in checkpoint.bodies {
        let id = ObjectId::from_bits(body.id);
        let target = body.target.take();
        let is_ghost = body.is_ghost;
        let body = wire::body(body, &builds, levels)?;
        let target = target.filter(|_| body.kind == BodyKind::Kinematic);
        apply(if is_ghost { Command::SpawnGhost { id, body } } else { Command::Spawn { id, body } })?;
        if let Some(target) = target {
            apply(wire::move_to(id, target)?)?;
        }
    }
    for joint in checkpoint.joints {
        apply(wire::join(joint)?)?;
    }
    for setting in checkpoint.settings {
        match wire::command(setting, levels)? {
            command @ (Command::SetSolver { .. }
            | Command::SetField { .. }
            | Command::SetForce { .. }
            | Command::SetVelocity { .. }) => apply(command)?,
            _ => return Err(Malformed::new("a checkpoint's settings hold a command that is no setting")),
        }
    }
    Ok(())
}

/// The motion that [`read`] found for a body.
pub(crate) fn motion(description: &PhysicsDescription, id: ObjectId) -> Motion {
    description.entry(id).map(|entry| entry.body.start()).unwrap_or_default()
}
