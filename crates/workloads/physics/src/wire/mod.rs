//! Converts between the physics types and their messages in `physics.proto`. Each `put_` function makes a message.

mod bodies;
mod events;
mod fields;
mod guides;
mod joints;

use std::time::Duration;

pub use bodies::{body, has_level, is_basic, motion, put_whole_body};
pub(crate) use bodies::{build, put_body, put_build, put_packed_motion};
use bodies::{kind, put_kind};
use bytes::Bytes;
pub(crate) use events::{decode_event, encode_event};
use fogline_protocol::{
    Malformed, Motion, ObjectId, Pose,
    physics::{
        self as wire,
        body::Made,
        command::{self, Action},
        put_vector, vector,
    },
};
use fogline_simulation::Assets;
use glam::{Quat, Vec3};
pub(crate) use joints::join;
pub use joints::{joint, put_joint};
use prost::Message;

use crate::{BodyKind, Command, ContactFilter, FieldId, JointId, Layers, Level, Solver, Timing};

fn put_pose(pose: Pose) -> Option<wire::Pose> {
    let rotation = if pose.rotation == Quat::IDENTITY { Vec::new() } else { pose.rotation.to_array().into() };
    Some(wire::Pose { position: put_vector(pose.position), rotation })
}

fn pose(pose: Option<wire::Pose>) -> Result<Pose, Malformed> {
    let wire::Pose { position, rotation } = pose.unwrap_or_default();
    match rotation[..] {
        [] => Ok(Pose::at(vector(position))),
        [x, y, z, w] => Ok(Pose::new(vector(position), Quat::from_xyzw(x, y, z, w))),
        _ => Err(Malformed::new("a rotation must have four numbers")),
    }
}

pub(crate) fn put_target(pose: Pose, within: Duration) -> wire::Target {
    wire::Target { pose: put_pose(pose), within_us: within.as_micros() as u64 }
}

fn put_timing(Timing { duration, overlap, wait }: Timing) -> wire::Timing {
    let [duration_us, overlap_us, wait_us] = [duration, overlap, wait].map(|time| time.as_micros() as u32);
    wire::Timing { duration_us, overlap_us, wait_us }
}

fn timed_move(id: ObjectId, target: wire::Target, timing: wire::Timing) -> Result<Command, Malformed> {
    let [duration, overlap, wait] =
        [timing.duration_us, timing.overlap_us, timing.wait_us].map(|us| Duration::from_micros(us.into()));
    let pose = pose(target.pose)?;
    let within = Duration::from_micros(target.within_us);
    Ok(Command::TimedMove { id, pose, within, timing: Timing { duration, overlap, wait } })
}

pub(crate) fn move_to(id: ObjectId, target: wire::Target) -> Result<Command, Malformed> {
    Ok(Command::MoveKinematic {
        id,
        pose: pose(target.pose)?,
        within: Duration::from_micros(target.within_us),
    })
}

/// The quantisation steps per unit for the seven numbers of a ghost's pose: its position, then its rotation.
const GHOST_POSE_STEPS: [f32; 7] = [1e3, 1e3, 1e3, 4_096.0, 4_096.0, 4_096.0, 4_096.0];

fn put_ghost_update(poses: &[(ObjectId, Pose)], within: Duration) -> command::GhostUpdate {
    let numbers = poses.iter().flat_map(|(_, pose)| {
        pose.position.to_array().into_iter().chain(pose.rotation.to_array()).zip(GHOST_POSE_STEPS)
    });
    command::GhostUpdate {
        ids: poses.iter().map(|(id, _)| id.to_bits()).collect(),
        poses: numbers.map(|(number, steps)| (number * steps).round() as i32).collect(),
        within_us: within.as_micros() as u64,
    }
}

fn ghost_update(ghost_update: &command::GhostUpdate) -> Command {
    let poses = ghost_update.poses.as_chunks::<7>().0.iter().map(|numbers| {
        let numbers: [f32; 7] = std::array::from_fn(|at| numbers[at] as f32 / GHOST_POSE_STEPS[at]);
        Pose::new(Vec3::from_slice(&numbers), Quat::from_slice(&numbers[3..]))
    });
    let ids = ghost_update.ids.iter().copied().map(ObjectId::from_bits);
    Command::GhostUpdate {
        poses: ids.zip(poses).collect(),
        within: Duration::from_micros(ghost_update.within_us),
    }
}

pub(crate) fn put_filter(filter: ContactFilter) -> wire::ContactFilter {
    wire::ContactFilter { layers: filter.layers.0, min_impulse: filter.min_impulse }
}

pub(crate) fn report(filter: wire::ContactFilter) -> Command {
    Command::ReportContacts { filter: ContactFilter::new(Layers(filter.layers), filter.min_impulse) }
}

pub(crate) fn encode_command(command: &Command) -> Bytes {
    put_command(command).encode_to_vec().into()
}

pub(crate) fn decode_command(bytes: Bytes, levels: &Assets<Level>) -> Result<Command, Malformed> {
    command(wire::Command::decode(bytes)?, levels)
}

