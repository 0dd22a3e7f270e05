//! Brings one site's worker pods to its plan.
//!
//! Workers are bare pods, since a ReplicaSet would not let the operator choose which one goes, nor wait until it is
//! empty.

mod disruption;
mod pods;
mod rollout;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use fogline_platform::{Bus, unix_ms};
use fogline_policy::{
    TtlMap,
    scaling::fleet::{self, FleetActions, FleetGoal, FleetMember, WorkerLoad},
};
use fogline_protocol::{
    Name,
    bus::{Retirements, WorkerStatus},
    subjects,
};
use futures_util::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use pods::{POOL, RETIRED_AT};
use rollout::{Rollouts, revision};
use serde_json::Value;

use crate::{
    bus_cache::BusCache,
    cluster::Cluster,
    plan::{Plan, PoolPlan, PoolProgress, Progress},
    resources::DEFAULT_DRAIN_SECONDS,
};

/// The most pods that one step creates, marks, retires or deletes, each. The rest wait for later steps, so that a pool
/// of thousands does not hold up the operator's other work.
const MAX_WRITES: usize = 32;
const MAX_RECONCILE_GAP: Duration = Duration::from_secs(5);
const REFUSAL_BACKOFF: Duration = Duration::from_secs(5);

/// For how long one pod's worker has sent no status.
#[derive(Debug)]
struct Silence {
    /// When a status last arrived, or when the bus was last down.
    since: Instant,
    was_ever_heard: bool,
}

/// The worker pods of this operator's own site.
#[derive(Debug)]
pub(crate) struct Fleet {
    bus: Bus,
    site: Name,
    workers: BusCache<TtlMap<WorkerStatus>>,
    /// The silence of each pod, by its name.
    silences: BTreeMap<String, Silence>,
    /// By revision: when the API server or a node last refused a pod, and why.
    refusals: BTreeMap<String, (Instant, String)>,
    startups: BTreeMap<String, f32>,
    rollouts: Rollouts,
    cordons: disruption::Cordons,
    last_reconciled: Option<Instant>,
}

impl Fleet {
    pub(crate) async fn new(bus: Bus, site: Name) -> Result<Self> {
        let mut workers = BusCache::<TtlMap<_>>::default();
        workers.listen(
            bus.subscribe(&subjects::worker_status(&site), 4_096).await?,
            |mut statuses, worker_statuses| async move {
                let (status, _) = statuses.next::<WorkerStatus>().await;
                worker_statuses.lock().insert(Instant::now(), status.pod.clone(), status);
                statuses
            },
        );
        Ok(Self {
            bus,
            site,
            workers,
            silences: BTreeMap::new(),
            refusals: BTreeMap::new(),
            startups: BTreeMap::new(),
            rollouts: Rollouts::default(),
            cordons: disruption::Cordons::default(),
            last_reconciled: None,
        })
    }

    pub(crate) async fn reconcile(&mut self, cluster: &Cluster, plan: &Plan) -> Progress {
        // After a gap, as when another replica has led, the recorded silences are out of date.
        if self.last_reconciled.replace(Instant::now()).is_some_and(|last| last.elapsed() > MAX_RECONCILE_GAP)
        {
            self.silences.clear();
        }
        let all = cluster.pods_of("worker");
        self.cordons.update(cluster, &all);
        self.rollouts.load(cluster);
        let mut pools = BTreeMap::new();
        let names = all.iter().filter_map(|pod| pod.labels().get(POOL)).chain(plan.pools.keys());
        for name in names.collect::<BTreeSet<_>>() {
            let pods: Vec<_> =
                all.iter().filter(|pod| pod.labels().get(POOL) == Some(name)).cloned().collect();
            pools.insert(name.clone(), self.reconcile_pool(cluster, name, plan.pools.get(name), &pods).await);
        }
        self.silences.retain(|name, _| cluster.pods.get(name).is_some());
        self.startups.retain(|name, _| pools.contains_key(name));
        let retired =
            cluster.pods_of("worker").into_iter().filter(|pod| pod.annotations().contains_key(RETIRED_AT));
        let retirements = Retirements { pods: retired.map(|pod| pod.name_any()).collect() };
        self.bus.publish(&subjects::retirements(&self.site), &retirements);
        self.rollouts.store(cluster, |pool| plan.pools.contains_key(pool)).await;
        disruption::reconcile_budgets(cluster, plan).await;
        Progress {
            generation: plan.generation,
            hears_hub: true,
            version: env!("CARGO_PKG_VERSION").into(),
            pools,
        }
    }

