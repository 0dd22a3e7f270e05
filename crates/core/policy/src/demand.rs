//! The groups that have a worker or want one, summed by where they are and where they could be.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use fogline_protocol::bus::Demand;
use rustc_hash::FxHashMap;

/// How long demand counts. A waiting game asks at least every 2 s, and a group on a worker is reviewed every 3 s.
const UNMET_TTL: Duration = Duration::from_secs(3);
const MET_TTL: Duration = Duration::from_secs(7);
const MAX_GROUPS: usize = 1 << 20;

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

#[derive(Debug)]
struct Tracked {
    demand: Demand,
    expiry: Instant,
    /// When it was first seen with no worker, if it has had none since.
    waiting_since: Option<Instant>,
}

/// The latest demand of each group, whichever decision engine it came from.
#[derive(Debug, Default)]
pub struct DemandTracker {
    /// By session and group.
    by_group: FxHashMap<(String, String), Tracked>,
}

impl DemandTracker {
    /// Returns how long the group has waited, if it has a worker now and had none before.
    pub fn record(&mut self, now: Instant, mut demand: Demand) -> Option<Duration> {
        let key = (std::mem::take(&mut demand.session), std::mem::take(&mut demand.group));
        let last = self.by_group.get(&key).filter(|last| now < last.expiry);
        let since = last.map_or(Some(now), |last| last.waiting_since);
        let (ttl, waiting_since, wait) = if demand.at.is_empty() {
            (UNMET_TTL, since.or(Some(now)), None)
        } else {
            (MET_TTL, None, since.map(|since| now - since))
        };
        if self.by_group.len() < MAX_GROUPS || self.by_group.contains_key(&key) {
            self.by_group.insert(key, Tracked { demand, expiry: now + ttl, waiting_since });
        }
        wait
    }

    pub fn cohorts(&mut self, now: Instant) -> Vec<Cohort> {
        self.by_group.retain(|_, tracked| now < tracked.expiry);
        let mut cohorts = BTreeMap::new();
        for tracked in self.by_group.values() {
            let Demand { kind, at, sites, cores, fps_ratio, .. } = &tracked.demand;
            let names: Vec<_> = sites.iter().map(|reach| &reach.site).collect();
            let sum = cohorts.entry((kind, at, names)).or_insert_with(|| Cohort {
                kind: kind.clone(),
                at: at.clone(),
                sites: sites.iter().map(|reach| (reach.site.clone(), 0.0)).collect(),
                ..Cohort::default()
            });
            sum.groups += 1.0;
            sum.cores += cores;
            sum.fps_ratio += (fps_ratio - sum.fps_ratio) / sum.groups;
            for ((_, mean), reach) in sum.sites.iter_mut().zip(sites) {
                *mean += (reach.rtt_ms - *mean) / sum.groups;
            }
        }
        cohorts.into_values().collect()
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
        Demand { session, at, sites, cores: 0.25, ..Demand::default() }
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
