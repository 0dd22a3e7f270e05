//! One world, as a gateway or a render worker follows it: its register, the requests that wait for their outcomes, and its snapshots.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_protocol::{
    Name,
    world::{Entry, Outcome, entry::What},
};
use fogline_world::{Controller, Page, Register, log};
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

use crate::{Archive, End, Fault, Read};

/// How long an entry that has been stored may take to be read back.
const OUTCOME_LIMIT: Duration = Duration::from_secs(5);
/// A snapshot is due after this many records, or this many bytes, or four times its own size if that is more.
const SNAPSHOT_AFTER: (usize, usize) = (2_000, 1 << 20);
/// A mark drops each whole that is unfinished. So it waits this long after a piece of one, or a mark, unless this many bytes are unsaved.
const HOLD: (Duration, usize) = (Duration::from_secs(10), 256 << 20);

#[derive(Debug)]
pub struct State {
    pub register: Register,
    pub controller: Controller,
    /// The records and the bytes since the last mark, and the bytes from there to the end of the last snapshot.
    unsaved: (usize, usize),
    snapshot_bytes: usize,
    /// The request and the position of the last mark, and the positions of the last two that have snapshots.
    mark: (u64, u64),
    saved: VecDeque<u64>,
    /// The request of this replica's own mark.
    own_mark: Option<u64>,
    held_since: Option<Instant>,
}

impl State {
    /// Whether each instance has its parts, and each part is alive.
    pub fn is_running(&self, now: Instant) -> bool {
        let parts = &self.register.layout().parts;
        parts.iter().all(|part| self.controller.cores(now, part.id).is_some())
            && self.register.instances().all(|instance| parts.iter().any(|part| part.instance == instance))
    }
}

#[derive(Debug)]
pub struct World {
    archive: Archive,
    /// `None` until the log has been read as far as a snapshot.
    state: Mutex<Option<State>>,
    /// `None` until it has caught up, and an error once it can be read no further.
    standing: watch::Sender<Option<Result<(), Fault>>>,
    /// The serial of the last happening.
    serial: watch::Sender<u64>,
    waiting: Mutex<HashMap<u64, Vec<oneshot::Sender<Outcome>>>>,
}

impl World {
    pub(crate) fn follow(archive: Archive) -> Arc<Self> {
        let (state, standing, serial, waiting) = Default::default();
        let world = Arc::new(Self { archive, state, standing, serial, waiting });
        let follower = world.clone();
        tokio::spawn(async move {
            let Err(fault) = follower.read().await;
            if fault != Fault::Unknown {
                tracing::warn!(world = %follower.id(), %fault, "a world's log can be read no further");
            }
            follower.end(fault);
        });
        world
    }

    pub fn id(&self) -> &Name {
        &self.archive.world
    }

    pub(crate) fn end(&self, fault: Fault) {
        self.standing.send_replace(Some(Err(fault)));
    }

    pub fn has_ended(&self) -> bool {
        matches!(*self.standing.borrow(), Some(Err(_)))
    }

