//! A site, as a decision sees it.

use fogline_protocol::{
    bus::{PeerStatus, Reservation, SiteStatus, WorkerStatus},
    control::{Group, Site},
};

use super::{SiteWorkers, filter_reason::FilterReason};
use crate::{
    capacity::{demand, emptiness, free},
    quotas::Holdings,
};

#[derive(Debug, Clone, PartialEq)]
pub enum SiteCapacity {
    /// Each slot holds one group of any kind.
    Slots {
        total: u32,
        used: u32,
    },
    Workers(SiteWorkers),
}

/// The worker that a group would get at a site, and the cores that it would take.
#[derive(Debug, Clone, Copy)]
pub(super) struct Fit {
    pub(super) worker: usize,
    pub(super) cores: f32,
    /// The share of the site's capacity for this kind of group that is in use, from 0 to 1.
    pub(super) fullness: f32,
}

impl SiteCapacity {
    /// Finds the worker with the most free cores that could take `group`. Its gateway will try that one first.
    pub(super) fn fit(&self, group: &Group) -> Result<Fit, FilterReason<'static>> {
        let workers = match self {
            Self::Slots { total, used } if used < total => {
                return Ok(Fit { worker: 0, cores: group.cores, fullness: *used as f32 / *total as f32 });
            }
            Self::Slots { .. } => return Err(FilterReason::NoSlot),
            Self::Workers(workers) => workers,
        };
        let mut used = 0.0_f32;
        let mut capacity = 0.0_f32;
        let mut best = None;
        let mut why_none = FilterReason::NoWorker;
        for (index, worker) in workers.taking(&group.kind) {
            if worker.revision < group.revision {
                why_none = FilterReason::LacksFeatures;
                continue;
            }
            used += worker.used_cores;
            capacity += worker.capacity_cores;
            let cores = demand(group, worker);
            let fits = cores <= free(worker);
            let rank = (fits, if fits { emptiness(worker) } else { free(worker) });
            if best.is_none_or(|(_, _, best)| rank > best) {
                best = Some((index, cores, rank));
            }
        }
        match best.ok_or(why_none)? {
            (worker, cores, (true, _)) => {
                Ok(Fit { worker, cores, fullness: (used / capacity).clamp(0.0, 1.0) })
            }
            (_, needed, (false, free)) => Err(FilterReason::NoCores { needed, free: free.max(0.0) }),
        }
    }

    /// Marks a slot as used. Capacity on workers is reserved by a [`Scheduler`](super::Scheduler) instead.
    pub fn take_slot(&mut self) {
        if let Self::Slots { used, .. } = self {
            *used += 1;
        }
    }

    pub fn workers(&self) -> &[WorkerStatus] {
        if let Self::Workers(workers) = self { workers.statuses() } else { &[] }
    }

    /// What each game holds at the site.
    pub(crate) fn holdings(&self) -> &[(String, Holdings)] {
        if let Self::Workers(workers) = self { workers.holdings() } else { &[] }
    }

    /// Counts a reservation's cores as used, or with a `sign` of -1 as free again.
    pub(super) fn charge(&mut self, reservation: &Reservation, sign: f32) {
        if let Self::Workers(workers) = self {
            workers.add_used_cores(&reservation.worker, sign * reservation.cores);
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct CandidateSite {
    pub site: Site,
    pub capacity: SiteCapacity,
    /// What is known of a peer's machine. It is empty for a cluster.
    pub peer_status: PeerStatus,
    /// The site is to get no more groups.
    pub is_cordoned: bool,
}

impl CandidateSite {
    pub fn new(SiteStatus { site, workers, peer_status, .. }: SiteStatus) -> Self {
        Self {
            site: site.unwrap_or_default(),
            capacity: SiteCapacity::Workers(workers.into()),
            peer_status: peer_status.unwrap_or_default(),
            is_cordoned: false,
        }
    }

    /// Whether a session may know of this site. A peer is only for the other sessions of its own game.
    pub(super) fn is_for(&self, game: &str, session: &str) -> bool {
        self.peer_status.caller.as_ref().is_none_or(|caller| caller.game == game && caller.session != session)
    }
}
