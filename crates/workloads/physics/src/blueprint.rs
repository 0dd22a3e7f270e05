//! A body that has been checked, with its collision shapes built.

use std::{fmt, ops::Deref, sync::Arc};

use fogline_protocol::{Motion, Pose};
use fogline_simulation::Refused;
use glam::{Quat, Vec3};
use rapier3d::parry::shape::ShapeType;
use rapier3d::{
    dynamics::MassProperties,
    math::Pose as RapierPose,
    parry::{
        bounding_volume::{Aabb, BoundingVolume},
        shape::{Shape as RapierShape, SharedShape},
    },
};

use crate::{Body, BodyKind, Collider, Combine, Layers, Level, check_motion, shape::InnerSphere, to_rapier};

/// What a collider collides as. A level is not built until it is needed.
enum Solid {
    Shape { shape: SharedShape, unit_mass: MassProperties, inner_sphere: InnerSphere },
    Level(Level),
}

/// A collider, as far as queries need it.
pub(crate) struct BuiltCollider {
    solid: Solid,
    pub(crate) offset: RapierPose,
    pub(crate) density: Option<f32>,
    pub(crate) layers: Layers,
    collides_with: Layers,
    pub(crate) is_sensor: bool,
}

impl BuiltCollider {
    fn new(collider: &Collider) -> Result<Self, Refused> {
        let solid = match collider.shape.level() {
            Some(level) => Solid::Level(level.clone()),
            None => {
                let shape = collider.shape.solid()?;
                Solid::Shape {
                    unit_mass: shape.mass_properties(1.0),
                    inner_sphere: InnerSphere::of(&*shape),
                    shape,
                }
            }
        };
        let Collider { offset, density, layers, collides_with, sensor, .. } = *collider;
        Ok(Self { solid, offset: to_rapier(offset), density, layers, collides_with, is_sensor: sensor })
    }

    pub(crate) fn shape(&self) -> &SharedShape {
        match &self.solid {
            Solid::Shape { shape, .. } => shape,
            Solid::Level(level) => level.solid(),
        }
    }

    /// Its mass properties at a density of 1, in its body's space.
    pub(crate) fn unit_mass(&self) -> MassProperties {
        let own = match &self.solid {
            Solid::Shape { unit_mass, .. } => *unit_mass,
            Solid::Level(level) => level.interior().unit_mass,
        };
        own.transform_by(&self.offset)
    }

    fn inner_sphere(&self) -> Option<InnerSphere> {
        let own = match &self.solid {
            Solid::Shape { inner_sphere, .. } => *inner_sphere,
            Solid::Level(level) => level.interior().inner_sphere?,
        };
        Some(InnerSphere { centre: self.offset.transform_point(own.centre), ..own })
    }

    fn reach(&self) -> f32 {
        let own = match &self.solid {
            Solid::Shape { shape, .. } => {
                let bounds = shape.compute_local_aabb();
                bounds.mins.abs().max(bounds.maxs.abs()).length()
            }
            Solid::Level(level) => level.reach(),
        };
        own + self.offset.translation.length()
    }

    /// Whether the two stop each other.
    pub(crate) fn collides_with(&self, other: &Self) -> bool {
        !self.is_sensor
            && !other.is_sensor
            && self.layers.intersects(other.collides_with)
            && other.layers.intersects(self.collides_with)
    }
}

/// A collision shape, and where it is in the world.
pub(crate) type PlacedShape<'a> = (RapierPose, &'a dyn RapierShape);

/// A shape is upright if the upward part of its axis is over this.
const UPRIGHT: f32 = 0.9999;

/// A box that is turned only about Y.
#[derive(Debug, Clone, Copy)]
pub struct UprightBox {
    pub centre: Vec3,
    pub size: Vec3,
    pub yaw: f32,
    /// Whether what is in the box is round when seen from above.
    pub is_round: bool,
}

/// A [`Body`] that has been checked. It dereferences to the body.
#[derive(Clone)]
pub struct Blueprint {
    body: Body,
    pub(crate) built: Arc<[BuiltCollider]>,
    pub(crate) reach: f32,
}

impl Blueprint {
    #[doc(hidden)]
    pub fn new(body: Body) -> Result<Self, Refused> {
        body.check()?;
        let built: Arc<[_]> =
            body.colliders().map(|collider| BuiltCollider::new(&collider)).collect::<Result<_, _>>()?;
        let reach = built.iter().map(BuiltCollider::reach).fold(0.0, f32::max);
        Ok(Self { body, built, reach })
    }

    /// The distance from the body's origin within which all of its colliders lie.
    pub fn reach(&self) -> f32 {
        self.reach
    }

