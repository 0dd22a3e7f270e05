//! The leases of one kind that a worker or a peer holds.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    hash::Hash,
    sync::Arc,
    time::Instant,
};

use bytes::Bytes;
use fogline_lease::{Cache, Workload};
use fogline_policy::capacity;
use fogline_protocol::{
    Epoch,
    bus::{WorkerStatus, worker_status::Tenant},
    control::Group,
};
use parking_lot::Mutex;

use crate::{
    LeaseTransport, Throttle,
    admission::{Admission, Usage},
    assets::AssetCacheHandle,
    lease::{LeaseHandle, LeaseRunner},
};

/// Each is known by a `K`, and has a `P` for its packets.
pub struct Leases<H: Workload, K, P: LeaseTransport> {
    admission: Admission,
    /// With the game of each.
    running: HashMap<K, (String, LeaseHandle<P::From>)>,
    cache: Arc<Mutex<Cache<H::Asset>>>,
    throttle: Option<Arc<Throttle>>,
    is_draining: bool,
    machine_cores: f32,
    /// What leases of another kind take of the same budget.
    pub other_cores: f32,
    /// The most that all of them may hold.
    pub memory_budget_bytes: usize,
}

impl<H: Workload, K, P: LeaseTransport> fmt::Debug for Leases<H, K, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.admission.fmt(f)
    }
}

impl<H: Workload, K: Eq + Hash, P: LeaseTransport> Leases<H, K, P> {
    /// Without a `throttle`, the budget decides admission only.
    pub fn new(name: &str, cpu_budget: f32, cache_bytes: usize, throttle: Option<Arc<Throttle>>) -> Self {
        Self {
            admission: Admission::new(name, H::KIND.name(), cpu_budget, capacity::default_cost_us(H::KIND)),
            running: HashMap::new(),
            cache: Arc::new(Mutex::new(Cache::new(cache_bytes))),
            throttle,
            is_draining: false,
            machine_cores: std::thread::available_parallelism().map_or(1.0, |cores| cores.get() as f32),
            other_cores: 0.0,
            memory_budget_bytes: usize::MAX,
        }
    }

    /// Starts a lease, or says why not. Call it within a runtime, which decodes the lease's assets.
    pub fn admit(
        &mut self,
        key: K,
        game: String,
        epoch: Epoch,
        group: &Group,
        transport: P,
    ) -> Result<(), String> {
        self.count();
        let cores = self.admission.admit(group)?;
        let runner = LeaseRunner::<H, P> {
            workload: H::new(epoch, group.tick_hz, Instant::now()),
            assets: AssetCacheHandle::new(self.cache.clone(), game.clone(), self.throttle.clone()),
            throttle: self.throttle.clone(),
            transport,
        };
        let lease =
            LeaseHandle::start(runner, cores).map_err(|error| format!("cannot start a thread: {error}"))?;
        self.running.insert(key, (game, lease));
        self.share_threads();
        tracing::info!(objects = group.objects, cores = format_args!("{cores:.3}"), "admitted a group");
        Ok(())
    }

    pub fn deliver(&self, key: &K, from: P::From, packet: Bytes) {
        self.running.get(key).inspect(|(_, lease)| lease.deliver(from, packet));
    }

    pub fn is_running(&self, key: &K) -> bool {
        self.running.get(key).is_some_and(|(_, lease)| !lease.is_over())
    }

    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub fn release(&mut self, key: &K) {
        self.running.remove(key);
    }

    /// Takes no more groups, and asks the owners of those that it has to move them.
    pub fn drain(&mut self) {
        (self.is_draining, self.admission.status.draining) = (true, true);
        self.running.values().for_each(|(_, lease)| lease.drain());
    }

    /// The same, but a group that finds no other worker stays, and it can be undone.
    ///
    /// One that is not retiring passes on a group in that way while its groups have grown past its whole budget.
    pub fn set_retiring(&mut self, is_retiring: bool) {
        self.admission.status.draining = self.is_draining || is_retiring;
        let leases = || self.running.values().map(|(_, lease)| lease);
        let used_cores: f32 = leases().map(|lease| lease.usage().cores).sum();
        let is_overfull = leases().count() > 1
            && used_cores > self.admission.status.capacity_cores / capacity::ADMISSION_FILL;
        let newest = leases().map(|lease| lease.started).max().filter(|_| is_overfull);
        leases().for_each(|lease| lease.set_retiring(is_retiring || Some(lease.started) == newest));
    }

    fn usage(&self) -> Vec<Usage> {
        self.running.values().map(|(_, lease)| lease.usage()).collect()
    }

    fn count(&mut self) {
        self.running.retain(|_, (_, lease)| !lease.is_over());
        self.admission.count(&self.usage());
        let memory_share =
            self.held_bytes() as f32 / self.memory_budget_bytes as f32 / capacity::ADMISSION_FILL;
        let status = &mut self.admission.status;
        // One that is short of memory looks as full, so that groups go elsewhere and its pool grows.
        status.used_cores = (status.used_cores + self.other_cores).max(memory_share * status.capacity_cores);
    }

    fn held_bytes(&self) -> usize {
        self.running.values().map(|(_, lease)| lease.held_bytes()).sum()
    }

    /// The largest go, so that one game cannot starve the rest, or have the system kill the worker.
    fn evict(&self) {
        while self.held_bytes() > self.memory_budget_bytes {
            let leases = self.running.values().map(|(_, lease)| lease);
            let Some(largest) = leases.max_by_key(|lease| lease.held_bytes()) else { return };
            let (held, budget) = (largest.held_bytes() >> 20, self.memory_budget_bytes >> 20);
            largest.evict(format!(
                "it has {budget} MiB for all of its groups, and this one holds the most, {held} MiB"
            ));
        }
    }

    /// A throttled budget is a share of a machine that has other work, so its groups stay on one thread each.
    fn share_threads(&self) {
        if !H::IS_PARALLEL || self.throttle.is_some() {
            return;
        }
        let leases = || self.running.values().map(|(_, lease)| lease).filter(|lease| !lease.is_over());
        let held = |lease: &LeaseHandle<_>| {
            if lease.threads() > 1 { lease.threads() as f32 } else { lease.usage().cores }
        };
        let budget =
            (self.admission.status.capacity_cores / capacity::ADMISSION_FILL).min(self.machine_cores);
        let mut free = budget - self.other_cores - leases().map(held).sum::<f32>();
        for lease in leases() {
            free += held(lease);
            // Groups that are nearly idle do not cost another one a whole thread.
            lease.set_threads(capacity::threads(
                lease.usage().cores,
                lease.threads(),
                free + 1.0 - capacity::ADMISSION_FILL,
            ));
            free -= held(lease);
        }
    }

    /// Brings the cost of an object a step nearer to what is measured, and shares out the threads and the memory.
    /// Call it four times a second.
    pub fn learn(&mut self) {
        self.evict();
        self.share_threads();
        self.admission.learn(&self.usage());
    }

    pub fn status(&mut self) -> WorkerStatus {
        self.count();
        let mut tenants = BTreeMap::<_, (u32, f32)>::new();
        for (game, lease) in self.running.values() {
            let (leases, cores) = tenants.entry(game).or_default();
            (*leases, *cores) = (*leases + 1, *cores + lease.usage().cores);
        }
        let tenants =
            tenants.into_iter().map(|(game, (leases, cores))| Tenant { game: game.clone(), leases, cores });
        WorkerStatus { tenants: tenants.collect(), ..self.admission.status.clone() }
    }
}
