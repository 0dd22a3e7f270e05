//! The compact form of a near field's guides.

use std::time::Duration;

use fogline_protocol::{
    Motion, ObjectId, Pose,
    physics::{command::Guides, put_vector, vector},
};
use glam::{Quat, Vec3};

use crate::{Command, Guide, body::clamp_motion};

const NUMBERS: usize = 14;
/// The quantisation steps per unit for a guide's position, rotation, two velocities and strength.
const STEPS: [f32; NUMBERS] =
    [1e3, 1e3, 1e3, 4_096.0, 4_096.0, 4_096.0, 4_096.0, 128.0, 128.0, 128.0, 128.0, 128.0, 128.0, 64.0];

pub(super) fn put_guides(guides: &[Guide], lag: Duration) -> Guides {
    let origin = guides.first().map(|guide| guide.target.pose.position).unwrap_or_default();
    let numbers = guides.iter().flat_map(|&Guide { target, strength, .. }| {
        let pose =
            (target.pose.position - origin).to_array().into_iter().chain(target.pose.rotation.to_array());
        let velocities =
            [target.linear_velocity, target.angular_velocity].into_iter().flat_map(|it| it.to_array());
        pose.chain(velocities).chain([strength]).zip(STEPS)
    });
    Guides {
        ids: guides.iter().map(|guide| guide.id.to_bits()).collect(),
        numbers: numbers.map(|(number, steps)| (number * steps).round() as i32).collect(),
        origin: put_vector(origin),
        lag_us: lag.as_micros() as u32,
    }
}

pub(super) fn guides(message: Guides) -> Command {
    let origin = vector(message.origin);
    let guide = |(id, numbers): (&u64, &[i32; NUMBERS])| {
        let numbers: [f32; NUMBERS] = std::array::from_fn(|at| numbers[at] as f32 / STEPS[at]);
        let target = Motion {
            pose: Pose::new(origin + Vec3::from_slice(&numbers), Quat::from_slice(&numbers[3..])),
            linear_velocity: Vec3::from_slice(&numbers[7..]),
            angular_velocity: Vec3::from_slice(&numbers[10..]),
        };
        Guide { id: ObjectId::from_bits(*id), target: clamp_motion(target), strength: numbers[13] }
    };
    let guides = message.ids.iter().zip(message.numbers.as_chunks().0).map(guide).collect();
    Command::Guide { guides, lag: Duration::from_micros(message.lag_us.into()) }
}
