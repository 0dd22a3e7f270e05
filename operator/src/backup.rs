//! Copies out what another hub needs in order to stand in for this one.

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::{NamespaceResourceScope, api::core::v1::Secret};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use crate::{
    Install,
    reflector::Object,
    resources::{EdgeSite, Game, WorkerPool},
};

/// The entries of the keys' Secret that belong to this hub's own bundled servers.
const LOCAL_ENTRIES: [&str; 2] = ["nats-password", "redis-password"];

async fn list<K: Object + Resource<Scope = NamespaceResourceScope>>(install: &Install) -> Result<Vec<K>> {
    Ok(install.api::<K>().list(&Default::default()).await?.items)
}

/// An object without its status, and without whatever ties it to this cluster.
fn portable<K: Object>(object: &K) -> Value {
    let mut copy = json!(object);
    copy["metadata"] = json!({ "name": object.name_any(), "labels": object.labels() });
    if let Some(fields) = copy.as_object_mut() {
        fields.remove("status");
    }
    copy
}

/// The hub's keys, games, sites and pools, as a list for `kubectl apply`.
pub async fn backup(install: &Install) -> Result<Value> {
    anyhow::ensure!(install.is_hub(), "an edge has nothing to back up but its join token");
    let settings = &install.settings;
    let games = list::<Game>(install).await?;
    let sites = list::<EdgeSite>(install).await?;
    let pools = list::<WorkerPool>(install).await?;
    let mut wanted = BTreeSet::from([settings.name_of("keys"), settings.signing_key_secret.clone()]);
    wanted.extend(sites.iter().map(|site| settings.name_of(&format!("join-{}", site.name_any()))));
    wanted.extend(games.iter().map(|game| game.keys_secret(settings)));
    let mut items = Vec::new();
    // The Secrets come first, or the operator would make new ones for the games and sites.
    for mut secret in list::<Secret>(install).await?.into_iter().filter(|it| wanted.contains(&it.name_any()))
    {
        secret.data.get_or_insert_default().retain(|entry, _| !LOCAL_ENTRIES.contains(&entry.as_str()));
        items.push(portable(&secret));
    }
    items.extend(
        games.iter().map(portable).chain(sites.iter().map(portable)).chain(pools.iter().map(portable)),
    );
    Ok(json!({ "apiVersion": "v1", "kind": "List", "items": items }))
}
