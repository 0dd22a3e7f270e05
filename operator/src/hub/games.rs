//! Each game's keys and profile, as gateways and decision engines read them.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use fogline_platform::Origins;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde_json::{Value, json};

use super::{bus_state::View, status::condition};
use crate::{
    cluster::{Cluster, Entries},
    keys::password,
    resources::{EdgeSite, Game, GameStatus},
};

/// A key of a role is in any entry whose name starts with `ROLE-key`, so that a second can be added to rotate it.
const ROLES: [&str; 3] = ["api", "admin", "read-only"];
const LEAST_KEY_BYTES: usize = 16;
/// A game is refused before it is quite at its quota of cores, since the next group does not fit.
const AT_QUOTA_PERCENT: u32 = 95;

type Keys = BTreeMap<&'static str, Vec<String>>;

/// A Game, with its keys read and its profile worked out.
pub(super) struct ResolvedGame {
    pub(super) game: Arc<Game>,
    secret: String,
    keys: Keys,
    /// Why some of its keys are left out. One bad key must not spoil the file that every game is in.
    fault: Option<String>,
    origins: Origins,
    profile: Value,
}

/// Returns a Secret's good keys, and a fault if there is one. `owners` has the keys that are taken, with their sources.
fn validate_keys(
    secret: &str,
    entries: &Entries,
    owners: &mut HashMap<String, String>,
) -> (Keys, Option<String>) {
    let mut keys = Keys::new();
    let mut fault = None;
    for (entry, value) in entries {
        let Some(role) = ROLES.into_iter().find(|role| entry.starts_with(&format!("{role}-key"))) else {
            continue;
        };
        let key = value.trim_start_matches('\u{feff}').trim();
        let place = format!("{entry} in the Secret {secret}");
        if key.len() < LEAST_KEY_BYTES || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            fault = Some(format!(
                "{place} must be at least {LEAST_KEY_BYTES} printable ASCII characters, with no spaces"
            ));
        } else if let Some(other) = owners.get(key) {
            fault = Some(format!("{place} is taken already, as {other}"));
        } else {
            owners.insert(key.into(), place);
            keys.entry(role).or_default().push(key.into());
        }
    }
    let lacks_api_key = !keys.contains_key("api") && !keys.contains_key("admin");
    (
        keys,
        fault.or_else(|| lacks_api_key.then(|| format!("there is no Secret {secret} with an entry api-key"))),
    )
}

/// Makes a key for each role that has none.
async fn make_keys(cluster: &Cluster, game: &Game, name: &str) {
    let mut entries = cluster.read_secret(name).unwrap_or_default();
    for entry in ROLES.map(|role| format!("{role}-key")) {
        if !entries.keys().any(|name| name.starts_with(&entry)) {
            entries.insert(entry, password("fogline"));
        }
    }
    let owner_references = game.owner_ref(&()).map(|owner| vec![owner]);
    cluster.write_secret(ObjectMeta { owner_references, ..cluster.install.meta(name.into()) }, entries).await;
}

/// Reads each game's keys and profile. Of two games with one key, the older keeps it.
pub(super) async fn resolve(
    cluster: &Cluster,
    games: &[Arc<Game>],
    sites: &[Arc<EdgeSite>],
) -> Vec<ResolvedGame> {
    let mut games = games.to_vec();
    let mut owners = HashMap::new();
    let mut resolved = Vec::new();
    games.sort_by_key(|game| game.creation_timestamp().map(|time| time.0));
    for game in games {
        let secret = game.keys_secret(cluster.settings());
        if game.spec.keys_secret.is_none() {
            make_keys(cluster, &game, &secret).await;
        }
        let (mut keys, mut fault) =
            validate_keys(&secret, &cluster.read_secret(&secret).unwrap_or_default(), &mut owners);
        let origins = Origins::new(&game.spec.allowed_origins).unwrap_or_else(|error| {
            // Leaving the origins out would let every page in.
            keys.clear();
            fault = Some(format!("its keys are left out, since in allowedOrigins {error}"));
            Origins::default()
        });
        let allowed = game.spec.allowed_sites.as_ref().map(|selector| {
            sites.iter().filter(|site| selector.matches(site)).map(|site| site.name_any()).collect()
        });
        resolved.push(ResolvedGame {
            profile: game.spec.engine_profile(allowed),
            game,
            secret,
            keys,
            fault,
            origins,
        });
    }
    resolved
}

