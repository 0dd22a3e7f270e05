//! The message for a joint.

use fogline_protocol::{
    Malformed, ObjectId,
    physics::{
        self as wire,
        joint::{self as message, Extras, Kind},
    },
};

use super::{pose, put_pose};
use crate::{Axes, Command, Joint, JointId, JointKind, Motor};

fn put_kind(kind: JointKind) -> i32 {
    let kind = match kind {
        JointKind::Fixed => Kind::Fixed,
        JointKind::Ball => Kind::Ball,
        JointKind::Hinge => Kind::Hinge,
        JointKind::Slider => Kind::Slider,
        JointKind::Rope => Kind::Rope,
        JointKind::Spring => Kind::Spring,
        JointKind::Generic => Kind::Generic,
    };
    kind.into()
}

fn kind(kind: i32) -> Result<JointKind, Malformed> {
    Ok(match kind.try_into().map_err(|_| Malformed::new("an unknown kind of joint"))? {
        Kind::Fixed => JointKind::Fixed,
        Kind::Ball => JointKind::Ball,
        Kind::Hinge => JointKind::Hinge,
        Kind::Slider => JointKind::Slider,
        Kind::Rope => JointKind::Rope,
        Kind::Spring => JointKind::Spring,
        Kind::Generic => JointKind::Generic,
    })
}

fn put_extras(joint: &Joint) -> Extras {
    let limits = (0..)
        .zip(joint.limits)
        .filter_map(|(axis, limit)| limit.map(|[min, max]| message::Limit { axis, min, max }));
    let motors = (0..).zip(joint.motors).filter_map(|(axis, motor)| {
        let Motor { target_position, target_velocity, stiffness, damping, max_force, is_acceleration_based } =
            motor?;
        Some(message::Motor {
            axis,
            target_position,
            target_velocity,
            stiffness,
            damping,
            max_force,
            is_acceleration_based,
        })
    });
    Extras {
        kind: put_kind(joint.kind),
        locked_axes: joint.locked.0,
        limits: limits.collect(),
        motors: motors.collect(),
        max_swing: joint.max_swing,
        bodies_collide: joint.bodies_collide,
    }
}

pub fn put_joint(id: JointId, joint: &Joint) -> wire::Joint {
    let [a, b] = joint.bodies.map(ObjectId::to_bits);
    let [frame_a, frame_b] = joint.frames.map(put_pose);
    let Joint { break_force, break_torque, .. } = *joint;
    let extras = (!joint.is_basic()).then(|| put_extras(joint).into());
    // Release 0.1 would overlook the extras, but it refuses a generic joint.
    let kind = put_kind(if joint.is_basic() { joint.kind } else { JointKind::Generic });
    wire::Joint { id: id.0, kind, a, b, frame_a, frame_b, break_force, break_torque, extras }
}

fn on_axis<T>(axes: &mut [T; 6], axis: u32) -> Result<&mut T, Malformed> {
    axes.get_mut(axis as usize).ok_or(Malformed::new("a joint has only six axes"))
}

pub fn joint(message: wire::Joint) -> Result<Joint, Malformed> {
    let bodies = [message.a, message.b].map(ObjectId::from_bits);
    let frames = [pose(message.frame_a)?, pose(message.frame_b)?];
    let wire::Joint { break_force, break_torque, .. } = message;
    let mut joint = Joint { break_force, break_torque, ..Joint::new(kind(message.kind)?, bodies, frames) };
    let Some(extras) = message.extras else { return Ok(joint) };
    for message::Limit { axis, min, max } in extras.limits {
        *on_axis(&mut joint.limits, axis)? = Some([min, max]);
    }
    for motor in extras.motors {
        let message::Motor {
            axis,
            target_position,
            target_velocity,
            stiffness,
            damping,
            max_force,
            is_acceleration_based,
        } = motor;
        *on_axis(&mut joint.motors, axis)? = Some(Motor {
            target_position,
            target_velocity,
            stiffness,
            damping,
            max_force,
            is_acceleration_based,
        });
    }
    Ok(Joint {
        kind: kind(extras.kind)?,
        locked: Axes(extras.locked_axes),
        max_swing: extras.max_swing,
        bodies_collide: extras.bodies_collide,
        ..joint
    })
}

pub(crate) fn join(message: wire::Joint) -> Result<Command, Malformed> {
    Ok(Command::Join { id: JointId(message.id), joint: joint(message)? })
}
