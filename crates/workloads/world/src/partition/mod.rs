//! One worker's share of a world. It is the authority for its own objects, and steps them among ghosts of the rest.
//!
//! Any write to the log may be lost, so a partition repeats each until its world state shows the effect.

mod actions;
mod avatar_motor;
mod grid;
mod interest_set;
mod neighbours;
mod saver;
mod simulation;

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use actions::Actions;
use bytes::Bytes;
use fogline_protocol::{
    LeaseId, Malformed, Motion, ObjectId,
    lease::Packet,
    limits::LEASE_EXPIRY,
    world::{self, Entry, GhostUpdate, Inputs, Leave, entry::What},
};
use interest_set::InterestSet;
use neighbours::Neighbours;
use prost::Message;
use saver::Saver;
use simulation::PartitionSimulation;

use crate::{DecodedRecord, PartitionId, WorldState};

/// A partition that is further behind its clock than this skips the missed ticks.
const MAX_BEHIND: Duration = Duration::from_millis(250);
/// The longest wait, in ticks, for the neighbours' state of a tick before that tick is sent to players.
const NEIGHBOUR_WAIT_TICKS: f64 = 0.25;
/// A partition takes no steps once it has had no player and no change for this long. By then all is saved.
const IDLE_AFTER: Duration = Duration::from_secs(1);
/// How often an idle partition is turned, so that its worker can tell it from one that is stuck.
const IDLE_PERIOD: Duration = Duration::from_secs(1);
const WARNING_PERIOD: Duration = Duration::from_secs(1);
/// The most streams that are kept for one player, however often it joins again.
const MAX_INTEREST_SETS: usize = 3;
/// The memory of a player's streams.
const SLOT_BYTES: usize = 128 << 10;

/// Asks for leave to hold this many bytes in all.
pub type HoldMemory<'a> = &'a dyn Fn(usize) -> Result<(), Malformed>;

/// A message that a partition wants sent to a player, a neighbour or the log.
#[derive(Debug)]
pub enum PartitionOutput<'a> {
    Player {
        link: &'a str,
        lease: LeaseId,
        packet: Bytes,
    },
    GhostUpdate {
        to: &'a world::Partition,
        ghost_update: GhostUpdate,
    },
    /// An entry to append to the log.
    Entry(Entry),
}

/// A partition's counters since the last call to [`Partition::take_stats`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PartitionStats {
    pub steps: u64,
    /// Steps that were a whole tick late, or never taken.
    pub late_steps: u64,
    pub refused_inputs: u64,
    pub refused_actions: u64,
}

/// A player whose avatar is here, or was a moment ago.
#[derive(Debug)]
struct PlayerSlot {
    /// One stream for each recent epoch. The last is that of the current epoch, if the avatar is still here.
    interest_sets: Vec<InterestSet>,
    actions: Actions,
    last_heard: Instant,
    warned: Option<Instant>,
}

/// The world's time, in ticks. Each partition starts from its machine's clock, then keeps up with whichever is ahead.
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

/// Simulates one partition: it follows the log, steps its own objects and streams them to its players.
#[derive(Debug)]
pub struct Partition {
    id: PartitionId,
    world_state: WorldState,
    clock: Clock,
    /// `None` until the partition is in the layout.
    simulation: Option<PartitionSimulation>,
    slots: BTreeMap<String, PlayerSlot>,
    neighbours: Neighbours,
    saver: Saver,
    /// Set while the last step has yet to be sent to players. It is the deadline for sending that step.
    unpublished: Option<Instant>,
    /// The serial of the last logged event that has been passed to the players' streams.
    last_sent_serial: u64,
    /// When the partition last had a player, a moving object, a record or something to save.
    last_active: Instant,
    is_idle: bool,
    stats: PartitionStats,
}

