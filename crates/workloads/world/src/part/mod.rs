//! A worker's lease on some of a world: the authority for its own objects, among shadows of the rest.
//!
//! Whatever it writes to the log may be lost, so it writes again until the register shows it.

mod actions;
mod grid;
mod neighbours;
mod saving;
mod sight;
mod stage;
mod walker;

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use actions::Actions;
use bytes::Bytes;
use fogline_protocol::{
    LeaseId, Motion, ObjectId,
    lease::Packet,
    limits::LEASE_EXPIRY,
    world::{self, Cast, Entry, Inputs, Leave, entry::What},
};
use neighbours::Neighbours;
use prost::Message;
use saving::Saving;
use sight::Sight;
use stage::Stage;

use crate::{Page, PartId, Register};

/// A part that is further behind its clock than this drops the time.
const MAX_BEHIND: Duration = Duration::from_millis(250);
/// The share of a tick for which its players wait for its neighbours' state of that tick.
const PATIENCE: f64 = 0.25;
const WARNING_PERIOD: Duration = Duration::from_secs(1);
/// One player's streams, however often it joins again.
const MAX_SIGHTS: usize = 3;

/// What a part has to say.
#[derive(Debug)]
pub enum Out<'a> {
    Player {
        link: &'a str,
        lease: LeaseId,
        packet: Bytes,
    },
    Cast {
        to: &'a world::Part,
        cast: Cast,
    },
    /// For the log.
    Entry(Entry),
}

/// Counted since it was last taken.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub steps: u64,
    /// Steps that were a whole tick late, or never taken.
    pub late_steps: u64,
    pub refused_inputs: u64,
    pub refused_actions: u64,
}

/// A player whose avatar is here, or was a moment ago.
#[derive(Debug)]
struct Seat {
    /// The last is the stream of its present stint, if that is here.
    sights: Vec<Sight>,
    actions: Actions,
    heard: Instant,
    warned: Option<Instant>,
}

/// The world's time. Parts start from their machines' clocks, and then keep up with whichever is ahead.
#[derive(Debug, Clone, Copy)]
struct Clock {
    origin: Instant,
    ticks_then: f64,
    tick_hz: f64,
}

impl Clock {
    fn at(&self, now: Instant) -> f64 {
        self.ticks_then + now.saturating_duration_since(self.origin).as_secs_f64() * self.tick_hz
    }

    fn when(&self, ticks: f64) -> Instant {
        self.origin + Duration::from_secs_f64(((ticks - self.ticks_then) / self.tick_hz).max(0.0))
    }
}

#[derive(Debug)]
pub struct Part {
    id: PartId,
    register: Register,
    clock: Clock,
    /// `None` until it is in the layout.
    stage: Option<Stage>,
    seats: BTreeMap<String, Seat>,
    neighbours: Neighbours,
    saving: Saving,
    /// The last step has yet to be shown to players, and waits no longer than this.
    unpublished: Option<Instant>,
    /// The last happening that players have been told of.
    told: u64,
    tally: Tally,
}

impl Part {
    pub fn new(id: PartId, register: Register, now: Instant, unix_ms: u64) -> Self {
        let tick_hz = f64::from(register.rules().tick_hz);
        let ticks_then = unix_ms.saturating_sub(register.charter().born_unix_ms) as f64 / 1e3 * tick_hz;
        let (stage, seats, neighbours, saving, unpublished, told, tally) = Default::default();
        let clock = Clock { origin: now, ticks_then, tick_hz };
        Self { id, register, clock, stage, seats, neighbours, saving, unpublished, told, tally }
    }

    pub fn register(&self) -> &Register {
        &self.register
    }

    /// Whether it is, or has been, in the layout.
    pub fn has_begun(&self) -> bool {
        self.stage.is_some()
    }

    /// Whether it has lost its place in the layout.
    pub fn is_over(&self) -> bool {
        self.has_begun() && self.register.part(self.id).is_none()
    }

    pub fn take_tally(&mut self) -> Tally {
        std::mem::take(&mut self.tally)
    }

    /// The last step that it took.
    pub fn tick(&self) -> u64 {
        self.stage.as_ref().map_or(0, |stage| stage.tick)
    }

