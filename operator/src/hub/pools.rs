//! Running each pool's scaler on what is known of the sites, and saying what came of it.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_policy::{
    demand::Cohort,
    scaling::{PoolDemand, Scaler, ScalingLimit, ScalingSite, SiteState, SiteTarget},
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Condition, jiff::Timestamp};
use kube::ResourceExt;

use super::{
    bus_state::View,
    prometheus::{MetricsSnapshot, NoMetrics},
    status::{BUS_DOWN, condition},
};
use crate::{
    plan::{PoolPlan, PoolProgress},
    resources::{EdgeSite, PoolSite, WorkerPool, WorkerPoolStatus},
};

/// The start-up time that is assumed until a pod has been timed.
const DEFAULT_STARTUP_S: f32 = 15.0;

/// One pool's part of the plans.
#[derive(Debug)]
pub(super) struct PoolPlacement {
    pub(super) pool: Arc<WorkerPool>,
    targets: Vec<(ScalingSite, SiteTarget)>,
    shortfall: Option<ScalingLimit>,
    /// The sites that this pool allows but an older pool has, each with that pool's name.
    taken: Vec<(String, String)>,
    /// Why there are no figures from Prometheus.
    metrics_error: Option<String>,
}

/// Runs a scaler for each pool.
#[derive(Debug, Default)]
pub(super) struct Planner {
    /// By each pool's uid: its scaler, and the workers that it was last given at each site.
    by_pool: BTreeMap<String, (Scaler, BTreeMap<String, u32>)>,
}

fn progress<'a>(view: &'a View, site: &str, pool: &WorkerPool) -> Option<&'a PoolProgress> {
    view.progress.get(site)?.pools.get(&pool.name_any())
}

fn uid(pool: &WorkerPool) -> String {
    pool.uid().unwrap_or_default()
}

impl Planner {
    fn planned(&self, pool: &WorkerPool, site: &str) -> u32 {
        let recorded = || {
            pool.status.as_ref()?.sites.iter().find(|own| own.name == site).map(|own| own.desired_replicas)
        };
        self.by_pool.get(&uid(pool)).map_or_else(recorded, |(_, last)| last.get(site).copied()).unwrap_or(0)
    }

    /// Describes `site` as `pool` sees it. The hub can never be cut off.
    fn site(
        &self,
        pool: &WorkerPool,
        all: &[Arc<WorkerPool>],
        site: &EdgeSite,
        is_hub: bool,
        view: &View,
        metrics: Option<&MetricsSnapshot>,
    ) -> ScalingSite {
        let name = site.name_any();
        let spec = &site.spec;
        let kind = pool.spec.kind.word();
        let others = all.iter().filter(|other| other.uid() != pool.uid());
        let taken: f64 =
            others.map(|other| f64::from(self.planned(other, &name)) * other.spec.cpu_budget).sum();
        let workers = view.gateways.get(&name).into_iter().flat_map(|status| &status.workers);
        let workers =
            workers.filter(|worker| worker.kind == kind && !worker.draining && !worker.pod.is_empty());
        let progress = progress(view, &name, pool);
        let startup = progress.and_then(|progress| progress.startup_seconds).unwrap_or(DEFAULT_STARTUP_S);
        ScalingSite {
            state: if spec.drained || spec.revoked && !is_hub {
                SiteState::Draining
            } else if !is_hub && !view.is_connected(&name) {
                SiteState::CutOff
            } else if spec.cordoned {
                SiteState::Cordoned
            } else {
                SiteState::Open
            },
            cost: (spec.cost_per_core_hour * pool.spec.cpu_budget) as f32,
            capacity: spec.capacity_cores.map(|cores| ((cores - taken) / pool.spec.cpu_budget + 1e-6) as u32),
            stuck_at: progress.filter(|progress| progress.trouble.is_some()).map(|progress| progress.ready),
            planned: self.planned(pool, &name),
            free_cores: workers.map(|worker| worker.capacity_cores - worker.used_cores).collect(),
            reading: metrics.and_then(|metrics| metrics.readings.get(&(kind.into(), name.clone())).copied()),
            startup: Duration::from_secs_f32(startup.clamp(0.0, 600.0)),
            name,
        }
    }

