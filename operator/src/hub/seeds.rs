//! The custom resources that the chart's values ask for. Helm cannot install them in the release that holds their CRDs.

use kube::ResourceExt;
use serde_json::json;

use crate::{
    cluster::{Cluster, digest},
    reflector::{Object, Reflector},
    settings::Seeds,
};

const SEED: &str = "fogline.dev/seed";

/// Applies the chart's resources, and deletes those that it no longer lists. As with Helm's own objects, an edit by
/// hand stands until the values change.
pub(super) async fn create_defaults<K: Object>(cluster: &Cluster, reflector: &Reflector<K>, seeds: &Seeds) {
    let kind = K::kind(&());
    for (name, seed) in seeds {
        let version = digest(&json!(seed).to_string());
        if reflector.get(name).is_some_and(|old| old.annotations().get(SEED) == Some(&version)) {
            continue;
        }
        let mut spec = seed.clone();
        let mut metadata = cluster.install.meta(name.clone());
        let labels = spec.remove("labels").and_then(|labels| serde_json::from_value(labels).ok());
        metadata.labels = labels;
        metadata.annotations = Some([(SEED.into(), version)].into());
        let object =
            json!({ "apiVersion": K::api_version(&()), "kind": kind, "metadata": metadata, "spec": spec });
        cluster.log_error(
            format_args!("apply the {kind} {name} from the chart's values"),
            reflector.apply(name, &object).await,
        );
    }
    let is_ours =
        |old: &K| old.owner_references().iter().any(|owner| owner.uid == cluster.install.release_owner.uid);
    for old in reflector.all().iter().filter(|old| is_ours(old) && !seeds.contains_key(&old.name_any())) {
        cluster.log_error(
            format_args!("delete the {kind} {}", old.name_any()),
            reflector.delete(&old.name_any()).await,
        );
    }
}
