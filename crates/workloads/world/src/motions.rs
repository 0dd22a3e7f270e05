//! Packs many objects' motions into one message, and unpacks them.

use fogline_protocol::{Motion, ObjectId, Pose, world::Motions};
use glam::{Quat, Vec3};

pub(crate) fn push(all: &mut Motions, id: ObjectId, motion: &Motion) {
    all.ids.push(id.to_bits());
    all.numbers.extend(motion.pose.position.to_array());
    all.numbers.extend(motion.pose.rotation.to_array());
    all.numbers.extend(motion.linear_velocity.to_array());
    all.numbers.extend(motion.angular_velocity.to_array());
}

/// Unpacks the motions, leaving out any that no body could have.
pub(crate) fn read(all: &Motions) -> impl Iterator<Item = (ObjectId, Motion)> {
    all.ids.iter().zip(all.numbers.as_chunks::<13>().0).filter_map(|(id, numbers)| {
        let [position, linear_velocity, angular_velocity] =
            [0, 7, 10].map(|at| Vec3::from_slice(&numbers[at..]));
        let motion = Motion {
            pose: Pose::new(position, Quat::from_slice(&numbers[3..])),
            linear_velocity,
            angular_velocity,
        };
        fogline_physics::check_motion(&motion).ok().map(|()| (ObjectId::from_bits(*id), motion))
    })
}