    pub(crate) async fn ready(&self) -> Result<(), Fault> {
        let standing = self
            .standing
            .subscribe()
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|standing| standing.clone());
        standing.unwrap_or(Err(Fault::Unknown))
    }

    /// It holds up the world's datagrams, so `look` must be quick.
    pub fn with<T>(&self, look: impl FnOnce(&mut State) -> T) -> Result<T, Fault> {
        let unread = || Fault::Unavailable("the world's log is still being read".into());
        self.standing.borrow().clone().unwrap_or_else(|| Err(unread()))?;
        self.state.lock().as_mut().map(look).ok_or_else(unread)
    }

    /// Waits for a happening after the one with this serial.
    pub async fn happening_after(&self, serial: u64) {
        _ = self.serial.subscribe().wait_for(|last| *last > serial).await;
    }

    /// Writes an entry. Returns the objects that it made, once it is in the log and in effect.
    pub async fn request(&self, request: u64, what: What) -> Result<Vec<u64>, Fault> {
        let (sender, outcome) = oneshot::channel();
        {
            let mut waiting = self.waiting.lock();
            waiting.retain(|_, senders| senders.iter().any(|sender| !sender.is_closed()));
            waiting.entry(request).or_default().push(sender);
        }
        self.archive.write(vec![Entry { part: 0, request, what: Some(what) }]).await?;
        match tokio::time::timeout(OUTCOME_LIMIT, outcome).await {
            Ok(Ok(Outcome { refusal: Some(reason), .. })) => Err(Fault::Refused(reason)),
            Ok(Ok(Outcome { ids, .. })) => Ok(ids),
            _ => Err(Fault::Unavailable("what was written has not been read back".into())),
        }
    }

    /// Writes an entry in the background. Whoever needs it writes it again if it is lost.
    pub fn post(&self, request: u64, what: What) {
        let archive = self.archive.clone();
        tokio::spawn(async move { archive.write(vec![Entry { part: 0, request, what: Some(what) }]).await });
    }

    /// For its controller: starts a snapshot, if one is due.
    pub fn save_if_due(&self, state: &mut State) {
        let (records, bytes) = state.unsaved;
        let is_held = bytes < HOLD.1 && state.held_since.is_some_and(|since| since.elapsed() < HOLD.0);
        if !is_held
            && bytes > 4 * state.snapshot_bytes
            && (records > SNAPSHOT_AFTER.0 || bytes > SNAPSHOT_AFTER.1)
        {
            state.unsaved = (0, 0);
            self.post(*state.own_mark.insert(fastrand::u64(1..)), What::Mark(true));
        }
    }

    async fn read(&self) -> Result<std::convert::Infallible, Fault> {
        let mut reading = self.archive.read().await?;
        loop {
            match reading.next().await {
                Ok(Read::Start(register)) => {
                    let (unsaved, snapshot_bytes, mark, saved, own_mark, held_since) = Default::default();
                    let (register, controller) = (*register, Controller::new(fastrand::u64(..)));
                    self.serial.send_replace(register.last_serial());
                    *self.state.lock() = Some(State {
                        register,
                        controller,
                        unsaved,
                        snapshot_bytes,
                        mark,
                        saved,
                        own_mark,
                        held_since,
                    });
                }
                Ok(Read::Page(page, bytes)) => {
                    self.state.lock().iter_mut().for_each(|state| self.apply(state, &page, bytes))
                }
                Err(End::Deleted) => return Err(Fault::Unknown),
                Err(End::Broken(error)) => return Err(Fault::Unavailable(error.0)),
            }
            if reading.has_caught_up() && self.standing.borrow().is_none() {
                self.standing.send_replace(Some(Ok(())));
            }
        }
    }

    fn apply(&self, state: &mut State, page: &Page, bytes: usize) {
        let changes = state.register.apply(page);
        for outcome in changes.outcomes {
            self.waiting
                .lock()
                .remove(&outcome.number)
                .into_iter()
                .flatten()
                .for_each(|sender| _ = sender.send(outcome.clone()));
        }
        self.serial
            .send_if_modified(|serial| std::mem::replace(serial, state.register.last_serial()) != *serial);
        state.unsaved = (state.unsaved.0 + 1, state.unsaved.1 + bytes);
        if let Some(has_more) = page.has_more.or(changes.mark.map(|_| true)) {
            state.held_since = has_more.then(Instant::now);
        }
        if let Some(request) = changes.mark {
            (state.mark, state.unsaved) = ((request, page.position), (0, 0));
            if state.own_mark == Some(request) {
                let (register, archive) = (state.register.clone(), self.archive.clone());
                let records =
                    tokio::task::spawn_blocking(move || log::snapshot_records(&register.snapshot(), request));
                tokio::spawn(async move { archive.append(records.await.unwrap_or_default()).await });
            }
        } else if page.snapshot == Some(state.mark.0) {
            state.snapshot_bytes = std::mem::take(&mut state.unsaved).1;
            state.saved.push_back(state.mark.1);
            // The snapshot before this one is kept, so that a reader which is a little behind is not cut off.
            let older = (state.saved.len() > 1).then(|| state.saved.pop_front()).flatten();
            if let (Some(older), Some(_)) = (older, state.own_mark.take_if(|own| *own == state.mark.0)) {
                let Archive { logs, world } = self.archive.clone();
                tokio::spawn(async move { logs.trim(&world, older + 1).await });
            }
        }
    }
}
