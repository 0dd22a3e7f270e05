//! What each command does to Rapier's world.

use std::{sync::Arc, time::Duration};

use fogline_protocol::{Motion, ObjectId, Pose};
use fogline_simulation::{Description, Effect};
use rapier3d::{
    parry::bounding_volume::BoundingVolume,
    prelude::{PhysicsWorld, RigidBody},
};

use super::{PhysicsSimulation, id_of};
use crate::{
    Command, Joint, command::radial_impulse_at, contacts::ContactReporter, description::Entry,
    kinematic_path::KinematicPath, rapier_colliders, to_rapier, waking::CONTACT_MARGIN,
};

impl PhysicsSimulation {
    pub(super) fn apply_command(&mut self, command: &Command, effect: &mut dyn FnMut(Effect)) {
        let step = f64::from(self.step_seconds());
        self.has_changed = true;
        match *command {
            Command::GhostUpdate { ref poses, within } => {
                for &(id, pose) in poses {
                    if within.is_zero() {
                        self.paths.remove(&id);
                        self.teleport(id, pose);
                    } else {
                        self.move_kinematic(id, pose, within);
                    }
                }
            }
            Command::Remove { id } => {
                self.remove(id);
                effect(Effect::Removed(id));
            }
            Command::Guide { ref guides, lag } => self.set_guides(guides, lag, effect),
            Command::Teleport { id, .. } => {
                self.paths.remove(&id);
                self.pulls.remove(&id);
            }
            Command::MoveKinematic { id, pose, within } => self.move_kinematic(id, pose, within),
            Command::TimedMove { id, pose, timing, .. } => {
                self.slots[id.index()].placed = pose.position;
                let path = self.paths.entry(id).and_modify(|path| path.extend(pose, timing, step));
                path.or_insert_with(|| KinematicPath::timed(pose, timing));
            }
            Command::Join { id, ref joint } => {
                self.join(id, joint);
                self.touch_ends(joint, joint.has_motor(), effect);
            }
            Command::SetJoint { id, ref joint }
                if self.description.joint(id).is_some_and(|old| old != joint) =>
            {
                self.set_joint(id, joint);
                self.touch_ends(joint, true, effect);
            }
            Command::SetField { id, ref field } if self.description.field(id) != Some(field) => {
                for field in self.description.field(id).copied().into_iter().chain([*field]) {
                    self.wake_in(&field);
                }
            }
            Command::RemoveField { id } => {
                if let Some(field) = self.description.field(id).copied() {
                    self.wake_in(&field);
                }
            }
            Command::SetSolver { solver } => {
                solver.apply_to(&mut self.rapier.integration_parameters);
                if solver.contact_distance > self.description.solver.contact_distance {
                    self.forecast.on_all_placed();
                }
            }
            Command::Unjoin { id } => self.unjoin(id),
            Command::SetGravity { gravity } if gravity != self.rapier.gravity => {
                self.rapier.gravity = gravity;
                for (_, body) in self.rapier.bodies.iter_mut() {
                    body.wake_up(true);
                }
            }
            Command::ReportContacts { filter } if filter != self.description.contacts => {
                self.contacts = ContactReporter::default();
            }
            _ => {}
        }
        let before = self.entry_to_be_changed(command);
        self.description.record(command);
        if let Some(before) = before {
            self.follow_change(&before, effect);
        }
        match *command {
            Command::Spawn { id, ref body } => {
                self.spawn(id, body.start());
                effect(Effect::Jumped(id));
            }
            Command::SpawnGhost { id, ref body } => self.spawn(id, Motion::at_rest(body.motion.pose)),
            _ => self.apply_to_motion(command, &|_| true, effect),
        }
    }

    /// The entry of the body whose kind, drive, lasting force or blueprint a command sets.
    fn entry_to_be_changed(&self, command: &Command) -> Option<Entry> {
        let entry = |id| self.description.entry(id).ok();
        match *command {
            Command::SetKind { id, .. } | Command::SetBody { id, .. } => entry(id),
            Command::SetForce { id, force, torque } => {
                entry(id).filter(|entry| (entry.lasting.force, entry.lasting.torque) != (force, torque))
            }
            Command::SetVelocity { id, .. } => entry(id).filter(|_| self.description.is_kinematic(id)),
            Command::MoveKinematic { id, .. } | Command::TimedMove { id, .. } => {
                entry(id).filter(|entry| entry.drive.is_some())
            }
            _ => None,
        }
        .cloned()
    }

    /// Makes Rapier's body follow a change to its entry, which was `before`.
    fn follow_change(&mut self, before: &Entry, effect: &mut dyn FnMut(Effect)) {
        let id = before.id;
        let Ok(entry) = self.description.entry(id).cloned() else { return };
        let handle = self.slots[id.index()].handle;
        let is_new_blueprint = !Arc::ptr_eq(&before.body, &entry.body);
        let old_centre = self.rapier.bodies[handle].center_of_mass();
        if entry.target.is_none() {
            self.paths.remove(&id);
        }
        if is_new_blueprint {
            self.wake_neighbours(id);
        }
        self.configure_body(&entry);
        if is_new_blueprint {
            self.set_colliders(&entry, Some(&before.body));
            self.wake_neighbours(id);
        } else {
            self.update_internal_edges(&entry);
        }
        if is_new_blueprint || entry.kind != before.kind {
            self.forecast.on_placed(handle);
        }
        self.wake(id);
        let body = &mut self.rapier.bodies[handle];
        body.set_next_kinematic_position(*body.position());
        if body.is_dynamic() {
            // Rapier's velocity is that of the centre of mass, which may have moved.
            body.set_linvel(body.linvel() + body.angvel().cross(body.center_of_mass() - old_centre), false);
        }
        effect(if is_new_blueprint { Effect::Changed(id) } else { Effect::Touched(id) });
    }