impl Partition {
    pub fn new(id: PartitionId, world_state: WorldState, now: Instant, unix_ms: u64) -> Self {
        let tick_hz = f64::from(world_state.rules().tick_hz);
        let ticks_then = unix_ms.saturating_sub(world_state.spec().born_unix_ms) as f64 / 1e3 * tick_hz;
        let clock = Clock { origin: now, ticks_then, tick_hz };
        Self {
            id,
            world_state,
            clock,
            simulation: None,
            slots: BTreeMap::new(),
            neighbours: Neighbours::default(),
            saver: Saver::default(),
            unpublished: None,
            last_sent_serial: 0,
            last_active: now,
            is_idle: false,
            stats: PartitionStats::default(),
        }
    }

    pub fn world_state(&self) -> &WorldState {
        &self.world_state
    }

    /// Whether the partition is, or has been, in the layout.
    pub fn has_begun(&self) -> bool {
        self.simulation.is_some()
    }

    /// Whether the partition has been removed from the layout.
    pub fn is_over(&self) -> bool {
        self.has_begun() && self.world_state.partition(self.id).is_none()
    }

    pub fn take_stats(&mut self) -> PartitionStats {
        std::mem::take(&mut self.stats)
    }

    /// The tick of the last step.
    pub fn tick(&self) -> u64 {
        self.simulation.as_ref().map_or(0, |simulation| simulation.tick)
    }

    /// The objects that this partition is the authority for, with their motions after the last step.
    pub fn own(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        self.simulation.iter().flat_map(PartitionSimulation::own).map(|tracked| (tracked.id, tracked.motion))
    }

    /// Ends any idleness. The ticks that have gone by are skipped, since nothing would have happened in them.
    fn wake(&mut self, now: Instant) {
        self.last_active = self.last_active.max(now);
        if let Some(simulation) = self.simulation.as_mut().filter(|_| self.is_idle) {
            simulation.tick = simulation.tick.max((self.clock.at(now) as u64).saturating_sub(1));
        }
        self.is_idle = false;
    }

    /// Applies the next record of the log.
    pub fn apply_record(&mut self, now: Instant, decoded: &DecodedRecord) {
        self.wake(now);
        let changes = self.world_state.apply(decoded);
        let world_state = &self.world_state;
        let Some(place) = world_state.partition(self.id) else { return };
        let mut entities = changes.entities;
        let mut sessions = changes.sessions;
        let simulation = self.simulation.get_or_insert_with(|| {
            self.clock.ticks_then += (world_state.tick() as f64 - self.clock.at(now)).max(0.0);
            self.last_sent_serial = world_state.last_serial();
            entities = world_state.entities().map(|entity| entity.id).collect();
            sessions = world_state.players().map(|avatar| avatar.owner.clone()).collect();
            PartitionSimulation::new(world_state, place, self.clock.at(now) as u64)
        });
        for id in entities {
            simulation.sync_entity(world_state, id);
        }
        for session in sessions {
            let own = world_state.player(&session).filter(|(_, avatar)| avatar.partition == self.id);
            if own.is_some() && !self.slots.contains_key(&session) {
                let slot = PlayerSlot {
                    interest_sets: Vec::new(),
                    actions: Actions::default(),
                    last_heard: now,
                    warned: None,
                };
                self.slots.insert(session.clone(), slot);
            }
            let Some(slot) = self.slots.get_mut(&session) else { continue };
            let epoch = own.map(|(player, _)| player.epoch);
            for interest_set in &mut slot.interest_sets {
                if Some(interest_set.epoch()) != epoch {
                    interest_set.retire(now);
                }
            }
            if let Some((player, avatar)) = own {
                if slot.interest_sets.last().is_none_or(|interest_set| interest_set.epoch() != player.epoch) {
                    slot.interest_sets
                        .drain(..slot.interest_sets.len().saturating_sub(MAX_INTEREST_SETS - 1));
                    slot.interest_sets.push(InterestSet::new(now, world_state.rules(), player, avatar));
                    // The player sends its actions again if they have no outcome yet.
                    slot.actions.reset();
                    slot.last_heard = now;
                }
                if let Some(interest_set) = slot.interest_sets.last_mut() {
                    slot.actions.confirm_logged(player, interest_set);
                }
            }
        }
    }

