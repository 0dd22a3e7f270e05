//! A simulation, with the tick and the command that it has got to.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_lease::Stopwatch;
use fogline_protocol::{
    Epoch, Malformed, ObjectId, Seq, Tick, WatcherId,
    lease::{Checkpoint, State},
};
use fogline_replication::{Object, ObjectTable};
use fogline_simulation::{AssetOf, Assets, CommandOf, Description, Effect, EventOf, Simulation};

use crate::{
    source::TickEvents,
    watcher_set::{Change, TickDelta, WatcherSet},
};

/// The memory that each object takes in the table, and in the stream to each viewer.
const TABLE_OBJECT_BYTES: usize = 160;
const STREAM_OBJECT_BYTES: usize = 320;

/// Steps a group for one epoch, tracks what each step changes, and streams that to the group's watchers.
#[derive(Debug)]
pub struct Authority<S: Simulation> {
    epoch: Epoch,
    tick_hz: u32,
    tick: Tick,
    applied: Seq,
    simulation: S,
    table: ObjectTable,
    delta: TickDelta<EventOf<S>>,
    watchers: WatcherSet<S::Description>,
    step_cost: Option<Duration>,
    /// The steps since the last command, movement or event.
    quiet_steps: u32,
}

impl<S: Simulation> Authority<S> {
    pub(crate) fn new(epoch: Epoch, tick_hz: u32, tick: Tick, applied: Seq, simulation: S) -> Self {
        let mut table = ObjectTable::default();
        table.gravity = simulation.description().gravity();
        for id in simulation.description().objects() {
            if let Some(motion) = simulation.motion(id) {
                let reach = simulation.description().reach_of(id);
                table.insert(Object { id, motion, reach, touched: Seq(0), jumped: Seq(0) });
            }
        }
        let delta = TickDelta::default();
        let watchers = WatcherSet::new(epoch, tick_hz);
        Self {
            epoch,
            tick_hz,
            tick,
            applied,
            simulation,
            table,
            delta,
            watchers,
            step_cost: None,
            quiet_steps: 0,
        }
    }

    pub(crate) fn load(
        from: Checkpoint,
        assets: &Assets<AssetOf<S>>,
        tick_hz: u32,
    ) -> Result<Self, Malformed> {
        // Ticks are also held as `f64`, which counts exactly only so far.
        if from.tick.max(from.applied) > 1 << 52 {
            return Err(Malformed::new("a checkpoint's tick or command number is absurd"));
        }
        let simulation = S::load(from.data, assets, tick_hz)?;
        Ok(Self::new(Epoch(from.epoch), tick_hz, Tick(from.tick), Seq(from.applied), simulation))
    }

