//! What a game says about a body when it spawns one.

use std::{fmt, ops::Deref};

use fogline_protocol::{Motion, Pose};
use fogline_simulation::{
    Refused,
    refused::{self, MAX_METRES, number, require, vector},
};
use glam::Vec3;
use rapier3d::parry::shape::SharedShape;

use crate::{Level, Shape, shape::InnerSphere};

/// The limit on each axis of a velocity, in metres or radians a second.
pub const MAX_SPEED: f32 = 1e5;
pub(crate) const DYNAMIC_LEVEL: &str = "a level has no inside, so its body must be static or kinematic";

/// What moves a body.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BodyKind {
    /// Forces and contacts move it.
    Dynamic,
    /// The game moves it. It pushes dynamic bodies, and nothing pushes it.
    Kinematic,
    /// Only a teleport moves it.
    Static,
}

/// A set of up to 32 collision layers, one for each bit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Layers(pub u32);

impl Layers {
    /// No layer.
    pub const NONE: Self = Self(0);
    /// The layer that a body is on unless it says otherwise: bit 0.
    pub const DEFAULT: Self = Self(1);
    /// Every layer.
    pub const ALL: Self = Self(u32::MAX);

    /// Whether the two sets have a layer in common.
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// A rigid body to spawn. Start from [`Body::dynamic`], [`Body::kinematic`] or [`Body::fixed`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Body {
    /// The body's shape.
    pub shape: Shape,
    /// What moves it.
    pub kind: BodyKind,
    /// Where it starts, and how fast. Only a dynamic body that is awake takes the velocities.
    pub motion: Motion,
    /// The mass in kilograms, spread evenly. 1 by default.
    pub mass: f32,
    /// The coefficient of friction, 0.5 by default. A contact uses the mean of its two bodies' values.
    pub friction: f32,
    /// Bounciness, from 0 (the default) to 1. A contact uses the mean of its two bodies' values.
    pub restitution: f32,
    /// The share of its linear velocity that it loses in a second, roughly. 0 by default.
    pub linear_damping: f32,
    /// The share of its angular velocity that it loses in a second, roughly. 0 by default.
    pub angular_damping: f32,
    /// Continuous collision detection, which stops a fast body passing through other moving ones.
    pub ccd: bool,
    /// The layers that it is on.
    pub layers: Layers,
    /// Two bodies collide if each is on a layer that the other collides with. All by default.
    pub collides_with: Layers,
    /// For the game's own use.
    pub tag: u64,
    /// Whether it stays where it is until something disturbs it.
    pub asleep: bool,
}

impl Body {
    /// A body that forces and contacts move.
    pub fn dynamic(shape: impl Into<Shape>) -> Self {
        Self {
            shape: shape.into(),
            kind: BodyKind::Dynamic,
            motion: Motion::default(),
            mass: 1.0,
            friction: 0.5,
            restitution: 0.0,
            linear_damping: 0.0,
            angular_damping: 0.0,
            ccd: false,
            layers: Layers::DEFAULT,
            collides_with: Layers::ALL,
            tag: 0,
            asleep: false,
        }
    }

    /// A body that the game moves.
    pub fn kinematic(shape: impl Into<Shape>) -> Self {
        Self { kind: BodyKind::Kinematic, ..Self::dynamic(shape) }
    }

    /// A static body: the ground, a wall or a level.
    pub fn fixed(shape: impl Into<Shape>) -> Self {
        Self { kind: BodyKind::Static, ..Self::dynamic(shape) }
    }

    /// Sets where it starts: a [`Pose`], or a position alone.
    #[must_use]
    pub fn at(mut self, pose: impl Into<Pose>) -> Self {
        self.motion.pose = pose.into();
        self
    }

    /// Sets the velocities that it starts with.
    #[must_use]
    pub fn velocity(mut self, linear: impl Into<Vec3>, angular: impl Into<Vec3>) -> Self {
        self.motion.linear_velocity = linear.into();
        self.motion.angular_velocity = angular.into();
        self
    }

