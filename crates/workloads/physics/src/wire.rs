//! Converts between the physics types and their messages in `physics.proto`. Each `put_` function makes a message.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use fogline_protocol::{
    AssetHash, Malformed, Motion, ObjectId, Pose,
    physics::{
        self as wire,
        body::Made,
        command::{self, Action},
        event::What,
        put_vector,
        shape::{self, Form},
        vector,
    },
};
use fogline_simulation::Assets;
use glam::{Quat, Vec3};
use prost::Message;

use crate::{
    Blueprint, Body, BodyKind, Command, Contact, ContactFilter, Event, Joint, JointId, JointKind, Layers,
    Level, Shape, Timing,
};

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

fn put_kind(kind: BodyKind) -> i32 {
    match kind {
        BodyKind::Dynamic => wire::BodyKind::Dynamic.into(),
        BodyKind::Kinematic => wire::BodyKind::Kinematic.into(),
        BodyKind::Static => wire::BodyKind::Static.into(),
    }
}

fn kind(kind: i32) -> Result<BodyKind, Malformed> {
    Ok(match kind.try_into().map_err(|_| Malformed::new("an unknown kind of body"))? {
        wire::BodyKind::Dynamic => BodyKind::Dynamic,
        wire::BodyKind::Kinematic => BodyKind::Kinematic,
        wire::BodyKind::Static => BodyKind::Static,
    })
}

fn put_shape(shape: &Shape) -> Option<wire::Shape> {
    let form = match *shape {
        Shape::Box { half_extents } => Form::BoxHalfExtents(put_vector(half_extents)?),
        Shape::Sphere { radius } => Form::SphereRadius(radius),
        Shape::Capsule { half_height, radius } => Form::Capsule(shape::Capsule { half_height, radius }),
        Shape::Hull(ref points) => {
            Form::Hull(shape::Hull { points: points.iter().copied().filter_map(put_vector).collect() })
        }
        Shape::Compound(ref parts) => {
            let put =
                |(pose, part): &(Pose, Shape)| shape::Part { pose: put_pose(*pose), shape: put_shape(part) };
            Form::Compound(shape::Compound { parts: parts.iter().map(put).collect() })
        }
        Shape::Level(ref level) => Form::Level(level.hash().into()),
    };
    Some(wire::Shape { form: Some(form) })
}

fn shape(message: Option<wire::Shape>, levels: &Assets<Level>) -> Result<Shape, Malformed> {
    Ok(match message.and_then(|shape| shape.form).ok_or(Malformed::new("an unknown kind of shape"))? {
        Form::BoxHalfExtents(half) => Shape::Box { half_extents: vector(Some(half)) },
        Form::SphereRadius(radius) => Shape::sphere(radius),
        Form::Capsule(capsule) => Shape::capsule(capsule.half_height, capsule.radius),
        Form::Hull(hull) => Shape::hull(hull.points.into_iter().map(Some).map(vector)),
        Form::Compound(compound) => {
            let parts =
                compound.parts.into_iter().map(|part| Ok((pose(part.pose)?, shape(part.shape, levels)?)));
            Shape::Compound(parts.collect::<Result<_, Malformed>>()?)
        }
        Form::Level(hash) => {
            let hash = AssetHash::try_from(&hash[..])?;
            let level =
                levels.get(&hash).ok_or_else(|| Malformed(format!("level {hash} was not uploaded")))?;
            Shape::Level(level.clone())
        }
    })
}

pub(crate) fn put_build(body: &Body) -> wire::Build {
    let Body { mass, friction, restitution, linear_damping, angular_damping, ccd, .. } = *body;
    let shape = put_shape(&body.shape);
    let layers = body.layers.0;
    let collides_with = body.collides_with.0;
    wire::Build {
        shape,
        mass,
        friction,
        restitution,
        linear_damping,
        angular_damping,
        ccd,
        layers,
        collides_with,
    }
}

pub(crate) fn build(build: wire::Build, levels: &Assets<Level>) -> Result<Blueprint, Malformed> {
    let wire::Build { mass, friction, restitution, linear_damping, angular_damping, ccd, .. } = build;
    let body = Body::fixed(shape(build.shape, levels)?);
    let body = Body { mass, friction, restitution, linear_damping, angular_damping, ccd, ..body };
    Ok(Blueprint::new(body.layers(Layers(build.layers)).collides_with(Layers(build.collides_with)))?)
}

