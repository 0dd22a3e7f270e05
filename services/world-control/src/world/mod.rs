//! One world as this replica follows its log: its state, and the requests that wait for their outcomes.

mod reader;

use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_platform::{Logs, worlds::WorldError};
use fogline_protocol::{
    Name,
    world::{Entry, Outcome, entry::What},
};
use fogline_tenancy::{NoRoom, Shares, Turns};
use fogline_world::{Controller, DecodedRecord, WorldState, log};
use parking_lot::Mutex;
use reader::Reader;
use tokio::sync::{RwLock, oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    heartbeats::RecentHeartbeats,
    snapshots::{SnapshotStep, Snapshots},
    storage::Storage,
};

/// How long an entry that has been stored may take to be read back.
const OUTCOME_LIMIT: Duration = Duration::from_secs(5);
/// A failed write stops a world for this long, unless a later record shows that the log takes writes again.
const WRITE_FAULT_TTL: Duration = Duration::from_secs(60);

/// What all the worlds that a replica follows share.
#[derive(Debug)]
pub(crate) struct Surroundings {
    pub(crate) logs: Logs,
    pub(crate) memory: Shares,
    pub(crate) storage: Storage,
    pub(crate) heartbeats: RecentHeartbeats,
    pub(crate) rewinds: AtomicU64,
    /// Why the store does not answer, while it does not.
    pub(crate) store_fault: Mutex<Option<String>>,
    /// A game's logs are read from their starts one at a time, since that takes memory which is not counted yet.
    openings: Turns,
    applying: Turns,
    saving: Turns,
}

impl Surroundings {
    pub(crate) fn new(logs: Logs, memory: Shares) -> Self {
        Self {
            logs,
            memory,
            storage: Storage::default(),
            heartbeats: RecentHeartbeats::default(),
            rewinds: AtomicU64::default(),
            store_fault: Mutex::default(),
            openings: Turns::default(),
            applying: Turns::default(),
            saving: Turns::default(),
        }
    }
}

/// A world whose log is read continuously, until this is dropped.
#[derive(Debug)]
pub(crate) struct FollowedWorld {
    surroundings: Arc<Surroundings>,
    id: Name,
    /// Empty if it is not known.
    game: String,
    /// `None` until the log has been read as far as a snapshot.
    world_state: RwLock<Option<WorldState>>,
    pub(crate) controller: Mutex<Controller>,
    snapshots: Mutex<Snapshots>,
    /// `None` until the reader has caught up, and an error while the log cannot be read.
    readiness: watch::Sender<Option<Result<(), WorldError>>>,
    /// The serial number of the last event.
    serial: watch::Sender<u64>,
    /// The callers that are waiting for an outcome, by request number.
    waiting: Mutex<HashMap<u64, Vec<oneshot::Sender<Outcome>>>>,
    /// When a write last failed, and why.
    write_fault: Arc<Mutex<Option<(Instant, String)>>>,
    rewinds: AtomicU64,
    reader: OnceLock<AbortOnDropHandle<()>>,
}

pub(crate) fn still_reading() -> WorldError {
    WorldError::Unavailable("the world's log is still being read".into())
}

pub(crate) fn no_memory(error: NoRoom) -> WorldError {
    WorldError::NoRoom(format!("the gateway has no memory for this: {error}"))
}

/// Whether each instance has a partition, and each partition is alive.
pub(crate) fn is_running(now: Instant, world_state: &WorldState, controller: &Controller) -> bool {
    let partitions = &world_state.layout().partitions;
    partitions.iter().all(|partition| controller.cores(now, partition.id).is_some())
        && world_state
            .instances()
            .all(|instance| partitions.iter().any(|partition| partition.instance == instance))
}

impl FollowedWorld {
    pub(crate) fn follow(surroundings: Arc<Surroundings>, id: Name, game: &str) -> Arc<Self> {
        let world = Arc::new(Self {
            surroundings: surroundings.clone(),
            id: id.clone(),
            game: game.into(),
            world_state: RwLock::default(),
            controller: Mutex::new(Controller::new(fastrand::u64(..))),
            snapshots: Mutex::default(),
            readiness: watch::Sender::default(),
            serial: watch::Sender::default(),
            waiting: Mutex::default(),
            write_fault: Arc::default(),
            rewinds: AtomicU64::default(),
            reader: OnceLock::new(),
        });
        let reader = Reader { world: Arc::downgrade(&world), surroundings, id, game: game.into() };
        _ = world.reader.set(AbortOnDropHandle::new(tokio::spawn(reader.run())));
        world
    }

    pub(crate) fn id(&self) -> &Name {
        &self.id
    }

    pub(crate) fn game(&self) -> &str {
        &self.game
    }

    /// How often the log has been found to be restored or cut short.
    pub(crate) fn rewinds(&self) -> u64 {
        self.rewinds.load(Relaxed)
    }

    pub(crate) fn mark_deleted(&self) {
        self.reader.get().inspect(|reader| reader.abort());
        self.readiness.send_replace(Some(Err(WorldError::Unknown)));
    }

    pub(crate) fn is_deleted(&self) -> bool {
        *self.readiness.borrow() == Some(Err(WorldError::Unknown))
    }

    pub(crate) fn is_unreadable(&self) -> bool {
        matches!(*self.readiness.borrow(), Some(Err(WorldError::Unavailable(_))))
    }

