//! The groups that have a worker or want one, summed by where they are and where they could be.

use std::{
    hash::BuildHasher,
    time::{Duration, Instant},
};

use fogline_protocol::{GroupKind, bus::Demand};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// How long demand counts. A waiting game asks at least every 2 s, and a group on a worker is reviewed every 3 s.
const UNMET_TTL: Duration = Duration::from_secs(3);
const MET_TTL: Duration = Duration::from_secs(7);
const MAX_GROUPS: usize = 1 << 20;
/// A decision engine names three sites, a cloud and the group's own.
const MAX_RANKED: usize = 5;
/// Among many sites, or with games that invent their round trips, nearly every group has a ranking of its own. When
/// there are more cohorts than this, the smaller ones are merged by shortening their rankings.
const MAX_COHORTS: usize = 2_000;

/// Groups of one kind that run at the same site, and rank the same sites in the same order.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Cohort {
    pub kind: String,
    /// The site where the groups run. It is empty if they have found no worker.
    pub at: String,
    /// The sites, best first, each with its mean round trip in milliseconds. Any before `at` are clearly better than
    /// it.
    pub sites: Vec<(String, f32)>,
    pub groups: f32,
    pub cores: f32,
    /// The mean of their games' FPS over its target.
    pub fps_ratio: f32,
}

/// A site's index in the tracker's list of names.
type SiteId = u32;

/// What the groups of a cohort have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Ranking {
    kind: GroupKind,
    at: Option<SiteId>,
    sites: [Option<SiteId>; MAX_RANKED],
}

/// The figures of some groups, added up.
#[derive(Debug, Clone, Copy, Default)]
struct Totals {
    groups: f32,
    cores: f32,
    fps_ratio: f32,
    /// For each site of the ranking.
    rtt_ms: [f32; MAX_RANKED],
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.groups += other.groups;
        self.cores += other.cores;
        self.fps_ratio += other.fps_ratio;
        for (sum, rtt_ms) in self.rtt_ms.iter_mut().zip(other.rtt_ms) {
            *sum += rtt_ms;
        }
    }
}

/// Cuts a ranking down to `length` sites: the groups' own, and the best of the others.
fn shorten(ranking: Ranking, totals: Totals, length: usize) -> (Ranking, Totals) {
    let mut short = Ranking { sites: [None; MAX_RANKED], ..ranking };
    let mut short_totals = Totals { rtt_ms: [0.0; MAX_RANKED], ..totals };
    let has_own = ranking.at.is_some() && ranking.sites.contains(&ranking.at);
    let mut others_left = length - usize::from(has_own);
    let mut kept = 0;
    for (site, rtt_ms) in ranking.sites.into_iter().zip(totals.rtt_ms).filter(|(site, _)| site.is_some()) {
        if site != ranking.at {
            let Some(left) = others_left.checked_sub(1) else { continue };
            others_left = left;
        }
        short.sites[kept] = site;
        short_totals.rtt_ms[kept] = rtt_ms;
        kept += 1;
    }
    (short, short_totals)
}

/// If there are too many cohorts, keeps the `spared` biggest as they are, and shortens the others' rankings to `length`.
fn merge_small(cohorts: &mut FxHashMap<Ranking, Totals>, spared: usize, length: usize) {
    if cohorts.len() <= MAX_COHORTS {
        return;
    }
    let mut all: Vec<_> = std::mem::take(cohorts).into_iter().collect();
    all.select_nth_unstable_by(spared, |(_, a), (_, b)| b.cores.total_cmp(&a.cores));
    for (index, (ranking, totals)) in all.into_iter().enumerate() {
        let (ranking, totals) =
            if index < spared { (ranking, totals) } else { shorten(ranking, totals, length) };
        *cohorts.entry(ranking).or_default() += totals;
    }
}

#[derive(Debug)]
struct Tracked {
    ranking: Ranking,
    totals: Totals,
    expiry: Instant,
    /// When it was first seen with no worker, if it has had none since.
    waiting_since: Option<Instant>,
}

/// The latest demand of each group, whichever decision engine it came from.
#[derive(Debug, Default)]
pub struct DemandTracker {
    /// By a hash of the session and the group.
    by_group: FxHashMap<u64, Tracked>,
    site_names: Vec<String>,
    site_ids: FxHashMap<String, SiteId>,
}

impl DemandTracker {
    fn site_id(&mut self, name: String) -> SiteId {
        *self.site_ids.entry(name).or_insert_with_key(|name| {
            self.site_names.push(name.clone());
            self.site_names.len() as SiteId - 1
        })
    }

    /// Returns how long the group has waited, if it has a worker now and had none before. A group of an unknown kind is
    /// ignored, since no pool could serve it.
    pub fn record(&mut self, now: Instant, demand: Demand) -> Option<Duration> {
        let Demand { session, group, kind, cores, at, sites, fps_ratio } = demand;
        let kind = GroupKind::from_name(&kind)?;
        let at = (!at.is_empty()).then(|| self.site_id(at));
        let mut ranking = Ranking { kind, at, sites: [None; MAX_RANKED] };
        let mut totals = Totals { groups: 1.0, cores, fps_ratio, ..Totals::default() };
        for (index, reach) in sites.into_iter().take(MAX_RANKED).enumerate() {
            ranking.sites[index] = Some(self.site_id(reach.site));
            totals.rtt_ms[index] = reach.rtt_ms;
        }
        let key = FxBuildHasher.hash_one((session, group));
        let last = self.by_group.get(&key).filter(|last| now < last.expiry);
        let since = last.map_or(Some(now), |last| last.waiting_since);
        let (ttl, waiting_since, wait) = match at {
            None => (UNMET_TTL, since.or(Some(now)), None),
            Some(_) => (MET_TTL, None, since.map(|since| now - since)),
        };
        if self.by_group.len() < MAX_GROUPS || self.by_group.contains_key(&key) {
            self.by_group.insert(key, Tracked { ranking, totals, expiry: now + ttl, waiting_since });
        }
        wait
    }

