//! The logs of a site's worlds: JetStream's streams, or lists in memory.
//!
//! Each record has a position, one more than the last. Every follower of a log gets the same records in the same order.

mod jetstream;
mod jetstream_tail;
mod memory;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use fogline_protocol::{Malformed, Name, subjects, world::LogDecoder};
pub(super) use memory::MemoryLogs;

use super::{Backend, Bus, memory::Memory};

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("there is no such log")]
    Gone,
    #[error("NATS has no JetStream for this account, or it is not up yet")]
    NoStore,
    #[error("JetStream's store is full, or its disk has failed")]
    Full,
    #[error("the log has been restored or cut short, and no longer has the records that were read from it")]
    Rewound,
    #[error("JetStream: {0}")]
    Failed(String),
    #[error(transparent)]
    Broken(#[from] Malformed),
}

#[derive(Debug, Clone)]
enum LogBackend {
    Memory(Arc<Memory>),
    JetStream(Box<jetstream::Streams>),
}

/// Creates, writes and reads the logs of one site's worlds.
#[derive(Debug, Clone)]
pub struct Logs {
    site: Name,
    backend: LogBackend,
}

impl Bus {
    pub fn logs(&self, site: &Name) -> Logs {
        let backend = match &self.backend {
            Backend::Memory(memory) => LogBackend::Memory(memory.clone()),
            Backend::Nats(nats) => {
                LogBackend::JetStream(jetstream::Streams::new(nats.client().clone()).into())
            }
        };
        Logs { site: site.clone(), backend }
    }
}

impl Logs {
    fn subject(&self, log: &Name) -> String {
        subjects::world_log(&self.site, log)
    }

    /// Creates an empty log, which `copies` servers keep.
    pub async fn create(&self, log: &Name, copies: usize) -> Result<(), LogError> {
        match &self.backend {
            LogBackend::Memory(memory) => {
                memory.logs.create(self.subject(log));
                Ok(())
            }
            LogBackend::JetStream(streams) => streams.create(log, self.subject(log), copies).await,
        }
    }

    pub async fn delete(&self, log: &Name) -> Result<(), LogError> {
        match &self.backend {
            LogBackend::Memory(memory) => memory.logs.delete(&self.subject(log)),
            LogBackend::JetStream(streams) => streams.delete(log).await,
        }
    }

    /// Each log, with the bytes that it takes in the store.
    pub async fn list(&self) -> Result<Vec<(Name, usize)>, LogError> {
        let prefix = subjects::world_log(&self.site, "");
        let subjects = match &self.backend {
            LogBackend::Memory(memory) => memory.logs.subjects(),
            LogBackend::JetStream(streams) => streams.subjects().await?,
        };
        let named =
            |(subject, bytes): (String, usize)| Some((subject.strip_prefix(&prefix)?.parse().ok()?, bytes));
        Ok(subjects.into_iter().filter_map(named).collect())
    }

    /// The bytes that the store takes in all, for logs that `copies` servers keep.
    pub async fn capacity(&self, copies: usize) -> Result<usize, LogError> {
        match &self.backend {
            LogBackend::Memory(_) => Ok(memory::CAPACITY_BYTES),
            LogBackend::JetStream(streams) => streams.capacity(&self.site, copies).await,
        }
    }

    /// Returns the record's position once it is stored. After an error it may have been stored all the same.
    pub async fn append(&self, log: &Name, record: Bytes) -> Result<u64, LogError> {
        match &self.backend {
            LogBackend::Memory(memory) => memory.logs.append(&self.subject(log), record),
            LogBackend::JetStream(streams) => streams.append(self.subject(log), record).await,
        }
    }

    /// Appends each record in turn, and stops at the first error.
    pub async fn append_all(&self, log: &Name, records: Vec<Bytes>) -> Result<(), LogError> {
        for record in records {
            self.append(log, record).await?;
        }
        Ok(())
    }

    /// Drops the records before `position`, which must not be past the end of the log.
    pub async fn trim(&self, log: &Name, position: u64) -> Result<(), LogError> {
        match &self.backend {
            LogBackend::Memory(memory) => memory.logs.trim(&self.subject(log), position),
            LogBackend::JetStream(streams) => streams.trim(log, position).await,
        }
    }

    /// Starts to read a log from its oldest record that has not been trimmed.
    pub async fn follow(&self, log: &Name) -> Result<Follower, LogError> {
        let (end, source) = match &self.backend {
            LogBackend::Memory(memory) => {
                memory.logs.follow(&self.subject(log)).map(|(end, log)| (end, FollowerSource::Memory(log)))?
            }
            LogBackend::JetStream(streams) => streams
                .follow(log, &self.subject(log))
                .await
                .map(|(end, tail)| (end, FollowerSource::JetStream(tail.into())))?,
        };
        Ok(Follower { end, position: 0, source })
    }
}

#[derive(Debug)]
enum FollowerSource {
    Memory(memory::Tail),
    JetStream(Box<jetstream_tail::Tail>),
}

/// Reads one log's records in order, and waits for new ones.
#[derive(Debug)]
pub struct Follower {
    /// The position of the log's last record when this follower started.
    pub end: u64,
    position: u64,
    source: FollowerSource,
}

impl Follower {
    /// Returns the next record that has not been trimmed, with its position. It keeps trying while JetStream is down,
    /// and fails once the log has been deleted or rewound.
    pub async fn next(&mut self) -> Result<(u64, Bytes), LogError> {
        let (position, record) = match &mut self.source {
            FollowerSource::Memory(tail) => tail.after(self.position).await.ok_or(LogError::Gone),
            FollowerSource::JetStream(tail) => tail.after(self.position).await,
        }?;
        self.position = position;
        Ok((position, record))
    }

    /// Reads until `decoder` has an item. It is not cancel-safe: after cancellation the decoder must be discarded.
    pub async fn next_item<D: LogDecoder>(&mut self, decoder: &mut D) -> Result<D::Item, LogError> {
        loop {
            let (position, record) = self.next().await?;
            let item = if decoder.is_slow(&record) {
                let mut lent = std::mem::take(decoder);
                let decoding = tokio::task::spawn_blocking(move || (lent.decode(position, record), lent));
                let (item, returned) = decoding.await.map_err(|panic| Malformed(panic.to_string()))?;
                *decoder = returned;
                item?
            } else {
                decoder.decode(position, record)?
            };
            if let Some(item) = item {
                return Ok(item);
            }
        }
    }

    /// Whether every record that was in the log when this follower started has been read.
    pub fn has_caught_up(&self) -> bool {
        self.position >= self.end
    }
}

/// How long JetStream has to answer.
const DEADLINE: Duration = Duration::from_secs(2);
