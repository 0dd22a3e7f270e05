//! The calls of [`Worlds`], each of which is handed to world control's own runtime.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use fogline_platform::worlds::{
    EventsQuery, NewWorld, ObjectsQuery, Seat, Spawned, WorldCommands, WorldCounts, WorldError, WorldEvents,
    WorldList, WorldObjects, WorldRef, WorldStatus, Worlds,
};
use fogline_protocol::{
    Name,
    world::{Join, entry::What},
};
use fogline_simulation::{Asset, TriangleMesh};
use fogline_world::{WorldState, rules::MAX_LEVEL_BYTES};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Replica, WorldControl, requests, responses,
    seat::{self, PlayerSeat},
};

const MAX_WAIT_MS: u32 = 20_000;

type WorldResult<T> = Result<T, WorldError>;

fn stopped(error: tokio::task::JoinError) -> WorldError {
    WorldError::Unavailable(error.to_string())
}

impl WorldControl {
    /// Runs a call to its end, even if its caller goes away, so that no write is left half done.
    async fn call<T: Send + 'static, F>(&self, work: impl FnOnce(Arc<Replica>) -> F) -> WorldResult<T>
    where
        F: Future<Output = WorldResult<T>> + Send + 'static,
    {
        self.handle.spawn(work(self.replica.clone())).await.map_err(stopped)?
    }
}

impl Replica {
    /// Does work that would make the controllers late, on another thread, and one job at a time.
    async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> WorldResult<T> + Send + 'static,
    ) -> WorldResult<T> {
        let _turn = self.heavy_work.lock().await;
        tokio::task::spawn_blocking(work).await.map_err(stopped)?
    }
}

#[async_trait]
impl Worlds for WorldControl {
    fn counts(&self) -> WorldCounts {
        *self.replica.counts.lock()
    }

    async fn list(&self, game: Name) -> WorldResult<WorldList> {
        self.call(|replica| async move {
            let mut worlds = Vec::new();
            for id in replica.registry.list(&game).await? {
                let world = replica.registry.open(&WorldRef { game: game.clone(), id: id.to_string() }).await;
                match world.and_then(|world| world.with(|state| responses::summary(&world, state))) {
                    Ok(summary) => worlds.push(summary),
                    Err(WorldError::Unknown) => {}
                    Err(_) => worlds.push(responses::unreadable(&id)),
                }
            }
            Ok(WorldList { worlds })
        })
        .await
    }

    async fn create(&self, game: Name, new: NewWorld, max_worlds: usize) -> WorldResult<WorldStatus> {
        self.call(|replica| async move {
            let owner = game.clone();
            let initial_snapshot = move || {
                WorldState::initial_snapshot(requests::spec(new, &owner)?).map_err(WorldError::refused)
            };
            let first = replica.run_blocking(initial_snapshot).await?;
            if replica.registry.list(&game).await?.len() >= max_worlds {
                return Err(WorldError::TooMany);
            }
            let world = replica.registry.create(game.clone(), &first, replica.log_copies).await?;
            tracing::info!(%game, world = %world.id(), "created a world");
            responses::status(&world)
        })
        .await
    }

    async fn delete(&self, world: WorldRef) -> WorldResult<()> {
        self.call(|replica| async move {
            replica.registry.delete(&world).await?;
            tracing::info!(game = %world.game, world = world.id, "deleted a world");
            Ok(())
        })
        .await
    }

    async fn check(&self, world: WorldRef) -> WorldResult<()> {
        self.call(|replica| async move { replica.registry.open(&world).await.map(drop) }).await
    }

    async fn status(&self, world: WorldRef) -> WorldResult<WorldStatus> {
        self.call(|replica| async move { responses::status(&*replica.registry.open(&world).await?) }).await
    }

    async fn objects(&self, world: WorldRef, query: ObjectsQuery) -> WorldResult<WorldObjects> {
        self.call(|replica| async move {
            replica.registry.open(&world).await?.with(|state| responses::objects(&state.world_state, &query))
        })
        .await
    }

    async fn events(&self, world: WorldRef, query: EventsQuery) -> WorldResult<WorldEvents> {
        let after = query.after.unwrap_or(0);
        let wait_ms = query.wait_ms.unwrap_or(0);
        if wait_ms > MAX_WAIT_MS {
            return Err(WorldError::Refused(format!("wait_ms must be at most {MAX_WAIT_MS}")));
        }
        let replica = self.replica.clone();
        let poll = self.handle.spawn(async move {
            let world = replica.registry.open(&world).await?;
            _ = tokio::time::timeout(Duration::from_millis(wait_ms.into()), world.event_after(after)).await;
            world.with(|state| responses::events(&state.world_state, after))
        });
        // Unlike a write, a long poll ends with its caller.
        AbortOnDropHandle::new(poll).await.map_err(stopped)?
    }

    async fn set_level(&self, world: WorldRef, file: Bytes) -> WorldResult<()> {
        self.call(|replica| async move {
            let mesh =
                replica.run_blocking(move || TriangleMesh::read(&file).map_err(WorldError::refused)).await?;
            let size = mesh.bytes().len();
            if size > MAX_LEVEL_BYTES {
                let detail =
                    format!("the level's mesh takes {size} bytes, and a world's may take {MAX_LEVEL_BYTES}");
                return Err(WorldError::TooLarge(detail));
            }
            let world = replica.registry.open(&world).await?;
            world.request(fastrand::u64(1..), What::Level(mesh.bytes().clone())).await.map(drop)
        })
        .await
    }

    async fn command(&self, world: WorldRef, request: u64, batch: WorldCommands) -> WorldResult<Spawned> {
        self.call(|replica| async move {
            let orders = replica.run_blocking(move || requests::orders(batch.commands)).await?;
            let ids = replica.registry.open(&world).await?.request(request, What::Orders(orders)).await?;
            Ok(Spawned { ids })
        })
        .await
    }

    async fn join(&self, world: WorldRef, join: Join) -> WorldResult<Box<dyn Seat>> {
        // A join that outlived its connection could displace the same player's next one.
        let joining = self.handle.spawn(PlayerSeat::take(self.replica.clone(), world, join));
        Ok(Box::new(AbortOnDropHandle::new(joining).await.map_err(stopped)??))
    }

    fn end_visit(&self, world: WorldRef, session: Name, visit: u64) {
        let replica = self.replica.clone();
        self.handle
            .spawn(async move { seat::end_visit(&*replica.registry.open(&world).await?, &session, visit) });
    }
}
