//! Electing the one replica that acts, by a Lease.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_platform::Context;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{Api, ResourceExt, api::ObjectMeta};
use parking_lot::Mutex;
use tokio::{task::JoinHandle, time::timeout};

use crate::cluster::Cluster;

const PERIOD: Duration = Duration::from_secs(2);
/// A leader stops this long after its last renewal, and the others wait longer before they take over.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const LEASE_DURATION: Duration = Duration::from_secs(15);
const TERM_CHECK_PERIOD: Duration = Duration::from_millis(100);

struct Elector {
    api: Api<Lease>,
    metadata: ObjectMeta,
    replica: String,
    /// The Lease's version, and when it was first seen. Times that other machines wrote are not compared.
    seen: Option<(Option<String>, Instant)>,
}

impl Elector {
    /// Takes or renews the Lease, and returns whether this replica holds it. With `is_leaving` it only gives it up.
    async fn try_acquire(&mut self, is_leaving: bool) -> kube::Result<bool> {
        let name = self.metadata.name.clone().unwrap_or_default();
        let found = self.api.get_opt(&name).await?;
        let exists = found.is_some();
        let mut lease = found.unwrap_or(Lease { metadata: self.metadata.clone(), spec: None });
        self.seen.take_if(|(version, _)| *version != lease.resource_version());
        let unchanged_for = self.seen.get_or_insert((lease.resource_version(), Instant::now())).1.elapsed();
        let old = lease.spec.take().unwrap_or_default();
        let now = Some(MicroTime(Timestamp::now()));
        let is_ours = old.holder_identity.as_ref() == Some(&self.replica);
        if !is_ours && (is_leaving || old.holder_identity.is_some() && unchanged_for < LEASE_DURATION) {
            return Ok(false);
        }
        lease.spec = Some(LeaseSpec {
            holder_identity: (!is_leaving).then(|| self.replica.clone()),
            lease_duration_seconds: Some(LEASE_DURATION.as_secs() as i32),
            acquire_time: if is_ours { old.acquire_time } else { now.clone() },
            renew_time: now,
            lease_transitions: Some(
                old.lease_transitions.map_or(0, |count| count.saturating_add((!is_ours).into())),
            ),
            ..LeaseSpec::default()
        });
        // Both kinds of write fail if another replica has written since the Lease was read.
        let params = Default::default();
        let written = if exists {
            self.api.replace(&name, &params, &lease).await
        } else {
            self.api.create(&params, &lease).await
        };
        match written {
            Err(kube::Error::Api(status)) if status.code == 409 => Ok(false),
            written => written.map(|_| !is_leaving),
        }
    }
}

/// Whether this replica is the leader.
#[derive(Debug, Clone, Default)]
pub(crate) struct Leadership {
    renewed: Arc<Mutex<Option<Instant>>>,
}

impl Leadership {
    pub(crate) fn is_held(&self) -> bool {
        self.renewed.lock().is_some_and(|renewed| renewed.elapsed() < RENEW_DEADLINE)
    }

    /// Waits until this replica is no longer the leader. Another may be soon after, so nothing more may be written.
    pub(crate) async fn ended(&self) {
        while self.is_held() {
            tokio::time::sleep(TERM_CHECK_PERIOD).await;
        }
    }

    /// Starts a task that takes part in the election. It ends after shutdown, once it has made way for the next leader.
    pub(crate) fn campaign(cluster: &Cluster, context: &Context, replica: String) -> (Self, JoinHandle<()>) {
        let metadata = cluster.install.meta(cluster.settings().name_of("operator"));
        let mut elector = Elector { api: cluster.install.api(), metadata, replica, seen: None };
        let leadership = Self::default();
        let shutdown = context.shutdown.clone();
        let changed = cluster.changed.clone();
        let shared = leadership.clone();
        let gauge = context.metrics.int_gauge("operator_leader", "1 in the replica that acts");
        let election = async move {
            while !shutdown.is_cancelled() {
                let began = Instant::now();
                match timeout(RENEW_DEADLINE / 2, elector.try_acquire(false)).await {
                    Ok(Ok(is_won)) => *shared.renewed.lock() = is_won.then_some(began),
                    Ok(Err(error)) => tracing::warn!(%error, "cannot take part in the election"),
                    Err(_) => tracing::warn!("the API server is not answering"),
                }
                if i64::from(shared.is_held()) != gauge.get() {
                    tracing::info!(is_leader = shared.is_held(), "the leader has changed");
                    gauge.set(shared.is_held().into());
                    changed.notify_one();
                }
                _ = timeout(PERIOD, shutdown.cancelled()).await;
            }
            *shared.renewed.lock() = None;
            _ = timeout(PERIOD, elector.try_acquire(true)).await;
        };
        (leadership, tokio::spawn(election))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_term_ends_when_its_lease_has_not_been_renewed() {
        let leadership = Leadership::default();
        *leadership.renewed.lock() = Some(Instant::now());
        assert!(timeout(2 * TERM_CHECK_PERIOD, leadership.ended()).await.is_err());
        *leadership.renewed.lock() = Instant::now().checked_sub(RENEW_DEADLINE);
        timeout(PERIOD, leadership.ended()).await.unwrap();
    }
}
