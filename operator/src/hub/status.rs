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
    mirror::{Mirror, Object},
    resources::{EdgeSite, EdgeSiteStatus, Game, GameStatus, PoolSite, WorkerPool, WorkerPoolStatus},
};

/// A status in which only a figure has moved is written this often.
const CALM: Duration = Duration::from_secs(10);
/// Conditions with these reasons are a fault. Any other change is normal.
const WARNINGS: [&str; 11] = [
    "BadKeys",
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

/// A reason, and a note.
type Happening = (String, String);

/// Gives each condition its generation and the time of its last change. Returns those that are news.
fn settle(new: &mut [Condition], old: &[Condition], generation: Option<i64>) -> (Vec<Happening>, bool) {
    let (mut happenings, mut has_changed) = (Vec::<Happening>::new(), false);
    for condition in new {
        condition.observed_generation = generation;
        let old = old.iter().find(|old| old.type_ == condition.type_);
        if let Some(old) = old.filter(|old| old.status == condition.status) {
            condition.last_transition_time = old.last_transition_time.clone();
        }
        let is_same = old.is_some_and(|old| old.reason == condition.reason);
        has_changed |= !is_same || old.is_some_and(|old| old.observed_generation != generation);
        let is_news = !is_same && (old.is_some() || WARNINGS.contains(&condition.reason.as_str()));
        if is_news && happenings.iter().all(|(reason, _)| *reason != condition.reason) {
            happenings.push((condition.reason.clone(), condition.message.clone()));
        }
    }
    (happenings, has_changed)
}

pub(super) struct Herald {
    recorder: Recorder,
    /// By uid, for those that have been written lately.
    written: HashMap<Option<String>, Instant>,
}

impl fmt::Debug for Herald {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Herald")
    }
}

impl Herald {
    pub(super) fn new(client: Client, replica: String) -> Self {
        let reporter = Reporter { controller: "fogline-operator".into(), instance: Some(replica) };
        Self { recorder: Recorder::new(client, reporter), written: HashMap::new() }
    }

    async fn tell<K: Object, S: Serialize + PartialEq>(
        &mut self,
        (cluster, mirror, object): (&Cluster, &Mirror<K>, &K),
        (old, new): (&S, &S),
        (happenings, is_urgent): (Vec<Happening>, bool),
    ) {
        self.written.retain(|_, then| then.elapsed() < CALM);
        if old == new || !is_urgent && self.written.contains_key(&object.uid()) {
            return;
        }
        let (kind, name) = (K::kind(&()), object.name_any());
        self.written.insert(object.uid(), Instant::now());
        if cluster
            .complain(
                format_args!("write the status of the {kind} {name}"),
                mirror.apply_status(&name, new).await,
            )
            .is_none()
        {
            return;
        }
        for (reason, note) in happenings {
            tracing::info!(%kind, name, reason, "{note}");
            let type_ =
                if WARNINGS.contains(&reason.as_str()) { EventType::Warning } else { EventType::Normal };
            // The recorder folds events with one action and reason into a series, which keeps only the first note.
            let (action, note) = (
                format!("Reconcile-{}", crate::cluster::digest(&note)),
                Some(note.chars().take(MAX_NOTE_CHARS).collect()),
            );
            let event = Event { type_, reason, note, action, secondary: None };
            cluster.complain("record an event", self.recorder.publish(&event, &object.object_ref(&())).await);
        }
    }

    pub(super) async fn tell_pool(
        &mut self,
        cluster: &Cluster,
        mirror: &Mirror<WorkerPool>,
        pool: &WorkerPool,
        mut new: WorkerPoolStatus,
    ) {
        let old = pool.status.clone().unwrap_or_default();
        let (mut happenings, has_changed) =
            settle(&mut new.conditions, &old.conditions, pool.metadata.generation);
        // Each scale-up passes through these.
        let was_starting = old.conditions.first().is_some_and(|ready| ready.reason == "Starting");
        happenings.retain(|(reason, _)| reason != "Starting" && !(was_starting && reason == "Ready"));
        for PoolSite { name, desired_replicas: now, reason, .. } in &new.sites {
            let before =
                old.sites.iter().find(|site| site.name == *name).map_or(0, |site| site.desired_replicas);
            let direction = if *now > before { "ScaledUp" } else { "ScaledDown" };
            happenings.extend(
                (*now != before)
                    .then(|| (direction.into(), format!("{name} from {before} to {now}: {reason}"))),
            );
        }
        let is_urgent =
            has_changed || (&old.placement, old.ready_replicas) != (&new.placement, new.ready_replicas);
        self.tell((cluster, mirror, pool), (&old, &new), (happenings, is_urgent)).await;
    }

    pub(super) async fn tell_site(
        &mut self,
        cluster: &Cluster,
        mirror: &Mirror<EdgeSite>,
        site: &EdgeSite,
        mut new: EdgeSiteStatus,
    ) {
        let old = site.status.clone().unwrap_or_default();
        let (mut happenings, has_changed) =
            settle(&mut new.conditions, &old.conditions, site.metadata.generation);
        happenings.retain(|(reason, _)| reason != "NotDrained");
        let is_urgent = has_changed || (&old.join_secret, old.workers) != (&new.join_secret, new.workers);
        self.tell((cluster, mirror, site), (&old, &new), (happenings, is_urgent)).await;
    }

    pub(super) async fn tell_game(
        &mut self,
        cluster: &Cluster,
        mirror: &Mirror<Game>,
        game: &Game,
        mut new: GameStatus,
    ) {
        let old = game.status.clone().unwrap_or_default();
        let news = settle(&mut new.conditions, &old.conditions, game.metadata.generation);
        self.tell((cluster, mirror, game), (&old, &new), news).await;
    }
}
