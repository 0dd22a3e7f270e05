//! One lease, on its own thread: the loop that runs it, catches its panics and meters its CPU time.

use std::{
    collections::VecDeque,
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, atomic::Ordering::Relaxed},
    thread::Thread,
    time::{Duration, Instant},
};

use fogline_tenancy::Tally;
use parking_lot::Mutex;

use crate::{
    Budget, CpuMeter, Eviction, Throttle, Usage, account::Account, process_overhead::ProcessOverhead,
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

/// What ended a lease, as far as its thread knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The job is over, which includes a job that has failed.
    Over,
    /// The handle was dropped before the job was over.
    Released,
    /// The same, while the thread was stuck.
    Stuck,
    Evicted(Eviction),
}

/// What a lease's thread runs: a group, or a partition of a world.
pub trait Job: Send + 'static {
    type Input: Send + 'static;
    /// Past this many waiting inputs, the oldest are dropped. Whatever matters is sent again.
    const MAX_INPUTS: usize;

    /// Takes the inputs, each with the time that it arrived, and does what is due. Returns when to call again if
    /// nothing wakes the thread first.
    fn poll(&mut self, inputs: VecDeque<(Instant, Self::Input)>, cpu: &mut CpuMeter) -> Instant;
    fn is_over(&self, now: Instant) -> bool;
    /// The job's load, given the `cores` that it has just used. `None` lets its reservation stand.
    fn measure(&mut self, cores: f32, threads: u32) -> Option<Usage>;
    /// Whether the job has become the authority for its objects.
    fn has_arrived(&self) -> bool {
        true
    }
    /// Whether another job has taken its place, and is being handed its objects.
    fn is_leaving(&self) -> bool {
        false
    }
    /// The memory that the job holds, apart from its assets.
    fn held_bytes(&self) -> usize {
        0
    }

    /// Asks whoever controls the job to move it.
    fn drain(&mut self) {}
    /// Asks whoever controls the job to move it if another worker will take it.
    fn retire(&mut self) {}
    /// Ends the job, after a panic or an eviction. It is polled until it is over, so that it can say why.
    fn fail(&mut self, reason: String);
    /// The last call that a job gets.
    fn finish(self, ending: Ending, cpu: &mut CpuMeter);
}

#[derive(Debug)]
struct Inbox<I> {
    inputs: VecDeque<(Instant, I)>,
    is_woken: bool,
}

/// A handle to a running lease. Dropping it ends the lease.
#[derive(Debug)]
pub struct LeaseHandle<I> {
    pub(crate) account: Arc<Account>,
    max_inputs: usize,
    waker: LeaseWaker<I>,
}

/// Makes a lease's thread poll its job at once.
#[derive(Debug)]
pub struct LeaseWaker<I> {
    inbox: Arc<Mutex<Inbox<I>>>,
    thread: Thread,
}

impl<I> LeaseWaker<I> {
    pub fn wake(&self) {
        self.inbox.lock().is_woken = true;
        self.thread.unpark();
    }
}

impl<I: Send + 'static> LeaseHandle<I> {
    pub(crate) fn start<J: Job<Input = I>>(
        job: J,
        account: Arc<Account>,
        budget: &Budget,
    ) -> io::Result<Self> {
        let inbox = Arc::new(Mutex::new(Inbox { inputs: VecDeque::new(), is_woken: true }));
        let runner = Runner {
            job,
            inbox: inbox.clone(),
            account: account.clone(),
            throttle: budget.throttle.clone(),
            overhead: budget.overhead.clone(),
            tally: budget.ledger.tally(account.game()),
        };
        let span = tracing::Span::current();
        let thread =
            std::thread::Builder::new().name("lease".into()).spawn(move || span.in_scope(|| runner.run()))?;
        let waker = LeaseWaker { inbox, thread: thread.thread().clone() };
        Ok(Self { account, max_inputs: J::MAX_INPUTS, waker })
    }

    /// Queues an input that can wait until the job is next polled.
    pub fn queue(&self, input: I) {
        let inputs = &mut self.waker.inbox.lock().inputs;
        if inputs.len() == self.max_inputs {
            inputs.pop_front();
        }
        inputs.push_back((Instant::now(), input));
    }

    /// Queues an input, and wakes the thread for it.
    pub fn deliver(&self, input: I) {
        self.queue(input);
        self.waker.wake();
    }

    pub fn waker(&self) -> LeaseWaker<I> {
        LeaseWaker { inbox: self.waker.inbox.clone(), thread: self.waker.thread.clone() }
    }

    pub fn cores(&self) -> f32 {
        self.account.cores()
    }

    pub fn has_arrived(&self) -> bool {
        self.account.memory.has_arrived()
    }

    /// Whether the worker wants the lease to move, if another worker will take it.
    pub fn is_asked_to_move(&self) -> bool {
        self.account.is_asked_to_move()
    }

    pub fn is_over(&self) -> bool {
        self.account.is_closed.load(Relaxed)
    }
}

impl<I> Drop for LeaseHandle<I> {
    fn drop(&mut self) {
        self.account.is_closed.store(true, Relaxed);
        self.waker.wake();
    }
}

