//! What a world's log comes to. Every reader gets the same, so nothing here may depend on a clock or on a hash map's order.

mod orders;
mod parts;
mod players;
mod snapshot;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use fogline_physics::{Blueprint, BodyKind, Level};
use fogline_protocol::{
    Malformed, Motion, ObjectId,
    limits::MAX_OBJECTS,
    world::{
        Charter, Entry, Growth, Guest, Happening, Layout, Outcome, Rules, Stride, entry::What, happening,
        push, snapshot::Player,
    },
};
use fogline_simulation::Refused;
use glam::Vec3Swizzles;

use crate::{Page, PartId, layout::Zones};

const KEPT_HAPPENINGS: usize = 4_096;
const KEPT_REQUESTS: usize = 1_024;
/// On one object that no part is saving. Past this, the oldest is dropped.
const MAX_PENDING: usize = 1_024;
/// With the limit on objects, this bounds a snapshot.
const MAX_POINTS: usize = 1_000_000;

/// An object of a world.
#[derive(Debug, Clone)]
pub struct Thing {
    pub id: ObjectId,
    pub body: Arc<Blueprint>,
    pub instance: u32,
    /// Its authority. A fixed body has none, and nor has one that is waiting for a part.
    pub part: PartId,
    /// The position from which that holds, which is its epoch.
    pub(crate) since: u64,
    /// The session that may move it, or whose avatar it is.
    pub owner: String,
    pub is_avatar: bool,
    /// As it was last saved: at `tick`, with the pushes up to `upto`.
    pub motion: Motion,
    pub(crate) tick: u64,
    pub(crate) upto: u64,
    /// The position of its last teleport.
    pub(crate) jumped: u64,
    pub(crate) pending: VecDeque<(u64, push::What)>,
    /// For an avatar that has just been handed over.
    pub(crate) stride: Option<Stride>,
}

impl Thing {
    pub fn is_fixed(&self) -> bool {
        self.body.kind == BodyKind::Static
    }
}

/// What a page has done.
#[derive(Debug, Default)]
pub struct Changes {
    pub(crate) things: Vec<ObjectId>,
    /// Those whose player has joined, left, changed its part or done something.
    pub(crate) sessions: Vec<String>,
    /// Of the entries that had a request.
    pub outcomes: Vec<Outcome>,
    /// The request of a mark. A snapshot may be taken now.
    pub mark: Option<u64>,
}

#[derive(Debug, Clone)]
pub struct Register {
    position: u64,
    /// The latest that has been saved.
    tick: u64,
    charter: Charter,
    /// Those of the charter, and its objects and props.
    rules: Rules,
    first_objects: Vec<Arc<Blueprint>>,
    props: Vec<Arc<Blueprint>>,
    level: Option<Level>,
    layout: Layout,
    zones: Zones,
    /// By index.
    things: Vec<Option<Thing>>,
    free: VecDeque<ObjectId>,
    points: usize,
    players: BTreeMap<String, Player>,
    guests: BTreeMap<String, Guest>,
    instances: BTreeSet<u32>,
    instances_made: u32,
    happenings: VecDeque<Happening>,
    requests: VecDeque<Outcome>,
}

/// The objects that an entry made or hit, or why it did nothing.
type Verdict = Result<Vec<ObjectId>, Malformed>;

fn outcome(number: u64, verdict: Verdict) -> Outcome {
    match verdict {
        Ok(ids) => Outcome { number, refusal: None, ids: ids.into_iter().map(ObjectId::to_bits).collect() },
        Err(Malformed(reason)) => Outcome { number, refusal: Some(reason), ids: Vec::new() },
    }
}

impl Register {
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn tick(&self) -> u64 {
        self.tick
    }

