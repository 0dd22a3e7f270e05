//! The settings that the chart gives the operator.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Role {
    Hub,
    Edge,
}

/// Custom resources by name: each one's spec, with its `labels`.
pub(crate) type Seeds = BTreeMap<String, Map<String, Value>>;

/// One installation's settings. An empty string is a setting that was not given.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Settings {
    /// The prefix of the names of the installation's objects.
    pub(crate) name: String,
    pub(crate) role: Role,
    /// The name of the hub's site.
    pub(crate) site: String,
    /// The labels that mark each of the installation's objects.
    pub(crate) labels: BTreeMap<String, String>,
    /// The template of a worker's pod, before a pool's settings are merged in.
    pub(crate) worker: PodTemplateSpec,
    pub(crate) disruption_budgets: bool,
    pub(crate) watch_nodes: bool,
    pub(crate) gateway_address: String,
    pub(crate) websocket_address: String,
    pub(crate) link_address: String,
    pub(crate) link_tls_secret: String,
    pub(crate) join_secret: String,
    pub(crate) signing_key_secret: String,
    pub(crate) keep_old_keys_seconds: u64,
    pub(crate) pools: Seeds,
    pub(crate) games: Seeds,
    pub(crate) sites: Seeds,
}

impl Settings {
    pub(crate) fn name_of(&self, part: &str) -> String {
        format!("{}-{part}", self.name)
    }
}
