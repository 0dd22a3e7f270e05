//! A scene, simulated by Rapier.

use std::{collections::BTreeMap, fmt, time::Duration};

use bytes::Bytes;
use fogline_protocol::{Malformed, Motion, ObjectId, Pose};
use glam::Vec3;
use rapier3d::prelude::{
    ColliderBuilder, GenericJointBuilder, Group, ImpulseJointHandle, InteractionGroups, InteractionTestMode,
    JointAxesMask, PhysicsWorld, RigidBody, RigidBodyBuilder, RigidBodyHandle, RigidBodyType,
};

use super::{
    Blueprint, BodyKind, Command, Event, Joint, JointId, JointKind, Scene, body::bounded, checkpoint,
    command::blast, contacts::Contacts, load, scene::Entry, to_rapier,
};
use crate::{Assets, Description, Divisible, Effect, Level, Simulation, crew};

/// In seconds. A step of no time at all makes Rapier's solver lose the contacts found in it.
const INSTANT: f32 = 1e-6;

/// Is given each of Rapier's own steps, and must run it.
type Engine<'a> = &'a mut dyn FnMut(&mut dyn FnMut());

pub struct World {
    scene: Scene,
    rapier: PhysicsWorld,
    /// By object index.
    handles: Vec<RigidBodyHandle>,
    joints: BTreeMap<JointId, ImpulseJointHandle>,
    /// Kinematic bodies on their way, with the steps that they have left.
    moves: BTreeMap<ObjectId, (Pose, u32)>,
    /// The bodies that were awake after the last step, or have been woken since.
    awake: Vec<RigidBodyHandle>,
    /// The bodies that have been added asleep since the last step.
    added_asleep: Vec<RigidBodyHandle>,
    contacts: Contacts,
}

fn body_type(kind: BodyKind) -> RigidBodyType {
    match kind {
        BodyKind::Dynamic => RigidBodyType::Dynamic,
        BodyKind::Kinematic => RigidBodyType::KinematicPositionBased,
        BodyKind::Static => RigidBodyType::Fixed,
    }
}

fn id_of(body: &RigidBody) -> ObjectId {
    ObjectId::from_bits(body.user_data as u64)
}

fn motion_of(body: &RigidBody) -> Motion {
    let pose = Pose::new(body.translation(), *body.rotation());
    let motion = Motion { pose, linear_velocity: body.linvel(), angular_velocity: body.angvel() };
    match body.body_type() {
        RigidBodyType::Dynamic if !body.is_sleeping() && body.is_enabled() => motion.awake(),
        RigidBodyType::KinematicPositionBased if !body.is_sleeping() => motion,
        _ => Motion::at_rest(pose),
    }
}

impl World {
    fn new(scene: Scene, motion: impl Fn(&Entry) -> Motion, tick_hz: u32) -> Self {
        let mut world = Self {
            scene: Scene::default(),
            rapier: PhysicsWorld::default(),
            handles: Vec::new(),
            joints: BTreeMap::new(),
            moves: BTreeMap::new(),
            awake: Vec::new(),
            added_asleep: Vec::new(),
            contacts: Contacts::default(),
        };
        world.rapier.gravity = scene.gravity;
        world.rapier.integration_parameters.dt = 1.0 / tick_hz as f32;
        for entry in scene.entries() {
            let motion = bounded(motion(entry));
            world.insert(entry.id, &entry.body, entry.kind, motion);
            if let Some((pose, within)) = entry.target.filter(|(pose, _)| *pose != motion.pose) {
                world.aim(entry.id, pose, within);
            }
        }
        scene.joints.iter().for_each(|(id, joint)| world.join(*id, joint));
        Self { scene, ..world }
    }

    fn handle(&self, id: ObjectId) -> Option<RigidBodyHandle> {
        self.scene.entry(id).ok().map(|_| self.handles[id.index()])
    }

    fn any_motion(&self, id: ObjectId) -> Option<Motion> {
        self.handle(id).map(|handle| bounded(motion_of(&self.rapier.bodies[handle])))
    }

    fn body(&mut self, id: ObjectId) -> Option<&mut RigidBody> {
        let handle = self.handle(id)?;
        self.awake.push(handle);
        self.rapier.bodies.get_mut(handle)
    }

