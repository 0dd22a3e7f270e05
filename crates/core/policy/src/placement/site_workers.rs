//! A site's workers, kept so that a decision can scan hundreds of them without comparing a string.

use std::hash::BuildHasher;

use fogline_protocol::bus::WorkerStatus;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::quotas::Holdings;

fn hash(text: &str) -> u64 {
    FxBuildHasher.hash_one(text)
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SiteWorkers {
    statuses: Vec<WorkerStatus>,
    /// The hashes of each worker's name and of its kind.
    names: Vec<u64>,
    kinds: Vec<u64>,
    /// What each game holds on all of them.
    holdings: Vec<(String, Holdings)>,
}

impl From<Vec<WorkerStatus>> for SiteWorkers {
    fn from(statuses: Vec<WorkerStatus>) -> Self {
        let mut holdings = FxHashMap::<_, Holdings>::default();
        for tenant in
            statuses.iter().flat_map(|worker| &worker.tenants).filter(|tenant| tenant.cores.is_finite())
        {
            holdings.entry(tenant.game.as_str()).or_default().add(tenant);
        }
        Self {
            holdings: holdings.into_iter().map(|(game, held)| (game.into(), held)).collect(),
            names: statuses.iter().map(|worker| hash(&worker.worker)).collect(),
            kinds: statuses.iter().map(|worker| hash(&worker.kind)).collect(),
            statuses,
        }
    }
}

impl SiteWorkers {
    pub(super) fn statuses(&self) -> &[WorkerStatus] {
        &self.statuses
    }

    pub(super) fn holdings(&self) -> &[(String, Holdings)] {
        &self.holdings
    }

    /// The workers that take groups of this kind, each with its index.
    pub(super) fn taking(&self, kind: &str) -> impl Iterator<Item = (usize, &WorkerStatus)> {
        let kind = hash(kind);
        (self.statuses.iter().enumerate().zip(&self.kinds))
            .filter(move |((_, worker), own)| **own == kind && !worker.draining)
            .map(|(found, _)| found)
    }

    pub(super) fn add_used_cores(&mut self, worker: &str, cores: f32) {
        let name = hash(worker);
        if let Some(index) = self.names.iter().position(|own| *own == name) {
            self.statuses[index].used_cores += cores;
        }
    }
}
