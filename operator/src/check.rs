//! Waits for every pool to be ready, for `helm test`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use kube::{Api, Client, ResourceExt};

use crate::resources::WorkerPool;

/// Pools must be ready for this long, since an operator that has just been upgraded may not have looked at them yet.
const STEADY: Duration = Duration::from_secs(5);
/// How long a pool may be stuck, and how long it may be on its way to being ready.
const STUCK_LIMIT: Duration = Duration::from_secs(20);
const LIMIT: Duration = Duration::from_secs(270);

/// Why a pool is not ready, and whether it is on its way.
fn fault(pool: &WorkerPool) -> Option<(String, bool)> {
    let name = pool.name_any();
    let mut conditions = pool.status.iter().flat_map(|status| &status.conditions);
    match conditions.find(|it| it.type_ == "Ready" && it.observed_generation == pool.metadata.generation) {
        Some(ready) if ready.status == "True" => None,
        Some(ready) => Some((
            format!("the pool {name} has {}: {}", ready.reason, ready.message),
            ["Starting", "Updating"].contains(&ready.reason.as_str()),
        )),
        None => Some((format!("the operator has not looked at the pool {name}"), true)),
    }
}

pub async fn check_pools() -> Result<()> {
    let client = Client::try_default().await.context("cannot find a Kubernetes cluster")?;
    let pools = Api::<WorkerPool>::default_namespaced(client);
    let began = Instant::now();
    let mut last_unready = began;
    let mut last_unstuck = began;
    while last_unready.elapsed() < STEADY {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let faults: Vec<_> = pools.list(&Default::default()).await?.iter().filter_map(fault).collect();
        if faults.iter().all(|(_, is_on_its_way)| *is_on_its_way) {
            last_unstuck = Instant::now();
        }
        if !faults.is_empty() {
            last_unready = Instant::now();
            if last_unstuck.elapsed() > STUCK_LIMIT || began.elapsed() > LIMIT {
                bail!("{}", faults.into_iter().map(|(why, _)| why).collect::<Vec<_>>().join("; "));
            }
        }
    }
    println!("Every pool is ready.");
    Ok(())
}