    /// Every group is in one cohort, and there are at most about 2,000 of them.
    pub fn cohorts(&mut self, now: Instant) -> Vec<Cohort> {
        self.by_group.retain(|_, tracked| now < tracked.expiry);
        let mut sums = FxHashMap::<Ranking, Totals>::default();
        for tracked in self.by_group.values() {
            *sums.entry(tracked.ranking).or_default() += tracked.totals;
        }
        merge_small(&mut sums, MAX_COHORTS / 8, 2);
        merge_small(&mut sums, MAX_COHORTS * 3 / 4, 1);

        let name = |site: SiteId| self.site_names[site as usize].clone();
        let cohort = |(Ranking { kind, at, sites }, totals): (Ranking, Totals)| Cohort {
            kind: kind.into(),
            at: at.map(name).unwrap_or_default(),
            sites: (sites.into_iter().flatten().zip(totals.rtt_ms))
                .map(|(site, rtt_ms)| (name(site), rtt_ms / totals.groups))
                .collect(),
            groups: totals.groups,
            cores: totals.cores,
            fps_ratio: totals.fps_ratio / totals.groups,
        };
        let mut cohorts: Vec<_> = sums.into_iter().map(cohort).collect();
        cohorts.sort_unstable_by(|a, b| a.labels().cmp(b.labels()));
        cohorts
    }
}

impl Cohort {
    fn labels(&self) -> impl Iterator<Item = &String> {
        [&self.kind, &self.at].into_iter().chain(self.sites.iter().map(|(site, _)| site))
    }
}

#[cfg(test)]
mod tests {
    use fogline_protocol::bus::demand::ReachableSite;

    use super::*;

    fn demand(session: &str, at: &str, rtt_ms: f32) -> Demand {
        let session = session.into();
        let at = at.into();
        let sites = vec![ReachableSite { site: "hub".into(), rtt_ms }];
        Demand { session, at, sites, kind: "physics".into(), cores: 0.25, ..Demand::default() }
    }

    #[test]
    fn a_group_counts_once_where_it_was_last_seen_until_it_is_forgotten() {
        let mut tracker = DemandTracker::default();
        let start = Instant::now();
        for (session, at, rtt_ms) in
            [("a", "", 10.0), ("a", "", 20.0), ("b", "", 40.0), ("c", "", 9.0), ("c", "hub", 9.0)]
        {
            tracker.record(start, demand(session, at, rtt_ms));
        }
        let mut after = |seconds| -> Vec<_> {
            let cohorts = tracker.cohorts(start + Duration::from_secs(seconds)).into_iter();
            cohorts.map(|cohort| (cohort.at, cohort.cores, cohort.sites[0].1)).collect()
        };
        assert_eq!(after(2), [(String::new(), 0.5, 30.0), ("hub".into(), 0.25, 9.0)]);
        assert_eq!(after(4), [("hub".into(), 0.25, 9.0)]);
        assert_eq!(after(8), []);
    }

    #[test]
    fn small_cohorts_are_merged_and_no_group_is_lost() {
        let mut tracker = DemandTracker::default();
        let now = Instant::now();
        let mut random = fastrand::Rng::with_seed(1);
        let mut record = |session: usize, at: &str, ranked: [u32; 4]| {
            let sites =
                ranked.map(|site| ReachableSite { site: site.to_string(), rtt_ms: site as f32 }).into();
            tracker.record(now, Demand { sites, ..demand(&session.to_string(), at, 0.0) });
        };
        for session in 0..50_000 {
            let ranked = [0, 50, 100, 150].map(|first| first + random.u32(..50));
            record(session, &if session % 5 == 0 { String::new() } else { ranked[2].to_string() }, ranked);
        }
        for session in 50_000..50_100 {
            record(session, "4", [1, 2, 3, 4]);
        }
        let cohorts = tracker.cohorts(now);
        assert!(cohorts.len() <= MAX_COHORTS, "{}", cohorts.len());
        let (waiting, running): (Vec<_>, Vec<_>) = cohorts.iter().partition(|cohort| cohort.at.is_empty());
        let groups = |cohorts: &[&Cohort]| cohorts.iter().map(|cohort| cohort.groups).sum::<f32>();
        assert_eq!([groups(&waiting), groups(&running)], [10_000.0, 40_100.0]);
        assert!(waiting.iter().all(|cohort| cohort.sites[0].1 < 50.0), "a group has lost its best site");
        assert!(running.iter().all(|cohort| cohort.sites.iter().any(|(site, _)| *site == cohort.at)));
        assert!(
            cohorts.iter().flat_map(|cohort| &cohort.sites).all(|(site, rtt_ms)| *site == rtt_ms.to_string())
        );
        assert!(running.iter().any(|cohort| cohort.groups == 100.0 && cohort.sites.len() == 4));
    }

    #[test]
    fn a_wait_runs_from_a_groups_first_refusal_to_its_worker() {
        let mut tracker = DemandTracker::default();
        let start = Instant::now();
        for (second, at, wait) in [
            (0, "hub", Some(0)),
            (1, "paris", None),
            (2, "", None),
            (4, "", None),
            (6, "hub", Some(4)),
            (7, "", None),
            // It gave up asking in between.
            (20, "hub", Some(0)),
        ] {
            let waited = tracker.record(start + Duration::from_secs(second), demand("a", at, 9.0));
            assert_eq!(waited, wait.map(Duration::from_secs), "at {second} s");
        }
    }
}