    /// Plans every pool, the oldest first. `sites` starts with the hub.
    pub(super) fn plan(
        &mut self,
        mut pools: Vec<Arc<WorkerPool>>,
        sites: &[Arc<EdgeSite>],
        view: &View,
        metrics: &Result<Arc<MetricsSnapshot>, NoMetrics>,
    ) -> Vec<PoolPlacement> {
        pools.sort_by_key(|pool| pool.creation_timestamp().map(|time| time.0));
        self.by_pool.retain(|known, _| pools.iter().any(|pool| uid(pool) == *known));
        let mut placed = Vec::<PoolPlacement>::new();
        let snapshot = metrics.as_deref().ok();
        for pool in &pools {
            let kind = pool.spec.kind;
            let mut own = Vec::new();
            let mut taken = Vec::new();
            let is_allowed = |site: &EdgeSite| {
                pool.spec.allowed_sites.as_ref().is_none_or(|allowed| allowed.matches(site))
            };
            for (at, site) in sites.iter().enumerate().filter(|(_, site)| is_allowed(site)) {
                match placed
                    .iter()
                    .find(|older| older.pool.spec.kind == kind && older.target(&site.name_any()).is_some())
                {
                    Some(older) => taken.push((site.name_any(), older.pool.name_any())),
                    None => own.push(self.site(pool, &pools, site, at == 0, view, snapshot)),
                }
            }
            // If an older pool of this kind has a waiting group's best site, the group counts here only if that pool
            // fell short.
            let is_served = |cohort: &Cohort| {
                let first = cohort.sites.iter().find_map(|(site, _)| {
                    if own.iter().any(|own| own.name == *site) {
                        Some(false)
                    } else {
                        placed
                            .iter()
                            .find(|older| older.pool.spec.kind == kind && older.is_open(site))
                            .map(|older| older.shortfall.is_none())
                    }
                });
                cohort.at.is_empty() && first == Some(true)
            };
            let of_kind = |cohorts: &[Cohort]| -> Vec<_> {
                cohorts
                    .iter()
                    .filter(|cohort| cohort.kind == kind.word() && !is_served(cohort))
                    .cloned()
                    .collect()
            };
            let seen = of_kind(snapshot.map_or(&[], |snapshot| &snapshot.cohorts));
            let waiting = of_kind(&view.waiting);
            let (scaler, last) = self.by_pool.entry(uid(pool)).or_default();
            let outcome = scaler.plan(
                Instant::now(),
                &pool.spec.rules(Timestamp::now()),
                &own,
                PoolDemand { seen: &seen, waiting: &waiting },
            );
            let mut targets: Vec<_> = own.into_iter().zip(outcome.targets).collect();
            for (site, target) in &mut targets {
                if pool.spec.paused && site.state != SiteState::Draining {
                    *target = SiteTarget {
                        workers: site.planned,
                        reason: "the pool is paused".into(),
                        is_spilling: false,
                    };
                }
            }
            *last = targets.iter().map(|(site, target)| (site.name.clone(), target.workers)).collect();
            placed.push(PoolPlacement {
                pool: pool.clone(),
                targets,
                shortfall: outcome.shortfall,
                taken,
                metrics_error: metrics.as_ref().err().map(NoMetrics::to_string),
            });
        }
        placed
    }
}

pub(super) fn plan_for(site: &str, pools: &[PoolPlacement]) -> BTreeMap<String, PoolPlan> {
    let pool_plan = |placed: &PoolPlacement| {
        let target = placed.target(site)?;
        let spec = &placed.pool.spec;
        let plan = PoolPlan {
            kind: spec.kind,
            cpu_budget: spec.cpu_budget,
            replicas: target.workers,
            is_spilling: target.is_spilling,
            is_paused: spec.paused,
            drain_timeout_seconds: spec.drain_timeout_seconds,
            template: spec.template.clone(),
        };
        Some((placed.pool.name_any(), plan))
    };
    pools.iter().filter_map(pool_plan).collect()
}

impl PoolPlacement {
    fn target(&self, name: &str) -> Option<&SiteTarget> {
        self.targets.iter().find(|(site, _)| site.name == name).map(|(_, target)| target)
    }

    fn is_open(&self, name: &str) -> bool {
        self.targets.iter().any(|(site, _)| site.name == name && site.state == SiteState::Open)
    }

