//! What a game says about a body when it spawns one.

use fogline_protocol::{Motion, Pose};
use fogline_simulation::{
    Refused,
    refused::{self, MAX_METRES, count, number, vector},
};
use glam::Vec3;

use crate::{Axes, Blueprint, Collider, Combine, Inertia, Layers, Level, MassProperties, Shape};

/// The limit on each axis of a velocity, in metres or radians a second.
pub const MAX_SPEED: f32 = 1e5;
pub(crate) const MASSES: std::ops::RangeInclusive<f32> = 1e-6..=1e12;
const MAX_COLLIDERS: usize = 256;
const MAX_EXTRA_SUBSTEPS: usize = 32;
/// A collider takes as much memory as this many points of a hull.
const COLLIDER_POINTS: usize = 5;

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

/// A rigid body to spawn. Start from [`Body::dynamic`], [`Body::kinematic`] or [`Body::fixed`].
///
/// Its shape and material are those of its first collider. [`Body::collider`] adds more.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Body {
    /// The body's shape.
    pub shape: Shape,
    /// What moves it.
    pub kind: BodyKind,
    /// Where it starts, and how fast. Only a dynamic body that is awake takes the velocities.
    pub motion: Motion,
    /// The mass in kilograms, 1 by default. It is spread evenly over the solid colliders that have no density.
    pub mass: f32,
    /// The coefficient of friction, 0.5 by default.
    pub friction: f32,
    /// Bounciness, from 0 (the default) to 1.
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
    /// Where `shape` is, in the body's space.
    pub offset: Pose,
    /// How its friction is combined with the other collider's. By default a contact uses their mean.
    pub friction_combine: Combine,
    /// How its restitution is combined with the other collider's. By default a contact uses their mean.
    pub restitution_combine: Combine,
    /// The density of `shape` in kilograms a cubic metre, which then takes none of `mass`.
    pub density: Option<f32>,
    /// Whether `shape` is a sensor, which stops nothing and reports each collider that enters or leaves it.
    pub sensor: bool,
    /// Whether there is an event when `shape` begins and ends touching another collider.
    pub reports_touches: bool,
    /// There is an event in each step in which a collider presses on `shape` with over this many newtons.
    pub force_threshold: Option<f32>,
    /// Its colliders after the first, of which there may be 255.
    pub extra_colliders: Vec<Collider>,
    /// Its centre of mass in its own space, in place of the one that its colliders give.
    pub centre_of_mass: Option<Vec3>,
    /// Its resistance to turning, in place of the one that its colliders give.
    pub inertia: Option<Inertia>,
    /// The world's axes along and about which no force or contact moves it.
    pub locked: Axes,
    /// How much of the group's gravity acts on it. 1 by default.
    pub gravity_scale: f32,
    /// Whether it may fall asleep when it is still, as it may by default.
    pub can_sleep: bool,
    /// Up to 32 more of the solver's substeps, for this body and all that it touches or is joined to.
    pub extra_substeps: u32,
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
            offset: Pose::IDENTITY,
            friction_combine: Combine::Average,
            restitution_combine: Combine::Average,
            density: None,
            sensor: false,
            reports_touches: false,
            force_threshold: None,
            extra_colliders: Vec::new(),
            centre_of_mass: None,
            inertia: None,
            locked: Axes::NONE,
            gravity_scale: 1.0,
            can_sleep: true,
            extra_substeps: 0,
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

    crate::collider::setters!();

    fogline_protocol::setters! {
        mass: f32, linear_damping: f32, angular_damping: f32, ccd: bool, tag: u64, asleep: bool,
        gravity_scale: f32, can_sleep: bool, extra_substeps: u32,
    }

    /// Adds a collider. Events and queries name it by its index, which for the first one added is 1.
    #[must_use]
    pub fn collider(mut self, collider: Collider) -> Self {
        self.extra_colliders.push(collider);
        self
    }

    /// Replaces its first collider: its shape, and all that goes with that.
    #[must_use]
    pub fn first_collider(self, collider: Collider) -> Self {
        let Collider {
            shape,
            offset,
            friction,
            restitution,
            friction_combine,
            restitution_combine,
            density,
            layers,
            collides_with,
            sensor,
            reports_touches,
            force_threshold,
        } = collider;
        Self {
            shape,
            offset,
            friction,
            restitution,
            friction_combine,
            restitution_combine,
            density,
            layers,
            collides_with,
            sensor,
            reports_touches,
            force_threshold,
            ..self
        }
    }

    /// Puts its centre of mass here, in its own space.
    #[must_use]
    pub fn centre_of_mass(self, centre: impl Into<Vec3>) -> Self {
        Self { centre_of_mass: Some(centre.into()), ..self }
    }

    /// Sets its resistance to turning about its centre of mass.
    #[must_use]
    pub fn inertia(self, inertia: Inertia) -> Self {
        Self { inertia: Some(inertia), ..self }
    }

    /// Keeps forces and contacts from moving it on these axes of the world. `Axes::ANGULAR` keeps a character upright.
    #[must_use]
    pub fn locked(self, axes: impl Into<Axes>) -> Self {
        Self { locked: axes.into(), ..self }
    }

    /// Every collider, in the order of their indices.
    pub fn colliders(&self) -> impl Iterator<Item = Collider> {
        let Self {
            offset,
            friction,
            restitution,
            friction_combine,
            restitution_combine,
            density,
            layers,
            collides_with,
            sensor,
            reports_touches,
            force_threshold,
            ..
        } = *self;
        let shape = self.shape.clone();
        let first = Collider {
            shape,
            offset,
            friction,
            restitution,
            friction_combine,
            restitution_combine,
            density,
            layers,
            collides_with,
            sensor,
            reports_touches,
            force_threshold,
        };
        [first].into_iter().chain(self.extra_colliders.iter().cloned())
    }

    /// The mass, centre of mass and inertia that it has while it is dynamic.
    pub fn mass_properties(&self) -> Result<MassProperties, Refused> {
        Ok(Blueprint::new(self.clone())?.mass_properties())
    }

    /// The body's first motion, which is at rest unless it is dynamic and awake.
    #[doc(hidden)]
    pub fn start(&self) -> Motion {
        let is_free = self.kind == BodyKind::Dynamic && !(self.asleep && self.can_sleep);
        if is_free { self.motion.awake() } else { Motion::at_rest(self.motion.pose) }
    }

    fn shapes(&self) -> impl Iterator<Item = &Shape> {
        [&self.shape].into_iter().chain(self.extra_colliders.iter().map(|collider| &collider.shape))
    }

    #[doc(hidden)]
    pub fn levels(&self) -> impl Iterator<Item = &Level> {
        self.shapes().filter_map(Shape::level)
    }

    /// The size of its colliders, as a number of [points](Shape::points).
    #[doc(hidden)]
    pub fn points(&self) -> usize {
        self.shapes().map(Shape::points).sum::<usize>() + COLLIDER_POINTS * self.extra_colliders.len()
    }

    /// Whether it sets a field that release 0.1 lacks.
    pub(crate) fn has_extras(&self) -> bool {
        !self.colliders().take(1).all(|first| first.is_basic())
            || !self.extra_colliders.is_empty()
            || !self.has_plain_dynamics()
            || !self.can_sleep
            || self.extra_substeps > 0
    }

    /// Whether its mass is spread over its colliders, and gravity and forces act on it as on any other body.
    pub(crate) fn has_plain_dynamics(&self) -> bool {
        self.centre_of_mass.is_none()
            && self.inertia.is_none()
            && self.locked == Axes::NONE
            && self.gravity_scale == 1.0
    }

    /// Whether release 0.1 could simulate it as a body of this kind.
    pub(crate) fn is_basic_as(&self, kind: BodyKind) -> bool {
        !self.has_extras()
            && self.shape.is_basic()
            && (kind != BodyKind::Dynamic || self.shape.level().is_none())
    }

    /// Checks all but the shapes, which are checked as they are built.
    pub(crate) fn check(&self) -> Result<(), Refused> {
        check_motion(&self.motion)?;
        number("a body's mass", self.mass, MASSES)?;
        number("a body's linear damping", self.linear_damping, 0.0..=1e4)?;
        number("a body's angular damping", self.angular_damping, 0.0..=1e4)?;
        number("a body's gravity scale", self.gravity_scale, -1e3..=1e3)?;
        vector("a centre of mass", self.centre_of_mass.unwrap_or_default(), MAX_METRES)?;
        count("extra substeps of a body", self.extra_substeps as usize, MAX_EXTRA_SUBSTEPS)?;
        count("colliders on a body", 1 + self.extra_colliders.len(), MAX_COLLIDERS)?;
        self.locked.check()?;
        self.inertia.iter().try_for_each(Inertia::check)?;
        self.colliders().try_for_each(|collider| collider.check())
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
