//! The `Game` resource: a title's keys, profile and quota.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::SiteSelector;
use crate::settings::Settings;

/// A title that uses this installation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, CustomResource, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(group = "fogline.dev", version = "v1", kind = "Game", namespaced, status = "GameStatus")]
#[kube(category = "fogline", doc = "A title that uses this installation")]
#[kube(
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#
)]
#[kube(printcolumn = r#"{"name":"Offload %","type":"number","jsonPath":".spec.offloadPercent"}"#)]
#[kube(printcolumn = r#"{"name":"Groups","type":"integer","jsonPath":".status.groups"}"#)]
#[kube(printcolumn = r#"{"name":"Cores","type":"number","jsonPath":".status.cores"}"#)]
#[kube(printcolumn = r#"{"name":"Quota %","type":"integer","jsonPath":".status.quotaPercent"}"#)]
#[kube(printcolumn = r#"{"name":"Keys","type":"string","jsonPath":".status.keysSecret"}"#)]
#[kube(printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#)]
pub struct GameSpec {
    /// A Secret with its keys, in entries whose names start with `api-key`, `admin-key` or `read-only-key`. Without it, the operator makes one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub keys_secret: Option<String>,
    /// The share of its sessions that may offload. Groups of the others go back to their games.
    #[serde(default = "all")]
    #[schemars(range(min = 0, max = 100))]
    pub offload_percent: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quota: Option<Quota>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed_sites: Option<SiteSelector>,
    /// The web origins whose pages may connect and call the API, such as `https://*.example.com`. Without it, any page with a token may connect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 16),
        inner(
            length(max = 128),
            pattern(
                r"^(\*|[a-z][a-z0-9+.-]*://((\*\.)?[A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(:([0-9]{1,5}|\*))?/?)$"
            )
        )
    )]
    pub allowed_origins: Vec<String>,
}

fn all() -> f64 {
    100.0
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    #[default]
    Qoe,
    CloudFirst,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Genre {
    #[default]
    General,
    Shooter,
    RolePlaying,
    Strategy,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Profile {
    /// How sites are chosen.
    pub strategy: Strategy,
    /// It sets the usual limits and weights.
    pub genre: Genre,
    /// Whether its players may help one another.
    pub peers: bool,
    /// No site that is further than this is used.
    #[schemars(range(min = 1, max = 60_000))]
    pub max_rtt_ms: Option<f64>,
    /// No site that loses more than this is used.
    #[schemars(range(min = 0, max = 100))]
    pub max_loss_percent: Option<f64>,
    /// How long a site has to open a lease, on top of five round trips.
    #[schemars(range(min = 100, max = 60_000))]
    pub site_deadline_ms: Option<u32>,
    pub weights: Option<Weights>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Weights {
    /// What a millisecond of round trip adds to a site's score.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub rtt: Option<f64>,
    /// What a millisecond of jitter adds.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub jitter: Option<f64>,
    /// How much loss multiplies those.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub loss: Option<f64>,
    /// What being full adds.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub fullness_ms: Option<f64>,
    /// What being a peer adds.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub peer_ms: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Quota {
    /// The most groups that it may have on workers.
    #[schemars(range(max = 1_000_000_000))]
    pub groups: Option<u32>,
    /// The most cores that they may take.
    #[schemars(range(min = 0, max = 1_000_000_000))]
    pub cores: Option<f64>,
}

impl Game {
    /// The name of the Secret that has its keys.
    pub(crate) fn keys_secret(&self, settings: &Settings) -> String {
        self.spec
            .keys_secret
            .clone()
            .unwrap_or_else(|| settings.name_of(&format!("game-{}", self.name_any())))
    }
}

impl GameSpec {
    /// The game's profile, in the form that the decision engine's `--profiles` reads.
    pub(crate) fn engine_profile(&self, allowed_sites: Option<Vec<String>>) -> Value {
        let Profile { strategy, genre, peers, max_rtt_ms, max_loss_percent, site_deadline_ms, weights } =
            self.profile.clone().unwrap_or_default();
        let Weights { rtt, jitter, loss, fullness_ms, peer_ms } = weights.unwrap_or_default();
        json!({
            "strategy": strategy, "genre": genre, "peers": peers,
            "max_rtt_ms": max_rtt_ms, "max_loss_percent": max_loss_percent, "site_deadline_ms": site_deadline_ms,
            "weights": { "rtt": rtt, "jitter": jitter, "loss": loss, "fullness_ms": fullness_ms, "peer_ms": peer_ms },
            "quota": self.quota.unwrap_or_default(), "allowed_sites": allowed_sites, "offload_percent": self.offload_percent,
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GameStatus {
    /// The Secret that holds its keys.
    pub keys_secret: String,
    /// Its groups on workers.
    pub groups: u32,
    /// The cores that they take.
    #[serde(default)]
    pub cores: f64,
    /// How much of its quota it uses, of groups or of cores, whichever is more. Absent if it has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quota_percent: Option<u32>,
    pub conditions: Vec<Condition>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_setting_reaches_the_engine() {
        let spec: GameSpec = serde_json::from_value(json!({
            "offloadPercent": 5, "quota": { "groups": 6, "cores": 7 },
            "profile": {
                "strategy": "cloud-first", "genre": "role-playing", "peers": true, "maxRttMs": 1, "maxLossPercent": 2,
                "siteDeadlineMs": 300, "weights": { "rtt": 1, "jitter": 2, "loss": 3, "fullnessMs": 4, "peerMs": 5 },
            },
        }))
        .unwrap();
        let profile: fogline_policy::Profile =
            serde_json::from_value(spec.engine_profile(Some(vec![]))).unwrap();
        assert_eq!(
            (profile.check(), profile.weights.peer_ms, profile.allows_site("hub")),
            (Ok(()), Some(5.0), false)
        );
        assert!(!format!("{profile:?}").contains("None"), "{profile:?}");
    }
}
