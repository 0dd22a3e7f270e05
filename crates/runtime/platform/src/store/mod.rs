//! Values and short lists that expire, in Redis or in memory.

mod records;
mod shares;

use std::{
    collections::HashMap,
    fmt,
    num::NonZeroUsize,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
pub use records::Records;
use redis::{
    ClientTlsConfig, FromRedisValue, InfoDict, Pipeline, ServerErrorKind, TlsCertificates,
    aio::{ConnectionManager, ConnectionManagerConfig},
};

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

struct Redis {
    client: redis::Client,
    connection: Mutex<ConnectionManager>,
}

fn connect(client: &redis::Client) -> Result<ConnectionManager, StoreError> {
    let config = ConnectionManagerConfig::new().set_number_of_retries(0);
    Ok(ConnectionManager::new_lazy_with_config(client.clone(), config)?)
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

/// Runs a pipeline, and retries it once if its connection is of no more use. Every command here is idempotent.
///
/// The first command after a connection has closed always fails. A primary that has been demoted keeps its connections
/// and refuses their writes, while its address may already lead to the new primary.
async fn run<T: FromRedisValue>(redis: &Redis, command: &Pipeline) -> Result<T, StoreError> {
    let mut connection = redis.connection.lock().clone();
    let error = match command.query_async(&mut connection).await {
        Ok(answer) => return Ok(answer),
        Err(error) => error,
    };
    let server_errors = error.clone().into_server_errors().unwrap_or_default();
    if server_errors.iter().any(|(_, error)| error.kind() == Some(ServerErrorKind::ReadOnly)) {
        connection = connect(&redis.client)?;
        *redis.connection.lock() = connection.clone();
    } else if !error.is_io_error() || error.is_timeout() {
        return Err(error.into());
    }
    Ok(command.query_async(&mut connection).await?)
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
        let mut client = redis::Client::open(url).map_err(|_| StoreError::BadUrl)?;
        if tls.ca.is_some() || tls.identity.is_some() {
            let read = |path: &Path| crate::read_text(path).map(String::into_bytes).map_err(StoreError::File);
            let client_tls = match &tls.identity {
                Some((cert, key)) => {
                    Some(ClientTlsConfig { client_cert: read(cert)?, client_key: read(key)? })
                }
                None => None,
            };
            let root_cert = tls.ca.as_deref().map(read).transpose()?;
            client = redis::Client::build_with_tls(url, TlsCertificates { client_tls, root_cert })?;
        }
        Ok(Self(Backend::Redis(Arc::new(Redis { connection: connect(&client)?.into(), client }))))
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
                let mut steps = redis::pipe();
                for (key, value) in &entries {
                    // Removing any equal value first makes the push safe to repeat.
                    steps.lrem(key, 0, value).lpush(key, value).ltrim(key, 0, length.get() as isize - 1);
                    steps.pexpire(key, ttl.as_millis() as i64);
                }
                run(redis, &steps).await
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
            Backend::Redis(redis) => run(redis, redis::pipe().lrange(key, 0, -1)).await.map(|(list,)| list),
        }
    }

    /// Replaces values, which then last for `ttl`. It costs Redis a quarter of the commands that lists of one would.
    pub async fn put(&self, entries: Entries, ttl: Duration) -> Result<(), StoreError> {
        match &self.0 {
            Backend::Memory(_) => self.push(entries, NonZeroUsize::MIN, ttl).await,
            Backend::Redis(redis) => {
                let mut steps = redis::pipe();
                for (key, value) in entries {
                    steps.pset_ex(key, value, ttl.as_millis() as u64);
                }
                run(redis, &steps).await
            }
        }
    }

    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        match &self.0 {
            Backend::Memory(_) => Ok(self.list(key).await?.pop()),
            Backend::Redis(redis) => run(redis, redis::pipe().get(key)).await.map(|(value,)| value),
        }
    }

    /// How full Redis is. The store in memory has no limit.
    async fn fullness(&self) -> Result<Option<Fullness>, StoreError> {
        let Backend::Redis(redis) = &self.0 else { return Ok(None) };
        let (info,): (InfoDict,) = run(redis, redis::pipe().cmd("INFO").arg("memory")).await?;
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
            Backend::Redis(redis) => run(redis, redis::pipe().cmd("PING")).await,
        }
    }
}
