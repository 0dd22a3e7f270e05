//! A site, as a decision sees it.

use fogline_protocol::{
    bus::{Hold, SiteStatus, Volunteer, WorkerStatus},
    control::{Group, Site},
};

use super::objection::Objection;
use crate::room::{demand, free};

#[derive(Debug, Clone, PartialEq)]
pub enum Room {
    /// A slot is room for one group of any kind.
    Slots {
        total: u32,
        used: u32,
    },
    Workers(Vec<WorkerStatus>),
}

/// The room that a group would take.
#[derive(Debug, Clone, Copy)]
pub(super) struct Fit {
    pub(super) worker: usize,
    pub(super) cores: f32,
    /// Of the site's room for this kind of group, from 0 to 1.
    pub(super) fullness: f32,
}

impl Room {
    /// The roomiest worker that could take `group`, which is the one that its gateway will try first.
    pub(super) fn fit(&self, group: &Group) -> Result<Fit, Objection<'static>> {
        let workers = match self {
            Self::Slots { total, used } if used < total => {
                return Ok(Fit { worker: 0, cores: group.cores, fullness: *used as f32 / *total as f32 });
            }
            Self::Slots { .. } => return Err(Objection::NoSlot),
            Self::Workers(workers) => workers,
        };
        let (mut used, mut capacity, mut best) = (0.0, 0.0, None);
        for (index, worker) in workers.iter().enumerate().filter(|(_, w)| w.kind == group.kind && !w.draining)
        {
            (used, capacity) = (used + worker.used_cores, capacity + worker.capacity_cores);
            let cores = demand(group, worker);
            let rank = (cores <= free(worker), free(worker));
            if best.is_none_or(|(_, _, best)| rank > best) {
                best = Some((index, cores, rank));
            }
        }
        match best.ok_or(Objection::NoWorker)? {
            (worker, cores, (true, _)) => {
                Ok(Fit { worker, cores, fullness: (used / capacity).clamp(0.0, 1.0) })
            }
            (_, needed, (false, free)) => Err(Objection::NoCores { needed, free: free.max(0.0) }),
        }
    }

    /// Gives a slot away. Workers' room is held by a [`Desk`](super::Desk).
    pub fn take_slot(&mut self) {
        if let Self::Slots { used, .. } = self {
            *used += 1;
        }
    }

    pub fn workers(&self) -> &[WorkerStatus] {
        if let Self::Workers(workers) = self { workers } else { &[] }
    }

    /// Counts held room as used, or with a `sign` of -1 as free again.
    pub(super) fn charge(&mut self, hold: &Hold, sign: f32) {
        let Self::Workers(workers) = self else { return };
        if let Some(worker) = workers.iter_mut().find(|worker| worker.worker == hold.worker) {
            worker.used_cores += sign * hold.cores;
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Candidate {
    pub site: Site,
    pub room: Room,
    /// What is known of it as a machine. That is nothing for a cluster.
    pub volunteer: Volunteer,
    /// It is to get no more groups.
    pub is_cordoned: bool,
}

impl Candidate {
    pub fn new(SiteStatus { site, workers, volunteer, .. }: SiteStatus) -> Self {
        Self {
            site: site.unwrap_or_default(),
            room: Room::Workers(workers),
            volunteer: volunteer.unwrap_or_default(),
            is_cordoned: false,
        }
    }

    /// A peer helps only the other sessions of its own game, and nobody else hears of it.
    pub(super) fn is_for(&self, game: &str, session: &str) -> bool {
        self.volunteer.caller.as_ref().is_none_or(|caller| caller.game == game && caller.session != session)
    }
}
