//! What a worker asks of the code that runs one kind of group.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_protocol::{Epoch, GroupKind, Tick, WatcherId, lease::Ticket};
use fogline_replication::ObjectTable;
use fogline_simulation::Asset;

use crate::{AssetStore, LeaseServer, Stopwatch};

/// Who is at the other end of a workload's packet.
#[derive(Debug, Clone, PartialEq)]
pub enum Endpoint {
    Owner,
    /// The worker that is handing the group to this one.
    Predecessor,
    /// The worker that this one is handing the group to.
    Successor(Ticket),
    Watcher(WatcherId),
    /// What a render proxy views, named by the ticket that a player would attach. For an incoming packet, only the
    /// ticket's lease is filled in.
    Viewed(Ticket),
    /// The packet is the reason why a render proxy can no longer view something.
    ViewRefused,
}

/// Where a group has got to.
#[derive(Debug, Clone, Copy)]
pub struct Step<'a> {
    pub epoch: Epoch,
    pub tick: Tick,
    /// The tick from which the epoch counts. `None` until the worker has received the commit.
    pub committed: Option<Tick>,
    /// The mean CPU time of a step.
    pub cost: Duration,
    /// The group's objects, if it has poses.
    pub table: Option<&'a ObjectTable>,
}

/// The load that a group has recently put on its worker.
#[derive(Debug, Clone, Copy)]
pub struct WorkStats {
    pub awake: usize,
    pub ticks_per_second: f32,
    /// The share of the group's steps that came too late for the screen.
    pub late_ratio: f32,
}

/// One group on a worker, behind its end of the lease.
pub trait Workload: Send + 'static {
    type Asset: Asset;
    const KIND: GroupKind;
    /// The latest revision of its kind's commands that it can run. 0 is that of release 0.1.
    const REVISION: u32 = 0;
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

    /// How long a packet may wait for the next poll, if that is what would act on it anyway.
    fn packet_delay(&self) -> Duration {
        Duration::ZERO
    }

    fn lease(&self) -> &LeaseServer<Self::Asset>;
    /// After the lease has been ended through this, the next [`Self::poll`] drops the group.
    fn lease_mut(&mut self) -> &mut LeaseServer<Self::Asset>;

    /// The group's latest step. `None` before the group has arrived, and after it has ended.
    fn last_step(&self) -> Option<Step<'_>>;
    /// The load that the group has put on its worker since the last call.
    fn take_work_stats(&mut self, now: Instant) -> WorkStats;
    /// The memory that the group holds, apart from its assets. It is read after each poll, so it must be quick.
    fn held_bytes(&self) -> usize;
}
