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
}

#[cfg(not(feature = "parallel"))]
impl StepThreadPool {
    pub fn new(_threads: usize) -> Option<Self> {
        None
    }

    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        work()
    }
}