    /// A checkpoint for `epoch` to load, unless the simulation cannot give one just now.
    pub(crate) fn checkpoint(&self, epoch: Epoch) -> Option<Checkpoint> {
        let data = self.simulation.checkpoint()?;
        Some(Checkpoint {
            epoch: epoch.0,
            tick: self.tick.0,
            applied: self.applied.0,
            data,
            ..Checkpoint::default()
        })
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub fn tick(&self) -> Tick {
        self.tick
    }

    pub fn applied(&self) -> Seq {
        self.applied
    }

    pub fn simulation(&self) -> &S {
        &self.simulation
    }

    pub(crate) fn simulation_mut(&mut self) -> &mut S {
        &mut self.simulation
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.table.iter()
    }

    pub(crate) fn table(&self) -> &ObjectTable {
        &self.table
    }

    /// The memory of the simulation, and of the streams to its owner and its watchers.
    pub(crate) fn held_bytes(&self) -> usize {
        let object_bytes = TABLE_OBJECT_BYTES + STREAM_OBJECT_BYTES * (1 + self.watchers.len());
        self.simulation.held_bytes() + self.table.indices() * object_bytes
    }

    /// The memory that this watcher's next packet would add, which is none if it has a stream already.
    pub(crate) fn new_stream_bytes(&self, watcher: WatcherId) -> usize {
        if self.watchers.contains(watcher) { 0 } else { self.table.indices() * STREAM_OBJECT_BYTES }
    }

    /// The mean CPU time of recent steps.
    pub fn step_cost(&self) -> Duration {
        self.step_cost.unwrap_or_default()
    }

    /// The tick from which this epoch counts, once the controller has named it.
    pub fn committed(&self) -> Option<Tick> {
        self.watchers.committed()
    }

    pub(crate) fn commit(&mut self, tick: Tick) {
        self.watchers.commit(tick);
    }

    /// Applies the next command, which must have passed its check.
    pub(crate) fn apply(&mut self, command: &CommandOf<S>) {
        self.applied = self.applied.next();
        self.quiet_steps = 0;
        let mut effects = Vec::new();
        self.simulation.apply(command, &mut |effect| effects.push(effect));
        for effect in effects {
            self.record(effect);
        }
        self.table.gravity = self.simulation.description().gravity();
    }

    pub(crate) fn record(&mut self, effect: Effect) {
        let (Effect::Touched(id) | Effect::Changed(id) | Effect::Jumped(id) | Effect::Removed(id)) = effect;
        let last_jump = self.table.get_mut(id).map(|object| object.jumped);
        let Some(motion) = self.simulation.motion(id) else {
            self.table.remove(id);
            if last_jump.is_some() {
                self.delta.changes.push(Change::Removed(id));
            }
            return;
        };
        let jumped = last_jump
            .filter(|_| matches!(effect, Effect::Touched(_) | Effect::Changed(_)))
            .unwrap_or(self.applied);
        let reach = self.simulation.description().reach_of(id);
        self.table.insert(Object { id, motion, reach, touched: self.applied, jumped });
        if last_jump.is_none() {
            self.delta.changes.push(Change::Added(id));
        } else if effect == Effect::Changed(id) {
            self.delta.changes.push(Change::Appearance(id));
        }
        self.delta.changes.push(Change::Touched(id.index(), self.applied));
    }

    /// Records that something other than a step has moved an object.
    pub(crate) fn refresh(&mut self, id: ObjectId) {
        if let (Some(object), Some(motion)) = (self.table.get_mut(id), self.simulation.motion(id)) {
            object.motion = motion;
            self.delta.changes.push(Change::Moved(id.index()));
        }
    }

    pub(crate) fn step(&mut self, stopwatch: Stopwatch<'_>) {
        let began = stopwatch();
        let mut events = Vec::new();
        let Self { table, delta, .. } = self;
        let changes_before = delta.changes.len();
        let mut moved = |id: ObjectId, motion| {
            if let Some(object) = table.get_mut(id).filter(|object| object.motion != motion) {
                object.motion = motion;
                delta.changes.push(Change::Moved(id.index()));
            }
        };
        self.simulation.step(&mut moved, &mut events);
        self.tick = self.tick.next();
        let is_quiet = events.is_empty() && self.delta.changes.len() == changes_before;
        self.quiet_steps = if is_quiet { self.quiet_steps.saturating_add(1) } else { 0 };
        if !events.is_empty() {
            self.delta.events.push(TickEvents { tick: self.tick, applied: self.applied, events });
        }
        // A first step builds caches, and costs about three times the usual.
        let cost = stopwatch().saturating_sub(began);
        self.step_cost = Some(self.step_cost.map_or(cost / 3, |mean| (mean * 15 + cost) / 16));
    }

    /// Whether nothing will change before the next command, and no watcher needs to be shown that time goes by.
    pub(crate) fn is_asleep(&self) -> bool {
        self.quiet_steps > self.tick_hz / 2 && self.watchers.len() == 0 && self.simulation.is_asleep()
    }

    /// Advances an authority that is asleep to `tick`, with the same outcome as stepping it.
    pub(crate) fn sleep_to(&mut self, tick: Tick) {
        self.simulation.skip(tick.0.saturating_sub(self.tick.0));
        self.skip_to(tick);
    }

    /// Advances to `tick` without stepping. It never goes back.
    pub(crate) fn skip_to(&mut self, tick: Tick) {
        self.tick = self.tick.max(tick);
    }

    /// Takes what has changed since the last call, and also queues it for the watchers.
    pub(crate) fn publish(&mut self) -> TickDelta<EventOf<S>> {
        let delta = std::mem::take(&mut self.delta);
        self.watchers.send_delta(&delta, self.tick);
        delta
    }

    pub(crate) fn header(&self) -> State {
        let step_cost_us = self.step_cost().as_micros().try_into().unwrap_or(u32::MAX);
        State { tick: self.tick.0, applied: self.applied.0, step_cost_us, ..State::default() }
    }

    pub(crate) fn tick_hz(&self) -> u32 {
        self.tick_hz
    }

    /// Takes a packet from a watcher. A watcher's first packet starts its stream.
    pub(crate) fn receive(&mut self, now: Instant, watcher: WatcherId, packet: Bytes) {
        self.watchers.receive(now, watcher, packet, &self.table, self.applied);
    }

    /// Sends each watcher what is due.
    pub(crate) fn serve(&mut self, now: Instant, emit: impl FnMut(WatcherId, Bytes)) {
        let header = self.header();
        self.watchers.serve(now, &self.table, &header, self.simulation.description(), emit);
    }
}
