//! One part of a world, on its own thread, with the tasks that read and write its log.

use std::{
    collections::{HashMap, VecDeque},
    convert::Infallible,
    io,
    sync::Arc,
    thread::{JoinHandle, Thread},
    time::{Duration, Instant},
};

use cpu_time::ThreadTime;
use fogline_platform::{Bus, LogError, Logs, unix_ms};
use fogline_protocol::{
    Name, route, subjects,
    world::{Bundle, Entry, GhostUpdate, PartitionMessage, partition_message},
};
use fogline_world::{LogItem, LogReader, Partition, PartitionId, PartitionOutput, PartitionStats, log};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::PartitionMetrics;

/// Past this, the oldest packets and casts are dropped.
const MAX_INBOUND: usize = 16_384;
/// Batches of entries that wait for the store. Past this the newest are dropped, and the part writes them again.
const MAX_UNWRITTEN: usize = 32;
/// A candidate that is no longer asked for ends after this long.
const CANDIDATE_TIMEOUT: Duration = Duration::from_secs(3);
/// A part whose thread has been stuck for this long is not spoken for, so the site replaces it.
const STUCK_TIMEOUT: Duration = Duration::from_secs(5);
/// A bundle leaves once it has this many, so that its gateway is at work while the next is made.
const BUNDLE_DATAGRAMS: usize = 20;
const USAGE_WINDOW: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) enum PartitionInput {
    Packet(Instant, partition_message::Packet),
    GhostUpdate(Instant, GhostUpdate),
}

#[derive(Debug)]
struct Shared {
    log_items: Vec<LogItem>,
    inbound: VecDeque<PartitionInput>,
    /// Nothing more will be read, or the lease has been dropped.
    is_ended: bool,
    asked_for: Instant,
    last_turn: Instant,
    position: u64,
    cores: f32,
}

