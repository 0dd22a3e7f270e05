//! Holds games to their quotas all the time, and not only when a group is granted a site.
//!
//! The hub tells each site its [allowances](Census::allowances), which the site checks each new lease against. A game that is over its
//! quota all the same, because its groups have grown or its quota has been lowered, is cut back.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use fogline_protocol::{
    bus::{Allowance, Cutback, WorkerStatus, worker_status::Tenant},
    control::Tier,
};

use crate::{Profile, Profiles, Quota, placement::CandidateSite};

/// A game may be over its quota for this long, so that an explosion does not end its lease.
const GRACE: Duration = Duration::from_secs(4);
/// The same, for a game that has been deleted, or is on a worker that is too full to admit anyone else.
const SHORT_GRACE: Duration = Duration::from_secs(1);
/// After a cutback, the statuses need this long to show it.
const PAUSE: Duration = Duration::from_secs(2);
/// Cores are measured, and a site's figure for a group is not quite the hub's.
const CORES_TOLERANCE: f32 = 1.1;

/// What a game holds, in groups and cores.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Held {
    pub groups: u32,
    pub cores: f32,
}

impl std::ops::AddAssign for Held {
    fn add_assign(&mut self, other: Self) {
        self.groups = self.groups.saturating_add(other.groups);
        self.cores += other.cores;
    }
}

/// What a game holds at some workers. A lease that is arriving may be for a group that still counts elsewhere.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Holdings {
    pub settled: Held,
    pub arriving: Held,
}

impl Holdings {
    pub fn of<'a>(game: &str, workers: impl IntoIterator<Item = &'a WorkerStatus>) -> Self {
        let mut sum = Self::default();
        for tenant in
            workers.into_iter().flat_map(|worker| &worker.tenants).filter(|tenant| tenant.game == game)
        {
            sum.add(tenant);
        }
        sum
    }

    pub(crate) fn add(&mut self, tenant: &Tenant) {
        self.arriving += Held { groups: tenant.arriving_leases, cores: tenant.arriving_cores };
        self.settled += Held {
            groups: tenant.leases.saturating_sub(tenant.arriving_leases),
            cores: (tenant.cores - tenant.arriving_cores).max(0.0),
        };
    }
}

/// The limit of its quota that a game has reached.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum OverQuota {
    #[error("the game has used its quota of groups, which is {0}")]
    Groups(u32),
    #[error("the game has used its quota of {0} cores")]
    Cores(f32),
}

fn check(Quota { groups, cores }: Quota, held: Held) -> Result<(), OverQuota> {
    match (groups, cores) {
        (Some(most), _) if held.groups > most => Err(OverQuota::Groups(most)),
        (_, Some(most)) if held.cores > most * CORES_TOLERANCE => Err(OverQuota::Cores(most)),
        _ => Ok(()),
    }
}

/// Whether a game that holds `here` at a site may open one more lease there, of `cores`. A lease that a group moves to
/// does not add to what the game holds, but all such leases together must fit the quota once more.
pub fn check_lease(
    allowance: &Allowance,
    here: Holdings,
    cores: f32,
    is_move: bool,
) -> Result<(), OverQuota> {
    let quota = Quota { groups: allowance.groups, cores: allowance.cores };
    let mut settled = Held { groups: allowance.groups_elsewhere, cores: allowance.cores_elsewhere };
    settled += here.settled;
    let mut arriving = Held { groups: 1, cores };
    arriving += here.arriving;
    if !is_move {
        arriving += settled;
    }
    check(quota, settled).and(check(quota, arriving))
}

fn clusters(sites: &[CandidateSite]) -> impl Iterator<Item = &CandidateSite> {
    sites.iter().filter(|site| site.site.tier() != Tier::Peer)
}

/// What each game holds at each cloud and edge site.
#[derive(Debug)]
pub struct Census<'a> {
    sites: &'a [CandidateSite],
    /// For each game, its settled leases at each site where it has any lease.
    by_game: BTreeMap<&'a str, Vec<(&'a str, Held)>>,
}

