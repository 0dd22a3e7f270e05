//! The messages for shapes, colliders and bodies.

use std::sync::Arc;

use fogline_protocol::{
    AssetHash, Malformed, Motion, ObjectId, Pose,
    physics::{
        self as wire,
        body::Made,
        build::Extras,
        put_vector,
        shape::{self, Form},
        vector,
    },
};
use fogline_simulation::Assets;
use glam::{Quat, Vec3};

use super::{pose, put_pose};
use crate::{Axes, Blueprint, Body, BodyKind, Collider, Combine, Inertia, Layers, Level, Shape};

pub(super) fn put_kind(kind: BodyKind) -> i32 {
    match kind {
        BodyKind::Dynamic => wire::BodyKind::Dynamic.into(),
        BodyKind::Kinematic => wire::BodyKind::Kinematic.into(),
        BodyKind::Static => wire::BodyKind::Static.into(),
    }
}

pub(super) fn kind(kind: i32) -> Result<BodyKind, Malformed> {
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
        Shape::Cylinder { half_height, radius } => Form::Cylinder(shape::Capsule { half_height, radius }),
        Shape::Cone { half_height, radius } => Form::Cone(shape::Capsule { half_height, radius }),
        Shape::Rounded { ref inner, radius } => {
            Form::Rounded(shape::Rounded { inner: put_shape(inner).map(Box::new), radius }.into())
        }
    };
    Some(wire::Shape { form: Some(form) })
}

fn shape(message: Option<wire::Shape>, levels: &Assets<Level>) -> Result<Shape, Malformed> {
    Ok(match message.and_then(|shape| shape.form).ok_or(Malformed::new("an unknown kind of shape"))? {
        Form::BoxHalfExtents(half) => Shape::Box { half_extents: vector(Some(half)) },
        Form::SphereRadius(radius) => Shape::sphere(radius),
        Form::Capsule(capsule) => Shape::capsule(capsule.half_height, capsule.radius),
        Form::Cylinder(cylinder) => Shape::cylinder(cylinder.half_height, cylinder.radius),
        Form::Cone(cone) => Shape::cone(cone.half_height, cone.radius),
        Form::Rounded(rounded) => shape(rounded.inner.map(|inner| *inner), levels)?.rounded(rounded.radius),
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

/// The rules, each at the index that is its number in a message.
const COMBINES: [Combine; 4] = [Combine::Average, Combine::Min, Combine::Multiply, Combine::Max];

fn combine(number: i32) -> Result<Combine, Malformed> {
    COMBINES.get(number as usize).copied().ok_or(Malformed::new("an unknown rule for combining materials"))
}

fn put_collider(collider: Collider) -> wire::Collider {
    let Collider { friction, restitution, density, sensor, reports_touches, force_threshold, .. } = collider;
    wire::Collider {
        shape: put_shape(&collider.shape),
        pose: put_pose(collider.offset).filter(|_| collider.offset != Pose::IDENTITY),
        friction,
        restitution,
        layers: collider.layers.0,
        collides_with: collider.collides_with.0,
        friction_combine: collider.friction_combine as i32,
        restitution_combine: collider.restitution_combine as i32,
        density,
        sensor,
        reports_touches,
        force_threshold,
    }
}

fn collider(message: wire::Collider, levels: &Assets<Level>) -> Result<Collider, Malformed> {
    let wire::Collider { friction, restitution, density, sensor, reports_touches, force_threshold, .. } =
        message;
    Ok(Collider {
        shape: shape(message.shape, levels)?,
        offset: pose(message.pose)?,
        friction,
        restitution,
        friction_combine: combine(message.friction_combine)?,
        restitution_combine: combine(message.restitution_combine)?,
        density,
        layers: Layers(message.layers),
        collides_with: Layers(message.collides_with),
        sensor,
        reports_touches,
        force_threshold,
    })
}

pub(crate) fn put_build(body: &Body) -> wire::Build {
    let Body { mass, friction, restitution, linear_damping, angular_damping, ccd, .. } = *body;
    let common = wire::Build { mass, linear_damping, angular_damping, ccd, ..wire::Build::default() };
    if !body.has_extras() {
        let [layers, collides_with] = [body.layers.0, body.collides_with.0];
        return wire::Build {
            shape: put_shape(&body.shape),
            friction,
            restitution,
            layers,
            collides_with,
            ..common
        };
    }
    let extras = Extras {
        colliders: body.colliders().map(put_collider).collect(),
        centre_of_mass: body.centre_of_mass.and_then(put_vector),
        inertia: body.inertia.and_then(|inertia| put_pose(Pose::new(inertia.moments, inertia.axes))),
        locked_axes: body.locked.0,
        gravity_scale: body.gravity_scale,
        can_sleep: body.can_sleep,
        extra_substeps: body.extra_substeps,
    };
    wire::Build { extras: Some(extras.into()), ..common }
}

fn body_with_extras(extras: Extras, levels: &Assets<Level>) -> Result<Body, Malformed> {
    let mut colliders = extras.colliders.into_iter().map(|message| collider(message, levels));
    let first = colliders.next().ok_or(Malformed::new("a body has no collider"))??;
    let inertia = extras.inertia.map(|message| pose(Some(message))).transpose()?;
    Ok(Body {
        extra_colliders: colliders.collect::<Result<_, _>>()?,
        centre_of_mass: extras.centre_of_mass.map(Some).map(vector),
        inertia: inertia.map(|inertia| Inertia::new(inertia.position, inertia.rotation)),
        locked: Axes(extras.locked_axes),
        gravity_scale: extras.gravity_scale,
        can_sleep: extras.can_sleep,
        extra_substeps: extras.extra_substeps,
        ..Body::fixed(first.shape.clone()).first_collider(first)
    })
}

pub(crate) fn build(build: wire::Build, levels: &Assets<Level>) -> Result<Blueprint, Malformed> {
    let wire::Build { mass, friction, restitution, linear_damping, angular_damping, ccd, .. } = build;
    let body = match build.extras {
        Some(extras) => body_with_extras(*extras, levels)?,
        None => {
            let [layers, collides_with] = [build.layers, build.collides_with].map(Layers);
            Body { friction, restitution, layers, collides_with, ..Body::fixed(shape(build.shape, levels)?) }
        }
    };
    Ok(Blueprint::new(Body { mass, linear_damping, angular_damping, ccd, ..body })?)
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

/// Whether any of the body's own colliders is a level.
pub fn has_level(body: &wire::Body) -> bool {
    let Some(Made::Build(build)) = &body.made else { return false };
    let colliders = build.extras.iter().flat_map(|extras| &extras.colliders);
    let mut shapes = colliders.flat_map(|collider| &collider.shape).chain(&build.shape);
    shapes.any(|shape| matches!(shape.form, Some(Form::Level(_))))
}

/// Whether release 0.1 can read the body.
pub fn is_basic(body: &wire::Body) -> bool {
    fn is_basic_shape(shape: &wire::Shape) -> bool {
        match &shape.form {
            Some(Form::Compound(compound)) => {
                compound.parts.iter().flat_map(|part| &part.shape).all(is_basic_shape)
            }
            form => !matches!(form, Some(Form::Cylinder(_) | Form::Cone(_) | Form::Rounded(_))),
        }
    }
    match &body.made {
        Some(Made::Build(build)) => build.extras.is_none() && build.shape.iter().all(is_basic_shape),
        _ => true,
    }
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
