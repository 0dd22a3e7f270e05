//! Ray casts and overlap tests against the poses on screen.

use fogline_protocol::{ObjectId, Pose};
use fogline_simulation::{
    Refused,
    refused::{self, MAX_METRES, require},
};
use glam::Vec3;
use rapier3d::parry::query;

use crate::{Blueprint, Body, Layers, PhysicsDescription, Shape, to_rapier};

/// A ray to cast.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Ray {
    /// Where it starts. A ray that starts inside a body hits it at a distance of 0.
    pub origin: Vec3,
    /// The ray's direction, of any length but zero.
    pub direction: Vec3,
    /// The ray's length in metres. Unlimited by default.
    pub max_distance: f32,
    /// The ray passes through bodies that are on none of these layers. All by default.
    pub layers: Layers,
}

impl Ray {
    /// An endless ray that any body stops.
    pub fn new(origin: impl Into<Vec3>, direction: impl Into<Vec3>) -> Self {
        Self {
            origin: origin.into(),
            direction: direction.into(),
            max_distance: f32::MAX,
            layers: Layers::ALL,
        }
    }

    /// Ends it after this many metres.
    #[must_use]
    pub fn max_distance(self, max_distance: f32) -> Self {
        Self { max_distance, ..self }
    }

    /// Lets it pass through bodies that are on none of these layers.
    #[must_use]
    pub fn layers(self, layers: Layers) -> Self {
        Self { layers, ..self }
    }
}

/// Where a ray first met a body.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The body.
    pub id: ObjectId,
    /// The distance from the ray's origin, in metres.
    pub distance: f32,
    /// Where the ray met the body, in world space.
    pub point: Vec3,
    /// The normal there, which points out of the surface.
    pub normal: Vec3,
}

/// The first of `bodies` that a ray meets.
pub fn cast_ray<'a>(
    bodies: impl Iterator<Item = (ObjectId, Pose, &'a Blueprint)>,
    ray: Ray,
) -> Result<Option<Hit>, Refused> {
    refused::vector("a ray's origin", ray.origin, MAX_METRES)?;
    refused::vector("a ray's direction", ray.direction, f32::MAX)?;
    refused::number("a ray's length", ray.max_distance, 0.0..=f32::MAX)?;
    let direction = ray.direction.try_normalize().ok_or(Refused::Invalid("a ray needs a direction"))?;
    let mut nearest: Option<Hit> = None;
    for (id, pose, body) in bodies.filter(|(.., body)| body.layers.intersects(ray.layers)) {
        let limit = nearest.map_or(ray.max_distance, |hit| hit.distance);
        let offset = pose.position - ray.origin;
        if offset.distance(direction * offset.dot(direction).clamp(0.0, limit)) > body.reach * 1.01 {
            continue;
        }
        let line = query::Ray::new(ray.origin, direction);
        if let Some(hit) = body.solid().cast_ray_and_get_normal(&to_rapier(pose), &line, limit, true) {
            let distance = hit.time_of_impact;
            nearest = Some(Hit { id, distance, point: line.point_at(distance), normal: hit.normal });
        }
    }
    Ok(nearest)
}

impl PhysicsDescription {
    fn on_layers(
        &self,
        poses: impl Iterator<Item = (ObjectId, Pose)>,
        layers: Layers,
    ) -> impl Iterator<Item = (ObjectId, Pose, &Blueprint)> {
        let bodies = poses.filter_map(|(id, pose)| Some((id, pose, &*self.entry(id).ok()?.body)));
        bodies.filter(move |(_, _, body)| body.layers.intersects(layers))
    }

    pub fn cast_ray(
        &self,
        poses: impl Iterator<Item = (ObjectId, Pose)>,
        ray: Ray,
    ) -> Result<Option<Hit>, Refused> {
        cast_ray(self.on_layers(poses, Layers::ALL), ray)
    }

    pub fn overlap(
        &self,
        poses: impl Iterator<Item = (ObjectId, Pose)>,
        shape: &Shape,
        at: Pose,
        layers: Layers,
    ) -> Result<Vec<ObjectId>, Refused> {
        require(shape.level().is_none(), "a level cannot be the shape of a query")?;
        let probe = Blueprint::new(Body::fixed(shape.clone()).at(at))?;
        let touching = self.on_layers(poses, layers).filter(|(_, pose, body)| {
            pose.position.distance(at.position) <= body.reach + probe.reach
                && query::intersection_test(
                    &to_rapier(at),
                    &**probe.solid(),
                    &to_rapier(*pose),
                    &**body.solid(),
                )
                .is_ok_and(|found| found.intersecting)
        });
        Ok(touching.map(|(id, ..)| id).collect())
    }
}