    fogline_protocol::setters! {
        mass: f32, friction: f32, restitution: f32, linear_damping: f32, angular_damping: f32,
        ccd: bool, layers: Layers, collides_with: Layers, tag: u64, asleep: bool,
    }

    /// The body's first motion, which is at rest unless it is dynamic and awake.
    #[doc(hidden)]
    pub fn start(&self) -> Motion {
        let is_free = self.kind == BodyKind::Dynamic && !self.asleep;
        if is_free { self.motion.awake() } else { Motion::at_rest(self.motion.pose) }
    }

    fn check(&self) -> Result<(), Refused> {
        check_motion(&self.motion)?;
        number("a body's mass", self.mass, 1e-6..=1e12)?;
        number("a body's friction", self.friction, 0.0..=100.0)?;
        number("a body's restitution", self.restitution, 0.0..=1.0)?;
        number("a body's linear damping", self.linear_damping, 0.0..=1e4)?;
        number("a body's angular damping", self.angular_damping, 0.0..=1e4)?;
        require(self.kind != BodyKind::Dynamic || self.shape.level().is_none(), DYNAMIC_LEVEL)
    }
}

pub fn check_motion(motion: &Motion) -> Result<(), Refused> {
    refused::pose(&motion.pose)
        .and_then(|()| check_velocities(motion.linear_velocity, motion.angular_velocity))
}

pub(crate) fn check_velocities(linear: Vec3, angular: Vec3) -> Result<(), Refused> {
    vector("a linear velocity", linear, MAX_SPEED)?;
    vector("an angular velocity", angular, MAX_SPEED)
}

/// Keeps the motion of a body that has fallen for hours, or been flung, within what a checkpoint may hold.
pub(crate) fn clamp_motion(mut motion: Motion) -> Motion {
    let clamp = |vector: Vec3, limit: f32| vector.max(Vec3::splat(-limit)).min(Vec3::splat(limit));
    motion.pose.position = clamp(motion.pose.position, MAX_METRES);
    motion.linear_velocity = clamp(motion.linear_velocity, MAX_SPEED);
    motion.angular_velocity = clamp(motion.angular_velocity, MAX_SPEED);
    motion
}

/// What a body collides as. A level is not built until it is needed.
#[derive(Clone)]
enum Solid {
    Shape(SharedShape),
    Level(Level),
}

/// A [`Body`] that has been checked. It dereferences to the body.
#[derive(Clone)]
pub struct Blueprint {
    body: Body,
    solid: Solid,
    pub(crate) reach: f32,
    pub(crate) inner_sphere: InnerSphere,
}

impl Blueprint {
    #[doc(hidden)]
    pub fn new(body: Body) -> Result<Self, Refused> {
        body.check()?;
        if let Some(level) = body.shape.level().cloned() {
            let inner_sphere = InnerSphere::default();
            return Ok(Self { body, reach: level.reach(), inner_sphere, solid: Solid::Level(level) });
        }
        let solid = body.shape.solid()?;
        let bounds = solid.compute_local_aabb();
        Ok(Self {
            body,
            reach: bounds.mins.abs().max(bounds.maxs.abs()).length(),
            inner_sphere: InnerSphere::of(&solid),
            solid: Solid::Shape(solid),
        })
    }

    pub(crate) fn solid(&self) -> &SharedShape {
        match &self.solid {
            Solid::Shape(solid) => solid,
            Solid::Level(level) => level.solid(),
        }
    }

    /// The distance from the body's origin within which all of its shape lies.
    pub fn reach(&self) -> f32 {
        self.reach
    }

    /// Another body with the same shape, mass and material. The shape is not built again.
    #[doc(hidden)]
    pub fn copy(&self, kind: BodyKind, motion: Motion, tag: u64, asleep: bool) -> Result<Self, Refused> {
        let body = Body { kind, motion, tag, asleep, ..self.body.clone() };
        body.check()?;
        Ok(Self { body, solid: self.solid.clone(), reach: self.reach, inner_sphere: self.inner_sphere })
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