    /// Receives a neighbour's state. Returns whether a step is waiting to be sent to players.
    pub fn on_ghost_update(&mut self, at: Instant, ghost_update: &GhostUpdate) -> bool {
        if ghost_update.motions.as_ref().is_some_and(|motions| !motions.ids.is_empty()) {
            self.wake(at);
        }
        let is_neighbour = |simulation: &&mut PartitionSimulation| {
            self.world_state
                .partition(ghost_update.partition)
                .is_some_and(|from| from.instance == simulation.instance)
        };
        let Some(simulation) = self.simulation.as_mut().filter(is_neighbour) else { return false };
        self.clock.ticks_then += (ghost_update.clock.min(1e12) - self.clock.at(at)).max(0.0);
        simulation.on_ghost_update(ghost_update);
        self.neighbours.on_ghost_update(ghost_update);
        self.unpublished.is_some()
    }

    /// Receives a player's packet that arrived at `at`. Its inputs count, whichever epoch the packet is for.
    pub fn receive(&mut self, at: Instant, session: &str, packet: Bytes) {
        let (Some(slot), Some(simulation), Ok(Packet { epoch, inputs, .. })) =
            (self.slots.get_mut(session), &mut self.simulation, Packet::decode(packet.clone()))
        else {
            return;
        };
        slot.last_heard = at;
        let own = self.world_state.player(session).filter(|(_, avatar)| avatar.partition == self.id);
        if let Some(interest_set) =
            slot.interest_sets.iter_mut().find(|interest_set| interest_set.epoch() == epoch)
        {
            for action in interest_set.receive(at, packet) {
                if let Some((player, _)) = own.filter(|(player, _)| player.epoch == epoch) {
                    slot.actions.take(
                        action,
                        player,
                        self.world_state.rules(),
                        self.clock.at(at),
                        interest_set,
                    );
                }
            }
        }
        let Some((_, avatar)) = own.filter(|_| !inputs.is_empty()) else { return };
        let taken = match (Inputs::decode(inputs), simulation.motor(avatar.id)) {
            (Ok(inputs), Some(motor)) if inputs.avatar == avatar.id.to_bits() => {
                motor.take(&inputs, self.clock.at(at), self.world_state.rules())
            }
            (Ok(_), _) => Err("an input is for another's avatar"),
            (Err(_), _) => Err("the inputs are malformed"),
        };
        if let Err(reason) = taken {
            self.stats.refused_inputs += 1;
            if let Some(interest_set) = slot
                .interest_sets
                .last_mut()
                .filter(|_| slot.warned.is_none_or(|then| at >= then + WARNING_PERIOD))
            {
                slot.warned = Some(at);
                interest_set.send_message(world::note::What::Warning(reason.into()));
            }
        }
    }

    /// The partition's memory, apart from its built level.
    pub fn held_bytes(&self) -> usize {
        self.bytes_beside_simulation() + self.simulation.as_ref().map_or(0, PartitionSimulation::held_bytes)
    }

    fn bytes_beside_simulation(&self) -> usize {
        self.world_state.held_bytes() + self.slots.len() * SLOT_BYTES
    }

