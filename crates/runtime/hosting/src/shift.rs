//! The threads that work for one lease, and the CPU time that they take.

use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use fogline_lease::Stopwatch;
use fogline_simulation::Crew;

/// It belongs to the thread that made it.
#[derive(Debug)]
pub(crate) struct Shift {
    own: ThreadTime,
    crew: Option<Crew>,
    threads: u32,
    /// What crews have taken. Their threads spin while they wait for each other, so all of their time counts.
    lent: Duration,
}

impl Shift {
    pub(crate) fn begin() -> Self {
        Self { own: ThreadTime::now(), crew: None, threads: 1, lent: Duration::ZERO }
    }

    pub(crate) fn resize(&mut self, threads: u32) {
        if threads != std::mem::replace(&mut self.threads, threads) {
            self.crew = if threads > 1 { Crew::new(threads as usize) } else { None };
            tracing::info!(threads, "a group has a new number of threads");
        }
    }

    pub(crate) fn cpu(&self) -> Duration {
        self.own.elapsed() + self.lent
    }

    pub(crate) fn threads(&self) -> u32 {
        if self.crew.is_some() { self.threads } else { 1 }
    }

    /// The stopwatch reads the time of one thread, since an owner needs to know how long a step takes.
    pub(crate) fn work<T: Send>(&mut self, work: impl FnOnce(Stopwatch<'_>) -> T + Send) -> T {
        let Some(crew) = &self.crew else { return work(&|| self.own.elapsed()) };
        let began = Instant::now();
        let outcome = crew.run(|| work(&|| began.elapsed()));
        self.lent += began.elapsed() * self.threads();
        outcome
    }
}
