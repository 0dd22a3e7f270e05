//! The worlds API. These handlers check keys and limits, and read JSON. World control does the rest.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    extract::{FromRequestParts, Path, Request, State},
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response, Result},
};
use fogline_platform::{
    ops::Problem,
    worlds::{
        EventsQuery, NewWorld, ObjectsQuery, Spawned, WorldCommands, WorldError, WorldEvents, WorldList,
        WorldObjects, WorldRef, WorldStatus, Worlds,
    },
};
use fogline_protocol::AssetHash;

use super::{Game, ProblemBody, QueryParams, enforce_limit, read_body, read_json};
use crate::{Gateway, limits::Limit};

async fn named(parts: &mut Parts) -> String {
    Path::<String>::from_request_parts(parts, &()).await.map(|Path(id)| id).unwrap_or_default()
}

/// A write goes on if its caller goes away, so what it holds must count until it is done.
async fn hold_until_done<T: Send + 'static>(
    held: impl Send + 'static,
    write: impl Future<Output = Result<T, WorldError>> + Send + 'static,
) -> Result<T, WorldError> {
    let done = tokio::spawn(async move {
        let _held = held;
        write.await
    });
    done.await.map_err(|error| WorldError::Unavailable(error.to_string()))?
}

/// The world in a request's path. It exists, and is the calling game's own.
pub(super) struct OwnWorld(Arc<dyn Worlds>, WorldRef);

impl FromRequestParts<Arc<Gateway>> for OwnWorld {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, gateway: &Arc<Gateway>) -> Result<Self, Response> {
        let Game(game) = Game::from_request_parts(parts, gateway).await?;
        let world = WorldRef { game, id: named(parts).await };
        let worlds = gateway.worlds().map_err(IntoResponse::into_response)?;
        worlds.check(world.clone()).await.map_err(IntoResponse::into_response)?;
        Ok(Self(worlds.clone(), world))
    }
}

/// Creates a shared world. It lasts until it is deleted.
///
/// Give its id to the players, with their tokens. It starts to run as soon as a physics worker has room.
#[utoipa::path(post, path = "/v1/worlds", operation_id = "create_world", tag = "worlds", request_body = Option<NewWorld>, responses(
    (status = 201, body = WorldStatus),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn create(
    State(gateway): State<Arc<Gateway>>,
    Game(game): Game,
    request: Request,
) -> Result<(StatusCode, Json<WorldStatus>)> {
    let worlds = gateway.worlds()?.clone();
    let limits = &gateway.rate_limits.limits;
    let _permit = enforce_limit(gateway.rate_limits.path_job(&game)).await?;
    let (new, holding) =
        read_json::<NewWorld>(&gateway, &game, request, limits.max_batch_bytes.get()).await?;
    let max_worlds = limits.max_worlds_per_game.get() as usize;
    match hold_until_done(
        holding,
        async move { worlds.create(game, new.unwrap_or_default(), max_worlds).await },
    )
    .await
    {
        Err(WorldError::TooMany) => {
            Ok(enforce_limit(Err(gateway.rate_limits.record_refusal(Limit::WorldsPerGame, Duration::ZERO)))
                .await?)
        }
        created => Ok((StatusCode::CREATED, Json(created?))),
    }
}