impl<'a> Census<'a> {
    pub fn of(sites: &'a [CandidateSite]) -> Self {
        let mut by_game = BTreeMap::<_, Vec<_>>::new();
        for site in clusters(sites) {
            for (game, holdings) in site.capacity.holdings() {
                by_game.entry(game.as_str()).or_default().push((site.site.name.as_str(), holdings.settled));
            }
        }
        Self { sites, by_game }
    }

    /// What a game holds, apart from any site that is left out.
    fn held(&self, game: &str, left_out: Option<&str>) -> Held {
        let mut sum = Held::default();
        for (_, held) in
            self.by_game.get(game).into_iter().flatten().filter(|(site, _)| Some(*site) != left_out)
        {
            sum += *held;
        }
        sum
    }

    /// The allowances of the games that have a quota, at one site.
    pub fn allowances(&self, profiles: &Profiles, site: &str) -> Vec<Allowance> {
        let with_quota = profiles.by_game.iter().filter(|(_, profile)| profile.quota != Quota::default());
        let allowance = |(game, profile): (&String, &Profile)| {
            let elsewhere = self.held(game, Some(site));
            Allowance {
                game: game.clone(),
                groups: profile.quota.groups,
                cores: profile.quota.cores,
                groups_elsewhere: elsewhere.groups,
                cores_elsewhere: elsewhere.cores,
            }
        };
        with_quota.map(allowance).collect()
    }
}

/// A game's time over its quota.
#[derive(Debug, Clone, Copy)]
struct Overrun {
    since: Instant,
    last_cutback: Option<Instant>,
}

/// Finds the games that have stayed over their quotas, and says what each worker is to give up.
#[derive(Debug, Default)]
pub struct QuotaEnforcer {
    overruns: BTreeMap<String, Overrun>,
}

impl QuotaEnforcer {
    /// Returns each cutback with its site. `exists` says whether a game has not been deleted.
    pub fn cutbacks(
        &mut self,
        now: Instant,
        profiles: &Profiles,
        exists: impl Fn(&str) -> bool,
        census: &Census<'_>,
    ) -> Vec<(String, Cutback)> {
        let workers = || {
            clusters(census.sites)
                .flat_map(|site| site.capacity.workers().iter().map(move |worker| (site, worker)))
        };
        let earlier = std::mem::take(&mut self.overruns);
        let mut cutbacks = Vec::new();
        for &game in census.by_game.keys() {
            let quota =
                if exists(game) { profiles.of(game).quota } else { Quota { groups: Some(0), cores: None } };
            if quota == Quota::default() {
                continue;
            }
            let total = census.held(game, None);
            if check(quota, total).is_ok() {
                continue;
            }
            let is_in_the_way = workers().any(|(_, worker)| {
                worker.used_cores > worker.capacity_cores
                    && worker.tenants.iter().any(|tenant| tenant.game == game)
            });
            let grace = if is_in_the_way || !exists(game) { SHORT_GRACE } else { GRACE };
            let mut overrun =
                earlier.get(game).copied().unwrap_or(Overrun { since: now, last_cutback: None });
            if now >= overrun.last_cutback.map_or(overrun.since + grace, |then| then + PAUSE) {
                overrun.last_cutback = Some(now);
                let held =
                    workers().map(|(site, worker)| (site, worker, Holdings::of(game, [worker]).settled));
                cutbacks.extend(cut_back(game, quota, total, held.collect()));
            }
            self.overruns.insert(game.into(), overrun);
        }
        cutbacks
    }
}

/// Takes the excess from the workers where the game holds the most.
fn cut_back(
    game: &str,
    quota: Quota,
    total: Held,
    mut held: Vec<(&CandidateSite, &WorkerStatus, Held)>,
) -> Vec<(String, Cutback)> {
    let mut excess_groups = total.groups.saturating_sub(quota.groups.unwrap_or(u32::MAX));
    let mut excess_cores = (total.cores - quota.cores.unwrap_or(f32::INFINITY)).max(0.0);
    held.sort_by(|(_, a, at_a), (_, b, at_b)| {
        at_b.cores.total_cmp(&at_a.cores).then(a.worker.cmp(&b.worker))
    });
    let mut cutbacks = Vec::new();
    for (site, worker, Held { groups, cores }) in held {
        let cut = Held { groups: excess_groups.min(groups), cores: excess_cores.min(cores) };
        excess_groups -= cut.groups;
        excess_cores -= cut.cores;
        if cut != Held::default() {
            let keep = Allowance {
                game: game.into(),
                groups: (cut.groups > 0).then_some(groups - cut.groups),
                cores: (cut.cores > 0.0).then_some(cores - cut.cores),
                ..Allowance::default()
            };
            cutbacks
                .push((site.site.name.clone(), Cutback { worker: worker.worker.clone(), keep: Some(keep) }));
        }
    }
    cutbacks
}

