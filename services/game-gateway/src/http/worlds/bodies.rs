//! A world's objects, as JSON.

use fogline_protocol::{ObjectId, Pose, physics};
use fogline_simulation::{
    Refused,
    physics::{Blueprint, Body, Layers, Shape, wire},
};
use glam::Quat;
use serde::Deserialize;
use utoipa::ToSchema;

/// In metres.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum WorldShape {
    /// Its full size along X, Y and Z.
    Box([f32; 3]),
    /// Its radius.
    Sphere(f32),
    /// Upright. `half_height` is half the distance between the centres of its ends.
    Capsule { half_height: f32, radius: f32 },
    /// The convex hull of 4 to 1,024 points.
    Hull(Vec<[f32; 3]>),
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WorldBody {
    shape: WorldShape,
    /// It never moves, and avatars stand on it and are stopped by it. They shove anything else aside.
    #[serde(default)]
    fixed: bool,
    #[serde(default)]
    position: [f32; 3],
    /// x, y, z, w.
    rotation: Option<[f32; 4]>,
    #[serde(default)]
    velocity: [f32; 3],
    /// In kilograms. By default 1.
    mass: Option<f32>,
    /// By default 0.5.
    friction: Option<f32>,
    /// Bounciness, from 0 to 1.
    #[serde(default)]
    restitution: f32,
    #[serde(default)]
    linear_damping: f32,
    #[serde(default)]
    angular_damping: f32,
    /// The collision layers that it is on, as bits. By default 1, which avatars are on.
    layers: Option<u32>,
    /// By default, all.
    collides_with: Option<u32>,
    /// It stays where it is until something disturbs it.
    #[serde(default)]
    asleep: bool,
    /// For the game's own use. Players can read it.
    #[serde(default)]
    tag: u64,
}

impl WorldBody {
    pub(super) fn message(self) -> Result<physics::Body, Refused> {
        let shape = match self.shape {
            WorldShape::Box(size) => Shape::cuboid(size),
            WorldShape::Sphere(radius) => Shape::sphere(radius),
            WorldShape::Capsule { half_height, radius } => Shape::capsule(half_height, radius),
            WorldShape::Hull(points) => Shape::hull(points),
        };
        let mut body = if self.fixed { Body::fixed(shape) } else { Body::dynamic(shape) };
        (body.mass, body.friction) = (self.mass.unwrap_or(body.mass), self.friction.unwrap_or(body.friction));
        body.layers = self.layers.map_or(body.layers, Layers);
        body.collides_with = self.collides_with.map_or(body.collides_with, Layers);
        let body = body.at(Pose::new(self.position, self.rotation.map_or(Quat::IDENTITY, Quat::from_array)));
        let body = body
            .velocity(self.velocity, [0.0; 3])
            .restitution(self.restitution)
            .asleep(self.asleep)
            .tag(self.tag);
        let body =
            Blueprint::new(body.linear_damping(self.linear_damping).angular_damping(self.angular_damping))?;
        Ok(wire::put_whole_body(ObjectId::new(0, 0), &body, body.start()))
    }
}
