//! The bodies, joints and settings of a physics group, without their motion.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use fogline_protocol::{
    AssetHash, CommandPrediction, GroupKind, Malformed, Motion, ObjectId, Pose, limits::MAX_GROUP_ASSET_BYTES,
};
use fogline_simulation::{
    Appearance, Asset, Assets, CommandTarget, Description, Disturbance, MembershipChange, PredictionContext,
    Refused, Slots, Splittable,
    refused::{self, MAX_METRES, MAX_MOVE_SECONDS, count, number, require, vector},
};
use glam::Vec3;

use crate::{
    Blueprint, Body, BodyKind, Command, ContactFilter, Event, Joint, JointId, Level,
    body::{DYNAMIC_LEVEL, check_velocities},
    wire,
};

const MAX_JOINTS: usize = 200_000;
/// The most hull points in a group. With the limits on bodies and joints, it keeps a checkpoint within one message.
const MAX_POINTS: usize = 4_000_000;
const MAX_IMPULSE: f32 = 1e12;
const MAX_TIMING_SECONDS: f32 = 60.0;

/// One body of a description.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub(crate) id: ObjectId,
    pub(crate) body: Arc<Blueprint>,
    pub(crate) kind: BodyKind,
    /// Where a kinematic body was last sent, and how long it was given.
    pub(crate) target: Option<(Pose, Duration)>,
    pub(crate) joints: Vec<JointId>,
    pub(crate) is_ghost: bool,
    /// How many bodies were spawned before this one.
    pub(crate) serial: u64,
}

impl Entry {
    pub(crate) fn collides_with(&self, other: &Self) -> bool {
        self.id != other.id
            && self.body.layers.intersects(other.body.collides_with)
            && other.body.layers.intersects(self.body.collides_with)
    }

    /// A motion at rest, at the body's last target or else where it was spawned. A ghost is never on screen, so this is
    /// all that is known of it.
    pub(crate) fn ghost_motion(&self) -> Motion {
        Motion::at_rest(self.target.map_or(self.body.motion.pose, |(pose, _)| pose))
    }
}

/// All that a physics group's commands have decided.
#[derive(Debug, Clone)]
pub struct PhysicsDescription {
    entries: Slots<Entry>,
    pub(crate) spawned: u64,
    pub(crate) points: usize,
    /// The levels in use, each with the number of bodies that use it.
    levels: HashMap<AssetHash, (Level, usize)>,
    pub(crate) joints: BTreeMap<JointId, Joint>,
    pub(crate) gravity: Vec3,
    pub(crate) contacts: ContactFilter,
}

impl Default for PhysicsDescription {
    fn default() -> Self {
        Self {
            entries: Slots::default(),
            spawned: 0,
            points: 0,
            levels: HashMap::new(),
            joints: BTreeMap::new(),
            gravity: Vec3::NEG_Y * 9.81,
            contacts: ContactFilter::default(),
        }
    }
}

impl PhysicsDescription {
    /// A body as it was spawned, and its kind now.
    pub fn body(&self, id: ObjectId) -> Option<(&Body, BodyKind)> {
        self.entry(id).ok().map(|entry| (&**entry.body, entry.kind))
    }

    pub fn joint(&self, id: JointId) -> Option<&Joint> {
        self.joints.get(&id)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().map(|(_, entry)| entry)
    }