    fn insert(&mut self, id: ObjectId, body: &Blueprint, kind: BodyKind, motion: Motion) {
        let is_dynamic = kind == BodyKind::Dynamic;
        let rigid = RigidBodyBuilder::new(body_type(kind))
            .pose(to_rapier(motion.pose))
            .linvel(if is_dynamic { motion.linear_velocity } else { Vec3::ZERO })
            .angvel(if is_dynamic { motion.angular_velocity } else { Vec3::ZERO })
            .linear_damping(body.linear_damping)
            .angular_damping(body.angular_damping)
            .ccd_enabled(body.ccd)
            .sleeping(is_dynamic && motion.is_at_rest())
            .user_data(id.to_bits().into());
        let [member, with] =
            [body.layers, body.collides_with].map(|layers| Group::from_bits_retain(layers.0));
        let collider = ColliderBuilder::new(body.solid.clone())
            .friction(body.friction)
            .restitution(body.restitution)
            .collision_groups(InteractionGroups::new(member, with, InteractionTestMode::And))
            .user_data(id.to_bits().into());
        let collider =
            if body.shape.level().is_some() { collider.density(0.0) } else { collider.mass(body.mass) };
        let (handle, _) = self.rapier.insert(rigid, collider);
        // An impulse can come before the first step, which is when Rapier would work the mass out.
        self.rapier.bodies[handle].recompute_mass_properties_from_colliders(&self.rapier.colliders);
        if self.handles.len() <= id.index() {
            self.handles.resize(id.index() + 1, RigidBodyHandle::invalid());
        }
        self.handles[id.index()] = handle;
        self.awake.push(handle);
        self.added_asleep.extend(self.rapier.bodies[handle].is_sleeping().then_some(handle));
    }

    fn join(&mut self, id: JointId, joint: &Joint) {
        let locked = match joint.kind {
            JointKind::Fixed => JointAxesMask::LOCKED_FIXED_AXES,
            JointKind::Ball => JointAxesMask::LOCKED_SPHERICAL_AXES,
            JointKind::Hinge => JointAxesMask::LOCKED_REVOLUTE_AXES,
        };
        let data = GenericJointBuilder::new(locked)
            .local_frame1(to_rapier(joint.frames[0]))
            .local_frame2(to_rapier(joint.frames[1]))
            .contacts_enabled(false);
        let data = if joint.can_break() { load::measurable(data) } else { data };
        let [a, b] = joint.bodies.map(|body| self.handles[body.index()]);
        // A structure that is built asleep stays so.
        self.joints.insert(id, self.rapier.impulse_joints.insert(a, b, data, false));
    }

    fn unjoin(&mut self, id: JointId) {
        if let Some(handle) = self.joints.remove(&id) {
            self.rapier.impulse_joints.remove(handle, true);
        }
    }

    fn aim(&mut self, id: ObjectId, pose: Pose, within: Duration) {
        let steps = (within.as_secs_f32() / self.rapier.integration_parameters.dt).round().max(1.0);
        self.moves.insert(id, (pose, steps as u32));
    }

    /// Wakes whatever touches a body that is about to leave.
    fn wake_neighbours(&mut self, id: ObjectId) {
        let Some(handle) = self.handle(id) else { return };
        let PhysicsWorld { bodies, colliders, narrow_phase, .. } = &self.rapier;
        let pairs = bodies[handle].colliders().iter().flat_map(|&own| narrow_phase.contact_pairs_with(own));
        let touching = pairs.flat_map(|pair| [pair.collider1, pair.collider2]);
        let neighbours: Vec<_> = touching.filter_map(|collider| colliders.get(collider)?.parent()).collect();
        neighbours.into_iter().for_each(|neighbour| self.rapier.wake_up(neighbour, true));
    }

    /// The part of a command that changes motion, for the objects that `wanted` accepts.
    fn disturb(
        &mut self,
        command: &Command,
        wanted: &dyn Fn(ObjectId) -> bool,
        effect: &mut dyn FnMut(Effect),
    ) {
        match *command {
            Command::Impulse { id, impulse, point } if wanted(id) => {
                let Some(body) = self.body(id).filter(|body| body.is_dynamic()) else { return };
                body.apply_impulse_at_point(impulse, point.unwrap_or(body.center_of_mass()), true);
                effect(Effect::Touched(id));
            }
            Command::RadialImpulse { centre, radius, impulse } => {
                let dynamic =
                    self.rapier.bodies.iter().map(|(_, body)| body).filter(|body| body.is_dynamic());
                let pushes: Vec<_> = dynamic
                    .filter_map(|body| {
                        Some((id_of(body), blast(centre, radius, impulse, body.translation())?))
                    })
                    .collect();
                for (id, impulse) in pushes {
                    self.disturb(&Command::Impulse { id, impulse, point: None }, wanted, effect);
                }
            }
            Command::SetVelocity { id, linear, angular } if wanted(id) => {
                let Some(body) = self.body(id).filter(|body| body.is_dynamic()) else { return };
                body.set_linvel(linear, true);
                body.set_angvel(angular, true);
                effect(Effect::Touched(id));
            }
            Command::Teleport { id, pose } if wanted(id) => {
                self.wake_neighbours(id);
                let Some(body) = self.body(id) else { return };
                body.set_enabled(true);
                body.set_position(to_rapier(pose), true);
                effect(Effect::Jumped(id));
            }
            _ => {}
        }
    }

