//! The bodies, joints and settings of a physics group, without their motion.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use fogline_protocol::{
    AssetHash, Malformed, ObjectId, Pose,
    limits::{MAX_GROUP_ASSET_BYTES, MAX_INDICES, MAX_OBJECTS},
};
use glam::Vec3;

use super::{
    Blueprint, Body, BodyKind, Command, ContactFilter, Event, Joint, JointId,
    body::{DYNAMIC_LEVEL, check_velocities},
    wire,
};
use crate::{
    Asset, Assets, Description, Level, Refused, Roll,
    refused::{self, MAX_METRES, count, number, unless, vector},
};

const MAX_JOINTS: usize = 200_000;
/// With the limits on bodies and joints, this keeps a checkpoint within one message.
const MAX_POINTS: usize = 4_000_000;
const MAX_IMPULSE: f32 = 1e12;
const MAX_MOVE_SECONDS: f32 = 3_600.0;

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub(super) id: ObjectId,
    pub(super) body: Arc<Blueprint>,
    pub(super) kind: BodyKind,
    /// Where a kinematic body was last sent, and how long it was given.
    pub(super) target: Option<(Pose, Duration)>,
    pub(super) joints: Vec<JointId>,
}

#[derive(Debug, Clone)]
pub struct Scene {
    entries: Vec<Option<Entry>>,
    count: usize,
    points: usize,
    /// With the number of bodies that use each.
    levels: HashMap<AssetHash, (Level, usize)>,
    pub(super) joints: BTreeMap<JointId, Joint>,
    pub(super) gravity: Vec3,
    pub(super) contacts: ContactFilter,
}

impl Default for Scene {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            count: 0,
            points: 0,
            levels: HashMap::new(),
            joints: BTreeMap::new(),
            gravity: Vec3::NEG_Y * 9.81,
            contacts: ContactFilter::default(),
        }
    }
}

impl Scene {
    /// A body as it was spawned, and its kind now.
    pub fn body(&self, id: ObjectId) -> Option<(&Body, BodyKind)> {
        self.entry(id).ok().map(|entry| (&**entry.body, entry.kind))
    }

    pub fn joint(&self, id: JointId) -> Option<&Joint> {
        self.joints.get(&id)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().flatten()
    }

    pub(super) fn entry(&self, id: ObjectId) -> Result<&Entry, Refused> {
        let entry = self.entries.get(id.index()).and_then(Option::as_ref);
        entry.filter(|entry| entry.id == id).ok_or(Refused::UnknownObject(id))
    }

    fn change(&mut self, id: ObjectId, change: impl FnOnce(&mut Entry)) {
        let entry = self.entries.get_mut(id.index()).and_then(Option::as_mut);
        if let Some(entry) = entry.filter(|entry| entry.id == id) {
            change(entry);
        }
    }

    /// Checks a command and records it.
    pub(super) fn take(&mut self, command: &Command) -> Result<(), Refused> {
        self.check(command)?;
        self.record(command);
        Ok(())
    }

    fn check_spawn(&self, id: ObjectId, body: &Body) -> Result<(), Refused> {
        count("objects in a group", self.count + 1, MAX_OBJECTS)?;
        count("object indices in a group", id.index() + 1, MAX_INDICES)?;
        unless(self.entries.get(id.index()).is_none_or(Option::is_none), "that object index is in use")?;
        count("hull points in a group", self.points + body.shape.points(), MAX_POINTS)?;
        match body.shape.level() {
            Some(new) if !self.levels.contains_key(&new.hash()) => {
                let levels = self.levels.values().map(|(level, _)| level).chain([new]);
                count(
                    "bytes of levels in a group",
                    levels.map(|l| l.bytes().len()).sum(),
                    MAX_GROUP_ASSET_BYTES,
                )
            }
            _ => Ok(()),
        }
    }

