//! A worker's pod: what it is made from, and what its status means.

use fogline_protocol::Name;
use k8s_openapi::{
    DeepMerge,
    api::core::v1::{Pod, PodCondition, PodSpec},
    jiff::Timestamp,
};
use kube::{ResourceExt, api::ObjectMeta};
use serde_json::json;

use super::disruption::{BUSY, DO_NOT_DISRUPT};
use crate::{
    Install,
    cluster::{COMPONENT, Entries, digest},
    plan::PoolPlan,
};

pub(super) const POOL: &str = "fogline.dev/pool";
pub(super) const REVISION: &str = "fogline.dev/revision";
/// The annotation that says when a pod was retired, in Unix seconds.
pub(super) const RETIRED_AT: &str = "fogline.dev/retired-at";
/// A pod that is not ready in this time is replaced.
const STARTUP_LIMIT_S: i64 = 600;
const STUCK_REASONS: [&str; 7] = [
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImageInspectError",
    "ImagePullBackOff",
    "InvalidImageName",
];

pub(super) fn labels(install: &Install, pool: &str) -> Entries {
    let own = [(COMPONENT, "worker"), (POOL, pool)].map(|(key, value)| (key.into(), value.into()));
    install.settings.labels.clone().into_iter().chain(own).collect()
}

/// Builds a worker's pod from the chart's template, then the pool's settings, then the pool's overlay. Lists merge as
/// they do in `kubectl patch`.
pub(super) fn desired_pod(install: &Install, site: &Name, pool: &str, plan: &PoolPlan) -> Pod {
    let base = install.settings.worker.clone();
    let mut metadata = base.metadata.unwrap_or_default();
    let mut spec = base.spec.unwrap_or_default();
    let own = json!({ "containers": [{
        "name": "worker",
        "args": [format!("{}-worker", plan.kind.word()), format!("--site={site}"), format!("--cpu-budget={}", plan.cpu_budget)],
        "resources": { "requests": { "cpu": format!("{:.0}m", plan.cpu_budget * 1e3) } },
    }] });
    spec.merge_from(serde_json::from_value::<PodSpec>(own).expect("it is a pod's spec"));
    let overlay = plan.template.clone().unwrap_or_default();
    if let Some(overlay_spec) = overlay.spec {
        spec.merge_from(overlay_spec);
    }
    metadata
        .labels
        .get_or_insert_default()
        .extend(overlay.metadata.labels.into_iter().chain(labels(install, pool)));
    metadata.annotations.get_or_insert_default().extend(overlay.metadata.annotations);
    let revision = digest(&json!([metadata, spec]).to_string());
    metadata.labels.get_or_insert_default().insert(REVISION.into(), revision);
    let generate_name = Some(install.settings.name_of(&format!("{pool}-")));
    let owner_references = Some(vec![install.release_owner.clone()]);
    Pod {
        metadata: ObjectMeta { generate_name, owner_references, ..metadata },
        spec: Some(spec),
        status: None,
    }
}

/// A pod to create that is like one which runs.
pub(super) fn copy_of(running: &Pod) -> Pod {
    let ObjectMeta { generate_name, labels, annotations, owner_references, .. } = running.metadata.clone();
    let metadata =
        ObjectMeta { generate_name, labels, annotations, owner_references, ..ObjectMeta::default() };
    let spec =
        running.spec.clone().map(|spec| PodSpec { node_name: None, ephemeral_containers: None, ..spec });
    let mut copy = Pod { metadata, spec, status: None };
    copy.labels_mut().remove(BUSY);
    copy.annotations_mut().retain(|key, _| ![RETIRED_AT, DO_NOT_DISRUPT].contains(&key.as_str()));
    copy
}

pub(super) fn seconds_since(then: Timestamp) -> i64 {
    Timestamp::now().as_second() - then.as_second()
}

pub(super) fn restarts(pod: &Pod) -> i32 {
    let containers = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    containers.map(|container| container.restart_count).sum()
}

fn condition<'a>(pod: &'a Pod, kind: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind)
}

pub(super) fn ready_since(pod: &Pod) -> Option<Timestamp> {
    Some(condition(pod, "Ready").filter(|ready| ready.status == "True")?.last_transition_time.as_ref()?.0)
}

fn has_ended(pod: &Pod) -> bool {
    matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Failed" | "Succeeded"))
}

/// Whether a pod has ended, or has been unready on its node for so long that it may do better on another.
pub(super) fn is_dead(pod: &Pod) -> bool {
    let unready = condition(pod, "Ready").filter(|ready| ready.status != "True");
    let since = unready.and_then(|unready| unready.last_transition_time.as_ref());
    has_ended(pod) || since.is_some_and(|since| seconds_since(since.0) > STARTUP_LIMIT_S)
}

pub(super) fn why_rejected(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref().filter(|_| has_ended(pod))?;
    Some(format!("a pod has failed: {}", status.message.as_ref().or(status.reason.as_ref())?))
}

/// How long a pod took to be ready. `None` if it is not ready, or became so too late for that to be its start-up.
pub(super) fn startup_seconds(pod: &Pod) -> Option<f32> {
    let seconds = ready_since(pod)?.as_second() - pod.creation_timestamp()?.0.as_second();
    (seconds <= STARTUP_LIMIT_S).then_some(seconds.max(1) as f32)
}

/// Why a pod is not going to be ready soon.
pub(super) fn trouble(pod: &Pod) -> Option<String> {
    let name = pod.name_any();
    if let Some(unscheduled) = condition(pod, "PodScheduled").filter(|scheduled| scheduled.status == "False")
    {
        return Some(format!(
            "{name} is Pending: {}",
            unscheduled.message.as_deref().unwrap_or("no node will take it")
        ));
    }
    let containers = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    let mut waits =
        containers.filter_map(|container| container.state.as_ref()?.waiting.as_ref()?.reason.as_deref());
    waits.find(|reason| STUCK_REASONS.contains(reason)).map(|reason| format!("{name} is in {reason}"))
}

pub(super) fn why_refused(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => format!("a pod was refused: {}", status.message),
        error => format!("a pod could not be created: {error}"),
    }
}