    /// Sends the kinematic bodies on, for one of the `parts` of a step.
    fn advance_moves(&mut self, parts: usize, part: usize) {
        self.moves.retain(|id, (target, steps)| {
            let body = &mut self.rapier.bodies[self.handles[id.index()]];
            let left = *steps as usize * parts - part;
            let share = 1.0 / left as f32;
            let position = body.translation().lerp(target.position, share);
            let next = Pose::new(position, body.rotation().slerp(target.rotation.normalize(), share));
            body.set_next_kinematic_position(to_rapier(if left == 1 { *target } else { next }));
            *steps -= u32::from(part + 1 == parts);
            *steps > 0
        });
    }

    /// Rapier wakes a body when it first finds a contact, which would shake a sleeping stack at each
    /// hand-over. So the contacts of new sleepers are found in a step of an instant.
    fn settle_sleepers(&mut self) {
        let mut sleepers = std::mem::take(&mut self.added_asleep);
        sleepers.retain(|&handle| self.rapier.bodies.get(handle).is_some_and(RigidBody::is_sleeping));
        if sleepers.is_empty() {
            return;
        }
        let moving = self.rapier.bodies.iter().filter(|(_, body)| body.is_dynamic() && !body.is_sleeping());
        let moving: Vec<_> = moving.map(|(handle, body)| (handle, *body.vels())).collect();
        let dt = std::mem::replace(&mut self.rapier.integration_parameters.dt, INSTANT);
        crew::step(&mut self.rapier);
        self.rapier.integration_parameters.dt = dt;
        moving.into_iter().for_each(|(handle, vels)| self.rapier.bodies[handle].set_vels(vels, false));
        // Rapier itself must put them back to sleep, or its solver loses their contacts.
        for handle in sleepers {
            let activation = self.rapier.bodies[handle].activation_mut();
            activation.time_since_can_sleep = activation.time_until_sleep;
        }
    }

    /// Rapier lets a kinematic body sleep only at a velocity of exactly zero, which rounding denies to one that is turned.
    /// It would then keep all that touches it awake.
    fn rest_kinematics(&mut self) {
        for &handle in &self.awake {
            let is_rounding = |body: &RigidBody| {
                let speed = body.linvel().length() + body.angvel().length();
                body.is_kinematic() && speed > 0.0 && speed < 1e-4 && !self.moves.contains_key(&id_of(body))
            };
            if self.rapier.bodies.get(handle).is_some_and(is_rounding) {
                self.rapier.bodies[handle].sleep();
            }
        }
    }

    /// Steps Rapier. It keeps a joint's impulse only for its last substep, by when a blow has passed.
    /// So a world with joints that can break takes each substep as a step of its own, and adds them up.
    fn solve(&mut self, events: &mut Vec<Event>, engine: Engine<'_>) {
        let breakable = self.scene.joints.iter().filter(|(_, joint)| joint.can_break());
        let mut loads: Vec<_> =
            breakable.map(|(id, joint)| (*id, [joint.break_force, joint.break_torque], [0.0; 2])).collect();
        let whole = self.rapier.integration_parameters;
        let parts = if loads.is_empty() { 1 } else { whole.num_solver_iterations };
        let settings = &mut self.rapier.integration_parameters;
        (settings.dt, settings.num_solver_iterations) =
            (whole.dt / parts as f32, whole.num_solver_iterations / parts);
        for part in 0..parts {
            self.advance_moves(parts, part);
            engine(&mut || crew::step(&mut self.rapier));
            self.contacts.observe(&self.rapier, self.scene.contacts);
            for (id, _, mean) in &mut loads {
                let joint = self.joints.get(id).and_then(|handle| self.rapier.impulse_joints.get(*handle));
                let (force, torque) = joint.map(|joint| load::load(&self.rapier, joint)).unwrap_or_default();
                *mean = [mean[0] + force / parts as f32, mean[1] + torque / parts as f32];
            }
        }
        self.rapier.integration_parameters = whole;
        self.contacts.collect(&self.rapier, self.scene.contacts, events);
        loads.retain(|(_, limits, mean)| {
            limits.iter().zip(mean).any(|(most, load)| most.is_some_and(|most| *load > most))
        });
        for (id, ..) in loads {
            self.scene.unjoin(id);
            self.unjoin(id);
            events.push(Event::JointBroken(id));
        }
    }

