//! The plan that the hub sends a site, and the progress that the site sends back. Both are JSON, and ignore unknown
//! fields, so a hub and an edge may be a release apart.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use serde::{Deserialize, Serialize};

use crate::{
    cluster::Cluster,
    resources::{PodOverlay, WorkerKind},
};

/// The entry of the ConfigMap that a site keeps its plan in. Another format will get another name.
const STORED_AS: &str = "plan-v1.json";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PoolPlan {
    pub(crate) kind: WorkerKind,
    pub(crate) cpu_budget: f64,
    pub(crate) replicas: u32,
    pub(crate) is_spilling: bool,
    /// The site keeps to its last good template.
    #[serde(default)]
    pub(crate) is_paused: bool,
    pub(crate) drain_timeout_seconds: u32,
    pub(crate) template: Option<PodOverlay>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Plan {
    /// The plan's number. A site never goes back to an earlier one.
    pub(crate) generation: u32,
    pub(crate) pools: BTreeMap<String, PoolPlan>,
    /// The public keys that verify the hub's tokens.
    pub(crate) public_keys: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PoolProgress {
    pub(crate) pods: u32,
    /// How many pods are ready and take groups.
    pub(crate) ready: u32,
    pub(crate) outdated: u32,
    /// How long a pod has lately taken to be ready.
    pub(crate) startup_seconds: Option<f32>,
    /// Why pods cannot start.
    pub(crate) trouble: Option<String>,
    /// Why the new template is not being rolled out. The pool can still grow.
    pub(crate) canary_failure: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Progress {
    /// The generation of the plan that the site follows.
    pub(crate) generation: u32,
    /// Whether plans are reaching the site. A link can fail in one direction.
    pub(crate) hears_hub: bool,
    pub(crate) version: String,
    pub(crate) pools: BTreeMap<String, PoolProgress>,
}

impl Plan {
    pub(crate) fn load(cluster: &Cluster) -> Option<Self> {
        let stored = cluster.config_maps.get(&cluster.settings().name_of("plan"))?;
        cluster.log_error("read the stored plan", serde_json::from_str(stored.data.as_ref()?.get(STORED_AS)?))
    }

    /// Stores the plan, so that whichever replica leads can follow it, with or without the hub.
    pub(crate) async fn store(&self, cluster: &Cluster) {
        if Self::load(cluster).as_ref() != Some(self) {
            let name = cluster.settings().name_of("plan");
            let json = format!("{:#}", serde_json::json!(self));
            let data = Some([(STORED_AS.into(), json)].into());
            let stored =
                ConfigMap { metadata: cluster.install.meta(name.clone()), data, ..ConfigMap::default() };
            cluster.log_error("store the plan", cluster.config_maps.apply(&name, &stored).await);
        }
    }
}
