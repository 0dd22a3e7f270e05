//! The state that both ends of a new stream derive from its checkpoint, so that the stream need not send it again.
//!
//! A checkpoint rounds motions, so the ends' copies differ a little. A seed is rounded much further, which nearly always
//! gives both the same bits. A checksum finds the objects for which it does not, and those are sent in full.

use glam::{DVec3, Vec3};

use super::quantised_state::{MotionModel, QuantisedState, UNITS, round_to_i32, round_to_i64};
use crate::Object;

/// The steps in a metre, and in each part of a quaternion.
const POSE_STEPS: f64 = 32.0;
/// The steps in a metre or a radian a second.
const VELOCITY_STEPS: f64 = 4.0;

pub(crate) type SeedChecksum = [u8; 2];

/// A vector in quantised units, after it has been rounded to this many steps in one.
fn coarse(vector: Vec3, steps: f64) -> DVec3 {
    round_to_i64(vector.as_dvec3() * steps).as_dvec3() * (UNITS / steps)
}

pub(crate) fn seed(Object { id, motion, .. }: &Object, tick: u64) -> (QuantisedState, SeedChecksum) {
    let mut seed = QuantisedState {
        tick,
        position: round_to_i64(coarse(motion.pose.position, POSE_STEPS)),
        velocity: round_to_i32(coarse(motion.linear_velocity, VELOCITY_STEPS)),
        spin: round_to_i32(coarse(motion.angular_velocity, VELOCITY_STEPS)),
        generation: id.generation() as u8,
        model: if motion.is_at_rest() { MotionModel::AtRest } else { MotionModel::Steady },
        ..QuantisedState::default()
    };
    seed.set_turn(motion.pose.rotation.to_array().map(|part| (f64::from(part) * POSE_STEPS).round()));

    let mut numbers = [0; 21];
    let position = seed.position.to_array().map(|part| part as i32);
    let parts: [&[i32]; 5] =
        [&[id.index() as i32], &position, &seed.velocity.to_array(), &seed.spin.to_array(), &seed.rotation];
    // An object at rest may never be sent, so the ends must agree on all the bits of its pose.
    let pose = motion.pose.position.to_array().into_iter().chain(motion.pose.rotation.to_array());
    let exact = pose.filter(|_| motion.is_at_rest()).map(|part| (part + 0.0).to_bits() as i32);
    for (slot, number) in numbers.iter_mut().zip(parts.into_iter().flatten().copied().chain(exact)) {
        *slot = number;
    }
    let checksum = crc32fast::hash(numbers.map(i32::to_le_bytes).as_flattened());
    (seed, (checksum as u16).to_le_bytes())
}
