//! Every site that is up, kept so that a decision need not look at each.

use std::hash::BuildHasher;

use fogline_protocol::{GroupKind, bus::WorkerStatus, control::Group};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{CandidateSite, SiteCapacity};
use crate::capacity::{demand_at, free};

/// For each kind of group: the most cores that a worker has free, and the least that an object costs one.
type Best = [(f32, f32); GroupKind::HOSTED.len()];

/// The sites that are up. Each has an index, which only [`Self::remove`] changes.
#[derive(Debug, Clone, Default)]
pub struct SiteIndex {
    all: Vec<CandidateSite>,
    bests: Vec<Best>,
    by_name: FxHashMap<String, usize>,
    /// Each peer's index, with the hashes of its game and of its own session.
    peers: Vec<(usize, [u64; 2])>,
}

fn hashes(game: &str, session: &str) -> [u64; 2] {
    [game, session].map(|name| FxBuildHasher.hash_one(name))
}

fn best(capacity: &SiteCapacity) -> Best {
    GroupKind::HOSTED.map(|kind| match capacity {
        SiteCapacity::Slots { total, used } => (if used < total { f32::INFINITY } else { 0.0 }, 0.0),
        SiteCapacity::Workers(workers) => {
            let able = workers.taking(kind.name()).map(|(_, worker)| worker);
            let keep = |(most, least): (f32, f32), worker: &WorkerStatus| {
                (most.max(free(worker)), least.min(worker.object_cost_us))
            };
            able.fold((0.0, f32::MAX), keep)
        }
    })
}

impl SiteIndex {
    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    /// Replaces the site of that name, or adds it last.
    pub(super) fn put(&mut self, site: CandidateSite) {
        let at = self.find(&site.site.name).unwrap_or(self.all.len());
        if self.all.get(at).and_then(|old| old.peer_status.caller.as_ref())
            != site.peer_status.caller.as_ref()
        {
            self.peers.retain(|(other, _)| *other != at);
            self.peers.extend(
                site.peer_status.caller.as_ref().map(|caller| (at, hashes(&caller.game, &caller.session))),
            );
        }
        if at == self.all.len() {
            self.by_name.insert(site.site.name.clone(), at);
            self.bests.push(best(&site.capacity));
            self.all.push(site);
        } else {
            self.bests[at] = best(&site.capacity);
            self.all[at] = site;
        }
    }

    /// Removes a site. The last site takes over its index.
    pub(super) fn remove(&mut self, at: usize) {
        self.by_name.remove(&self.all.swap_remove(at).site.name);
        self.bests.swap_remove(at);
        self.by_name.extend(self.all.get(at).map(|moved| (moved.site.name.clone(), at)));
        self.peers.retain(|(other, _)| *other != at);
        for (index, _) in &mut self.peers {
            if *index == self.all.len() {
                *index = at;
            }
        }
    }

    pub fn update_capacity(&mut self, at: usize, change: impl FnOnce(&mut SiteCapacity)) {
        change(&mut self.all[at].capacity);
        self.bests[at] = best(&self.all[at].capacity);
    }

    /// Each peer's index, and whether its hashes say that it serves this session. [`CandidateSite::is_for`] is exact.
    pub(super) fn peers(&self, game: &str, session: &str) -> impl Iterator<Item = (usize, bool)> {
        let [game, session] = hashes(game, session);
        self.peers
            .iter()
            .map(move |(at, [peer_game, peer_session])| (*at, *peer_game == game && *peer_session != session))
    }

    /// A quick test of a site's index, which is false only where `group` cannot fit.
    pub(super) fn may_fit(&self, group: &Group) -> impl Fn(usize) -> bool {
        let kind = GroupKind::HOSTED.iter().position(|kind| group.kind == *kind);
        move |at| {
            kind.map(|kind| self.bests[at][kind])
                .is_none_or(|(free, cost_us)| demand_at(group, cost_us) <= free)
        }
    }
}

impl std::ops::Deref for SiteIndex {
    type Target = [CandidateSite];

    fn deref(&self) -> &[CandidateSite] {
        &self.all
    }
}

impl FromIterator<CandidateSite> for SiteIndex {
    fn from_iter<I: IntoIterator<Item = CandidateSite>>(candidates: I) -> Self {
        let mut sites = Self::default();
        for site in candidates {
            sites.put(site);
        }
        sites
    }
}

#[cfg(test)]
mod tests {
    use fogline_protocol::bus::{Caller, SiteStatus};

    use super::*;

    #[test]
    fn its_indexes_follow_sites_that_come_change_and_go() {
        let mut sites = SiteIndex::default();
        let mut random = fastrand::Rng::with_seed(1);
        let group = Group { kind: "ai".into(), awake: 1_000, tick_hz: 60, ..Group::default() };
        for _ in 0..2_000 {
            let mut site = CandidateSite::new(SiteStatus::default());
            let worker = WorkerStatus {
                kind: "ai".into(),
                capacity_cores: random.f32(),
                object_cost_us: 8.0,
                ..WorkerStatus::default()
            };
            site.site.name = random.u8(..12).to_string();
            site.capacity = SiteCapacity::Workers(vec![worker].into());
            site.peer_status.caller = random.bool().then(Caller::default);
            match sites.find(&site.site.name) {
                Some(at) if random.bool() => sites.remove(at),
                Some(at) if random.bool() => sites.update_capacity(at, |capacity| *capacity = site.capacity),
                _ => sites.put(site),
            }
            for (at, site) in sites.iter().enumerate() {
                let found = (
                    sites.find(&site.site.name),
                    sites.peers("", "other").any(|found| found == (at, true)),
                    sites.may_fit(&group)(at),
                );
                assert_eq!(
                    found,
                    (Some(at), site.peer_status.caller.is_some(), site.capacity.fit(&group).is_ok())
                );
            }
            assert!(
                sites.by_name.len() == sites.len() && sites.peers.iter().all(|(at, _)| *at < sites.len())
            );
        }
    }
}