    /// Does what is due, but at most one step. Returns when to call again. A step that would be too much work, or that
    /// `hold` has no memory for, is not taken, and the partition must then end.
    pub fn turn(
        &mut self,
        now: Instant,
        hold: HoldMemory<'_>,
        emit: &mut dyn FnMut(PartitionOutput<'_>),
    ) -> Result<Instant, Malformed> {
        let other_bytes = self.bytes_beside_simulation();
        let clock = self.clock.at(now);
        let tick_hz = self.clock.tick_hz;
        let is_over = self.is_over();
        let Some(simulation) = self.simulation.as_mut().filter(|_| !is_over) else {
            return Ok(now + MAX_BEHIND);
        };
        if self.is_idle {
            return Ok(now + IDLE_PERIOD);
        }
        if self.unpublished.is_none() && clock >= (simulation.tick + 1) as f64 {
            let behind = clock as u64 - (simulation.tick + 1);
            let dropped = if behind as f64 > MAX_BEHIND.as_secs_f64() * tick_hz { behind } else { 0 };
            self.stats.steps += 1 + dropped;
            self.stats.late_steps += u64::from(behind > 0) + dropped;
            simulation.tick += dropped;
            let centres = self
                .slots
                .values()
                .flat_map(|slot| &slot.interest_sets)
                .filter_map(|interest_set| simulation.position(interest_set.avatar));
            let wanted = neighbours::wanted(
                &self.world_state,
                self.id,
                centres.chain(simulation.own().map(|tracked| tracked.motion.pose.position)),
            );
            simulation.step(&self.world_state, wanted, &|bytes| hold(other_bytes + bytes))?;
            self.neighbours.send_ghost_updates(&self.world_state, self.id, simulation, wanted, clock, emit);
            if let Some(save) = self.saver.next(now, &self.world_state, simulation) {
                emit(entry(self.id, What::Save(save)));
                self.last_active = now;
            }
            if !self.slots.is_empty() || !simulation.is_asleep() {
                self.last_active = now;
            }
            self.unpublished =
                Some(self.clock.when((simulation.tick as f64).max(clock - 1.0) + NEIGHBOUR_WAIT_TICKS));
        }
        let tick = simulation.tick;
        match self.unpublished {
            Some(until) if now < until && self.neighbours.are_awaited(tick) => return Ok(until),
            Some(_) => self.publish(now, emit),
            None => {}
        }
        self.is_idle = now >= self.last_active + IDLE_AFTER;
        // The extra microsecond keeps rounding from waking the caller just before the tick.
        Ok(self.clock.when((tick + 1) as f64) + Duration::from_micros(1))
    }

    /// Validates the actions that are due, and sends the last step to the players.
    fn publish(&mut self, now: Instant, emit: &mut dyn FnMut(PartitionOutput<'_>)) {
        let (Some(simulation), world_state) = (&mut self.simulation, &self.world_state) else { return };
        self.unpublished = None;
        simulation.update_shown();
        let mut due = Vec::new();
        self.slots.retain(|session, slot| {
            slot.interest_sets.retain(|interest_set| {
                !interest_set.is_over(now) && simulation.position(interest_set.avatar).is_some()
            });
            let own = world_state.player(session).filter(|(_, avatar)| avatar.partition == self.id);
            if let Some((player, _)) = own {
                due.extend(slot.actions.due(simulation.tick).map(|action| (session.clone(), action)));
                for accepted_action in slot.actions.unconfirmed(now) {
                    emit(entry(self.id, What::AcceptedAction(accepted_action)));
                }
                if let Some(join) = player.join.clone().filter(|_| now >= slot.last_heard + LEASE_EXPIRY) {
                    slot.last_heard += WARNING_PERIOD;
                    emit(entry(
                        self.id,
                        What::Leave(Leave { session: join.session, link: join.link, lease: join.lease }),
                    ));
                }
            }
            own.is_some() || !slot.interest_sets.is_empty()
        });
        due.sort_by(|(_, a), (_, b)| a.at.total_cmp(&b.at));
        for (session, action) in due {
            let Some(PlayerSlot { interest_sets, actions, .. }) = self.slots.get_mut(&session) else {
                continue;
            };
            let Some(interest_set) = interest_sets.last_mut() else { continue };
            match actions.validate(now, &action, world_state, &session, simulation, interest_set) {
                Some(accepted_action) => emit(entry(self.id, What::AcceptedAction(accepted_action))),
                None => self.stats.refused_actions += 1,
            }
        }
        let events: Vec<_> = world_state
            .events(std::mem::replace(&mut self.last_sent_serial, world_state.last_serial()))
            .collect();
        for interest_set in self.slots.values_mut().flat_map(|slot| &mut slot.interest_sets) {
            interest_set.serve(now, (world_state, simulation), &events, emit);
        }
    }
}

fn entry(partition: PartitionId, what: What) -> PartitionOutput<'static> {
    PartitionOutput::Entry(Entry { partition, request: 0, what: Some(what) })
}
