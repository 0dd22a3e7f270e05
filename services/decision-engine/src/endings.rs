//! Ends sessions: it keeps the hub's list of them, and stores that in Redis so that it outlasts the decision engines.

use std::{collections::HashSet, num::NonZeroUsize, sync::Arc, time::Duration};

use fogline_platform::{Bus, ReplyTo, Store, StoreError, unix_ms};
use fogline_policy::ended_sessions::{EndedSessions, KEPT_HOURS, hour_of};
use fogline_protocol::{
    bus::{EndResponse, EndedSession, end_response::Failure},
    subjects,
};
use parking_lot::Mutex;
use prost::Message;

/// The most ended sessions that one game may have at a time.
const MAX_PER_GAME: usize = 20_000;
const SYNC_PERIOD: Duration = Duration::from_secs(30);
const RETRY_PERIOD: Duration = Duration::from_secs(1);
/// The most sessions that one synchronisation writes back to a Redis that has lost them.
const MAX_RESTORED: usize = 2_000;
const LIST_LENGTH: NonZeroUsize = NonZeroUsize::new(10_000_000).expect("it is not zero");
const LIST_TTL: Duration = Duration::from_hours(KEPT_HOURS as u64 + 1);

/// Sessions are stored in one list for each hour in which they expire.
fn key(until_hour: u32) -> String {
    format!("fogline:v1:ended-sessions:{until_hour}")
}

/// Clones share one list.
#[derive(Debug, Clone)]
pub(crate) struct Endings {
    bus: Bus,
    store: Store,
    pub(crate) sessions: Arc<Mutex<EndedSessions>>,
}

impl Endings {
    pub(crate) fn new(bus: Bus, store: Store) -> Self {
        Self { bus, store, sessions: Arc::default() }
    }

    /// Ends a session, tells every replica, and answers once Redis has it.
    pub(crate) fn end(&self, mut ended: EndedSession, reply_to: ReplyTo) {
        let mut sessions = self.sessions.lock();
        if !sessions.contains(ended.session) && sessions.count_of(&ended.game) >= MAX_PER_GAME {
            return self.bus.reply(&reply_to, &EndResponse { failure: Some(Failure::TooMany(true)) });
        }
        ended.until_hour = ended.until_hour.max(hour_of(unix_ms()) + KEPT_HOURS);
        sessions.insert(ended.clone());
        self.bus.publish(subjects::ENDED_SESSIONS, &ended);
        let endings = self.clone();
        tokio::spawn(async move {
            let failure =
                endings.store(&[ended]).await.err().map(|error| Failure::Unstored(error.to_string()));
            endings.bus.reply(&reply_to, &EndResponse { failure });
        });
    }

    async fn store(&self, sessions: &[EndedSession]) -> Result<(), StoreError> {
        let entries = sessions.iter().map(|ended| (key(ended.until_hour), ended.encode_to_vec())).collect();
        self.store.push(entries, LIST_LENGTH, LIST_TTL).await
    }

    /// Keeps this replica's list and Redis's the same, for ever. Each gains what only the other has.
    pub(crate) async fn keep_in_step(&self) {
        loop {
            let synchronised = self.synchronise().await;
            tokio::time::sleep(if synchronised.is_ok() { SYNC_PERIOD } else { RETRY_PERIOD }).await;
        }
    }

    async fn synchronise(&self) -> Result<(), StoreError> {
        let hour = hour_of(unix_ms());
        let mut stored = HashSet::new();
        for until_hour in hour + 1..=hour + KEPT_HOURS + 1 {
            for value in self.store.list(&key(until_hour)).await? {
                let ended = EndedSession::decode(&*value)?;
                stored.insert(ended.session);
                self.sessions.lock().insert(ended);
            }
        }
        let missing: Vec<_> = {
            let sessions = self.sessions.lock();
            sessions
                .starting_at(0)
                .filter(|ended| !stored.contains(&ended.session))
                .take(MAX_RESTORED)
                .cloned()
                .collect()
        };
        if missing.is_empty() { Ok(()) } else { self.store(&missing).await }
    }
}
