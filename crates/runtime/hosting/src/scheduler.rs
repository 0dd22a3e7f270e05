//! The threads that run leases.
//!
//! A small group's poll takes less time than waking a thread does, so one thread serves all such groups in turn, and
//! their deadlines are rounded to bring them together. No lease may hold up another, though. So a thread that takes a
//! heavy lease first leaves the rest to another thread, and one more stands by in case a light lease turns out heavy.
//! This is the leader/followers pattern.

use std::{
    collections::{BTreeSet, HashMap},
    fmt, io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_simulation::StepThreadPool;
use parking_lot::{Condvar, Mutex, MutexGuard};

/// A light task that has been running for this long is left to its thread, and another takes the rest.
const PATIENCE: Duration = Duration::from_millis(4);
/// Light tasks that are this late have outgrown the threads that serve them.
const BACKLOG: Duration = Duration::from_millis(8);
/// A light task's deadline is put off by up to this, or by up to an eighth of its wait if that is more.
const MIN_SLACK: Duration = Duration::from_millis(4);
const MAX_SLACK: Duration = Duration::from_millis(64);
const MIN_TASKS_TO_ROUND: usize = 6;
/// A thread that has not been needed for this long ends.
const KEEP_ALIVE: Duration = Duration::from_secs(5);

/// When a task is to run again, if nothing wakes it first.
#[derive(Debug, Clone, Copy)]
pub(crate) struct NextRun {
    pub(crate) at: Instant,
    /// Whether that run may take long enough to hold up other tasks.
    pub(crate) is_heavy: bool,
}

pub(crate) trait Task: Send {
    /// Returns `None` when the task has ended.
    fn run(&mut self) -> Option<NextRun>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TaskId(u64);

struct Slot {
    /// `None` while a thread is running it.
    task: Option<Box<dyn Task>>,
    /// When the task is to run. While it is running, this is set only if it has been woken since.
    due: Option<Instant>,
    is_heavy: bool,
}

struct IdleThread {
    bell: Arc<Condvar>,
    /// When the thread will look at the queue by itself.
    alarm: Instant,
}

struct State {
    slots: HashMap<TaskId, Slot>,
    /// The tasks that are not running, by deadline.
    queue: BTreeSet<(Instant, TaskId)>,
    /// The last of these is the first to be needed, since its caches are the warmest.
    idle: Vec<IdleThread>,
    threads: usize,
    /// How many threads are running light tasks, and when one last began to.
    serving: usize,
    last_served: Instant,
    spawned_tasks: u64,
}

/// Runs tasks at their deadlines, on as few threads as keeps them all on time. It has no thread while it has no task.
pub(crate) struct Scheduler {
    state: Mutex<State>,
    origin: Instant,
    cores: usize,
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler").finish_non_exhaustive()
    }
}

impl Scheduler {
    pub(crate) fn new() -> Arc<Self> {
        let origin = Instant::now();
        let state = State {
            slots: HashMap::new(),
            queue: BTreeSet::new(),
            idle: Vec::new(),
            threads: 0,
            serving: 0,
            last_served: origin,
            spawned_tasks: 0,
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Arc::new(Self { state: Mutex::new(state), origin, cores })
    }

    /// Adds a task, and runs it at once.
    pub(crate) fn spawn(self: &Arc<Self>, task: Box<dyn Task>) -> io::Result<TaskId> {
        let mut state = self.state.lock();
        if state.threads == 0 {
            self.add_thread(&mut state)?;
        }
        state.spawned_tasks += 1;
        let id = TaskId(state.spawned_tasks);
        let now = Instant::now();
        state.slots.insert(id, Slot { task: Some(task), due: Some(now), is_heavy: true });
        state.queue.insert((now, id));
        self.set_alarms(&mut state);
        Ok(id)
    }

    /// Has a task run after at most `delay`, and a light task's slack.
    pub(crate) fn wake(self: &Arc<Self>, id: TaskId, delay: Duration) {
        let state = &mut *self.state.lock();
        let tasks = state.slots.len();
        let Some(slot) = state.slots.get_mut(&id) else { return };
        let at = self.deadline(NextRun { at: Instant::now() + delay, is_heavy: slot.is_heavy }, tasks);
        if slot.due.is_some_and(|due| due <= at) {
            return;
        }
        let before = slot.due.replace(at);
        if let Some(before) = before.filter(|_| slot.task.is_some()) {
            state.queue.remove(&(before, id));
            state.queue.insert((at, id));
            self.set_alarms(state);
        }
    }

    /// Rounds a light task's deadline up to one that others share, if there are enough of them for that to pay.
    fn deadline(&self, next: NextRun, tasks: usize) -> Instant {
        let may_round = !next.is_heavy && tasks >= MIN_TASKS_TO_ROUND;
        let Some(wait) = next.at.checked_duration_since(Instant::now()).filter(|_| may_round) else {
            return next.at;
        };
        let mut slack = MIN_SLACK;
        while 2 * slack <= (wait / 8).min(MAX_SLACK) {
            slack *= 2;
        }
        let past_last = (next.at - self.origin).as_nanos() % slack.as_nanos();
        next.at + (slack - Duration::from_nanos(past_last as u64))
    }

    /// When the idle thread that has `rank` others before it must look at the queue, if at all.
    fn needed_at(&self, state: &State, rank: usize) -> Option<Instant> {
        let mut deadlines = state.queue.iter().map(|(due, _)| *due);
        let first = deadlines.next()?;
        match (rank, state.serving) {
            (0, 0) => Some(first),
            (0, serving) if serving < self.cores => {
                Some(first.max(state.last_served + PATIENCE).min(first + BACKLOG))
            }
            (0, _) => Some(first.max(state.last_served + PATIENCE)),
            (1, 0) => Some(deadlines.next()?.max(first.max(Instant::now()) + PATIENCE)),
            _ => None,
        }
    }

    /// Sees to it that a leader and a standby will wake in time.
    fn set_alarms(self: &Arc<Self>, state: &mut State) {
        for rank in 0..2 {
            let Some(needed_at) = self.needed_at(state, rank) else { return };
            match state.idle.iter_mut().nth_back(rank) {
                Some(thread) if thread.alarm > needed_at => {
                    thread.alarm = needed_at;
                    thread.bell.notify_one();
                }
                Some(_) => {}
                // The threads that there are will get to every task in the end.
                None => _ = self.add_thread(state),
            }
        }
    }

    fn add_thread(self: &Arc<Self>, state: &mut State) -> io::Result<()> {
        let bell = Arc::new(Condvar::new());
        let scheduler = self.clone();
        let own_bell = bell.clone();
        let serve = move || StepThreadPool::run_alone(move || scheduler.serve(&own_bell));
        std::thread::Builder::new().name("lease".into()).spawn(serve)?;
        state.idle.insert(0, IdleThread { bell, alarm: Instant::now() });
        state.threads += 1;
        Ok(())
    }

    fn serve(self: &Arc<Self>, bell: &Arc<Condvar>) {
        let mut state = self.state.lock();
        while self.wait_for_work(&mut state, bell) {
            while let Some(&(_, id)) = state.queue.first().filter(|(due, _)| *due <= Instant::now()) {
                state.queue.pop_first();
                self.run_task(&mut state, id);
            }
            state.idle.push(IdleThread { bell: bell.clone(), alarm: Instant::now() });
            self.set_alarms(&mut state);
        }
        state.threads -= 1;
        for thread in state.idle.iter().filter(|_| state.slots.is_empty()) {
            thread.bell.notify_one();
        }
    }

    /// Waits as an idle thread, and then leaves that list. Returns false if the thread is to end.
    fn wait_for_work(&self, state: &mut MutexGuard<'_, State>, bell: &Arc<Condvar>) -> bool {
        let expires_at = Instant::now() + KEEP_ALIVE;
        while let Some(place) = state.idle.iter().rposition(|thread| Arc::ptr_eq(&thread.bell, bell)) {
            let now = Instant::now();
            let rank = state.idle.len() - 1 - place;
            let needed_at = self.needed_at(state, rank);
            let has_work = needed_at.is_some_and(|at| at <= now);
            if has_work || state.slots.is_empty() || rank > 1 && now >= expires_at {
                state.idle.remove(place);
                return has_work;
            }
            let alarm = needed_at.unwrap_or(now + KEEP_ALIVE);
            state.idle[place].alarm = alarm;
            bell.wait_until(state, alarm);
        }
        false
    }

    fn run_task(self: &Arc<Self>, state: &mut MutexGuard<'_, State>, id: TaskId) {
        let Some(slot) = state.slots.get_mut(&id) else { return };
        let Some(mut task) = slot.task.take() else { return };
        slot.due = None;
        let is_light = !slot.is_heavy;
        if is_light {
            state.serving += 1;
            state.last_served = Instant::now();
        }
        self.set_alarms(state);
        // A task that has ended is dropped before the lock is taken again, since that can take long.
        let run = move || task.run().map(|next| (task, next));
        let outcome = MutexGuard::unlocked(state, || catch_unwind(AssertUnwindSafe(run)));
        state.serving -= usize::from(is_light);
        let woken = state.slots.remove(&id).and_then(|slot| slot.due);
        if let Ok(Some((task, next))) = outcome {
            let planned = self.deadline(next, state.slots.len());
            let due = woken.map_or(planned, |woken| woken.min(planned));
            state.slots.insert(id, Slot { task: Some(task), due: Some(due), is_heavy: next.is_heavy });
            state.queue.insert((due, id));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    const DEADLINE: Duration = Duration::from_secs(60);

    /// A task that runs its closure every `period`, until that returns false.
    struct Periodic<F>(Duration, bool, F);

    impl<F: FnMut() -> bool + Send> Task for Periodic<F> {
        fn run(&mut self) -> Option<NextRun> {
            let Self(period, is_heavy, work) = self;
            work().then(|| NextRun { at: Instant::now() + *period, is_heavy: *is_heavy })
        }
    }

    #[test]
    fn tasks_that_are_stuck_hold_up_no_other_whether_or_not_they_were_known_to_be_heavy() {
        let scheduler = Scheduler::new();
        let period = Duration::from_millis(5);
        let (got_stuck, stuck) = mpsc::channel();
        let mut releases = Vec::new();
        for is_heavy in [false, true].repeat(4) {
            let (release, released) = mpsc::channel::<()>();
            releases.push(release);
            let got_stuck = got_stuck.clone();
            let mut runs = 0;
            let work = move || {
                runs += 1;
                runs < 3 || got_stuck.send(()).is_ok() && released.recv().is_ok()
            };
            scheduler.spawn(Box::new(Periodic(period, is_heavy, work))).unwrap();
        }
        let (ran, runs) = mpsc::sync_channel(0);
        scheduler.spawn(Box::new(Periodic(period, false, move || ran.send(()).is_ok()))).unwrap();
        for _ in &releases {
            stuck.recv_timeout(DEADLINE).unwrap();
        }
        for _ in 0..20 {
            runs.recv_timeout(DEADLINE).unwrap();
        }
    }

    #[test]
    fn many_light_tasks_share_a_few_threads_which_end_with_the_last_task() {
        let scheduler = Scheduler::new();
        let (ran, runs) = mpsc::channel();
        let spawn = |_| {
            let ran = ran.clone();
            let id = scheduler.spawn(Box::new(Periodic(2 * DEADLINE, false, move || ran.send(()).is_ok())));
            runs.recv_timeout(DEADLINE).unwrap();
            id.unwrap()
        };
        let tasks: Vec<_> = (0..300).map(spawn).collect();
        for task in &tasks {
            scheduler.wake(*task, Duration::ZERO);
        }
        for _ in &tasks {
            runs.recv_timeout(DEADLINE).unwrap();
        }
        assert!(scheduler.state.lock().threads < 100);
        drop(runs);
        let began = Instant::now();
        while Arc::strong_count(&scheduler) > 1 {
            assert!(began.elapsed() < DEADLINE, "a thread is left");
            for task in &tasks {
                scheduler.wake(*task, Duration::ZERO);
            }
            std::thread::yield_now();
        }
    }

    #[test]
    fn a_task_that_is_woken_while_it_runs_runs_again_and_one_that_panics_ends_alone() {
        let scheduler = Scheduler::new();
        scheduler.spawn(Box::new(Periodic(DEADLINE, false, || panic!("a crash in a task")))).unwrap();
        let (began, beginnings) = mpsc::channel();
        let (release, released) = mpsc::channel();
        let work = move || began.send(()).is_ok() && released.recv().is_ok();
        let task = scheduler.spawn(Box::new(Periodic(2 * DEADLINE, false, work))).unwrap();
        beginnings.recv_timeout(DEADLINE).unwrap();
        scheduler.wake(task, Duration::ZERO);
        release.send(()).unwrap();
        beginnings.recv_timeout(DEADLINE).unwrap();
    }
}
