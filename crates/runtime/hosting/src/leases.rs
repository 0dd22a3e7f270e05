//! The groups of one kind that a worker or a peer runs.

use std::{
    collections::HashMap,
    fmt,
    hash::Hash,
    marker::PhantomData,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use bytes::Bytes;
use fogline_lease::Workload;
use fogline_policy::capacity::{self, ADMISSION_FILL};
use fogline_protocol::{Epoch, bus::WorkerStatus, control::Group};

use crate::{
    AdmissionError, Budget, LeaseHandle, LeaseMemory, LeaseTransport,
    admission::{Admission, check_limits},
    assets::LeaseAssets,
    group::GroupJob,
};

/// The running leases of one kind. Each runs a `W`, has a key `K`, and has a `T` to carry its packets.
pub struct Leases<W: Workload, K, T: LeaseTransport> {
    budget: Arc<Budget>,
    admission: Admission,
    running: HashMap<K, LeaseHandle<(T::From, Bytes)>>,
    workload: PhantomData<fn() -> W>,
    is_draining: bool,
    machine_cores: f32,
}

impl<W: Workload, K, T: LeaseTransport> fmt::Debug for Leases<W, K, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.budget.fmt(f)
    }
}

impl<W: Workload, K: Eq + Hash, T: LeaseTransport> Leases<W, K, T> {
    pub fn new(budget: Arc<Budget>) -> Self {
        Self {
            budget,
            admission: Admission::new(capacity::default_cost_us(W::KIND)),
            running: HashMap::new(),
            workload: PhantomData,
            is_draining: false,
            machine_cores: std::thread::available_parallelism().map_or(1.0, |cores| cores.get() as f32),
        }
    }

    /// Starts a lease, or says why not. Call it within a runtime, which decodes the lease's assets.
    pub fn admit(
        &mut self,
        key: K,
        game: &str,
        epoch: Epoch,
        group: &Group,
        transport: T,
    ) -> Result<(), AdmissionError> {
        check_limits(group)?;
        let memory = LeaseMemory::new(&self.budget.memory, game)?;
        let mut workload = W::new(epoch, group.tick_hz, Instant::now());
        workload.lease_mut().channel.is_in_process = T::IS_IN_PROCESS;
        let job = GroupJob {
            workload,
            assets: LeaseAssets::new(memory.clone()),
            transport,
            measured_tick: None,
            due_at: Instant::now(),
        };
        let lease = self.budget.admit(W::KIND, memory, job, |status| {
            self.admission.reserve(group, WorkerStatus { revision: W::REVISION, ..status })
        })?;
        tracing::info!(
            objects = group.objects,
            cores = format_args!("{:.3}", lease.cores()),
            "admitted a group"
        );
        self.running.insert(key, lease);
        self.share_threads();
        Ok(())
    }

    pub fn deliver(&self, key: &K, from: T::From, packet: Bytes) {
        if let Some(lease) = self.running.get(key) {
            lease.deliver((from, packet));
        }
    }

    pub fn is_running(&self, key: &K) -> bool {
        self.running.get(key).is_some_and(|lease| !lease.is_over())
    }

    /// Whether a lease has been handed its group.
    pub fn has_arrived(&self, key: &K) -> bool {
        self.running.get(key).is_some_and(LeaseHandle::has_arrived)
    }

    pub fn release(&mut self, key: &K) {
        self.running.remove(key);
    }

    /// Takes no more work, and asks the owners of its groups to move them.
    pub fn drain(&mut self) {
        self.is_draining = true;
        self.budget.is_draining.store(true, Relaxed);
        for lease in self.running.values() {
            lease.account.is_draining.store(true, Relaxed);
            lease.waker().wake();
        }
    }

    /// Starts or stops retiring. That is like draining, but a group that finds no other worker stays.
    pub fn set_retiring(&mut self, is_retiring: bool) {
        self.budget.is_draining.store(self.is_draining || is_retiring, Relaxed);
        for lease in self.running.values() {
            lease.account.is_retiring.store(is_retiring, Relaxed);
        }
    }

    /// Shares spare cores out as threads. A throttled budget is a share of a machine that has other work, so its groups
    /// stay on one thread each.
    fn share_threads(&self) {
        if !W::IS_PARALLEL || self.budget.throttle.is_some() {
            return;
        }
        let mut free = self.budget.cores.min(self.machine_cores) - self.budget.occupied_cores();
        for lease in self.running.values().filter(|lease| !lease.is_over()) {
            let account = &lease.account;
            free += account.occupied_cores();
            // Groups that are nearly idle do not cost another one a whole thread.
            let spare = free + 1.0 - ADMISSION_FILL;
            let threads =
                capacity::threads(account.usage().cores, account.threads.load(Relaxed) as usize, spare);
            account.threads.store(threads as u32, Relaxed);
            free -= account.occupied_cores();
        }
    }

    /// Forgets the leases that have ended, shares out the threads, trims the cache, and brings the cost of an object a
    /// step nearer to what is measured. Call it four times a second.
    pub fn maintain(&mut self) {
        self.running.retain(|_, lease| !lease.is_over());
        self.budget.maintain();
        self.share_threads();
        self.admission.learn(&self.running.values().map(|lease| lease.account.usage()).collect::<Vec<_>>());
    }

    pub fn status(&self) -> WorkerStatus {
        WorkerStatus {
            object_cost_us: self.admission.object_cost_us,
            revision: W::REVISION,
            ..self.budget.status(W::KIND)
        }
    }
}