    /// A step, for a caller that wants to time the engine's part in it.
    pub fn step_with(
        &mut self,
        moved: &mut dyn FnMut(ObjectId, Motion),
        events: &mut Vec<Event>,
        engine: Engine<'_>,
    ) {
        self.settle_sleepers();
        self.solve(events, engine);
        self.rest_kinematics();
        let was_awake = std::mem::replace(&mut self.awake, self.rapier.islands.active_bodies().collect());
        let bodies = &self.rapier.bodies;
        let stopped = was_awake.into_iter().filter_map(|handle| bodies.get(handle));
        let stopped = stopped.filter(|body| body.is_sleeping() || !body.is_enabled());
        for body in self.awake.iter().map(|&handle| &bodies[handle]).chain(stopped) {
            moved(id_of(body), bounded(motion_of(body)));
        }
    }
}

impl Simulation for World {
    type Description = Scene;
    const IS_PARALLEL: bool = true;

    fn resume(scene: Scene, motion: &dyn Fn(ObjectId) -> Motion, tick_hz: u32) -> Self {
        // A shadow is never on screen, so it starts where it was last sent.
        let cast =
            |entry: &Entry| Motion::at_rest(entry.target.map_or(entry.body.motion.pose, |(pose, _)| pose));
        Self::new(scene, |entry| if entry.is_shadow { cast(entry) } else { motion(entry.id) }, tick_hz)
    }

    fn load(bytes: Bytes, levels: &Assets<Level>, tick_hz: u32) -> Result<Self, Malformed> {
        Ok(Self::new(checkpoint::read(bytes, levels)?, |entry| entry.body.start(), tick_hz))
    }

    fn checkpoint(&self) -> Option<Bytes> {
        let step = Duration::from_secs_f32(self.rapier.integration_parameters.dt);
        Some(checkpoint::write(&self.scene, |id| {
            let left = self.moves.get(&id).map_or(0, |(_, steps)| *steps);
            (self.any_motion(id).unwrap_or_default(), Some(step * left))
        }))
    }

    fn description(&self) -> &Scene {
        &self.scene
    }

    fn motion(&self, id: ObjectId) -> Option<Motion> {
        self.any_motion(id).filter(|_| !self.scene.is_shadow(id))
    }

    fn apply(&mut self, command: &Command, effect: &mut dyn FnMut(Effect)) {
        match *command {
            Command::Spawn { id, ref body } => {
                self.insert(id, body, body.kind, body.start());
                effect(Effect::Jumped(id));
            }
            Command::Shadow { id, ref body } => {
                let kind = if body.kind == BodyKind::Static { BodyKind::Static } else { BodyKind::Kinematic };
                self.insert(id, body, kind, Motion::at_rest(body.motion.pose));
            }
            Command::Cast { ref poses, within } => {
                for &(id, pose) in poses {
                    if within.is_zero() {
                        self.moves.remove(&id);
                        self.disturb(&Command::Teleport { id, pose }, &|_| true, &mut drop);
                    } else {
                        self.aim(id, pose, within);
                    }
                }
            }
            Command::Remove { id } => {
                self.wake_neighbours(id);
                let joints = self.scene.entry(id).map(|entry| entry.joints.clone()).unwrap_or_default();
                joints.into_iter().for_each(|joint| self.unjoin(joint));
                self.moves.remove(&id);
                self.rapier.remove_body(self.handles[id.index()]);
                effect(Effect::Removed(id));
            }
            Command::Teleport { id, .. } => _ = self.moves.remove(&id),
            Command::MoveKinematic { id, pose, within } => self.aim(id, pose, within),
            Command::SetKind { id, kind } => {
                self.moves.remove(&id);
                if let Some(body) = self.body(id) {
                    body.set_body_type(body_type(kind), true);
                    body.set_next_kinematic_position(*body.position());
                }
                effect(Effect::Touched(id));
            }
            Command::Join { id, ref joint } => self.join(id, joint),
            Command::Unjoin { id } => self.unjoin(id),
            Command::SetGravity { gravity } if gravity != self.rapier.gravity => {
                self.rapier.gravity = gravity;
                self.rapier.bodies.iter_mut().for_each(|(_, body)| body.wake_up(true));
            }
            Command::ReportContacts { filter } if filter != self.scene.contacts => {
                self.contacts = Contacts::default()
            }
            _ => {}
        }
        self.scene.record(command);
        self.disturb(command, &|_| true, effect);
    }

    fn redo(&mut self, command: &Command, lacks: &dyn Fn(ObjectId) -> bool) {
        match *command {
            // Its last sample may be from before the switch, when it was at rest.
            Command::SetKind { id, .. } if lacks(id) => {
                self.body(id).into_iter().for_each(|body| body.wake_up(true))
            }
            _ => self.disturb(command, lacks, &mut drop),
        }
    }

    fn step(&mut self, moved: &mut dyn FnMut(ObjectId, Motion), events: &mut Vec<Event>) {
        self.step_with(moved, events, &mut |step| step());
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("World").field("bodies", &self.rapier.bodies.len()).finish_non_exhaustive()
    }
}