    /// Why this replica cannot read or write the world's log, if it cannot.
    pub(crate) fn fault(&self) -> Option<String> {
        if let Some(Err(WorldError::Unavailable(reason))) = &*self.readiness.borrow() {
            return Some(reason.clone());
        }
        let write_fault = self.write_fault.lock().clone().filter(|(at, _)| at.elapsed() < WRITE_FAULT_TTL);
        write_fault.map(|(_, reason)| reason).or_else(|| self.surroundings.store_fault.lock().clone())
    }

    /// Why the world is stopped, as far as any replica or worker has said.
    pub(crate) fn stop_reason(&self) -> Option<String> {
        self.fault().or_else(|| self.surroundings.heartbeats.stop_reason(&self.id))
    }

    pub(crate) async fn ready(&self) -> Result<(), WorldError> {
        _ = self.readiness.subscribe().wait_for(Option::is_some).await;
        self.check_ready()
    }

    fn check_ready(&self) -> Result<(), WorldError> {
        self.readiness.borrow().clone().unwrap_or_else(|| Err(still_reading()))
    }

    pub(crate) async fn with<T>(&self, access: impl FnOnce(&WorldState) -> T) -> Result<T, WorldError> {
        let world_state = self.world_state.read().await;
        self.check_ready()?;
        world_state.as_ref().map(access).ok_or_else(still_reading)
    }

    /// Gives access to the state without waiting. Returns `None` while a record is being applied.
    pub(crate) fn try_with<T>(&self, access: impl FnOnce(&WorldState) -> T) -> Result<Option<T>, WorldError> {
        let world_state = self.world_state.try_read();
        self.check_ready()?;
        Ok(world_state.ok().and_then(|world_state| world_state.as_ref().map(access)))
    }

    /// Waits for an event after the one with this serial number.
    pub(crate) async fn event_after(&self, serial: u64) {
        _ = self.serial.subscribe().wait_for(|last| *last > serial).await;
    }

    fn append(&self, records: Vec<Bytes>) -> impl Future<Output = Result<(), WorldError>> + use<> {
        let logs = self.surroundings.logs.clone();
        let id = self.id.clone();
        let write_fault = self.write_fault.clone();
        async move {
            let written = logs.append_all(&id, records).await;
            if let Err(error) = &written {
                let reason = format!("its log cannot be written: {error}");
                if write_fault.lock().replace((Instant::now(), reason)).is_none() {
                    tracing::warn!(world = %id, %error, "a world's log cannot be written");
                }
            }
            Ok(written?)
        }
    }

    fn write(&self, request: u64, what: What) -> impl Future<Output = Result<(), WorldError>> + use<> {
        self.append(log::records(vec![Entry { partition: 0, request, what: Some(what) }], fastrand::u64(..)))
    }

    /// Writes an entry. Returns its outcome, once it is in the log and in effect.
    pub(crate) async fn request(&self, request: u64, what: What) -> Result<Outcome, WorldError> {
        let (sender, outcome) = oneshot::channel();
        {
            let mut waiting = self.waiting.lock();
            waiting.retain(|_, senders| senders.iter().any(|sender| !sender.is_closed()));
            waiting.entry(request).or_default().push(sender);
        }
        self.write(request, what).await?;
        match tokio::time::timeout(OUTCOME_LIMIT, outcome).await {
            Ok(Ok(Outcome { refusal: Some(reason), .. })) => Err(WorldError::Refused(reason)),
            Ok(Ok(outcome)) => Ok(outcome),
            _ => Err(WorldError::Unavailable("what was written has not been read back".into())),
        }
    }

    /// Writes an entry in the background. Whoever needs it writes it again if it is lost.
    pub(crate) fn write_in_background(&self, request: u64, what: What) {
        tokio::spawn(self.write(request, what));
    }

    /// Starts a snapshot, if one is due. Only the replica that controls the world calls this.
    pub(crate) fn save_if_due(&self, world_state: &WorldState, is_tight: bool) {
        let mesh_bytes = world_state.mesh_bytes();
        if let Some(mark) =
            self.snapshots.lock().mark_if_due(mesh_bytes, world_state.object_count(), is_tight)
        {
            self.write_in_background(mark, What::Mark(true));
        }
    }

    fn apply(self: &Arc<Self>, world_state: &mut WorldState, decoded: &DecodedRecord, bytes: usize) {
        let mut changes = world_state.apply(decoded);
        *self.write_fault.lock() = None;
        for outcome in std::mem::take(&mut changes.outcomes) {
            for sender in self.waiting.lock().remove(&outcome.number).unwrap_or_default() {
                _ = sender.send(outcome.clone());
            }
        }
        let last_serial = world_state.last_serial();
        self.serial.send_if_modified(|serial| std::mem::replace(serial, last_serial) != last_serial);
        match self.snapshots.lock().on_record(decoded, bytes, &changes) {
            Some(SnapshotStep::Write(mark)) => {
                _ = tokio::spawn(self.clone().write_snapshot(world_state.clone(), mark))
            }
            Some(SnapshotStep::Trim(wait, position)) => {
                let (logs, id) = (self.surroundings.logs.clone(), self.id.clone());
                tokio::spawn(async move {
                    tokio::time::sleep(wait).await;
                    logs.trim(&id, position).await
                });
            }
            None => {}
        }
    }

    async fn write_snapshot(self: Arc<Self>, world_state: WorldState, mark: u64) {
        let mut holding = self.surroundings.memory.open(&self.game);
        holding.force(world_state.held_bytes());
        let encode = move || log::snapshot_records(&world_state.snapshot(), mark);
        if let Ok(records) = self.surroundings.saving.run(&self.game, encode).await {
            _ = self.append(records).await;
        }
    }
}