/// Closes an account when the thread ends, however it ends.
struct CloseOnDrop(Arc<Account>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.is_closed.store(true, Relaxed);
        self.0.memory.release();
        self.0.has_thread_ended.store(true, Relaxed);
    }
}

struct Runner<J: Job> {
    job: J,
    inbox: Arc<Mutex<Inbox<J::Input>>>,
    account: Arc<Account>,
    throttle: Option<Arc<Throttle>>,
    overhead: Arc<ProcessOverhead>,
    tally: Arc<Tally>,
}

/// The work of a thread since its usage was last measured.
struct UsageWindow {
    began: Instant,
    cpu_before: Duration,
    inputs: u32,
    /// How many windows have been over the reservation of a job that has not arrived.
    loading_windows: u32,
}

impl<J: Job> Runner<J> {
    fn run(mut self) {
        let _close = CloseOnDrop(self.account.clone());
        let mut cpu = CpuMeter::begin();
        let mut wake_at = Instant::now();
        let mut retire_at = wake_at;
        let mut window =
            UsageWindow { began: wake_at, cpu_before: Duration::ZERO, inputs: 0, loading_windows: 0 };
        let mut charged = Duration::ZERO;
        let mut poll_cpu = Duration::ZERO;
        let mut has_drained = false;
        let mut has_failed = false;
        let mut ending = Ending::Over;
        while !self.job.is_over(Instant::now()) {
            let inputs = self.wait_until(wake_at);
            if self.account.is_closed.load(Relaxed) {
                if ending == Ending::Over {
                    ending = if poll_cpu >= STUCK_CPU { Ending::Stuck } else { Ending::Released };
                }
                break;
            }
            if let Some(eviction) = self.account.eviction.get().filter(|_| !has_failed) {
                self.job.fail(eviction.to_string());
                has_failed = true;
                ending = Ending::Evicted(*eviction);
            } else if !has_drained && self.account.is_draining.load(Relaxed) {
                self.job.drain();
                has_drained = true;
            } else if self.account.is_asked_to_move() && Instant::now() >= retire_at {
                self.job.retire();
                retire_at = Instant::now() + RETIREMENT_PERIOD;
            }
            cpu.resize(self.account.threads.load(Relaxed));
            let input_count = inputs.len();
            window.inputs = window.inputs.saturating_add(input_count as u32);
            *self.account.poll_began.lock() = Some(Instant::now());
            let polled = catch_unwind(AssertUnwindSafe(|| self.job.poll(inputs, &mut cpu)));
            *self.account.poll_began.lock() = None;
            let used = cpu.cpu();
            poll_cpu = used - std::mem::replace(&mut charged, used);
            self.tally.add_cpu(poll_cpu, input_count);
            let failure = match polled {
                Ok(next) => {
                    wake_at = next;
                    self.check_limits(poll_cpu / cpu.threads()).err()
                }
                Err(_) if has_failed => break,
                Err(_) => Some("the simulation crashed".into()),
            };
            if let Some(reason) = failure.filter(|_| !has_failed) {
                self.job.fail(reason);
                has_failed = true;
                wake_at = Instant::now();
            }
            self.account.memory.set_arrived(self.job.has_arrived());
            self.account.is_leaving.store(self.job.is_leaving(), Relaxed);
            if let Some(throttle) = &self.throttle {
                throttle.charge(poll_cpu);
            }
            if window.began.elapsed() >= USAGE_WINDOW {
                self.measure(&mut window, used, cpu.threads());
            }
        }
        self.job.finish(ending, &mut cpu);
    }

    fn check_limits(&self, poll_cpu: Duration) -> Result<(), String> {
        if poll_cpu > MAX_POLL_CPU {
            return Err(format!("one step took {:.0} s of CPU time", poll_cpu.as_secs_f32()));
        }
        self.account.memory.hold(self.job.held_bytes()).map_err(|refusal| refusal.0)
    }

    fn measure(&mut self, window: &mut UsageWindow, used: Duration, threads: u32) {
        let own = used - window.cpu_before;
        let cores = (own + self.overhead.charge(own, window.inputs)).div_duration_f32(window.began.elapsed());
        let measured = self.job.measure(cores, threads);
        let is_loading_heavily = measured.is_none() && cores > self.account.reserved_cores;
        let loading_windows = window.loading_windows + u32::from(is_loading_heavily);
        let counted = if loading_windows > LOADING_WINDOWS { cores } else { self.account.reserved_cores };
        self.account.set_usage(measured.unwrap_or(Usage { cores: counted, ..Usage::default() }));
        *window = UsageWindow { began: Instant::now(), cpu_before: used, inputs: 0, loading_windows };
    }

    /// Sleeps until `deadline`, unless the thread is woken first. Returns the inputs that have come.
    fn wait_until(&self, deadline: Instant) -> VecDeque<(Instant, J::Input)> {
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let mut inbox = self.inbox.lock();
            if std::mem::take(&mut inbox.is_woken) || left.is_zero() {
                return std::mem::take(&mut inbox.inputs);
            }
            drop(inbox);
            std::thread::park_timeout(left);
        }
    }
}
