//! One lease, on its own thread.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed},
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    },
    thread::JoinHandle,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::{Endpoint, Step, Stopwatch, WorkStats, Workload};
use fogline_protocol::Tick;
use parking_lot::Mutex;

use crate::{Throttle, admission::Usage, assets::AssetCacheHandle, cpu_meter::CpuMeter};

/// Packets past this are dropped, and the reliable channel sends them again.
const INBOX_PACKETS: usize = 2_048;
const USAGE_WINDOW: Duration = Duration::from_secs(1);
const RETIREMENT_PERIOD: Duration = Duration::from_secs(3);

#[derive(Debug)]
struct Shared {
    usage: Mutex<Usage>,
    is_draining: AtomicBool,
    is_retiring: AtomicBool,
    threads: AtomicU32,
    held_bytes: AtomicUsize,
    /// Why it must end at once.
    eviction: OnceLock<String>,
}

/// A hold on a lease whose packets come from an `F`. Dropping it ends the lease.
#[derive(Debug)]
pub(crate) struct LeaseHandle<F> {
    inbox: SyncSender<(Instant, F, Bytes)>,
    shared: Arc<Shared>,
    thread: JoinHandle<()>,
    pub(crate) started: Instant,
}

impl<F: Send + 'static> LeaseHandle<F> {
    /// It counts as `reserved_cores` until it has been measured.
    pub(crate) fn start<H: Workload>(
        runner: LeaseRunner<H, impl LeaseTransport<From = F>>,
        reserved_cores: f32,
    ) -> io::Result<Self> {
        let (inbox, packets) = mpsc::sync_channel(INBOX_PACKETS);
        let usage = Mutex::new(Usage { cores: reserved_cores, ..Usage::default() });
        let shared = Arc::new(Shared {
            usage,
            is_draining: false.into(),
            is_retiring: false.into(),
            threads: 1.into(),
            held_bytes: 0.into(),
            eviction: OnceLock::new(),
        });
        let (seen, span) = (shared.clone(), tracing::Span::current());
        let thread = std::thread::Builder::new()
            .name("lease".into())
            .spawn(move || span.in_scope(|| runner.run(&packets, &seen)))?;
        Ok(Self { inbox, shared, thread, started: Instant::now() })
    }

    pub(crate) fn deliver(&self, from: F, packet: Bytes) {
        _ = self.inbox.try_send((Instant::now(), from, packet));
    }

    pub(crate) fn drain(&self) {
        self.shared.is_draining.store(true, Relaxed);
    }

    pub(crate) fn set_retiring(&self, is_retiring: bool) {
        self.shared.is_retiring.store(is_retiring, Relaxed);
    }

    pub(crate) fn threads(&self) -> usize {
        self.shared.threads.load(Relaxed) as usize
    }

    pub(crate) fn set_threads(&self, threads: usize) {
        self.shared.threads.store(threads as u32, Relaxed);
    }

    /// What it will free by ending does not count once it has been told to.
    pub(crate) fn held_bytes(&self) -> usize {
        if self.shared.eviction.get().is_some() { 0 } else { self.shared.held_bytes.load(Relaxed) }
    }

    pub(crate) fn evict(&self, reason: String) {
        _ = self.shared.eviction.set(reason);
    }

    pub(crate) fn usage(&self) -> Usage {
        *self.shared.usage.lock()
    }

    pub(crate) fn is_over(&self) -> bool {
        self.thread.is_finished()
    }
}

/// How a lease came to an end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LeaseOutcome {
    Done,
    Failed,
    Expired,
}

/// Carries one lease's packets, and hears how it is doing.
pub trait LeaseTransport: Send + 'static {
    /// Where a packet has come from.
    type From: Send + 'static;
    /// Whether a lease that is dropped tries once to say so, which saves its owner the wait for silence.
    const NOTIFIES_ON_DROP: bool = false;

    /// Notes the way back to a packet's sender, unless it is not to be heard.
    fn endpoint(&mut self, from: Self::From) -> Option<Endpoint>;
    fn send(&self, to: Endpoint, packet: Bytes);
    fn stepped(&self, _: Step<'_>) {}
    /// The group is here for good.
    fn committed(&mut self) {}
    fn ended(&mut self, _: LeaseOutcome) {}
}

#[derive(Debug)]
pub(crate) struct LeaseRunner<H: Workload, P> {
    pub(crate) workload: H,
    pub(crate) transport: P,
    pub(crate) assets: AssetCacheHandle<H::Asset>,
    pub(crate) throttle: Option<Arc<Throttle>>,
}

