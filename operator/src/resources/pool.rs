//! The `WorkerPool` resource: workers of one kind, and the rules for scaling them.

use std::{collections::BTreeMap, time::Duration};

use fogline_policy::{capacity::ADMISSION_FILL, scaling::ScalingRules};
use fogline_protocol::GroupKind;
use k8s_openapi::{
    api::core::v1::PodSpec,
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::SiteSelector;

pub const DEFAULT_DRAIN_SECONDS: u32 = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum WorkerKind {
    Physics,
    Ai,
    Component,
    Render,
}

impl WorkerKind {
    pub(crate) fn word(self) -> &'static str {
        let kind = match self {
            Self::Physics => GroupKind::Physics,
            Self::Ai => GroupKind::Ai,
            Self::Component => GroupKind::Component,
            Self::Render => GroupKind::Render,
        };
        kind.name()
    }
}

/// Workers of one kind, which the operator scales and places. Of two pools of a kind that allow a site, the older gets it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, CustomResource, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(group = "fogline.dev", version = "v1", kind = "WorkerPool", namespaced, status = "WorkerPoolStatus")]
#[kube(
    shortname = "pool",
    shortname = "pools",
    category = "fogline",
    doc = "Workers of one kind, which the operator scales and places"
)]
#[kube(scale(spec_replicas_path = ".spec.minReplicas", status_replicas_path = ".status.readyReplicas"))]
#[kube(printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.kind"}"#)]
#[kube(printcolumn = r#"{"name":"Desired","type":"integer","jsonPath":".status.desiredReplicas"}"#)]
#[kube(printcolumn = r#"{"name":"Ready","type":"integer","jsonPath":".status.readyReplicas"}"#)]
#[kube(printcolumn = r#"{"name":"Max","type":"integer","jsonPath":".spec.maxReplicas"}"#)]
#[kube(printcolumn = r#"{"name":"Cores","type":"string","jsonPath":".status.load"}"#)]
#[kube(printcolumn = r#"{"name":"Sites","type":"string","jsonPath":".status.placement"}"#)]
#[kube(
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#
)]
#[kube(
    printcolumn = r#"{"name":"Scaling","type":"string","jsonPath":".status.conditions[?(@.type==\"ScalingActive\")].reason"}"#
)]
#[kube(printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#)]
#[schemars(extend("x-kubernetes-validations" = [at_most_max("minReplicas"), at_most_max("minReplicasPerSite"), schedules_within_max()]))]
pub struct WorkerPoolSpec {
    /// What its workers simulate. It cannot be changed.
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "cannot be changed: make another pool"}]))]
    pub kind: WorkerKind,
    /// The cores of one worker, which its pod requests. It admits groups into three quarters of them.
    #[serde(default = "one")]
    #[schemars(range(min = 0.01, max = 256))]
    // Kubernetes rounds a bound down before it compares a whole number with it.
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self > 0.0", "message": "must be at least 0.01"}]))]
    pub cpu_budget: f64,
    /// The fewest workers, over all sites. Those that nobody needs go to the cheapest site. `kubectl scale` sets it.
    #[serde(default)]
    #[schemars(range(max = 100_000))]
    pub min_replicas: u32,
    /// The fewest workers at each site.
    #[serde(default)]
    #[schemars(range(max = 100_000))]
    pub min_replicas_per_site: u32,
    /// The most workers, over all sites. A rollout may add a quarter for a while.
    #[serde(default = "number::<10>")]
    #[schemars(range(max = 100_000))]
    pub max_replicas: u32,
    /// The most that its workers may cost, by each site's `costPerCoreHour`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1_000_000_000))]
    pub max_cost_per_hour: Option<f64>,
    /// The share of the workers' room that is kept free for new groups.
    #[serde(default = "number::<{ ScalingRules::DEFAULT_HEADROOM_PERCENT }>")]
    #[schemars(range(max = 90))]
    pub headroom_percent: u32,
    /// A worker goes when it has not been needed for this long.
    #[serde(default = "number::<{ ScalingRules::DEFAULT_DELAY_SECONDS }>")]
    #[schemars(range(min = 10, max = 86_400))]
    pub scale_down_delay_seconds: u32,
    /// How long groups have to leave an outdated worker, or a site that is drained, before they go back to their games.
    #[serde(default = "number::<DEFAULT_DRAIN_SECONDS>")]
    #[schemars(range(min = 1, max = 86_400))]
    pub drain_timeout_seconds: u32,
    /// Holds its numbers of workers and its template. A worker that is lost is still replaced.
    #[serde(default)]
    pub paused: bool,
    /// Higher minimums for a time, such as a launch. Each has `from` and `until`, as `2027-03-01T16:00:00Z`, and `minReplicas` or `minReplicasPerSite`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub schedules: Vec<Schedule>,
    #[serde(default)]
    pub qos: Qos,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed_sites: Option<SiteSelector>,
    /// Merged into each worker's pod, at every site. Its container is called `worker`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<PodOverlay>,
}

