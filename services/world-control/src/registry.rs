//! The worlds whose logs this replica follows: those that it controls, and those that are in use through it.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_platform::{
    Logs, ids,
    worlds::{WorldError, WorldRef},
};
use fogline_protocol::{Name, world::Snapshot};
use fogline_world::log;
use parking_lot::Mutex;

use crate::{
    heartbeats::RecentHeartbeats,
    world::{FollowedWorld, still_reading},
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
    logs: Logs,
    pub(crate) heartbeats: Arc<RecentHeartbeats>,
    entries: Mutex<HashMap<Name, Entry>>,
}

/// Returns a world's id if it belongs to the caller's game. The id has a tag for its game, as a session's does.
fn own_id(world: &WorldRef) -> Result<Name, WorldError> {
    world.id.parse().ok().filter(|id| ids::owns(&world.game, id)).ok_or(WorldError::Unknown)
}

impl Registry {
    pub(crate) fn new(logs: Logs) -> Self {
        Self { logs, heartbeats: Arc::default(), entries: Mutex::default() }
    }

    pub(crate) fn all(&self) -> Vec<Arc<FollowedWorld>> {
        self.entries.lock().values().map(|entry| entry.world.clone()).collect()
    }

    /// Returns a world if it is being followed already. This does not count as using it.
    pub(crate) fn followed(&self, id: &Name) -> Option<Arc<FollowedWorld>> {
        self.entries.lock().get(id).map(|entry| entry.world.clone())
    }

    /// Starts to follow a world, or marks it as used. A world whose reader has failed is read afresh.
    pub(crate) fn follow(&self, id: &Name) -> Arc<FollowedWorld> {
        let mut entries = self.entries.lock();
        let world = match entries.get(id).filter(|entry| entry.world.end_reason().is_none()) {
            Some(entry) => entry.world.clone(),
            None => FollowedWorld::follow(self.logs.clone(), id.clone(), self.heartbeats.clone()),
        };
        entries.insert(id.clone(), Entry { world: world.clone(), last_used: Instant::now() });
        world
    }

    /// Drops the worlds that are idle or deleted, and reads afresh those that are in use but have failed.
    pub(crate) fn sweep(&self, now: Instant) {
        self.entries.lock().retain(|id, entry| {
            // A seat, a request or the controller holds the world while it uses it.
            let is_held = Arc::strong_count(&entry.world) > 1;
            if is_held {
                entry.last_used = now;
            }
            match entry.world.end_reason() {
                None => now < entry.last_used + IDLE_LIMIT,
                Some(WorldError::Unavailable(_)) if is_held => {
                    entry.world =
                        FollowedWorld::follow(self.logs.clone(), id.clone(), self.heartbeats.clone());
                    true
                }
                Some(_) => false,
            }
        });
    }

    /// Follows a world, and waits until its log has been read.
    pub(crate) async fn open(&self, world: &WorldRef) -> Result<Arc<FollowedWorld>, WorldError> {
        let world = self.follow(&own_id(world)?);
        tokio::time::timeout(OPENING_LIMIT, world.ready()).await.map_err(|_| still_reading())??;
        Ok(world)
    }

    /// The ids of all the site's worlds.
    pub(crate) async fn list_all(&self) -> Result<Vec<Name>, WorldError> {
        Ok(self.logs.list().await?)
    }

    /// The ids of a game's worlds, in order.
    pub(crate) async fn list(&self, game: &Name) -> Result<Vec<Name>, WorldError> {
        let mut ids = self.list_all().await?;
        ids.retain(|id| ids::owns(game, id));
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
        self.logs.create(&id, copies).await?;
        if let Err(error) = self.logs.append_all(&id, log::snapshot_records(first, fastrand::u64(..))).await {
            _ = self.logs.delete(&id).await;
            return Err(WorldError::Unavailable(error.to_string()));
        }
        self.open(&WorldRef { game, id: id.to_string() }).await
    }

    pub(crate) async fn delete(&self, world: &WorldRef) -> Result<(), WorldError> {
        let id = own_id(world)?;
        self.logs.delete(&id).await?;
        if let Some(entry) = self.entries.lock().remove(&id) {
            entry.world.end(WorldError::Unknown);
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
        let registry = Registry::new(Bus::memory().logs(&"hub".parse().unwrap()));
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
