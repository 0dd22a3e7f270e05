//! A pool of threads that share the steps of one big group.

/// Threads that share one group's steps. Only a build with the feature `parallel` can make a pool.
#[derive(Debug)]
pub struct StepThreadPool {
    #[cfg(feature = "parallel")]
    pool: rayon::ThreadPool,
}

#[cfg(feature = "parallel")]
impl StepThreadPool {
    /// Returns `None` if the threads cannot be started.
    pub fn new(threads: usize) -> Option<Self> {
        let builder = rayon::ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "crew".into());
        builder.build().ok().map(|pool| Self { pool })
    }

    /// Runs `work` and waits for it. The simulation steps that it takes are shared among the pool's threads.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.pool.install(work)
    }

    /// Runs `work` on the calling thread, which is a pool of one meanwhile. Outside any pool, Rapier would spread a step
    /// over every core. Rayon's `use_current_thread` does the same, but for good, and never frees the pool.
    pub fn run_alone<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
        use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

        let mut pool_thread = None;
        let builder = rayon::ThreadPoolBuilder::new().num_threads(1).spawn_handler(|thread| {
            pool_thread = Some(thread);
            Ok(())
        });
        let (Ok(pool), Some(thread)) = (builder.build(), pool_thread) else { return work() };
        let (sender, receiver) = std::sync::mpsc::channel();
        pool.spawn(move || _ = sender.send(catch_unwind(AssertUnwindSafe(work))));
        drop(pool);
        thread.run();
        let outcome = receiver.recv().expect("a pool finishes its jobs before its thread ends");
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

#[cfg(not(feature = "parallel"))]
impl StepThreadPool {
    pub fn new(_threads: usize) -> Option<Self> {
        None
    }

    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        work()
    }

    pub fn run_alone<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
        work()
    }
}
