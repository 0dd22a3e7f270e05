//! How many workers a pool should have at each site, and which of them should come and go.
//!
//! A [`Scaler`] gives out a pool's workers in order of need, so that a limit cuts what matters least. [`fleet`] then
//! brings one site's pods to the number that it was given. The operator and `fogline-lab autoscale` are shells round
//! these.

mod allocation;
pub mod fleet;
mod load_history;
mod needs;

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use allocation::Allocation;
pub use allocation::ScalingLimit;
use load_history::LoadHistory;
use needs::SiteLoad;

use crate::demand::Cohort;

/// What a pool's owner has asked for.
#[derive(Debug, Clone, PartialEq)]
pub struct ScalingRules {
    /// The cores that one worker admits groups into.
    pub worker_cores: f32,
    /// The fewest and the most workers, over all sites.
    pub min_workers: u32,
    pub max_workers: u32,
    pub min_per_site: u32,
    /// The share of the workers' capacity that is kept free.
    pub headroom: f32,
    /// A worker goes when it has not been needed for this long.
    pub scale_down_delay: Duration,
    /// A round trip that is good enough. No dearer site gets workers to better it.
    pub target_rtt_ms: f32,
    /// The share of steps that may be late.
    pub max_late: f32,
    pub max_cost: Option<f32>,
}

impl ScalingRules {
    pub const DEFAULT_HEADROOM_PERCENT: u32 = 19;
    pub const DEFAULT_DELAY_SECONDS: u32 = 60;
    pub const DEFAULT_RTT_MS: u32 = 30;
    pub const DEFAULT_LATE_PERCENT: u32 = 5;

    pub fn with_defaults(worker_cores: f32, max_workers: u32) -> Self {
        Self {
            worker_cores,
            min_workers: 0,
            max_workers,
            min_per_site: 0,
            headroom: Self::DEFAULT_HEADROOM_PERCENT as f32 / 100.0,
            scale_down_delay: Duration::from_secs(Self::DEFAULT_DELAY_SECONDS.into()),
            target_rtt_ms: Self::DEFAULT_RTT_MS as f32,
            max_late: Self::DEFAULT_LATE_PERCENT as f32 / 100.0,
            max_cost: None,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SiteState {
    #[default]
    Open,
    /// The site gets no more workers or groups.
    Cordoned,
    /// The site's groups are to leave.
    Draining,
    /// The hub cannot reach the site, which keeps to its last plan.
    CutOff,
}

/// What Prometheus says of a pool's workers at one site.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct SiteReading {
    pub used_cores: f32,
    pub groups: f32,
    /// The share of steps that are late.
    pub late: f32,
}

/// A site, as one pool sees it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ScalingSite {
    pub name: String,
    pub state: SiteState,
    /// The cost of one worker.
    pub cost: f32,
    /// The most workers that its capacity leaves to this pool.
    pub capacity: Option<u32>,
    /// How many workers run, if the cluster cannot start the rest.
    pub stuck_at: Option<u32>,
    /// The workers of its last plan.
    pub planned: u32,
    /// The cores that are free on each worker that takes groups, as they say themselves.
    pub free_cores: Vec<f32>,
    /// `None` if Prometheus's figures are missing, stale or not numbers.
    pub reading: Option<SiteReading>,
    pub startup: Duration,
}

/// What players want of one kind of worker.
#[derive(Debug, Clone, Copy, Default)]
pub struct PoolDemand<'a> {
    /// The cohorts that Prometheus reports, which are as old as its readings.
    pub seen: &'a [Cohort],
    /// The cohorts that have found no worker, straight from the decision engines.
    pub waiting: &'a [Cohort],
}

#[derive(Debug, Clone, PartialEq)]
pub struct SiteTarget {
    pub workers: u32,
    pub reason: String,
    /// The site's groups do not all fit, so some must go to other sites.
    pub is_spilling: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ScalingOutcome {
    /// A target for each site, in the order of the sites.
    pub targets: Vec<SiteTarget>,
    /// What has kept a group from a worker.
    pub shortfall: Option<ScalingLimit>,
}

/// Plans one pool's workers, and remembers its recent load at each site.
#[derive(Debug, Default)]
pub struct Scaler {
    histories: BTreeMap<String, LoadHistory>,
}

impl Scaler {
    /// Decides how many workers each site gets. Of sites that are equally good, the earlier gets the worker.
    pub fn plan(
        &mut self,
        now: Instant,
        rules: &ScalingRules,
        sites: &[ScalingSite],
        pool_demand: PoolDemand<'_>,
    ) -> ScalingOutcome {
        self.histories.retain(|name, _| sites.iter().any(|site| site.name == *name));
        let mut allocation = Allocation::new(rules, sites);
        let mut loads: Vec<_> = sites.iter().map(SiteLoad::of).collect();
        needs::cover_current_load(&mut allocation, &loads);
        needs::cover_waiting_groups(&mut allocation, pool_demand.waiting);
        needs::cover_relocations(&mut allocation, &mut loads, pool_demand.seen);
        for (at, (site, load)) in sites.iter().zip(&loads).enumerate() {
            let history = self
                .histories
                .entry(site.name.clone())
                .or_insert_with(|| LoadHistory::new(now, site.planned));
            let rise = history.rise(now, site.reading.map(|reading| reading.used_cores), site.startup);
            if let Some(load) = load {
                needs::add_headroom(&mut allocation, at, load, rise);
            }
        }
        needs::apply_minimums(&mut allocation);
        for (at, site) in sites.iter().enumerate() {
            let Some(history) = self.histories.get_mut(&site.name) else { continue };
            let lately = history.most_needed(now, allocation.workers(at), rules.scale_down_delay);
            let delay = rules.scale_down_delay.as_secs();
            allocation
                .raise_to(at, lately.min(site.planned), || format!("they were needed in the last {delay} s"));
        }
        allocation.finish()
    }
}