    /// The objects that it is the authority for, after that step.
    pub fn own(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        self.stage.iter().flat_map(Stage::own).map(|known| (known.id, known.motion))
    }

    /// Takes the next page of the log.
    pub fn read(&mut self, now: Instant, page: &Page) {
        let changes = self.register.apply(page);
        let register = &self.register;
        let Some(place) = register.part(self.id) else { return };
        let (mut things, mut sessions) = (changes.things, changes.sessions);
        let stage = self.stage.get_or_insert_with(|| {
            self.clock.ticks_then += (register.tick() as f64 - self.clock.at(now)).max(0.0);
            self.told = register.last_serial();
            things = register.things().map(|thing| thing.id).collect();
            sessions = register.players().map(|avatar| avatar.owner.clone()).collect();
            Stage::new(register, place, self.clock.at(now) as u64)
        });
        things.into_iter().for_each(|id| stage.follow(register, id));
        for session in sessions {
            let own = register.player(&session).filter(|(_, avatar)| avatar.part == self.id);
            if own.is_some() && !self.seats.contains_key(&session) {
                let seat = Seat { sights: Vec::new(), actions: Actions::default(), heard: now, warned: None };
                self.seats.insert(session.clone(), seat);
            }
            let Some(seat) = self.seats.get_mut(&session) else { continue };
            let stint = own.map(|(player, _)| player.stint);
            seat.sights
                .iter_mut()
                .filter(|sight| Some(sight.stint()) != stint)
                .for_each(|sight| sight.retire(now));
            if let Some((player, avatar)) = own {
                if seat.sights.last().is_none_or(|sight| sight.stint() != player.stint) {
                    seat.sights.drain(..seat.sights.len().saturating_sub(MAX_SIGHTS - 1));
                    seat.sights.push(Sight::new(now, register.rules(), player, avatar));
                    // The player sends again those that have no outcome.
                    seat.actions.forget();
                    seat.heard = now;
                }
                seat.sights.last_mut().into_iter().for_each(|sight| seat.actions.settle(player, sight));
            }
        }
    }

    /// Takes a neighbour's state. Returns whether players were waiting for it.
    pub fn hear(&mut self, at: Instant, cast: &Cast) -> bool {
        let is_neighbour = |stage: &&mut Stage| {
            self.register.part(cast.part).is_some_and(|from| from.instance == stage.instance)
        };
        let Some(stage) = self.stage.as_mut().filter(is_neighbour) else { return false };
        self.clock.ticks_then += (cast.clock.min(1e12) - self.clock.at(at)).max(0.0);
        stage.hear(cast);
        self.neighbours.hear(cast);
        self.unpublished.is_some()
    }

    /// Takes a player's packet that arrived at `at`. Its inputs count whichever stream it is for.
    pub fn receive(&mut self, at: Instant, session: &str, packet: Bytes) {
        let (Some(seat), Some(stage), Ok(Packet { epoch, inputs, .. })) =
            (self.seats.get_mut(session), &mut self.stage, Packet::decode(packet.clone()))
        else {
            return;
        };
        seat.heard = at;
        let own = self.register.player(session).filter(|(_, avatar)| avatar.part == self.id);
        if let Some(sight) = seat.sights.iter_mut().find(|sight| sight.stint() == epoch) {
            for action in sight.receive(at, packet) {
                if let Some((player, _)) = own.filter(|(player, _)| player.stint == epoch) {
                    seat.actions.take(action, (player, self.register.rules()), self.clock.at(at), sight);
                }
            }
        }
        let Some((_, avatar)) = own.filter(|_| !inputs.is_empty()) else { return };
        let taken = match (Inputs::decode(inputs), stage.walker(avatar.id)) {
            (Ok(inputs), Some(walker)) if inputs.avatar == avatar.id.to_bits() => {
                walker.take(&inputs, self.clock.at(at), self.register.rules())
            }
            (Ok(_), _) => Err("an input is for another's avatar"),
            (Err(_), _) => Err("the inputs are malformed"),
        };
        if let Err(reason) = taken {
            self.tally.refused_inputs += 1;
            if let Some(sight) =
                seat.sights.last_mut().filter(|_| seat.warned.is_none_or(|then| at >= then + WARNING_PERIOD))
            {
                seat.warned = Some(at);
                sight.say(world::note::What::Warning(reason.into()));
            }
        }
    }

