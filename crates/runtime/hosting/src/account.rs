//! What a lease's runner shares with its worker: what the lease uses, and what the worker wants of it.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use fogline_protocol::GroupKind;
use parking_lot::Mutex;

use crate::LeaseMemory;

/// A thread that has been in one poll for this long counts as a whole core, whatever it was last measured at.
const LONG_POLL: Duration = Duration::from_millis(500);
/// A lease that has not been handed its group after this long counts against a quota all the same.
const ARRIVAL_LIMIT: Duration = Duration::from_secs(40);

/// The load of one lease.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    pub cores: f32,
    pub awake: usize,
    pub ticks_per_second: f32,
    /// The share of the lease's steps that came too late for the owner's screen. `None` if there is no such screen.
    pub late_ratio: Option<f32>,
}

/// Why a worker has ended a lease that did nothing wrong by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Eviction {
    #[error("the game is over its quota")]
    Quota,
    #[error("it is over its CPU budget, and this group has grown the most")]
    Cpu,
    #[error("it is nearly out of memory, and this group holds the most")]
    Memory,
}

#[derive(Debug)]
pub(crate) struct Account {
    pub(crate) kind: GroupKind,
    pub(crate) memory: LeaseMemory,
    pub(crate) started: Instant,
    /// The cores that the lease was admitted for.
    pub(crate) reserved_cores: f32,
    usage: Mutex<Usage>,
    /// When the thread began the poll that it is in, if it is in one.
    pub(crate) poll_began: Mutex<Option<Instant>>,
    pub(crate) threads: AtomicU32,
    /// Set while the job hands its objects over to one that has replaced it.
    pub(crate) is_leaving: AtomicBool,
    pub(crate) is_draining: AtomicBool,
    pub(crate) is_retiring: AtomicBool,
    /// Since when the lease has been asked to move, because the worker is over its budget.
    pub(crate) giving_way_since: Mutex<Option<Instant>>,
    /// Why the lease must end at once.
    pub(crate) eviction: OnceLock<Eviction>,
    /// Set when the lease has ended or been released. Its job may still be at work.
    pub(crate) is_closed: AtomicBool,
    pub(crate) has_job_ended: AtomicBool,
}

impl Account {
    pub(crate) fn new(kind: GroupKind, memory: LeaseMemory, cores: f32) -> Self {
        Self {
            kind,
            memory,
            started: Instant::now(),
            reserved_cores: cores,
            usage: Mutex::new(Usage { cores, ..Usage::default() }),
            poll_began: Mutex::default(),
            threads: 1.into(),
            is_leaving: false.into(),
            is_draining: false.into(),
            is_retiring: false.into(),
            giving_way_since: Mutex::default(),
            eviction: OnceLock::new(),
            is_closed: false.into(),
            has_job_ended: false.into(),
        }
    }

    pub(crate) fn game(&self) -> &str {
        self.memory.game()
    }

    pub(crate) fn usage(&self) -> Usage {
        *self.usage.lock()
    }

    pub(crate) fn set_usage(&self, usage: Usage) {
        *self.usage.lock() = usage;
    }

    /// Whether the lease is running, and has not been told to end.
    pub(crate) fn is_live(&self) -> bool {
        !self.is_closed.load(Relaxed) && self.eviction.get().is_none()
    }

    /// Whether the lease is arriving or leaving, so that its objects may count at another lease too.
    pub(crate) fn is_in_transit(&self) -> bool {
        self.is_leaving.load(Relaxed) || !self.memory.has_arrived() && self.started.elapsed() < ARRIVAL_LIMIT
    }

    pub(crate) fn is_asked_to_move(&self) -> bool {
        self.is_retiring.load(Relaxed) || self.giving_way_since.lock().is_some()
    }

    /// The cores that the lease counts for. One that has ended counts for as long as its thread is stuck.
    pub(crate) fn cores(&self) -> f32 {
        let measured = if self.is_live() { self.usage().cores } else { 0.0 };
        if self.is_stuck() { measured.max(self.threads.load(Relaxed) as f32) } else { measured }
    }

    pub(crate) fn is_stuck(&self) -> bool {
        self.poll_began.lock().is_some_and(|began| began.elapsed() >= LONG_POLL)
    }

    /// A lease with several threads keeps a whole core busy with each.
    pub(crate) fn occupied_cores(&self) -> f32 {
        match self.threads.load(Relaxed) {
            1 => self.cores(),
            threads => threads as f32,
        }
    }
}