    /// Another body with the same colliders and mass. The shapes are not built again.
    #[doc(hidden)]
    pub fn copy(&self, kind: BodyKind, motion: Motion, tag: u64, asleep: bool) -> Result<Self, Refused> {
        check_motion(&motion)?;
        let body = Body { kind, motion, tag, asleep, ..self.body.clone() };
        Ok(Self { body, built: self.built.clone(), reach: self.reach })
    }

    /// This body, as if it had been spawned when and where `old` was.
    pub(crate) fn in_place_of(&self, old: &Self) -> Self {
        let body = Body { kind: old.kind, motion: old.motion, asleep: old.asleep, ..self.body.clone() };
        Self { body, built: self.built.clone(), reach: self.reach }
    }

    /// Each collider, with where it is while the body is at `pose`.
    pub(crate) fn placed(&self, pose: Pose) -> impl Iterator<Item = (RapierPose, &BuiltCollider)> + Clone {
        let pose = to_rapier(pose);
        self.built.iter().map(move |collider| (pose * collider.offset, collider))
    }

    /// The box round all of its colliders, while the body is at `pose`.
    pub(crate) fn bounds(&self, pose: Pose) -> Aabb {
        let each = self.placed(pose).map(|(pose, collider)| collider.shape().compute_aabb(&pose));
        each.fold(Aabb::new_invalid(), |all, next| all.merged(&next))
    }

    /// The upright box round its solid colliders on any of `layers`, while the body is at `pose`.
    #[doc(hidden)]
    pub fn upright_box(&self, pose: Pose, layers: Layers) -> Option<UprightBox> {
        let axes = [Vec3::X, Vec3::Y, Vec3::Z].map(|axis| pose.rotation * axis);
        // Along the body's most level axis, the box fits tightly whenever the body lies on a face.
        let level = axes.into_iter().min_by(|a, b| a.y.abs().total_cmp(&b.y.abs()))?;
        let yaw = (-level.z).atan2(level.x);
        let turn = Quat::from_rotation_y(yaw);
        let unturned = Pose::new(Vec3::ZERO, turn.inverse() * pose.rotation);
        let solid = self
            .placed(unturned)
            .filter(|(_, collider)| !collider.is_sensor && collider.layers.intersects(layers));
        let bounds = solid
            .clone()
            .map(|(pose, collider)| collider.shape().compute_aabb(&pose))
            .reduce(|all, next| all.merged(&next))?;
        let looks_round = |(pose, collider): (RapierPose, &BuiltCollider)| match collider.shape().shape_type()
        {
            ShapeType::Ball => true,
            ShapeType::Capsule | ShapeType::Cylinder | ShapeType::Cone => {
                (pose.rotation * Vec3::Y).y.abs() > UPRIGHT
            }
            _ => false,
        };
        let is_round = solid.clone().count() == 1 && solid.clone().all(looks_round);
        Some(UprightBox {
            centre: pose.position + turn * bounds.center(),
            size: bounds.extents(),
            yaw,
            is_round,
        })
    }

    /// Each pair of a collider of this body and one of `other` that stop each other.
    pub(crate) fn colliding_pairs<'a>(
        &'a self,
        pose: Pose,
        other: &'a Self,
        other_pose: Pose,
    ) -> impl Iterator<Item = [PlacedShape<'a>; 2]> {
        self.placed(pose).flat_map(move |(own_pose, own)| {
            let theirs = other.placed(other_pose).filter(move |(_, theirs)| own.collides_with(theirs));
            theirs.map(move |(pose, theirs)| [(own_pose, &**own.shape()), (pose, &**theirs.shape())])
        })
    }

    /// The largest ball inside any solid collider, with that collider's index.
    pub(crate) fn inner_sphere(&self) -> Option<(usize, InnerSphere)> {
        let solid = self.built.iter().enumerate().filter(|(_, collider)| !collider.is_sensor);
        let spheres = solid.filter_map(|(index, collider)| Some((index, collider.inner_sphere()?)));
        spheres.max_by(|(_, a), (_, b)| a.radius.total_cmp(&b.radius))
    }

    /// Whether it has one solid collider, at its origin, whose contacts take the mean of the two materials.
    pub(crate) fn has_plain_surface(&self) -> bool {
        self.extra_colliders.is_empty()
            && self.offset == Pose::IDENTITY
            && !self.sensor
            && [self.friction_combine, self.restitution_combine] == [Combine::Average; 2]
    }
}

impl Deref for Blueprint {
    type Target = Body;

    fn deref(&self) -> &Body {
        &self.body
    }
}

impl fmt::Debug for Blueprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.body.fmt(f)
    }
}
