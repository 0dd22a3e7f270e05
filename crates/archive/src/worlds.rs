//! The worlds of a site whose logs are being followed.

use std::{collections::HashMap, sync::Arc, time::Duration};

use fogline_platform::{LogError, Logs, ids};
use fogline_protocol::{Name, world::Snapshot};
use fogline_world::log;
use parking_lot::Mutex;

use crate::{Archive, World};

/// How long it may take to read a world that has not been met before.
const OPENING_LIMIT: Duration = Duration::from_secs(5);

/// Why a world could not be used.
#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    Unknown,
    /// Nothing was changed.
    Refused(String),
    /// What was being written may have been written all the same.
    Unavailable(String),
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unknown => f.write_str("this game has no such world at this site"),
            Self::Refused(reason) => f.write_str(reason),
            Self::Unavailable(reason) => write!(f, "the world's store cannot be used: {reason}"),
        }
    }
}

impl From<LogError> for Fault {
    fn from(error: LogError) -> Self {
        if matches!(error, LogError::Gone) { Self::Unknown } else { Self::Unavailable(error.to_string()) }
    }
}

#[derive(Debug)]
pub struct Worlds {
    logs: Logs,
    copies: usize,
    open: Mutex<HashMap<Name, Arc<World>>>,
}

impl Worlds {
    pub fn new(logs: Logs, copies: usize) -> Self {
        Self { logs, copies, open: Mutex::default() }
    }

    pub fn all(&self) -> Vec<Arc<World>> {
        let mut open = self.open.lock();
        open.retain(|_, world| !world.has_ended());
        open.values().cloned().collect()
    }

    fn follow(&self, id: &Name) -> Arc<World> {
        let mut open = self.open.lock();
        let known = open.get(id).filter(|world| !world.has_ended()).cloned();
        known.unwrap_or_else(|| {
            open.retain(|_, world| !world.has_ended());
            let world = World::follow(Archive { logs: self.logs.clone(), world: id.clone() });
            open.insert(id.clone(), world.clone());
            world
        })
    }

    /// One that is being followed already.
    pub fn followed(&self, id: &Name) -> Option<Arc<World>> {
        self.open.lock().get(id).cloned()
    }

    /// The reading that has taken the place of one that broke off.
    pub fn successor(&self, old: &World) -> Option<Arc<World>> {
        old.has_ended().then(|| self.followed(old.id())).flatten()
    }

    /// A world's id is tied to its game as a session's is.
    pub async fn get(&self, game: &Name, id: &str) -> Result<Arc<World>, Fault> {
        let id = id.parse().ok().filter(|id| ids::owns(game, id)).ok_or(Fault::Unknown)?;
        let world = self.follow(&id);
        let late = |_| Fault::Unavailable("the world's log is still being read".into());
        tokio::time::timeout(OPENING_LIMIT, world.ready()).await.map_err(late)?.map(|()| world)
    }

    /// The ids of a game's worlds, in order.
    pub async fn list(&self, game: &Name) -> Result<Vec<Name>, Fault> {
        let mut ids = self.logs.list().await?;
        ids.retain(|id| ids::owns(game, id));
        ids.sort();
        Ok(ids)
    }

    pub async fn create(&self, game: &Name, first: &Snapshot) -> Result<Arc<World>, Fault> {
        let archive = Archive { logs: self.logs.clone(), world: ids::new_session(game) };
        self.logs.create(&archive.world, self.copies).await?;
        if let Err(error) = archive.append(log::snapshot_records(first, fastrand::u64(..))).await {
            _ = self.logs.delete(&archive.world).await;
            return Err(Fault::Unavailable(error.to_string()));
        }
        self.get(game, archive.world.as_str()).await
    }

    /// It works on a world whose log cannot be read, too.
    pub async fn delete(&self, game: &Name, id: &str) -> Result<(), Fault> {
        let id = id.parse().ok().filter(|id| ids::owns(game, id)).ok_or(Fault::Unknown)?;
        self.logs.delete(&id).await?;
        self.open.lock().remove(&id).inspect(|world| world.end(Fault::Unknown));
        Ok(())
    }

    /// Follows each world that the store has.
    pub async fn follow_all(&self) -> Result<(), Fault> {
        self.logs.list().await.map(|ids| ids.iter().for_each(|id| _ = self.follow(id))).map_err(Fault::from)
    }
}
