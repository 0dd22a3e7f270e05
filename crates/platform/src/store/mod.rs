//! Values that expire, in Redis or in memory.

mod records;

use std::{
    collections::HashMap,
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
pub use records::Records;
use redis::{
    Cmd, FromRedisValue,
    aio::{ConnectionManager, ConnectionManagerConfig},
};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("Redis: {0}")]
    Redis(#[from] redis::RedisError),
    #[error("it is not a URL of the form redis://[USER:PASSWORD@]HOST[:PORT]")]
    BadUrl,
    #[error("a stored record is malformed: {0}")]
    Malformed(#[from] prost::DecodeError),
}

#[derive(Default)]
struct Memory {
    values: HashMap<String, (Instant, Vec<u8>)>,
    /// Expired values are swept when the map has grown to this size.
    sweep_at: usize,
}

#[derive(Clone)]
enum Backend {
    Memory(Arc<Mutex<Memory>>),
    Redis(ConnectionManager),
}

#[derive(Clone)]
pub struct Store(Backend);

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self.0, Backend::Memory(_)) { "Store(memory)" } else { "Store(Redis)" })
    }
}

/// Every command here is idempotent, and the first after a connection has closed fails, so each gets
/// a second try.
async fn run<T: FromRedisValue>(redis: &ConnectionManager, command: &Cmd) -> Result<T, StoreError> {
    let mut redis = redis.clone();
    match command.query_async(&mut redis).await {
        Err(error) if error.is_io_error() && !error.is_timeout() => {
            Ok(command.query_async(&mut redis).await?)
        }
        result => Ok(result?),
    }
}

impl Store {
    pub fn memory() -> Self {
        Self(Backend::Memory(Arc::default()))
    }

    /// Connects on first use, and again whenever it must.
    pub fn redis(url: &str) -> Result<Self, StoreError> {
        let config = ConnectionManagerConfig::new().set_number_of_retries(0);
        Ok(Self(Backend::Redis(ConnectionManager::new_lazy_with_config(
            redis::Client::open(url).map_err(|_| StoreError::BadUrl)?,
            config,
        )?)))
    }

    pub async fn put(&self, key: &str, value: Vec<u8>, ttl: Duration) -> Result<(), StoreError> {
        match &self.0 {
            Backend::Memory(memory) => {
                let (mut memory, now) = (memory.lock(), Instant::now());
                if memory.values.len() >= memory.sweep_at {
                    memory.values.retain(|_, (expiry, _)| *expiry > now);
                    memory.sweep_at = 2 * memory.values.len() + 64;
                }
                memory.values.insert(key.into(), (now + ttl, value));
                Ok(())
            }
            Backend::Redis(redis) => {
                run(redis, redis::cmd("SET").arg(key).arg(value).arg("PX").arg(ttl.as_millis() as u64)).await
            }
        }
    }

    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        match &self.0 {
            Backend::Memory(memory) => {
                let memory = memory.lock();
                let live = memory.values.get(key).filter(|(expiry, _)| *expiry > Instant::now());
                Ok(live.map(|(_, value)| value.clone()))
            }
            Backend::Redis(redis) => run(redis, redis::cmd("GET").arg(key)).await,
        }
    }

    pub async fn ping(&self) -> Result<(), StoreError> {
        match &self.0 {
            Backend::Memory(_) => Ok(()),
            Backend::Redis(redis) => run(redis, &redis::cmd("PING")).await,
        }
    }
}