fn at_most_max(field: &str) -> Value {
    json!({ "rule": format!("self.{field} <= self.maxReplicas"), "message": "must not be over maxReplicas", "fieldPath": format!(".{field}") })
}

fn schedules_within_max() -> Value {
    let rule = "!has(self.schedules) || self.schedules.all(s, s.minReplicas <= self.maxReplicas && s.minReplicasPerSite <= self.maxReplicas)";
    json!({ "rule": rule, "message": "must have no minimum over maxReplicas", "fieldPath": ".schedules" })
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "self.from < self.until", "message": "until must be after from"}]))]
pub struct Schedule {
    #[schemars(description = "When its workers are started.")]
    pub from: Time,
    #[schemars(description = "When they may go.")]
    pub until: Time,
    #[serde(default)]
    pub min_replicas: u32,
    #[serde(default)]
    pub min_replicas_per_site: u32,
}

fn one() -> f64 {
    1.0
}

fn number<const N: u32>() -> u32 {
    N
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Qos {
    /// A round trip that is good enough: no dearer site gets workers to better it.
    #[schemars(range(max = 100_000))]
    pub target_rtt_ms: u32,
    /// A site gets another worker when more than this share of steps are late.
    #[schemars(range(max = 100))]
    pub max_late_percent: u32,
}

impl Default for Qos {
    fn default() -> Self {
        Self {
            target_rtt_ms: ScalingRules::DEFAULT_RTT_MS,
            max_late_percent: ScalingRules::DEFAULT_LATE_PERCENT,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PodOverlay {
    #[serde(default)]
    pub metadata: OverlayMetadata,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spec: Option<PodSpec>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OverlayMetadata {
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

impl WorkerPoolSpec {
    pub(crate) fn rules(&self, now: Timestamp) -> ScalingRules {
        let in_force =
            || self.schedules.iter().filter(|schedule| (schedule.from.0..schedule.until.0).contains(&now));
        ScalingRules {
            worker_cores: self.cpu_budget as f32 * ADMISSION_FILL,
            min_workers: in_force().map(|schedule| schedule.min_replicas).fold(self.min_replicas, u32::max),
            max_workers: self.max_replicas,
            min_per_site: in_force()
                .map(|schedule| schedule.min_replicas_per_site)
                .fold(self.min_replicas_per_site, u32::max),
            headroom: self.headroom_percent as f32 / 100.0,
            scale_down_delay: Duration::from_secs(self.scale_down_delay_seconds.into()),
            target_rtt_ms: self.qos.target_rtt_ms as f32,
            max_late: self.qos.max_late_percent as f32 / 100.0,
            max_cost: self.max_cost_per_hour.map(|cost| cost as f32),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PoolSite {
    pub name: String,
    pub desired_replicas: u32,
    /// Those that take groups.
    pub ready_replicas: u32,
    /// Why it has this many.
    pub reason: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkerPoolStatus {
    pub desired_replicas: u32,
    pub ready_replicas: u32,
    /// The sites that have workers, as `hub=2 paris=1`.
    pub placement: String,
    /// The cores that its groups take, and those that its workers admit, as `1.20/3.00`.
    #[serde(default)]
    pub load: String,
    pub sites: Vec<PoolSite>,
    pub conditions: Vec<Condition>,
}
