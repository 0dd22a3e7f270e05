//! A physics group, simulated by Rapier. This file, `bodies` and `joints` build it, `commands` changes it, `forecast`
//! bounds the work of its next step, and `step` takes that, with the `forces` of its fields and the `guidance` of a near
//! field.

mod bodies;
mod commands;
mod forces;
mod forecast;
mod guidance;
mod joints;
mod step;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use bytes::Bytes;
use fogline_protocol::{Malformed, Motion, ObjectId, Pose};
use fogline_simulation::{Assets, Effect, Simulation, Splittable};
use forecast::Forecast;
use glam::Vec3;
use guidance::Pull;
use rapier3d::prelude::{
    ContactModificationContext, ImpulseJointHandle, PhysicsHooks, PhysicsWorld, RigidBody, RigidBodyHandle,
    RigidBodyType,
};

use crate::{
    BodyKind, Command, Event, JointId, Level, PhysicsDescription, Shape,
    body::{MAX_SPEED, clamp_motion},
    checkpoint::{self, Precision},
    contacts::ContactReporter,
    description::Entry,
    field_forces::Bulk,
    internal_edges::InternalEdges,
    kinematic_path::{KinematicPath, time_left},
    origin::Origin,
    shape::InnerSphere,
    sleepers::NewSleepers,
    spin::FastSpins,
    touches::TouchReporter,
};

/// The memory of a body and of a joint, in the description and in Rapier.
const BODY_BYTES: usize = 2_100;
const JOINT_BYTES: usize = 1_400;
const TOUCH_BYTES: usize = 100;

/// Links one object to its body in Rapier.
#[derive(Debug, Clone, Copy, Default)]
struct Slot {
    handle: RigidBodyHandle,
    /// Where the game last put or sent the body. While the body is there, exactly this position is reported.
    placed: Vec3,
    /// The largest ball inside the body, with the index of the collider that it is in.
    inner_sphere: Option<(usize, InnerSphere)>,
    /// `None` until a fluid needs it.
    bulk: Option<Bulk>,
}

/// What changes Rapier's contacts before they are solved.
#[derive(Default)]
struct Hooks {
    internal_edges: InternalEdges,
    spins: FastSpins,
}

impl PhysicsHooks for Hooks {
    fn modify_solver_contacts(&self, context: &mut ContactModificationContext) {
        self.internal_edges.modify_contacts(context);
        self.spins.modify_contacts(context);
    }
}

/// A description, with the Rapier world that simulates it.
pub struct PhysicsSimulation {
    description: PhysicsDescription,
    /// Rapier's world, whose positions are relative to `origin`.
    rapier: PhysicsWorld,
    origin: Origin,
    /// The slot of each body, by object index.
    slots: Vec<Slot>,
    joints: BTreeMap<JointId, ImpulseJointHandle>,
    /// The joints that a motor keeps moving.
    running_joints: BTreeSet<JointId>,
    /// The paths of the kinematic bodies that have moves left to make.
    paths: BTreeMap<ObjectId, KinematicPath>,
    /// The pulls on the bodies that the other side of a near field leads.
    pulls: BTreeMap<ObjectId, Pull>,
    ccd_bodies: BTreeSet<ObjectId>,
    /// The bodies that were awake after the last step, or have been woken since.
    awake: Vec<RigidBodyHandle>,
    new_sleepers: NewSleepers,
    hooks: Hooks,
    contacts: ContactReporter,
    touches: TouchReporter,
    /// Whether a command has come since the last step, or there has been no step.
    has_changed: bool,
    forecast: Forecast,
    spawned_since_step: usize,
    /// The steps to take before the origin may move again.
    origin_cooldown_steps: u32,
}

fn id_of(body: &RigidBody) -> ObjectId {
    ObjectId::from_bits(body.user_data as u64)
}

/// A body's motion, relative to the simulation's origin.
fn local_motion(body: &RigidBody) -> Motion {
    let pose = Pose::new(body.translation(), *body.rotation());
    let motion = Motion { pose, linear_velocity: body.linvel(), angular_velocity: body.angvel() };
    match body.body_type() {
        RigidBodyType::Dynamic if !body.is_sleeping() && body.is_enabled() => motion.awake(),
        _ if body.is_kinematic() && !body.is_sleeping() => motion,
        _ => Motion::at_rest(pose),
    }
}