    pub(crate) fn levels(&self) -> impl Iterator<Item = &Level> {
        self.levels.values().map(|(level, _)| level)
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn entry(&self, id: ObjectId) -> Result<&Entry, Refused> {
        self.entries.get(id)
    }

    pub(crate) fn is_dynamic(&self, id: ObjectId) -> bool {
        self.entry(id).is_ok_and(|entry| entry.kind == BodyKind::Dynamic)
    }

    fn change(&mut self, id: ObjectId, change: impl FnOnce(&mut Entry)) {
        if let Some(entry) = self.entries.get_mut(id) {
            change(entry);
        }
    }

    fn check_spawn(&self, id: ObjectId, body: &Body) -> Result<(), Refused> {
        self.entries.check_capacity(id)?;
        count("hull points in a group", self.points + body.shape.points(), MAX_POINTS)?;
        match body.shape.level() {
            Some(new) if !self.levels.contains_key(&new.hash()) => {
                let levels = self.levels().chain([new]);
                count(
                    "bytes of levels in a group",
                    levels.map(|level| level.bytes().len()).sum(),
                    MAX_GROUP_ASSET_BYTES,
                )
            }
            _ => Ok(()),
        }
    }

    fn spawn(&mut self, id: ObjectId, body: &Arc<Blueprint>, is_ghost: bool) {
        let kind = if is_ghost && body.kind == BodyKind::Dynamic { BodyKind::Kinematic } else { body.kind };
        let target = None;
        let joints = Vec::new();
        let serial = self.spawned;
        self.entries.insert(id, Entry { id, body: body.clone(), kind, target, joints, is_ghost, serial });
        self.spawned += 1;
        self.points += body.shape.points();
        if let Some(level) = body.shape.level() {
            self.levels.entry(level.hash()).or_insert_with(|| (level.clone(), 0)).1 += 1;
        }
    }

    fn remove(&mut self, id: ObjectId) {
        let Some(entry) = self.entries.remove(id) else { return };
        self.points -= entry.body.shape.points();
        for joint in entry.joints {
            self.unjoin(joint);
        }
        if let Some(hash) = entry.body.shape.level().map(Level::hash) {
            self.levels.entry(hash).and_modify(|(_, users)| *users -= 1);
            self.levels.retain(|_, (_, users)| *users > 0);
        }
    }

    pub(crate) fn unjoin(&mut self, id: JointId) {
        for body in self.joints.remove(&id).into_iter().flat_map(|joint| joint.bodies) {
            self.change(body, |entry| entry.joints.retain(|joint| *joint != id));
        }
    }
}

impl Description for PhysicsDescription {
    const KIND: GroupKind = GroupKind::Physics;
    type Command = Command;
    type Event = Event;
    type Asset = Level;

    fn check(&self, command: &Command) -> Result<(), Refused> {
        match *command {
            Command::Spawn { id, ref body } | Command::SpawnGhost { id, ref body } => {
                self.check_spawn(id, body)
            }
            Command::GhostUpdate { ref poses, within } => {
                number("a move's time in seconds", within.as_secs_f32(), 0.0..=MAX_MOVE_SECONDS)?;
                poses.iter().try_for_each(|(id, pose)| {
                    require(self.is_ghost(*id), "that is no shadow").and(refused::pose(pose))
                })
            }
            Command::Remove { id } => self.entry(id).map(drop),
            Command::Impulse { id, impulse, point } => {
                self.entry(id)?;
                vector("an impulse", impulse, MAX_IMPULSE)?;
                vector("an impulse's point", point.unwrap_or_default(), MAX_METRES)
            }
            Command::RadialImpulse { centre, radius, impulse } => {
                vector("a radial impulse's centre", centre, MAX_METRES)?;
                number("a radial impulse's radius", radius, 0.0..=MAX_METRES)?;
                number("an impulse", impulse, -MAX_IMPULSE..=MAX_IMPULSE)
            }
            Command::SetVelocity { id, linear, angular } => {
                require(
                    self.entry(id)?.kind == BodyKind::Dynamic,
                    "only a dynamic body's velocity can be set",
                )?;
                check_velocities(linear, angular)
            }
            Command::Teleport { id, ref pose } => self.entry(id).and_then(|_| refused::pose(pose)),
            Command::MoveKinematic { id, ref pose, within } => {
                require(self.entry(id)?.kind == BodyKind::Kinematic, "that body is not kinematic")?;
                number("a move's time in seconds", within.as_secs_f32(), 0.0..=MAX_MOVE_SECONDS)?;
                refused::pose(pose)
            }
            Command::TimedMove { id, pose, within, timing } => {
                let longest = timing.duration.max(timing.overlap).max(timing.wait);
                number("a move's timing in seconds", longest.as_secs_f32(), 0.0..=MAX_TIMING_SECONDS)?;
                self.check(&Command::MoveKinematic { id, pose, within })
            }
            Command::SetKind { id, kind } => {
                let entry = self.entry(id)?;
                let can_switch = entry.kind != BodyKind::Static && kind != BodyKind::Static;
                require(can_switch, "a body can switch only between dynamic and kinematic")?;
                require(kind != BodyKind::Dynamic || entry.body.shape.level().is_none(), DYNAMIC_LEVEL)
            }
            Command::Join { id, ref joint } => {
                joint.bodies.into_iter().try_for_each(|body| self.entry(body).map(drop))?;
                count("joints in a group", self.joints.len() + 1, MAX_JOINTS)?;
                require(!self.joints.contains_key(&id), "that joint id is in use")?;
                joint.check()
            }
            // The joint may have broken while the command was on its way.
            Command::Unjoin { .. } => Ok(()),
            Command::SetGravity { gravity } => vector("gravity", gravity, 1e4),
            Command::ReportContacts { filter } => {
                number("a contact's least impulse", filter.min_impulse, 0.0..=MAX_IMPULSE)
            }
        }
    }

