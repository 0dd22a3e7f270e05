//! The calls of [`Worlds`], each of which is handed to world control's own runtime.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use bytes::Bytes;
use fogline_platform::worlds::{
    EventsQuery, NewWorld, ObjectsQuery, Seat, Spawned, Tenants, WorldCommands, WorldCounts, WorldError,
    WorldEvents, WorldList, WorldObjects, WorldRef, WorldStatus, Worlds,
};
use fogline_protocol::{
    Name,
    world::{Join, entry::What, order},
};
use fogline_simulation::{Asset, LevelError, TriangleMesh};
use fogline_tenancy::{Holding, Turns};
use fogline_world::{WorldState, log, rules::MAX_LEVEL_BYTES};
use prost::Message;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Replica, WorldControl, requests, responses,
    seat::{self, PlayerSeat},
    world::no_memory,
};

/// How long a replica may take to read an event that another has already given out.
const REPLICA_LAG: Duration = Duration::from_secs(2);
const MAX_WAIT_MS: u32 = 20_000;
/// Bodies take up to this many times the memory of their bytes in the log, as hulls do.
const BODY_GROWTH: usize = 16;
/// A level is copied into its records, and out of them again.
const LEVEL_GROWTH: usize = 4;
/// A batch of no more commands than this is not worth a thread.
const FEW_COMMANDS: usize = 16;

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

/// Does work that would make the controllers late, in a game's turn.
async fn in_turn<T: Send + 'static>(
    turns: &Turns,
    game: &Name,
    work: impl FnOnce() -> WorldResult<T> + Send + 'static,
) -> WorldResult<T> {
    turns.run(game.as_str(), work).await.map_err(|error| WorldError::Unavailable(error.to_string()))?
}

impl Replica {
    fn hold(&self, game: &Name, bytes: usize) -> WorldResult<Holding> {
        self.registry.surroundings.memory.hold(game.as_str(), bytes).map_err(no_memory)
    }

    /// Refuses to write in a format that some of the site's gateways or workers cannot read yet.
    fn check_format(&self, format: u32) -> WorldResult<()> {
        // An idle worker of release 0.1 sends no heartbeat.
        let has_older_worker =
            || self.tenants.lock().physics_workers(Instant::now()).any(|status| status.revision == 0);
        if format > log::FIRST_FORMAT
            && (self.registry.surroundings.heartbeats.has_older_reader() || has_older_worker())
        {
            let reason = "joints and these kinds of object must wait until every gateway and physics worker has been upgraded";
            return Err(WorldError::Unavailable(reason.into()));
        }
        Ok(())
    }

    /// Counts an entry of `bytes` against its game's share of the store, and what it will make against its memory.
    fn admit(&self, game: &Name, bytes: usize, growth: usize) -> WorldResult<Holding> {
        let holding = self.hold(game, growth * bytes)?;
        self.registry.surroundings.storage.admit(game.as_str(), bytes).map(|()| holding)
    }
}

#[async_trait]
impl Worlds for WorldControl {
    fn counts(&self) -> WorldCounts {
        *self.replica.counts.lock()
    }

    fn set_tenants(&self, tenants: Tenants) {
        self.replica.tenants.lock().set(tenants);
    }

    async fn list(&self, game: Name) -> WorldResult<WorldList> {
        self.call(|replica| async move {
            let mut worlds = Vec::new();
            for id in replica.registry.list(&game).await? {
                let world = replica.registry.open(&WorldRef { game: game.clone(), id: id.to_string() }).await;
                let summary = match world {
                    Ok(world) => world.with(|world_state| responses::summary(&world, world_state)).await,
                    Err(error) => Err(error),
                };
                match summary {
                    Ok(summary) => worlds.push(summary),
                    Err(WorldError::Unknown) => {}
                    Err(error) => worlds.push(responses::unreadable(&id, &error)),
                }
            }
            Ok(WorldList { worlds })
        })
        .await
    }