impl PhysicsSimulation {
    /// Builds a simulation. `state` gives each body's motion, and the time left of its kinematic move.
    fn new(
        description: PhysicsDescription,
        state: impl Fn(&Entry) -> (Motion, Duration),
        tick_hz: u32,
    ) -> Self {
        let states: Vec<_> =
            description.entries().map(&state).map(|(motion, left)| (clamp_motion(motion), left)).collect();
        let dynamic = description.entries().zip(&states).filter(|(entry, _)| entry.kind == BodyKind::Dynamic);
        let origin = Origin::among(dynamic.map(|(_, (motion, _))| motion.pose.position).collect());
        let mut paths = BTreeMap::new();
        let step = 1.0 / tick_hz as f32;
        for (entry, (motion, left)) in description.entries().zip(&states) {
            if let Some((target, _)) = entry.target.filter(|(target, _)| *target != motion.pose) {
                paths.insert(entry.id, KinematicPath::direct(target, *left, step.into()));
            }
        }
        let local = |(motion, _): &(Motion, Duration)| {
            (motion.pose.position, Motion { pose: origin.to_local(motion.pose), ..*motion })
        };
        Self { paths, ..Self::build(description, origin, step, states.iter().map(local)) }
    }

    /// `motions` has, for each body, its position in the game's space and its motion relative to `origin`.
    fn build(
        description: PhysicsDescription,
        origin: Origin,
        step: f32,
        motions: impl Iterator<Item = (Vec3, Motion)>,
    ) -> Self {
        let mut simulation = Self {
            description: PhysicsDescription::default(),
            rapier: PhysicsWorld::default(),
            origin,
            slots: Vec::new(),
            joints: BTreeMap::new(),
            running_joints: BTreeSet::new(),
            paths: BTreeMap::new(),
            pulls: BTreeMap::new(),
            ccd_bodies: BTreeSet::new(),
            awake: Vec::new(),
            new_sleepers: NewSleepers::default(),
            hooks: Hooks::default(),
            contacts: ContactReporter::default(),
            touches: TouchReporter::default(),
            has_changed: true,
            forecast: Forecast::default(),
            spawned_since_step: 0,
            origin_cooldown_steps: 0,
        };
        simulation.rapier.gravity = description.gravity;
        simulation.rapier.integration_parameters.dt = step;
        description.solver.apply_to(&mut simulation.rapier.integration_parameters);
        // `MAX_SPEED` limits each axis, so a velocity's length can reach √3 times that.
        simulation.rapier.integration_parameters.normalized_max_linear_velocity = 2.0 * MAX_SPEED;
        for (entry, (placed, motion)) in description.entries().zip(motions) {
            simulation.insert_body(entry, placed, motion);
        }
        // To add a pair, Rapier searches all the pairs of its older collider. A floor must therefore be newer than what
        // is on it.
        let mut by_size: Vec<_> = description.entries().collect();
        by_size.sort_by(|a, b| a.body.reach.total_cmp(&b.body.reach));
        for entry in by_size {
            simulation.set_colliders(entry, None);
        }
        for (id, joint) in &description.joints {
            simulation.join(*id, joint);
        }
        Self { description, ..simulation }
    }

    /// Builds Rapier's world again, about `origin`.
    fn rebuild(&mut self, origin: Origin) {
        let carry_over = |entry: &Entry| {
            let body = &self.rapier.bodies[self.slots[entry.id.index()].handle];
            let placed = self.motion_of(body).pose.position;
            let mut motion = local_motion(body);
            // A moving body is shifted directly, since a trip through the game's space would lose precision.
            motion.pose.position = if motion.is_at_rest() {
                placed - origin.0
            } else {
                motion.pose.position + (self.origin.0 - origin.0)
            };
            (placed, motion)
        };
        let motions: Vec<_> = self.description.entries().map(carry_over).collect();
        let description = std::mem::take(&mut self.description);
        let paths = std::mem::take(&mut self.paths);
        let touches = std::mem::take(&mut self.touches.under_way);
        *self = Self { paths, ..Self::build(description, origin, self.step_seconds(), motions.into_iter()) };
        self.touches.under_way = touches;
    }

