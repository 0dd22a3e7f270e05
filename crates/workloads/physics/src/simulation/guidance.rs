//! Pulls bodies towards the motions that the other side of a near field has for them.

use std::time::Duration;

use fogline_protocol::Motion;
use fogline_simulation::Effect;
use glam::Vec3;
use rapier3d::prelude::{QueryFilter, Ray, RigidBodyHandle};

use super::{PhysicsSimulation, local_motion};
use crate::{Guide, Joint, rapier_colliders::is_touching_anything};

/// A pull ends after this many seconds, unless it is renewed.
const LIFETIME_SECONDS: f32 = 0.15;
/// A worker's body that is this many metres from its target is put there. The game does not show it meanwhile.
const MAX_PULL_METRES: f32 = 1.5;
/// A body is not woken for a target at rest that is within this many metres.
const REST_TOLERANCE_METRES: f32 = 0.02;

/// A guide whose target is kept up to the simulation's own time.
#[derive(Debug)]
pub(super) struct Pull {
    guide: Guide,
    /// The acceleration of the target, which is gravity's if the body is in the air.
    acceleration: Vec3,
    seconds_left: f32,
}

fn accelerated(motion: Motion, acceleration: Vec3, seconds: f32) -> Motion {
    let mut later = motion.after(seconds);
    later.pose.position += acceleration * (seconds * seconds / 2.0);
    later.linear_velocity += acceleration * seconds;
    later
}

impl PhysicsSimulation {
    pub(super) fn set_guides(&mut self, guides: &[Guide], lag: Duration, effect: &mut dyn FnMut(Effect)) {
        self.pulls.clear();
        for &guide in guides {
            let Some(handle) = self.handle(guide.id).filter(|_| self.description.is_dynamic(guide.id)) else {
                continue;
            };
            let body = &self.rapier.bodies[handle];
            let is_airborne = !guide.target.is_at_rest() && !is_touching_anything(&self.rapier, body);
            let acceleration = self.rapier.gravity * if is_airborne { body.gravity_scale() } else { 0.0 };
            let target = self.carried_forward(handle, guide.target, acceleration, lag.as_secs_f32());
            let gap = self.motion_of(body).pose.position.distance(target.pose.position);
            if guide.strength >= 1.0 || !lag.is_zero() && gap > MAX_PULL_METRES {
                self.teleport(guide.id, target.pose);
                self.rapier.bodies[handle].set_linvel(target.linear_velocity, true);
                self.rapier.bodies[handle].set_angvel(target.angular_velocity, true);
                effect(Effect::Jumped(guide.id));
            } else if body.is_sleeping() && (gap > REST_TOLERANCE_METRES || !target.is_at_rest()) {
                self.wake(guide.id);
            }
            let guide = Guide { target, ..guide };
            self.pulls.insert(guide.id, Pull { guide, acceleration, seconds_left: LIFETIME_SECONDS });
        }
    }

    /// Where a body with `motion` will be after `seconds`. It stops at any fixed body that is in its way.
    fn carried_forward(
        &self,
        handle: RigidBodyHandle,
        motion: Motion,
        acceleration: Vec3,
        seconds: f32,
    ) -> Motion {
        let mut later = accelerated(motion, acceleration, seconds);
        let (direction, length) = (later.pose.position - motion.pose.position).normalize_and_length();
        let body = &self.rapier.bodies[handle];
        let inner_sphere = self.slots[super::id_of(body).index()].inner_sphere;
        let Some((collider, sphere)) = inner_sphere.filter(|(_, sphere)| length > sphere.radius / 4.0) else {
            return later;
        };
        let groups = self.rapier.colliders[body.colliders()[collider]].collision_groups();
        let filter = QueryFilter::only_fixed().exclude_sensors().groups(groups);
        let centre = motion.pose.position - self.origin.0 + motion.pose.rotation * sphere.centre;
        let hit = self.rapier.cast_ray_and_get_normal(
            &Ray::new(centre, direction),
            length + sphere.radius,
            true,
            filter,
        );
        if let Some((_, hit)) = hit.filter(|(_, hit)| hit.time_of_impact > 0.0) {
            let inwards = hit.normal * hit.normal.dot(direction).signum();
            let depth = (length - hit.time_of_impact) * direction.dot(inwards) + sphere.radius;
            later.pose.position -= inwards * depth.max(0.0);
            later.linear_velocity -= inwards * later.linear_velocity.dot(inwards).max(0.0);
        }
        later
    }

    /// Applies the pulls for one of Rapier's steps.
    pub(super) fn pull_guided_bodies(&mut self) {
        let seconds = self.step_seconds();
        self.pulls.retain(|id, pull| {
            if !self.description.is_dynamic(*id) {
                return false;
            }
            let body = &mut self.rapier.bodies[self.slots[id.index()].handle];
            if !body.is_sleeping() {
                let mut motion = local_motion(body);
                motion.pose.position += self.origin.0;
                let [linear, angular] = pull.guide.velocities(motion, seconds);
                body.set_linvel(linear, false);
                body.set_angvel(angular, false);
            }
            pull.guide.target = accelerated(pull.guide.target, pull.acceleration, seconds);
            pull.seconds_left -= seconds;
            pull.seconds_left > 0.0
        });
    }

    /// Whether each dynamic body of a joint is being pulled. Its load here then means nothing, and it is for the other
    /// side to break it.
    pub(super) fn is_guided(&self, joint: &Joint) -> bool {
        joint.bodies.iter().all(|id| self.pulls.contains_key(id) || !self.description.is_dynamic(*id))
            && joint.bodies.iter().any(|id| self.pulls.contains_key(id))
    }
}
