//! A physics group that the game's own engine simulates.
//!
//! [`ExternalEngine`] stands in for that engine as the group's simulation. It passes commands on as orders, and keeps
//! the motions that the game reports, from which it writes the same checkpoint as [`crate::PhysicsSimulation`].

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use bytes::Bytes;
use fogline_protocol::{Malformed, Motion, ObjectId, limits::MAX_PENDING_COMMANDS};
use fogline_simulation::{
    Assets, Description, Effect, MembershipChange, Refused, Simulation, Splittable,
    refused::{count, require},
};
use glam::Vec3;

use crate::Level;
use crate::{
    Body, BodyKind, Command, ContactFilter, Event, Joint, JointId, PhysicsDescription, Touch,
    body::{check_motion, clamp_motion},
    checkpoint::{self, Precision},
    command::radial_impulse_at,
    description::Entry,
    kinematic_path::time_left,
};

/// What a game's own engine must do next.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "games match on `Apply`, and take its command by value")]
pub enum Order {
    /// Build this world, and step it from now on. Its contact filter, its solver, its fields, its lasting forces and what
    /// its kinematic bodies are doing follow as `Apply`.
    Resume(Snapshot),
    /// Make this change before the next step.
    Apply(Command),
    /// Stop stepping, and drop the world. A worker has the group, or a `Resume` follows.
    Stop,
}

/// A whole group, as it is on screen.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Snapshot {
    /// The acceleration of gravity, in metres a second squared.
    pub gravity: Vec3,
    /// The bodies, each with its kind, motion and sleep as they are now.
    pub bodies: Vec<(ObjectId, Body)>,
    /// The joints that have not broken or been removed.
    pub joints: Vec<(JointId, Joint)>,
}

/// A simulation that takes no steps itself: it queues orders for the game's engine, and stores what that reports.
#[derive(Debug)]
pub struct ExternalEngine {
    description: PhysicsDescription,
    motions: BTreeMap<ObjectId, Motion>,
    orders: VecDeque<Order>,
    /// The touches that the game has reported since the last step.
    events: Vec<Event>,
    step_seconds: f32,
    /// The game has skipped reports, so `motions` are not fit for a checkpoint.
    pub is_stale: bool,
}

impl ExternalEngine {
    pub fn next_order(&mut self) -> Option<Order> {
        self.orders.pop_front()
    }

    /// Whether the engine has yet to take its first order, which is [`Order::Resume`].
    pub fn is_new(&self) -> bool {
        matches!(self.orders.front(), Some(Order::Resume(_)))
    }

    pub fn pending_orders(&self) -> usize {
        self.orders.len()
    }

    /// Stores the motion that the engine reports for a body.
    pub fn report(&mut self, id: ObjectId, motion: Motion) -> Result<(), Refused> {
        check_motion(&motion)?;
        *self.motions.get_mut(&id).ok_or(Refused::UnknownObject(id))? = motion;
        Ok(())
    }

    /// Takes the engine's report that a touch has begun or ended, which becomes an event of the next step.
    pub fn report_touch(&mut self, touch: Touch, is_touching: bool) -> Result<(), Refused> {
        count("touches reported in one step", self.events.len() + 1, MAX_PENDING_COMMANDS)?;
        require(
            !is_touching || self.description.has_colliders(&touch),
            "a touch names a collider that is not there",
        )?;
        self.events.push(if is_touching { Event::TouchBegan(touch) } else { Event::TouchEnded(touch) });
        Ok(())
    }

    fn forward(&mut self, command: &Command, wanted: &dyn Fn(ObjectId) -> bool) {
        let is_pushed =
            |id| wanted(id) && self.description.entry(id).is_ok_and(|entry| entry.kind == BodyKind::Dynamic);
        match *command {
            Command::RadialImpulse { centre, radius, impulse } => {
                let pushes =
                    self.motions.iter().filter(|(id, _)| is_pushed(**id)).filter_map(|(&id, motion)| {
                        let impulse = radial_impulse_at(centre, radius, impulse, motion.pose.position)?;
                        Some(Order::Apply(Command::Impulse { id, impulse, point: None }))
                    });
                self.orders.extend(pushes);
            }
            Command::Impulse { id, .. }
            | Command::AngularImpulse { id, .. }
            | Command::SetVelocity { id, .. }
                if !is_pushed(id) => {}
            Command::Teleport { id, pose } => {
                if let Some(motion) = self.motions.get_mut(&id).filter(|_| wanted(id)) {
                    motion.pose = pose;
                    self.orders.push_back(Order::Apply(command.clone()));
                }
            }
            Command::SpawnGhost { id, ref body } => {
                let kind = if body.kind == BodyKind::Static { body.kind } else { BodyKind::Kinematic };
                let body = body.copy(kind, body.motion, body.tag, false);
                self.orders.extend(body.map(|body| Order::Apply(Command::Spawn { id, body: body.into() })));
            }
            Command::GhostUpdate { ref poses, within } => {
                self.orders.extend(poses.iter().map(|&(id, pose)| match within {
                    Duration::ZERO => Order::Apply(Command::Teleport { id, pose }),
                    _ => Order::Apply(Command::MoveKinematic { id, pose, within }),
                }));
            }
            // Guides that lag were meant for a worker, which has since been lost.
            Command::Guide { ref guides, lag } => {
                let pulls = guides.iter().filter(|guide| lag.is_zero() && is_pushed(guide.id)).map(|guide| {
                    let [linear, angular] = guide.velocities(self.motions[&guide.id], self.step_seconds);
                    Order::Apply(Command::SetVelocity { id: guide.id, linear, angular })
                });
                self.orders.extend(pulls);
            }
            Command::TimedMove { id, pose, within, .. } => {
                self.orders.push_back(Order::Apply(Command::MoveKinematic { id, pose, within }));
            }
            _ => self.orders.push_back(Order::Apply(command.clone())),
        }
    }
}

