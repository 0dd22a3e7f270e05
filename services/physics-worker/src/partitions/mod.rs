//! The partitions of worlds that a worker runs. This starts them, passes them their messages, and sends heartbeats.

mod lease;

use std::{collections::HashMap, sync::Arc, time::Duration};

use fogline_hosting::Budget;
use fogline_platform::{BusError, Context, LogError, Subscription};
use fogline_protocol::{
    GroupKind, subjects,
    world::{Heartbeat, PartitionMessage, PartitionStatus, StoppedWorld, partition_message},
};
use fogline_worker::{Address, Worker};
use fogline_world::PartitionId;
use lease::{PartitionInput, PartitionLease};
use prometheus::{IntCounter, IntGauge};
use tokio::time::MissedTickBehavior;
use tokio_util::task::AbortOnDropHandle;

const HEARTBEAT_PERIOD: Duration = Duration::from_millis(100);

#[derive(Debug, Clone)]
struct PartitionMetrics {
    partitions: IntGauge,
    /// The steps that were on time, and those that were late.
    steps: [IntCounter; 2],
    /// The inputs that were refused, and the actions that were.
    refusals: [IntCounter; 2],
    lost_writes: IntCounter,
}

/// Runs partitions until the handle is dropped. They have a task of their own, so that the worker's groups never make
/// a heartbeat late.
pub(crate) async fn start(context: &Context, worker: &Worker) -> Result<AbortOnDropHandle<()>, BusError> {
    let address = worker.address.clone();
    let messages =
        context.bus.subscribe(&subjects::worker_partitions(&address.site, &address.worker), 16_384).await?;
    let metrics = &context.metrics;
    let metrics = PartitionMetrics {
        partitions: metrics.int_gauge("world_parts", "Parts of worlds that the worker runs"),
        steps: metrics.counters("world_steps_total", "Steps of those parts", "timing", ["on_time", "late"]),
        refusals: metrics.counters(
            "world_refusals_total",
            "What players were not allowed",
            "what",
            ["input", "action"],
        ),
        lost_writes: metrics
            .counter("world_failed_writes_total", "Writes to a world's log that failed, and are made again"),
    };
    let supervisor = PartitionSupervisor {
        context: context.clone(),
        address,
        metrics,
        budget: worker.budget.clone(),
        leases: HashMap::new(),
        refused: Vec::new(),
    };
    Ok(AbortOnDropHandle::new(tokio::spawn(supervisor.run(messages))))
}

struct PartitionSupervisor {
    context: Context,
    address: Address,
    metrics: PartitionMetrics,
    budget: Arc<Budget>,
    /// The running partitions, by world and partition id.
    leases: HashMap<(String, PartitionId), PartitionLease>,
    /// The partitions that have been refused since the last heartbeat.
    refused: Vec<PartitionStatus>,
}

impl PartitionSupervisor {
    async fn run(mut self, mut messages: Subscription) {
        let mut ticks = tokio::time::interval(HEARTBEAT_PERIOD);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                (message, _) = messages.next() => self.dispatch(message),
                _ = ticks.tick(), if !(self.leases.is_empty() && self.refused.is_empty()) => self.heartbeat(),
            }
        }
    }

    fn dispatch(&mut self, PartitionMessage { world, partition, what }: PartitionMessage) {
        let key = (world, partition);
        match (self.leases.get(&key), what) {
            // A player's packet can wait for the next tick. A ghost update may be what that tick is waiting for.
            (Some(lease), Some(partition_message::What::Packet(packet))) => {
                lease.handle.queue(PartitionInput::Packet(packet))
            }
            (Some(lease), Some(partition_message::What::GhostUpdate(update))) => {
                lease.handle.deliver(PartitionInput::GhostUpdate(update))
            }
            (Some(lease), Some(partition_message::What::Open(_))) => lease.renew(),
            (Some(_), Some(partition_message::What::End(reason))) => {
                tracing::warn!(world = key.0, reason, "a partition was ended by its controller");
                self.leases.remove(&key);
            }
            (None, Some(partition_message::What::Open(open))) => match self.admit(&key, open) {
                Some(lease) => _ = self.leases.insert(key, lease),
                None => self.refused.push(PartitionStatus {
                    world: key.0,
                    partition,
                    is_refused: true,
                    ..PartitionStatus::default()
                }),
            },
            _ => {}
        }
    }

    fn admit(
        &self,
        (world, partition): &(String, PartitionId),
        open: partition_message::Open,
    ) -> Option<PartitionLease> {
        let _log = tracing::info_span!("part", game = open.game, world, part = partition).entered();
        let started = PartitionLease::start(self, world.parse().ok()?, *partition, open);
        started.inspect_err(|reason| tracing::debug!(%reason, "refused a partition")).ok()
    }

    fn heartbeat(&mut self) {
        let mut partitions = std::mem::take(&mut self.refused);
        let mut stopped = Vec::new();
        self.leases.retain(|(world, partition), lease| {
            // This is read first, since a partition is over only after it has recorded its failure.
            let is_over = lease.handle.is_over();
            let status =
                PartitionStatus { world: world.clone(), partition: *partition, ..PartitionStatus::default() };
            if let Some(failure) = lease.failure() {
                partitions.push(PartitionStatus { is_refused: true, failure, ..status });
                return false;
            } else if !is_over {
                partitions.push(PartitionStatus {
                    position: lease.position(),
                    cores: lease.handle.cores(),
                    is_asked_to_move: lease.handle.is_asked_to_move(),
                    ..status
                });
            }
            if lease.is_store_full() {
                stopped.push(StoppedWorld { world: world.clone(), reason: LogError::Full.to_string() });
            }
            !is_over
        });
        self.metrics.partitions.set(self.leases.len() as i64);
        let heartbeat = Heartbeat {
            worker: self.address.worker.to_string(),
            partitions,
            stopped,
            log_revision: fogline_world::log::REVISION,
            is_draining: self.budget.status(GroupKind::Physics).draining,
            ..Heartbeat::default()
        };
        self.context.bus.publish(&subjects::heartbeats(&self.address.site), &heartbeat);
    }
}
