//! Turning the JSON of objects and joints into their messages.

use fogline_physics::{
    Axes, Axis, Blueprint, Body, Collider, Joint, JointId, JointKind, Layers, Level, Motor, Shape, wire,
};
use fogline_platform::worlds::{
    WorldAxis, WorldBody, WorldCollider, WorldJoint, WorldJointEnd, WorldJointKind, WorldShape,
};
use fogline_protocol::{Malformed, ObjectId, Pose, physics, world::NewJoint};
use fogline_simulation::{Asset, Assets, LevelError, Refused, TriangleMesh, refused::require};
use glam::{Quat, Vec3};

fn mesh(triangles: Result<TriangleMesh, LevelError>) -> Result<Shape, Malformed> {
    let triangles = triangles.map_err(|error| Malformed(error.to_string()))?;
    Level::unbuilt(triangles.bytes().clone()).map(Shape::Level)
}

fn shape(json: WorldShape, rounding: f32) -> Result<Shape, Malformed> {
    let shape = match json {
        WorldShape::Box(size) => Shape::cuboid(size),
        WorldShape::Sphere(radius) => Shape::sphere(radius),
        WorldShape::Capsule { half_height, radius } => Shape::capsule(half_height, radius),
        WorldShape::Hull(points) => Shape::hull(points),
        WorldShape::Cylinder { half_height, radius } => Shape::cylinder(half_height, radius),
        WorldShape::Cone { half_height, radius } => Shape::cone(half_height, radius),
        WorldShape::Heightfield { heights, width, depth } => {
            mesh(TriangleMesh::from_heights(&heights, width, depth))?
        }
        WorldShape::Mesh { vertices, triangles } => mesh(TriangleMesh::new(&vertices, &triangles))?,
    };
    Ok(if rounding == 0.0 { shape } else { shape.rounded(rounding) })
}

fn pose(position: [f32; 3], rotation: Option<[f32; 4]>) -> Pose {
    Pose::new(position, rotation.map_or(Quat::IDENTITY, Quat::from_array))
}

fn axis(json: WorldAxis) -> Axis {
    Axis::ALL[json as usize]
}

fn axes(json: &[WorldAxis]) -> Axes {
    json.iter().fold(Axes::NONE, |all, next| all | axis(*next))
}

fn collider(json: WorldCollider, body: &Body) -> Result<Collider, Malformed> {
    let mut collider = Collider::new(shape(json.shape, json.rounding)?)
        .offset(pose(json.position, json.rotation))
        .friction(json.friction.unwrap_or(body.friction))
        .restitution(json.restitution.unwrap_or(body.restitution))
        .layers(json.layers.map_or(body.layers, Layers))
        .collides_with(json.collides_with.map_or(body.collides_with, Layers));
    collider.density = json.density.or(body.density);
    Ok(collider)
}

/// A body's message names its meshes by their hashes, so they are added to `meshes`.
pub(crate) fn body(json: WorldBody, meshes: &mut Assets<Level>) -> Result<physics::Body, Malformed> {
    require(json.mass.is_none() || json.density.is_none(), "an object has a mass or a density, not both")?;
    let shape = shape(json.shape, json.rounding)?;
    let mut body = if json.fixed { Body::fixed(shape) } else { Body::dynamic(shape) }
        .at(pose(json.position, json.rotation))
        .velocity(json.velocity, [0.0; 3])
        .restitution(json.restitution)
        .linear_damping(json.linear_damping)
        .angular_damping(json.angular_damping)
        .locked(axes(&json.locked))
        .asleep(json.asleep)
        .tag(json.tag);
    body.mass = json.mass.unwrap_or(body.mass);
    body.density = json.density;
    body.centre_of_mass = json.centre_of_mass.map(Vec3::from);
    body.gravity_scale = json.gravity_scale.unwrap_or(body.gravity_scale);
    body.friction = json.friction.unwrap_or(body.friction);
    body.layers = json.layers.map_or(body.layers, Layers);
    body.collides_with = json.collides_with.map_or(body.collides_with, Layers);
    body.extra_colliders =
        json.colliders.into_iter().map(|json| collider(json, &body)).collect::<Result<_, _>>()?;
    let body = Blueprint::new(body)?;
    meshes.extend(body.levels().map(|mesh| (mesh.hash(), mesh.clone())));
    Ok(wire::put_whole_body(ObjectId::new(0, 0), &body, body.start()))
}

/// The id or the index that an end has.
fn end_number(end: &WorldJointEnd) -> Result<u64, Refused> {
    end.id
        .xor(end.index.map(u64::from))
        .ok_or(Refused::Invalid("each end of a joint has either an id or an index"))
}

pub(crate) fn joint(json: WorldJoint) -> Result<NewJoint, Refused> {
    let kind = match json.kind {
        WorldJointKind::Fixed => JointKind::Fixed,
        WorldJointKind::Ball => JointKind::Ball,
        WorldJointKind::Hinge => JointKind::Hinge,
        WorldJointKind::Slider => JointKind::Slider,
        WorldJointKind::Rope => JointKind::Rope,
        WorldJointKind::Spring => JointKind::Spring,
        WorldJointKind::Generic => JointKind::Generic,
    };
    let direction = json.axis.map_or(Vec3::X, Vec3::from).try_normalize();
    let turn = Quat::from_rotation_arc(
        Vec3::X,
        direction.ok_or(Refused::Invalid("a joint's axis has no direction"))?,
    );
    let frames = [&json.a, &json.b].map(|end| pose(end.anchor, end.rotation.or(Some(turn.to_array()))));
    // The log's readers look up the ends, so any two ids will do here.
    let mut joint = Joint::new(kind, [0, 1].map(ObjectId::from_bits), frames);
    joint.locked = axes(&json.locked);
    joint.max_swing = json.max_swing;
    joint.bodies_collide = json.bodies_collide.unwrap_or(joint.bodies_collide);
    joint.break_force = json.break_force;
    joint.break_torque = json.break_torque;
    for limit in json.limits {
        let earlier = joint.limits[axis(limit.axis) as usize].replace([limit.min, limit.max]);
        require(earlier.is_none(), "a joint has two limits on one axis")?;
    }
    for json in json.motors {
        let motor = Motor::spring(json.target_position, json.stiffness, json.damping)
            .target_velocity(json.target_velocity)
            .max_force(json.max_force.unwrap_or(f32::MAX));
        require(
            joint.motors[axis(json.axis) as usize].replace(motor).is_none(),
            "a joint has two motors on one axis",
        )?;
    }
    joint.check()?;
    let [a, b] = [end_number(&json.a)?, end_number(&json.b)?];
    Ok(NewJoint {
        joint: Some(physics::Joint { a, b, ..wire::put_joint(JointId(0), &joint) }),
        a_is_index: json.a.index.is_some(),
        b_is_index: json.b.index.is_some(),
    })
}
