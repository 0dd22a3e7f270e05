//! Constraints between two bodies.

use std::f32::consts::{PI, TAU};

use fogline_protocol::{ObjectId, Pose};
use fogline_simulation::{
    Refused,
    refused::{self, MAX_METRES, number, require},
};
use glam::{Quat, Vec3};

use crate::{Axes, Axis, MAX_SPEED};

const MAX_STIFFNESS: f32 = 1e12;
/// With this much damping, a motor comes to its speed within a substep if its force allows.
const FIRM_DAMPING: f32 = 1e5;

/// What a joint leaves free.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum JointKind {
    /// No movement at all.
    Fixed,
    /// Turning in any direction.
    Ball,
    /// Turning about the X axis of its frames.
    Hinge,
    /// Sliding along the X axis of its frames.
    Slider,
    /// Any movement, within a distance. [`Axis::X`] stands for the distance between its frames.
    Rope,
    /// Any movement, against a spring. [`Axis::X`] stands for the distance between its frames.
    Spring,
    /// Each of the six axes that is not [locked](Joint#structfield.locked).
    Generic,
}

/// Drives one axis of a joint, in metres or radians. Its force is `stiffness` times the error in position, and
/// `damping` times the error in velocity.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Motor {
    /// The position or angle that it pulls towards.
    pub target_position: f32,
    /// The velocity that it pulls towards.
    pub target_velocity: f32,
    /// The force for each metre or radian of error.
    pub stiffness: f32,
    /// The force for each metre or radian a second of error.
    pub damping: f32,
    /// The most force that it gives, in newtons or newton metres. Unlimited by default.
    pub max_force: f32,
    /// Whether `stiffness` and `damping` give an acceleration and not a force, and so suit any mass.
    pub is_acceleration_based: bool,
}

impl Motor {
    /// Runs at this velocity, with up to `max_force`. At a velocity of zero, it is a brake or friction.
    pub fn velocity(target_velocity: f32, max_force: f32) -> Self {
        Self {
            target_velocity,
            max_force,
            is_acceleration_based: true,
            ..Self::spring(0.0, 0.0, FIRM_DAMPING)
        }
    }

    /// Pulls towards a position or an angle, as a damped spring does.
    pub fn spring(target_position: f32, stiffness: f32, damping: f32) -> Self {
        let max_force = f32::MAX;
        Self {
            target_position,
            target_velocity: 0.0,
            stiffness,
            damping,
            max_force,
            is_acceleration_based: false,
        }
    }

    fogline_protocol::setters! { target_velocity: f32, max_force: f32, is_acceleration_based: bool }

    fn check(&self, axis: Axis) -> Result<(), Refused> {
        let furthest = if axis.is_angular() { PI } else { MAX_METRES };
        number("a motor's target position", self.target_position, -furthest..=furthest)?;
        number("a motor's target velocity", self.target_velocity, -MAX_SPEED..=MAX_SPEED)?;
        number("a motor's stiffness", self.stiffness, 0.0..=MAX_STIFFNESS)?;
        number("a motor's damping", self.damping, 0.0..=MAX_STIFFNESS)?;
        number("a motor's greatest force", self.max_force, 0.0..=f32::MAX)?;
        require(self.stiffness + self.damping > 0.0, "a motor or a spring needs some stiffness or damping")
    }
}

/// Holds a frame on one body to a frame on another. Positions and angles are those of the second frame in the first.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Joint {
    /// What it leaves free.
    pub kind: JointKind,
    /// The two bodies.
    pub bodies: [ObjectId; 2],
    /// Where it is on each body, in that body's own space.
    pub frames: [Pose; 2],
    /// It breaks above this force, in newtons.
    pub break_force: Option<f32>,
    /// It breaks above this torque, in newton metres.
    pub break_torque: Option<f32>,
    /// The axes that a generic joint locks. For those of any joint, see [`Joint::locked_axes`].
    pub locked: Axes,
    /// The least and the most that each axis may have, by `axis as usize`.
    pub limits: [Option<[f32; 2]>; 6],
    /// The motor of each axis, by `axis as usize`.
    pub motors: [Option<Motor>; 6],
    /// The widest angle between the X axes of its frames, as for a shoulder.
    pub max_swing: Option<f32>,
    /// Whether its two bodies collide with each other. By default only those of a rope or a spring do.
    pub bodies_collide: bool,
}

/// Frames at two points, whose X axes lie along `axis`.
fn frames_along(axis: Vec3, points: [Vec3; 2]) -> [Pose; 2] {
    // An axis with no direction leaves a rotation that is not finite, which joining refuses.
    let turn = axis.try_normalize().map_or(Quat::NAN, |axis| Quat::from_rotation_arc(Vec3::X, axis));
    points.map(|point| Pose::new(point, turn))
}

