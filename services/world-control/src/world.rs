//! One world as this replica follows its log: its state, the requests that wait for their outcomes, and its snapshots.

use std::{
    collections::{HashMap, VecDeque},
    convert::Infallible,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use fogline_platform::{Logs, worlds::WorldError};
use fogline_protocol::{
    Name,
    world::{Entry, Outcome, entry::What},
};
use fogline_world::{Controller, DecodedRecord, LogItem, LogReader, WorldState, log};
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::heartbeats::RecentHeartbeats;

/// How long an entry that has been stored may take to be read back.
const OUTCOME_LIMIT: Duration = Duration::from_secs(5);
/// A snapshot is due after this many records or bytes, but not before four times the last snapshot's size.
const SNAPSHOT_AFTER_RECORDS: usize = 2_000;
const SNAPSHOT_AFTER_BYTES: usize = 1 << 20;
/// A snapshot's mark makes readers drop any large entry that has only partly been written. So a snapshot is put off for
/// this long after a piece of such an entry, or after another mark, unless the log has grown by too much.
const SNAPSHOT_DELAY: Duration = Duration::from_secs(10);
const MAX_UNSAVED_BYTES: usize = 256 << 20;

/// All that this replica knows of a world from its log and its workers' heartbeats.
#[derive(Debug)]
pub(crate) struct State {
    pub(crate) world_state: WorldState,
    pub(crate) controller: Controller,
    snapshots: Snapshots,
}

/// Tracks the log's snapshots. Each is announced by a mark, and holds the world's state at the mark's position.
#[derive(Debug, Default)]
struct Snapshots {
    /// The records and bytes that have been logged since the last mark or finished snapshot.
    unsaved_records: usize,
    unsaved_bytes: usize,
    /// The size of the last snapshot, counted from its mark to its end.
    last_bytes: usize,
    mark_request: u64,
    mark_position: u64,
    /// The positions of the last two marks that have snapshots.
    saved: VecDeque<u64>,
    /// The request number of the mark that this replica wrote.
    own_mark: Option<u64>,
    delayed_since: Option<Instant>,
}

impl State {
    /// Whether each instance has a partition, and each partition is alive.
    pub(crate) fn is_running(&self, now: Instant) -> bool {
        let partitions = &self.world_state.layout().partitions;
        partitions.iter().all(|partition| self.controller.cores(now, partition.id).is_some())
            && self
                .world_state
                .instances()
                .all(|instance| partitions.iter().any(|partition| partition.instance == instance))
    }
}

/// A world whose log is read continuously, until this is dropped.
#[derive(Debug)]
pub(crate) struct FollowedWorld {
    logs: Logs,
    id: Name,
    /// `None` until the log has been read as far as a snapshot.
    state: Mutex<Option<State>>,
    /// `None` until the reader has caught up, and an error once the log can be read no further.
    readiness: watch::Sender<Option<Result<(), WorldError>>>,
    /// The serial number of the last event.
    serial: watch::Sender<u64>,
    /// The callers that are waiting for an outcome, by request number.
    waiting: Mutex<HashMap<u64, Vec<oneshot::Sender<Outcome>>>>,
    reader: std::sync::OnceLock<AbortOnDropHandle<()>>,
}

pub(crate) fn still_reading() -> WorldError {
    WorldError::Unavailable("the world's log is still being read".into())
}

impl FollowedWorld {
    pub(crate) fn follow(logs: Logs, id: Name, heartbeats: Arc<RecentHeartbeats>) -> Arc<Self> {
        let world = Arc::new(Self {
            logs: logs.clone(),
            id: id.clone(),
            state: Mutex::default(),
            readiness: watch::Sender::default(),
            serial: watch::Sender::default(),
            waiting: Mutex::default(),
            reader: Default::default(),
        });
        let weak = Arc::downgrade(&world);
        let reader = tokio::spawn(async move {
            let Err(error) = Self::read(&weak, &logs, &id, &heartbeats).await;
            if error != WorldError::Unknown {
                tracing::warn!(world = %id, fault = %error, "a world's log can be read no further");
            }
            if let Some(world) = weak.upgrade() {
                world.end(error);
            }
        });
        _ = world.reader.set(AbortOnDropHandle::new(reader));
        world
    }

    pub(crate) fn id(&self) -> &Name {
        &self.id
    }

    pub(crate) fn end(&self, error: WorldError) {
        self.readiness.send_replace(Some(Err(error)));
    }

    /// Why the log can be read no further, if so.
    pub(crate) fn end_reason(&self) -> Option<WorldError> {
        self.readiness.borrow().clone()?.err()
    }

    pub(crate) async fn ready(&self) -> Result<(), WorldError> {
        _ = self.readiness.subscribe().wait_for(Option::is_some).await;
        self.end_reason().map_or(Ok(()), Err)
    }

    fn check_ready(&self) -> Result<(), WorldError> {
        self.readiness.borrow().clone().unwrap_or_else(|| Err(still_reading()))
    }

    pub(crate) fn with<T>(&self, access: impl FnOnce(&mut State) -> T) -> Result<T, WorldError> {
        self.check_ready()?;
        self.state.lock().as_mut().map(access).ok_or_else(still_reading)
    }

    /// Gives access to the state without waiting for its lock. Returns `None` while the state is in use.
    pub(crate) fn try_with<T>(&self, access: impl FnOnce(&mut State) -> T) -> Result<Option<T>, WorldError> {
        self.check_ready()?;
        Ok(self.state.try_lock().and_then(|mut state| state.as_mut().map(access)))
    }

    /// Waits for an event after the one with this serial number.
    pub(crate) async fn event_after(&self, serial: u64) {
        _ = self.serial.subscribe().wait_for(|last| *last > serial).await;
    }

    fn write(&self, request: u64, what: What) -> impl Future<Output = Result<(), WorldError>> + use<> {
        let logs = self.logs.clone();
        let id = self.id.clone();
        let records =
            log::records(vec![Entry { partition: 0, request, what: Some(what) }], fastrand::u64(..));
        async move { Ok(logs.append_all(&id, records).await?) }
    }

    /// Writes an entry. Returns the objects that it made, once it is in the log and in effect.
    pub(crate) async fn request(&self, request: u64, what: What) -> Result<Vec<u64>, WorldError> {
        let (sender, outcome) = oneshot::channel();
        {
            let mut waiting = self.waiting.lock();
            waiting.retain(|_, senders| senders.iter().any(|sender| !sender.is_closed()));
            waiting.entry(request).or_default().push(sender);
        }
        self.write(request, what).await?;
        match tokio::time::timeout(OUTCOME_LIMIT, outcome).await {
            Ok(Ok(Outcome { refusal: Some(reason), .. })) => Err(WorldError::Refused(reason)),
            Ok(Ok(Outcome { ids, .. })) => Ok(ids),
            _ => Err(WorldError::Unavailable("what was written has not been read back".into())),
        }
    }

    /// Writes an entry in the background. Whoever needs it writes it again if it is lost.
    pub(crate) fn write_in_background(&self, request: u64, what: What) {
        tokio::spawn(self.write(request, what));
    }

    /// Starts a snapshot, if one is due. Only the replica that controls the world calls this.
    pub(crate) fn save_if_due(&self, state: &mut State) {
        let snapshots = &mut state.snapshots;
        let bytes = snapshots.unsaved_bytes;
        let is_delayed = bytes < MAX_UNSAVED_BYTES
            && snapshots.delayed_since.is_some_and(|since| since.elapsed() < SNAPSHOT_DELAY);
        let has_grown = snapshots.unsaved_records > SNAPSHOT_AFTER_RECORDS || bytes > SNAPSHOT_AFTER_BYTES;
        if !is_delayed && has_grown && bytes > 4 * snapshots.last_bytes {
            snapshots.unsaved_records = 0;
            snapshots.unsaved_bytes = 0;
            self.write_in_background(*snapshots.own_mark.insert(fastrand::u64(1..)), What::Mark(true));
        }
    }

    /// Follows the log until that fails. The world is held only while a record is applied, so that it can be dropped.
    async fn read(
        world: &Weak<Self>,
        logs: &Logs,
        id: &Name,
        heartbeats: &RecentHeartbeats,
    ) -> Result<Infallible, WorldError> {
        let mut follower = logs.follow(id).await?;
        let mut reader = LogReader::default();
        loop {
            let read = follower.next_item(&mut reader).await?;
            let world = world.upgrade().ok_or(WorldError::Unknown)?;
            let mut guard = world.state.lock();
            match (read, guard.as_mut()) {
                (LogItem::Start(world_state), _) => {
                    world.serial.send_replace(world_state.last_serial());
                    let controller = Controller::new(fastrand::u64(..));
                    *guard = Some(State {
                        world_state: *world_state,
                        controller,
                        snapshots: Snapshots::default(),
                    });
                }
                (LogItem::DecodedRecord(decoded, bytes), Some(state)) => world.apply(state, &decoded, bytes),
                (LogItem::DecodedRecord(..), None) => {}
            }
            if follower.has_caught_up()
                && world.readiness.borrow().is_none()
                && let Some(state) = guard.as_mut()
            {
                heartbeats.replay(id, &mut state.controller);
                world.readiness.send_replace(Some(Ok(())));
            }
        }
    }

    fn apply(&self, state: &mut State, decoded: &DecodedRecord, bytes: usize) {
        let changes = state.world_state.apply(decoded);
        for outcome in changes.outcomes {
            for sender in self.waiting.lock().remove(&outcome.number).unwrap_or_default() {
                _ = sender.send(outcome.clone());
            }
        }
        let last_serial = state.world_state.last_serial();
        self.serial.send_if_modified(|serial| std::mem::replace(serial, last_serial) != last_serial);

        let snapshots = &mut state.snapshots;
        snapshots.unsaved_records += 1;
        snapshots.unsaved_bytes += bytes;
        if let Some(has_more) = decoded.has_more.or(changes.mark.map(|_| true)) {
            snapshots.delayed_since = has_more.then(Instant::now);
        }
        if let Some(request) = changes.mark {
            snapshots.mark_request = request;
            snapshots.mark_position = decoded.position;
            if snapshots.own_mark == Some(request) {
                self.write_snapshot(state.world_state.clone(), request);
            }
        } else if decoded.snapshot == Some(snapshots.mark_request) {
            snapshots.last_bytes = snapshots.unsaved_bytes;
            self.trim(snapshots);
        } else {
            return;
        }
        snapshots.unsaved_records = 0;
        snapshots.unsaved_bytes = 0;
    }

    fn write_snapshot(&self, world_state: WorldState, mark: u64) {
        let logs = self.logs.clone();
        let id = self.id.clone();
        let records =
            tokio::task::spawn_blocking(move || log::snapshot_records(&world_state.snapshot(), mark));
        tokio::spawn(async move { logs.append_all(&id, records.await.unwrap_or_default()).await });
    }

    /// Records a finished snapshot, and trims the log. The previous snapshot is kept, so that a reader which is a
    /// little behind is not cut off.
    fn trim(&self, snapshots: &mut Snapshots) {
        snapshots.saved.push_back(snapshots.mark_position);
        if snapshots.saved.len() > 1
            && let Some(older) = snapshots.saved.pop_front()
            && snapshots.own_mark.take_if(|own| *own == snapshots.mark_request).is_some()
        {
            let logs = self.logs.clone();
            let id = self.id.clone();
            tokio::spawn(async move { logs.trim(&id, older + 1).await });
        }
    }
}
