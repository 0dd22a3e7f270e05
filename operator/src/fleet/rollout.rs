//! Trying a pool's new template on one pod, the canary, while the pool keeps to its last good one.

use std::{collections::BTreeMap, sync::Arc};

use fogline_policy::scaling::fleet::FleetMember;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::ResourceExt;

use super::pods::{self, REVISION};
use crate::cluster::Cluster;

/// The entry of the ConfigMap that has each pool's last good pod. Another format will get another name.
const STORED_AS: &str = "good-pods-v1.json";
/// A template is good once a pod of it has been ready for this long. It takes longer if the pod has restarted.
const TRIAL_S: i64 = 10;
const TRIAL_AFTER_RESTART_S: i64 = 600;
/// The pool stops counting on a canary that takes no groups after this long.
const PATIENCE_S: i64 = 120;

pub(super) fn revision(pod: &Pod) -> Option<&String> {
    pod.labels().get(REVISION)
}

fn has_passed(pod: &Pod, member: &FleetMember) -> bool {
    let trial_s = if pods::restarts(pod) == 0 { TRIAL_S } else { TRIAL_AFTER_RESTART_S };
    member.load.is_some() && pods::ready_since(pod).is_some_and(|since| pods::seconds_since(since) >= trial_s)
}

fn why_failed(pod: &Pod, member: &FleetMember) -> Option<String> {
    let name = pod.name_any();
    let is_late = member.load.is_none()
        && pod.creation_timestamp().is_some_and(|at| pods::seconds_since(at.0) > PATIENCE_S);
    pods::trouble(pod)
        .or_else(|| pods::why_rejected(pod))
        .or_else(|| (pods::restarts(pod) > 0).then(|| format!("{name} has crashed")))
        .or_else(|| is_late.then(|| format!("{name} has not reported for work in {PATIENCE_S} s")))
}

/// The first argument of a pod's worker, which names its kind.
fn command(pod: &Pod) -> Option<&String> {
    pod.spec.as_ref()?.containers.iter().find(|container| container.name == "worker")?.args.as_ref()?.first()
}

#[derive(Debug, Default)]
pub(super) struct Rollouts {
    /// By pool.
    good: BTreeMap<String, Pod>,
    /// By pool: the revision whose canary has failed, and why. It outlasts that pod.
    failures: BTreeMap<String, (String, String)>,
}

impl Rollouts {
    fn stored(cluster: &Cluster) -> BTreeMap<String, Pod> {
        let stored = cluster.config_maps.get(&cluster.settings().name_of("templates"));
        let json = stored.as_ref().and_then(|stored| stored.data.as_ref()?.get(STORED_AS));
        json.and_then(|json| cluster.log_error("read the good templates", serde_json::from_str(json)))
            .unwrap_or_default()
    }

    /// Takes up what this replica, or the one that led before it, has stored.
    pub(super) fn load(&mut self, cluster: &Cluster) {
        self.good = Self::stored(cluster);
    }

    /// Stores the good pods of the pools that `is_planned`, and forgets the rest.
    pub(super) async fn store(&mut self, cluster: &Cluster, is_planned: impl Fn(&String) -> bool) {
        self.good.retain(|pool, _| is_planned(pool));
        self.failures.retain(|pool, _| is_planned(pool));
        if Self::stored(cluster) != self.good {
            let name = cluster.settings().name_of("templates");
            let data = Some([(STORED_AS.into(), serde_json::json!(self.good).to_string())].into());
            let stored =
                ConfigMap { metadata: cluster.install.meta(name.clone()), data, ..ConfigMap::default() };
            cluster.log_error("store the good templates", cluster.config_maps.apply(&name, &stored).await);
        }
    }

    /// Judges `desired` by its pods. Returns the last good pod, for as long as `desired` is not known to be good too.
    pub(super) fn judge(
        &mut self,
        pool: &str,
        desired: &Pod,
        pods: &[Arc<Pod>],
        members: &[FleetMember],
    ) -> Option<Pod> {
        let all = || pods.iter().zip(members);
        let of_desired = || all().filter(|(pod, _)| revision(pod) == revision(desired));
        if of_desired().any(|(pod, member)| has_passed(pod, member)) {
            self.good.insert(pool.into(), desired.clone());
        } else if !self.good.contains_key(pool)
            && let Some((running, _)) = all().find(|(pod, member)| has_passed(pod, member))
        {
            self.good.insert(pool.into(), pods::copy_of(running));
        }
        let good = self
            .good
            .get(pool)
            .filter(|good| revision(good) != revision(desired) && command(good) == command(desired))
            .cloned();
        self.failures
            .retain(|of, (failed, _)| of != pool || good.is_some() && Some(&*failed) == revision(desired));
        if let Some(why) =
            of_desired().find_map(|(pod, member)| why_failed(pod, member)).filter(|_| good.is_some())
        {
            self.fail(pool, desired, why);
        }
        good
    }

    pub(super) fn fail(&mut self, pool: &str, desired: &Pod, why: String) {
        self.failures.insert(pool.into(), (revision(desired).cloned().unwrap_or_default(), why));
    }

    pub(super) fn failure(&self, pool: &str) -> Option<&String> {
        self.failures.get(pool).map(|(_, why)| why)
    }
}
