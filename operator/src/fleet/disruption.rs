//! Keeping evictions away from workers that have groups, and letting them take those that have none.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_policy::scaling::fleet::FleetMember;
use futures_util::future::join_all;
use k8s_openapi::{
    api::{
        core::v1::Pod,
        policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec},
    },
    apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};
use kube::{ResourceExt, api::ObjectMeta};
use serde_json::json;

use super::{
    MAX_WRITES,
    pods::{self, POOL},
};
use crate::{cluster::Cluster, plan::Plan};

/// The label of a worker that has groups.
pub(super) const BUSY: &str = "fogline.dev/busy";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
pub(super) const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

fn is_marked_busy(pod: &Pod) -> bool {
    pod.labels().contains_key(BUSY)
}

/// Marks each worker as busy or idle, for its budget and for node autoscalers. One that is silent keeps its mark.
pub(super) async fn mark(cluster: &Cluster, pods: &[Arc<Pod>], members: &[FleetMember]) {
    let mut changes = Vec::new();
    for (pod, member) in pods.iter().zip(members) {
        let Some(is_busy) = member.load.map(|load| load.groups > 0) else { continue };
        let is_safe = (!is_busy).to_string();
        if is_marked_busy(pod) != is_busy || pod.annotations().get(SAFE_TO_EVICT) != Some(&is_safe) {
            changes.push((is_busy, &member.name));
        }
    }
    // A busy worker that lacks its mark could be evicted, so those go first.
    changes.sort_by_key(|(is_busy, _)| !is_busy);
    let patches = changes.into_iter().take(MAX_WRITES).map(|(is_busy, name)| async move {
        let flag = is_busy.then_some("true");
        let is_safe = (!is_busy).to_string();
        let metadata = json!({ "labels": { BUSY: flag }, "annotations": { SAFE_TO_EVICT: is_safe, DO_NOT_DISRUPT: flag } });
        cluster.log_error("mark a worker", cluster.pods.patch_metadata(name, metadata).await);
    });
    join_all(patches).await;
}

/// Gives each pool a budget over its busy workers. Bare pods can only have a budget of a fixed number.
///
/// An operator that sees cordons empties those workers itself, so none may be evicted. Otherwise one at a time may.
pub(super) async fn reconcile_budgets(cluster: &Cluster, plan: &Plan) {
    let install = &cluster.install;
    let workers = cluster.pods_of("worker");
    let mut unwanted = cluster.budgets.all();
    for pool in plan.pools.keys().filter(|_| install.settings.disruption_budgets) {
        let name = install.settings.name_of(&format!("pool-{pool}"));
        let labels = pods::labels(install, pool);
        let busy =
            workers.iter().filter(|pod| is_marked_busy(pod) && pod.labels().get(POOL) == Some(pool)).count();
        let kept = busy.saturating_sub(cluster.cordoned_nodes.is_none().into());
        let match_labels = labels.clone().into_iter().chain([(BUSY.into(), "true".into())]).collect();
        let spec = Some(PodDisruptionBudgetSpec {
            min_available: Some(IntOrString::Int(kept as i32)),
            selector: Some(LabelSelector { match_labels: Some(match_labels), ..LabelSelector::default() }),
            unhealthy_pod_eviction_policy: Some("AlwaysAllow".into()),
            ..PodDisruptionBudgetSpec::default()
        });
        if unwanted.extract_if(.., |old| old.name_any() == name).next().is_none_or(|old| old.spec != spec) {
            let metadata = ObjectMeta { labels: Some(labels), ..install.meta(name.clone()) };
            let budget = PodDisruptionBudget { metadata, spec, status: None };
            cluster.log_error("apply a disruption budget", cluster.budgets.apply(&name, &budget).await);
        }
    }
    for old in unwanted.iter().filter(|old| old.labels().contains_key(POOL)) {
        cluster.log_error("delete a disruption budget", cluster.budgets.delete(&old.name_any()).await);
    }
}

/// Since when each worker has been on a cordoned node, by its pod's name.
#[derive(Debug, Default)]
pub(super) struct Cordons(BTreeMap<String, Instant>);

impl Cordons {
    pub(super) fn update(&mut self, cluster: &Cluster, workers: &[Arc<Pod>]) {
        let is_cordoned = |pod: &Pod| {
            let Some((nodes, spec)) = cluster.cordoned_nodes.as_ref().zip(pod.spec.as_ref()) else {
                return false;
            };
            // The replacement of a pod that tolerates a cordon could land on the same node.
            let tolerates = spec.tolerations.iter().flatten().any(|toleration| {
                toleration.key.as_deref().is_none_or(|key| key == "node.kubernetes.io/unschedulable")
            });
            !tolerates && spec.node_name.as_ref().is_some_and(|node| nodes.get(node).is_some())
        };
        let last = std::mem::take(&mut self.0);
        for name in workers.iter().filter(|pod| is_cordoned(pod)).map(|pod| pod.name_any()) {
            let since = last.get(&name).copied().unwrap_or_else(Instant::now);
            self.0.insert(name, since);
        }
    }

    pub(super) fn elapsed(&self, pod: &str) -> Option<Duration> {
        self.0.get(pod).map(Instant::elapsed)
    }
}