pub(crate) fn put_command(command: &Command) -> wire::Command {
    let action = match *command {
        Command::Spawn { id, ref body } | Command::SpawnGhost { id, ref body } => Action::Spawn(wire::Body {
            is_ghost: matches!(command, Command::SpawnGhost { .. }),
            ..put_whole_body(id, body, body.start())
        }),
        Command::GhostUpdate { ref poses, within } => Action::GhostUpdate(put_ghost_update(poses, within)),
        Command::Guide { ref guides, lag } => Action::Guides(guides::put_guides(guides, lag)),
        Command::Remove { id } => Action::Remove(id.to_bits()),
        Command::Impulse { id, impulse, point } => {
            let impulse = put_vector(impulse);
            let point = point.and_then(put_vector);
            Action::Impulse(command::Impulse { id: id.to_bits(), impulse, point })
        }
        Command::RadialImpulse { centre, radius, impulse } => {
            Action::RadialImpulse(command::RadialImpulse { centre: put_vector(centre), radius, impulse })
        }
        Command::SetVelocity { id, linear, angular } => {
            let linear = put_vector(linear);
            let angular = put_vector(angular);
            Action::SetVelocity(command::SetVelocity { id: id.to_bits(), linear, angular })
        }
        Command::Teleport { id, pose } => {
            Action::Teleport(command::Teleport { id: id.to_bits(), pose: put_pose(pose) })
        }
        Command::MoveKinematic { id, pose, within } => Action::MoveKinematic(command::MoveKinematic {
            id: id.to_bits(),
            target: Some(put_target(pose, within)),
            timing: None,
        }),
        Command::TimedMove { id, pose, within, timing } => Action::MoveKinematic(command::MoveKinematic {
            id: id.to_bits(),
            target: Some(put_target(pose, within)),
            timing: Some(put_timing(timing)),
        }),
        Command::SetKind { id, kind } => {
            Action::SetKind(command::SetKind { id: id.to_bits(), kind: put_kind(kind) })
        }
        Command::Join { id, ref joint } => Action::Join(put_joint(id, joint)),
        Command::Unjoin { id } => Action::Unjoin(id.0),
        Command::SetGravity { gravity } => Action::SetGravity(put_vector(gravity).unwrap_or_default()),
        Command::ReportContacts { filter } => Action::ReportContacts(put_filter(filter)),
        Command::AngularImpulse { id, impulse } => {
            Action::AngularImpulse(command::AngularImpulse { id: id.to_bits(), impulse: put_vector(impulse) })
        }
        Command::SetForce { id, force, torque } => {
            let [force, torque] = [force, torque].map(put_vector);
            Action::SetForce(command::SetForce { id: id.to_bits(), force, torque })
        }
        Command::SetBody { id, ref body } => Action::SetBody(put_body(
            id,
            BodyKind::Dynamic,
            Motion::default(),
            body.tag,
            Made::Build(put_build(body)),
        )),
        Command::SetJoint { id, ref joint } => Action::SetJoint(put_joint(id, joint)),
        Command::SetField { id, ref field } => Action::SetField(fields::put_field(id, field)),
        Command::RemoveField { id } => Action::RemoveField(id.0),
        Command::SetSolver { solver } => {
            let Solver { substeps, iterations, contact_hz, allowed_penetration, contact_distance } = solver;
            Action::SetSolver(wire::Solver {
                substeps,
                iterations,
                contact_hz,
                allowed_penetration,
                contact_distance,
            })
        }
    };
    wire::Command { action: Some(action) }
}

pub(crate) fn command(message: wire::Command, levels: &Assets<Level>) -> Result<Command, Malformed> {
    let id = ObjectId::from_bits;
    Ok(match message.action.ok_or(Malformed::new("an unknown kind of command"))? {
        Action::Spawn(spawn) if spawn.is_ghost => {
            Command::SpawnGhost { id: id(spawn.id), body: body(spawn, &[], levels)? }
        }
        Action::GhostUpdate(moves) => ghost_update(&moves),
        Action::Spawn(spawn) => Command::Spawn { id: id(spawn.id), body: body(spawn, &[], levels)? },
        Action::Guides(message) => guides::guides(message),
        Action::Remove(bits) => Command::Remove { id: id(bits) },
        Action::Impulse(push) => {
            let point = push.point.map(Some).map(vector);
            Command::Impulse { id: id(push.id), impulse: vector(push.impulse), point }
        }
        Action::RadialImpulse(command::RadialImpulse { centre, radius, impulse }) => {
            Command::RadialImpulse { centre: vector(centre), radius, impulse }
        }
        Action::SetVelocity(set) => {
            Command::SetVelocity { id: id(set.id), linear: vector(set.linear), angular: vector(set.angular) }
        }
        Action::Teleport(jump) => Command::Teleport { id: id(jump.id), pose: pose(jump.pose)? },
        Action::MoveKinematic(command::MoveKinematic { id: bits, target, timing: Some(timing) }) => {
            timed_move(id(bits), target.unwrap_or_default(), timing)?
        }
        Action::MoveKinematic(go) => move_to(id(go.id), go.target.unwrap_or_default())?,
        Action::SetKind(set) => Command::SetKind { id: id(set.id), kind: kind(set.kind)? },
        Action::Join(joint) => join(joint)?,
        Action::Unjoin(joint) => Command::Unjoin { id: JointId(joint) },
        Action::SetGravity(gravity) => Command::SetGravity { gravity: vector(Some(gravity)) },
        Action::ReportContacts(filter) => report(filter),
        Action::AngularImpulse(spin) => {
            Command::AngularImpulse { id: id(spin.id), impulse: vector(spin.impulse) }
        }
        Action::SetForce(set) => {
            Command::SetForce { id: id(set.id), force: vector(set.force), torque: vector(set.torque) }
        }
        Action::SetBody(set) => Command::SetBody { id: id(set.id), body: body(set, &[], levels)? },
        Action::SetJoint(set) => Command::SetJoint { id: JointId(set.id), joint: joints::joint(set)? },
        Action::SetField(set) => Command::SetField { id: FieldId(set.id), field: fields::field(set)? },
        Action::RemoveField(field) => Command::RemoveField { id: FieldId(field) },
        Action::SetSolver(wire::Solver {
            substeps,
            iterations,
            contact_hz,
            allowed_penetration,
            contact_distance,
        }) => Command::SetSolver {
            solver: Solver { substeps, iterations, contact_hz, allowed_penetration, contact_distance },
        },
    })
}