    pub fn charter(&self) -> &Charter {
        &self.charter
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub fn growth(&self) -> Growth {
        self.charter.growth.unwrap_or_default()
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn zones(&self) -> &Zones {
        &self.zones
    }

    pub fn part(&self, id: PartId) -> Option<&fogline_protocol::world::Part> {
        self.layout.parts.iter().find(|part| part.id == id)
    }

    pub fn instances(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.instances.iter().copied()
    }

    pub fn thing(&self, id: ObjectId) -> Option<&Thing> {
        self.things.get(id.index())?.as_ref().filter(|thing| thing.id == id)
    }

    pub fn things(&self) -> impl Iterator<Item = &Thing> {
        self.things.iter().flatten()
    }

    pub fn player(&self, session: &str) -> Option<(&Player, &Thing)> {
        let player = self.players.get(session)?;
        Some((player, self.thing(ObjectId::from_bits(player.avatar))?))
    }

    /// Their avatars, by session.
    pub fn players(&self) -> impl Iterator<Item = &Thing> {
        self.players.values().filter_map(|player| self.thing(ObjectId::from_bits(player.avatar)))
    }

    /// Those that are kept, after the one with this serial.
    pub fn happenings(&self, after: u64) -> impl Iterator<Item = &Happening> {
        self.happenings.range(self.happenings.partition_point(|it| it.serial <= after)..)
    }

    pub fn last_serial(&self) -> u64 {
        self.happenings.back().map_or(0, |last| last.serial)
    }

    /// Where an object at `motion` belongs.
    pub(crate) fn home(&self, thing: &Thing, motion: &Motion) -> PartId {
        let seat =
            thing.is_avatar.then(|| self.players.get(&thing.owner)).flatten().map(|player| player.seat);
        self.zones.home(thing.part, thing.instance, motion.pose.position.xz(), seat)
    }

    pub fn apply(&mut self, page: &Page) -> Changes {
        let mut changes = Changes::default();
        self.position = page.position;
        for entry in &page.entries {
            let first = (entry.request != 0)
                .then(|| self.requests.iter().find(|first| first.number == entry.request));
            if let Some(first) = first.flatten() {
                changes.outcomes.push(first.clone());
            } else if entry.part == 0 || self.part(entry.part).is_some() {
                let outcome = outcome(entry.request, self.enter(entry, page, &mut changes));
                // A backend repeats its orders. A refusal changed nothing, so it is tried afresh.
                if entry.request != 0
                    && outcome.refusal.is_none()
                    && matches!(entry.what, Some(What::Orders(_)))
                {
                    self.requests.drain(..self.requests.len().saturating_sub(KEPT_REQUESTS - 1));
                    self.requests.push_back(outcome.clone());
                }
                changes.outcomes.extend((entry.request != 0).then_some(outcome));
            }
        }
        let mut seen = rustc_hash::FxHashSet::default();
        changes.things.retain(|id| seen.insert(*id));
        changes
    }

    fn enter(&mut self, entry: &Entry, page: &Page, changes: &mut Changes) -> Verdict {
        match entry.what.as_ref().ok_or_else(|| Malformed::new("the entry is of an unknown kind"))? {
            What::Orders(orders) => return self.obey(&orders.orders, changes),
            What::Join(join) => return self.join(join, changes),
            What::Level(_) => self.set_level(page.levels.values().next(), changes)?,
            What::Leave(leave) => self.leave(leave, changes),
            What::Layout(layout) => self.lay_out(layout, changes)?,
            What::Fold(fold) => self.fold(fold, changes)?,
            What::Mark(_) => changes.mark = Some(entry.request),
            What::Save(save) => self.save(entry.part, save, changes),
            What::Deed(deed) => self.act(entry.part, deed, changes),
        }
        Ok(Vec::new())
    }

    fn thing_mut(&mut self, id: ObjectId) -> Option<&mut Thing> {
        self.things.get_mut(id.index())?.as_mut().filter(|thing| thing.id == id)
    }

    fn check_room<'a>(&self, bodies: impl Iterator<Item = &'a Arc<Blueprint>>) -> Result<(), Refused> {
        let held = (self.things.len() - self.free.len(), self.points);
        let (count, points) =
            bodies.fold(held, |(count, points), body| (count + 1, points + body.shape.points()));
        fogline_simulation::refused::count("objects in a world", count, MAX_OBJECTS)?;
        fogline_simulation::refused::count("hull points in a world", points, MAX_POINTS)
    }

    /// Adds an object that there is room for.
    fn add(&mut self, body: Arc<Blueprint>, instance: u32, owner: &str, changes: &mut Changes) -> ObjectId {
        let id = self.free.pop_front().unwrap_or_else(|| {
            self.things.push(None);
            ObjectId::new(self.things.len() as u32 - 1, 0)
        });
        self.points += body.shape.points();
        self.things[id.index()] = Some(Thing {
            id,
            instance,
            part: 0,
            since: self.position,
            owner: owner.into(),
            is_avatar: body.kind == BodyKind::Kinematic,
            motion: body.start(),
            body,
            tick: 0,
            upto: self.position - 1,
            jumped: 0,
            pending: VecDeque::new(),
            stride: None,
        });
        self.rehome(id, changes);
        id
    }

    fn remove(&mut self, id: ObjectId, changes: &mut Changes) {
        if let Some(thing) =
            self.things.get_mut(id.index()).and_then(|slot| slot.take_if(|thing| thing.id == id))
        {
            self.points -= thing.body.shape.points();
            self.free.push_back(ObjectId::new(id.index() as u32, id.generation().wrapping_add(1)));
            changes.things.push(id);
        }
    }

    /// Pushes wait in an object until its part has saved their effect.
    fn check_pushes(&self, id: ObjectId, more: usize) -> Result<(), Refused> {
        let waiting = self.thing(id).map_or(0, |thing| thing.pending.len());
        fogline_simulation::refused::count(
            "pushes of one object that wait for its worker",
            waiting + more,
            MAX_PENDING,
        )
    }

    /// A fixed body ignores it.
    fn push(&mut self, id: ObjectId, push: push::What, changes: &mut Changes) {
        let position = self.position;
        let Some(thing) = self.thing_mut(id).filter(|thing| !thing.is_fixed()) else { return };
        if matches!(push, push::What::Teleport(_)) {
            thing.jumped = position;
        }
        thing.pending.push_back((position, push));
        changes.things.push(id);
    }

    fn note(&mut self, session: &str, id: ObjectId, what: happening::What) {
        let serial = self.last_serial() + 1;
        self.happenings.drain(..self.happenings.len().saturating_sub(KEPT_HAPPENINGS - 1));
        self.happenings.push_back(Happening {
            serial,
            session: session.into(),
            id: id.to_bits(),
            what: Some(what),
        });
    }
}
