//! Follows the bodies that the game adds, changes and despawns, and reports where they are.

use std::time::Duration;

use bevy::prelude::*;
use bevy_rapier3d::rapier::{
    dynamics::{RigidBody, RigidBodyType},
    geometry::Collider,
    pipeline::ActiveEvents,
};
use fogline_sdk::{Body, BodyKind, PhysicsGroup, Refused};

use super::{
    Mirror, RapierWorld,
    body::{MirroredBody, Role, Sent, Source, State},
    collider_entity,
    pushes::LEAP_METRES,
};
use crate::{
    LocalReason,
    convert::ToSdk,
    describe::{Parts, Structure},
};

/// A fixed collider that the game has moved faster than this, in metres a second, has been teleported.
const MAX_SCENERY_SPEED: f32 = 50.0;

impl Mirror {
    /// Finds the bodies that are gone, new or changed since the last step. `reweighed` have a new mass.
    pub(super) fn find_changes(
        &mut self,
        physics: &mut PhysicsGroup,
        world: &mut RapierWorld<'_>,
        reweighed: &[Entity],
    ) {
        let mut colliders = Vec::new();
        let mut changed = reweighed.to_vec();
        let mut gone = Vec::new();
        for (entity, mirrored) in &self.bodies {
            let body = mirrored.source.body(world);
            mirrored.source.find_colliders(body, world.colliders, &self.marks, &mut colliders);
            let is_there = match mirrored.source {
                Source::Body(_) => {
                    body.is_some_and(|body| body.is_enabled() || mirrored.role == Role::Parked)
                        && !self.marks.disabled_bodies.contains(entity)
                }
                Source::Collider(_) => colliders.iter().any(|(_, collider)| collider.parent().is_none()),
            };
            if !is_there {
                gone.push(*entity);
            } else if !mirrored.structure.matches(&Parts { body, colliders: &colliders })
                || mirrored.role == Role::Parked && body.is_some_and(RigidBody::is_enabled)
            {
                changed.push(*entity);
            }
        }
        for entity in gone {
            let Some(mirrored) = self.bodies.swap_remove(&entity) else { continue };
            mirrored.set_solver_groups(false, world);
            if let Some(id) = mirrored.id() {
                _ = physics.remove(id);
                self.entities.remove(&id);
            }
            if let Some(tree) = &mut self.query_tree {
                tree.remove(&mirrored.colliders);
            }
            // A collider that outlives a parked body would stay disabled, since it was its body that disabled it.
            for handle in mirrored.colliders.iter().filter(|_| mirrored.role == Role::Parked) {
                if let Some(collider) = world.colliders.get_mut(*handle).filter(|it| it.parent().is_none()) {
                    collider.set_enabled(false);
                    collider.set_enabled(!self.marks.disabled_colliders.contains(&collider_entity(collider)));
                }
            }
        }
        for entity in changed {
            if let Some(mirrored) = self.bodies.get_mut(&entity) {
                mirrored.has_changed = true;
                mirrored.set_role(Role::Live, world);
                // One that changes in every step never leaves the game, so its neighbours must not either.
                if mirrored.is_dynamic() {
                    mirrored.steering.count(self.now);
                }
            }
        }
        self.find_new(world);
    }

    fn find_new(&mut self, world: &RapierWorld<'_>) {
        let enabled = world.bodies.iter().filter(|(_, body)| body.is_enabled());
        let bodies = enabled.map(|(handle, body)| (body.user_data, Source::Body(handle)));
        let loose = world.colliders.iter_enabled().filter(|(_, collider)| collider.parent().is_none());
        let colliders = loose.map(|(handle, collider)| (collider.user_data, Source::Collider(handle)));
        self.has_strays = false;
        for (bits, source) in bodies.chain(colliders) {
            match Entity::try_from_bits(bits as u64) {
                Some(entity) => _ = self.bodies.entry(entity).or_insert_with(|| MirroredBody::new(source)),
                None => self.has_strays = true,
            }
        }
    }

