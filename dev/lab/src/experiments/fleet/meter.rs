//! Charges a task for its CPU time, in virtual time.

use std::{future::poll_fn, pin::pin, sync::Arc, task::ready, time::Duration};

use cpu_time::ThreadTime;
use parking_lot::Mutex;
use tokio::time::Instant;

/// The runtime's timers are no finer than this, so shorter work is added up first.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

#[derive(Debug)]
struct Account {
    started: Instant,
    busy_until: Instant,
    cpu_by_second: Vec<Duration>,
}

/// One process, with one core. Clones share it.
#[derive(Debug, Clone)]
pub(super) struct Meter(Arc<Mutex<Account>>);

impl Meter {
    pub(super) fn start() -> Self {
        let now = Instant::now();
        Self(Mutex::new(Account { started: now, busy_until: now, cpu_by_second: Vec::new() }).into())
    }

    /// Runs a task. After each poll, it is not polled again until as much time has passed as that poll took.
    pub(super) async fn run<T>(&self, task: impl Future<Output = T>) -> T {
        let mut task = pin!(task);
        let mut pause = pin!(tokio::time::sleep(Duration::ZERO));
        poll_fn(|context| {
            ready!(pause.as_mut().poll(context));
            let clock = ThreadTime::now();
            let polled = task.as_mut().poll(context);
            self.charge(clock.elapsed());
            if self.backlog() >= SHORTEST_PAUSE {
                pause.as_mut().reset(self.0.lock().busy_until);
            }
            polled
        })
        .await
    }

    fn charge(&self, cpu: Duration) {
        let account = &mut *self.0.lock();
        account.busy_until = account.busy_until.max(Instant::now()) + cpu;
        let second = account.started.elapsed().as_secs() as usize;
        account.cpu_by_second.resize(second + 1, Duration::ZERO);
        account.cpu_by_second[second] += cpu;
    }

    /// How long it will be until the work that has been done would really have been finished.
    pub(super) fn backlog(&self) -> Duration {
        self.0.lock().busy_until.saturating_duration_since(Instant::now())
    }

    pub(super) fn cores(&self, second: usize) -> f64 {
        self.0.lock().cpu_by_second.get(second).map_or(0.0, Duration::as_secs_f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_task_takes_as_much_virtual_time_as_it_takes_cpu() {
        let meter = Meter::start();
        let began = Instant::now();
        let work = async {
            for _ in 0..4 {
                let clock = ThreadTime::now();
                while clock.elapsed() < Duration::from_millis(5) {}
                tokio::task::yield_now().await;
            }
        };
        meter.run(work).await;
        assert!(meter.cores(0) >= 0.02 && began.elapsed() >= Duration::from_millis(20), "{meter:?}");
    }
}