    /// Describes each pod. None is marked as current yet.
    fn members(&mut self, pods: &[Arc<Pod>]) -> Vec<FleetMember> {
        let worker_statuses = self.workers.state.lock();
        let load = |status: &WorkerStatus| WorkerLoad {
            groups: status.leases,
            used_cores: status.used_cores,
            free_cores: status.capacity_cores - status.used_cores,
            largest_cores: status.largest_cores,
            is_draining: status.draining,
        };
        let loads: BTreeMap<_, _> =
            worker_statuses.fresh(Instant::now()).map(|status| (&status.pod, load(status))).collect();
        for pod in pods {
            let silence = self
                .silences
                .entry(pod.name_any())
                .or_insert(Silence { since: Instant::now(), was_ever_heard: false });
            let is_heard = loads.contains_key(&pod.name_any());
            silence.was_ever_heard |= is_heard;
            if is_heard || !self.bus.is_connected() {
                silence.since = Instant::now();
            }
        }
        let member = |pod: &Arc<Pod>| FleetMember {
            silent_for: self.silences[&pod.name_any()].since.elapsed(),
            was_ever_heard: self.silences[&pod.name_any()].was_ever_heard,
            name: pod.name_any(),
            is_current: false,
            is_ready: pods::ready_since(pod).is_some(),
            is_dead: pods::is_dead(pod),
            // A pod that someone has marked by hand, with no valid time, is retired too.
            retired_for: pod.annotations().get(RETIRED_AT).map(|at| {
                Duration::from_millis(unix_ms())
                    .saturating_sub(Duration::from_secs(at.parse().unwrap_or(u64::MAX)))
            }),
            load: loads.get(&pod.name_any()).copied(),
        };
        pods.iter().map(member).collect()
    }

