//! Reports the touches that begin and end, and the forces between colliders.

use std::collections::{BTreeMap, BTreeSet};

use fogline_protocol::ObjectId;
use glam::Vec3;
use rapier3d::{
    math::Pose,
    parry::{
        bounding_volume::BoundingVolume,
        query::{self, ShapeCastOptions},
    },
    prelude::{ActiveEvents, Collider, ColliderHandle, PhysicsWorld, QueryFilter},
};

use crate::{
    ContactForce, Event, PhysicsDescription, Touch, contacts::MAX_EVENTS_PER_STEP, rapier_colliders,
    tunnelling::StepStart,
};

/// What two colliders have pressed on each other with, so far in a step.
#[derive(Debug, Default)]
struct Impulses {
    sum: Vec3,
    magnitude: f32,
    /// The lower of the two colliders' force thresholds.
    threshold: f32,
}

#[derive(Debug, Default)]
pub(crate) struct TouchReporter {
    /// The colliders that ask for events, by body.
    reporters: BTreeMap<ObjectId, Vec<ColliderHandle>>,
    has_had_sensors: bool,
    /// The touches that have been reported as beginning, and not yet as ending.
    pub(crate) under_way: BTreeSet<Touch>,
    /// The touches of the current step.
    found: BTreeSet<Touch>,
    impulses: BTreeMap<Touch, Impulses>,
}

fn touch(a: &Collider, b: &Collider) -> Touch {
    Touch::new(rapier_colliders::name(a), rapier_colliders::name(b), a.is_sensor() || b.is_sensor())
}

/// Whether this part of a split group reports a touch. The other part sees it too, between a body and a ghost.
fn is_reported_here(description: &PhysicsDescription, touch: &Touch) -> bool {
    description.reporter(touch.bodies).is_some_and(|entry| !entry.is_ghost)
}

impl TouchReporter {
    /// Notes which of a body's colliders ask for events. A body that has been removed has none.
    pub(crate) fn set_colliders(&mut self, world: &PhysicsWorld, id: ObjectId, colliders: &[ColliderHandle]) {
        let asks = |handle: &ColliderHandle| !world.colliders[*handle].active_events().is_empty();
        let asking: Vec<_> = colliders.iter().copied().filter(asks).collect();
        self.has_had_sensors |= asking.iter().any(|handle| world.colliders[*handle].is_sensor());
        if asking.is_empty() {
            self.reporters.remove(&id);
        } else {
            self.reporters.insert(id, asking);
        }
    }

    /// Finds the touches of the step, or of the part of it, that Rapier has just taken.
    pub(crate) fn observe(&mut self, world: &PhysicsWorld, starts: &[StepStart]) {
        for &handle in self.reporters.values().flatten() {
            let events = world.colliders[handle].active_events();
            let overlaps =
                world.intersection_pairs_with(handle).filter(|(.., is_overlapping)| *is_overlapping);
            self.found.extend(overlaps.map(|(_, a, _, b, _)| touch(a, b)));
            for pair in world.contact_pairs_with(handle).filter(|pair| pair.has_any_active_contact()) {
                let [a, b] = [pair.collider1, pair.collider2].map(|handle| &world.colliders[handle]);
                let touch = touch(a, b);
                if events.contains(ActiveEvents::COLLISION_EVENTS) {
                    self.found.insert(touch);
                }
                // A pair whose colliders both ask for forces is counted from its first.
                let counter = if a.active_events().contains(ActiveEvents::CONTACT_FORCE_EVENTS) {
                    pair.collider1
                } else {
                    pair.collider2
                };
                let mut bodies =
                    [a, b].into_iter().filter_map(Collider::parent).map(|body| &world.bodies[body]);
                if handle == counter
                    && events.contains(ActiveEvents::CONTACT_FORCE_EVENTS)
                    && bodies.any(|body| body.is_dynamic() && !body.is_sleeping())
                {
                    let sign = if rapier_colliders::name(a).0 == touch.bodies[0] { 1.0 } else { -1.0 };
                    let impulses = self.impulses.entry(touch).or_default();
                    impulses.sum += pair.total_impulse() * sign;
                    impulses.magnitude += pair.total_impulse_magnitude();
                    impulses.threshold =
                        a.contact_force_event_threshold().min(b.contact_force_event_threshold());
                }
            }
        }
        if self.has_had_sensors {
            for start in starts {
                self.sweep(world, start);
            }
        }
    }

    /// Finds the sensors that a fast body has passed through within a step, and what a fast sensor has passed through.
    fn sweep(&mut self, world: &PhysicsWorld, start: &StepStart) {
        let body = &world.bodies[start.handle];
        let travel = body.translation() - start.pose.translation;
        let is_fast = |own: &&Collider| travel.length() > own.shape().ccd_thickness() / 2.0;
        for own in rapier_colliders::of(world, body).filter(is_fast) {
            let end = rapier_colliders::pose(own, body.position());
            let bounds = own.shape().compute_aabb(&end);
            let filter = QueryFilter::new().groups(own.collision_groups()).exclude_rigid_body(start.handle);
            for (_, other) in
                world.intersect_aabb_conservative(bounds.merged(&bounds.translated(-travel)), filter)
            {
                let other_body = other.parent().map(|handle| &world.bodies[handle]);
                let Some(other_body) = other_body.filter(|_| own.is_sensor() || other.is_sensor()) else {
                    continue;
                };
                let other_travel = other_body.linvel() * world.integration_parameters.dt;
                let other_end = rapier_colliders::pose(other, other_body.position());
                let hit = query::cast_shapes(
                    &(Pose::from_translation(-other_travel) * other_end),
                    other_travel,
                    other.shape(),
                    &(Pose::from_translation(-travel) * end),
                    travel,
                    own.shape(),
                    ShapeCastOptions::with_max_time_of_impact(1.0),
                );
                // Rapier itself finds a pair that overlapped when the step began.
                if matches!(hit, Ok(Some(hit)) if hit.time_of_impact > 0.0) {
                    self.found.insert(touch(own, other));
                }
            }
        }
    }

    /// Ends a step of `seconds`, and reports what has ended, what has begun, and the strongest forces.
    pub(crate) fn collect(
        &mut self,
        description: &PhysicsDescription,
        seconds: f32,
        events: &mut Vec<Event>,
    ) {
        let mut found = std::mem::take(&mut self.found);
        found.retain(|touch| is_reported_here(description, touch));
        events.extend(self.under_way.difference(&found).copied().map(Event::TouchEnded));
        events.extend(found.difference(&self.under_way).copied().map(Event::TouchBegan));
        self.under_way = found;

        let forces = std::mem::take(&mut self.impulses).into_iter().filter_map(|(touch, impulses)| {
            let force = ContactForce {
                touch,
                force: impulses.sum / seconds,
                magnitude: impulses.magnitude / seconds,
            };
            let is_finite = force.force.is_finite() && force.magnitude.is_finite();
            (is_finite && force.magnitude > impulses.threshold && is_reported_here(description, &touch))
                .then_some(force)
        });
        let mut forces: Vec<_> = forces.collect();
        forces.sort_by(|a, b| b.magnitude.total_cmp(&a.magnitude));
        events.extend(forces.into_iter().take(MAX_EVENTS_PER_STEP).map(Event::ContactForce));
    }
}