    async fn create(&self, game: Name, new: NewWorld, max_worlds: usize) -> WorldResult<WorldStatus> {
        self.call(|replica| async move {
            let owner = game.clone();
            let _meshes =
                replica.hold(&game, requests::mesh_memory(new.objects.iter().chain(&new.props))?)?;
            let initial_snapshot = move || {
                WorldState::initial_snapshot(requests::spec(new, &owner)?).map_err(WorldError::refused)
            };
            let first = in_turn(&replica.uploads, &game, initial_snapshot).await?;
            replica.check_format(first.version)?;
            let _holding = replica.hold(&game, BODY_GROWTH * first.encoded_len())?;
            // A game makes one world at a time, so that each counts those before it.
            let _turn = replica.uploads.wait(game.as_str()).await;
            let worlds = replica.registry.list(&game).await?.len();
            if worlds >= max_worlds {
                return Err(WorldError::TooMany);
            }
            let allowed = replica.tenants.lock().check_new_world(Instant::now(), game.as_str(), worlds);
            allowed.map_err(|error| WorldError::NoRoom(error.to_string()))?;
            let world = replica.registry.create(game.clone(), &first, replica.log_copies).await?;
            tracing::info!(%game, world = %world.id(), "created a world");
            responses::status(&world).await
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
        self.call(|replica| async move {
            let followed = replica.registry.open(&world).await?;
            let _turn = replica.reads.wait(world.game.as_str()).await;
            responses::status(&followed).await
        })
        .await
    }

    async fn objects(&self, world: WorldRef, query: ObjectsQuery) -> WorldResult<WorldObjects> {
        self.call(|replica| async move {
            let followed = replica.registry.open(&world).await?;
            let _turn = replica.reads.wait(world.game.as_str()).await;
            followed.with(|world_state| responses::objects(world_state, &query)).await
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
            if after > 0 {
                let seen = tokio::time::timeout(REPLICA_LAG, world.event_after(after - 1));
                seen.await.map_err(|_| WorldError::NoSuchEvent(after))?;
            }
            _ = tokio::time::timeout(Duration::from_millis(wait_ms.into()), world.event_after(after)).await;
            world.with(|world_state| responses::events(world_state, after)).await
        });
        // Unlike a write, a long poll ends with its caller.
        AbortOnDropHandle::new(poll).await.map_err(stopped)?
    }

    async fn set_level(&self, world: WorldRef, file: Bytes) -> WorldResult<()> {
        self.call(|replica| async move {
            let memory = replica.clone();
            let game = world.game.clone();
            let read = move || {
                let _holding = memory.hold(&game, TriangleMesh::reading_bytes(&file, MAX_LEVEL_BYTES))?;
                match TriangleMesh::read_up_to(&file, MAX_LEVEL_BYTES) {
                    Err(LevelError::TooLarge) => Err(WorldError::TooLarge(format!(
                        "the level's mesh takes over {MAX_LEVEL_BYTES} bytes, which is the most that a world's may take"
                    ))),
                    mesh => Ok(mesh.map_err(WorldError::refused)?.bytes().clone()),
                }
            };
            let level = in_turn(&replica.uploads, &world.game, read).await?;
            let _holding = replica.admit(&world.game, level.len(), LEVEL_GROWTH)?;
            replica.registry.open(&world).await?.request(fastrand::u64(1..), What::Level(level)).await.map(drop)
        })
        .await
    }

    async fn command(&self, world: WorldRef, request: u64, batch: WorldCommands) -> WorldResult<Spawned> {
        self.call(|replica| async move {
            let mesh_memory = requests::mesh_memory(requests::spawned(&batch.commands))?;
            let _meshes = replica.hold(&world.game, mesh_memory)?;
            let orders = if batch.commands.len() <= FEW_COMMANDS && mesh_memory == 0 {
                requests::orders(batch.commands)?
            } else {
                in_turn(&replica.commands, &world.game, move || requests::orders(batch.commands)).await?
            };
            replica.check_format(log::orders_format(&orders))?;
            // A game that has no room left must still be able to make some.
            let only_removes = orders.orders.iter().all(|order| {
                matches!(
                    order.what,
                    Some(order::What::Remove(_) | order::What::Unjoin(_) | order::What::Expel(_))
                )
            });
            let _holding = (!only_removes)
                .then(|| replica.admit(&world.game, orders.encoded_len(), BODY_GROWTH))
                .transpose()?;
            let hash = log::batch_hash(&orders);
            let outcome = replica.registry.open(&world).await?.request(request, What::Orders(orders)).await?;
            // An outcome from before batches had hashes has none.
            if [0, hash].contains(&outcome.batch) {
                Ok(Spawned { ids: outcome.ids })
            } else {
                Err(WorldError::KeyReused)
            }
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
        self.handle.spawn(async move {
            seat::end_visit(&*replica.registry.open(&world).await?, &session, visit).await
        });
    }
}