/// Deletes a world and its log. Its players are told.
#[utoipa::path(delete, path = "/v1/worlds/{world}", operation_id = "delete_world", tag = "worlds", params(("world" = String, Path)), responses(
    (status = 204),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn delete(
    State(gateway): State<Arc<Gateway>>,
    Game(game): Game,
    mut parts: Parts,
) -> Result<StatusCode> {
    gateway.worlds()?.delete(WorldRef { game, id: named(&mut parts).await }).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Gives a world its level, in place of any that it had.
///
/// The body is an OBJ file or a Moving AI grid map. It is fixed geometry in every instance, and is sent to each player who lacks it.
#[utoipa::path(put, path = "/v1/worlds/{world}/level", operation_id = "set_world_level", tag = "worlds", params(("world" = String, Path)),
    request_body(content = String, content_type = "application/octet-stream"),
    responses(
        (status = 204),
        (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
        (status = 503, body = ProblemBody, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn set_level(
    State(gateway): State<Arc<Gateway>>,
    OwnWorld(worlds, world): OwnWorld,
    request: Request,
) -> Result<StatusCode> {
    let permits = enforce_limit(gateway.rate_limits.upload(&world.game)).await?;
    let (file, holding) =
        read_body(&gateway, &world.game, request, gateway.rate_limits.limits.max_level_bytes).await?;
    hold_until_done((permits, holding), async move { worlds.set_level(world, file).await }).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Carries out all of some commands, or none.
///
/// A 200 means that they are in the world's log, and will outlast a crash. After a 503 or no answer they may be too: send them
/// again with the same `Idempotency-Key`. A world remembers its last 1,024 batches.
#[utoipa::path(post, path = "/v1/worlds/{world}/commands", operation_id = "command_world", tag = "worlds",
    params(("world" = String, Path), ("Idempotency-Key" = Option<String>, Header, description = "A batch that repeats a key is not carried out again, and gets a 422 if its commands differ")),
    request_body = WorldCommands,
    responses(
        (status = 200, body = Spawned),
        (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
        (status = 503, body = ProblemBody, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn command(
    State(gateway): State<Arc<Gateway>>,
    OwnWorld(worlds, world): OwnWorld,
    request: Request,
) -> Result<Json<Spawned>> {
    let key = request.headers().get("idempotency-key").filter(|key| !key.is_empty());
    let number = key.map_or_else(|| fastrand::u64(..), |key| AssetHash::of(key.as_bytes()).prefix());
    let limit = gateway.rate_limits.limits.max_batch_bytes.get();
    let (batch, holding) = read_json::<WorldCommands>(&gateway, &world.game, request, limit).await?;
    let batch = batch
        .ok_or_else(|| Problem(StatusCode::BAD_REQUEST, "send the commands as {\"commands\": […]}".into()))?;
    Ok(Json(
        hold_until_done(holding, async move { worlds.command(world, number.max(1), batch).await }).await?,
    ))
}

/// Lists the game's worlds at this site.
#[utoipa::path(get, path = "/v1/worlds", operation_id = "list_worlds", tag = "worlds", responses(
    (status = 200, body = WorldList),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn list(State(gateway): State<Arc<Gateway>>, Game(game): Game) -> Result<Json<WorldList>> {
    let Ok(worlds) = gateway.worlds() else { return Ok(Json(WorldList { worlds: Vec::new() })) };
    Ok(Json(worlds.list(game).await?))
}

/// A world's rules, its zones and mirrors, and its players.
#[utoipa::path(get, path = "/v1/worlds/{world}", operation_id = "read_world", tag = "worlds", params(("world" = String, Path)), responses(
    (status = 200, body = WorldStatus),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn read(OwnWorld(worlds, world): OwnWorld) -> Result<Json<WorldStatus>> {
    Ok(Json(worlds.status(world).await?))
}

/// A page of a world's objects and avatars, as they were last saved.
#[utoipa::path(get, path = "/v1/worlds/{world}/objects", operation_id = "list_world_objects", tag = "worlds", params(("world" = String, Path), ObjectsQuery), responses(
    (status = 200, body = WorldObjects),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn objects(
    OwnWorld(worlds, world): OwnWorld,
    QueryParams(query): QueryParams<ObjectsQuery>,
) -> Result<Json<WorldObjects>> {
    Ok(Json(worlds.objects(world, query).await?))
}

/// What players have done, for a backend that keeps the score.
#[utoipa::path(get, path = "/v1/worlds/{world}/events", operation_id = "list_world_events", tag = "worlds", params(("world" = String, Path), EventsQuery), responses(
    (status = 200, body = WorldEvents),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn events(
    OwnWorld(worlds, world): OwnWorld,
    QueryParams(query): QueryParams<EventsQuery>,
) -> Result<Json<WorldEvents>> {
    Ok(Json(worlds.events(world, query).await?))
}
