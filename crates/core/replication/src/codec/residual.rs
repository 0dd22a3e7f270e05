//! A sample as a residual: the whole number of quantisation steps by which it differs from its baseline's forecast.

use fogline_protocol::{Motion, Pose};
use glam::{DVec3, I64Vec3, IVec3, Quat, Vec3};

use super::quantised_state::{
    MotionModel, QuantisationStep, QuantisedState, UNITS, compose, from_parameters, parameters_between,
    round_to_i32, round_to_i64,
};

pub(crate) const MAX_QUANTISATION: u8 = 31;
/// The step sizes of position, velocity, rotation and spin in a sample that has no baseline.
const FINEST: [f64; 4] = [1.0, 16.0, 4.0, 32.0];
/// After a command, velocity is sent at least this finely, in position steps a second. An owner that resumes from the
/// screen keeps that velocity's error for good.
const TOUCHED_RATE: f64 = 4.0;
/// The largest steps of position and of velocity. They let the checks on a peer distinguish rounding from cheating.
const MAX_POSITION_STEP: f64 = 0.75 * UNITS;
const MAX_VELOCITY_STEP: f64 = 4.0 * UNITS;

/// The step size, in units, of a quantisation level: 1, 1.5, 2, 3, 4, 6 and so on.
pub(crate) fn step(quantisation: u8) -> f64 {
    f64::from(2 + (quantisation & 1)) * (1_u64 << (quantisation / 2)) as f64 / 2.0
}

/// The coarsest quantisation level whose step is no more than `size`, in metres or radians.
pub(crate) fn quantisation(size: f32) -> u8 {
    let halves = ((size * 2.0 * UNITS as f32) as u32).max(2);
    let octave = halves.ilog2() - 1;
    (2 * octave + (halves >> octave & 1)).min(MAX_QUANTISATION.into()) as u8
}

/// What a sample says of an object's motion.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Residual {
    pub(super) generation: u8,
    pub(super) model: MotionModel,
    pub(super) quantisation: QuantisationStep,
    /// Steps of position, velocity, rotation and spin. For an object at rest, the first seven numbers are instead the
    /// differences in the bit patterns of its pose, which is sent exactly.
    pub(super) steps: [I64Vec3; 4],
}

/// What all the samples of a packet share.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PacketParameters {
    pub(crate) tick: u64,
    pub(crate) tick_hz: u32,
    pub(crate) coarseness: u8,
    pub(crate) gravity: IVec3,
}

/// A baseline, extrapolated to a sample's tick.
#[derive(Debug)]
pub(super) struct Forecast {
    /// The baseline, or the default state for a sample that has none.
    pub(super) base: QuantisedState,
    /// Whether the sample has no baseline.
    pub(super) is_fresh: bool,
    is_touched: bool,
    pub(super) seconds: f64,
    position: DVec3,
    pub(super) velocity: DVec3,
    turn: [f64; 4],
    parameters: PacketParameters,
}

fn bits(Pose { position, rotation }: Pose) -> [i32; 7] {
    [position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w]
        .map(|part| part.to_bits() as i32)
}

/// Rounds towards zero a little more readily than to the nearest, which saves more bits than it adds error.
fn steps(amount: DVec3, step: f64, bias: f64) -> I64Vec3 {
    let exact = amount / step;
    round_to_i64(exact - exact.signum() * exact.abs().min(DVec3::splat(bias)))
}

impl Forecast {
    pub(super) fn new(base: Option<&QuantisedState>, is_touched: bool, parameters: PacketParameters) -> Self {
        let is_fresh = base.is_none();
        let base =
            base.copied().unwrap_or(QuantisedState { tick: parameters.tick, ..QuantisedState::default() });
        let seconds = parameters.tick.saturating_sub(base.tick) as f64 / f64::from(parameters.tick_hz);
        let (position, velocity, turn) = base.predict(seconds);
        Self { base, is_fresh, is_touched, seconds, position, velocity, turn, parameters }
    }

    /// The step sizes of position, velocity, rotation and spin. An object that has kept to its course for long is
    /// likely to do so again, so its velocities are sent more finely.
    fn sizes(&self, quantisation: QuantisationStep) -> [f64; 4] {
        if self.is_fresh {
            return FINEST;
        }
        let [shift, turn] = quantisation.map(|quantisation| step(quantisation + self.parameters.coarseness));
        let rate = 4.0 / (self.seconds + 0.1).min(8.0);
        let speed =
            if self.is_touched { (shift * TOUCHED_RATE).min(MAX_VELOCITY_STEP) } else { MAX_VELOCITY_STEP };
        [shift.min(MAX_POSITION_STEP), (shift * rate).clamp(1.0, speed), turn, (turn * rate).max(1.0)]
    }

