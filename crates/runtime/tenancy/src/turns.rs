//! Runs heavy jobs, such as building a level, without holding up another game or the process's real-time work.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use cpu_time::ThreadTime;
use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, oneshot};

use crate::UsageLedger;

/// A job had no thread, or panicked.
#[derive(Debug, thiserror::Error)]
#[error("a background job has failed")]
pub struct JobFailed;

/// Each game's jobs run one at a time, each on a thread of low priority. Clones share their turns.
#[derive(Debug, Clone, Default)]
pub struct Turns {
    queues: Arc<Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>>,
    ledger: Option<UsageLedger>,
}

impl Turns {
    /// Turns whose jobs' CPU time is charged to their games.
    pub fn charged_to(ledger: &UsageLedger) -> Self {
        Self { ledger: Some(ledger.clone()), ..Self::default() }
    }

    /// Runs `job` once the game's earlier jobs have ended. A job that is cancelled while it waits never starts, and one
    /// that has started keeps the game's turn until it ends.
    pub async fn run<T: Send + 'static>(
        &self,
        game: &str,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, JobFailed> {
        let turn = self.wait(game).await;
        let tally = self.ledger.as_ref().map(|ledger| ledger.tally(game));
        let (sender, outcome) = oneshot::channel();
        let thread = std::thread::Builder::new().name("background".into()).spawn(move || {
            lower_priority();
            let began = ThreadTime::now();
            let done = job();
            if let Some(tally) = tally {
                tally.add_cpu(began.elapsed(), 1);
            }
            _ = sender.send(done);
            drop(turn);
        });
        thread.map_err(|_| JobFailed)?;
        outcome.await.map_err(|_| JobFailed)
    }

    /// Waits for the game's turn, for work that needs no thread. The turn lasts until it is dropped.
    pub async fn wait(&self, game: &str) -> OwnedMutexGuard<()> {
        self.queue_of(game).lock_owned().await
    }

    /// How many games have a job that is running or waiting.
    pub fn busy_games(&self) -> usize {
        self.queues.lock().values().filter(|queue| queue.strong_count() > 0).count()
    }

    fn queue_of(&self, game: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut queues = self.queues.lock();
        queues.retain(|_, queue| queue.strong_count() > 0);
        queues.get(game).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::default();
            queues.insert(game.into(), Arc::downgrade(&queue));
            queue
        })
    }
}

/// Only Linux gives each thread a priority of its own. At this one, a job gets a quarter of a core that it must share.
fn lower_priority() {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{getpriority_process, setpriority_process};
        let thread = Some(rustix::thread::gettid());
        _ = getpriority_process(thread).and_then(|nice| setpriority_process(thread, (nice + 5).min(19)));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn a_job_waits_only_for_its_own_games_even_if_that_was_cancelled() {
        let turns = Turns::default();
        let (finish, finished) = std::sync::mpsc::channel::<()>();
        let briefly = Duration::from_millis(20);
        assert!(tokio::time::timeout(briefly, turns.run("slow", move || finished.recv())).await.is_err());
        assert_eq!(turns.run("other", || 1).await.unwrap(), 1);
        assert!(tokio::time::timeout(briefly, turns.run("slow", || 2)).await.is_err());
        drop(finish);
        assert_eq!(turns.run("slow", || 3).await.unwrap(), 3);
    }
}