impl Joint {
    /// A joint of any kind, from both of its frames.
    pub fn new(kind: JointKind, bodies: [ObjectId; 2], frames: [Pose; 2]) -> Self {
        Self {
            kind,
            bodies,
            frames,
            break_force: None,
            break_torque: None,
            locked: Axes::NONE,
            limits: [None; 6],
            motors: [None; 6],
            max_swing: None,
            bodies_collide: matches!(kind, JointKind::Rope | JointKind::Spring),
        }
    }

    /// Welds `on_a`, in the space of `a`, to `on_b`, in the space of `b`.
    pub fn fixed(a: ObjectId, on_a: impl Into<Pose>, b: ObjectId, on_b: impl Into<Pose>) -> Self {
        Self::new(JointKind::Fixed, [a, b], [on_a.into(), on_b.into()])
    }

    /// Pins a point of `a` to a point of `b`.
    pub fn ball(a: ObjectId, on_a: impl Into<Vec3>, b: ObjectId, on_b: impl Into<Vec3>) -> Self {
        Self::new(JointKind::Ball, [a, b], [Pose::at(on_a), Pose::at(on_b)])
    }

    /// Pins a point of `a` to a point of `b`, to turn about `axis`, which is the same in both bodies' spaces. Its limit
    /// and its motor are on [`Axis::AngularX`].
    pub fn hinge(
        a: ObjectId,
        on_a: impl Into<Vec3>,
        b: ObjectId,
        on_b: impl Into<Vec3>,
        axis: impl Into<Vec3>,
    ) -> Self {
        Self::new(JointKind::Hinge, [a, b], frames_along(axis.into(), [on_a.into(), on_b.into()]))
    }

    /// Lets a point of `b` slide through a point of `a` along `axis`, which is the same in both bodies' spaces. Its limit
    /// and its motor are on [`Axis::X`].
    pub fn slider(
        a: ObjectId,
        on_a: impl Into<Vec3>,
        b: ObjectId,
        on_b: impl Into<Vec3>,
        axis: impl Into<Vec3>,
    ) -> Self {
        Self::new(JointKind::Slider, [a, b], frames_along(axis.into(), [on_a.into(), on_b.into()]))
    }

    /// Keeps a point of `a` within `length` of a point of `b`.
    pub fn rope(a: ObjectId, on_a: impl Into<Vec3>, b: ObjectId, on_b: impl Into<Vec3>, length: f32) -> Self {
        Self::new(JointKind::Rope, [a, b], [Pose::at(on_a), Pose::at(on_b)]).limit(Axis::X, 0.0, length)
    }

    /// Pulls and pushes a point of `a` and a point of `b`, by a [`Motor::spring`] whose target is its length at rest.
    pub fn spring(
        a: ObjectId,
        on_a: impl Into<Vec3>,
        b: ObjectId,
        on_b: impl Into<Vec3>,
        spring: Motor,
    ) -> Self {
        Self::new(JointKind::Spring, [a, b], [Pose::at(on_a), Pose::at(on_b)]).motor(Axis::X, spring)
    }

    /// Locks these axes of the frame `on_b` in the frame `on_a`, and leaves the others free.
    pub fn generic(
        a: ObjectId,
        on_a: impl Into<Pose>,
        b: ObjectId,
        on_b: impl Into<Pose>,
        locked: impl Into<Axes>,
    ) -> Self {
        Self { locked: locked.into(), ..Self::new(JointKind::Generic, [a, b], [on_a.into(), on_b.into()]) }
    }

    /// Keeps a free axis from `min` to `max`, in metres or radians.
    #[must_use]
    pub fn limit(mut self, axis: Axis, min: f32, max: f32) -> Self {
        self.limits[axis as usize] = Some([min, max]);
        self
    }

    /// Drives a free axis.
    #[must_use]
    pub fn motor(mut self, axis: Axis, motor: Motor) -> Self {
        self.motors[axis as usize] = Some(motor);
        self
    }

    /// Keeps the X axes of its frames within this many radians of each other.
    #[must_use]
    pub fn max_swing(self, radians: f32) -> Self {
        Self { max_swing: Some(radians), ..self }
    }

    fogline_protocol::setters! { bodies_collide: bool }

    /// Makes it break above this force, in newtons.
    #[must_use]
    pub fn break_force(self, newtons: f32) -> Self {
        Self { break_force: Some(newtons), ..self }
    }

    /// Makes it break above this torque, in newton metres.
    #[must_use]
    pub fn break_torque(self, newton_metres: f32) -> Self {
        Self { break_torque: Some(newton_metres), ..self }
    }

    /// The axes of its frames on which it allows no movement.
    pub fn locked_axes(&self) -> Axes {
        match self.kind {
            JointKind::Fixed => Axes::ALL,
            JointKind::Ball => Axes::LINEAR,
            JointKind::Hinge => Axes::ALL.without(Axis::AngularX),
            JointKind::Slider => Axes::ALL.without(Axis::X),
            JointKind::Rope | JointKind::Spring => Axes::NONE,
            JointKind::Generic => self.locked,
        }
    }

