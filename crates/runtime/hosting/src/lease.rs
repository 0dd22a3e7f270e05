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
use fogline_lease::{Hosted, Port, Step, Stopwatch, Work};
use fogline_protocol::Tick;
use parking_lot::Mutex;

use crate::{Throttle, admission::Usage, assets::Shelf, shift::Shift};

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
pub(crate) struct Lease<F> {
    inbox: SyncSender<(Instant, F, Bytes)>,
    shared: Arc<Shared>,
    thread: JoinHandle<()>,
    pub(crate) started: Instant,
}

impl<F: Send + 'static> Lease<F> {
    /// It counts as `reserved_cores` until it has been measured.
    pub(crate) fn start<H: Hosted>(
        runner: Runner<H, impl Post<From = F>>,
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
pub enum Ending {
    Done,
    Failed,
    Expired,
}

/// Carries one lease's packets, and hears how it is doing.
pub trait Post: Send + 'static {
    /// Where a packet has come from.
    type From: Send + 'static;
    /// Whether a lease that is dropped tries once to say so, which saves its owner the wait for silence.
    const SAYS_GOODBYE: bool = false;

    /// Notes the way back to a packet's sender, unless it is not to be heard.
    fn port(&mut self, from: Self::From) -> Option<Port>;
    fn send(&self, to: Port, packet: Bytes);
    fn stepped(&self, _: Step<'_>) {}
    /// The group is here for good.
    fn committed(&mut self) {}
    fn ended(&mut self, _: Ending) {}
}

#[derive(Debug)]
pub(crate) struct Runner<H: Hosted, P> {
    pub(crate) host: H,
    pub(crate) post: P,
    pub(crate) shelf: Shelf<H::Asset>,
    pub(crate) throttle: Option<Arc<Throttle>>,
}

impl<H: Hosted, P: Post> Runner<H, P> {
    fn run(mut self, packets: &Receiver<(Instant, P::From, Bytes)>, shared: &Shared) {
        let (mut shift, mut wake) = (Shift::begin(), Instant::now());
        let mut window = (wake, Duration::ZERO, None);
        let (mut has_told_of_drain, mut retire_at, mut paid) = (false, wake, Duration::ZERO);
        while !self.host.is_over(Instant::now()) {
            let first = match packets.recv_timeout(wake.saturating_duration_since(Instant::now())) {
                Err(RecvTimeoutError::Disconnected) => {
                    if P::SAYS_GOODBYE {
                        self.host.drain();
                        _ = catch_unwind(AssertUnwindSafe(|| self.turn(std::iter::empty(), &mut shift)));
                    }
                    break;
                }
                first => first.ok(),
            };
            if let Some(reason) = shared.eviction.get().filter(|_| !self.host.has_ended()) {
                self.host.fail(Instant::now(), reason.clone());
            } else if !has_told_of_drain && shared.is_draining.load(Relaxed) {
                self.host.drain();
                has_told_of_drain = true;
            } else if shared.is_retiring.load(Relaxed) && Instant::now() >= retire_at {
                self.host.retire();
                retire_at = Instant::now() + RETIREMENT_PERIOD;
            }
            shift.resize(shared.threads.load(Relaxed));
            let arrived = first.into_iter().chain(packets.try_iter().take(INBOX_PACKETS));
            match catch_unwind(AssertUnwindSafe(|| self.turn(arrived, &mut shift))) {
                Ok(next) => wake = next,
                Err(_) if self.host.has_ended() => break,
                Err(_) => self.host.fail(Instant::now(), "the simulation crashed".into()),
            }
            shared.held_bytes.store(self.host.held_bytes(), Relaxed);
            if let Some(throttle) = &self.throttle {
                let used = shift.cpu();
                throttle.pay(used - std::mem::replace(&mut paid, used));
            }
            if window.0.elapsed() >= USAGE_WINDOW {
                let cores = (shift.cpu() - window.1).div_duration_f32(window.0.elapsed());
                let stepping_threads = if self.tick() == window.2 { 0 } else { shift.threads() };
                self.measure(cores, stepping_threads, &mut shared.usage.lock());
                window = (Instant::now(), shift.cpu(), self.tick());
            }
        }
        match self.host.failure() {
            Some(reason) => {
                self.post.ended(Ending::Failed);
                tracing::warn!(reason, "a lease failed");
            }
            None if !self.host.has_ended() && self.host.is_over(Instant::now()) => {
                self.post.ended(Ending::Expired);
                tracing::info!("a lease expired");
            }
            None => {
                self.post.ended(Ending::Done);
                tracing::info!("a lease ended");
            }
        }
    }

    fn is_committed(&self) -> bool {
        self.host.last_step().is_some_and(|step| step.committed.is_some())
    }

    fn tick(&self) -> Option<Tick> {
        self.host.last_step().map(|step| step.tick)
    }

    fn turn(
        &mut self,
        arrived: impl Iterator<Item = (Instant, P::From, Bytes)>,
        shift: &mut Shift,
    ) -> Instant {
        let was_committed = self.is_committed();
        for (at, from, packet) in arrived {
            if let Some(port) = self.post.port(from) {
                self.host.receive(at, &port, packet);
            }
        }
        let before = self.tick();
        let Self { host, post, shelf, .. } = self;
        let wake = shift.work(move |stopwatch: Stopwatch<'_>| {
            host.turn(Instant::now(), shelf, stopwatch, |to, packet| post.send(to, packet))
        });
        if let Some(step) = self.host.last_step().filter(|step| Some(step.tick) != before) {
            self.post.stepped(step);
        }
        if !was_committed && self.is_committed() {
            self.post.committed();
        }
        wake
    }

    /// Until the group is here for good, the reservation stands: loading says little of running.
    fn measure(&mut self, cores: f32, stepping_threads: u32, usage: &mut Usage) {
        let Work { awake, ticks_per_second, late_ratio } = self.host.take_work(Instant::now());
        if let Some(step) = self.host.last_step().filter(|step| step.committed.is_some()) {
            // A thread that is starved uses less than it needs. A lease whose owner has gone needs nothing.
            let needed = step.cost.as_secs_f32() * ticks_per_second * stepping_threads as f32;
            *usage = Usage { cores: cores.max(needed), awake, ticks_per_second, late_ratio };
        }
    }
}
