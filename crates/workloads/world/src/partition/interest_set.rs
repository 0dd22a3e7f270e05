//! One player's stream from one partition, which has only the objects that the player's avatar is near.
//!
//! Each object in sight has an alias, so that the stream's size and its sender's memory do not grow with the world's.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::Uploader;
use fogline_offload::ReplicationSender;
use fogline_physics::{BodyKind, Level, wire};
use fogline_protocol::{
    Epoch, LeaseId, Motion, ObjectId, Seq, Tick,
    lease::{State, note::Body},
    limits::MAX_PACKET_BYTES,
    physics::Body as BodyMessage,
    world::{
        Action, LoggedEvent, Note, Rules, logged_event,
        note::{Arrival, EventNotice, Roll, Welcome, What},
        snapshot::Player,
    },
};
use fogline_replication::{Channel, Object, ObjectTable};
use glam::{Vec3, Vec3Swizzles};
use prost::Message;
use rustc_hash::FxHashMap;

use super::{
    PartitionOutput,
    simulation::{PartitionSimulation, TrackedEntity},
};
use crate::{
    Entity, WorldState,
    rules::{MAX_OPEN_ACTIONS, STREAM_OVERLAP},
};

/// An object stays in sight out to this many interest radii, so that one at the edge does not flicker.
pub(super) const INTEREST_HYSTERESIS: f32 = 1.1;
/// A stream that has been replaced ends once its player has been silent on it for this long.
const RETIRED_STREAM_TIMEOUT: Duration = Duration::from_millis(500);
/// A player with this many bytes waiting for it is sent no more shots, and no objects that are new in sight.
const MAX_BACKLOG_BYTES: usize = 4 << 20;
/// A player sends nothing longer than an action.
const MAX_MESSAGE_BYTES: usize = 1 << 10;
/// For each object that `max_in_sight` allows, this many fixed ones are in sight too, since walking depends on them.
const FIXED_SHARE: usize = 4;
/// When as many objects are in sight as may be, they are chosen afresh once in this many ticks, and whenever one of
/// them goes or is teleported.
const RESELECTION_TICKS: u64 = 5;
/// A new stream guards against this share of lost packets, for the few seconds that it takes to measure its link.
const ASSUMED_LOSS: f32 = 0.05;

/// The id by which one player's stream knows an object.
#[derive(Debug, Clone, Copy)]
struct Alias {
    id: ObjectId,
    /// The object's last teleport that the stream has had.
    jumped: u64,
    /// The last tick at which the object was in sight.
    seen: u64,
}

#[derive(Debug)]
pub(super) struct InterestSet {
    pub(super) avatar: ObjectId,
    link: String,
    lease: LeaseId,
    channel: Channel,
    uploader: Uploader<Level>,
    /// `None` until the stream's first tick.
    sender: Option<ReplicationSender>,
    table: ObjectTable,
    aliases: FxHashMap<ObjectId, Alias>,
    /// The next alias of each index that is free, with the tick from which it may be given.
    free_aliases: VecDeque<(u64, ObjectId)>,
    /// Counts arrivals and teleports, which the stream treats as an owner's commands.
    last_seq: Seq,
    last_heard: Instant,
    retired: Option<Instant>,
}

impl InterestSet {
    pub(super) fn new(now: Instant, rules: &Rules, player: &Player, avatar: &Entity) -> Self {
        let join = player.join.clone().unwrap_or_default();
        let mut interest_set = Self {
            avatar: avatar.id,
            link: join.link,
            lease: LeaseId(join.lease),
            channel: Channel::new(Epoch(player.epoch), MAX_PACKET_BYTES, now),
            uploader: Uploader::default(),
            sender: None,
            table: ObjectTable::default(),
            aliases: FxHashMap::default(),
            free_aliases: VecDeque::new(),
            last_seq: Seq(0),
            last_heard: now,
            retired: None,
        };
        interest_set.channel.max_message_bytes = MAX_MESSAGE_BYTES;
        interest_set.table.gravity = Vec3::NEG_Y * rules.gravity;
        interest_set.channel.assume_loss([ASSUMED_LOSS, 0.0]);
        interest_set.send_message(What::Welcome(Welcome {
            rules: Some(*rules),
            avatar: player.avatar,
            instance: avatar.instance,
        }));
        interest_set
    }

    pub(super) fn epoch(&self) -> u64 {
        self.channel.epoch().0
    }

    /// Marks the stream as replaced by another. It carries on while its player switches to the new one.
    pub(super) fn retire(&mut self, now: Instant) {
        self.retired.get_or_insert(now);
    }