    /// A pool with no `plan` has been removed from this site.
    async fn reconcile_pool(
        &mut self,
        cluster: &Cluster,
        name: &str,
        plan: Option<&PoolPlan>,
        pods: &[Arc<Pod>],
    ) -> PoolProgress {
        let goal = FleetGoal {
            workers: plan.map_or(0, |plan| plan.replicas),
            is_spilling: plan.is_none_or(|plan| plan.is_spilling),
            drain_limit: Duration::from_secs(
                plan.map_or(DEFAULT_DRAIN_SECONDS, |plan| plan.drain_timeout_seconds).into(),
            ),
        };
        let mut members = self.members(pods);
        disruption::mark(cluster, pods, &members).await;
        let desired = plan.map(|plan| pods::desired_pod(&cluster.install, &self.site, name, plan));
        // `usual` is what the pool grows and heals by, and `canary` is what it is trying.
        let (usual, canary) =
            match desired.as_ref().and_then(|desired| self.rollouts.judge(name, desired, pods, &members)) {
                Some(good) if plan.is_some_and(|plan| plan.is_paused) => (Some(good), None),
                Some(good) if goal.workers > 0 => (Some(good), desired),
                _ => (desired, None),
            };
        let is_made_from = |pod: &Pod, template: &Option<Pod>| {
            template.as_ref().is_some_and(|it| revision(it) == revision(pod))
        };
        let (mut canaries, mut others) = (Vec::new(), Vec::new());
        for (pod, member) in pods.iter().zip(&mut members) {
            let cordoned_for = self.cordons.elapsed(&member.name);
            member.is_current =
                cordoned_for.is_none() && (is_made_from(pod, &usual) || is_made_from(pod, &canary));
            member.is_dead |= cordoned_for.is_some_and(|time| time >= goal.drain_limit);
            if is_made_from(pod, &canary) { &mut canaries } else { &mut others }.push(member.clone());
        }
        let (actions, needs_canary) = match canary {
            Some(_) => {
                fleet::reconcile_trial(&others, &canaries, self.rollouts.failure(name).is_some(), goal)
            }
            None => (fleet::reconcile(&others, goal), false),
        };

        let unheard = pods.iter().zip(&members).filter(|(_, member)| !member.was_ever_heard);
        for (pod, _) in unheard {
            let refusal = revision(pod).zip(pods::why_rejected(pod));
            self.refusals.extend(refusal.map(|(revision, why)| (revision.clone(), (Instant::now(), why))));
        }
        let mut trouble = None;
        if let Some(usual) = &usual {
            let refusal = self.create(cluster, name, usual, actions.create).await;
            let mut of_usual = pods.iter().filter(|pod| revision(pod) == revision(usual));
            trouble = of_usual.find_map(|pod| pods::trouble(pod)).or(refusal);
        }
        if let Some(canary) = &canary
            && let Some(refusal) = self.create(cluster, name, canary, needs_canary.into()).await
        {
            self.rollouts.fail(name, canary, refusal);
        }
        retire_and_delete(cluster, &actions).await;

        let newest =
            pods.iter().filter_map(|pod| Some((pod.creation_timestamp()?, pods::startup_seconds(pod)?)));
        self.startups
            .extend(newest.max_by_key(|(created, _)| created.0).map(|(_, seconds)| (name.into(), seconds)));
        let count = |is_counted: fn(&FleetMember) -> bool| {
            members.iter().filter(|member| is_counted(member)).count() as u32
        };
        PoolProgress {
            pods: count(|_| true),
            ready: count(|member| member.is_ready && member.retired_for.is_none()),
            outdated: if canary.is_some() { others.len() as u32 } else { count(|member| !member.is_current) },
            startup_seconds: self.startups.get(name).copied(),
            trouble,
            canary_failure: canary.and(self.rollouts.failure(name).cloned()),
        }
    }

    /// Creates pods, unless one like them has just been refused. Returns why the last were refused, if they were.
    async fn create(&mut self, cluster: &Cluster, pool: &str, pod: &Pod, count: usize) -> Option<String> {
        let revision = revision(pod)?;
        self.refusals.retain(|_, (then, _)| then.elapsed() < REFUSAL_BACKOFF);
        if count > 0 && !self.refusals.contains_key(revision) {
            let count = count.min(MAX_WRITES);
            let created: kube::Result<Vec<()>> =
                join_all((0..count).map(|_| cluster.pods.create(pod))).await.into_iter().collect();
            match &created {
                Ok(_) => tracing::info!(pool, count, revision, "created pods"),
                Err(error) => {
                    _ = self.refusals.insert(revision.clone(), (Instant::now(), pods::why_refused(error)))
                }
            }
            cluster.log_error(format_args!("create a pod of {pool}"), created);
        }
        self.refusals.get(revision).map(|(_, why)| why.clone())
    }
}

async fn retire_and_delete(cluster: &Cluster, actions: &FleetActions) {
    let now = Value::from((unix_ms() / 1_000).to_string());
    for (pods, value, verb) in
        [(&actions.retire, now, "retiring"), (&actions.reinstate, Value::Null, "keeping")]
    {
        let value = &value;
        let annotations = pods.iter().take(MAX_WRITES).map(|pod| async move {
            tracing::info!(pod, "{verb} a worker");
            cluster
                .log_error("annotate a worker", cluster.pods.annotate(pod, RETIRED_AT, value.clone()).await);
        });
        join_all(annotations).await;
    }
    let deletions = actions.delete.iter().take(MAX_WRITES).map(|pod| async move {
        tracing::info!(pod, "deleting a worker");
        cluster.log_error("delete a worker", cluster.pods.delete(pod).await);
    });
    join_all(deletions).await;
}
