//! The CPU and memory that a worker or a peer may use, and the account of each lease against them.
//!
//! Every lease is admitted here, whatever it runs, so no two kinds of work can each think that they have the same core.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed},
    },
};

use fogline_policy::capacity::{ADMISSION_FILL, MIN_GROUP_CORES};
use fogline_protocol::{
    GroupKind,
    bus::{WorkerStatus, worker_status::Tenant},
};
use parking_lot::Mutex;

use crate::{AdmissionError, Job, LeaseHandle, Throttle};

/// The load of one lease.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    pub cores: f32,
    pub awake: usize,
    pub ticks_per_second: f32,
    /// The share of the lease's steps that came too late for the owner's screen. `None` if there is no such screen.
    pub late_ratio: Option<f32>,
}

/// The state that a lease's thread shares with its worker.
#[derive(Debug, Default)]
pub(crate) struct Account {
    game: String,
    usage: Mutex<Usage>,
    pub(crate) held_bytes: AtomicUsize,
    pub(crate) threads: AtomicU32,
    pub(crate) is_draining: AtomicBool,
    pub(crate) is_retiring: AtomicBool,
    /// Why the lease must end at once.
    pub(crate) eviction: OnceLock<String>,
    /// Set when the lease has ended or been released.
    pub(crate) is_closed: AtomicBool,
}

impl Account {
    pub(crate) fn usage(&self) -> Usage {
        *self.usage.lock()
    }

    pub(crate) fn set_usage(&self, usage: Usage) {
        *self.usage.lock() = usage;
    }

    /// An evicted lease's memory does not count, since it is about to be freed.
    fn counted_bytes(&self) -> usize {
        if self.eviction.get().is_some() { 0 } else { self.held_bytes.load(Relaxed) }
    }

    /// A lease with several threads keeps a whole core busy with each.
    pub(crate) fn occupied_cores(&self) -> f32 {
        match self.threads.load(Relaxed) {
            1 => self.usage().cores,
            threads => threads as f32,
        }
    }
}

type Accounts = Vec<(GroupKind, Arc<Account>)>;

/// The cores and memory of a worker or a peer, and the leases that have been admitted into them.
#[derive(Debug)]
pub struct Budget {
    pub(crate) cores: f32,
    memory_bytes: usize,
    /// A hard limit on CPU time. Without a throttle, `cores` decides admission only.
    pub(crate) throttle: Option<Arc<Throttle>>,
    /// While this is set, nothing is admitted.
    pub(crate) is_draining: AtomicBool,
    accounts: Mutex<Accounts>,
}

impl Budget {
    /// A worker's budget. Its leases are admitted into it, and may then use more if the machine has it.
    pub fn new(cores: f32, memory_bytes: usize) -> Self {
        Self { cores, memory_bytes, throttle: None, is_draining: false.into(), accounts: Mutex::default() }
    }

    /// A peer's budget. Its leases are slowed down so that they never exceed it.
    pub fn throttled(cores: f32) -> Self {
        Self { throttle: Some(Arc::new(Throttle::new(cores))), ..Self::new(cores, usize::MAX) }
    }

