//! Makes Rapier's bodies and colliders what the description says that they are.

use fogline_protocol::Motion;
use glam::Vec3;
use rapier3d::prelude::{LockedAxes, MassProperties, RigidBodyActivation, RigidBodyBuilder, RigidBodyType};

use super::{PhysicsSimulation, Slot};
use crate::{Blueprint, BodyKind, Shape, description::Entry, rapier_colliders, to_rapier};

fn body_type(entry: &Entry) -> RigidBodyType {
    match entry.kind {
        BodyKind::Dynamic => RigidBodyType::Dynamic,
        BodyKind::Kinematic if entry.drive.is_some() => RigidBodyType::KinematicVelocityBased,
        BodyKind::Kinematic => RigidBodyType::KinematicPositionBased,
        BodyKind::Static => RigidBodyType::Fixed,
    }
}

impl PhysicsSimulation {
    /// Adds a body with no collider. `placed` is its position in the game's space.
    pub(super) fn insert_body(&mut self, entry: &Entry, placed: Vec3, motion: Motion) {
        let id = entry.id;
        let is_dynamic = entry.kind == BodyKind::Dynamic;
        let is_asleep = is_dynamic && motion.is_at_rest() && entry.body.can_sleep;
        let rigid = RigidBodyBuilder::new(body_type(entry))
            .pose(to_rapier(motion.pose))
            .linvel(if is_dynamic { motion.linear_velocity } else { Vec3::ZERO })
            .angvel(if is_dynamic { motion.angular_velocity } else { Vec3::ZERO })
            .allow_fast_rotation(true)
            .sleeping(is_asleep)
            .user_data(id.to_bits().into());
        let handle = self.rapier.insert_body(rigid);
        if self.slots.len() <= id.index() {
            self.slots.resize(id.index() + 1, Slot::default());
        }
        self.slots[id.index()] = Slot { handle, placed, ..Slot::default() };
        self.configure_body(entry);
        self.awake.push(handle);
        self.forecast.on_placed(handle);
        if is_asleep {
            self.new_sleepers.add(handle);
        }
    }

    /// Sets all of a body but its colliders and its motion. It wakes nothing.
    pub(super) fn configure_body(&mut self, entry: &Entry) {
        let blueprint = &entry.body;
        let is_dynamic = entry.kind == BodyKind::Dynamic;
        let slot = &mut self.slots[entry.id.index()];
        // Finding what is inside a level takes a while, and only a dynamic one needs it.
        slot.inner_sphere =
            (is_dynamic || blueprint.levels().next().is_none()).then(|| blueprint.inner_sphere()).flatten();
        slot.bulk = None;
        let body = &mut self.rapier.bodies[slot.handle];
        body.set_body_type(body_type(entry), false);
        let mass = match entry.kind {
            BodyKind::Dynamic => blueprint.rapier_mass(),
            // Rapier turns a body about its centre of mass, and a kinematic one must turn about its origin.
            BodyKind::Kinematic => MassProperties::new(Vec3::ZERO, 1.0, Vec3::ONE),
            BodyKind::Static => MassProperties::default(),
        };
        body.set_additional_mass_properties(mass, false);
        // An impulse can come before the next step, which is when Rapier would work the mass out.
        body.recompute_mass_properties_from_colliders(&self.rapier.colliders);
        body.set_linear_damping(if is_dynamic { blueprint.linear_damping } else { 0.0 });
        body.set_angular_damping(if is_dynamic { blueprint.angular_damping } else { 0.0 });
        body.set_locked_axes(LockedAxes::from_bits_truncate(blueprint.locked.0 as u8), false);
        body.set_gravity_scale(blueprint.gravity_scale, false);
        body.set_additional_solver_iterations(blueprint.extra_substeps as usize);
        body.enable_ccd(blueprint.ccd);
        let thresholds = if blueprint.can_sleep {
            RigidBodyActivation::active()
        } else {
            RigidBodyActivation::cannot_sleep()
        };
        body.activation_mut().normalized_linear_threshold = thresholds.normalized_linear_threshold;
        body.activation_mut().angular_threshold = thresholds.angular_threshold;
        entry.lasting.set_on(body);
        if let Some([linear, angular]) = entry.drive {
            body.set_linvel(linear, false);
            body.set_angvel(angular, false);
        }
        if blueprint.ccd && entry.kind != BodyKind::Static {
            self.ccd_bodies.insert(entry.id);
        } else {
            self.ccd_bodies.remove(&entry.id);
        }
        self.forecast.on_extra_substeps(blueprint.extra_substeps);
    }

    /// Gives a body its colliders. Those of `old` are changed in place, so that their contacts carry on, up to the first
    /// whose geometry has changed. Rapier would keep that one's old contact points for as long as it stood still.
    pub(super) fn set_colliders(&mut self, entry: &Entry, old: Option<&Blueprint>) {
        let handle = self.slots[entry.id.index()].handle;
        let existing = self.rapier.bodies[handle].colliders().to_vec();
        let pairs = old.into_iter().flat_map(|old| old.colliders()).zip(entry.body.colliders());
        let kept: Vec<_> = pairs
            .take_while(|(old, new)| old.shape == new.shape && old.offset == new.offset)
            .map(|(old, _)| old)
            .collect();
        for &replaced in existing.iter().skip(kept.len()).rev() {
            self.hooks.internal_edges.remove(replaced);
            self.rapier.remove_collider(replaced);
        }
        for (index, (collider, built)) in entry.body.colliders().zip(&*entry.body.built).enumerate() {
            let new = || rapier_colliders::build(entry.id, index, &collider, built);
            match kept.get(index) {
                Some(old) if *old == collider => {}
                Some(_) => self.rapier.colliders[existing[index]].copy_from(&new()),
                None => _ = self.rapier.insert_collider(new(), Some(handle)),
            }
        }
        self.rapier.bodies[handle].recompute_mass_properties_from_colliders(&self.rapier.colliders);
        self.touches.set_colliders(&self.rapier, entry.id, self.rapier.bodies[handle].colliders());
        self.update_internal_edges(entry);
    }

    /// Updates the index of ground pieces. Call it when a body has been placed, ended its moves or been changed.
    pub(super) fn update_internal_edges(&mut self, entry: &Entry) {
        let body = &self.rapier.bodies[self.slots[entry.id.index()].handle];
        let is_ground =
            !(body.is_dynamic() || entry.drive.is_some() || entry.is_ghost && body.is_kinematic());
        for (&handle, collider) in body.colliders().iter().zip(entry.body.colliders()) {
            if !is_ground || collider.sensor {
                self.hooks.internal_edges.remove(handle);
                continue;
            }
            let has_internal_edges = match &collider.shape {
                Shape::Compound(parts) => parts.len() > 1,
                Shape::Level(level) => level.has_irregular_edges(),
                _ => false,
            };
            let own = &self.rapier.colliders[handle];
            let bounds = own.shape().compute_aabb(&rapier_colliders::pose(own, body.position()));
            self.hooks.internal_edges.place(&mut self.rapier.colliders, handle, bounds, has_internal_edges);
        }
    }
}
