//! The state that results from applying a world's log.
//! Every reader must get the same state, so nothing here may depend on a clock or on a hash map's order.

mod joints;
mod meshes;
mod orders;
mod partitions;
mod players;
mod snapshot;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use fogline_physics::{Blueprint, BodyKind, Level, Shape};
use fogline_protocol::{
    Malformed, Motion, ObjectId,
    limits::MAX_OBJECTS,
    world::{
        AvatarCheckpoint, Entry, Growth, Guest, Layout, LoggedEvent, Order, Outcome, Rules, WorldSpec,
        entry::What, logged_event, order, push, snapshot::Player,
    },
};
use fogline_simulation::{Asset, Refused};
use glam::Vec3Swizzles;

pub(crate) use joints::Joints;
use joints::PlannedJoint;
use meshes::Meshes;
pub(crate) use meshes::read_mesh;

use crate::{DecodedRecord, PartitionId, layout::Zones, log::batch_hash};

const KEPT_EVENTS: usize = 4_096;
const KEPT_REQUESTS: usize = 1_024;
/// The most pushes that may wait for one object's partition to save their effect.
const MAX_PENDING: usize = 1_024;
/// The most hull points in a world. With the limit on objects, this bounds the size of a snapshot.
const MAX_POINTS: usize = 1_000_000;
/// The memory of an object with its body, of a player, of a push that waits, and of an event or an admitted session.
const ENTITY_BYTES: usize = 600;
const PLAYER_BYTES: usize = 3_000;
const PUSH_BYTES: usize = 100;
const NOTE_BYTES: usize = 250;
/// A blast is quick to apply among up to this many objects, and a change of joints among as many joints.
const FEW_ENTITIES: usize = 1_000;

/// An object of a world.
#[derive(Debug, Clone)]
pub struct Entity {
    pub id: ObjectId,
    pub body: Arc<Blueprint>,
    pub instance: u32,
    /// The object's authority. It is 0 for a fixed body, and for an object that is waiting for a partition.
    pub partition: PartitionId,
    /// The log position at which `partition` became the authority. It serves as the object's epoch.
    pub(crate) since: u64,
    /// The session that may move the object, or whose avatar it is.
    pub owner: String,
    pub is_avatar: bool,
    /// The entity is its instance's copy of the world's level.
    pub(crate) is_level: bool,
    /// Whether the backend is known not to have spawned the object. A snapshot may not say, so no entry goes by this.
    pub(crate) is_disposable: bool,
    /// The last saved motion. It is that of `tick`, and includes the pushes up to the log position `upto`.
    pub motion: Motion,
    pub(crate) tick: u64,
    pub(crate) upto: u64,
    /// The log position of the object's last teleport.
    pub(crate) jumped: u64,
    /// The pushes whose effect has not been saved yet, each with its log position.
    pub(crate) pending: VecDeque<(u64, push::What)>,
    /// The character state and inputs of an avatar that has just been handed over.
    pub(crate) avatar_checkpoint: Option<AvatarCheckpoint>,
}

impl Entity {
    pub fn is_fixed(&self) -> bool {
        self.body.kind == BodyKind::Static
    }
}

/// What applying one record has changed.
#[derive(Debug, Default)]
pub struct Changes {
    pub(crate) entities: Vec<ObjectId>,
    /// The sessions whose player has joined, left, changed partition or acted.
    pub(crate) sessions: Vec<String>,
    /// The outcomes of the entries that had a request number.
    pub outcomes: Vec<Outcome>,
    /// The request number of a mark in this record, after which a snapshot may be taken.
    pub mark: Option<u64>,
}

