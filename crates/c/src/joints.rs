//! Joints as C structs, and their conversion to and from the SDK's types.

use std::mem::MaybeUninit;

use fogline_sdk::{Axis, Joint, JointKind, Motor};

use crate::{
    math::{FoglineId, FoglinePose, id},
    memory::{Out, Versioned, read_enum, unless_zero, versioned},
    outcome::{CallResult, FoglineResult, call},
};

/// What a joint leaves free.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
pub enum FoglineJointKind {
    Fixed,
    /// Turning in any direction.
    Ball,
    /// Turning about the X axis of its frames.
    Hinge,
    /// Sliding along the X axis of its frames.
    Slider,
    /// Any movement, within the distance that is the `max` of its axis `x`.
    Rope,
    /// Any movement, against the motor of its axis `x`, whose `target_position` is its length at rest.
    Spring,
    /// Each axis that is not locked.
    Generic,
}

/// What a joint does on one axis, in metres or radians. All zeros leaves it as the joint's kind has it.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineJointAxis {
    /// The least and the most that it may have, if it `is_limited`.
    min: f32,
    max: f32,
    /// If it `has_motor`, the force is `stiffness` times the error in position, and `damping` times that in velocity.
    target_position: f32,
    target_velocity: f32,
    stiffness: f32,
    damping: f32,
    /// The most force that the motor gives. 0: any.
    max_force: f32,
    /// Only for a generic joint.
    is_locked: bool,
    is_limited: bool,
    has_motor: bool,
    /// The motor's `stiffness` and `damping` give an acceleration and not a force, and so suit any mass.
    is_acceleration_based: bool,
}

impl FoglineJointAxis {
    fn of(joint: &Joint, axis: Axis) -> Self {
        let [min, max] = joint.limits[axis as usize].unwrap_or_default();
        let motor = joint.motors[axis as usize].unwrap_or(Motor::spring(0.0, 0.0, 0.0));
        Self {
            min,
            max,
            target_position: motor.target_position,
            target_velocity: motor.target_velocity,
            stiffness: motor.stiffness,
            damping: motor.damping,
            max_force: if motor.max_force == f32::MAX { 0.0 } else { motor.max_force },
            is_locked: joint.locked.contains(axis),
            is_limited: joint.limits[axis as usize].is_some(),
            has_motor: joint.motors[axis as usize].is_some(),
            is_acceleration_based: motor.is_acceleration_based,
        }
    }

    fn apply_to(self, joint: &mut Joint, axis: Axis) {
        if self.is_locked {
            joint.locked = joint.locked | axis;
        }
        joint.limits[axis as usize] = self.is_limited.then_some([self.min, self.max]);
        joint.motors[axis as usize] = self.has_motor.then(|| {
            Motor::spring(self.target_position, self.stiffness, self.damping)
                .target_velocity(self.target_velocity)
                .max_force(unless_zero(self.max_force).unwrap_or(f32::MAX))
                .is_acceleration_based(self.is_acceleration_based)
        });
    }
}

/// Holds a frame on one body to a frame on another. Start from `fogline_joint_init`.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineJoint {
    size: u32,
    kind: MaybeUninit<FoglineJointKind>,
    a: FoglineId,
    b: FoglineId,
    /// In that body's own space.
    frame_a: FoglinePose,
    frame_b: FoglinePose,
    /// It breaks above this, in newtons. 0: it does not.
    break_force: f32,
    /// The same, in newton metres.
    break_torque: f32,
    /// The axes of the first frame, along and about which the second moves.
    x: FoglineJointAxis,
    y: FoglineJointAxis,
    z: FoglineJointAxis,
    angular_x: FoglineJointAxis,
    angular_y: FoglineJointAxis,
    angular_z: FoglineJointAxis,
    /// The widest angle between the X axes of its frames, in radians. 0: any.
    max_swing: f32,
    /// Its two bodies collide with each other.
    bodies_collide: bool,
    reserved_byte: u8,
    reserved: u16,
}

versioned!(FoglineJoint, first_ended_with: break_torque);

impl FoglineJoint {
    pub(crate) fn of(joint: &Joint) -> Self {
        let kind = match joint.kind {
            JointKind::Ball => FoglineJointKind::Ball,
            JointKind::Hinge => FoglineJointKind::Hinge,
            JointKind::Slider => FoglineJointKind::Slider,
            JointKind::Rope => FoglineJointKind::Rope,
            JointKind::Spring => FoglineJointKind::Spring,
            JointKind::Generic => FoglineJointKind::Generic,
            _ => FoglineJointKind::Fixed,
        };
        let [a, b] = joint.bodies.map(|id| id.to_bits());
        let [frame_a, frame_b] = joint.frames.map(FoglinePose::from);
        let break_force = joint.break_force.unwrap_or(0.0);
        let break_torque = joint.break_torque.unwrap_or(0.0);
        let [x, y, z, angular_x, angular_y, angular_z] =
            Axis::ALL.map(|axis| FoglineJointAxis::of(joint, axis));
        Self {
            size: Self::SIZE,
            kind: MaybeUninit::new(kind),
            a,
            b,
            frame_a,
            frame_b,
            break_force,
            break_torque,
            x,
            y,
            z,
            angular_x,
            angular_y,
            angular_z,
            max_swing: joint.max_swing.unwrap_or(0.0),
            bodies_collide: joint.bodies_collide,
            reserved_byte: 0,
            reserved: 0,
        }
    }

    pub(crate) fn joint(self) -> CallResult<Joint> {
        use JointKind::{Ball, Fixed, Generic, Hinge, Rope, Slider, Spring};
        let kind = read_enum("kind", self.kind, &[Fixed, Ball, Hinge, Slider, Rope, Spring, Generic])?;
        let mut joint =
            Joint::new(kind, [id(self.a), id(self.b)], [self.frame_a.into(), self.frame_b.into()]);
        joint.break_force = unless_zero(self.break_force);
        joint.break_torque = unless_zero(self.break_torque);
        joint.max_swing = unless_zero(self.max_swing);
        joint.bodies_collide = self.bodies_collide;
        let axes = [self.x, self.y, self.z, self.angular_x, self.angular_y, self.angular_z];
        for (given, axis) in axes.into_iter().zip(Axis::ALL) {
            given.apply_to(&mut joint, axis);
        }
        Ok(joint)
    }
}

/// Fills a joint, whose `size` is set, with the defaults: fixed, between the origins of these two bodies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_joint_init(
    joint: *mut FoglineJoint,
    a: FoglineId,
    b: FoglineId,
) -> FoglineResult {
    let fixed = Joint::new(JointKind::Fixed, [id(a), id(b)], Default::default());
    call(|| unsafe { Out::versioned("joint", joint) }?.set(FoglineJoint::of(&fixed)))
}
