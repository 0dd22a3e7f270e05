//! The custom resources that the chart's values ask for. Helm cannot install them in the release that holds their CRDs.

use kube::ResourceExt;
use serde_json::json;

use crate::{
    cluster::{Cluster, digest},
    mirror::{Mirror, Object},
    settings::Seeds,
};

const SEED: &str = "fogline.dev/seed";

/// As with Helm's own objects, an edit by hand stands until the values change.
pub(super) async fn plant<K: Object>(cluster: &Cluster, mirror: &Mirror<K>, seeds: &Seeds) {
    let kind = K::kind(&());
    for (name, seed) in seeds {
        let version = digest(&json!(seed).to_string());
        if mirror.get(name).is_some_and(|old| old.annotations().get(SEED) == Some(&version)) {
            continue;
        }
        let (mut spec, mut metadata) = (seed.clone(), cluster.install.meta(name.clone()));
        let labels = spec.remove("labels").and_then(|labels| serde_json::from_value(labels).ok());
        (metadata.labels, metadata.annotations) = (labels, Some([(SEED.into(), version)].into()));
        let object =
            json!({ "apiVersion": K::api_version(&()), "kind": kind, "metadata": metadata, "spec": spec });
        cluster.complain(
            format_args!("apply the {kind} {name} from the chart's values"),
            mirror.apply(name, &object).await,
        );
    }
    let is_ours =
        |old: &K| old.owner_references().iter().any(|owner| owner.uid == cluster.install.anchor.uid);
    for old in mirror.all().iter().filter(|old| is_ours(old) && !seeds.contains_key(&old.name_any())) {
        cluster.complain(
            format_args!("delete the {kind} {}", old.name_any()),
            mirror.delete(&old.name_any()).await,
        );
    }
}