    fn record(&mut self, command: &Command) -> Option<MembershipChange> {
        match *command {
            Command::Spawn { id, ref body } => {
                self.spawn(id, body, false);
                return Some(MembershipChange::Added(id, body.start()));
            }
            Command::SpawnGhost { id, ref body } => {
                self.spawn(id, body, true);
                return Some(MembershipChange::GhostAdded(id));
            }
            Command::GhostUpdate { ref poses, within } => {
                for &(id, pose) in poses {
                    self.change(id, |entry| entry.target = Some((pose, within)));
                }
            }
            Command::Remove { id } => {
                self.remove(id);
                return Some(MembershipChange::Removed(id));
            }
            Command::Teleport { id, .. } => self.change(id, |entry| entry.target = None),
            Command::MoveKinematic { id, pose, within } | Command::TimedMove { id, pose, within, .. } => {
                self.change(id, |entry| entry.target = Some((pose, within)));
            }
            Command::SetKind { id, kind } => {
                self.change(id, |entry| {
                    entry.kind = kind;
                    entry.target = None;
                });
            }
            Command::Join { id, joint } => {
                self.joints.insert(id, joint);
                for body in joint.bodies {
                    self.change(body, |entry| entry.joints.push(id));
                }
            }
            Command::Unjoin { id } => self.unjoin(id),
            Command::SetGravity { gravity } => self.gravity = gravity,
            Command::ReportContacts { filter } => self.contacts = filter,
            Command::Impulse { .. } | Command::RadialImpulse { .. } | Command::SetVelocity { .. } => {}
        }
        None
    }

    fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.entries().map(|entry| entry.id)
    }

    fn assets(&self) -> Vec<Level> {
        self.levels.values().map(|(level, _)| level.clone()).collect()
    }

    fn event_key(event: &Event) -> (u64, u64) {
        match event {
            Event::Contact(contact) => contact.bodies.map(ObjectId::to_bits).into(),
            Event::JointBroken(id) => (u64::MAX, id.0),
        }
    }

    fn echo(event: &Event) -> Option<Command> {
        match *event {
            Event::Contact(_) => None,
            Event::JointBroken(id) => Some(Command::Unjoin { id }),
        }
    }

    fn placed_objects(command: &Command) -> Vec<ObjectId> {
        match *command {
            Command::Spawn { id, .. } | Command::SpawnGhost { id, .. } | Command::Teleport { id, .. } => {
                vec![id]
            }
            Command::MoveKinematic { id, within, .. } | Command::TimedMove { id, within, .. }
                if within.is_zero() =>
            {
                vec![id]
            }
            Command::GhostUpdate { ref poses, .. } => poses.iter().map(|(id, _)| *id).collect(),
            _ => Vec::new(),
        }
    }

    fn gravity(&self) -> Vec3 {
        self.gravity
    }

    fn reach_of(&self, id: ObjectId) -> f32 {
        self.entry(id).map_or(1.0, |entry| entry.body.reach)
    }

    fn appearance(&self, id: ObjectId) -> Option<Appearance<Level>> {
        let body = self.entry(id).ok()?.body.clone();
        let asset = body.shape.level().cloned();
        Some(Appearance { spawn: Self::encode_command(&Command::Spawn { id, body }), asset })
    }

