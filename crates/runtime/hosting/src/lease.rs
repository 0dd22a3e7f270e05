//! What a lease runs, and the handle by which its worker feeds and ends it.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    Budget, CpuMeter, Eviction, Usage,
    account::Account,
    runner::Runner,
    scheduler::{Scheduler, TaskId},
};

/// This many waiting inputs are an upload, which must not wait for the job's next step.
const BULK_INPUTS: usize = 4;

/// What ended a lease, as far as its runner knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The job is over, which includes a job that has failed.
    Over,
    /// The handle was dropped before the job was over.
    Released,
    /// The same, while the job was stuck.
    Stuck,
    Evicted(Eviction),
}

/// What a lease runs: a group, or a partition of a world.
pub trait Job: Send + 'static {
    type Input: Send + 'static;
    /// Past this many waiting inputs, the oldest are dropped. Whatever matters is sent again.
    const MAX_INPUTS: usize;

    /// Takes the inputs, each with the time that it arrived, and does what is due. Returns when to call again if
    /// nothing wakes the job first.
    fn poll(&mut self, inputs: VecDeque<(Instant, Self::Input)>, cpu: &mut CpuMeter) -> Instant;
    /// How long an input may wait for the next poll, if that is what would act on it anyway.
    fn input_delay(&self) -> Duration {
        Duration::ZERO
    }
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
pub(crate) struct Inbox<I> {
    pub(crate) inputs: VecDeque<(Instant, I)>,
    /// The job's last [`Job::input_delay`].
    pub(crate) delay: Duration,
}

/// A handle to a running lease. Dropping it ends the lease.
#[derive(Debug)]
pub struct LeaseHandle<I> {
    pub(crate) account: Arc<Account>,
    inbox: Arc<Mutex<Inbox<I>>>,
    max_inputs: usize,
    waker: LeaseWaker,
}

/// Has a lease's job polled soon.
#[derive(Debug, Clone)]
pub struct LeaseWaker {
    scheduler: Arc<Scheduler>,
    task: TaskId,
}

impl LeaseWaker {
    pub fn wake(&self) {
        self.scheduler.wake(self.task, Duration::ZERO);
    }
}

impl<I: Send + 'static> LeaseHandle<I> {
    pub(crate) fn start<J: Job<Input = I>>(
        job: J,
        account: Arc<Account>,
        budget: &Budget,
    ) -> io::Result<Self> {
        let inbox = Arc::new(Mutex::new(Inbox { inputs: VecDeque::new(), delay: Duration::ZERO }));
        let task =
            budget.scheduler.spawn(Box::new(Runner::new(job, inbox.clone(), account.clone(), budget)))?;
        let waker = LeaseWaker { scheduler: budget.scheduler.clone(), task };
        Ok(Self { account, inbox, max_inputs: J::MAX_INPUTS, waker })
    }

    /// Queues an input that can wait until the job is next polled.
    pub fn queue(&self, input: I) {
        let inputs = &mut self.inbox.lock().inputs;
        if inputs.len() == self.max_inputs {
            inputs.pop_front();
        }
        inputs.push_back((Instant::now(), input));
    }

    /// Queues an input, and wakes the job for it.
    pub fn deliver(&self, input: I) {
        self.queue(input);
        let inbox = self.inbox.lock();
        let delay = if inbox.inputs.len() < BULK_INPUTS { inbox.delay } else { Duration::ZERO };
        drop(inbox);
        self.waker.scheduler.wake(self.waker.task, delay);
    }

    pub fn waker(&self) -> LeaseWaker {
        self.waker.clone()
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