    /// Does what is due, but at most one step. Returns when to call again.
    pub fn turn(&mut self, now: Instant, emit: &mut dyn FnMut(Out<'_>)) -> Instant {
        let (clock, tick_hz) = (self.clock.at(now), self.clock.tick_hz);
        let is_over = self.is_over();
        let Some(stage) = self.stage.as_mut().filter(|_| !is_over) else { return now + MAX_BEHIND };
        if self.unpublished.is_none() && clock >= (stage.tick + 1) as f64 {
            let behind = clock as u64 - (stage.tick + 1);
            let dropped = if behind as f64 > MAX_BEHIND.as_secs_f64() * tick_hz { behind } else { 0 };
            self.tally.steps += 1 + dropped;
            self.tally.late_steps += u64::from(behind > 0) + dropped;
            stage.tick += dropped;
            let centres = self
                .seats
                .values()
                .flat_map(|seat| &seat.sights)
                .filter_map(|sight| stage.position(sight.avatar));
            let wanted = neighbours::wanted(
                &self.register,
                self.id,
                centres.chain(stage.own().map(|it| it.motion.pose.position)),
            );
            stage.step(&self.register, wanted);
            self.neighbours.tell((&self.register, self.id), stage, (wanted, clock), emit);
            let save = self.saving.next(now, &self.register, stage);
            save.into_iter().for_each(|save| emit(entry(self.id, What::Save(save))));
            self.unpublished = Some(self.clock.when((stage.tick as f64).max(clock - 1.0) + PATIENCE));
        }
        let tick = stage.tick;
        match self.unpublished {
            Some(until) if now < until && self.neighbours.are_awaited(tick) => return until,
            Some(_) => self.publish(now, emit),
            None => {}
        }
        // A microsecond more, so that rounding does not wake it just too soon.
        self.clock.when((tick + 1) as f64) + Duration::from_micros(1)
    }

    /// Judges the actions that are due, and shows the last step to the players.
    fn publish(&mut self, now: Instant, emit: &mut dyn FnMut(Out<'_>)) {
        let (Some(stage), register) = (&mut self.stage, &self.register) else { return };
        self.unpublished = None;
        stage.show();
        let mut due = Vec::new();
        self.seats.retain(|session, seat| {
            seat.sights.retain(|sight| !sight.is_over(now) && stage.position(sight.avatar).is_some());
            let own = register.player(session).filter(|(_, avatar)| avatar.part == self.id);
            if let Some((player, _)) = own {
                due.extend(seat.actions.due(stage.tick).map(|action| (session.clone(), action)));
                seat.actions.unconfirmed(now).for_each(|deed| emit(entry(self.id, What::Deed(deed))));
                if let Some(join) = player.join.clone().filter(|_| now >= seat.heard + LEASE_EXPIRY) {
                    seat.heard += WARNING_PERIOD;
                    emit(entry(
                        self.id,
                        What::Leave(Leave { session: join.session, link: join.link, lease: join.lease }),
                    ));
                }
            }
            own.is_some() || !seat.sights.is_empty()
        });
        due.sort_by(|(_, a), (_, b)| a.at.total_cmp(&b.at));
        for (session, action) in due {
            let Some(Seat { sights, actions, .. }) = self.seats.get_mut(&session) else { continue };
            let Some(sight) = sights.last_mut() else { continue };
            match actions.judge(now, &action, (register, &session), stage, sight) {
                Some(deed) => emit(entry(self.id, What::Deed(deed))),
                None => self.tally.refused_actions += 1,
            }
        }
        let happenings: Vec<_> =
            register.happenings(std::mem::replace(&mut self.told, register.last_serial())).collect();
        for sight in self.seats.values_mut().flat_map(|seat| &mut seat.sights) {
            sight.serve(now, (register, stage), &happenings, emit);
        }
    }
}

fn entry(part: PartId, what: What) -> Out<'static> {
    Out::Entry(Entry { part, request: 0, what: Some(what) })
}
