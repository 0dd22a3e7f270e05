//! An object's state as both ends of a stream agree on it, and the forecast that residuals are taken against.
//!
//! The ends may be different machines, and must get the same bits. So the state is integers, and all arithmetic on it
//! is of the kinds that IEEE 754 defines exactly: no library's trigonometry, and no library's dot product, whose order
//! of additions may vary.

use fogline_protocol::{Motion, Pose};
use glam::{DVec3, I64Vec3, IVec3, Quat};

/// The quantised units in one metre or radian, and in one metre or radian a second.
pub(crate) const UNITS: f64 = 1024.0;
const QUATERNION_UNITS: f64 = (1 << 24) as f64;
const MAX_POSITION: f64 = (1_u64 << 40) as f64;

/// A quaternion in the order x, y, z, w.
pub(super) type Quaternion = [f64; 4];

/// How an object is expected to move after a sample.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum MotionModel {
    AtRest,
    #[default]
    Steady,
    Falling,
}

/// How coarsely a position and a rotation are sent, each in half-octaves above one unit.
pub(crate) type QuantisationStep = [u8; 2];

/// One object's state at a tick, in integers that are identical at both ends of the stream.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct QuantisedState {
    pub(crate) tick: u64,
    pub(super) position: I64Vec3,
    pub(super) velocity: IVec3,
    pub(super) acceleration: IVec3,
    /// All zeros stand for the identity rotation.
    pub(super) rotation: [i32; 4],
    pub(super) spin: IVec3,
    pub(crate) generation: u8,
    pub(crate) model: MotionModel,
    pub(super) quantisation: QuantisationStep,
    /// The sizes of this state's linear and angular residuals, which predict the sizes of the next ones.
    pub(super) residual_sizes: [u8; 2],
}

/// Rounds to the nearest whole number, with halves away from zero, and saturates.
pub(super) fn round_to_i64(vector: DVec3) -> I64Vec3 {
    vector
        .to_array()
        .map(|part| (part.clamp(-MAX_POSITION, MAX_POSITION) + 0.5_f64.copysign(part)) as i64)
        .into()
}

pub(super) fn round_to_i32(vector: DVec3) -> IVec3 {
    round_to_i64(vector).clamp(I64Vec3::splat(i32::MIN.into()), I64Vec3::splat(i32::MAX.into())).as_ivec3()
}

fn squared([x, y, z]: [f64; 3]) -> f64 {
    x * x + y * y + z * z
}

/// The quaternion product: the rotation of the second argument, followed by that of the first.
pub(super) fn compose([x, y, z, w]: Quaternion, then: Quaternion) -> Quaternion {
    let [a, b, c, d] = then;
    [
        w * a + x * d + y * c - z * b,
        w * b - x * c + y * d + z * a,
        w * c + x * b - y * a + z * d,
        w * d - x * a - y * b - z * c,
    ]
}

/// The rotation whose modified Rodrigues parameters, times four, are `parameters`. For a small rotation they are its
/// axis times its angle.
pub(super) fn from_parameters(parameters: DVec3) -> Quaternion {
    let [x, y, z] = (parameters * 0.25).to_array();
    let size = squared([x, y, z]);
    let scale = 1.0 / (1.0 + size);
    [2.0 * x * scale, 2.0 * y * scale, 2.0 * z * scale, (1.0 - size) * scale]
}

/// The parameters, as [`from_parameters`] takes them, of the shortest turn from one rotation to another.
pub(super) fn parameters_between([x, y, z, w]: Quaternion, to: Quaternion) -> DVec3 {
    let [x, y, z, w] = compose(to, [-x, -y, -z, w]);
    DVec3::new(x, y, z) * (4.0 / (1.0 + w.abs())).copysign(w)
}

/// The rotation about the axis `angle`, by its length. A large angle is halved first, and the result squared back.
fn from_angle(mut angle: DVec3) -> Quaternion {
    let mut halvings = 0;
    while squared(angle.into()) > 1.0 && halvings < 32 {
        angle *= 0.5;
        halvings += 1;
    }
    let turn = from_parameters(angle * (1.0 + squared(angle.into()).min(1.0) / 48.0));
    (0..halvings).fold(turn, |turn, _| compose(turn, turn))
}

impl QuantisedState {
    pub(super) fn turn(&self) -> Quaternion {
        if self.rotation == [0; 4] {
            [0.0, 0.0, 0.0, 1.0]
        } else {
            self.rotation.map(|part| f64::from(part) / QUATERNION_UNITS)
        }
    }

    pub(super) fn set_turn(&mut self, [x, y, z, w]: Quaternion) {
        let scale = QUATERNION_UNITS / (squared([x, y, z]) + w * w).sqrt();
        self.rotation = [x, y, z, w].map(|part| (part * scale) as i32);
    }

    /// The object's position and velocity in units, and its rotation, `seconds` later.
    pub(super) fn predict(&self, seconds: f64) -> (DVec3, DVec3, Quaternion) {
        let velocity = self.velocity.as_dvec3();
        let gained = self.acceleration.as_dvec3() * seconds;
        let position = self.position.as_dvec3() + (velocity + gained * 0.5) * seconds;
        let turn = match self.spin {
            IVec3::ZERO => self.turn(),
            spin => compose(from_angle(spin.as_dvec3() * (seconds / UNITS)), self.turn()),
        };
        (position, velocity + gained, turn)
    }

    pub(super) fn motion(&self) -> Motion {
        let real = |vector: DVec3| (vector / UNITS).as_vec3();
        Motion {
            pose: Pose::new(
                real(self.position.as_dvec3()),
                Quat::from_array(self.turn().map(|part| part as f32)),
            ),
            linear_velocity: real(self.velocity.as_dvec3()),
            angular_velocity: real(self.spin.as_dvec3()),
        }
    }
}

#[cfg(test)]
mod tests {
    use glam::DQuat;

    use super::*;

    #[test]
    fn turns_agree_with_trigonometry() {
        let axis = DVec3::new(2.0, -3.0, 6.0) / 7.0;
        let start = DQuat::from_rotation_x(2.5);
        for angle in [0.0, 0.01, 0.9, 3.0, 20.0] {
            let end = DQuat::from_axis_angle(axis, angle) * start;
            let parameters = parameters_between(start.to_array(), end.to_array());
            for turn in [from_angle(axis * angle), from_parameters(parameters)] {
                let off = DQuat::from_array(compose(turn, start.to_array())).angle_between(end);
                assert!(off < 1e-6 + angle / 2e3, "{off} rad off at {angle}");
            }
        }
    }
}
