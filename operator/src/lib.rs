//! Fogline's Kubernetes operator. The Helm chart runs it on the hub and on each edge.
//!
//! Internal, but for the custom resources. The hub's operator makes a plan for each site, from those resources and
//! Prometheus. Each site's operator, the hub's too, brings its own pods to its plan. The rules of both are in
//! `fogline_policy::scaling`.

mod address;
mod backup;
mod bus_cache;
mod check;
mod cluster;
mod edge;
mod fleet;
mod hub;
mod join;
mod keys;
mod leader;
mod plan;
mod public_ports;
mod reflector;
pub mod resources;
mod settings;

use std::time::Duration;

use anyhow::Result;
pub use backup::backup;
pub use check::check_pools;
use cluster::Cluster;
pub use cluster::Install;
use fogline_platform::Context;
pub use hub::prometheus::{MetricsSnapshot, Prometheus, PrometheusSettings};
pub use keys::make_keys;
use leader::Leadership;

/// The operator takes a step this often, and sooner when something has changed.
const PERIOD: Duration = Duration::from_secs(1);
const MIN_GAP: Duration = Duration::from_millis(200);
/// The longest that a step may take. It is well within the silence after which the liveness probe fails.
const STEP_LIMIT: Duration = Duration::from_secs(20);
/// The buckets of the operator's latencies.
const SECONDS: &[f64] = &[0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 20.0];

#[derive(Debug)]
enum Role {
    Hub(Box<hub::Hub>),
    Edge(Box<edge::Edge>),
}

/// Runs until shutdown. `replica` names this process in the election.
pub async fn run(
    context: Context,
    install: Install,
    replica: String,
    prometheus: Option<Prometheus>,
) -> Result<()> {
    context.metrics.export_build_info("operator");
    let cluster = Cluster::watch(install, &context);
    let (leadership, election) = Leadership::campaign(&cluster, &context, replica.clone());
    let mut role = match prometheus {
        Some(prometheus) => Role::Hub(hub::Hub::start(&cluster, &context, prometheus, replica).await?.into()),
        None => Role::Edge(edge::Edge::new(&context).into()),
    };
    let watchdog = context.health.watchdog("the operator");
    let step_seconds =
        context.metrics.histogram("operator_step_seconds", "How long the leader's steps took", SECONDS);
    let mut was_leader = false;
    while !context.shutdown.is_cancelled() {
        let is_leader = leadership.is_held() && cluster.is_synced();
        let is_new_leader = !std::mem::replace(&mut was_leader, is_leader);
        if let (Role::Hub(hub), false) = (&mut role, is_leader) {
            hub.stand_by();
        }
        let step = async {
            let _timer = step_seconds.start_timer();
            cluster.refresh_mounts().await;
            public_ports::mend(&cluster).await;
            match &mut role {
                Role::Hub(hub) => hub.step(&cluster, is_new_leader).await,
                Role::Edge(edge) => edge.step(&cluster).await,
            }
        };
        if is_leader {
            tokio::select! {
                // A replica that was frozen must find that its term is over before it writes anything.
                biased;
                () = leadership.ended() => was_leader = false,
                done = tokio::time::timeout(STEP_LIMIT, step) => {
                    cluster.log_error("reach the API server", done.map_err(|_| "it is not answering"));
                }
            }
        }
        watchdog.heartbeat();
        tokio::time::sleep(MIN_GAP).await;
        _ = tokio::time::timeout(PERIOD - MIN_GAP, cluster.changed.notified()).await;
    }
    Ok(election.await?)
}