    fn predicted_object(command: &Command) -> Option<ObjectId> {
        match *command {
            Command::Spawn { id, .. }
            | Command::Remove { id }
            | Command::Impulse { id, .. }
            | Command::SetVelocity { id, .. }
            | Command::Teleport { id, .. } => Some(id),
            _ => None,
        }
    }

    fn predict(
        &self,
        commands: &[&Command],
        context: &PredictionContext<'_, Self>,
    ) -> Vec<(usize, CommandPrediction)> {
        self.predictions(commands, context)
    }

    fn constrain(
        &self,
        doubtful: &[ObjectId],
        motion: &dyn Fn(ObjectId) -> Option<Motion>,
        max_queries: usize,
    ) -> Vec<(ObjectId, Vec3)> {
        self.project(doubtful, motion, max_queries)
    }

    fn disturbs(&self, command: &Command, shown: &dyn Fn(ObjectId) -> Option<Motion>) -> Vec<Disturbance> {
        self.disturbances(command, shown)
    }

    fn may_have_woken(
        &self,
        disturbances: &[Disturbance],
        motion: &dyn Fn(ObjectId) -> Motion,
    ) -> Vec<ObjectId> {
        self.woken(disturbances, motion)
    }

    fn is_plausible_event(&self, event: &Event) -> bool {
        match *event {
            Event::Contact(contact) => contact.bodies.into_iter().all(|id| self.entry(id).is_ok()),
            Event::JointBroken(id) => {
                self.joint(id).is_some_and(|joint| joint.break_force.or(joint.break_torque).is_some())
            }
        }
    }

    fn asset(command: &Command) -> Option<Level> {
        let (Command::Spawn { body, .. } | Command::SpawnGhost { body, .. }) = command else { return None };
        body.shape.level().cloned()
    }

    fn encode_command(command: &Command) -> Bytes {
        wire::encode_command(command)
    }

    fn decode_command(bytes: Bytes, levels: &Assets<Level>) -> Result<Command, Malformed> {
        wire::decode_command(bytes, levels)
    }

    fn encode_event(event: &Event) -> Bytes {
        wire::encode_event(event)
    }

    fn decode_event(bytes: Bytes) -> Result<Option<Event>, Malformed> {
        wire::decode_event(bytes)
    }
}

impl Splittable for PhysicsDescription {
    const IS_STEADY: bool = false;

    fn command_target(command: &Command, [home, roaming]: [&Self; 2]) -> CommandTarget<Command> {
        match *command {
            Command::Spawn { id, ref body } => {
                CommandTarget::Adds(Command::SpawnGhost { id, body: body.clone() })
            }
            Command::Remove { .. } => CommandTarget::Removes,
            Command::Impulse { id, .. }
            | Command::Teleport { id, .. }
            | Command::SetVelocity { id, .. }
            | Command::MoveKinematic { id, .. }
            | Command::TimedMove { id, .. }
            | Command::SetKind { id, .. } => CommandTarget::Object(id),
            // A joint goes to one part only. In both, each body would hang from the other's ghost, and could not move.
            Command::Join { joint: Joint { bodies, .. }, .. } => {
                let is_dynamic_in = |part: &Self| bodies.into_iter().find(|id| part.is_dynamic(*id));
                CommandTarget::Object(is_dynamic_in(roaming).or(is_dynamic_in(home)).unwrap_or(bodies[0]))
            }
            Command::SpawnGhost { .. } | Command::GhostUpdate { .. } => CommandTarget::Movable,
            Command::RadialImpulse { .. }
            | Command::Unjoin { .. }
            | Command::SetGravity { .. }
            | Command::ReportContacts { .. } => CommandTarget::Everywhere,
        }
    }

    fn is_ghost(&self, id: ObjectId) -> bool {
        self.entry(id).is_ok_and(|entry| entry.is_ghost)
    }

    fn move_ghosts(poses: Vec<(ObjectId, Pose)>, within: Duration) -> Command {
        Command::GhostUpdate { poses, within }
    }
}