    fn readiness(&self, view: &View) -> Condition {
        let not = |reason, message: String| condition("Ready", false, reason, &message);
        if view.is_bus_down {
            return not("BusDown", BUS_DOWN.into());
        }
        let mut troubles = self.targets.iter().filter_map(|(ScalingSite { name, state, .. }, target)| {
            let progress = progress(view, name, &self.pool).cloned().unwrap_or_default();
            let canary_failure = progress
                .canary_failure
                .map(|why| format!("the new template has failed, and the last good one stays in use: {why}"));
            Some(match progress.trouble.or(canary_failure) {
                _ if *state == SiteState::CutOff && target.workers > 0 => {
                    (0, not("SiteCutOff", format!("{name} is cut off, and keeps to its last plan")))
                }
                Some(trouble) => {
                    (0, not("PodsStuck", format!("at {name}, {}", fogline_protocol::one_line(&trouble))))
                }
                None if progress.outdated > 0 => (1, not("Updating", format!("{name} has outdated workers"))),
                None if progress.ready < target.workers => {
                    (2, not("Starting", format!("workers are starting at {name}")))
                }
                None => return None,
            })
        });
        match (troubles.by_ref().min_by_key(|(rank, _)| *rank), self.taken.first()) {
            (Some((_, trouble)), _) => trouble,
            (None, Some((site, pool))) if self.targets.is_empty() => {
                not("NoSites", format!("{site} has the older pool {pool} of this kind"))
            }
            (None, None) if self.targets.is_empty() => not("NoSites", "allowedSites matches no site".into()),
            (None, _) => condition("Ready", true, "Ready", "every site has the workers that it should"),
        }
    }

    fn scaling_condition(&self, view: &View) -> Condition {
        let lacks_metrics = |site: &&ScalingSite| {
            site.reading.is_none() && matches!(site.state, SiteState::Open | SiteState::Cordoned)
        };
        let without_metrics: Vec<_> = self
            .targets
            .iter()
            .map(|(site, _)| site)
            .filter(lacks_metrics)
            .map(|site| site.name.as_str())
            .collect();
        let held = |reason, cause: String| {
            condition(
                "ScalingActive",
                false,
                reason,
                &format!("{cause}. Replicas are held, and grow only for groups that are turned down"),
            )
        };
        match &self.metrics_error {
            _ if self.pool.spec.paused => condition(
                "ScalingActive",
                false,
                "Paused",
                "its numbers of workers and its template are held",
            ),
            _ if view.is_bus_down => condition("ScalingActive", false, "BusDown", BUS_DOWN),
            Some(cause) => held("PrometheusUnavailable", format!("Prometheus cannot be used: {cause}")),
            None if !without_metrics.is_empty() => held(
                "NoMetrics",
                format!(
                    "Prometheus's figures for {} are missing, stale or not numbers",
                    without_metrics.join(", ")
                ),
            ),
            None => condition("ScalingActive", true, "Active", "Prometheus has fresh figures for every site"),
        }
    }

    pub(super) fn status(&self, view: &View) -> WorkerPoolStatus {
        let own = self.targets.iter().map(|(ScalingSite { name, .. }, target)| PoolSite {
            name: name.clone(),
            desired_replicas: target.workers,
            ready_replicas: progress(view, name, &self.pool)
                .map_or(0, |progress| progress.ready.min(1 << 16)),
            reason: target.reason.clone(),
        });
        let taken = self.taken.iter().map(|(name, pool)| PoolSite {
            name: name.clone(),
            reason: format!("the older pool {pool} has this site"),
            ..PoolSite::default()
        });
        let sites: Vec<_> = own.chain(taken).collect();
        let used = sites.iter().filter(|site| site.desired_replicas > 0);
        let limited = match &self.shortfall {
            Some(limit) => {
                condition("ScalingLimited", true, "DemandUnmet", &format!("groups are waiting, and {limit}"))
            }
            None => condition(
                "ScalingLimited",
                false,
                "WithinLimits",
                "no limit is keeping a group from a worker",
            ),
        };
        let statuses = self.targets.iter().filter_map(|(site, _)| view.gateways.get(&site.name));
        let workers = statuses
            .flat_map(|status| &status.workers)
            .filter(|worker| worker.kind == self.pool.spec.kind.word());
        let (used_cores, capacity_cores) = workers.fold((0.0, 0.0), |(used, capacity), worker| {
            (used + worker.used_cores, capacity + worker.capacity_cores)
        });
        WorkerPoolStatus {
            load: format!("{used_cores:.2}/{capacity_cores:.2}"),
            desired_replicas: sites.iter().map(|site| site.desired_replicas).sum(),
            ready_replicas: sites.iter().map(|site| site.ready_replicas).sum(),
            placement: used
                .map(|site| format!("{}={}", site.name, site.desired_replicas))
                .collect::<Vec<_>>()
                .join(" "),
            conditions: vec![self.readiness(view), self.scaling_condition(view), limited],
            sites,
        }
    }
}