    fn step_seconds(&self) -> f32 {
        self.rapier.integration_parameters.dt
    }

    fn handle(&self, id: ObjectId) -> Option<RigidBodyHandle> {
        self.description.entry(id).ok().map(|_| self.slots[id.index()].handle)
    }

    /// A body's motion, in the game's space.
    fn motion_of(&self, body: &RigidBody) -> Motion {
        let mut motion = local_motion(body);
        let placed = self.slots[id_of(body).index()].placed;
        let position = &mut motion.pose.position;
        *position = if *position == placed - self.origin.0 { placed } else { *position + self.origin.0 };
        clamp_motion(motion)
    }

    fn body_or_ghost_motion(&self, id: ObjectId) -> Option<Motion> {
        self.handle(id).map(|handle| self.motion_of(&self.rapier.bodies[handle]))
    }

    pub(crate) fn write_checkpoint(&self, precision: Precision) -> Bytes {
        checkpoint::write(&self.description, precision, |entry| {
            let left = self.paths.get(&entry.id).map_or(0.0, KinematicPath::seconds_left);
            (self.body_or_ghost_motion(entry.id).unwrap_or_default(), Duration::from_secs_f64(left.max(0.0)))
        })
    }
}

impl Simulation for PhysicsSimulation {
    type Description = PhysicsDescription;
    const IS_PARALLEL: bool = true;

    fn resume(description: PhysicsDescription, motion: &dyn Fn(ObjectId) -> Motion, tick_hz: u32) -> Self {
        let state = |entry: &Entry| {
            let motion = if entry.is_ghost { entry.ghost_motion() } else { motion(entry.id) };
            (
                motion,
                entry.target.map(|(target, within)| time_left(motion, target, within)).unwrap_or_default(),
            )
        };
        Self::new(description, state, tick_hz)
    }

    fn load(bytes: Bytes, levels: &Assets<Level>, tick_hz: u32) -> Result<Self, Malformed> {
        let state = |entry: &Entry| (entry.body.start(), entry.target.unwrap_or_default().1);
        Ok(Self::new(checkpoint::read(bytes, levels)?, state, tick_hz))
    }

    fn checkpoint(&self) -> Option<Bytes> {
        Some(self.write_checkpoint(Precision::Rounded))
    }

    fn description(&self) -> &PhysicsDescription {
        &self.description
    }

    fn motion(&self, id: ObjectId) -> Option<Motion> {
        self.body_or_ghost_motion(id).filter(|_| !self.description.is_ghost(id))
    }

    fn apply(&mut self, command: &Command, effect: &mut dyn FnMut(Effect)) {
        self.apply_command(command, effect);
    }

    fn redo(&mut self, command: &Command, lacks: &dyn Fn(ObjectId) -> bool) {
        match *command {
            // The body's last sample may be from before the change, when it was at rest.
            Command::SetKind { id, .. } | Command::SetForce { id, .. } | Command::SetBody { id, .. }
                if lacks(id) =>
            {
                self.wake(id)
            }
            _ => self.apply_to_motion(command, lacks, &mut drop),
        }
    }

    fn held_bytes(&self) -> usize {
        self.slots.len() * BODY_BYTES
            + self.joints.len() * JOINT_BYTES
            + Shape::points_bytes(self.description.points)
            + self.touches.under_way.len() * TOUCH_BYTES
            + self.forecast.contact_bytes()
    }

    fn forecast(&mut self) -> Result<(), Malformed> {
        self.check_contacts()
    }

    fn is_asleep(&self) -> bool {
        let mut awake = self.awake.iter().filter_map(|handle| self.rapier.bodies.get(*handle));
        !self.has_changed
            && self.paths.is_empty()
            && self.pulls.is_empty()
            && self.running_joints.is_empty()
            && awake.all(|body| body.is_fixed() || body.is_sleeping())
    }

    fn step(&mut self, moved: &mut dyn FnMut(ObjectId, Motion), events: &mut Vec<Event>) {
        self.step_with(moved, events, &mut |step| step());
    }
}

impl fmt::Debug for PhysicsSimulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PhysicsSimulation").field("bodies", &self.rapier.bodies.len()).finish_non_exhaustive()
    }
}
