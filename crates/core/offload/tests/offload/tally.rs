//! A simulation whose state shows exactly how often each command was applied.
//!
//! An object's x is the sum of its `Add`s. A `Roll` puts its own number in y, and sends the object along
//! z from 0. It reports each whole metre that it passes as it slows to a stop.

use std::collections::BTreeMap;

use bytes::{Buf, Bytes};
use fogline_protocol::{AssetHash, Malformed, Motion, ObjectId, Pose};
use fogline_simulation::{Asset, Assets, Description, Effect, MembershipChange, Refused, Simulation};

#[derive(Debug, Clone)]
pub struct Blob(Bytes);

impl Asset for Blob {
    fn decode(bytes: Bytes) -> Result<Self, Malformed> {
        Ok(Self(bytes))
    }

    fn bytes(&self) -> &Bytes {
        &self.0
    }

    fn hash(&self) -> AssetHash {
        AssetHash::of(&self.0)
    }
}

/// An asset that is several packets long.
pub fn blob(number: u64) -> Blob {
    Blob(number.to_le_bytes().repeat(700).into())
}

#[derive(Debug, Clone, Copy)]
pub enum Command {
    /// With the number of its asset, or 0.
    Spawn(ObjectId, u64),
    Remove(ObjectId),
    Add(ObjectId, u64),
    Roll(ObjectId, u64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Added(ObjectId, u64),
    /// With 100 times the roll's number, plus the metre.
    Passed(ObjectId, u64),
}

#[derive(Debug, Clone, Default)]
pub struct TallyDescription(BTreeMap<ObjectId, u64>);

fn pack(words: impl IntoIterator<Item = u64>) -> Bytes {
    words.into_iter().flat_map(u64::to_be_bytes).collect()
}

fn unpack(bytes: &mut Bytes) -> (u64, ObjectId, u64) {
    (bytes.get_u64(), ObjectId::from_bits(bytes.get_u64()), bytes.get_u64())
}

fn with_asset(number: u64, assets: &Assets<Blob>) -> Result<u64, Malformed> {
    let is_there = number == 0 || assets.contains_key(&blob(number).hash());
    is_there.then_some(number).ok_or(Malformed::new("an asset is missing"))
}

impl Description for TallyDescription {
    const KIND: fogline_protocol::GroupKind = fogline_protocol::GroupKind::Physics;
    type Command = Command;
    type Event = Event;
    type Asset = Blob;

    fn check(&self, command: &Command) -> Result<(), Refused> {
        let (Command::Spawn(id, _) | Command::Remove(id) | Command::Add(id, _) | Command::Roll(id, _)) =
            *command;
        let fits = self.0.contains_key(&id) != matches!(command, Command::Spawn(..));
        fits.then_some(()).ok_or(Refused::UnknownObject(id))
    }

    fn record(&mut self, command: &Command) -> Option<MembershipChange> {
        match *command {
            Command::Spawn(id, asset) => {
                self.0.insert(id, asset).is_none().then(|| MembershipChange::Added(id, Motion::default()))
            }
            Command::Remove(id) => self.0.remove(&id).map(|_| MembershipChange::Removed(id)),
            _ => None,
        }
    }

    fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.0.keys().copied()
    }

    fn assets(&self) -> Vec<Blob> {
        self.0.values().filter(|number| **number > 0).map(|number| blob(*number)).collect()
    }

    fn event_key(event: &Event) -> (u64, u64) {
        match *event {
            Event::Added(id, amount) => (id.to_bits(), amount),
            Event::Passed(id, metre) => (id.to_bits(), !metre),
        }
    }

    fn echo(_: &Event) -> Option<Command> {
        None
    }

    fn command_assets(command: &Command) -> Vec<Blob> {
        if let Command::Spawn(_, number @ 1..) = *command { vec![blob(number)] } else { Vec::new() }
    }

    fn encode_command(command: &Command) -> Bytes {
        let (kind, id, number) = match *command {
            Command::Spawn(id, asset) => (0, id, asset),
            Command::Remove(id) => (1, id, 0),
            Command::Add(id, amount) => (2, id, amount),
            Command::Roll(id, number) => (3, id, number),
        };
        pack([kind, id.to_bits(), number])
    }

    fn decode_command(mut bytes: Bytes, assets: &Assets<Blob>) -> Result<Command, Malformed> {
        Ok(match unpack(&mut bytes) {
            (0, id, asset) => Command::Spawn(id, with_asset(asset, assets)?),
            (1, id, _) => Command::Remove(id),
            (2, id, amount) => Command::Add(id, amount),
            (_, id, number) => Command::Roll(id, number),
        })
    }