#[cfg(test)]
mod tests {
    use fogline_protocol::{bus::SiteStatus, control::Site};

    use super::*;

    fn site(name: &str, leases: u32, cores: f32) -> CandidateSite {
        site_of_size(name, leases, cores, 2.0)
    }

    fn site_of_size(name: &str, leases: u32, cores: f32, capacity_cores: f32) -> CandidateSite {
        let tenant = Tenant { game: "game".into(), leases, cores, ..Tenant::default() };
        CandidateSite::new(SiteStatus {
            site: Some(Site { name: name.into(), tier: Tier::Edge.into(), ..Site::default() }),
            workers: vec![WorkerStatus {
                worker: name.into(),
                tenants: vec![tenant],
                used_cores: cores,
                capacity_cores,
                ..WorkerStatus::default()
            }],
            ..SiteStatus::default()
        })
    }

    fn profiles(groups: Option<u32>, cores: Option<f32>) -> Profiles {
        let profile = Profile { quota: Quota { groups, cores }, ..Profile::default() };
        Profiles { by_game: [("game".into(), profile)].into(), ..Profiles::default() }
    }

    #[test]
    fn a_full_quota_allows_moves_but_no_new_lease() {
        let sites = [site("here", 1, 0.1), site("there", 1, 0.1)];
        let allowance = &Census::of(&sites).allowances(&profiles(Some(2), None), "here")[0];
        let mut here = Holdings::of("game", sites[0].capacity.workers());
        assert_eq!(check_lease(allowance, here, 0.1, false), Err(OverQuota::Groups(2)));
        assert_eq!(check_lease(allowance, here, 0.1, true), Ok(()));
        here.arriving.groups = 2;
        assert_eq!(check_lease(allowance, here, 0.1, true), Err(OverQuota::Groups(2)));
    }

    #[test]
    fn a_game_over_its_quota_has_less_grace_on_a_full_worker() {
        let start = Instant::now();
        let profiles = profiles(None, Some(0.5));
        for (capacity_cores, cutbacks) in [(2.0, 0), (0.75, 1)] {
            let sites = [site_of_size("site", 1, 1.0, capacity_cores)];
            let mut enforcer = QuotaEnforcer::default();
            assert_eq!(enforcer.cutbacks(start, &profiles, |_| true, &Census::of(&sites)), []);
            assert_eq!(
                enforcer.cutbacks(start + SHORT_GRACE, &profiles, |_| true, &Census::of(&sites)).len(),
                cutbacks
            );
        }
    }

    #[test]
    fn a_game_that_stays_over_its_quota_loses_the_excess_where_it_holds_most() {
        let start = Instant::now();
        let sites = [site("small", 2, 0.25), site("large", 3, 1.0)];
        for (profiles, exists, expected) in [
            (profiles(None, Some(0.75)), true, vec![("large", None, Some(0.5))]),
            (profiles(Some(1), None), true, vec![("large", Some(0), None), ("small", Some(1), None)]),
            (profiles(Some(5), Some(1.25)), true, vec![]),
            (Profiles::default(), false, vec![("large", Some(0), None), ("small", Some(0), None)]),
        ] {
            let mut enforcer = QuotaEnforcer::default();
            let mut at = |now| enforcer.cutbacks(now, &profiles, |_| exists, &Census::of(&sites));
            assert_eq!(at(start), []);
            let cutbacks = at(start + GRACE);
            let kept = cutbacks.iter().flat_map(|(site, cutback)| {
                cutback.keep.iter().map(move |keep| (site.as_str(), keep.groups, keep.cores))
            });
            assert_eq!(kept.collect::<Vec<_>>(), expected);
            assert_eq!(at(start + GRACE + PAUSE / 2), []);
        }
    }
}
