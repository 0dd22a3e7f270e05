//! Carries out the SDK's orders, and makes the bodies that run elsewhere follow the stream.
//!
//! The game's Rapier has every body and joint already, and has done all that the game has. So an order counts only for
//! which bodies the step simulates, and for what a body has missed while it was not among them.

use bevy_rapier3d::rapier::dynamics::{LockedAxes, RigidBody};
use fogline_sdk::{BodyKind, Command, Motion, ObjectId, Order, PhysicsGroup};

use super::{
    Mirror, RapierWorld,
    body::{MirroredBody, Role, State},
};
use crate::convert::ToBevy;

/// Gives a body the motion that it has elsewhere. A kinematic one keeps the velocity that the game has set.
fn show(body: &mut RigidBody, motion: Motion) {
    body.set_position(motion.pose.to_bevy(), false);
    if body.is_dynamic() {
        body.set_linvel(motion.linear_velocity.to_bevy(), false);
        body.set_angvel(motion.angular_velocity.to_bevy(), false);
        if !motion.is_at_rest() {
            body.wake_up(true);
        } else if !body.is_enabled() {
            // One that is enabled sleeps only with its whole island.
            body.sleep();
        }
    }
}

impl Mirror {
    pub(super) fn take_orders(&mut self, physics: &mut PhysicsGroup, world: &mut RapierWorld<'_>) {
        while let Some(order) = physics.next_order() {
            match order {
                Order::Stop => {
                    self.touches.forget_reports();
                    for mirrored in self.bodies.values_mut() {
                        mirrored.ordered_kind = None;
                        mirrored.echoes = 0;
                    }
                }
                Order::Resume(snapshot) => {
                    for (id, body) in snapshot.bodies {
                        self.admit(world, id, body.kind, body.motion);
                    }
                }
                Order::Apply(Command::Spawn { id, body }) => self.admit(world, id, body.kind, body.motion),
                Order::Apply(command) => self.apply(world, &command),
                _ => {}
            }
        }
    }

    fn by_id(&mut self, id: ObjectId) -> Option<&mut MirroredBody> {
        self.bodies.get_mut(self.entities.get(&id)?)
    }

    fn admit(&mut self, world: &mut RapierWorld<'_>, id: ObjectId, kind: BodyKind, motion: Motion) {
        let Some(mirrored) = self.by_id(id) else { return };
        mirrored.ordered_kind = Some(kind);
        if let Some(body) = mirrored.source.body_mut(world).filter(|_| mirrored.role != Role::Live) {
            show(body, motion);
        }
    }

    fn apply(&mut self, world: &mut RapierWorld<'_>, command: &Command) {
        let (Command::Remove { id }
        | Command::SetKind { id, .. }
        | Command::SetVelocity { id, .. }
        | Command::Impulse { id, .. }
        | Command::AngularImpulse { id, .. }
        | Command::Teleport { id, .. }) = *command
        else {
            return;
        };
        let Some(mirrored) = self.by_id(id) else { return };
        let has_missed = mirrored.role != Role::Live;
        let body = mirrored.source.body_mut(world).filter(|body| body.is_dynamic());
        match (command, body) {
            (Command::Remove { .. }, _) => mirrored.ordered_kind = None,
            (Command::SetKind { kind, .. }, _) => mirrored.ordered_kind = Some(*kind),
            (Command::SetVelocity { .. }, _) if mirrored.echoes > 0 => mirrored.echoes -= 1,
            // This is how the near field draws a body after the worker's copy.
            (Command::SetVelocity { linear, angular, .. }, Some(body)) => {
                body.set_linvel(linear.to_bevy(), true);
                body.set_angvel(angular.to_bevy(), true);
                mirrored.left = State::of(body);
            }
            (Command::Impulse { impulse, .. }, Some(body)) if has_missed => {
                body.apply_impulse(impulse.to_bevy(), true)
            }
            (Command::AngularImpulse { impulse, .. }, Some(body)) if has_missed => {
                body.apply_torque_impulse(impulse.to_bevy(), true);
            }
            (Command::Teleport { pose, .. }, Some(body)) if has_missed => {
                body.set_position(pose.to_bevy(), true)
            }
            _ => {}
        }
    }

    /// Gives each body its role for the next step, and moves those that are not live to where they are on screen.
    pub(super) fn assign_roles(&mut self, physics: Option<&PhysicsGroup>, world: &mut RapierWorld<'_>) {
        for mirrored in self.bodies.values_mut().filter(|body| !body.is_positioned_by_game()) {
            let Some(id) = mirrored.id() else { continue };
            let role = match mirrored.ordered_kind {
                _ if !self.is_offloaded || mirrored.sent.is_controlled || mirrored.has_changed => Role::Live,
                Some(BodyKind::Dynamic) => Role::Live,
                Some(_) => Role::Ghost,
                None => Role::Parked,
            };
            let was_live = mirrored.role == Role::Live;
            mirrored.set_role(role, world);
            if was_live && role == Role::Live {
                continue;
            }
            let shown = physics.and_then(|physics| physics.motion(id)).filter(|_| role != Role::Live);
            let state = mirrored.source.state(world);
            if let Some(motion) = shown.filter(|motion| state.is_some_and(|state| state.motion() != *motion))
                && let Some(body) = mirrored.source.body_mut(world)
            {
                show(body, motion);
            }
            if let Some(state) = mirrored.source.state(world) {
                mirrored.has_moved |= state.pose != mirrored.left.pose;
                mirrored.left = state;
            }
        }
    }

    /// Removes the contacts of the bodies that have just been parked. The step would do that too, but with an event for
    /// each, though they go on elsewhere. A step must follow, since only that tells the broad phase.
    pub(super) fn unpair_parked(&mut self, world: &mut RapierWorld<'_>) {
        let mut colliders = Vec::new();
        for mirrored in self.bodies.values_mut().filter(|body| body.role == Role::Parked && body.has_pairs) {
            mirrored.has_pairs = false;
            colliders.extend(&mirrored.colliders);
        }
        let simulation = &mut *world.simulation;
        let islands = Some(&mut simulation.islands);
        simulation.narrow_phase.handle_user_changes(
            islands,
            &[],
            &colliders,
            world.colliders,
            world.bodies,
            &(),
        );
    }

    /// Locks the ghosts' axes for the step, so that they move as kinematic bodies do.
    pub(super) fn prepare_proxies(&mut self, world: &mut RapierWorld<'_>) {
        for mirrored in self.bodies.values_mut().filter(|body| body.role == Role::Ghost) {
            let Some(body) = mirrored.source.body_mut(world) else { continue };
            mirrored.own_axes = Some(body.locked_axes());
            body.set_locked_axes(LockedAxes::all(), false);
        }
    }

    pub(super) fn release_proxies(&mut self, world: &mut RapierWorld<'_>) {
        for mirrored in self.bodies.values_mut() {
            mirrored.is_joining &= !self.step.is_taken || mirrored.has_changed;
            if let Some(axes) = mirrored.own_axes.take()
                && let Some(body) = mirrored.source.body_mut(world)
            {
                body.set_locked_axes(axes, false);
            }
        }
    }
}
