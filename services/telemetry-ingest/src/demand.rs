//! Demand: where groups run, which sites they would prefer, and how long they wait for a worker. Each replica that listens
//! exports them all.

use std::{collections::BTreeMap, time::Instant};

use fogline_platform::{DynamicGaugeVec, Metrics};
use fogline_policy::demand::DemandTracker;
use fogline_protocol::{GroupKind, bus::Demands};
use prometheus::Histogram;

const WAIT_SECONDS: &[f64] = &[0.1, 1.0, 2.5, 5.0, 10.0, 20.0, 40.0, 80.0, 160.0, 320.0];

#[derive(Debug)]
pub(crate) struct DemandMetrics {
    tracker: DemandTracker,
    cohorts: DynamicGaugeVec<3, 3>,
    round_trips: DynamicGaugeVec<4, 1>,
    waits: Histogram,
}

impl DemandMetrics {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let cohorts = [
            ("demand_groups", "Groups that run `at` a site, or found `none`, and rank `sites` in this order"),
            ("demand_cores", "Cores that those groups take on a worker"),
            ("demand_fps_ratio", "The mean FPS of their games, over its target"),
        ];
        let round_trips = [("demand_rtt_seconds", "Their mean round trip to each `site` of those")];
        let waits = "How long groups asked for a worker before they were given one";
        Self {
            waits: metrics.histogram("demand_wait_seconds", waits, WAIT_SECONDS),
            tracker: DemandTracker::default(),
            cohorts: DynamicGaugeVec::new(metrics, ["kind", "at", "sites"], cohorts),
            round_trips: DynamicGaugeVec::new(metrics, ["kind", "at", "sites", "site"], round_trips),
        }
    }

    pub(crate) fn on_asked(&mut self, now: Instant, Demands { demands }: Demands) {
        for demand in demands.into_iter().filter(|demand| !demand.session.is_empty()) {
            if let Some(wait) = self.tracker.record(now, demand) {
                self.waits.observe(wait.as_secs_f64());
            }
        }
    }

    /// A group that is first seen in a review had its worker already, so its wait is not known.
    pub(crate) fn on_reviewed(&mut self, now: Instant, Demands { demands }: Demands) {
        for demand in demands.into_iter().filter(|demand| !demand.session.is_empty()) {
            self.tracker.record(now, demand);
        }
    }

    pub(crate) fn export(&mut self, now: Instant) {
        let mut cohorts = BTreeMap::new();
        let mut round_trips = BTreeMap::new();
        // An empty cohort is always exported, so that each of these metrics exists from the start.
        for kind in GroupKind::HOSTED {
            cohorts.insert([kind.name(), "none", ""].map(String::from), [0.0; 3]);
            round_trips.insert([kind.name(), "none", "", ""].map(String::from), [0.0]);
        }
        for cohort in self.tracker.cohorts(now) {
            let sites = cohort.sites.iter().map(|(site, _)| site.as_str()).collect::<Vec<_>>().join(",");
            let at = if cohort.at.is_empty() { "none".into() } else { cohort.at };
            for (site, rtt_ms) in cohort.sites {
                round_trips.insert([cohort.kind.clone(), at.clone(), sites.clone(), site], [rtt_ms / 1e3]);
            }
            cohorts.insert([cohort.kind, at, sites], [cohort.groups, cohort.cores, cohort.fps_ratio]);
        }
        self.cohorts.set(cohorts);
        self.round_trips.set(round_trips);
    }
}
