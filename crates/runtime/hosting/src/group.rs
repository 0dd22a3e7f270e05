//! A group as the job of a lease: a workload, joined to whatever carries its packets.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::{Endpoint, Step, Stopwatch, WorkStats, Workload};
use fogline_protocol::Tick;

use crate::{CpuMeter, Ending, Job, Usage, assets::LeaseAssets};

/// How a lease came to an end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LeaseOutcome {
    Done,
    /// It had bad input, crashed, passed a limit or was stuck.
    Failed,
    Evicted,
    Expired,
}

/// Carries one lease's packets, and is notified of the lease's progress.
pub trait LeaseTransport: Send + 'static {
    /// Where a packet has come from.
    type From: Send + 'static;
    /// Whether a lease that is dropped tries once to say so, which saves its owner the wait for silence.
    const NOTIFIES_ON_DROP: bool = false;
    /// Whether the lease's owner is in this process.
    const IS_IN_PROCESS: bool = false;

    /// Records the route back to a packet's sender. Returns `None` if the packet is to be dropped.
    fn endpoint(&mut self, from: Self::From) -> Option<Endpoint>;
    fn send(&self, to: Endpoint, packet: Bytes);
    fn stepped(&self, _: Step<'_>) {}
    /// A step has waited for this long for a thread, after it was due.
    fn delayed(&self, _: Duration) {}
    /// The owner has committed the hand-over to this lease.
    fn committed(&mut self) {}
    fn ended(&mut self, _: LeaseOutcome) {}
}

#[derive(Debug)]
pub(crate) struct GroupJob<W: Workload, T> {
    pub(crate) workload: W,
    pub(crate) transport: T,
    pub(crate) assets: LeaseAssets<W::Asset>,
    /// The group's tick when it was last measured.
    pub(crate) measured_tick: Option<Tick>,
    /// When the last poll asked for the next, or ended if that was later.
    pub(crate) due_at: Instant,
}

impl<W: Workload, T: LeaseTransport> GroupJob<W, T> {
    fn is_committed(&self) -> bool {
        self.workload.last_step().is_some_and(|step| step.committed.is_some())
    }

    fn tick(&self) -> Option<Tick> {
        self.workload.last_step().map(|step| step.tick)
    }
}

impl<W: Workload, T: LeaseTransport> Job for GroupJob<W, T> {
    type Input = (T::From, Bytes);
    const MAX_INPUTS: usize = 2_048;

    fn poll(&mut self, inputs: VecDeque<(Instant, Self::Input)>, cpu: &mut CpuMeter) -> Instant {
        let delay = self.due_at.elapsed();
        let was_committed = self.is_committed();
        for (at, (from, packet)) in inputs {
            if let Some(endpoint) = self.transport.endpoint(from) {
                self.workload.receive(at, &endpoint, packet);
            }
        }
        let before = self.tick();
        let Self { workload, transport, assets, .. } = self;
        let wake_at = cpu.work(move |stopwatch: Stopwatch<'_>| {
            workload.poll(Instant::now(), assets, stopwatch, |to, packet| transport.send(to, packet))
        });
        if let Some(step) = self.workload.last_step().filter(|step| Some(step.tick) != before) {
            self.transport.stepped(step);
            self.transport.delayed(delay);
        }
        if !was_committed && self.is_committed() {
            self.transport.committed();
        }
        self.due_at = wake_at.max(Instant::now());
        wake_at
    }

    fn input_delay(&self) -> Duration {
        self.workload.packet_delay()
    }

    fn is_over(&self, now: Instant) -> bool {
        self.workload.lease().is_over(now)
    }

    /// Until the hand-over is committed, the reservation stands: the cost of loading says little about running.
    fn measure(&mut self, cores: f32, threads: u32) -> Option<Usage> {
        let tick = self.tick();
        let has_stepped = std::mem::replace(&mut self.measured_tick, tick) != tick;
        let WorkStats { awake, ticks_per_second, late_ratio } = self.workload.take_work_stats(Instant::now());
        let step = self.workload.last_step().filter(|step| step.committed.is_some())?;
        // A thread that is starved uses less than it needs. A lease whose owner has gone needs nothing.
        let needed =
            if has_stepped { step.cost.as_secs_f32() * ticks_per_second * threads as f32 } else { 0.0 };
        Some(Usage { cores: cores.max(needed), awake, ticks_per_second, late_ratio: Some(late_ratio) })
    }

    fn has_arrived(&self) -> bool {
        self.is_committed()
    }

    fn held_bytes(&self) -> usize {
        self.workload.held_bytes()
    }

    fn drain(&mut self) {
        self.workload.lease_mut().drain();
    }

    fn retire(&mut self) {
        self.workload.lease_mut().retire();
    }

    fn fail(&mut self, reason: String) {
        self.workload.lease_mut().fail(Instant::now(), reason);
    }

    fn finish(mut self, ending: Ending, cpu: &mut CpuMeter) {
        if ending == Ending::Released && T::NOTIFIES_ON_DROP {
            self.drain();
            _ = catch_unwind(AssertUnwindSafe(|| self.poll(VecDeque::new(), cpu)));
        }
        let lease = self.workload.lease();
        let stuck = (ending == Ending::Stuck).then_some("its owner gave up on a step that was stuck");
        if let Ending::Evicted(reason) = ending {
            self.transport.ended(LeaseOutcome::Evicted);
            tracing::warn!(%reason, "a lease was evicted");
        } else if let Some(reason) = lease.failure().filter(|_| self.assets.memory.was_crowded_out()) {
            self.transport.ended(LeaseOutcome::Evicted);
            tracing::warn!(reason, "a lease was evicted");
        } else if let Some(reason) = lease.failure().or(stuck) {
            self.transport.ended(LeaseOutcome::Failed);
            tracing::warn!(reason, "a lease failed");
        } else if !lease.has_ended() && lease.is_over(Instant::now()) {
            self.transport.ended(LeaseOutcome::Expired);
            tracing::info!("a lease expired");
        } else {
            self.transport.ended(LeaseOutcome::Done);
            tracing::info!("a lease ended");
        }
    }
}
