//! One lease, on its own thread: the loop that runs it, catches its panics and meters its CPU time.

use std::{
    collections::VecDeque,
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, atomic::Ordering::Relaxed},
    thread::Thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    CpuMeter, Throttle,
    budget::{Account, Usage},
};

const USAGE_WINDOW: Duration = Duration::from_secs(1);
/// How often a retiring lease asks to be moved.
const RETIREMENT_PERIOD: Duration = Duration::from_secs(3);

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
    fn held_bytes(&self) -> usize {
        0
    }

    /// Asks whoever controls the job to move it.
    fn drain(&mut self) {}
    /// Asks whoever controls the job to move it if another worker will take it.
    fn retire(&mut self) {}
    /// Ends the job, after a panic or an eviction. It is polled until it is over, so that it can say why.
    fn fail(&mut self, reason: String);
    /// The last call that a job gets. `is_released` means that the handle was dropped before the job was over.
    fn finish(self, is_released: bool, cpu: &mut CpuMeter);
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
    pub(crate) started: Instant,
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
        throttle: Option<Arc<Throttle>>,
    ) -> io::Result<Self> {
        let inbox = Arc::new(Mutex::new(Inbox { inputs: VecDeque::new(), is_woken: true }));
        let runner = Runner { job, inbox: inbox.clone(), account: account.clone(), throttle };
        let span = tracing::Span::current();
        let thread =
            std::thread::Builder::new().name("lease".into()).spawn(move || span.in_scope(|| runner.run()))?;
        let waker = LeaseWaker { inbox, thread: thread.thread().clone() };
        Ok(Self { account, started: Instant::now(), max_inputs: J::MAX_INPUTS, waker })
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
        self.account.usage().cores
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
    }
}

struct Runner<J: Job> {
    job: J,
    inbox: Arc<Mutex<Inbox<J::Input>>>,
    account: Arc<Account>,
    throttle: Option<Arc<Throttle>>,
}

impl<J: Job> Runner<J> {
    fn run(mut self) {
        let _close = CloseOnDrop(self.account.clone());
        let mut cpu = CpuMeter::begin();
        let mut wake_at = Instant::now();
        let mut retire_at = wake_at;
        let mut window_began = wake_at;
        let mut window_cpu = Duration::ZERO;
        let mut charged = Duration::ZERO;
        let mut has_drained = false;
        let mut has_failed = false;
        while !self.job.is_over(Instant::now()) {
            let inputs = self.wait_until(wake_at);
            if self.account.is_closed.load(Relaxed) {
                return self.job.finish(true, &mut cpu);
            }
            if let Some(reason) = self.account.eviction.get().filter(|_| !has_failed) {
                self.job.fail(reason.clone());
                has_failed = true;
            } else if !has_drained && self.account.is_draining.load(Relaxed) {
                self.job.drain();
                has_drained = true;
            } else if self.account.is_retiring.load(Relaxed) && Instant::now() >= retire_at {
                self.job.retire();
                retire_at = Instant::now() + RETIREMENT_PERIOD;
            }
            cpu.resize(self.account.threads.load(Relaxed));
            match catch_unwind(AssertUnwindSafe(|| self.job.poll(inputs, &mut cpu))) {
                Ok(next) => wake_at = next,
                Err(_) if has_failed => break,
                Err(_) => {
                    self.job.fail("the simulation crashed".into());
                    has_failed = true;
                }
            }
            self.account.held_bytes.store(self.job.held_bytes(), Relaxed);
            if let Some(throttle) = &self.throttle {
                let used = cpu.cpu();
                throttle.charge(used - std::mem::replace(&mut charged, used));
            }
            if window_began.elapsed() >= USAGE_WINDOW {
                let cores = (cpu.cpu() - window_cpu).div_duration_f32(window_began.elapsed());
                if let Some(usage) = self.job.measure(cores, cpu.threads()) {
                    self.account.set_usage(usage);
                }
                window_began = Instant::now();
                window_cpu = cpu.cpu();
            }
        }
        self.job.finish(false, &mut cpu);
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