    fn spawn(&mut self, id: ObjectId, body: &Arc<Blueprint>) {
        if self.entries.len() <= id.index() {
            self.entries.resize(id.index() + 1, None);
        }
        let entry = Entry { id, body: body.clone(), kind: body.kind, target: None, joints: Vec::new() };
        self.entries[id.index()] = Some(entry);
        self.count += 1;
        self.points += body.shape.points();
        if let Some(level) = body.shape.level() {
            self.levels.entry(level.hash()).or_insert_with(|| (level.clone(), 0)).1 += 1;
        }
    }

    fn remove(&mut self, id: ObjectId) {
        let Some(entry) = self.entries[id.index()].take() else { return };
        self.count -= 1;
        self.points -= entry.body.shape.points();
        entry.joints.into_iter().for_each(|joint| self.unjoin(joint));
        if let Some(hash) = entry.body.shape.level().map(Level::hash) {
            self.levels.entry(hash).and_modify(|(_, users)| *users -= 1);
            self.levels.retain(|_, (_, users)| *users > 0);
        }
    }

    pub(super) fn unjoin(&mut self, id: JointId) {
        for body in self.joints.remove(&id).into_iter().flat_map(|joint| joint.bodies) {
            self.change(body, |entry| entry.joints.retain(|joint| *joint != id));
        }
    }
}

impl Description for Scene {
    const KIND: &'static str = "physics";
    type Command = Command;
    type Event = Event;
    type Asset = Level;

    fn check(&self, command: &Command) -> Result<(), Refused> {
        match *command {
            Command::Spawn { id, ref body } => self.check_spawn(id, body),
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
                unless(
                    self.entry(id)?.kind == BodyKind::Dynamic,
                    "only a dynamic body's velocity can be set",
                )?;
                check_velocities(linear, angular)
            }
            Command::Teleport { id, ref pose } => self.entry(id).and_then(|_| refused::pose(pose)),
            Command::MoveKinematic { id, ref pose, within } => {
                unless(self.entry(id)?.kind == BodyKind::Kinematic, "that body is not kinematic")?;
                number("a move's time in seconds", within.as_secs_f32(), 0.0..=MAX_MOVE_SECONDS)?;
                refused::pose(pose)
            }
            Command::SetKind { id, kind } => {
                let entry = self.entry(id)?;
                let can_switch = entry.kind != BodyKind::Static && kind != BodyKind::Static;
                unless(can_switch, "a body can switch only between dynamic and kinematic")?;
                unless(kind != BodyKind::Dynamic || entry.body.shape.level().is_none(), DYNAMIC_LEVEL)
            }
            Command::Join { id, ref joint } => {
                joint.bodies.into_iter().try_for_each(|body| self.entry(body).map(drop))?;
                count("joints in a group", self.joints.len() + 1, MAX_JOINTS)?;
                unless(!self.joints.contains_key(&id), "that joint id is in use")?;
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

    fn record(&mut self, command: &Command) -> Option<Roll> {
        match *command {
            Command::Spawn { id, ref body } => {
                self.spawn(id, body);
                return Some(Roll::Added(id, body.start()));
            }
            Command::Remove { id } => {
                self.remove(id);
                return Some(Roll::Removed(id));
            }
            Command::Teleport { id, .. } => self.change(id, |entry| entry.target = None),
            Command::MoveKinematic { id, pose, within } => {
                self.change(id, |entry| entry.target = Some((pose, within)));
            }
            Command::SetKind { id, kind } => {
                self.change(id, |entry| (entry.kind, entry.target) = (kind, None))
            }
            Command::Join { id, joint } => {
                self.joints.insert(id, joint);
                joint.bodies.into_iter().for_each(|body| self.change(body, |entry| entry.joints.push(id)));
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

    fn encode_command(command: &Command) -> (Bytes, Option<Level>) {
        let level =
            if let Command::Spawn { body, .. } = command { body.shape.level().cloned() } else { None };
        (wire::encode_command(command), level)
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