    fn touch_ends(&mut self, joint: &Joint, wakes: bool, effect: &mut dyn FnMut(Effect)) {
        for id in joint.bodies {
            if wakes {
                self.wake(id);
            }
            effect(Effect::Touched(id));
        }
    }

    /// Applies the part of a command that changes motion, to the objects that `wanted` accepts.
    pub(super) fn apply_to_motion(
        &mut self,
        command: &Command,
        wanted: &dyn Fn(ObjectId) -> bool,
        effect: &mut dyn FnMut(Effect),
    ) {
        let origin = self.origin.0;
        match *command {
            Command::Impulse { id, impulse, point } if wanted(id) => {
                let Some(body) = self.body(id).filter(|body| body.is_dynamic()) else { return };
                body.apply_impulse_at_point(
                    impulse,
                    point.map_or(body.center_of_mass(), |point| point - origin),
                    true,
                );
                effect(Effect::Touched(id));
            }
            Command::AngularImpulse { id, impulse } if wanted(id) => {
                let Some(body) = self.body(id).filter(|body| body.is_dynamic()) else { return };
                body.apply_torque_impulse(impulse, true);
                effect(Effect::Touched(id));
            }
            Command::RadialImpulse { centre, radius, impulse } => {
                let dynamic =
                    self.rapier.bodies.iter().map(|(_, body)| body).filter(|body| body.is_dynamic());
                let push = |body: &RigidBody| {
                    Some((
                        id_of(body),
                        radial_impulse_at(centre - origin, radius, impulse, body.translation())?,
                    ))
                };
                let pushes: Vec<_> = dynamic.filter_map(push).collect();
                for (id, impulse) in pushes {
                    self.apply_to_motion(&Command::Impulse { id, impulse, point: None }, wanted, effect);
                }
            }
            Command::SetVelocity { id, linear, angular } if wanted(id) => {
                let Some(body) = self.body(id).filter(|body| body.is_dynamic()) else { return };
                body.set_linvel(linear, true);
                body.set_angvel(angular, true);
                effect(Effect::Touched(id));
            }
            Command::Teleport { id, pose } if wanted(id) && self.handle(id).is_some() => {
                self.teleport(id, pose);
                effect(Effect::Jumped(id));
            }
            _ => {}
        }
    }

    /// A body that is about to change, and so must be reported after the next step.
    fn body(&mut self, id: ObjectId) -> Option<&mut RigidBody> {
        let handle = self.handle(id)?;
        self.awake.push(handle);
        self.rapier.bodies.get_mut(handle)
    }

    pub(super) fn wake(&mut self, id: ObjectId) {
        if let Some(body) = self.body(id).filter(|body| !body.is_fixed()) {
            body.wake_up(true);
        }
    }

    pub(super) fn update_internal_edges_of(&mut self, id: ObjectId) {
        if let Ok(entry) = self.description.entry(id).cloned() {
            self.update_internal_edges(&entry);
        }
    }

    /// Adds a body that the description has just recorded.
    fn spawn(&mut self, id: ObjectId, motion: Motion) {
        let Ok(entry) = self.description.entry(id).cloned() else { return };
        self.insert_body(
            &entry,
            motion.pose.position,
            Motion { pose: self.origin.to_local(motion.pose), ..motion },
        );
        self.set_colliders(&entry, None);
        self.spawned_since_step += 1;
    }

    fn remove(&mut self, id: ObjectId) {
        self.wake_neighbours(id);
        for joint in self.description.entry(id).map(|entry| entry.joints.clone()).unwrap_or_default() {
            self.unjoin(joint);
        }
        self.paths.remove(&id);
        self.pulls.remove(&id);
        self.ccd_bodies.remove(&id);
        let handle = self.slots[id.index()].handle;
        for collider in self.rapier.bodies[handle].colliders() {
            self.hooks.internal_edges.remove(*collider);
        }
        self.touches.set_colliders(&self.rapier, id, &[]);
        self.rapier.remove_body(handle);
    }

    pub(super) fn teleport(&mut self, id: ObjectId, pose: Pose) {
        self.wake_neighbours(id);
        let local = self.origin.to_local(pose);
        let Some(body) = self.body(id) else { return };
        body.set_enabled(true);
        body.set_position(to_rapier(local), true);
        self.slots[id.index()].placed = pose.position;
        self.forecast.on_placed(self.slots[id.index()].handle);
        self.update_internal_edges_of(id);
    }

    fn move_kinematic(&mut self, id: ObjectId, target: Pose, within: Duration) {
        self.slots[id.index()].placed = target.position;
        self.paths.insert(id, KinematicPath::direct(target, within, self.step_seconds().into()));
    }

    /// Wakes whatever touches or hangs from a body that is about to leave, or that changes.
    fn wake_neighbours(&mut self, id: ObjectId) {
        let Some(handle) = self.handle(id) else { return };
        let PhysicsWorld { bodies, colliders, narrow_phase, impulse_joints, .. } = &self.rapier;
        let pairs = bodies[handle].colliders().iter().flat_map(|&own| narrow_phase.contact_pairs_with(own));
        let touching = pairs.flat_map(|pair| [pair.collider1, pair.collider2]);
        let mut neighbours: Vec<_> =
            touching.filter_map(|collider| colliders.get(collider)?.parent()).collect();
        neighbours.extend(impulse_joints.attached_joints(handle).flat_map(|(a, b, ..)| [a, b]));
        let region = rapier_colliders::bounds(&self.rapier, &bodies[handle]).loosened(CONTACT_MARGIN);
        neighbours.extend(self.new_sleepers.within(&self.rapier, &region));
        for neighbour in neighbours {
            self.rapier.wake_up(neighbour, true);
        }
    }
}
