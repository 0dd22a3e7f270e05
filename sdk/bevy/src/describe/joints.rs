//! Describes an impulse joint.

use std::f32::consts::TAU;

use bevy_rapier3d::rapier::dynamics::{GenericJoint, JointAxesMask, JointMotor, MotorModel};
use fogline_sdk::{Axes, Axis, Joint, JointKind, Motor, ObjectId};

use super::{LocalReason, require};
use crate::convert::ToSdk;

/// A joint's limit that is further than this many metres is as good as none.
const FURTHEST_LIMIT: f32 = 1e6;

pub(crate) fn joint(data: &GenericJoint, bodies: [ObjectId; 2]) -> Result<Joint, LocalReason> {
    require(data.softness == GenericJoint::default().softness, "a joint with a softness of its own")?;
    let is_by_distance = data.coupled_axes == JointAxesMask::LIN_AXES && data.locked_axes.is_empty();
    require(is_by_distance || data.coupled_axes.is_empty(), "a joint with coupled axes")?;
    let mut joint =
        Joint::new(JointKind::Generic, bodies, [data.local_frame1.to_sdk(), data.local_frame2.to_sdk()]);
    joint.locked = Axes(data.locked_axes.bits().into());
    joint.bodies_collide = data.contacts_enabled;
    let has = |mask: JointAxesMask, axis: Axis| Axes((mask - data.locked_axes).bits().into()).contains(axis);
    for (index, axis) in Axis::ALL.into_iter().enumerate() {
        let [min, max] = [data.limits[index].min, data.limits[index].max];
        let is_whole_turn = Axes::ANGULAR.contains(axis) && max - min >= TAU;
        if has(data.limit_axes, axis) && !is_whole_turn {
            joint.limits[index] = Some([min.max(-FURTHEST_LIMIT), max.min(FURTHEST_LIMIT)]);
        }
        if has(data.motor_axes, axis) {
            joint.motors[index] = motor(&data.motors[index]);
        }
    }
    if is_by_distance {
        // Rapier goes by the upper limit alone.
        joint.limits[0] = joint.limits[0].map(|[_, length]| [0.0, length]);
        joint.kind = if joint.limits[0].is_some() { JointKind::Rope } else { JointKind::Spring };
    }
    Ok(joint)
}

/// `None` for a motor that gives no force.
fn motor(motor: &JointMotor) -> Option<Motor> {
    let described = Motor::spring(motor.target_pos, motor.stiffness, motor.damping)
        .target_velocity(motor.target_vel)
        .max_force(motor.max_force.min(f32::MAX))
        .is_acceleration_based(motor.model == MotorModel::AccelerationBased);
    (motor.stiffness + motor.damping > 0.0).then_some(described)
}