/// Dropping it ends the part.
#[derive(Debug)]
pub(super) struct PartitionLease {
    pub(super) game: String,
    shared: Arc<Mutex<Shared>>,
    thread: JoinHandle<()>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl PartitionLease {
    pub(super) fn start(
        (bus, site): (&Bus, &Name),
        (world, id): (Name, PartitionId),
        open: partition_message::Open,
        metrics: PartitionMetrics,
    ) -> io::Result<Self> {
        let (now, (log_items, inbound, is_ended, position)) = (Instant::now(), Default::default());
        let shared = Arc::new(Mutex::new(Shared {
            log_items,
            inbound,
            is_ended,
            asked_for: now,
            last_turn: now,
            position,
            cores: open.cores,
        }));
        let (entries, unwritten) = mpsc::channel(MAX_UNWRITTEN);
        let (runner, span) = (
            PartitionRunner {
                bus: bus.clone(),
                site: site.clone(),
                world: world.clone(),
                id,
                entries,
                metrics: metrics.clone(),
            },
            tracing::Span::current(),
        );
        let seen = shared.clone();
        let thread = std::thread::Builder::new()
            .name("part".into())
            .spawn(move || span.in_scope(|| runner.run(&seen)))?;
        let reading = tokio::spawn(
            read(bus.logs(site), world.clone(), shared.clone(), thread.thread().clone()).in_current_span(),
        );
        let writing = tokio::spawn(write(bus.logs(site), world, unwritten, metrics).in_current_span());
        Ok(Self { game: open.game, shared, thread, _tasks: [reading, writing].map(AbortOnDropHandle::new) })
    }

    /// A player's packet can wait for the next tick. A cast may be what that tick is waiting for.
    pub(super) fn deliver(&self, inbound: PartitionInput) {
        let (is_ghost_update, mut shared) =
            (matches!(inbound, PartitionInput::GhostUpdate(..)), self.shared.lock());
        if shared.inbound.len() == MAX_INBOUND {
            shared.inbound.pop_front();
        }
        shared.inbound.push_back(inbound);
        if is_ghost_update {
            self.thread.thread().unpark();
        }
    }

    pub(super) fn renew(&self) {
        self.shared.lock().asked_for = Instant::now();
    }

    pub(super) fn is_over(&self) -> bool {
        self.thread.is_finished()
    }

    /// Its position in the log and its cores, unless it is stuck.
    pub(super) fn progress(&self) -> Option<(u64, f32)> {
        let shared = self.shared.lock();
        (shared.last_turn.elapsed() < STUCK_TIMEOUT).then_some((shared.position, shared.cores))
    }
}

impl Drop for PartitionLease {
    fn drop(&mut self) {
        self.shared.lock().is_ended = true;
    }
}

async fn read(logs: Logs, world: Name, shared: Arc<Mutex<Shared>>, thread: Thread) {
    let Err(error): Result<Infallible, LogError> = async {
        let mut follower = logs.follow(&world).await?;
        let mut reader = LogReader::default();
        loop {
            let read = follower.next_item(&mut reader).await?;
            shared.lock().log_items.push(read);
            thread.unpark();
        }
    }
    .await;
    let reason = error.to_string();
    tracing::info!(reason, "a world's log can be read no further");
    shared.lock().is_ended = true;
}

async fn write(
    logs: Logs,
    world: Name,
    mut unwritten: mpsc::Receiver<Vec<Entry>>,
    metrics: PartitionMetrics,
) {
    let mut batches = Vec::new();
    while unwritten.recv_many(&mut batches, MAX_UNWRITTEN).await > 0 {
        let records = log::records(batches.drain(..).flatten().collect(), fastrand::u64(..));
        if let Err(error) = logs.append_all(&world, records).await {
            metrics.lost_writes.inc();
            tracing::debug!(%error, "cannot write to a world's log");
        }
    }
}

struct PartitionRunner {
    bus: Bus,
    site: Name,
    world: Name,
    id: PartitionId,
    entries: mpsc::Sender<Vec<Entry>>,
    metrics: PartitionMetrics,
}

impl PartitionRunner {
    fn run(self, shared: &Mutex<Shared>) {
        let (mut partition, mut window) = (None::<Partition>, (Instant::now(), ThreadTime::now()));
        loop {
            let (now, has_begun) = (Instant::now(), partition.as_ref().is_some_and(Partition::has_begun));
            let (log_items, inbound) = {
                let mut shared = shared.lock();
                if shared.is_ended
                    || !has_begun && now >= shared.asked_for + CANDIDATE_TIMEOUT
                    || partition.as_ref().is_some_and(Partition::is_over)
                {
                    return tracing::info!("a part of a world has ended");
                } else if now >= window.0 + USAGE_WINDOW {
                    let cores = window.1.elapsed().div_duration_f32(now - window.0);
                    (shared.cores, window) =
                        (if has_begun { cores } else { shared.cores }, (now, ThreadTime::now()));
                }
                shared.last_turn = now;
                (std::mem::take(&mut shared.log_items), std::mem::take(&mut shared.inbound))
            };
            for read in log_items {
                match (read, &mut partition) {
                    (LogItem::DecodedRecord(decoded, _), Some(partition)) => {
                        partition.apply_record(now, &decoded)
                    }
                    (LogItem::Start(world_state), _) => {
                        partition = Some(Partition::new(self.id, *world_state, now, unix_ms()))
                    }
                    (LogItem::DecodedRecord(..), None) => {}
                }
            }
            let Some(partition) = &mut partition else {
                std::thread::park_timeout(CANDIDATE_TIMEOUT / 10);
                continue;
            };
            shared.lock().position = partition.world_state().position();
            if partition.has_begun() && !has_begun {
                tracing::info!("a part of a world has begun");
            }
            for inbound in inbound {
                match inbound {
                    PartitionInput::Packet(at, packet) => {
                        partition.receive(at, &packet.session, packet.packet)
                    }
                    PartitionInput::GhostUpdate(at, ghost_update) => {
                        _ = partition.on_ghost_update(at, &ghost_update)
                    }
                }
            }
            std::thread::park_timeout(self.turn(partition).saturating_duration_since(Instant::now()));
        }
    }

    fn turn(&self, partition: &mut Partition) -> Instant {
        let (mut entries, mut bundles) = (Vec::new(), HashMap::<String, Bundle>::new());
        let send = |link: &str, bundle: Bundle| {
            link.parse()
                .into_iter()
                .for_each(|link| self.bus.publish(&subjects::link(&self.site, &link), &bundle));
        };
        let flush = |entries: &mut Vec<Entry>| {
            if !entries.is_empty() && self.entries.try_send(std::mem::take(entries)).is_err() {
                self.metrics.lost_writes.inc();
            }
        };
        let wake = partition.turn(Instant::now(), &mut |out| match out {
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
                let post = PartitionMessage {
                    world: self.world.to_string(),
                    partition: to.id,
                    what: Some(partition_message::What::GhostUpdate(ghost_update)),
                };
                to.worker.parse().into_iter().for_each(|worker| {
                    self.bus.publish(&subjects::worker_partitions(&self.site, &worker), &post)
                });
            }
        });
        bundles
            .into_iter()
            .filter(|(_, rest)| !rest.datagrams.is_empty())
            .for_each(|(link, rest)| send(&link, rest));
        flush(&mut entries);
        let PartitionStats { steps, late_steps, refused_inputs, refused_actions } = partition.take_stats();
        let counters = self.metrics.steps.iter().chain(&self.metrics.refusals);
        counters
            .zip([steps - late_steps, late_steps, refused_inputs, refused_actions])
            .for_each(|(counter, count)| counter.inc_by(count));
        wake
    }
}
