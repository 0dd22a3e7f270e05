//! A pool's workers, as they are given out to sites within its limits.

use super::{ScalingOutcome, ScalingRules, ScalingSite, SiteState, SiteTarget};

/// Why a site gets no more workers.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ScalingLimit {
    #[error("the pool is at its maxReplicas of {0}")]
    Workers(u32),
    #[error("the pool is at its maxCostPerHour of {0}")]
    Cost(f32),
    #[error("{0} is at its capacity")]
    Capacity(String),
    #[error("{0} cannot start the pods that it has")]
    Stuck(String),
    #[error("{0} takes no more workers")]
    Closed(String),
    #[error("groups of {0:.2} cores are too big for a worker: raise cpuBudget")]
    Size(f32),
}

#[derive(Debug)]
pub(super) struct Allocation<'a> {
    pub(super) rules: &'a ScalingRules,
    pub(super) sites: &'a [ScalingSite],
    targets: Vec<SiteTarget>,
    /// The limit that each site has run into.
    limits: Vec<Option<ScalingLimit>>,
    shortfall: Option<ScalingLimit>,
}

impl<'a> Allocation<'a> {
    pub(super) fn new(rules: &'a ScalingRules, sites: &'a [ScalingSite]) -> Self {
        let targets = sites.iter().map(|site| {
            let is_spilling = site.state == SiteState::Draining;
            let reason = if is_spilling { "the site is being emptied" } else { "nobody needs a worker here" };
            SiteTarget { workers: 0, reason: reason.into(), is_spilling }
        });
        Self { rules, sites, targets: targets.collect(), limits: vec![None; sites.len()], shortfall: None }
    }

    pub(super) fn workers(&self, at: usize) -> u32 {
        self.targets[at].workers
    }

    pub(super) fn total(&self) -> u32 {
        self.targets.iter().map(|target| target.workers).sum()
    }

    pub(super) fn open(&self, name: &str) -> Option<usize> {
        self.sites.iter().position(|site| site.name == name && site.state == SiteState::Open)
    }

    /// The most workers that a site could have now, and what sets that.
    fn ceiling(&self, at: usize) -> (u32, ScalingLimit) {
        let site = &self.sites[at];
        let own = self.workers(at);
        let name = || self.sites[at].name.clone();
        let spent: f32 =
            self.targets.iter().zip(self.sites).map(|(to, site)| to.workers as f32 * site.cost).sum();
        let affordable = |most: f32| own.saturating_add(((most - spent) / site.cost + 1e-3) as u32);
        let others = [
            self.rules
                .max_cost
                .filter(|_| site.cost > 0.0)
                .map(|most| (affordable(most), ScalingLimit::Cost(most))),
            site.capacity.map(|most| (most, ScalingLimit::Capacity(name()))),
            // The pod that waits is kept, since it is what makes a cluster add a node.
            site.stuck_at.map(|_| (site.planned, ScalingLimit::Stuck(name()))),
            match site.state {
                SiteState::Open => None,
                SiteState::Draining => Some((0, ScalingLimit::Closed(name()))),
                SiteState::Cordoned | SiteState::CutOff => Some((site.planned, ScalingLimit::Closed(name()))),
            },
        ];
        let pool = (
            own + self.rules.max_workers.saturating_sub(self.total()),
            ScalingLimit::Workers(self.rules.max_workers),
        );
        others.into_iter().flatten().fold(pool, |least, other| if other.0 < least.0 { other } else { least })
    }

    /// The most workers that could be running at a site, which leaves out pods that cannot start.
    pub(super) fn max_running(&self, at: usize) -> (u32, ScalingLimit) {
        let (ceiling, limit) = self.ceiling(at);
        match self.sites[at].stuck_at {
            Some(running) if running < ceiling => (running, ScalingLimit::Stuck(self.sites[at].name.clone())),
            _ => (ceiling, limit),
        }
    }

    /// Raises a site to `workers`, or as near as it may go. Returns whether it got them all.
    pub(super) fn raise_to(&mut self, at: usize, workers: u32, why: impl FnOnce() -> String) -> bool {
        let (ceiling, limit) = self.ceiling(at);
        if workers.min(ceiling) > self.workers(at) {
            self.targets[at].workers = workers.min(ceiling);
            self.targets[at].reason = why();
        }
        let is_met = workers <= self.workers(at);
        if !is_met && self.sites[at].state != SiteState::Draining {
            self.limits[at].get_or_insert(limit);
        }
        is_met
    }

    pub(super) fn explain(&mut self, at: usize, reason: &str) {
        self.targets[at].reason = reason.into();
    }

    pub(super) fn spill(&mut self, at: usize) {
        self.targets[at].is_spilling = true;
    }

    pub(super) fn fall_short(&mut self, limit: ScalingLimit) {
        self.shortfall.get_or_insert(limit);
    }

    pub(super) fn finish(mut self) -> ScalingOutcome {
        for (target, limit) in self.targets.iter_mut().zip(self.limits) {
            target.reason = match limit {
                Some(limit) if target.workers == 0 => format!("it should have workers, but {limit}"),
                Some(limit) => format!("{}; it should have more, but {limit}", target.reason),
                None => continue,
            };
        }
        ScalingOutcome { targets: self.targets, shortfall: self.shortfall }
    }
}