    /// Describes the bodies that are new or changed.
    pub(super) fn describe_changes(&mut self, physics: &mut PhysicsGroup, world: &RapierWorld<'_>) {
        let mut colliders = Vec::new();
        for (&entity, mirrored) in &mut self.bodies {
            let is_controlled = mirrored.local_reason(entity, &self.marks, self.now).is_some();
            let is_static = mirrored.object.is_some_and(|(_, kind)| kind == BodyKind::Static);
            if mirrored.has_changed || is_controlled && is_static {
                let Some(state) = mirrored.source.state(world) else { continue };
                let body = mirrored.source.body(world);
                mirrored.source.find_colliders(body, world.colliders, &self.marks, &mut colliders);
                let parts = Parts { body, colliders: &colliders };
                if let Some(tree) = &mut self.query_tree {
                    tree.remove(&mirrored.colliders);
                }
                mirrored.take_structure(&parts);
                mirrored.left = state;
                if let Some(id) = mirrored.id() {
                    self.entities.remove(&id);
                }
                let described = parts.describe(&mut self.shapes);
                let is_marked = self.marks.kept_local.contains(&entity)
                    || self.marks.controlled.contains(&entity)
                    || mirrored.steering.is_steered(self.now)
                    || mirrored.joint_fault.is_some();
                mirrored.fault = described.and_then(|body| Ok(mirrored.put(physics, body, is_marked)?)).err();
                if mirrored.fault.is_some() {
                    let outcome = mirrored
                        .put(physics, parts.stand_in(Some(&mut self.shapes)), true)
                        .or_else(|_| mirrored.put(physics, parts.stand_in(None), true));
                    if let (Err(_), Some((id, _))) = (outcome, mirrored.object) {
                        _ = physics.remove(id);
                        mirrored.object = None;
                    }
                }
                self.entities.extend(mirrored.id().map(|id| (id, entity)));
            }
        }
        self.shapes.forget_unused();
    }

    /// Tells the SDK which bodies must stay in the game.
    pub(super) fn sync_control(&mut self, physics: &mut PhysicsGroup) {
        for (&entity, mirrored) in &mut self.bodies {
            let is_controlled = mirrored.local_reason(entity, &self.marks, self.now).is_some();
            if let Some(id) = mirrored.id().filter(|_| is_controlled != mirrored.sent.is_controlled) {
                _ = physics.set_controlled(id, is_controlled);
                mirrored.sent.is_controlled = is_controlled;
                // The moves that stood for a controlled body's velocity have replaced it.
                mirrored.sent.velocities = [Vec3::ZERO; 2];
            }
        }
    }

    /// Reports where the step has left each live body, and sends what lasts of the game's changes.
    pub(super) fn report(&mut self, physics: &mut PhysicsGroup, world: &RapierWorld<'_>) {
        for mirrored in self.bodies.values_mut() {
            let Some((id, kind)) = mirrored.object else { continue };
            let Some(mut state) = mirrored.source.state(world) else { continue };
            let has_moved = state.pose != mirrored.left.pose;
            if let Some(body) = mirrored.source.body(world) {
                mirrored.send_forces(physics, body);
            }
            if mirrored.is_positioned_by_game() {
                if has_moved {
                    mirrored.steering.count(self.now);
                }
                mirrored.send_pose(physics, &state, self.step.seconds);
                if mirrored.body_type == RigidBodyType::Fixed && kind == BodyKind::Kinematic && has_moved {
                    // The near field looks ahead by a body's velocity, which Rapier does not give a fixed one.
                    let travel = state.pose.translation - mirrored.left.pose.translation;
                    state.linear = (travel / self.step.seconds).clamp_length_max(MAX_SCENERY_SPEED);
                    state.is_asleep = false;
                }
            }
            if mirrored.role == Role::Live {
                if kind != BodyKind::Static {
                    // A body that the game's engine has not been ordered to have needs no report.
                    _ = physics.report_motion(id, state.motion());
                }
                mirrored.has_moved |= has_moved;
                mirrored.left = state;
            }
        }
    }
}

impl MirroredBody {
    fn take_structure(&mut self, parts: &Parts<'_>) {
        let has_events = |(_, collider): &(_, &Collider)| {
            collider.active_events().contains(ActiveEvents::COLLISION_EVENTS)
        };
        self.has_changed = false;
        self.has_moved = true;
        self.structure = Structure::of(parts);
        self.body_type = parts.body.map_or(RigidBodyType::Fixed, RigidBody::body_type);
        self.colliders = parts.colliders.iter().map(|(handle, _)| *handle).collect();
        self.has_collision_events = parts.colliders.iter().any(has_events);
    }

