//! The site's shared worlds. Every replica follows the log of each, and one of them controls it.

mod berths;
mod control;
mod world;

use std::{collections::HashMap, sync::Arc, time::Duration};

pub(crate) use berths::{Berth, Berths, deliver};
pub(crate) use control::control;
use fogline_archive::Archive;
use fogline_platform::{LogError, Logs};
use fogline_protocol::{Name, world::Snapshot};
use fogline_world::log;
use parking_lot::Mutex;
pub(crate) use world::{State, World};

use crate::games;

/// How long a replica may take to read a world that it has not met before.
const OPENING_LIMIT: Duration = Duration::from_secs(5);

/// Why a world could not be used.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Fault {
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

pub(crate) const DISABLED: &str = "this site hosts no worlds: start its gateway with --enable-worlds";

#[derive(Debug)]
pub(crate) struct Worlds {
    logs: Logs,
    copies: usize,
    open: Mutex<HashMap<Name, Arc<World>>>,
}

impl Worlds {
    pub(crate) fn new(logs: Logs, copies: usize) -> Self {
        Self { logs, copies, open: Mutex::default() }
    }

    fn all(&self) -> Vec<Arc<World>> {
        let mut open = self.open.lock();
        open.retain(|_, world| !world.has_ended());
        open.values().cloned().collect()
    }

    fn follow(&self, id: &Name) -> Arc<World> {
        let mut open = self.open.lock();
        let known = open.get(id).filter(|world| !world.has_ended()).cloned();
        known.unwrap_or_else(|| {
            let world = World::follow(Archive { logs: self.logs.clone(), world: id.clone() });
            open.insert(id.clone(), world.clone());
            world
        })
    }

    /// The reading that has taken the place of one that broke off.
    pub(crate) fn successor(&self, old: &World) -> Option<Arc<World>> {
        old.has_ended().then(|| self.open.lock().get(old.id()).cloned()).flatten()
    }

    /// A world's id is tied to its game as a session's is.
    pub(crate) async fn get(&self, game: &Name, id: &str) -> Result<Arc<World>, Fault> {
        let id = id.parse().ok().filter(|id| games::owns(game, id)).ok_or(Fault::Unknown)?;
        let world = self.follow(&id);
        let late = |_| Fault::Unavailable("the world's log is still being read".into());
        tokio::time::timeout(OPENING_LIMIT, world.ready()).await.map_err(late)?.map(|()| world)
    }

    /// The ids of a game's worlds, in order.
    pub(crate) async fn list(&self, game: &Name) -> Result<Vec<Name>, Fault> {
        let mut ids = self.logs.list().await?;
        ids.retain(|id| games::owns(game, id));
        ids.sort();
        Ok(ids)
    }

    pub(crate) async fn create(&self, game: &Name, first: &Snapshot) -> Result<Arc<World>, Fault> {
        let archive = Archive { logs: self.logs.clone(), world: games::new_session(game) };
        self.logs.create(&archive.world, self.copies).await?;
        if let Err(error) = archive.append(log::snapshot_records(first, fastrand::u64(..))).await {
            _ = self.logs.delete(&archive.world).await;
            return Err(Fault::Unavailable(error.to_string()));
        }
        self.get(game, archive.world.as_str()).await
    }

    /// It works on a world whose log cannot be read, too.
    pub(crate) async fn delete(&self, game: &Name, id: &str) -> Result<(), Fault> {
        let id = id.parse().ok().filter(|id| games::owns(game, id)).ok_or(Fault::Unknown)?;
        self.logs.delete(&id).await?;
        self.open.lock().remove(&id).inspect(|world| world.end(Fault::Unknown));
        Ok(())
    }

    /// Follows each world that the store has.
    async fn follow_all(&self) -> Result<(), Fault> {
        self.logs.list().await.map(|ids| ids.iter().for_each(|id| _ = self.follow(id))).map_err(Fault::from)
    }
}