/// A world's objects, players and layout, as of one position in its log.
#[derive(Debug, Clone)]
pub struct WorldState {
    /// The oldest format of the log that can hold all that the world has had.
    format: u32,
    position: u64,
    /// The latest tick that any partition has saved.
    tick: u64,
    spec: WorldSpec,
    /// The rules from `spec`. The next three fields are its objects, joints and props, decoded.
    rules: Rules,
    first_objects: Vec<Arc<Blueprint>>,
    first_joints: Vec<PlannedJoint>,
    props: Vec<Arc<Blueprint>>,
    level: Option<Arc<Blueprint>>,
    meshes: Meshes,
    layout: Layout,
    zones: Zones,
    /// The entities, at the index of their id.
    entities: Vec<Option<Entity>>,
    free: VecDeque<ObjectId>,
    joints: Joints,
    points: usize,
    /// The pushes that all entities have pending, and the ids that all of `requests` have.
    pending_pushes: usize,
    request_ids: usize,
    /// The memory of `spec`, and of what has been decoded from it.
    spec_bytes: usize,
    players: BTreeMap<String, Player>,
    guests: BTreeMap<String, Guest>,
    instances: BTreeSet<u32>,
    instances_made: u32,
    events: VecDeque<LoggedEvent>,
    requests: VecDeque<Outcome>,
    /// The tick by which each session's shots have been paid for. It outlasts the player, so that joining again earns
    /// no shots.
    shots_paid_until: BTreeMap<String, f64>,
}

/// The ids of the objects and joints that an entry made or hit, or the reason why it was refused.
type EntryResult = Result<Vec<u64>, Malformed>;

fn outcome(number: u64, result: EntryResult) -> Outcome {
    let outcome = Outcome { number, ..Outcome::default() };
    match result {
        Ok(ids) => Outcome { ids, ..outcome },
        Err(Malformed(reason)) => Outcome { refusal: Some(reason), ..outcome },
    }
}

impl WorldState {
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The oldest format of the log that can hold the world.
    pub fn format(&self) -> u32 {
        self.format
    }

    pub fn tick(&self) -> u64 {
        self.tick
    }

