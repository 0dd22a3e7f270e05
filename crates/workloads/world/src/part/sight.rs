//! One player's stream from one part: its area of interest, and nothing else.
//!
//! Each object in sight has an alias, so that the stream's size and its sender's memory do not grow with the world's.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::Uploader;
use fogline_offload::Outlet;
use fogline_physics::{BodyKind, Level, wire};
use fogline_protocol::{
    Epoch, LeaseId, Motion, ObjectId, Seq, Tick,
    lease::{State, note::Body},
    limits::MAX_PACKET_BYTES,
    physics::Body as BodyMessage,
    world::{
        Action, Happening, Note, Rules, happening,
        note::{Arrival, Roll, Told, Welcome, What},
        snapshot::Player,
    },
};
use fogline_replication::{Channel, Object, Table};
use glam::{Vec3, Vec3Swizzles};
use prost::Message;
use rustc_hash::FxHashMap;

use super::{
    Out,
    stage::{Known, Stage},
};
use crate::{
    Register, Thing,
    rules::{MAX_OPEN_ACTIONS, OVERLAP},
};

/// What is in sight stays so out to this many interest radii, so that one at the edge does not flicker.
pub(super) const KEEPING: f32 = 1.1;
/// A stream that has been replaced ends once its player has been silent on it for this long.
const PARTING: Duration = Duration::from_millis(500);
/// A player with this much waiting for it is told of no more shots, and of nothing new in sight.
const MAX_BACKLOG_BYTES: usize = 4 << 20;
/// A player sends nothing longer than an action.
const MAX_NOTE_BYTES: usize = 1 << 10;
/// For each object that `max_in_sight` allows, this many fixed ones are in sight besides, since walking depends on them.
const FIXED_SHARE: usize = 4;
/// A full sight is chosen afresh once in this many ticks, and whenever something in it goes or is teleported.
const THRONG_TICKS: u64 = 5;
/// A new stream guards against this much, for the few seconds that it takes to learn its link.
const ASSUMED_LOSS: f32 = 0.05;

#[derive(Debug, Clone, Copy)]
struct Alias {
    id: ObjectId,
    /// The object's last teleport that the stream has had.
    jumped: u64,
    /// The last tick at which it was in sight.
    seen: u64,
}

#[derive(Debug)]
pub(super) struct Sight {
    pub(super) avatar: ObjectId,
    link: String,
    lease: LeaseId,
    channel: Channel,
    uploader: Uploader<Level>,
    /// `None` until its first tick.
    outlet: Option<Outlet>,
    table: Table,
    aliases: FxHashMap<ObjectId, Alias>,
    /// The next alias of each index that is free, with the tick from which it may be given.
    resting: VecDeque<(u64, ObjectId)>,
    /// Counts arrivals and teleports, which the stream treats as an owner's commands.
    marks: Seq,
    heard: Instant,
    retired: Option<Instant>,
}

impl Sight {
    pub(super) fn new(now: Instant, rules: &Rules, player: &Player, avatar: &Thing) -> Self {
        let join = player.join.clone().unwrap_or_default();
        let (outlet, table, aliases, resting, marks, retired) = Default::default();
        let mut sight = Self {
            avatar: avatar.id,
            link: join.link,
            lease: LeaseId(join.lease),
            channel: Channel::new(Epoch(player.stint), MAX_PACKET_BYTES, now),
            uploader: Uploader::default(),
            outlet,
            table,
            aliases,
            resting,
            marks,
            heard: now,
            retired,
        };
        (sight.channel.max_note_bytes, sight.table.gravity) = (MAX_NOTE_BYTES, Vec3::NEG_Y * rules.gravity);
        sight.channel.assume_loss([ASSUMED_LOSS, 0.0]);
        sight.say(What::Welcome(Welcome {
            rules: Some(*rules),
            avatar: player.avatar,
            instance: avatar.instance,
        }));
        sight
    }

    pub(super) fn stint(&self) -> u64 {
        self.channel.epoch().0
    }

    /// Another stream has taken its place. It goes on while its player turns to that.
    pub(super) fn retire(&mut self, now: Instant) {
        self.retired.get_or_insert(now);
    }