pub(crate) fn put_body(id: ObjectId, kind: BodyKind, motion: Motion, tag: u64, made: Made) -> wire::Body {
    let asleep = motion.is_at_rest();
    let motion = wire::Motion {
        pose: put_pose(motion.pose),
        linear_velocity: put_vector(motion.linear_velocity).filter(|_| !asleep),
        angular_velocity: put_vector(motion.angular_velocity).filter(|_| !asleep),
    };
    let id = id.to_bits();
    let kind = put_kind(kind);
    wire::Body { id, kind, motion: Some(motion), tag, asleep, made: Some(made), ..wire::Body::default() }
}

/// The quantisation steps per unit for the position and rotation of a packed motion (`flight` on the wire).
const PACKED_POSE_STEPS: f32 = 8_192.0;
/// The quantisation steps per unit for the velocities of a packed motion.
const PACKED_VELOCITY_STEPS: f32 = 256.0;

/// Packs a motion into under half the bytes. `None` if it is too far or too fast for that.
pub(crate) fn put_packed_motion(
    Motion { pose, linear_velocity, angular_velocity }: Motion,
) -> Option<Vec<i32>> {
    let place = pose.position.to_array().into_iter().chain(pose.rotation.to_array());
    let speeds = linear_velocity.to_array().into_iter().chain(angular_velocity.to_array());
    let steps =
        place.map(|part| part * PACKED_POSE_STEPS).chain(speeds.map(|part| part * PACKED_VELOCITY_STEPS));
    steps.map(|steps| (steps.abs() < 1e9).then_some((steps + 0.5_f32.copysign(steps)) as i32)).collect()
}

fn packed_motion(numbers: &[i32]) -> Result<Motion, Malformed> {
    let numbers: [i32; 13] = numbers.try_into().map_err(|_| Malformed::new("a flight has 13 numbers"))?;
    let real: [f32; 13] = std::array::from_fn(|at| {
        let steps = if at < 7 { PACKED_POSE_STEPS } else { PACKED_VELOCITY_STEPS };
        numbers[at] as f32 / steps
    });
    let [position, linear_velocity, angular_velocity] = [0, 7, 10].map(|at| Vec3::from_slice(&real[at..]));
    Ok(Motion { pose: Pose::new(position, Quat::from_slice(&real[3..])), linear_velocity, angular_velocity })
}

/// Encodes a body with its own build (shape, mass and material), where a checkpoint would name a shared one.
pub fn put_whole_body(id: ObjectId, body: &Body, motion: Motion) -> wire::Body {
    put_body(id, body.kind, motion, body.tag, Made::Build(put_build(body)))
}

pub fn has_level(body: &wire::Body) -> bool {
    matches!(
        &body.made,
        Some(Made::Build(wire::Build { shape: Some(wire::Shape { form: Some(Form::Level(_)) }), .. }))
    )
}

pub fn motion(body: &wire::Body) -> Result<Motion, Malformed> {
    if !body.flight.is_empty() {
        return packed_motion(&body.flight);
    }
    let wire::Motion { pose: place, linear_velocity, angular_velocity } =
        body.motion.clone().unwrap_or_default();
    Ok(Motion {
        pose: pose(place)?,
        linear_velocity: vector(linear_velocity),
        angular_velocity: vector(angular_velocity),
    })
}

pub fn body(
    body: wire::Body,
    builds: &[Blueprint],
    levels: &Assets<Level>,
) -> Result<Arc<Blueprint>, Malformed> {
    let motion = motion(&body)?;
    let build = match body.made {
        Some(Made::Build(own)) => Some(&build(own, levels)?),
        Some(Made::SharedBuild(index)) => builds.get(index as usize),
        None => None,
    };
    let build = build.ok_or(Malformed::new("a body has no build"))?;
    Ok(Arc::new(build.copy(kind(body.kind)?, motion, body.tag, body.asleep)?))
}

