//! Applies a group's fields to its bodies.

use rapier3d::{
    parry::bounding_volume::{Aabb, BoundingVolume},
    prelude::{RigidBody, RigidBodyHandle},
};

use super::{PhysicsSimulation, id_of};
use crate::{
    Blueprint, Field,
    field_forces::{Bulk, FieldStep, Wrench},
    origin::Origin,
    tunnelling::StepStart,
};

/// Whether a body is on a field's layers, and may reach into its region.
fn may_act(field: &Field, blueprint: &Blueprint, body: &RigidBody, origin: Origin) -> bool {
    let reach = Aabb::from_half_extents(body.translation() + origin.0, glam::Vec3::splat(blueprint.reach));
    body.is_dynamic()
        && field.region().intersects(&reach)
        && blueprint.built.iter().any(|collider| collider.layers.intersects(field.layers))
}

impl PhysicsSimulation {
    /// Adds the fields' forces to the bodies that are awake. Returns each body that has been given any, with the lasting
    /// force to put back after the step.
    pub(super) fn apply_fields(&mut self, starts: &[StepStart]) -> Vec<(RigidBodyHandle, Wrench)> {
        if self.description.fields.is_empty() {
            return Vec::new();
        }
        let step =
            FieldStep { seconds: self.step_seconds(), gravity: self.rapier.gravity, origin: self.origin };
        let mut forced = Vec::new();
        for &StepStart { handle, .. } in starts {
            let body = &self.rapier.bodies[handle];
            let Ok(entry) = self.description.entry(id_of(body)) else { continue };
            let bulk = &mut self.slots[entry.id.index()].bulk;
            let mut total = entry.lasting;
            for field in self
                .description
                .fields
                .values()
                .filter(|field| may_act(field, &entry.body, body, step.origin))
            {
                total += field.wrench(body, || *bulk.get_or_insert_with(|| Bulk::of(&entry.body)), step);
            }
            if total != entry.lasting && total.force.is_finite() && total.torque.is_finite() {
                total.set_on(&mut self.rapier.bodies[handle]);
                forced.push((handle, entry.lasting));
            }
        }
        forced
    }

    /// Wakes the bodies that a field acts on, when it is added, changed or removed.
    pub(super) fn wake_in(&mut self, field: &Field) {
        let entries = self.description.entries().filter(|entry| {
            may_act(field, &entry.body, &self.rapier.bodies[self.slots[entry.id.index()].handle], self.origin)
        });
        for id in entries.map(|entry| entry.id).collect::<Vec<_>>() {
            self.wake(id);
        }
    }
}