/// The files for the gateway's `--games` and for the decision engine's `--profiles`.
pub(super) fn files(games: &[ResolvedGame]) -> (String, String) {
    let file = |part: fn(&ResolvedGame) -> Value| {
        Value::from_iter(games.iter().map(|resolved| (resolved.game.name_any(), part(resolved)))).to_string()
    };
    (file(ResolvedGame::gateway_entry), file(|resolved| resolved.profile.clone()))
}

impl ResolvedGame {
    fn gateway_entry(&self) -> Value {
        let mut entry = json!(self.keys);
        // While an upgrade is under way, a gateway of release 0.1 would refuse the whole file for this field.
        if !self.origins.is_empty() {
            entry["origins"] = json!(self.origins);
        }
        entry
    }

    pub(super) fn status(&self, view: &View) -> GameStatus {
        let name = self.game.name_any();
        let workers = view.gateways.values().flat_map(|site| &site.workers);
        let held = workers.flat_map(|worker| &worker.tenants).filter(|tenant| tenant.game == name);
        let ready = match &self.fault {
            Some(fault) => condition("Ready", false, "BadKeys", fault),
            None if self.profile["allowed_sites"] == json!([]) => {
                condition("Ready", false, "NoSites", "allowedSites matches no site")
            }
            None => condition("Ready", true, "Ready", "its keys and profile have been given to the services"),
        };
        let (groups, cores) = held.fold((0, 0.0), |(groups, cores), tenant| {
            (tenant.leases.saturating_add(groups), cores + f64::from(tenant.cores))
        });
        let quota = self.game.spec.quota.unwrap_or_default();
        let limits =
            [(f64::from(groups), quota.groups.map(f64::from), "groups"), (cores, quota.cores, "cores")];
        let limits: Vec<_> =
            limits.into_iter().filter_map(|(used, most, unit)| Some((used, most?, unit))).collect();
        let percent =
            |(used, most, _): &(f64, f64, _)| if *most > 0.0 { (100.0 * used / most) as u32 } else { 100 };
        let quota_percent = limits.iter().map(percent).max();
        let uses: Vec<_> = limits
            .iter()
            .map(|(used, most, unit)| format!("{} of {most} {unit}", hundredths(*used)))
            .collect();
        let message = format!("it uses {}", uses.join(" and "));
        let within_quota = match quota_percent {
            None => condition("WithinQuota", true, "NoQuota", "it has no quota"),
            Some(AT_QUOTA_PERCENT..) => condition("WithinQuota", false, "AtQuota", &message),
            Some(_) => condition("WithinQuota", true, "WithinQuota", &message),
        };
        GameStatus {
            keys_secret: self.secret.clone(),
            groups,
            cores: hundredths(cores),
            quota_percent: quota_percent.map(|percent| percent.min(1 << 16)),
            conditions: vec![ready, within_quota],
        }
    }
}

/// An edge could report anything, and JSON has no room for what is not a number.
fn hundredths(figure: f64) -> f64 {
    if figure.is_finite() { (figure * 100.0).round() / 100.0 } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_or_borrowed_key_is_left_out_and_named_but_not_shown() {
        let mut owners = HashMap::new();
        let mut validate_keys = |entries: &[(&str, &str)]| {
            validate_keys(
                "s",
                &entries.iter().map(|(name, key)| (name.to_string(), key.to_string())).collect(),
                &mut owners,
            )
        };
        let (keys, fault) = validate_keys(&[
            ("api-key", "0123456789abcdef\r\n"),
            ("api-key-2", "0123456789abcdeg"),
            ("note", ""),
        ]);
        assert_eq!((keys["api"].join(" ").as_str(), fault), ("0123456789abcdef 0123456789abcdeg", None));
        for (key, cause) in [
            ("0123456789abcdef", "taken already"),
            ("0123456789 abcdef", "no spaces"),
            ("0123", "at least 16"),
        ] {
            let (keys, fault) = validate_keys(&[("admin-key", key)]);
            assert!(
                keys.is_empty()
                    && fault.is_some_and(|fault| fault.contains(cause) && !fault.contains("0123"))
            );
        }
    }
}
