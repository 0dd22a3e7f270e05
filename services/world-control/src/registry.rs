//! The worlds whose logs this replica follows: those that it controls, and those that are in use through it.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_platform::{
    LogError, Logs, ids,
    worlds::{WorldError, WorldRef},
};
use fogline_protocol::{Name, world::Snapshot};
use fogline_tenancy::Shares;
use fogline_world::log;
use parking_lot::Mutex;

use crate::{
    losses::LossDetector,
    world::{FollowedWorld, Surroundings, still_reading},
};

/// How long it may take to read a world that is not being followed.
const OPENING_LIMIT: Duration = Duration::from_secs(5);
/// A world that nothing has used for this long is no longer followed.
const IDLE_LIMIT: Duration = Duration::from_secs(10);

#[derive(Debug)]
struct Entry {
    world: Arc<FollowedWorld>,
    last_used: Instant,
}

#[derive(Debug)]
pub(crate) struct Registry {
    pub(crate) surroundings: Arc<Surroundings>,
    pub(crate) losses: Mutex<LossDetector>,
    entries: Mutex<HashMap<Name, Entry>>,
}

/// Returns a world's id if it belongs to the caller's game. The id has a tag for its game, as a session's does.
fn own_id(world: &WorldRef) -> Result<Name, WorldError> {
    world.id.parse().ok().filter(|id| ids::owns(&world.game, id)).ok_or(WorldError::Unknown)
}

impl Registry {
    pub(crate) fn new(logs: Logs, memory: Shares) -> Self {
        Self {
            surroundings: Surroundings::new(logs, memory).into(),
            losses: Mutex::default(),
            entries: Mutex::default(),
        }
    }

    pub(crate) fn all(&self) -> Vec<Arc<FollowedWorld>> {
        self.entries.lock().values().map(|entry| entry.world.clone()).collect()
    }

    /// Returns a world if it is being followed already. This does not count as using it.
    pub(crate) fn followed(&self, id: &Name) -> Option<Arc<FollowedWorld>> {
        self.entries.lock().get(id).map(|entry| entry.world.clone())
    }

    /// Starts to follow a world, or marks it as used.
    pub(crate) fn follow(&self, id: &Name, game: &str) -> Arc<FollowedWorld> {
        let mut entries = self.entries.lock();
        let world = match entries.get(id).filter(|entry| !entry.world.is_deleted()) {
            Some(entry) => entry.world.clone(),
            None => FollowedWorld::follow(self.surroundings.clone(), id.clone(), game),
        };
        entries.insert(id.clone(), Entry { world: world.clone(), last_used: Instant::now() });
        world
    }

    /// Drops the worlds that are idle or deleted.
    pub(crate) fn sweep(&self, now: Instant) {
        self.entries.lock().retain(|_, entry| {
            // A seat, a request or the controller holds the world while it uses it.
            let is_held = Arc::strong_count(&entry.world) > 1;
            if is_held {
                entry.last_used = now;
            }
            !entry.world.is_deleted() && now < entry.last_used + IDLE_LIMIT
        });
    }

    /// Follows a world, and waits until its log has been read.
    pub(crate) async fn open(&self, world: &WorldRef) -> Result<Arc<FollowedWorld>, WorldError> {
        let world = self.follow(&own_id(world)?, world.game.as_str());
        tokio::time::timeout(OPENING_LIMIT, world.ready()).await.map_err(|_| still_reading())??;
        Ok(world)
    }

    /// The ids of a game's worlds, in order.
    pub(crate) async fn list(&self, game: &Name) -> Result<Vec<Name>, WorldError> {
        let all = self.surroundings.logs.list().await?.into_iter();
        let mut ids: Vec<_> = all.map(|(id, _)| id).filter(|id| ids::owns(game, id)).collect();
        ids.sort();
        Ok(ids)
    }

    /// Makes a log that begins with `first`, and is kept by `copies` NATS servers.
    pub(crate) async fn create(
        &self,
        game: Name,
        first: &Snapshot,
        copies: usize,
    ) -> Result<Arc<FollowedWorld>, WorldError> {
        let id = ids::new_session(&game);
        let Surroundings { logs, storage, .. } = &*self.surroundings;
        let records = log::snapshot_records(first, fastrand::u64(..));
        storage.admit(game.as_str(), records.iter().map(|record| record.len()).sum())?;
        logs.create(&id, copies).await?;
        if let Err(error) = logs.append_all(&id, records).await {
            _ = logs.delete(&id).await;
            self.losses.lock().on_deleted(Instant::now(), &id);
            return Err(WorldError::Unavailable(error.to_string()));
        }
        self.open(&WorldRef { game, id: id.to_string() }).await
    }

    pub(crate) async fn delete(&self, world: &WorldRef) -> Result<(), WorldError> {
        let id = own_id(world)?;
        let deleted = self.surroundings.logs.delete(&id).await;
        if !matches!(deleted, Err(LogError::Gone)) {
            self.losses.lock().on_deleted(Instant::now(), &id);
        }
        deleted?;
        if let Some(entry) = self.entries.lock().remove(&id) {
            entry.world.mark_deleted();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use fogline_platform::{Bus, worlds::NewWorld};
    use fogline_world::WorldState;

    use super::*;

    #[tokio::test]
    async fn a_world_is_followed_only_while_it_is_used() {
        let game: Name = "game".parse().unwrap();
        let registry = Registry::new(Bus::memory().logs(&"hub".parse().unwrap()), Shares::new(1 << 20));
        let first =
            WorldState::initial_snapshot(crate::requests::spec(NewWorld::default(), &game).unwrap()).unwrap();
        let world = registry.create(game.clone(), &first, 1).await.unwrap();
        let id = world.id().clone();
        let later = Instant::now() + 2 * IDLE_LIMIT;
        registry.sweep(later);
        assert!(registry.followed(&id).is_some());

        let weak = Arc::downgrade(&world);
        drop(world);
        registry.sweep(later + IDLE_LIMIT / 2);
        assert!(weak.upgrade().is_some());
        registry.sweep(later + IDLE_LIMIT);
        assert!(weak.upgrade().is_none());
        assert!(registry.open(&WorldRef { game, id: id.to_string() }).await.is_ok());
    }
}
