//! What a worker asks of its end of a lease, whatever the kind of group.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_protocol::{Epoch, GroupKind, Tick, WatcherId, lease::Ticket};
use fogline_replication::ObjectTable;
use fogline_simulation::Asset;

use crate::{AssetStore, Stopwatch};

/// Who is at the other end of a host's packet.
#[derive(Debug, Clone, PartialEq)]
pub enum Endpoint {
    Owner,
    /// The host that is handing the group to this one.
    Predecessor,
    /// The host that this one is handing the group to.
    Successor(Ticket),
    Watcher(WatcherId),
    /// What a render proxy views, by the ticket that a player would attach. A packet from there has only its lease.
    Viewed(Ticket),
    /// The packet is the reason why that can no longer be viewed.
    ViewRefused,
}

/// Where a group has got to.
#[derive(Debug, Clone, Copy)]
pub struct Step<'a> {
    pub epoch: Epoch,
    pub tick: Tick,
    /// The tick from which its epoch counts, once the worker has been told.
    pub committed: Option<Tick>,
    /// The mean CPU time of a step.
    pub cost: Duration,
    /// Its objects, if it has poses.
    pub table: Option<&'a ObjectTable>,
}

/// What a group has asked of its worker of late.
#[derive(Debug, Clone, Copy)]
pub struct WorkStats {
    pub awake: usize,
    pub ticks_per_second: f32,
    /// The share of its steps that came too late for the screen.
    pub late_ratio: f32,
}

pub trait Workload: Send + 'static {
    type Asset: Asset;
    const KIND: GroupKind;
    /// Whether more threads take its steps sooner than one does.
    const IS_PARALLEL: bool = false;

    fn new(epoch: Epoch, tick_hz: u32, now: Instant) -> Self;
    /// Takes a packet that arrived at `now`. [`Self::poll`] acts on it.
    fn receive(&mut self, now: Instant, from: &Endpoint, packet: Bytes);
    /// Does what is due, but at most one step. Returns when to call again if no packet comes first.
    fn poll(
        &mut self,
        now: Instant,
        store: &dyn AssetStore<Self::Asset>,
        stopwatch: Stopwatch<'_>,
        emit: impl FnMut(Endpoint, Bytes),
    ) -> Instant;

    /// Asks the owner to move the group.
    fn drain(&mut self);
    /// Asks the owner to move the group if another worker will take it.
    fn retire(&mut self);
    /// Drops the group, and tells the owner why.
    fn fail(&mut self, now: Instant, reason: String);

    fn failure(&self) -> Option<&str>;
    fn has_ended(&self) -> bool;
    /// Whether it has nothing more to say, or nobody to say it to.
    fn is_over(&self, now: Instant) -> bool;
    /// `None` before the group has come, and after it has ended.
    fn last_step(&self) -> Option<Step<'_>>;
    /// Since the last call.
    fn take_work_stats(&mut self, now: Instant) -> WorkStats;
    /// For a kind whose memory, unlike a simulation's, does not go with its CPU time.
    fn held_bytes(&self) -> usize {
        0
    }
}