impl Simulation for ExternalEngine {
    type Description = PhysicsDescription;
    const EXTERNAL: bool = true;

    fn resume(description: PhysicsDescription, motion: &dyn Fn(ObjectId) -> Motion, tick_hz: u32) -> Self {
        let motions: BTreeMap<_, _> =
            description.objects().map(|id| (id, clamp_motion(motion(id)))).collect();
        let bodies = description.entries().map(|entry| {
            let kind = entry.kind;
            let motion = motions[&entry.id];
            (entry.id, Body { kind, motion, asleep: motion.is_at_rest(), ..Body::clone(&entry.body) })
        });
        let joints = description.joints.iter().map(|(id, joint)| (*id, *joint)).collect();
        let snapshot = Snapshot { gravity: description.gravity, bodies: bodies.collect(), joints };
        let moves = description.entries().filter_map(|entry| {
            let (pose, within) = entry.target.filter(|(pose, _)| *pose != motions[&entry.id].pose)?;
            let within = time_left(motions[&entry.id], pose, within);
            Some(Order::Apply(Command::MoveKinematic { id: entry.id, pose, within }))
        });
        let filter = Some(description.contacts).filter(|filter| *filter != ContactFilter::default());
        let report = filter.map(|filter| Order::Apply(Command::ReportContacts { filter }));
        let settings = description.settings().map(Order::Apply);
        let orders =
            [Order::Resume(snapshot)].into_iter().chain(report).chain(moves).chain(settings).collect();
        Self {
            description,
            motions,
            orders,
            events: Vec::new(),
            step_seconds: 1.0 / tick_hz as f32,
            is_stale: false,
        }
    }

    fn load(bytes: Bytes, levels: &Assets<Level>, tick_hz: u32) -> Result<Self, Malformed> {
        let description = checkpoint::read(bytes, levels)?;
        Ok(Self::resume(description.clone(), &|id| checkpoint::motion(&description, id), tick_hz))
    }

    /// There is no checkpoint until the engine has taken every order, since its motions lag behind the description.
    fn checkpoint(&self) -> Option<Bytes> {
        let state = |entry: &Entry| {
            let motion = self.motions[&entry.id];
            (
                motion,
                entry.target.map(|(target, within)| time_left(motion, target, within)).unwrap_or_default(),
            )
        };
        (self.orders.is_empty() && !self.is_stale)
            .then(|| checkpoint::write(&self.description, Precision::Rounded, state))
    }

    fn description(&self) -> &PhysicsDescription {
        &self.description
    }

    fn motion(&self, id: ObjectId) -> Option<Motion> {
        self.motions.get(&id).copied().filter(|_| !self.description.is_ghost(id))
    }

    fn apply(&mut self, command: &Command, effect: &mut dyn FnMut(Effect)) {
        match (self.description.record(command), command) {
            (Some(MembershipChange::Added(id, motion)), _) => {
                self.motions.insert(id, motion);
                effect(Effect::Jumped(id));
            }
            (Some(MembershipChange::Removed(id)), _) => {
                self.motions.remove(&id);
                effect(Effect::Removed(id));
            }
            (None, &Command::Teleport { id, .. }) => effect(Effect::Jumped(id)),
            (None, &Command::SetBody { id, .. }) => effect(Effect::Changed(id)),
            (None, &Command::SetVelocity { id, .. }) if self.description.is_kinematic(id) => {
                return self.orders.push_back(Order::Apply(command.clone()));
            }
            (_, &Command::SpawnGhost { id, ref body }) => _ = self.motions.insert(id, body.start()),
            _ => {}
        }
        self.forward(command, &|_| true);
    }

    fn redo(&mut self, command: &Command, lacks: &dyn Fn(ObjectId) -> bool) {
        use Command::{AngularImpulse, Impulse, RadialImpulse, SetVelocity, Teleport};
        if matches!(
            command,
            Impulse { .. }
                | AngularImpulse { .. }
                | RadialImpulse { .. }
                | SetVelocity { .. }
                | Teleport { .. }
        ) {
            self.forward(command, lacks);
        }
    }

    fn step(&mut self, _: &mut dyn FnMut(ObjectId, Motion), events: &mut Vec<Event>) {
        events.append(&mut self.events);
    }
}