pub(crate) fn put_joint(id: JointId, joint: &Joint) -> wire::Joint {
    let kind = match joint.kind {
        JointKind::Fixed => wire::joint::Kind::Fixed,
        JointKind::Ball => wire::joint::Kind::Ball,
        JointKind::Hinge => wire::joint::Kind::Hinge,
    };
    let [a, b] = joint.bodies.map(ObjectId::to_bits);
    let [frame_a, frame_b] = joint.frames.map(put_pose);
    let Joint { break_force, break_torque, .. } = *joint;
    wire::Joint { id: id.0, kind: kind.into(), a, b, frame_a, frame_b, break_force, break_torque }
}

pub(crate) fn join(joint: wire::Joint) -> Result<Command, Malformed> {
    let kind = match joint.kind.try_into().map_err(|_| Malformed::new("an unknown kind of joint"))? {
        wire::joint::Kind::Fixed => JointKind::Fixed,
        wire::joint::Kind::Ball => JointKind::Ball,
        wire::joint::Kind::Hinge => JointKind::Hinge,
    };
    let bodies = [joint.a, joint.b].map(ObjectId::from_bits);
    let frames = [pose(joint.frame_a)?, pose(joint.frame_b)?];
    let wire::Joint { id, break_force, break_torque, .. } = joint;
    Ok(Command::Join { id: JointId(id), joint: Joint { kind, bodies, frames, break_force, break_torque } })
}

pub(crate) fn put_filter(filter: ContactFilter) -> wire::ContactFilter {
    wire::ContactFilter { layers: filter.layers.0, min_impulse: filter.min_impulse }
}

pub(crate) fn report(filter: wire::ContactFilter) -> Command {
    Command::ReportContacts { filter: ContactFilter::new(Layers(filter.layers), filter.min_impulse) }
}

pub(crate) fn encode_command(command: &Command) -> Bytes {
    let action = match *command {
        Command::Spawn { id, ref body } | Command::SpawnGhost { id, ref body } => Action::Spawn(wire::Body {
            is_ghost: matches!(command, Command::SpawnGhost { .. }),
            ..put_whole_body(id, body, body.start())
        }),
        Command::GhostUpdate { ref poses, within } => Action::GhostUpdate(put_ghost_update(poses, within)),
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
    };
    wire::Command { action: Some(action) }.encode_to_vec().into()
}

pub(crate) fn decode_command(bytes: Bytes, levels: &Assets<Level>) -> Result<Command, Malformed> {
    let id = ObjectId::from_bits;
    Ok(match wire::Command::decode(bytes)?.action.ok_or(Malformed::new("an unknown kind of command"))? {
        Action::Spawn(spawn) if spawn.is_ghost => {
            Command::SpawnGhost { id: id(spawn.id), body: body(spawn, &[], levels)? }
        }
        Action::GhostUpdate(moves) => ghost_update(&moves),
        Action::Spawn(spawn) => Command::Spawn { id: id(spawn.id), body: body(spawn, &[], levels)? },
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
    })
}

pub(crate) fn encode_event(event: &Event) -> Bytes {
    let what = match *event {
        Event::Contact(Contact { bodies, point, normal, impulse }) => {
            let [a, b] = bodies.map(ObjectId::to_bits);
            let point = put_vector(point);
            let normal = put_vector(normal);
            What::Contact(wire::event::Contact { a, b, point, normal, impulse })
        }
        Event::JointBroken(id) => What::JointBroken(id.0),
    };
    wire::Event { what: Some(what) }.encode_to_vec().into()
}

pub(crate) fn decode_event(bytes: Bytes) -> Result<Option<Event>, Malformed> {
    Ok(match wire::Event::decode(bytes)?.what {
        Some(What::Contact(wire::event::Contact { a, b, point, normal, impulse })) => {
            let bodies = [a, b].map(ObjectId::from_bits);
            let point = vector(point);
            let normal = vector(normal);
            if !(point.is_finite() && normal.is_finite() && impulse.is_finite()) {
                return Err(Malformed::new("a contact has a number that is not finite"));
            }
            Some(Event::Contact(Contact { bodies, point, normal, impulse }))
        }
        Some(What::JointBroken(id)) => Some(Event::JointBroken(JointId(id))),
        None => None,
    })
}