    pub fn spec(&self) -> &WorldSpec {
        &self.spec
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub fn level(&self) -> Option<&Level> {
        self.level.as_ref()?.shape.level()
    }

    /// The level, and the meshes of the objects and props.
    pub fn meshes(&self) -> impl Iterator<Item = &Level> {
        self.level().into_iter().chain(self.meshes.iter())
    }

    /// The bytes that [`Self::meshes`] take in a snapshot.
    pub fn mesh_bytes(&self) -> usize {
        self.level_bytes() + self.meshes.stored_bytes()
    }

    fn level_bytes(&self) -> usize {
        self.level().map_or(0, |level| level.bytes().len())
    }

    /// The memory of the state, with its fixed meshes as they are stored.
    pub fn held_bytes(&self) -> usize {
        self.spec_bytes
            + self.level_bytes()
            + self.meshes.held_bytes()
            + self.entities.len() * ENTITY_BYTES
            + Shape::points_bytes(self.points)
            + Joints::bytes(self.joints.iter().len())
            + self.pending_pushes * PUSH_BYTES
            + self.players.len() * PLAYER_BYTES
            + (self.guests.len() + self.events.len() + self.requests.len()) * NOTE_BYTES
            + self.request_ids * size_of::<u64>()
    }

    /// Whether a record may take long to apply, however small it is.
    pub fn is_slow_to_apply(&self, decoded: &DecodedRecord) -> bool {
        let is_blast = |order: &Order| matches!(order.what, Some(order::What::Blast(_)));
        let has_blast = |entry: &Entry| matches!(&entry.what, Some(What::Orders(batch)) if batch.orders.iter().any(is_blast));
        let may_change_joints = |entry: &Entry| match &entry.what {
            Some(What::Save(save)) => !(save.broken_joints.is_empty() && save.fallen.is_empty()),
            _ => true,
        };
        !decoded.meshes.is_empty()
            || self.entities.len() > FEW_ENTITIES && decoded.entries.iter().any(has_blast)
            || self.joints.iter().len() > FEW_ENTITIES && decoded.entries.iter().any(may_change_joints)
    }

    pub fn growth(&self) -> Growth {
        self.spec.growth.unwrap_or_default()
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn zones(&self) -> &Zones {
        &self.zones
    }

    pub fn partition(&self, id: PartitionId) -> Option<&fogline_protocol::world::Partition> {
        self.layout.partitions.iter().find(|partition| partition.id == id)
    }

    pub fn instances(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.instances.iter().copied()
    }

    pub fn entity(&self, id: ObjectId) -> Option<&Entity> {
        self.entities.get(id.index())?.as_ref().filter(|entity| entity.id == id)
    }

    pub fn object_count(&self) -> usize {
        self.entities.len() - self.free.len()
    }

    pub fn entities(&self) -> impl Iterator<Item = &Entity> {
        self.entities.iter().flatten()
    }

    pub fn player(&self, session: &str) -> Option<(&Player, &Entity)> {
        let player = self.players.get(session)?;
        Some((player, self.entity(ObjectId::from_bits(player.avatar))?))
    }

    /// The players' avatars, ordered by session.
    pub fn players(&self) -> impl Iterator<Item = &Entity> {
        self.players.values().filter_map(|player| self.entity(ObjectId::from_bits(player.avatar)))
    }

    /// The events that are still kept, and whose serial is greater than `after`.
    pub fn events(&self, after: u64) -> impl Iterator<Item = &LoggedEvent> {
        self.events.range(self.events.partition_point(|event| event.serial <= after)..)
    }

    pub fn last_serial(&self) -> u64 {
        self.events.back().map_or(0, |last| last.serial)
    }

    /// The partition that an object at `motion` belongs in.
    pub(crate) fn home_partition(&self, entity: &Entity, motion: &Motion) -> PartitionId {
        let seat =
            entity.is_avatar.then(|| self.players.get(&entity.owner)).flatten().map(|player| player.seat);
        self.zones.home_partition(entity.partition, entity.instance, motion.pose.position.xz(), seat)
    }

    pub fn apply(&mut self, decoded: &DecodedRecord) -> Changes {
        let mut changes = Changes::default();
        self.position = decoded.position;
        for entry in &decoded.entries {
            let first = (entry.request != 0)
                .then(|| self.requests.iter().find(|first| first.number == entry.request));
            if let Some(first) = first.flatten() {
                changes.outcomes.push(first.clone());
            } else if entry.partition == 0 || self.partition(entry.partition).is_some() {
                let mut outcome = outcome(entry.request, self.apply_entry(entry, decoded, &mut changes));
                self.gather_assemblies(&mut changes);
                if let Some(What::Orders(orders)) = entry.what.as_ref().filter(|_| entry.request != 0) {
                    outcome.batch = batch_hash(orders);
                    // A backend may repeat a request, so its outcome is kept. A refused request is tried afresh.
                    if outcome.refusal.is_none() {
                        self.keep_outcome(outcome.clone());
                    }
                }
                changes.outcomes.extend((entry.request != 0).then_some(outcome));
            }
        }
        let mut seen = rustc_hash::FxHashSet::default();
        changes.entities.retain(|id| seen.insert(*id));
        changes
    }

    fn keep_outcome(&mut self, outcome: Outcome) {
        for old in self.requests.drain(..self.requests.len().saturating_sub(KEPT_REQUESTS - 1)) {
            self.request_ids -= old.ids.len();
        }
        self.request_ids += outcome.ids.len();
        self.requests.push_back(outcome);
    }

    fn apply_entry(&mut self, entry: &Entry, decoded: &DecodedRecord, changes: &mut Changes) -> EntryResult {
        match entry.what.as_ref().ok_or_else(|| Malformed::new("the entry is of an unknown kind"))? {
            What::Orders(orders) => return self.apply_orders(orders, &decoded.meshes, changes),
            What::Join(join) => return self.join(join, changes),
            What::Level(_) => self.set_level(decoded.levels.values().next(), changes)?,
            What::Leave(leave) => self.leave(leave, changes),
            What::Layout(layout) => self.apply_layout(layout, changes)?,
            What::InstanceMerge(merge) => self.merge_instances(merge, changes)?,
            What::Mark(_) => changes.mark = Some(entry.request),
            What::Save(save) => self.save(entry.partition, save, changes),
            What::AcceptedAction(accepted_action) => {
                self.apply_action(entry.partition, accepted_action, changes)
            }
        }
        Ok(Vec::new())
    }

    fn entity_mut(&mut self, id: ObjectId) -> Option<&mut Entity> {
        self.entities.get_mut(id.index())?.as_mut().filter(|entity| entity.id == id)
    }

    fn check_capacity<'a>(&self, bodies: impl Iterator<Item = &'a Arc<Blueprint>>) -> Result<(), Refused> {
        let held = (self.object_count(), self.points);
        let (count, points) = bodies.fold(held, |(count, points), body| (count + 1, points + body.points()));
        fogline_simulation::refused::count("objects in a world", count, MAX_OBJECTS)?;
        fogline_simulation::refused::count("hull points in a world", points, MAX_POINTS)
    }

    /// Adds an object. The caller must have checked the capacity.
    fn add(&mut self, body: Arc<Blueprint>, instance: u32, owner: &str, changes: &mut Changes) -> ObjectId {
        let id = self.free.pop_front().unwrap_or_else(|| {
            self.entities.push(None);
            ObjectId::new(self.entities.len() as u32 - 1, 0)
        });
        self.points += body.points();
        let is_level = self.level.as_ref().is_some_and(|level| Arc::ptr_eq(level, &body));
        if !is_level {
            self.meshes.add(&body);
        }
        self.entities[id.index()] = Some(Entity {
            id,
            instance,
            partition: 0,
            since: self.position,
            owner: owner.into(),
            is_avatar: body.kind == BodyKind::Kinematic,
            is_level,
            is_disposable: true,
            motion: body.start(),
            body,
            tick: 0,
            upto: self.position - 1,
            jumped: 0,
            pending: VecDeque::new(),
            avatar_checkpoint: None,
        });
        self.reassign(id, changes);
        id
    }

    fn remove(&mut self, id: ObjectId, changes: &mut Changes) {
        if let Some(entity) =
            self.entities.get_mut(id.index()).and_then(|slot| slot.take_if(|entity| entity.id == id))
        {
            self.points -= entity.body.points();
            if !entity.is_level {
                self.meshes.remove(&entity.body);
            }
            self.joints.remove_body(id);
            self.pending_pushes -= entity.pending.len();
            self.free.push_back(ObjectId::new(id.index() as u32, id.generation().wrapping_add(1)));
            changes.entities.push(id);
        }
    }

    /// Checks that an object can queue `more` pushes. They wait until its partition has saved their effect.
    fn check_pushes(&self, id: ObjectId, more: usize) -> Result<(), Refused> {
        let waiting = self.entity(id).map_or(0, |entity| entity.pending.len());
        fogline_simulation::refused::count(
            "pushes of one object that wait for its worker",
            waiting + more,
            MAX_PENDING,
        )
    }

    /// Queues a push for an object's partition to apply. A fixed body ignores it.
    fn push(&mut self, id: ObjectId, push: push::What, changes: &mut Changes) {
        let position = self.position;
        let Some(entity) = self.entity_mut(id).filter(|entity| !entity.is_fixed()) else { return };
        if matches!(push, push::What::Teleport(_)) {
            entity.jumped = position;
        }
        entity.pending.push_back((position, push));
        self.pending_pushes += 1;
        changes.entities.push(id);
    }

    fn record_event(&mut self, session: &str, id: u64, what: logged_event::What) {
        let serial = self.last_serial() + 1;
        self.events.drain(..self.events.len().saturating_sub(KEPT_EVENTS - 1));
        self.events.push_back(LoggedEvent { serial, session: session.into(), id, what: Some(what) });
    }
}