    pub(super) fn is_over(&self, now: Instant) -> bool {
        self.retired.is_some_and(|at| {
            now >= (at + STREAM_OVERLAP).min(at.max(self.last_heard) + RETIRED_STREAM_TIMEOUT)
        })
    }

    /// Sends a message that need not wait for a level to be uploaded.
    pub(super) fn send_message(&mut self, what: What) {
        if self.channel.backlog() < 2 * MAX_BACKLOG_BYTES {
            self.channel.send(message(what));
        }
    }

    /// Takes a packet from the player, and returns the actions that it completes. Messages that make no sense are
    /// ignored.
    pub(super) fn receive(&mut self, at: Instant, packet: Bytes) -> Vec<Action> {
        if let Some(packet) = self.channel.receive(at, packet) {
            self.last_heard = at;
            if let (Some(sender), Some(view)) = (&mut self.sender, &packet.view) {
                sender.feed.set_view(view);
            }
        }
        let mut actions = Vec::new();
        let mut allowed = 0..4 * MAX_OPEN_ACTIONS;
        while let Some(message) = self.channel.next_message().transpose() {
            // A packet that fills a gap can complete megabytes of messages, but only if the player ignores the limits.
            match message.ok().filter(|_| allowed.next().is_some()) {
                Some(Body::Need(_)) if self.channel.backlog() >= MAX_BACKLOG_BYTES => {}
                Some(Body::World(bytes)) => {
                    if let Ok(Note { what: Some(What::Action(action)) }) = Note::decode(bytes) {
                        actions.push(action);
                    }
                }
                Some(other) => _ = self.uploader.on_message(other),
                // The stream ends at once. It would otherwise be kept, unread, while the player went on sending.
                None => {
                    self.retired = at.checked_sub(STREAM_OVERLAP);
                    break;
                }
            }
        }
        actions
    }

