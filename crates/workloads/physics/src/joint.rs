//! Constraints between two bodies.

use fogline_protocol::{ObjectId, Pose};
use fogline_simulation::{
    Refused,
    refused::{self, number, require},
};
use glam::{Quat, Vec3};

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
}

/// Holds a frame on one body to a frame on another. The two do not collide while it lasts.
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
}

impl Joint {
    /// A joint of any kind, from both of its frames.
    pub fn new(kind: JointKind, bodies: [ObjectId; 2], frames: [Pose; 2]) -> Self {
        Self { kind, bodies, frames, break_force: None, break_torque: None }
    }

    /// Welds `on_a`, in the space of `a`, to `on_b`, in the space of `b`.
    pub fn fixed(a: ObjectId, on_a: impl Into<Pose>, b: ObjectId, on_b: impl Into<Pose>) -> Self {
        Self::new(JointKind::Fixed, [a, b], [on_a.into(), on_b.into()])
    }

    /// Pins a point of `a` to a point of `b`.
    pub fn ball(a: ObjectId, on_a: impl Into<Vec3>, b: ObjectId, on_b: impl Into<Vec3>) -> Self {
        Self::new(JointKind::Ball, [a, b], [Pose::at(on_a), Pose::at(on_b)])
    }

    /// Pins a point of `a` to a point of `b`, to turn about `axis`, which is the same in both bodies' spaces.
    pub fn hinge(
        a: ObjectId,
        on_a: impl Into<Vec3>,
        b: ObjectId,
        on_b: impl Into<Vec3>,
        axis: impl Into<Vec3>,
    ) -> Self {
        // An axis with no direction leaves a rotation that is not finite, which joining refuses.
        let turn =
            axis.into().try_normalize().map_or(Quat::NAN, |axis| Quat::from_rotation_arc(Vec3::X, axis));
        Self::new(JointKind::Hinge, [a, b], [Pose::new(on_a, turn), Pose::new(on_b, turn)])
    }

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

    pub(crate) fn can_break(&self) -> bool {
        self.break_force.or(self.break_torque).is_some()
    }

    pub(crate) fn check(&self) -> Result<(), Refused> {
        require(self.bodies[0] != self.bodies[1], "a joint needs two different bodies")?;
        if self.frames.iter().any(|frame| !frame.rotation.is_finite()) {
            return Err(Refused::NotFinite("a joint's rotation, or the direction of its axis,"));
        }
        self.frames.iter().try_for_each(refused::pose)?;
        let mut limits = self.break_force.into_iter().chain(self.break_torque);
        limits.try_for_each(|limit| number("a joint's breaking load", limit, 0.0..=f32::MAX))
    }
}
