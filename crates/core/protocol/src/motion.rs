//! Where an object is and how it moves.

use glam::{Quat, Vec3};

/// A position and an orientation: metres, right-handed, Y up.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Pose {
    /// Where the object's origin is.
    pub position: Vec3,
    /// A unit quaternion.
    pub rotation: Quat,
}

impl Pose {
    /// At the origin, not turned.
    pub const IDENTITY: Self = Self { position: Vec3::ZERO, rotation: Quat::IDENTITY };

    /// At `position`, turned by `rotation`.
    pub fn new(position: impl Into<Vec3>, rotation: Quat) -> Self {
        Self { position: position.into(), rotation }
    }

    /// At `position`, not turned.
    pub fn at(position: impl Into<Vec3>) -> Self {
        Self::new(position, Quat::IDENTITY)
    }

    /// Whether no part is NaN or infinite.
    pub fn is_finite(&self) -> bool {
        self.position.is_finite() && self.rotation.is_finite()
    }
}

impl From<Vec3> for Pose {
    fn from(position: Vec3) -> Self {
        Self::at(position)
    }
}

impl From<[f32; 3]> for Pose {
    fn from(position: [f32; 3]) -> Self {
        Self::at(position)
    }
}

/// The rotation about the axis `angle`, by its length. Nearly all angles are small, and a series is then as exact as
/// trigonometry and much quicker.
fn turn(angle: Vec3) -> Quat {
    let square = angle.length_squared() / 4.0;
    if square > 0.16 {
        return Quat::from_scaled_axis(angle);
    }
    let sine = 0.5 - square * (1.0 / 12.0 - square * (1.0 / 240.0 - square / 10_080.0));
    let cosine = 1.0 - square * (0.5 - square * (1.0 / 24.0 - square / 720.0));
    Quat::from_vec4((angle * sine).extend(cosine))
}

/// A pose and its rate of change.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Motion {
    /// Where the object is.
    pub pose: Pose,
    /// The velocity of the centre of mass, in metres a second.
    pub linear_velocity: Vec3,
    /// The spin about the world's axes, in radians a second.
    pub angular_velocity: Vec3,
}

impl Motion {
    /// Standing still at `pose`.
    pub fn at_rest(pose: Pose) -> Self {
        Self { pose, linear_velocity: Vec3::ZERO, angular_velocity: Vec3::ZERO }
    }

    /// Whether both velocities are exactly zero, as a sleeping body's are.
    pub fn is_at_rest(&self) -> bool {
        self.linear_velocity == Vec3::ZERO && self.angular_velocity == Vec3::ZERO
    }

    /// The same motion, but never [at rest](Self::is_at_rest). A body that is still for an instant,
    /// such as one just dropped, must not be taken for a sleeping one by its next authority.
    #[must_use]
    pub fn awake(self) -> Self {
        if self.is_at_rest() { Self { linear_velocity: Vec3::NEG_Y * 1e-12, ..self } } else { self }
    }

    /// Whether no part is NaN or infinite.
    pub fn is_finite(&self) -> bool {
        self.pose.is_finite() && self.linear_velocity.is_finite() && self.angular_velocity.is_finite()
    }

    /// Dead reckoning: the motion after `seconds` at the same velocities.
    #[must_use]
    pub fn after(&self, seconds: f32) -> Self {
        if self.is_at_rest() || seconds == 0.0 {
            return *self;
        }
        let position = self.pose.position + self.linear_velocity * seconds;
        if self.angular_velocity == Vec3::ZERO {
            return Self { pose: Pose { position, ..self.pose }, ..*self };
        }
        let rotation = turn(self.angular_velocity * seconds) * self.pose.rotation;
        Self { pose: Pose { position, rotation }, ..*self }
    }
}
