//! A world's log, in the site's store.
//!
//! Internal. Gateways and workers both read and write it through this. Whoever seats players follows it as a [`World`].

mod seat;
mod world;
mod worlds;

use bytes::Bytes;
use fogline_platform::{Follower, LogError, Logs};
use fogline_protocol::{Malformed, Name, world::Entry};
use fogline_world::{Page, Reader, Register, log};
pub use seat::Seat;
pub use world::{State, World};
pub use worlds::{Fault, Worlds};

/// Why a log can be read no further.
#[derive(Debug, thiserror::Error)]
pub enum End {
    #[error("the world has been deleted")]
    Deleted,
    #[error(transparent)]
    Broken(#[from] Malformed),
}

#[derive(Debug)]
pub enum Read {
    /// It comes first, and once.
    Start(Box<Register>),
    /// With the bytes of its record.
    Page(Page, usize),
}

#[derive(Debug, Clone)]
pub struct Archive {
    pub logs: Logs,
    pub world: Name,
}

impl Archive {
    pub async fn write(&self, entries: Vec<Entry>) -> Result<u64, LogError> {
        self.append(log::records(entries, fastrand::u64(..))).await
    }

    /// Returns the position of the last.
    pub async fn append(&self, records: Vec<Bytes>) -> Result<u64, LogError> {
        let mut position = 0;
        for record in records {
            position = self.logs.append(&self.world, record).await?;
        }
        Ok(position)
    }

    pub async fn read(&self) -> Result<Reading, LogError> {
        Ok(Reading { follower: self.logs.follow(&self.world).await?, reader: Reader::default() })
    }
}

#[derive(Debug)]
pub struct Reading {
    follower: Follower,
    reader: Reader,
}

impl Reading {
    /// Whether it has read all that there was when it began.
    pub fn has_caught_up(&self) -> bool {
        self.reader.position() >= self.follower.end
    }

    /// If it is cancelled, the reading is of no more use.
    pub async fn next(&mut self) -> Result<Read, End> {
        loop {
            let (position, record) = self.follower.next().await.ok_or(End::Deleted)?;
            let (bytes, is_heavy, mut reader) =
                (record.len(), self.reader.is_heavy(&record), std::mem::take(&mut self.reader));
            let work = move || (reader.read(position, record), reader);
            let read;
            (read, self.reader) = match is_heavy {
                true => {
                    tokio::task::spawn_blocking(work).await.map_err(|panic| Malformed(panic.to_string()))?
                }
                false => work(),
            };
            match read? {
                (Some(register), _) => return Ok(Read::Start(register.into())),
                (_, Some(page)) => return Ok(Read::Page(page, bytes)),
                (None, None) => {}
            }
        }
    }
}
