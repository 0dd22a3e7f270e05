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
    let worlds = gateway.worlds()?;
    let limits = &gateway.rate_limits.limits;
    let _permit = enforce_limit(gateway.rate_limits.path_job(&game)).await?;
    let new: NewWorld = read_json(&gateway, request, limits.max_batch_bytes.get()).await?.unwrap_or_default();
    match worlds.create(game, new, limits.max_worlds_per_game.get() as usize).await {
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
    let _permits = enforce_limit(gateway.rate_limits.upload(&world.game)).await?;
    let file = read_body(&gateway, request, gateway.rate_limits.limits.max_level_bytes).await?;
    worlds.set_level(world, file).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Carries out all of some commands, or none.
///
/// A 200 means that they are in the world's log, and will outlast a crash. After a 503 or no answer they may be too: send them
/// again with the same `Idempotency-Key`. A world remembers its last 1,024 batches.
#[utoipa::path(post, path = "/v1/worlds/{world}/commands", operation_id = "command_world", tag = "worlds",
    params(("world" = String, Path), ("Idempotency-Key" = Option<String>, Header, description = "A batch that repeats a key is not carried out again")),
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
    let digest = key.and_then(|key| AssetHash::of(key.as_bytes()).as_bytes().first_chunk().copied());
    let number = digest.map_or_else(|| fastrand::u64(..), u64::from_be_bytes);
    let batch: Option<WorldCommands> =
        read_json(&gateway, request, gateway.rate_limits.limits.max_batch_bytes.get()).await?;
    let batch = batch
        .ok_or_else(|| Problem(StatusCode::BAD_REQUEST, "send the commands as {\"commands\": […]}".into()))?;
    Ok(Json(worlds.command(world, number.max(1), batch).await?))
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