    /// The velocity and the spin, in their own steps, that these residuals of position and of rotation suggest.
    fn expected(&self, shift: I64Vec3, turn: I64Vec3, sizes: [f64; 4]) -> [I64Vec3; 2] {
        let gain = if self.is_fresh { 0.0 } else { 1.5 / (self.seconds + 0.02) };
        let spin = self.base.spin.as_dvec3();
        [
            round_to_i64((self.velocity + shift.as_dvec3() * (sizes[0] * gain)) / sizes[1]),
            round_to_i64((spin + turn.as_dvec3() * (sizes[2] * gain)) / sizes[3]),
        ]
    }

    fn pose(&self) -> Pose {
        Pose::new((self.position / UNITS).as_vec3(), Quat::from_array(self.turn.map(|part| part as f32)))
    }

    pub(super) fn residual(
        &self,
        motion: &Motion,
        generation: u8,
        model: MotionModel,
        quantisation: QuantisationStep,
    ) -> Residual {
        if model == MotionModel::AtRest {
            let real = bits(motion.pose);
            let predicted = bits(self.pose());
            let gap = |at: usize| real.get(at).map_or(0, |part| i64::from(part.wrapping_sub(predicted[at])));
            let steps = [0, 3, 6, 9].map(|at| I64Vec3::new(gap(at), gap(at + 1), gap(at + 2)));
            return Residual { generation, model, quantisation: self.base.quantisation, steps };
        }
        let sizes = self.sizes(quantisation);
        let units = |vector: Vec3| vector.as_dvec3() * UNITS;
        let shift = steps(units(motion.pose.position) - self.position, sizes[0], 0.1);
        let turn = parameters_between(self.turn, motion.pose.rotation.to_array().map(f64::from));
        let turn = steps(turn * UNITS, sizes[2], 0.2);
        let [velocity, spin] = self.expected(shift, turn, sizes);
        let off = |real: Vec3, size: f64, expected: I64Vec3| {
            steps(units(real) - expected.as_dvec3() * size, size, 0.2)
        };
        let steps = [
            shift,
            off(motion.linear_velocity, sizes[1], velocity),
            turn,
            off(motion.angular_velocity, sizes[3], spin),
        ];
        Residual { generation, model, quantisation, steps }
    }

    /// The state that a residual decodes to, and the motion that a viewer derives from it.
    pub(super) fn apply(&self, residual: &Residual) -> (QuantisedState, Motion) {
        let Residual { generation, model, quantisation, steps } = *residual;
        let mut quantised = QuantisedState {
            tick: self.parameters.tick,
            generation,
            model,
            quantisation,
            ..QuantisedState::default()
        };
        if model == MotionModel::AtRest {
            let predicted = bits(self.pose());
            let part =
                |at: usize| f32::from_bits(predicted[at].wrapping_add(steps[at / 3][at % 3] as i32) as u32);
            let pose = Pose::new([0, 1, 2].map(part), Quat::from_array([3, 4, 5, 6].map(part)));
            quantised.position = round_to_i64(pose.position.as_dvec3() * UNITS);
            quantised.set_turn(pose.rotation.to_array().map(f64::from));
            return (quantised, Motion::at_rest(pose));
        }
        let sizes = self.sizes(quantisation);
        let [velocity, spin] = self.expected(steps[0], steps[2], sizes);
        quantised.position = round_to_i64(self.position + steps[0].as_dvec3() * sizes[0]);
        quantised.velocity = round_to_i32((velocity.as_dvec3() + steps[1].as_dvec3()) * sizes[1]);
        quantised.set_turn(compose(from_parameters(steps[2].as_dvec3() * (sizes[2] / UNITS)), self.turn));
        quantised.spin = round_to_i32((spin.as_dvec3() + steps[3].as_dvec3()) * sizes[3]);
        quantised.acceleration =
            if model == MotionModel::Falling { self.parameters.gravity } else { IVec3::ZERO };
        let size =
            |at: usize| steps[at].to_array().map(|part| part.unsigned_abs().min(40) as u8).iter().sum::<u8>();
        quantised.residual_sizes =
            if self.is_fresh { [0; 2] } else { [size(0) + size(1), size(2) + size(3)] };
        (quantised, quantised.motion().awake())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grain_is_the_coarsest_that_fits() {
        for wanted in 0..=MAX_QUANTISATION {
            let size = (step(wanted) / UNITS) as f32;
            assert_eq!(
                [quantisation(size), quantisation(size * 1.3), quantisation(size * 0.99)],
                [wanted, wanted, wanted.saturating_sub(1)]
            );
        }
        assert_eq!(quantisation(f32::MAX), MAX_QUANTISATION);
    }
}