    pub(super) fn is_over(&self, now: Instant) -> bool {
        self.retired.is_some_and(|at| now >= (at + OVERLAP).min(at.max(self.heard) + PARTING))
    }

    /// Says what need not wait for a level to be sent.
    pub(super) fn say(&mut self, what: What) {
        if self.channel.backlog() < 2 * MAX_BACKLOG_BYTES {
            self.channel.send(note(what));
        }
    }

    /// Returns the actions that it completes. What makes no sense is passed over.
    pub(super) fn receive(&mut self, at: Instant, packet: Bytes) -> Vec<Action> {
        if let Some(packet) = self.channel.receive(at, packet) {
            self.heard = at;
            self.outlet.iter_mut().zip(&packet.view).for_each(|(outlet, view)| outlet.feed.set_view(view));
        }
        let (mut actions, mut allowed) = (Vec::new(), 0..4 * MAX_OPEN_ACTIONS);
        while let Some(note) = self.channel.next_note().transpose() {
            // The packet that fills a gap can complete megabytes of notes, but only from a player who has ignored the limits.
            match note.ok().filter(|_| allowed.next().is_some()) {
                Some(Body::Need(hash)) if self.channel.backlog() < MAX_BACKLOG_BYTES => {
                    _ = self.uploader.on_need(&hash)
                }
                Some(Body::Have(hash)) => _ = self.uploader.on_have(&hash),
                Some(Body::World(bytes)) => {
                    if let Ok(Note { what: Some(What::Action(action)) }) = Note::decode(bytes) {
                        actions.push(action);
                    }
                }
                Some(_) => {}
                // Its stream would otherwise be kept, unread, for as long as it went on sending.
                None => {
                    self.retired = at.checked_sub(OVERLAP);
                    break;
                }
            }
        }
        actions
    }