    fn open_accounts(&self) -> parking_lot::MutexGuard<'_, Accounts> {
        let mut accounts = self.accounts.lock();
        accounts.retain(|(_, account)| !account.is_closed.load(Relaxed));
        accounts
    }

    /// Starts a job on a thread of its own, or says why not. `reserve` is given the worker's status, and returns the
    /// cores that the job counts for until it has been measured, or the reason why it does not fit.
    pub fn admit<J: Job>(
        &self,
        kind: GroupKind,
        game: String,
        job: J,
        reserve: impl FnOnce(WorkerStatus) -> Result<f32, AdmissionError>,
    ) -> Result<LeaseHandle<J::Input>, AdmissionError> {
        if self.is_draining.load(Relaxed) {
            return Err(AdmissionError::Draining);
        }
        let mut accounts = self.open_accounts();
        let cores = reserve(self.status_of(kind, &accounts))?;
        let usage = Mutex::new(Usage { cores, ..Usage::default() });
        let account = Arc::new(Account { game, usage, threads: 1.into(), ..Account::default() });
        let lease = LeaseHandle::start(job, account.clone(), self.throttle.clone())
            .map_err(|error| AdmissionError::NoThread(error.kind()))?;
        accounts.push((kind, account));
        Ok(lease)
    }

    /// The leases of one kind, and how full the whole budget is.
    pub fn status(&self, kind: GroupKind) -> WorkerStatus {
        self.status_of(kind, &self.open_accounts())
    }

    fn status_of(&self, kind: GroupKind, accounts: &Accounts) -> WorkerStatus {
        let mut status = WorkerStatus {
            kind: kind.into(),
            capacity_cores: self.cores * ADMISSION_FILL,
            draining: self.is_draining.load(Relaxed),
            ..WorkerStatus::default()
        };
        let mut tenants = BTreeMap::new();
        let mut late_ratios = Vec::new();
        for (its_kind, account) in accounts {
            let Usage { cores, late_ratio, .. } = account.usage();
            status.used_cores += cores.max(MIN_GROUP_CORES);
            if *its_kind == kind {
                status.leases += 1;
                status.largest_cores = status.largest_cores.max(cores).max(MIN_GROUP_CORES);
                late_ratios.extend(late_ratio);
                let game = &account.game;
                let tenant =
                    tenants.entry(game).or_insert_with(|| Tenant { game: game.clone(), ..Tenant::default() });
                tenant.leases += 1;
                tenant.cores += cores;
            }
        }
        status.late_ratio = late_ratios.iter().fold(0.0, |sum, ratio| sum + ratio / late_ratios.len() as f32);
        status.tenants = tenants.into_values().collect();
        // A worker that is short of memory reports itself as that full, so groups go elsewhere and its pool grows.
        let memory_share = held_bytes(accounts) as f32 / self.memory_bytes as f32;
        status.used_cores = status.used_cores.max(memory_share * self.cores);
        status
    }

    /// The cores that all leases keep busy.
    pub(crate) fn occupied_cores(&self) -> f32 {
        self.open_accounts().iter().map(|(_, account)| account.occupied_cores()).sum()
    }

    /// Ends the largest leases while memory is over the budget, so that one game cannot starve the rest, or have the
    /// system kill the worker.
    pub(crate) fn evict(&self) {
        let accounts = self.open_accounts();
        while held_bytes(&accounts) > self.memory_bytes
            && let Some((_, largest)) = accounts.iter().max_by_key(|(_, account)| account.counted_bytes())
        {
            let budget = self.memory_bytes >> 20;
            let held = largest.counted_bytes() >> 20;
            _ = largest.eviction.set(format!(
                "it has {budget} MiB for all of its groups, and this one holds the most, {held} MiB"
            ));
        }
    }
}

fn held_bytes(accounts: &Accounts) -> usize {
    accounts.iter().map(|(_, account)| account.counted_bytes()).sum()
}

#[cfg(test)]
mod tests {
    use std::{
        collections::VecDeque,
        sync::mpsc,
        time::{Duration, Instant},
    };

    use super::*;
    use crate::CpuMeter;

    /// Panics on any input, and passes on the reason that it is then failed with.
    struct Fragile {
        failures: mpsc::Sender<String>,
        has_failed: bool,
    }

    impl Job for Fragile {
        type Input = ();
        const MAX_INPUTS: usize = 1;

        fn poll(&mut self, inputs: VecDeque<(Instant, ())>, _: &mut CpuMeter) -> Instant {
            assert!(inputs.is_empty(), "a crash in the job");
            Instant::now() + Duration::from_secs(600)
        }

        fn is_over(&self, _: Instant) -> bool {
            self.has_failed
        }

        fn measure(&mut self, _: f32, _: u32) -> Option<Usage> {
            None
        }

        fn fail(&mut self, reason: String) {
            self.has_failed = self.failures.send(reason).is_ok();
        }

        fn finish(self, _: bool, _: &mut CpuMeter) {}
    }

    fn admit(
        budget: &Budget,
        kind: GroupKind,
        failures: &mpsc::Sender<String>,
    ) -> Result<LeaseHandle<()>, AdmissionError> {
        let job = Fragile { failures: failures.clone(), has_failed: false };
        let fits = |status: WorkerStatus| status.used_cores + 0.3 <= status.capacity_cores;
        budget.admit(
            kind,
            "game".into(),
            job,
            |status| if fits(status) { Ok(0.3) } else { Err(AdmissionError::Full) },
        )
    }

    #[test]
    fn kinds_share_three_quarters_of_one_budget_and_a_release_makes_room() {
        let budget = Budget::new(1.0, usize::MAX);
        let (failures, _) = mpsc::channel();
        let physics = admit(&budget, GroupKind::Physics, &failures).unwrap();
        let _ai = admit(&budget, GroupKind::Ai, &failures).unwrap();
        let status = budget.status(GroupKind::Ai);
        assert_eq!((status.leases, status.used_cores), (1, 0.6));
        assert_eq!(admit(&budget, GroupKind::Ai, &failures).unwrap_err(), AdmissionError::Full);
        drop(physics);
        assert!(admit(&budget, GroupKind::Ai, &failures).is_ok());
    }

    #[test]
    fn a_job_that_panics_is_failed_with_a_reason() {
        let (failures, failed) = mpsc::channel();
        let lease = admit(&Budget::new(1.0, usize::MAX), GroupKind::Physics, &failures).unwrap();
        lease.deliver(());
        assert_eq!(failed.recv_timeout(Duration::from_secs(60)).unwrap(), "the simulation crashed");
    }
}
