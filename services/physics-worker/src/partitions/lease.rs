//! One partition as the job of a lease, with the tasks that read and write its world's log.

use std::{
    collections::{HashMap, VecDeque},
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_hosting::{
    AdmissionError, CpuMeter, Ending, Job, LeaseHandle, LeaseMemory, LeaseWaker, Memory, Usage,
};
use fogline_physics::Level;
use fogline_platform::{Bus, LogError, Logs, unix_ms};
use fogline_policy::capacity;
use fogline_protocol::{
    GroupKind, Malformed, Name, route, subjects,
    world::{Bundle, Entry, GhostUpdate, PartitionMessage, partition_message},
};
use fogline_simulation::Asset;
use fogline_world::{LogItem, LogReader, Partition, PartitionId, PartitionOutput, PartitionStats, log};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{PartitionMetrics, PartitionSupervisor};

/// The most batches of entries that may wait for the store. Past this the newest are dropped, and the partition writes
/// them again.
const MAX_UNWRITTEN: usize = 32;
/// A candidate that is no longer asked for ends after this long.
const CANDIDATE_TIMEOUT: Duration = Duration::from_secs(3);
/// A partition whose thread has been stuck for this long has failed, so the site replaces it.
const STUCK_TIMEOUT: Duration = Duration::from_secs(5);
/// A bundle is sent once it has this many datagrams, so that its gateway is at work while the next is made.
const BUNDLE_DATAGRAMS: usize = 20;
/// The log is read no further ahead of the partition than this.
const MAX_UNAPPLIED_BYTES: usize = 1 << 20;
const READING_PAUSE: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(super) enum PartitionInput {
    Packet(partition_message::Packet),
    GhostUpdate(GhostUpdate),
}

/// What the partition's thread shares with the supervisor, and with the task that reads the log.
#[derive(Debug)]
struct Shared {
    /// What has been read from the log and not yet applied. Unlike inputs, these items are never dropped.
    log_items: Vec<LogItem>,
    /// The size of the records in `log_items`.
    log_bytes: usize,
    has_log_ended: bool,
    /// Why the worker has ended the partition, if it has.
    failure: Option<String>,
    /// Whether the last write to the log found its store full.
    is_store_full: bool,
    /// When the controller last asked for the partition.
    asked_for: Instant,
    last_polled: Instant,
    /// How far the partition has read the log.
    position: u64,
}

/// A handle to a running partition. Dropping it ends the partition.
#[derive(Debug)]
pub(super) struct PartitionLease {
    pub(super) handle: LeaseHandle<PartitionInput>,
    shared: Arc<Mutex<Shared>>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl PartitionLease {
    /// An urgent partition replaces one that has died, so it is taken even by a worker that is full.
    pub(super) fn start(
        supervisor: &PartitionSupervisor,
        world: Name,
        id: PartitionId,
        open: partition_message::Open,
    ) -> Result<Self, AdmissionError> {
        let PartitionSupervisor { context, address, metrics, budget, .. } = supervisor;
        let now = Instant::now();
        let shared = Shared {
            log_items: Vec::new(),
            log_bytes: 0,
            has_log_ended: false,
            failure: None,
            is_store_full: false,
            asked_for: now,
            last_polled: now,
            position: 0,
        };
        let shared = Arc::new(Mutex::new(shared));
        let (entries, unwritten) = mpsc::channel(MAX_UNWRITTEN);
        let memory = LeaseMemory::new(&budget.memory, &open.game)?;
        let job = PartitionJob {
            memory: memory.clone(),
            outputs: Outputs {
                bus: context.bus.clone(),
                site: address.site.clone(),
                world: world.clone(),
                entries,
                metrics: metrics.clone(),
            },
            id,
            partition: None,
            shared: shared.clone(),
        };
        let handle = budget.admit(GroupKind::Physics, memory, job, |status| {
            let fits = open.is_urgent || open.cores <= capacity::free(&status);
            if fits { Ok(open.cores) } else { Err(AdmissionError::Full) }
        })?;
        let logs = context.bus.logs(&address.site);
        let levels = Levels { memory: budget.memory.clone(), game: open.game };
        let reading = read(logs.clone(), world.clone(), levels, shared.clone(), handle.waker());
        let reading = tokio::spawn(reading.in_current_span());
        let writing =
            tokio::spawn(write(logs, world, unwritten, shared.clone(), metrics.clone()).in_current_span());
        Ok(Self { handle, shared, _tasks: [reading, writing].map(AbortOnDropHandle::new) })
    }

    pub(super) fn renew(&self) {
        self.shared.lock().asked_for = Instant::now();
    }

    /// How far the partition has read the log.
    pub(super) fn position(&self) -> u64 {
        self.shared.lock().position
    }

    /// Why the partition cannot go on, if it has failed or its thread is stuck.
    pub(super) fn failure(&self) -> Option<String> {
        let shared = self.shared.lock();
        let is_stuck = shared.last_polled.elapsed() >= STUCK_TIMEOUT;
        shared.failure.clone().or_else(|| is_stuck.then(|| format!("a step took over {STUCK_TIMEOUT:?}")))
    }

    pub(super) fn is_store_full(&self) -> bool {
        self.shared.lock().is_store_full
    }
}

/// Builds a game's levels in the worker's cache, so that its partitions and groups share them.
struct Levels {
    memory: Memory,
    game: String,
}

impl Levels {
    async fn build(&self, item: &LogItem) -> Result<(), Malformed> {
        let levels: Vec<_> = match item {
            LogItem::Start(world_state) => world_state.meshes().collect(),
            LogItem::DecodedRecord(record, _) => record.meshes().collect(),
        };
        for level in levels {
            let bytes = level.bytes().clone();
            let holding = self.memory.open(&self.game);
            level.adopt(
                &self
                    .memory
                    .load(level.hash(), holding, |reserve| Level::decode_within(bytes, reserve))
                    .await?,
            );
        }
        Ok(())
    }
}

async fn read(logs: Logs, world: Name, levels: Levels, shared: Arc<Mutex<Shared>>, waker: LeaseWaker) {
    let Err(error): Result<Infallible, LogError> = async {
        let mut follower = logs.follow(&world).await?;
        let mut reader = LogReader::default();
        loop {
            let item = follower.next_item(&mut reader).await?;
            levels.build(&item).await.inspect_err(|error| shared.lock().failure = Some(error.to_string()))?;
            while shared.lock().log_bytes > MAX_UNAPPLIED_BYTES {
                tokio::time::sleep(READING_PAUSE).await;
            }
            let mut shared = shared.lock();
            shared.log_bytes += if let LogItem::DecodedRecord(_, bytes) = &item { *bytes } else { 0 };
            shared.log_items.push(item);
            waker.wake();
        }
    }
    .await;
    let reason = error.to_string();
    if matches!(error, LogError::Gone) {
        tracing::info!("a world has been deleted");
    } else {
        tracing::warn!(reason, "a world's log can be read no further");
    }
    shared.lock().has_log_ended = true;
}

async fn write(
    logs: Logs,
    world: Name,
    mut unwritten: mpsc::Receiver<Vec<Entry>>,
    shared: Arc<Mutex<Shared>>,
    metrics: PartitionMetrics,
) {
    let mut batches = Vec::new();
    while unwritten.recv_many(&mut batches, MAX_UNWRITTEN).await > 0 {
        let records = log::records(batches.drain(..).flatten().collect(), fastrand::u64(..));
        let written = logs.append_all(&world, records).await;
        shared.lock().is_store_full = matches!(written, Err(LogError::Full));
        if let Err(error) = written {
            metrics.lost_writes.inc();
            tracing::debug!(%error, "cannot write to a world's log");
        }
    }
}

struct PartitionJob {
    memory: LeaseMemory,
    outputs: Outputs,
    id: PartitionId,
    /// `None` until the log has been read as far as a snapshot.
    partition: Option<Partition>,
    shared: Arc<Mutex<Shared>>,
}

impl PartitionJob {
    /// Whether the partition is in the world's layout, and no longer a candidate.
    fn has_begun(&self) -> bool {
        self.partition.as_ref().is_some_and(Partition::has_begun)
    }
}

impl Job for PartitionJob {
    type Input = PartitionInput;
    const MAX_INPUTS: usize = 16_384;

    fn poll(&mut self, inputs: VecDeque<(Instant, PartitionInput)>, _: &mut CpuMeter) -> Instant {
        let now = Instant::now();
        let had_begun = self.has_begun();
        let log_items = {
            let mut shared = self.shared.lock();
            shared.last_polled = now;
            shared.log_bytes = 0;
            std::mem::take(&mut shared.log_items)
        };
        for item in log_items {
            match (item, &mut self.partition) {
                (LogItem::Start(state), _) => {
                    self.partition = Some(Partition::new(self.id, *state, now, unix_ms()))
                }
                (LogItem::DecodedRecord(record, _), Some(partition)) => partition.apply_record(now, &record),
                (LogItem::DecodedRecord(..), None) => {}
            }
            if let Err(Malformed(reason)) = self.memory.hold(self.held_bytes()) {
                self.fail(reason);
            }
        }
        let Some(partition) = &mut self.partition else { return now + CANDIDATE_TIMEOUT / 10 };
        self.shared.lock().position = partition.world_state().position();
        if partition.has_begun() && !had_begun {
            tracing::info!("a partition has begun");
        }
        for (at, input) in inputs {
            match input {
                PartitionInput::Packet(packet) => partition.receive(at, &packet.session, packet.packet),
                PartitionInput::GhostUpdate(update) => _ = partition.on_ghost_update(at, &update),
            }
        }
        self.outputs.turn(partition, &self.memory).unwrap_or_else(|Malformed(reason)| {
            self.fail(reason);
            now
        })
    }

    fn has_arrived(&self) -> bool {
        self.has_begun()
    }

    fn is_leaving(&self) -> bool {
        let entry = self.partition.as_ref().and_then(|partition| partition.world_state().partition(self.id));
        entry.is_some_and(|entry| entry.is_leaving)
    }

    fn held_bytes(&self) -> usize {
        self.partition.as_ref().map_or(0, Partition::held_bytes)
    }

    fn is_over(&self, now: Instant) -> bool {
        let shared = self.shared.lock();
        let is_unwanted = !self.has_begun() && now >= shared.asked_for + CANDIDATE_TIMEOUT;
        shared.failure.is_some()
            || shared.has_log_ended
            || is_unwanted
            || self.partition.as_ref().is_some_and(Partition::is_over)
    }

    fn measure(&mut self, cores: f32, _: u32) -> Option<Usage> {
        self.has_begun().then(|| Usage { cores, ..Usage::default() })
    }

    /// Ends the partition. The next heartbeat tells its controller why.
    fn fail(&mut self, reason: String) {
        tracing::warn!(reason, "a partition failed");
        self.partition = None;
        self.shared.lock().failure = Some(reason);
    }

    fn finish(self, _: Ending, _: &mut CpuMeter) {
        tracing::info!("a partition has ended");
    }
}

/// Where a partition's packets, ghost updates and log entries go.
struct Outputs {
    bus: Bus,
    site: Name,
    world: Name,
    entries: mpsc::Sender<Vec<Entry>>,
    metrics: PartitionMetrics,
}

impl Outputs {
    /// Lets the partition do what is due, and sends what that gives. Returns when to call again.
    fn turn(&self, partition: &mut Partition, memory: &LeaseMemory) -> Result<Instant, Malformed> {
        let mut entries = Vec::new();
        let mut bundles = HashMap::<String, Bundle>::new();
        let send = |link: &str, bundle: Bundle| {
            if let Ok(link) = link.parse() {
                self.bus.publish(&subjects::link(&self.site, &link), &bundle);
            }
        };
        let flush = |entries: &mut Vec<Entry>| {
            if !entries.is_empty() && self.entries.try_send(std::mem::take(entries)).is_err() {
                self.metrics.lost_writes.inc();
            }
        };
        let wake = partition.turn(Instant::now(), &|bytes| memory.hold(bytes), &mut |out| match out {
            PartitionOutput::Entry(entry) => entries.push(entry),
            PartitionOutput::Player { link, lease, packet } => {
                // The store can be at work while the players are served.
                flush(&mut entries);
                let bundle = bundles.entry(link.into()).or_default();
                bundle.datagrams.push(route(lease, &packet));
                if bundle.datagrams.len() == BUNDLE_DATAGRAMS {
                    send(link, std::mem::take(bundle));
                }
            }
            PartitionOutput::GhostUpdate { to, ghost_update } => {
                let message = PartitionMessage {
                    world: self.world.to_string(),
                    partition: to.id,
                    what: Some(partition_message::What::GhostUpdate(ghost_update)),
                };
                if let Ok(worker) = to.worker.parse() {
                    self.bus.publish(&subjects::worker_partitions(&self.site, &worker), &message);
                }
            }
        });
        for (link, rest) in bundles.into_iter().filter(|(_, rest)| !rest.datagrams.is_empty()) {
            send(&link, rest);
        }
        flush(&mut entries);
        let PartitionStats { steps, late_steps, refused_inputs, refused_actions } = partition.take_stats();
        let [on_time, late] = &self.metrics.steps;
        on_time.inc_by(steps - late_steps);
        late.inc_by(late_steps);
        let [inputs, actions] = &self.metrics.refusals;
        inputs.inc_by(refused_inputs);
        actions.inc_by(refused_actions);
        wake
    }
}