    fn encode_event(event: &Event) -> Bytes {
        match *event {
            Event::Added(id, amount) => pack([0, id.to_bits(), amount]),
            Event::Passed(id, metre) => pack([1, id.to_bits(), metre]),
        }
    }

    fn decode_event(mut bytes: Bytes) -> Result<Option<Event>, Malformed> {
        let (kind, id, number) = unpack(&mut bytes);
        Ok(Some(if kind == 0 { Event::Added(id, number) } else { Event::Passed(id, number) }))
    }
}

#[derive(Debug)]
pub struct Tally {
    description: TallyDescription,
    motions: BTreeMap<ObjectId, Motion>,
    events: Vec<Event>,
    seconds: f32,
}

impl Tally {
    fn disturb(&mut self, command: &Command, wanted: &dyn Fn(ObjectId) -> bool) {
        let (Command::Add(id, _) | Command::Roll(id, _)) = *command else { return };
        let Some(motion) = self.motions.get_mut(&id).filter(|_| wanted(id)) else { return };
        match *command {
            Command::Add(_, amount) => motion.pose.position.x += amount as f32,
            Command::Roll(_, number) => {
                motion.pose.position = [motion.pose.position.x, number as f32, 0.0].into();
                motion.linear_velocity.z = 3.0;
            }
            _ => {}
        }
    }
}

impl Simulation for Tally {
    type Description = TallyDescription;

    fn resume(description: TallyDescription, motion: &dyn Fn(ObjectId) -> Motion, tick_hz: u32) -> Self {
        let motions = description.objects().map(|id| (id, motion(id))).collect();
        Self { description, motions, events: Vec::new(), seconds: 1.0 / tick_hz as f32 }
    }

    fn load(mut bytes: Bytes, assets: &Assets<Blob>, tick_hz: u32) -> Result<Self, Malformed> {
        let mut tally = Self::resume(TallyDescription::default(), &|_| Motion::default(), tick_hz);
        while bytes.has_remaining() {
            let (asset, id, speed) = unpack(&mut bytes);
            let [x, y, z, speed] = [bytes.get_u64(), bytes.get_u64(), bytes.get_u64(), speed]
                .map(|bits| f32::from_bits(bits as u32));
            tally.description.0.insert(id, with_asset(asset, assets)?);
            tally.motions.insert(
                id,
                Motion { linear_velocity: glam::Vec3::Z * speed, ..Motion::at_rest(Pose::at([x, y, z])) },
            );
        }
        Ok(tally)
    }

    fn checkpoint(&self) -> Option<Bytes> {
        Some(pack(self.motions.iter().flat_map(|(id, motion)| {
            let numbers = [
                motion.linear_velocity.z,
                motion.pose.position.x,
                motion.pose.position.y,
                motion.pose.position.z,
            ];
            [self.description.0[id], id.to_bits()]
                .into_iter()
                .chain(numbers.map(|number| number.to_bits().into()))
        })))
    }

    fn description(&self) -> &TallyDescription {
        &self.description
    }

    fn motion(&self, id: ObjectId) -> Option<Motion> {
        self.motions.get(&id).copied()
    }

    fn apply(&mut self, command: &Command, effect: &mut dyn FnMut(Effect)) {
        self.description.record(command);
        self.disturb(command, &|_| true);
        effect(match *command {
            Command::Spawn(id, _) => {
                self.motions.insert(id, Motion::default());
                Effect::Jumped(id)
            }
            Command::Remove(id) => {
                self.motions.remove(&id);
                Effect::Removed(id)
            }
            Command::Add(id, amount) => {
                self.events.push(Event::Added(id, amount));
                Effect::Jumped(id)
            }
            Command::Roll(id, _) => Effect::Jumped(id),
        });
    }

    fn redo(&mut self, command: &Command, lacks: &dyn Fn(ObjectId) -> bool) {
        self.disturb(command, lacks);
    }

    fn step(&mut self, moved: &mut dyn FnMut(ObjectId, Motion), events: &mut Vec<Event>) {
        events.append(&mut self.events);
        for (&id, motion) in self.motions.iter_mut().filter(|(_, motion)| !motion.is_at_rest()) {
            let from = motion.pose.position.z as u64;
            motion.pose.position.z += motion.linear_velocity.z * self.seconds;
            motion.linear_velocity.z = (motion.linear_velocity.z - 1.7 * self.seconds).max(0.0);
            let to = motion.pose.position.z as u64;
            events.extend((to > from).then_some(Event::Passed(id, motion.pose.position.y as u64 * 100 + to)));
            moved(id, *motion);
        }
    }
}