    /// The last selection, if it can be kept. In a crowd, finding the nearest objects costs more than streaming them.
    fn reuse_selection<'a>(
        &self,
        simulation: &'a PartitionSimulation,
        rules: &Rules,
    ) -> Option<Vec<(&'a TrackedEntity, f32)>> {
        let is_its_turn = (simulation.tick + self.avatar.index() as u64).is_multiple_of(RESELECTION_TICKS);
        if self.aliases.len() < rules.max_in_sight as usize || is_its_turn {
            return None;
        }
        let same = |(id, alias): (&ObjectId, &Alias)| {
            simulation
                .get(*id)
                .filter(|tracked| tracked.is_placed() && tracked.jumped == alias.jumped)
                .zip(Some(0.0))
        };
        self.aliases.iter().map(same).collect()
    }

    fn has_capacity(&self) -> bool {
        self.channel.backlog() + self.uploader.backlog() < MAX_BACKLOG_BYTES
    }

    /// The objects in the avatar's interest radius, each with its distance. If there are too many, the nearest stay.
    fn select_visible<'a>(
        &self,
        simulation: &'a PartitionSimulation,
        rules: &Rules,
    ) -> Vec<(&'a TrackedEntity, f32)> {
        if let Some(same) = self.reuse_selection(simulation, rules) {
            return same;
        }
        let centre = simulation.position(self.avatar).unwrap_or_default().xz();
        let radius = rules.interest_radius_m;
        let mut near: [Vec<(&TrackedEntity, f32)>; 2] =
            [Vec::with_capacity(2 * self.aliases.len()), Vec::new()];
        let has_capacity = self.has_capacity();
        for (tracked, gap) in simulation
            .grid
            .near(centre, radius * INTEREST_HYSTERESIS)
            .filter_map(|(index, gap)| Some((simulation.at_index(index)?, gap)))
        {
            let is_in_sight = self.aliases.contains_key(&tracked.id);
            let gap = if tracked.id == self.avatar {
                f32::MIN
            } else if is_in_sight {
                gap / INTEREST_HYSTERESIS
            } else {
                gap
            };
            if gap <= radius && (is_in_sight || has_capacity) {
                near[usize::from(tracked.body.kind == BodyKind::Static)].push((tracked, gap));
            }
        }
        for (near, most) in
            near.iter_mut().zip([1, FIXED_SHARE].map(|share| share * rules.max_in_sight as usize))
        {
            if near.len() > most {
                near.select_nth_unstable_by(most, |a, b| a.1.total_cmp(&b.1));
                near.truncate(most);
            }
        }
        let [mut all, fixed] = near;
        all.extend(fixed);
        all
    }

    /// Brings the stream's table up to date with the simulation, and sends the player what has come and gone.
    fn update_visibility(&mut self, world_state: &WorldState, simulation: &PartitionSimulation) {
        let tick = simulation.tick;
        let is_first = self.sender.is_none();
        let mut update = Roll { tick, ..Roll::default() };
        for (tracked, _) in self.select_visible(simulation, world_state.rules()) {
            let given = self.aliases.len() + self.free_aliases.len();
            let jumped = tracked.jumped;
            let alias = self.aliases.entry(tracked.id).or_insert_with(|| {
                let rested = self.free_aliases.pop_front_if(|(from, _)| *from <= tick);
                Alias { id: rested.map_or(ObjectId::new(given as u32, 0), |(_, id)| id), jumped, seen: 0 }
            });
            let is_new = std::mem::replace(&mut alias.seen, tick) == 0;
            let id = alias.id;
            if is_new || std::mem::replace(&mut alias.jumped, jumped) != jumped {
                self.last_seq = if is_first { self.last_seq } else { self.last_seq.next() };
                let touched = self.last_seq;
                let reach = tracked.body.reach();
                self.table.insert(Object { id, motion: tracked.shown, reach, touched, jumped: touched });
                if let Some(sender) = &mut self.sender {
                    sender.feed.touched(id.index(), touched);
                }
            } else if let Some(object) =
                self.table.get_mut(id).filter(|object| object.motion != tracked.shown)
            {
                object.motion = tracked.shown;
                if let Some(sender) = &mut self.sender {
                    sender.feed.moved(id.index());
                }
            }
            if let Some(entity) = world_state.entity(tracked.id).filter(|_| is_new) {
                let is_yours =
                    world_state.entity(self.avatar).is_some_and(|avatar| avatar.owner == entity.owner);
                let whole = || BodyMessage {
                    motion: None,
                    ..wire::put_whole_body(ObjectId::new(0, 0), &tracked.body, Motion::default())
                };
                let body = (!entity.is_avatar).then(whole);
                let tag = tracked.body.tag;
                update.arrivals.push(Arrival {
                    alias: id.to_bits(),
                    id: tracked.id.to_bits(),
                    body,
                    tag,
                    is_yours,
                });
                self.uploader.offer(tracked.body.levels().cloned());
            }
        }
        for (gone, Alias { id, .. }) in self.aliases.extract_if(|_, alias| alias.seen != tick) {
            update.departures.push(gone.to_bits());
            self.table.remove(id);
            if let Some(sender) = &mut self.sender {
                sender.feed.removed(id.index());
            }
            let next = ObjectId::new(id.index() as u32, id.generation().wrapping_add(1));
            self.free_aliases.push_back((tick + u64::from(world_state.rules().tick_hz), next));
        }
        if !(update.arrivals.is_empty() && update.departures.is_empty()) {
            self.uploader.send(message(What::Roll(update)));
        }
    }

    pub(super) fn serve(
        &mut self,
        now: Instant,
        (world_state, simulation): (&WorldState, &PartitionSimulation),
        events: &[&LoggedEvent],
        emit: &mut dyn FnMut(PartitionOutput<'_>),
    ) {
        self.update_visibility(world_state, simulation);
        for &logged_event in events {
            let Some(logged_event::What::Shot(shot)) = logged_event.what else { continue };
            let mut ends = [Some(logged_event.id), shot.hit].into_iter().flatten().map(ObjectId::from_bits);
            // Fixed bodies do not count, since the level is in everybody's sight.
            let is_seen = |id| {
                self.aliases.contains_key(&id)
                    && (simulation.get(id)).is_some_and(|tracked| tracked.body.kind != BodyKind::Static)
            };
            if ends.any(is_seen) && self.channel.backlog() < MAX_BACKLOG_BYTES {
                let logged_event = Some(LoggedEvent { session: String::new(), ..logged_event.clone() });
                self.send_message(What::EventNotice(EventNotice { tick: simulation.tick, logged_event }));
            }
        }
        self.uploader.pump(&mut self.channel);
        let motor = simulation
            .get(self.avatar)
            .and_then(|tracked| tracked.motor.as_ref())
            .filter(|_| self.retired.is_none());
        let own = motor.map(|motor| motor.own().encode_to_vec()).unwrap_or_default().into();
        let header = State { tick: simulation.tick, applied: self.last_seq.0, own, ..State::default() };
        let sender = self.sender.get_or_insert_with(|| {
            ReplicationSender::new(world_state.rules().tick_hz, (&self.table, self.last_seq))
        });
        sender.serve(now, (&self.table, &header), Tick(0), &mut self.channel, |packet| {
            emit(PartitionOutput::Player { link: &self.link, lease: self.lease, packet })
        });
    }
}

fn message(what: What) -> Body {
    Body::World(Note { what: Some(what) }.encode_to_vec().into())
}
