//! Runs one lease's job whenever the scheduler says: it catches the job's panics, and meters its CPU time.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use fogline_tenancy::Tally;
use parking_lot::Mutex;
use tracing::Span;

use crate::{
    Budget, CpuMeter, Ending, Job, Throttle, Usage,
    account::Account,
    lease::Inbox,
    process_overhead::ProcessOverhead,
    scheduler::{NextRun, Task},
};

const USAGE_WINDOW: Duration = Duration::from_secs(1);
/// How often a retiring lease asks to be moved.
const RETIREMENT_PERIOD: Duration = Duration::from_secs(3);

/// A lease that is released during a poll with this much CPU time was stuck.
const STUCK_CPU: Duration = Duration::from_secs(1);
/// A lease is ended after a poll with this much CPU time.
const MAX_POLL_CPU: Duration = Duration::from_secs(10);
/// A job that has not arrived counts for what it uses, once that has been over its reservation for this many windows.
const LOADING_WINDOWS: u32 = 10;
/// A job that has failed is polled again this soon, so that it can say why.
const AFTER_FAILURE: Duration = Duration::from_millis(1);
/// After a poll with this much CPU time, a lease counts as heavy for `HEAVY_MEMORY`.
const HEAVY_POLL_CPU: Duration = Duration::from_millis(1);
const HEAVY_MEMORY: Duration = Duration::from_millis(250);

/// Closes an account when its job is dropped, however that ends.
struct CloseOnDrop(Arc<Account>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.is_closed.store(true, Relaxed);
        self.0.memory.release();
        self.0.has_job_ended.store(true, Relaxed);
    }
}

/// The work of a lease since its usage was last measured.
struct UsageWindow {
    began: Instant,
    cpu: Duration,
    inputs: u32,
}

impl UsageWindow {
    fn begin() -> Self {
        Self { began: Instant::now(), cpu: Duration::ZERO, inputs: 0 }
    }
}

pub(crate) struct Runner<J: Job> {
    /// `None` once it has finished.
    job: Option<J>,
    inbox: Arc<Mutex<Inbox<J::Input>>>,
    account: Arc<Account>,
    throttle: Option<Arc<Throttle>>,
    overhead: Arc<ProcessOverhead>,
    tally: Arc<Tally>,
    span: Span,
    cpu: CpuMeter,
    window: UsageWindow,
    /// How many windows have been over the reservation of a job that has not arrived.
    loading_windows: u32,
    last_poll_cpu: Duration,
    heavy_until: Instant,
    retire_at: Instant,
    has_drained: bool,
    has_failed: bool,
    ending: Ending,
    _close: CloseOnDrop,
}

impl<J: Job> Task for Runner<J> {
    fn run(&mut self) -> Option<NextRun> {
        let _span = self.span.clone().entered();
        let mut job = self.job.take()?;
        let Some(at) = self.poll(&mut job).filter(|_| !job.is_over(Instant::now())) else {
            job.finish(self.ending, &mut self.cpu);
            return None;
        };
        // A throttled lease sleeps on its thread, and one that has yet to arrive may be about to load anything.
        let is_heavy = Instant::now() < self.heavy_until || self.throttle.is_some() || !job.has_arrived();
        self.job = Some(job);
        Some(NextRun { at, is_heavy })
    }
}

impl<J: Job> Runner<J> {
    pub(crate) fn new(
        job: J,
        inbox: Arc<Mutex<Inbox<J::Input>>>,
        account: Arc<Account>,
        budget: &Budget,
    ) -> Self {
        Self {
            job: Some(job),
            inbox,
            throttle: budget.throttle.clone(),
            overhead: budget.overhead.clone(),
            tally: budget.ledger.tally(account.game()),
            span: Span::current(),
            cpu: CpuMeter::new(),
            window: UsageWindow::begin(),
            loading_windows: 0,
            last_poll_cpu: Duration::ZERO,
            heavy_until: Instant::now(),
            retire_at: Instant::now(),
            has_drained: false,
            has_failed: false,
            ending: Ending::Over,
            _close: CloseOnDrop(account.clone()),
            account,
        }
    }

