//! The custom resources. The chart's CRDs, its values schema and their reference are generated from these types.

mod game;
mod pool;
mod site;

use std::collections::BTreeMap;

pub use game::{Game, GameSpec, GameStatus};
use kube::ResourceExt;
pub use pool::{
    DEFAULT_DRAIN_SECONDS, PodOverlay, PoolSite, WorkerKind, WorkerPool, WorkerPoolSpec, WorkerPoolStatus,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use site::{EdgeSite, EdgeSiteSpec, EdgeSiteStatus};

/// Sites must match both parts. An empty part matches every site.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SiteSelector {
    /// The sites that may be used, by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1_000), inner(pattern(r"^[a-z0-9-]{1,40}$")))]
    pub names: Vec<String>,
    /// Labels that a site's EdgeSite must have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
}

impl SiteSelector {
    pub(crate) fn matches(&self, site: &EdgeSite) -> bool {
        (self.names.is_empty() || self.names.contains(&site.name_any()))
            && self.match_labels.iter().all(|(key, value)| site.labels().get(key) == Some(value))
    }
}