    /// In a throng, finding the nearest costs more than streaming them, so what is in sight is mostly left as it is.
    fn keep<'a>(&self, stage: &'a Stage, rules: &Rules) -> Option<Vec<(&'a Known, f32)>> {
        let is_its_turn = (stage.tick + self.avatar.index() as u64).is_multiple_of(THRONG_TICKS);
        (self.aliases.len() >= rules.max_in_sight as usize && !is_its_turn).then_some(())?;
        let same = |(id, alias): (&ObjectId, &Alias)| {
            stage.get(*id).filter(|known| known.is_placed() && known.jumped == alias.jumped).zip(Some(0.0))
        };
        self.aliases.iter().map(same).collect()
    }

    fn has_room(&self) -> bool {
        self.channel.backlog() + self.uploader.backlog() < MAX_BACKLOG_BYTES
    }

    /// What is near its avatar, and of that the nearest.
    fn choose<'a>(&self, stage: &'a Stage, rules: &Rules) -> Vec<(&'a Known, f32)> {
        if let Some(same) = self.keep(stage, rules) {
            return same;
        }
        let (centre, radius) =
            (stage.position(self.avatar).unwrap_or_default().xz(), rules.interest_radius_m);
        let mut near: [Vec<(&Known, f32)>; 2] = [Vec::with_capacity(2 * self.aliases.len()), Vec::new()];
        let has_room = self.has_room();
        for (known, gap) in stage
            .grid
            .near(centre, radius * KEEPING)
            .filter_map(|(index, gap)| Some((stage.at_index(index)?, gap)))
        {
            let is_in_sight = self.aliases.contains_key(&known.id);
            let gap = if known.id == self.avatar {
                f32::MIN
            } else if is_in_sight {
                gap / KEEPING
            } else {
                gap
            };
            if gap <= radius && (is_in_sight || has_room) {
                near[usize::from(known.body.kind == BodyKind::Static)].push((known, gap));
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

    /// Brings its table up to the stage's, and tells the player what has come and gone.
    fn look(&mut self, (register, stage): (&Register, &Stage)) {
        let (tick, is_first) = (stage.tick, self.outlet.is_none());
        let mut roll = Roll { tick, ..Roll::default() };
        for (known, _) in self.choose(stage, register.rules()) {
            let (given, jumped) = (self.aliases.len() + self.resting.len(), known.jumped);
            let alias = self.aliases.entry(known.id).or_insert_with(|| {
                let rested = self.resting.pop_front_if(|(from, _)| *from <= tick);
                Alias { id: rested.map_or(ObjectId::new(given as u32, 0), |(_, id)| id), jumped, seen: 0 }
            });
            let (is_new, id) = (std::mem::replace(&mut alias.seen, tick) == 0, alias.id);
            if is_new || std::mem::replace(&mut alias.jumped, jumped) != jumped {
                self.marks = if is_first { self.marks } else { self.marks.next() };
                let (touched, reach) = (self.marks, known.body.reach());
                self.table.insert(Object { id, motion: known.shown, reach, touched, jumped: touched });
                self.outlet.iter_mut().for_each(|outlet| outlet.feed.touched(id.index(), touched));
            } else if let Some(object) = self.table.get_mut(id).filter(|object| object.motion != known.shown)
            {
                object.motion = known.shown;
                self.outlet.iter_mut().for_each(|outlet| outlet.feed.moved(id.index()));
            }
            if let Some(thing) = register.thing(known.id).filter(|_| is_new) {
                let is_yours = register.thing(self.avatar).is_some_and(|avatar| avatar.owner == thing.owner);
                let whole = || BodyMessage {
                    motion: None,
                    ..wire::put_whole_body(ObjectId::new(0, 0), &known.body, Motion::default())
                };
                let (body, tag) = ((!thing.is_avatar).then(whole), known.body.tag);
                roll.arrivals.push(Arrival {
                    alias: id.to_bits(),
                    id: known.id.to_bits(),
                    body,
                    tag,
                    is_yours,
                });
                self.uploader.offer(known.body.shape.level().cloned());
            }
        }
        for (gone, Alias { id, .. }) in self.aliases.extract_if(|_, alias| alias.seen != tick) {
            roll.departures.push(gone.to_bits());
            self.table.remove(id);
            self.outlet.iter_mut().for_each(|outlet| outlet.feed.removed(id.index()));
            let next = ObjectId::new(id.index() as u32, id.generation().wrapping_add(1));
            self.resting.push_back((tick + u64::from(register.rules().tick_hz), next));
        }
        if !(roll.arrivals.is_empty() && roll.departures.is_empty()) {
            self.uploader.send(note(What::Roll(roll)));
        }
    }

    pub(super) fn serve(
        &mut self,
        now: Instant,
        (register, stage): (&Register, &Stage),
        happenings: &[&Happening],
        emit: &mut dyn FnMut(Out<'_>),
    ) {
        self.look((register, stage));
        for &happening in happenings {
            let Some(happening::What::Shot(shot)) = happening.what else { continue };
            let mut ends = [Some(happening.id), shot.hit].into_iter().flatten().map(ObjectId::from_bits);
            // The level is in everybody's sight.
            let is_seen = |id| {
                self.aliases.contains_key(&id)
                    && (stage.get(id)).is_some_and(|it| it.body.kind != BodyKind::Static)
            };
            if ends.any(is_seen) && self.channel.backlog() < MAX_BACKLOG_BYTES {
                let happening = Some(Happening { session: String::new(), ..happening.clone() });
                self.say(What::Told(Told { tick: stage.tick, happening }));
            }
        }
        self.uploader.pump(&mut self.channel);
        let walker =
            stage.get(self.avatar).and_then(|known| known.walker.as_ref()).filter(|_| self.retired.is_none());
        let own = walker.map(|walker| walker.own().encode_to_vec()).unwrap_or_default().into();
        let header = State { tick: stage.tick, applied: self.marks.0, own, ..State::default() };
        let outlet = self
            .outlet
            .get_or_insert_with(|| Outlet::new(register.rules().tick_hz, (&self.table, self.marks)));
        outlet.serve(now, (&self.table, &header), Tick(0), &mut self.channel, |packet| {
            emit(Out::Player { link: &self.link, lease: self.lease, packet })
        });
    }
}

fn note(what: What) -> Body {
    Body::World(Note { what: Some(what) }.encode_to_vec().into())
}
