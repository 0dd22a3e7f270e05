//! Bodies that turn too far in one step for Rapier's solver.
//!
//! The solver carries each contact round with its body, so a ball that rolls fast loses its ground and its speed. It
//! also turns a fast body less than it should. A ball, or a capsule or a cylinder that rolls, looks the same as it turns, so most of
//! its spin is hidden from the solver, and given to its contacts as the motion of their surface. The turn that is
//! missing is added after the step.

use std::collections::HashMap;

use glam::{Quat, Vec3};
use rapier3d::{
    math::Pose,
    prelude::{ActiveHooks, ContactModificationContext, PhysicsWorld, RigidBodyHandle},
};

use crate::{rapier_colliders::is_touching_anything, shape::unrounded};

/// The most radians that the solver turns a ball in one step.
const MAX_TURN: f32 = 0.3;

/// The bodies that spin fast in the step under way.
#[derive(Debug, Default)]
pub(crate) struct FastSpins {
    /// The part of each round body's spin that is hidden from the solver.
    hidden: HashMap<RigidBodyHandle, Vec3>,
    /// The fast bodies whose spin cannot be hidden.
    others: Vec<RigidBodyHandle>,
}

fn set_hook(world: &mut PhysicsWorld, body: RigidBodyHandle, hooks: ActiveHooks) {
    let collider = world.bodies[body].colliders()[0];
    world.colliders[collider].set_active_hooks(hooks);
}

impl FastSpins {
    /// Hides the excess spin of the round bodies among `awake`. Call it before a step.
    pub(crate) fn hide(&mut self, world: &mut PhysicsWorld, awake: impl Iterator<Item = RigidBodyHandle>) {
        let most = MAX_TURN / world.integration_parameters.dt;
        for handle in awake {
            let body = &world.bodies[handle];
            let spin = body.angvel();
            // A joint needs to see the whole turn.
            if !body.is_dynamic()
                || spin.length() <= most
                || world.impulse_joints_with(handle).next().is_some()
            {
                continue;
            }
            let collider = &world.colliders[body.colliders()[0]];
            let (shape, _) = unrounded(collider.shape());
            let is_balanced = body.colliders().len() == 1
                && body.local_center_of_mass() == Vec3::ZERO
                && collider.position_wrt_parent() == Some(&Pose::IDENTITY);
            let is_roller = shape.as_capsule().is_some() || shape.as_cylinder().is_some();
            let axis = *body.rotation() * Vec3::Y;
            let tumble = spin.reject_from_normalized(axis);
            let seen = if is_balanced && shape.as_ball().is_some() {
                spin.clamp_length_max(most)
            } else if is_balanced && is_roller && tumble.length() < most / 4.0 {
                tumble + (spin - tumble).clamp_length_max(most)
            } else {
                self.others.push(handle);
                continue;
            };
            world.bodies[handle].set_angvel(seen, false);
            set_hook(world, handle, ActiveHooks::MODIFY_SOLVER_CONTACTS);
            self.hidden.insert(handle, spin - seen);
        }
    }

    /// Gives the contacts of a ball the motion that its surface has from its hidden spin.
    pub(crate) fn modify_contacts(&self, context: &mut ContactModificationContext) {
        let bodies = context.bodies;
        let [first, second] = [context.rigid_body1, context.rigid_body2].map(|handle| {
            let handle = handle?;
            Some((*self.hidden.get(&handle)?, bodies[handle].center_of_mass()))
        });
        let Some(manifold) = context.rigid_mut() else { return };
        let surface = |ball: Option<(Vec3, Vec3)>, point: Vec3| {
            ball.map_or(Vec3::ZERO, |(spin, centre)| spin.cross(point - centre))
        };
        for contact in manifold.solver_contacts.iter_mut() {
            let point = contact.anchor1.midpoint(contact.anchor2);
            contact.tangent_velocity = surface(first, point) - surface(second, point);
        }
    }

    /// Gives back the hidden spin, and adds the turn that the solver missed. Call it after the step.
    pub(crate) fn restore(&mut self, world: &mut PhysicsWorld) {
        let seconds = world.integration_parameters.dt;
        let substeps = world.integration_parameters.num_solver_iterations as f32;
        for (handle, hidden) in self.hidden.drain() {
            set_hook(world, handle, ActiveHooks::empty());
            let body = &mut world.bodies[handle];
            body.set_rotation(
                (Quat::from_scaled_axis(hidden * seconds) * *body.rotation()).normalize(),
                false,
            );
            body.set_angvel(body.angvel() + hidden / (1.0 + seconds * body.angular_damping()), false);
        }
        for handle in self.others.drain(..) {
            let body = &world.bodies[handle];
            let spin = body.angvel();
            let centre = body.center_of_mass();
            // Each substep turns a body by twice the arc tangent of half of what it should.
            let due = spin.length() * seconds;
            let missing = due - 2.0 * substeps * (due / substeps / 2.0).atan();
            // A body that touches something is left alone, since turning it further could push it in.
            if missing > 0.01 * due && !is_touching_anything(world, body) {
                let turn = Quat::from_scaled_axis(spin.normalize() * missing);
                let body = &mut world.bodies[handle];
                body.set_translation(centre + turn * (body.translation() - centre), false);
                body.set_rotation((turn * *body.rotation()).normalize(), false);
            }
        }
    }
}
