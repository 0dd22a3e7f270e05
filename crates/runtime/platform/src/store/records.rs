//! The latest records of one kind for each session.
//!
//! Nothing that a game needs waits for these, so a store that is slow or down costs only the records.

use std::{
    num::NonZeroUsize,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use fogline_protocol::{
    Name,
    bus::{Caller, Latest, latest::Found},
};
use parking_lot::Mutex;
use prometheus::IntCounter;
use prost::Message;
use tokio::sync::Semaphore;

use super::{Store, StoreError, shares::RecordShares};
use crate::{Bus, Context, ReplyTo};

/// Part of each key. A record whose meaning changes gets a new version, and so a new key.
const FORMAT_VERSION: u32 = 1;
/// The most writes of records and lookups that may be under way together.
const MAX_IN_FLIGHT: u32 = 65_536;
/// A large record counts as one more write for each this many bytes, which bounds the memory of those under way.
const BYTES_PER_WRITE: usize = 2 << 10;
/// Games are held to their shares once Redis is this full. A session's latest record matters more than its history.
const MOST_FULL_FOR_LISTS: f32 = 0.7;
const MOST_FULL_FOR_LATEST: f32 = 0.85;
const SHARES_PERIOD: Duration = Duration::from_secs(1);
const WARNING_PERIOD: Duration = Duration::from_secs(30);

/// Stores and looks up one kind of record, such as reports or decisions, in the background.
#[derive(Debug, Clone)]
pub struct Records {
    store: Store,
    bus: Bus,
    kind: &'static str,
    kept: NonZeroUsize,
    ttl: Duration,
    in_flight: Arc<Semaphore>,
    shares: Arc<Mutex<RecordShares>>,
    lost: IntCounter,
    /// When a loss was last logged.
    warned: Arc<Mutex<Option<Instant>>>,
}

/// Keeps `shares` up to date for as long as they are in use.
async fn update_shares(store: Store, shares: Weak<Mutex<RecordShares>>, ttl: Duration, most_full: f32) {
    loop {
        let began = Instant::now();
        tokio::time::sleep(SHARES_PERIOD).await;
        let fullness = store.fullness().await.ok().flatten();
        let Some(shares) = shares.upgrade() else { return };
        shares.lock().update(began.elapsed(), ttl, fullness, most_full);
    }
}

impl Records {
    /// Each session keeps up to `kept` records, which expire `ttl` after the newest was stored.
    pub fn new(
        context: &Context,
        store: Store,
        kind: &'static str,
        kept: NonZeroUsize,
        ttl: Duration,
    ) -> Self {
        let help = format!("Each {kind} that could not be stored");
        let lost = context.metrics.counter(&format!("unstored_{kind}s_total"), &help);
        let in_flight = Arc::new(Semaphore::new(MAX_IN_FLIGHT as usize));
        let shares = Arc::default();
        let most_full = if kept.get() == 1 { MOST_FULL_FOR_LATEST } else { MOST_FULL_FOR_LISTS };
        tokio::spawn(update_shares(store.clone(), Arc::downgrade(&shares), ttl, most_full));
        Self {
            store,
            bus: context.bus.clone(),
            kind,
            kept,
            ttl,
            in_flight,
            shares,
            lost,
            warned: Arc::default(),
        }
    }

    fn on_lost(&self, count: u32, cause: std::fmt::Arguments<'_>) {
        self.lost.inc_by(count.into());
        let mut warned = self.warned.lock();
        if warned.is_none_or(|then| then.elapsed() >= WARNING_PERIOD) {
            *warned = Some(Instant::now());
            tracing::warn!(kind = self.kind, "records are not being stored: {cause}");
        }
    }

    fn key(&self, caller: &Caller) -> Option<String> {
        let game: Name = caller.game.parse().ok()?;
        let session: Name = caller.session.parse().ok()?;
        Some(format!("fogline:v{FORMAT_VERSION}:{}:{game}:{session}", self.kind))
    }

    /// Stores records in the background, in one round trip.
    pub fn keep<'a, M: Message + 'a>(&self, records: impl IntoIterator<Item = (&'a Caller, &'a M)>) {
        let entry = |(caller, record): (&Caller, &M)| {
            let key = self.key(caller);
            self.lost.inc_by(key.is_none().into());
            let value = record.encode_to_vec();
            if !self.shares.lock().admit(&caller.game, value.len()) {
                self.on_lost(
                    1,
                    format_args!("Redis is nearly full, and the game {} is over its share", caller.game),
                );
                return None;
            }
            Some((key?, value))
        };
        let entries: Vec<_> = records.into_iter().filter_map(entry).collect();
        let count = entries.len() as u32;
        let bytes: usize = entries.iter().map(|(_, value)| value.len()).sum();
        let permit = self.in_flight.clone().try_acquire_many_owned(count + (bytes / BYTES_PER_WRITE) as u32);
        let Some(permit) = permit.ok().filter(|_| count > 0) else { return self.lost.inc_by(count.into()) };
        let records = self.clone();
        tokio::spawn(async move {
            let stored = match records.kept.get() {
                1 => records.store.put(entries, records.ttl).await,
                _ => records.store.push(entries, records.kept, records.ttl).await,
            };
            if let Err(error) = stored {
                records.on_lost(count, format_args!("{error}"));
            }
            drop(permit);
        });
    }

    /// Answers a request for a session's records, in the background. `wrap` gets them newest first.
    pub fn answer<M: Message + Default + 'static>(
        &self,
        caller: &Caller,
        to: ReplyTo,
        wrap: fn(Vec<M>) -> Option<Found>,
    ) {
        let (Some(key), Ok(permit)) = (self.key(caller), self.in_flight.clone().try_acquire_owned()) else {
            return;
        };
        let records = self.clone();
        tokio::spawn(async move {
            let decode = |value: Vec<u8>| M::decode(&*value).map_err(StoreError::from);
            let values = match records.kept.get() {
                1 => records.store.get(&key).await.map(Vec::from_iter),
                _ => records.store.list(&key).await,
            };
            let record = values.and_then(|values| values.into_iter().map(decode).collect());
            let found = match record {
                Ok(found) => wrap(found),
                Err(error) => Some(Found::Unavailable(error.to_string())),
            };
            records.bus.reply(&to, &Latest { found });
            drop(permit);
        });
    }

    /// Waits for the background work to end. The store's timeouts bound the wait.
    pub async fn finish(&self) {
        _ = self.in_flight.acquire_many(MAX_IN_FLIGHT).await;
    }
}
