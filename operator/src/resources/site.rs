//! The `EdgeSite` resource: a cluster that may run workers.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A cluster that may run workers. The one with the hub's name stands for the hub, and has no credential.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, CustomResource, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[kube(group = "fogline.dev", version = "v1", kind = "EdgeSite", namespaced, status = "EdgeSiteStatus")]
#[kube(shortname = "site", shortname = "sites", category = "fogline", doc = "A cluster that may run workers")]
#[kube(
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#
)]
#[kube(printcolumn = r#"{"name":"Workers","type":"integer","jsonPath":".status.workers"}"#)]
#[kube(printcolumn = r#"{"name":"Capacity","type":"number","jsonPath":".spec.capacityCores"}"#)]
#[kube(printcolumn = r#"{"name":"Cost","type":"number","jsonPath":".spec.costPerCoreHour"}"#)]
#[kube(printcolumn = r#"{"name":"Address","type":"string","jsonPath":".status.address"}"#)]
#[kube(printcolumn = r#"{"name":"Version","type":"string","jsonPath":".status.version"}"#)]
#[kube(printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#)]
#[kube(validation = Rule::new("!(self.metadata.name in ['none', 'peers']) && !self.metadata.name.startsWith('peer-')").message("metadata.name must not be none or peers, or start with peer-"))]
pub struct EdgeSiteSpec {
    /// The most cores that its workers' budgets may add up to, over all pools.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1_000_000))]
    pub capacity_cores: Option<f64>,
    /// What a core costs there, in any unit that all sites share.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub cost_per_core_hour: f64,
    /// It gets no more groups or workers. Those that it has stay.
    pub cordoned: bool,
    /// It is cordoned, its groups move to other sites, and its workers go.
    pub drained: bool,
    /// Its credential stops working. To unset this gives it a new one.
    pub revoked: bool,
}

impl Default for EdgeSiteSpec {
    fn default() -> Self {
        Self {
            capacity_cores: None,
            cost_per_core_hour: 1.0,
            cordoned: false,
            drained: false,
            revoked: false,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EdgeSiteStatus {
    /// The Secret whose `token` joins a cluster as this site.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub join_secret: Option<String>,
    /// Its worker pods, of all pools.
    pub workers: u32,
    /// Where games reach its gateway.
    pub address: String,
    /// Of its operator.
    pub version: String,
    /// The latest plan that the hub has made for it, and the one that it follows.
    pub plan_generation: u32,
    pub applied_generation: u32,
    pub conditions: Vec<Condition>,
}
