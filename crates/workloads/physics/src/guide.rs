//! A pull on a body towards the motion that another simulation has for it.
//!
//! The pull changes only velocities, so contacts and joints still hold, and the body pushes what is in its way.

use fogline_protocol::{Motion, ObjectId};
use glam::{Quat, Vec3};

/// A pull closes the gap to its target in about this many seconds.
const CLOSING_SECONDS: f32 = 0.1;
/// The most that closing the gap adds to the target's velocities, in metres and in radians a second.
const MAX_CLOSING_SPEED: f32 = 4.0;
const MAX_CLOSING_SPIN: f32 = 10.0;
/// The period for which a strength is given.
const STRENGTH_SECONDS: f32 = 1.0 / 60.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Guide {
    pub(crate) id: ObjectId,
    pub(crate) target: Motion,
    /// The share of the difference in velocity that is taken away in a sixtieth of a second. At 1, the body is put at
    /// its target instead.
    pub(crate) strength: f32,
}

/// The turn from one rotation to another, as an axis scaled by the angle.
pub(crate) fn turn_between(from: Quat, to: Quat) -> Vec3 {
    let turn = to * from.conjugate();
    if turn.w < 0.0 { -turn } else { turn }.to_scaled_axis()
}

impl Guide {
    /// The linear and angular velocities of a body with `motion`, once it has been pulled for `seconds`.
    pub(crate) fn velocities(&self, motion: Motion, seconds: f32) -> [Vec3; 2] {
        let share = 1.0 - (1.0 - self.strength).powf(seconds / STRENGTH_SECONDS);
        let closing_seconds = CLOSING_SECONDS.max(2.0 * seconds);
        let shift = self.target.pose.position - motion.pose.position;
        let turn = turn_between(motion.pose.rotation, self.target.pose.rotation);
        let linear =
            self.target.linear_velocity + (shift / closing_seconds).clamp_length_max(MAX_CLOSING_SPEED);
        let angular =
            self.target.angular_velocity + (turn / closing_seconds).clamp_length_max(MAX_CLOSING_SPIN);
        [motion.linear_velocity.lerp(linear, share), motion.angular_velocity.lerp(angular, share)]
    }
}