    /// Gives the group this description of the body. Only a body that can move can be controlled, so a fixed one that
    /// `is_controlled` becomes kinematic there.
    fn put(
        &mut self,
        physics: &mut PhysicsGroup,
        mut body: Body,
        is_controlled: bool,
    ) -> Result<(), Refused> {
        let kind = match self.body_type {
            RigidBodyType::Dynamic => BodyKind::Dynamic,
            RigidBodyType::Fixed if !is_controlled => BodyKind::Static,
            _ => BodyKind::Kinematic,
        };
        body.kind = kind;
        body.motion = self.left.motion();
        body.asleep = self.left.is_asleep && kind == BodyKind::Dynamic;
        let must_respawn = std::mem::take(&mut self.must_respawn);
        let must_resend_velocity = std::mem::take(&mut self.must_resend_velocity);
        match self.object {
            Some((id, old)) if !must_respawn && (old == BodyKind::Static) == (kind == BodyKind::Static) => {
                physics.set_body(id, body)?;
                if old != kind {
                    physics.set_kind(id, kind)?;
                    self.sent.velocities = [Vec3::ZERO; 2];
                }
                // The game may have thrown the body as it let go of it, or as it unlocked it.
                if (old != kind || must_resend_velocity)
                    && kind == BodyKind::Dynamic
                    && physics.is_simulated_elsewhere()
                {
                    physics.teleport(id, self.left.pose.to_sdk())?;
                    physics.set_velocity(id, self.left.linear.to_sdk(), self.left.angular.to_sdk())?;
                    self.echoes += 1;
                }
                self.object = Some((id, kind));
            }
            old => {
                self.object = Some((physics.spawn(body)?, kind));
                self.ordered_kind = None;
                self.sent = Sent { pose: self.left.pose, ..Sent::default() };
                if let Some((old, _)) = old {
                    physics.remove(old)?;
                }
            }
        }
        Ok(())
    }

    fn send_forces(&mut self, physics: &mut PhysicsGroup, body: &RigidBody) {
        let Some(id) = self.id() else { return };
        let [force, torque] = [body.user_force(), body.user_torque()];
        let [linear, angular] = [body.linvel(), body.angvel()];
        let mut outcome = Ok(());
        if self.is_dynamic() && self.sent.force_and_torque != [force, torque] {
            self.sent.force_and_torque = [force, torque];
            outcome = physics.set_force(id, force.to_sdk(), torque.to_sdk());
        } else if self.body_type == RigidBodyType::KinematicVelocityBased
            && !self.sent.is_controlled
            && self.sent.velocities != [linear, angular]
        {
            self.sent.velocities = [linear, angular];
            outcome = physics.set_velocity(id, linear.to_sdk(), angular.to_sdk());
        }
        self.keep_if_refused(outcome);
    }

    /// Sends the pose that the game has given the body. The near field sends a controlled body's by itself, unless
    /// that has leapt.
    fn send_pose(&mut self, physics: &mut PhysicsGroup, state: &State, seconds: f32) {
        let has_leapt = state.pose.translation.distance(self.left.pose.translation) > LEAP_METRES;
        let is_swept = physics.is_simulated_elsewhere() && !has_leapt;
        let Some(id) = self.id().filter(|_| self.sent.pose != state.pose) else { return };
        if is_swept && self.sent.is_controlled {
            return;
        }
        self.sent.pose = state.pose;
        let outcome = if is_swept && self.body_type == RigidBodyType::KinematicPositionBased {
            physics.move_kinematic(
                id,
                state.pose.to_sdk(),
                Duration::try_from_secs_f32(seconds).unwrap_or_default(),
            )
        } else {
            physics.teleport(id, state.pose.to_sdk())
        };
        self.keep_if_refused(outcome);
    }

    /// Keeps a body in the game if the SDK would not do to it what the game has done.
    pub(super) fn keep_if_refused(&mut self, outcome: Result<(), Refused>) {
        if let Err(refused) = outcome {
            self.fault = Some(LocalReason::from(refused));
        }
    }
}
