//! Rays, and where they meet a body.

use fogline_protocol::{ObjectId, Pose};
use fogline_simulation::{
    Refused,
    refused::{self, MAX_METRES},
};
use glam::Vec3;
use rapier3d::parry::query;

use crate::{Blueprint, Layers, blueprint::PlacedShape};

/// A ray to cast, or the way along which a shape is cast.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Ray {
    /// Where it starts. A ray that starts inside a body hits it at a distance of 0.
    pub origin: Vec3,
    /// The ray's direction, of any length but zero.
    pub direction: Vec3,
    /// The ray's length in metres. Unlimited by default.
    pub max_distance: f32,
    /// The ray passes through colliders that are on none of these layers. All by default.
    pub layers: Layers,
    /// A body that the ray passes through, such as the one that casts it.
    pub ignores: Option<ObjectId>,
    /// Whether sensors stop the ray. By default they do not.
    pub meets_sensors: bool,
}

impl Ray {
    /// An endless ray that any body stops.
    pub fn new(origin: impl Into<Vec3>, direction: impl Into<Vec3>) -> Self {
        Self {
            origin: origin.into(),
            direction: direction.into(),
            max_distance: f32::MAX,
            layers: Layers::ALL,
            ignores: None,
            meets_sensors: false,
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

    /// Lets it pass through this body.
    #[must_use]
    pub fn ignoring(self, id: ObjectId) -> Self {
        Self { ignores: Some(id), ..self }
    }

    fogline_protocol::setters! { meets_sensors: bool }
}

/// Where a ray, or a shape that was cast, first met a body.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The body.
    pub id: ObjectId,
    /// How far the ray or the shape went, in metres.
    pub distance: f32,
    /// Where it met the body, in world space.
    pub point: Vec3,
    /// The normal there, which points out of the surface.
    pub normal: Vec3,
    /// The index of the collider that it met. A body's own shape is 0.
    pub collider: u8,
}

impl Ray {
    /// Checks the ray, and gives its direction a length of 1.
    pub(crate) fn checked(self) -> Result<Self, Refused> {
        refused::vector("a ray's origin", self.origin, MAX_METRES)?;
        refused::vector("a ray's direction", self.direction, f32::MAX)?;
        refused::number("a ray's length", self.max_distance, 0.0..=f32::MAX)?;
        let direction = self.direction.try_normalize().ok_or(Refused::Invalid("a ray needs a direction"))?;
        Ok(Self { direction, ..self })
    }

    /// The nearest hit on any of a body's colliders that stop this ray. `cast` gives the distance, the point and the
    /// normal on one collider.
    pub(crate) fn nearest_hit(
        &self,
        (id, pose, body): (ObjectId, Pose, &Blueprint),
        cast: impl Fn(PlacedShape<'_>) -> Option<(f32, Vec3, Vec3)>,
    ) -> Option<Hit> {
        let hits = body.placed(pose).enumerate().filter_map(|(index, (pose, collider))| {
            let stops =
                collider.layers.intersects(self.layers) && (self.meets_sensors || !collider.is_sensor);
            let (distance, point, normal) =
                (stops && self.ignores != Some(id)).then(|| cast((pose, &**collider.shape())))??;
            Some(Hit { id, distance, point, normal, collider: index as u8 })
        });
        hits.min_by(|a, b| a.distance.total_cmp(&b.distance))
    }

    /// Where a checked ray meets a body, if that is within `limit`.
    pub(crate) fn cast_at(&self, body: (ObjectId, Pose, &Blueprint), limit: f32) -> Option<Hit> {
        let line = query::Ray::new(self.origin, self.direction);
        self.nearest_hit(body, |(pose, shape)| {
            let hit = shape.cast_ray_and_get_normal(&pose, &line, limit, true)?;
            Some((hit.time_of_impact, line.point_at(hit.time_of_impact), hit.normal))
        })
    }
}

/// The first of `bodies` that a ray meets. It looks at each, which suits bodies whose poses no other ray will need.
pub fn cast_ray<'a>(
    bodies: impl Iterator<Item = (ObjectId, Pose, &'a Blueprint)>,
    ray: Ray,
) -> Result<Option<Hit>, Refused> {
    let ray = ray.checked()?;
    let mut nearest: Option<Hit> = None;
    for (id, pose, body) in bodies {
        let limit = nearest.map_or(ray.max_distance, |hit| hit.distance);
        let offset = pose.position - ray.origin;
        if offset.distance(ray.direction * offset.dot(ray.direction).clamp(0.0, limit)) <= body.reach * 1.01 {
            nearest = ray.cast_at((id, pose, body), limit).or(nearest);
        }
    }
    Ok(nearest)
}
