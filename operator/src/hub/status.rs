//! Writing the resources' status, and an event for each change that matters.

use std::{
    collections::HashMap,
    fmt,
    time::{Duration, Instant},
};

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use kube::{
    Client, ResourceExt,
    runtime::events::{Event, EventType, Recorder, Reporter},
};
use serde::Serialize;

use crate::{
    cluster::Cluster,
    reflector::{Object, Reflector},
    resources::{EdgeSite, EdgeSiteStatus, Game, GameStatus, PoolSite, WorkerPool, WorkerPoolStatus},
};

/// A status in which only a figure has moved is written this often.
const MIN_WRITE_INTERVAL: Duration = Duration::from_secs(10);
/// Conditions with these reasons are a fault. Any other change is normal.
const WARNINGS: [&str; 13] = [
    "AtQuota",
    "BadKeys",
    "BusDown",
    "CutOff",
    "DemandUnmet",
    "NoGateway",
    "NoHubAddress",
    "NoMetrics",
    "NoPublicAddress",
    "NoSites",
    "PodsStuck",
    "PrometheusUnavailable",
    "SiteCutOff",
];
const MAX_NOTE_CHARS: usize = 250;

pub(super) fn condition(kind: &str, is_so: bool, reason: &str, message: &str) -> Condition {
    Condition {
        type_: kind.into(),
        status: if is_so { "True" } else { "False" }.into(),
        reason: reason.into(),
        message: message.into(),
        last_transition_time: Time(Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()),
        observed_generation: None,
    }
}

/// The message of whatever depends on NATS, while that is down.
pub(super) const BUS_DOWN: &str = "the hub's NATS cannot be reached, so no group gets help. Sessions are still made and renewed, and groups at edges run on";

/// A Kubernetes event's reason and note.
type StatusEvent = (String, String);

/// Gives each condition its generation and the time of its last change. Returns the events to record, and whether any
/// condition has changed.
fn stamp_conditions(
    new: &mut [Condition],
    old: &[Condition],
    generation: Option<i64>,
) -> (Vec<StatusEvent>, bool) {
    let mut events = Vec::<StatusEvent>::new();
    let mut has_changed = false;
    for condition in new {
        condition.observed_generation = generation;
        let old = old.iter().find(|old| old.type_ == condition.type_);
        if let Some(old) = old.filter(|old| old.status == condition.status) {
            condition.last_transition_time = old.last_transition_time.clone();
        }
        let is_same = old.is_some_and(|old| old.reason == condition.reason);
        has_changed |= !is_same || old.is_some_and(|old| old.observed_generation != generation);
        let is_new = !is_same && (old.is_some() || WARNINGS.contains(&condition.reason.as_str()));
        if is_new && events.iter().all(|(reason, _)| *reason != condition.reason) {
            events.push((condition.reason.clone(), condition.message.clone()));
        }
    }
    (events, has_changed)
}

pub(super) struct StatusWriter {
    recorder: Recorder,
    /// When each object's status was written, by uid, for those that have been written lately.
    written: HashMap<Option<String>, Instant>,
}

impl fmt::Debug for StatusWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("StatusWriter")
    }
}

impl StatusWriter {
    pub(super) fn new(client: Client, replica: String) -> Self {
        let reporter = Reporter { controller: "fogline-operator".into(), instance: Some(replica) };
        Self { recorder: Recorder::new(client, reporter), written: HashMap::new() }
    }

    async fn write<K: Object, S: Serialize + PartialEq>(
        &mut self,
        cluster: &Cluster,
        reflector: &Reflector<K>,
        object: &K,
        (old, new): (&S, &S),
        events: Vec<StatusEvent>,
        is_urgent: bool,
    ) {
        self.written.retain(|_, then| then.elapsed() < MIN_WRITE_INTERVAL);
        if old == new || !is_urgent && self.written.contains_key(&object.uid()) {
            return;
        }
        let kind = K::kind(&());
        let name = object.name_any();
        self.written.insert(object.uid(), Instant::now());
        if cluster
            .log_error(
                format_args!("write the status of the {kind} {name}"),
                reflector.apply_status(&name, new).await,
            )
            .is_none()
        {
            return;
        }
        for (reason, note) in events {
            tracing::info!(%kind, name, reason, "{note}");
            let type_ =
                if WARNINGS.contains(&reason.as_str()) { EventType::Warning } else { EventType::Normal };
            // The recorder folds events with one action and reason into a series, which keeps only the first note.
            let action = format!("Reconcile-{}", crate::cluster::digest(&note));
            let note = Some(note.chars().take(MAX_NOTE_CHARS).collect());
            let event = Event { type_, reason, note, action, secondary: None };
            cluster
                .log_error("record an event", self.recorder.publish(&event, &object.object_ref(&())).await);
        }
    }

    pub(super) async fn write_pool(
        &mut self,
        cluster: &Cluster,
        reflector: &Reflector<WorkerPool>,
        pool: &WorkerPool,
        mut new: WorkerPoolStatus,
    ) {
        let old = pool.status.clone().unwrap_or_default();
        let (mut events, has_changed) =
            stamp_conditions(&mut new.conditions, &old.conditions, pool.metadata.generation);
        // Every scale-up passes through Starting and back to Ready, so neither is worth an event.
        let was_starting = old.conditions.first().is_some_and(|ready| ready.reason == "Starting");
        events.retain(|(reason, _)| reason != "Starting" && !(was_starting && reason == "Ready"));
        for PoolSite { name, desired_replicas: now, reason, .. } in &new.sites {
            let before =
                old.sites.iter().find(|site| site.name == *name).map_or(0, |site| site.desired_replicas);
            let direction = if *now > before { "ScaledUp" } else { "ScaledDown" };
            if *now != before {
                events.push((direction.into(), format!("{name} from {before} to {now}: {reason}")));
            }
        }
        let is_urgent =
            has_changed || (&old.placement, old.ready_replicas) != (&new.placement, new.ready_replicas);
        self.write(cluster, reflector, pool, (&old, &new), events, is_urgent).await;
    }

    pub(super) async fn write_site(
        &mut self,
        cluster: &Cluster,
        reflector: &Reflector<EdgeSite>,
        site: &EdgeSite,
        mut new: EdgeSiteStatus,
    ) {
        let old = site.status.clone().unwrap_or_default();
        let (mut events, has_changed) =
            stamp_conditions(&mut new.conditions, &old.conditions, site.metadata.generation);
        events.retain(|(reason, _)| reason != "NotDrained");
        let is_urgent = has_changed || (&old.join_secret, old.workers) != (&new.join_secret, new.workers);
        self.write(cluster, reflector, site, (&old, &new), events, is_urgent).await;
    }

    pub(super) async fn write_game(
        &mut self,
        cluster: &Cluster,
        reflector: &Reflector<Game>,
        game: &Game,
        mut new: GameStatus,
    ) {
        let old = game.status.clone().unwrap_or_default();
        let (events, has_changed) =
            stamp_conditions(&mut new.conditions, &old.conditions, game.metadata.generation);
        self.write(cluster, reflector, game, (&old, &new), events, has_changed).await;
    }
}
