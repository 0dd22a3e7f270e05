//! An agent as a render proxy draws it: an upright capsule that stands on the agent's position.

use bytes::Bytes;
use fogline_protocol::{
    ObjectId,
    physics::{
        Body, BodyKind, Build, Command, Motion, Pose, Shape,
        body::Made,
        command::Action,
        put_vector,
        shape::{Capsule, Compound, Form, Part},
    },
};
use glam::Vec3;
use prost::Message;

use crate::Member;

/// The encoded physics command that would spawn the capsule.
pub(crate) fn spawn_command(id: ObjectId, member: &Member) -> Bytes {
    let radius = member.radius;
    let capsule = Part {
        pose: Some(Pose { position: put_vector(Vec3::Y * 2.25 * radius), ..Pose::default() }),
        shape: Some(Shape { form: Some(Form::Capsule(Capsule { half_height: 1.25 * radius, radius })) }),
    };
    let shape = Shape { form: Some(Form::Compound(Compound { parts: vec![capsule] })) };
    let build = Build {
        shape: Some(shape),
        mass: 1.0,
        friction: 0.5,
        layers: 1,
        collides_with: u32::MAX,
        ..Build::default()
    };
    let kind = if member.gait.is_some() { BodyKind::Dynamic } else { BodyKind::Kinematic };
    let body = Body {
        id: id.to_bits(),
        kind: kind.into(),
        motion: Some(Motion::default()),
        tag: member.tag,
        made: Some(Made::Build(build)),
        ..Body::default()
    };
    Command { action: Some(Action::Spawn(body)) }.encode_to_vec().into()
}