    /// Polls the job once. Returns when to do so again, or `None` if the job must finish.
    fn poll(&mut self, job: &mut J) -> Option<Instant> {
        if self.account.is_closed.load(Relaxed) {
            if self.ending == Ending::Over && !job.is_over(Instant::now()) {
                self.ending = if self.last_poll_cpu >= STUCK_CPU { Ending::Stuck } else { Ending::Released };
            }
            return None;
        }
        self.pass_on_requests(job);
        self.cpu.resize(self.account.threads.load(Relaxed));
        let inputs = std::mem::take(&mut self.inbox.lock().inputs);
        let input_count = inputs.len();
        *self.account.poll_began.lock() = Some(Instant::now());
        let (polled, poll_cpu) =
            self.cpu.measure(|cpu| catch_unwind(AssertUnwindSafe(|| job.poll(inputs, cpu))));
        *self.account.poll_began.lock() = None;
        self.charge(poll_cpu, input_count);
        let outcome = match polled {
            Ok(next) => self.check_limits(job).map(|()| next),
            Err(_) if self.has_failed => return None,
            Err(_) => Err("the simulation crashed".into()),
        };
        let next = outcome.unwrap_or_else(|reason| {
            if !std::mem::replace(&mut self.has_failed, true) {
                job.fail(reason);
            }
            Instant::now() + AFTER_FAILURE
        });
        self.inbox.lock().delay = job.input_delay();
        self.account.memory.set_arrived(job.has_arrived());
        self.account.is_leaving.store(job.is_leaving(), Relaxed);
        if self.window.began.elapsed() >= USAGE_WINDOW {
            self.measure(job);
        }
        Some(next)
    }

    /// Tells the job what its worker wants of it.
    fn pass_on_requests(&mut self, job: &mut J) {
        if let Some(eviction) = self.account.eviction.get().filter(|_| !self.has_failed) {
            job.fail(eviction.to_string());
            self.has_failed = true;
            self.ending = Ending::Evicted(*eviction);
        } else if !self.has_drained && self.account.is_draining.load(Relaxed) {
            job.drain();
            self.has_drained = true;
        } else if self.account.is_asked_to_move() && Instant::now() >= self.retire_at {
            job.retire();
            self.retire_at = Instant::now() + RETIREMENT_PERIOD;
        }
    }

    fn charge(&mut self, poll_cpu: Duration, inputs: usize) {
        self.last_poll_cpu = poll_cpu;
        self.window.cpu += poll_cpu;
        self.window.inputs = self.window.inputs.saturating_add(inputs as u32);
        self.tally.add_cpu(poll_cpu, inputs);
        if poll_cpu >= HEAVY_POLL_CPU {
            self.heavy_until = Instant::now() + HEAVY_MEMORY;
        }
        if let Some(throttle) = &self.throttle {
            throttle.charge(poll_cpu);
        }
    }

    fn check_limits(&self, job: &J) -> Result<(), String> {
        let poll_cpu = self.last_poll_cpu / self.cpu.threads();
        if poll_cpu > MAX_POLL_CPU {
            return Err(format!("one step took {:.0} s of CPU time", poll_cpu.as_secs_f32()));
        }
        self.account.memory.hold(job.held_bytes()).map_err(|refusal| refusal.0)
    }

    fn measure(&mut self, job: &mut J) {
        let UsageWindow { began, cpu, inputs } = std::mem::replace(&mut self.window, UsageWindow::begin());
        let cores = (cpu + self.overhead.charge(cpu, inputs)).div_duration_f32(began.elapsed());
        let measured = job.measure(cores, self.cpu.threads());
        self.loading_windows += u32::from(measured.is_none() && cores > self.account.reserved_cores);
        let counted =
            if self.loading_windows > LOADING_WINDOWS { cores } else { self.account.reserved_cores };
        self.account.set_usage(measured.unwrap_or(Usage { cores: counted, ..Usage::default() }));
    }
}
