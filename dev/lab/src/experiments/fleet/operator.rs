//! The hub's operator without Kubernetes: it hears what the real one does, and runs the real scaler for one pool.

use std::{convert::Infallible, sync::Arc, time::Duration};

use fogline_platform::{Bus, BusError, now};
use fogline_policy::{
    TtlMap,
    demand::DemandTracker,
    scaling::{PoolDemand, Scaler, ScalingRules, ScalingSite, SiteState, fleet::FleetGoal},
};
use fogline_protocol::{
    bus::{Demands, SiteStatus},
    subjects,
};
use parking_lot::Mutex;

use super::{
    Size,
    day::FIRST_SHARE,
    geography::{Geography, site_name},
    player::{GROUP_CORES, NEEDY_SHARE},
    scrape::Scrape,
    site::{STARTUP, WORKER_CORES},
};

/// The real operator steps about this often while groups are being turned down.
const STEP_PERIOD: Duration = Duration::from_millis(250);
const DRAIN_LIMIT: Duration = Duration::from_secs(60);

/// What the hub has planned for each site.
pub(super) type Goals = Arc<Mutex<Vec<FleetGoal>>>;

#[derive(Debug)]
pub(super) struct Operator {
    rules: ScalingRules,
    goals: Goals,
    unread_scrape: Mutex<Option<String>>,
}

impl Operator {
    /// Each site starts with the workers that its first players will need.
    pub(super) fn new(geography: &Geography, size: Size) -> Self {
        let rules = ScalingRules::with_defaults(WORKER_CORES, 100_000);
        let cores = size.sessions as f32 * FIRST_SHARE * NEEDY_SHARE * GROUP_CORES;
        let goal = |site| FleetGoal {
            workers: (cores * geography.share_of_players(site) / WORKER_CORES / (1.0 - rules.headroom)).ceil()
                as u32,
            is_spilling: false,
            drain_limit: DRAIN_LIMIT,
        };
        let goals = Mutex::new((0..geography.sites()).map(goal).collect()).into();
        Self { rules, goals, unread_scrape: Mutex::default() }
    }

    pub(super) fn goals(&self) -> Goals {
        self.goals.clone()
    }

    pub(super) fn on_scrape(&self, text: String) {
        *self.unread_scrape.lock() = Some(text);
    }

    pub(super) async fn run(&self, bus: &Bus) -> Result<Infallible, BusError> {
        let mut site_statuses = bus.subscribe(&subjects::site_status("*"), 4_096).await?;
        let mut asked = bus.subscribe(subjects::DEMAND_ASKED, 1_024).await?;
        let mut statuses = TtlMap::default();
        let mut demand = DemandTracker::default();
        let mut scrape = Scrape::default();
        let mut scaler = Scaler::default();
        let mut steps = tokio::time::interval(STEP_PERIOD);
        loop {
            tokio::select! {
                status = site_statuses.next_site_status() => {
                    let name = status.site.as_ref().map(|site| site.name.clone()).unwrap_or_default();
                    statuses.insert(now(), name, status);
                }
                (Demands { demands }, _) = asked.next() => {
                    for one in demands {
                        demand.record(now(), one);
                    }
                }
                _ = steps.tick() => {
                    if let Some(text) = self.unread_scrape.lock().take() {
                        scrape = Scrape::parse(&text);
                    }
                    self.plan(&mut scaler, &statuses, &scrape, &mut demand);
                }
            }
        }
    }

    fn plan(
        &self,
        scaler: &mut Scaler,
        statuses: &TtlMap<SiteStatus>,
        scrape: &Scrape,
        demand: &mut DemandTracker,
    ) {
        let mut goals = self.goals.lock();
        let describe = |(site, goal): (usize, &FleetGoal)| {
            let name = site_name(site);
            let status = statuses.get(now(), &name);
            let workers =
                status.into_iter().flat_map(|status| &status.workers).filter(|worker| !worker.draining);
            ScalingSite {
                state: if status.is_some() { SiteState::Open } else { SiteState::CutOff },
                planned: goal.workers,
                free_cores: workers.map(|worker| worker.capacity_cores - worker.used_cores).collect(),
                reading: scrape.readings.get(&name).copied(),
                startup: STARTUP,
                name,
                ..ScalingSite::default()
            }
        };
        let sites: Vec<_> = goals.iter().enumerate().map(describe).collect();
        let mut waiting = demand.cohorts(now());
        waiting.retain(|cohort| cohort.at.is_empty());
        let outcome =
            scaler.plan(now(), &self.rules, &sites, PoolDemand { seen: &scrape.cohorts, waiting: &waiting });
        for (goal, target) in goals.iter_mut().zip(outcome.targets) {
            goal.workers = target.workers;
            goal.is_spilling = target.is_spilling;
        }
    }
}