    /// Whether its X axis stands for the distance between its frames.
    pub(crate) fn is_by_distance(&self) -> bool {
        matches!(self.kind, JointKind::Rope | JointKind::Spring)
    }

    pub(crate) fn can_break(&self) -> bool {
        self.break_force.or(self.break_torque).is_some()
    }

    pub(crate) fn has_motor(&self) -> bool {
        self.motors.iter().any(Option::is_some)
    }

    /// Whether a motor keeps it moving.
    pub(crate) fn is_running(&self) -> bool {
        self.motors.iter().flatten().any(|motor| motor.target_velocity != 0.0)
    }

    /// Whether release 0.1 could describe it.
    pub(crate) fn is_basic(&self) -> bool {
        let Self { kind, bodies, frames, break_force, break_torque, .. } = *self;
        matches!(kind, JointKind::Fixed | JointKind::Ball | JointKind::Hinge)
            && *self == Self { break_force, break_torque, ..Self::new(kind, bodies, frames) }
    }

    /// How far its second frame is from where the joint allows, if its bodies are at `poses`.
    pub(crate) fn gap(&self, poses: [Pose; 2]) -> Vec3 {
        let [first, second] =
            [0, 1].map(|end| poses[end].position + poses[end].rotation * self.frames[end].position);
        let offset = second - first;
        if self.is_by_distance() {
            return self.limits[0].map_or(Vec3::ZERO, |[_, length]| offset - offset.clamp_length_max(length));
        }
        let turn = poses[0].rotation * self.frames[0].rotation;
        let mut gap = turn.conjugate() * offset;
        for axis in [Axis::X, Axis::Y, Axis::Z].into_iter().filter(|axis| !self.locked_axes().contains(*axis))
        {
            let along = &mut gap[axis as usize];
            *along -= self.limits[axis as usize].map_or(*along, |[min, max]| along.clamp(min, max));
        }
        turn * gap
    }

    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Refused> {
        require(self.bodies[0] != self.bodies[1], "a joint needs two different bodies")?;
        if self.frames.iter().any(|frame| !frame.rotation.is_finite()) {
            return Err(Refused::NotFinite("a joint's rotation, or the direction of its axis,"));
        }
        self.frames.iter().try_for_each(refused::pose)?;
        let mut loads = self.break_force.into_iter().chain(self.break_torque);
        loads.try_for_each(|load| number("a joint's breaking load", load, 0.0..=f32::MAX))?;
        self.locked.check()?;
        require(
            self.kind == JointKind::Generic || self.locked == Axes::NONE,
            "only a generic joint chooses which axes it locks",
        )?;
        Axis::ALL.into_iter().try_for_each(|axis| self.check_axis(axis))?;
        if let Some(swing) = self.max_swing {
            number("a joint's widest swing", swing, 0.0..=PI)?;
            let is_plain = |axis: Axis| !self.locked_axes().contains(axis) && !self.acts_on(axis);
            require(
                is_plain(Axis::AngularY) && is_plain(Axis::AngularZ),
                "a joint with a widest swing must turn about Y and Z with no other limit, and no motor",
            )?;
        }
        match self.kind {
            JointKind::Rope => require(self.limits[0].is_some(), "a rope needs a length, as its limit on X"),
            JointKind::Spring => require(self.motors[0].is_some(), "a spring needs a motor on X"),
            _ => Ok(()),
        }
    }

    fn acts_on(&self, axis: Axis) -> bool {
        self.limits[axis as usize].is_some() || self.motors[axis as usize].is_some()
    }

    fn check_axis(&self, axis: Axis) -> Result<(), Refused> {
        if !self.acts_on(axis) {
            return Ok(());
        }
        require(
            !self.locked_axes().contains(axis),
            "a limit or a motor is on an axis that its joint locks: a hinge is free on AngularX, and a slider on X",
        )?;
        require(!self.is_by_distance() || axis == Axis::X, "a rope or a spring has only the axis X")?;
        if let Some([min, max]) = self.limits[axis as usize] {
            let furthest = if axis.is_angular() { TAU } else { MAX_METRES };
            number("a joint's lower limit", min, -furthest..=furthest)?;
            number("a joint's upper limit", max, -furthest..=furthest)?;
            require(min <= max, "a joint's limits are in the wrong order: the lower is above the upper")?;
            require(
                !axis.is_angular() || max - min < TAU,
                "a joint's limits must span less than a whole turn",
            )?;
            require(!self.is_by_distance() || min == 0.0, "the lower limit of a rope or a spring must be 0")?;
        }
        self.motors[axis as usize].iter().try_for_each(|motor| motor.check(axis))
    }
}