impl<H: Workload, P: LeaseTransport> LeaseRunner<H, P> {
    fn run(mut self, packets: &Receiver<(Instant, P::From, Bytes)>, shared: &Shared) {
        let (mut cpu_meter, mut wake) = (CpuMeter::begin(), Instant::now());
        let mut window = (wake, Duration::ZERO, None);
        let (mut has_notified_drain, mut retire_at, mut charged) = (false, wake, Duration::ZERO);
        while !self.workload.is_over(Instant::now()) {
            let first = match packets.recv_timeout(wake.saturating_duration_since(Instant::now())) {
                Err(RecvTimeoutError::Disconnected) => {
                    if P::NOTIFIES_ON_DROP {
                        self.workload.drain();
                        _ = catch_unwind(AssertUnwindSafe(|| self.poll(std::iter::empty(), &mut cpu_meter)));
                    }
                    break;
                }
                first => first.ok(),
            };
            if let Some(reason) = shared.eviction.get().filter(|_| !self.workload.has_ended()) {
                self.workload.fail(Instant::now(), reason.clone());
            } else if !has_notified_drain && shared.is_draining.load(Relaxed) {
                self.workload.drain();
                has_notified_drain = true;
            } else if shared.is_retiring.load(Relaxed) && Instant::now() >= retire_at {
                self.workload.retire();
                retire_at = Instant::now() + RETIREMENT_PERIOD;
            }
            cpu_meter.resize(shared.threads.load(Relaxed));
            let arrived = first.into_iter().chain(packets.try_iter().take(INBOX_PACKETS));
            match catch_unwind(AssertUnwindSafe(|| self.poll(arrived, &mut cpu_meter))) {
                Ok(next) => wake = next,
                Err(_) if self.workload.has_ended() => break,
                Err(_) => self.workload.fail(Instant::now(), "the simulation crashed".into()),
            }
            shared.held_bytes.store(self.workload.held_bytes(), Relaxed);
            if let Some(throttle) = &self.throttle {
                let used = cpu_meter.cpu();
                throttle.charge(used - std::mem::replace(&mut charged, used));
            }
            if window.0.elapsed() >= USAGE_WINDOW {
                let cores = (cpu_meter.cpu() - window.1).div_duration_f32(window.0.elapsed());
                let stepping_threads = if self.tick() == window.2 { 0 } else { cpu_meter.threads() };
                self.measure(cores, stepping_threads, &mut shared.usage.lock());
                window = (Instant::now(), cpu_meter.cpu(), self.tick());
            }
        }
        match self.workload.failure() {
            Some(reason) => {
                self.transport.ended(LeaseOutcome::Failed);
                tracing::warn!(reason, "a lease failed");
            }
            None if !self.workload.has_ended() && self.workload.is_over(Instant::now()) => {
                self.transport.ended(LeaseOutcome::Expired);
                tracing::info!("a lease expired");
            }
            None => {
                self.transport.ended(LeaseOutcome::Done);
                tracing::info!("a lease ended");
            }
        }
    }

    fn is_committed(&self) -> bool {
        self.workload.last_step().is_some_and(|step| step.committed.is_some())
    }

    fn tick(&self) -> Option<Tick> {
        self.workload.last_step().map(|step| step.tick)
    }

    fn poll(
        &mut self,
        arrived: impl Iterator<Item = (Instant, P::From, Bytes)>,
        cpu_meter: &mut CpuMeter,
    ) -> Instant {
        let was_committed = self.is_committed();
        for (at, from, packet) in arrived {
            if let Some(endpoint) = self.transport.endpoint(from) {
                self.workload.receive(at, &endpoint, packet);
            }
        }
        let before = self.tick();
        let Self { workload, transport, assets, .. } = self;
        let wake = cpu_meter.work(move |stopwatch: Stopwatch<'_>| {
            workload.poll(Instant::now(), assets, stopwatch, |to, packet| transport.send(to, packet))
        });
        if let Some(step) = self.workload.last_step().filter(|step| Some(step.tick) != before) {
            self.transport.stepped(step);
        }
        if !was_committed && self.is_committed() {
            self.transport.committed();
        }
        wake
    }

    /// Until the group is here for good, the reservation stands: loading says little of running.
    fn measure(&mut self, cores: f32, stepping_threads: u32, usage: &mut Usage) {
        let WorkStats { awake, ticks_per_second, late_ratio } = self.workload.take_work_stats(Instant::now());
        if let Some(step) = self.workload.last_step().filter(|step| step.committed.is_some()) {
            // A thread that is starved uses less than it needs. A lease whose owner has gone needs nothing.
            let needed = step.cost.as_secs_f32() * ticks_per_second * stepping_threads as f32;
            *usage = Usage { cores: cores.max(needed), awake, ticks_per_second, late_ratio };
        }
    }
}
