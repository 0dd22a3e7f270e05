//! Values and short lists that expire, in Redis or in memory.

mod connection;
mod records;
mod shares;

use std::{
    collections::HashMap,
    fmt,
    num::NonZeroUsize,
    sync::Arc,
    time::{Duration, Instant},
};

use connection::Redis;
use parking_lot::Mutex;
pub use records::Records;
use redis::InfoDict;
use shares::Fullness;

use crate::Tls;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("Redis: {0}")]
    Redis(#[from] redis::RedisError),
    #[error("it is not a URL of the form redis://[USER:PASSWORD@]HOST[:PORT], or rediss:// for TLS")]
    BadUrl,
    #[error("{0}")]
    File(crate::FileError),
    #[error("a stored record is malformed: {0}")]
    Malformed(#[from] prost::DecodeError),
}

/// Keys and their values.
type Entries = Vec<(String, Vec<u8>)>;

#[derive(Default)]
struct Memory {
    lists: HashMap<String, (Instant, Vec<Vec<u8>>)>,
    /// Expired lists are swept when the map has grown to this size.
    sweep_at: usize,
}

#[derive(Clone)]
enum Backend {
    Memory(Arc<Mutex<Memory>>),
    Redis(Arc<Redis>),
}

/// A handle to Redis or to its in-memory twin.
#[derive(Clone)]
pub struct Store(Backend);

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self.0, Backend::Memory(_)) { "Store(memory)" } else { "Store(Redis)" })
    }
}

impl Store {
    pub fn memory() -> Self {
        Self(Backend::Memory(Arc::default()))
    }

    /// Makes a store that connects to Redis on first use, and reconnects when it must.
    pub fn redis(url: &str) -> Result<Self, StoreError> {
        Self::secure_redis(url, &Tls::default())
    }

    pub fn secure_redis(url: &str, tls: &Tls) -> Result<Self, StoreError> {
        Ok(Self(Backend::Redis(Redis::open(url, tls)?.into())))
    }

    /// Puts each value at the front of its key's list, keeps the first `length` of that, and makes it last for `ttl`.
    pub async fn push(
        &self,
        entries: Entries,
        length: NonZeroUsize,
        ttl: Duration,
    ) -> Result<(), StoreError> {
        match &self.0 {
            Backend::Memory(memory) => {
                let mut memory = memory.lock();
                let now = Instant::now();
                if memory.lists.len() >= memory.sweep_at {
                    memory.lists.retain(|_, (expiry, _)| *expiry > now);
                    memory.sweep_at = 2 * memory.lists.len() + 64;
                }
                for (key, value) in entries {
                    let older =
                        memory.lists.remove(&key).filter(|(expiry, _)| *expiry > now).map(|(_, list)| list);
                    let older = older.into_iter().flatten().filter(|old| *old != value);
                    let list = [value.clone()].into_iter().chain(older).take(length.get()).collect();
                    memory.lists.insert(key, (now + ttl, list));
                }
                Ok(())
            }
            Backend::Redis(redis) => {
                redis
                    .write(&entries, |steps, key, value| {
                        // Removing any equal value first makes the push safe to repeat.
                        steps.lrem(key, 0, value).lpush(key, value).ltrim(key, 0, length.get() as isize - 1);
                        steps.pexpire(key, ttl.as_millis() as i64);
                    })
                    .await
            }
        }
    }

    /// Returns the values of a key's list, newest first.
    pub async fn list(&self, key: &str) -> Result<Vec<Vec<u8>>, StoreError> {
        match &self.0 {
            Backend::Memory(memory) => {
                let memory = memory.lock();
                let live = memory.lists.get(key).filter(|(expiry, _)| *expiry > Instant::now());
                Ok(live.map(|(_, list)| list.clone()).unwrap_or_default())
            }
            Backend::Redis(redis) => redis.run(redis::pipe().lrange(key, 0, -1)).await.map(|(list,)| list),
        }
    }

    /// Replaces values, which then last for `ttl`. It costs Redis a quarter of the commands that lists of one would.
    pub async fn put(&self, entries: Entries, ttl: Duration) -> Result<(), StoreError> {
        match &self.0 {
            Backend::Memory(_) => self.push(entries, NonZeroUsize::MIN, ttl).await,
            Backend::Redis(redis) => {
                redis
                    .write(&entries, |steps, key, value| {
                        _ = steps.pset_ex(key, value, ttl.as_millis() as u64)
                    })
                    .await
            }
        }
    }

    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        match &self.0 {
            Backend::Memory(_) => Ok(self.list(key).await?.pop()),
            Backend::Redis(redis) => redis.run(redis::pipe().get(key)).await.map(|(value,)| value),
        }
    }

    /// How full Redis is, going by any one node of a cluster. The store in memory has no limit.
    async fn fullness(&self) -> Result<Option<Fullness>, StoreError> {
        let Backend::Redis(redis) = &self.0 else { return Ok(None) };
        let (info,): (InfoDict,) = redis.run(redis::pipe().cmd("INFO").arg("memory")).await?;
        let half_of_machine = info.get::<usize>("total_system_memory").map(|bytes| bytes / 2);
        let max_bytes = info.get::<usize>("maxmemory").filter(|bytes| *bytes > 0);
        let evicts = max_bytes.is_some()
            && info.get::<String>("maxmemory_policy").is_some_and(|policy| policy != "noeviction");
        let known = info.get("used_memory").zip(max_bytes.or(half_of_machine));
        Ok(known.map(|(used_bytes, max_bytes)| Fullness { used_bytes, max_bytes, evicts }))
    }

    pub async fn ping(&self) -> Result<(), StoreError> {
        match &self.0 {
            Backend::Memory(_) => Ok(()),
            Backend::Redis(redis) => redis.run(redis::pipe().cmd("PING")).await,
        }
    }
}
