//! Turns what the game has done to its bodies' motions into commands.

use bevy::prelude::*;
use bevy_rapier3d::{
    prelude::Velocity,
    rapier::dynamics::{RigidBody, RigidBodyType},
};
use fogline_sdk::{ObjectId, PhysicsGroup, Refused};

use super::{
    Mirror, RapierWorld,
    body::{MirroredBody, Role, State},
};
use crate::convert::ToSdk;

/// The near field follows a controlled body by itself, unless the game has put it this many metres away.
pub(super) const LEAP_METRES: f32 = 1.0;

impl Mirror {
    /// `set_velocity` gives an entity's `Velocity`, which tells a velocity that was set from one that an impulse has changed.
    pub(super) fn send_pushes(
        &mut self,
        physics: &mut PhysicsGroup,
        world: &mut RapierWorld<'_>,
        set_velocity: &dyn Fn(Entity) -> Option<Velocity>,
    ) {
        let is_elsewhere = physics.is_simulated_elsewhere();
        for (&entity, mirrored) in self.bodies.iter_mut().filter(|(_, body)| !body.is_positioned_by_game()) {
            let (Some(id), Some(body)) = (mirrored.id(), mirrored.source.body(world)) else { continue };
            let state = State::of(body);
            let left = mirrored.left;
            if mirrored.role == Role::Parked && mirrored.is_dynamic() && state.is_asleep != left.is_asleep {
                if state.is_asleep {
                    mirrored.must_respawn = true;
                    mirrored.has_changed = true;
                    mirrored.set_role(Role::Live, world);
                    continue;
                } else if (State { is_asleep: true, ..state }) == left {
                    // An awake body's motion always has a trace of velocity, and setting that wakes it.
                    let awake = state.motion();
                    _ = physics.set_velocity(id, awake.linear_velocity, awake.angular_velocity);
                }
            }
            let has_new_force = mirrored.sent.force_and_torque != [body.user_force(), body.user_torque()];
            if (state.pose, state.linear, state.angular) == (left.pose, left.linear, left.angular)
                && !has_new_force
            {
                continue;
            }
            // What pushes a body that is already near may be a character controller, and not the game's steering.
            if mirrored.role != Role::Live || mirrored.sent.is_controlled || !self.is_offloaded {
                mirrored.steering.count(self.now);
            }
            if is_elsewhere || mirrored.role != Role::Live {
                let is_set = set_velocity(entity)
                    .is_some_and(|set| (set.linear, set.angular) != (left.linear, left.angular));
                let outcome = mirrored.send_push(physics, id, body, is_set);
                mirrored.keep_if_refused(outcome);
                mirrored.must_resend_velocity |= mirrored.has_changed;
            }
        }
    }
}

impl MirroredBody {
    fn send_push(
        &mut self,
        physics: &mut PhysicsGroup,
        id: ObjectId,
        body: &RigidBody,
        is_set: bool,
    ) -> Result<(), Refused> {
        let state = State::of(body);
        let has_leapt = state.pose.translation.distance(self.left.pose.translation) > LEAP_METRES;
        if state.pose != self.left.pose && (has_leapt || !self.sent.is_controlled) {
            physics.teleport(id, state.pose.to_sdk())?;
        }
        if self.sent.is_controlled || self.body_type != RigidBodyType::Dynamic {
            return Ok(());
        }
        if is_set {
            self.echoes += u32::from(self.role == Role::Live);
            return physics.set_velocity(id, state.linear.to_sdk(), state.angular.to_sdk());
        }
        if state.linear != self.left.linear {
            physics.impulse(id, ((state.linear - self.left.linear) * body.mass()).to_sdk())?;
        }
        if state.angular != self.left.angular {
            let inertia = body.mass_properties().local_mprops.reconstruct_inertia_matrix();
            let rotation = state.pose.rotation;
            let impulse = rotation * (inertia * (rotation.inverse() * (state.angular - self.left.angular)));
            physics.angular_impulse(id, impulse.to_sdk())?;
        }
        Ok(())
    }
}
