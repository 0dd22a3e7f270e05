//! Makes, changes and removes Rapier's joints.

use rapier3d::prelude::{GenericJoint, JointAxesMask, JointAxis, MotorModel};

use super::PhysicsSimulation;
use crate::{Joint, JointId, joint_load, to_rapier};

const AXES: [JointAxis; 6] =
    [JointAxis::LinX, JointAxis::LinY, JointAxis::LinZ, JointAxis::AngX, JointAxis::AngY, JointAxis::AngZ];

fn rapier_joint(joint: &Joint) -> GenericJoint {
    let mut data = GenericJoint::new(JointAxesMask::from_bits_truncate(joint.locked_axes().0 as u8));
    data.set_local_frame1(to_rapier(joint.frames[0]));
    data.set_local_frame2(to_rapier(joint.frames[1]));
    data.set_contacts_enabled(joint.bodies_collide);
    for (index, axis) in AXES.into_iter().enumerate() {
        if let Some(limits) = joint.limits[index] {
            data.set_limits(axis, limits);
        }
        if let Some(motor) = joint.motors[index] {
            let model = if motor.is_acceleration_based {
                MotorModel::AccelerationBased
            } else {
                MotorModel::ForceBased
            };
            data.set_motor(
                axis,
                motor.target_position,
                motor.target_velocity,
                motor.stiffness,
                motor.damping,
            );
            data.set_motor_max_force(axis, motor.max_force).set_motor_model(axis, model);
        }
    }
    // Rapier applies the limit and the motor of the first coupled axis to the distance or the angle over all of them.
    if joint.is_by_distance() {
        data.coupled_axes |= JointAxesMask::LIN_AXES;
    }
    if let Some(swing) = joint.max_swing {
        data.coupled_axes |= JointAxesMask::ANG_Y | JointAxesMask::ANG_Z;
        // A lower limit of zero would push back a joint that is straight.
        data.set_limits(JointAxis::AngY, [-1.0, swing]);
    }
    if joint.can_break() {
        joint_load::make_measurable(&mut data);
    }
    data
}

impl PhysicsSimulation {
    /// Adds a joint, and wakes nothing, so that a structure that is built asleep stays so.
    pub(super) fn join(&mut self, id: JointId, joint: &Joint) {
        let [a, b] = joint.bodies.map(|body| self.slots[body.index()].handle);
        self.joints.insert(id, self.rapier.impulse_joints.insert(a, b, rapier_joint(joint), false));
        self.running_joints.extend(joint.is_running().then_some(id));
    }

    pub(super) fn set_joint(&mut self, id: JointId, joint: &Joint) {
        let Some(old) =
            self.joints.get(&id).and_then(|handle| self.rapier.impulse_joints.get_mut(*handle, true))
        else {
            return;
        };
        old.data = rapier_joint(joint);
        self.running_joints.remove(&id);
        self.running_joints.extend(joint.is_running().then_some(id));
    }

    pub(super) fn unjoin(&mut self, id: JointId) {
        self.running_joints.remove(&id);
        let removed =
            self.joints.remove(&id).and_then(|handle| self.rapier.impulse_joints.remove(handle, true));
        // Rapier would wake them only in the next step, and a checkpoint may be taken before that.
        for body in removed.into_iter().flat_map(|joint| [joint.body1(), joint.body2()]) {
            self.rapier.wake_up(body, true);
        }
    }

    /// Keeps the bodies of running motors awake. Rapier would put a slow one to sleep, and so stop it for good.
    pub(super) fn wake_running_joints(&mut self) {
        let joints = self.running_joints.iter().filter_map(|id| self.description.joint(*id));
        for id in joints.flat_map(|joint| joint.bodies).filter(|id| self.description.is_dynamic(*id)) {
            let handle = self.slots[id.index()].handle;
            self.rapier.wake_up(handle, true);
            self.awake.push(handle);
        }
    }
}
