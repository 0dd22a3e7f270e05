//! The parts of worlds that a worker runs: their admission, their mail, and the pulse that says they are alive.

mod lease;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_platform::{BusError, Context, Subscription};
use fogline_protocol::{
    subjects,
    world::{Heartbeat, PartitionMessage, PartitionStatus, partition_message},
};
use fogline_worker::{Address, OtherWork};
use fogline_world::PartitionId;
use lease::{PartitionInput, PartitionLease};
use parking_lot::Mutex;
use prometheus::{IntCounter, IntGauge};
use tokio::time::MissedTickBehavior;
use tokio_util::task::AbortOnDropHandle;

const HEARTBEAT_PERIOD: Duration = Duration::from_millis(100);

#[derive(Debug, Clone)]
struct PartitionMetrics {
    partitions: IntGauge,
    /// On time, then late.
    steps: [IntCounter; 2],
    /// Inputs, then actions.
    refusals: [IntCounter; 2],
    lost_writes: IntCounter,
}

/// What the worker's groups and its parts know of each other.
#[derive(Debug, Default)]
struct Capacity {
    free_cores: f32,
    is_draining: bool,
    /// The game and the cores of each part.
    usage: Vec<(String, f32)>,
}

/// They have a task of their own, so that the worker's groups never make a pulse late.
#[derive(Debug)]
pub(crate) struct Partitions {
    capacity: Arc<Mutex<Capacity>>,
    _task: AbortOnDropHandle<()>,
}

impl Partitions {
    pub(crate) async fn start(context: &Context, address: Address) -> Result<Self, BusError> {
        let posts = context
            .bus
            .subscribe(&subjects::worker_partitions(&address.site, &address.worker), 16_384)
            .await?;
        let (metrics, capacity) = (&context.metrics, Arc::default());
        let metrics = PartitionMetrics {
            partitions: metrics.int_gauge("world_parts", "Parts of worlds that the worker runs"),
            steps: metrics.counters(
                "world_steps_total",
                "Steps of those parts",
                "timing",
                ["on_time", "late"],
            ),
            refusals: metrics.counters(
                "world_refusals_total",
                "What players were not allowed",
                "what",
                ["input", "action"],
            ),
            lost_writes: metrics.counter(
                "world_failed_writes_total",
                "Writes to a world's log that failed, and are made again",
            ),
        };
        let supervisor = PartitionSupervisor {
            context: context.clone(),
            address,
            metrics,
            capacity: Arc::clone(&capacity),
            leases: HashMap::new(),
            refused: Vec::new(),
        };
        Ok(Self { capacity, _task: AbortOnDropHandle::new(tokio::spawn(supervisor.run(posts))) })
    }
}

impl OtherWork for Partitions {
    fn usage(&self) -> Vec<(String, f32)> {
        self.capacity.lock().usage.clone()
    }

    fn set_capacity(&self, free_cores: f32, is_draining: bool) {
        let mut capacity = self.capacity.lock();
        (capacity.free_cores, capacity.is_draining) = (free_cores, is_draining);
    }
}

struct PartitionSupervisor {
    context: Context,
    address: Address,
    metrics: PartitionMetrics,
    capacity: Arc<Mutex<Capacity>>,
    /// By world and part.
    leases: HashMap<(String, PartitionId), PartitionLease>,
    /// Since the last pulse.
    refused: Vec<PartitionStatus>,
}

impl PartitionSupervisor {
    async fn run(mut self, mut posts: Subscription) {
        let mut ticks = tokio::time::interval(HEARTBEAT_PERIOD);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                (post, _) = posts.next() => self.dispatch(post),
                _ = ticks.tick(), if !(self.leases.is_empty() && self.refused.is_empty()) => self.heartbeat(),
            }
        }
    }

    fn dispatch(&mut self, PartitionMessage { world, partition, what }: PartitionMessage) {
        let key = (world, partition);
        match (self.leases.get(&key), what) {
            (Some(lease), Some(partition_message::What::Packet(packet))) => {
                lease.deliver(PartitionInput::Packet(Instant::now(), packet))
            }
            (Some(lease), Some(partition_message::What::GhostUpdate(ghost_update))) => {
                lease.deliver(PartitionInput::GhostUpdate(Instant::now(), ghost_update))
            }
            (Some(lease), Some(partition_message::What::Open(_))) => lease.renew(),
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
        let mut capacity = self.capacity.lock();
        (!capacity.is_draining && (open.is_urgent || open.cores <= capacity.free_cores)).then_some(())?;
        capacity.free_cores -= open.cores;
        let _log = tracing::info_span!("part", game = open.game, world, part = partition).entered();
        let started = PartitionLease::start(
            (&self.context.bus, &self.address.site),
            (world.parse().ok()?, *partition),
            open,
            self.metrics.clone(),
        );
        started.inspect_err(|error| tracing::warn!(%error, "cannot start a thread")).ok()
    }

    fn heartbeat(&mut self) {
        self.leases.retain(|_, lease| !lease.is_over());
        let status = |((world, partition), lease): (&(String, PartitionId), &PartitionLease)| {
            let (position, cores) = lease.progress()?;
            Some(PartitionStatus {
                world: world.clone(),
                partition: *partition,
                position,
                cores,
                is_refused: false,
            })
        };
        let partitions = self.leases.iter().filter_map(status).chain(self.refused.drain(..)).collect();
        let mut capacity = self.capacity.lock();
        capacity.usage = self
            .leases
            .values()
            .map(|lease| (lease.game.clone(), lease.progress().unwrap_or_default().1))
            .collect();
        self.metrics.partitions.set(self.leases.len() as i64);
        let heartbeat = Heartbeat {
            worker: self.address.worker.to_string(),
            partitions,
            is_draining: capacity.is_draining,
            ..Heartbeat::default()
        };
        self.context.bus.publish(&subjects::heartbeats(&self.address.site), &heartbeat);
    }
}
