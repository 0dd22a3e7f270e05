//! Making and ending shared worlds.

mod bodies;
pub(super) mod commands;
pub(super) mod reading;

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    extract::{FromRequestParts, Path, Request, State},
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response, Result},
};
use bodies::WorldBody;
use fogline_platform::{ops::Problem, unix_ms};
use fogline_protocol::{
    Name,
    world::{Charter, Growth, Rules, entry::What},
};
use fogline_simulation::{Asset, Level, physics::wire};
use fogline_world::{Register, rules::MAX_LEVEL_BYTES};
use reading::WorldStatus;
use serde::Deserialize;
use utoipa::ToSchema;

use super::{Game, ProblemBody, aside, read_body, read_json, within};
use crate::{
    Gateway,
    limits::Limit,
    worlds::{DISABLED, Fault, World, Worlds},
};

const MAX_NAME_BYTES: usize = 128;

fn bad(reason: impl ToString) -> Problem {
    Problem(StatusCode::BAD_REQUEST, reason.to_string())
}

fn problem(fault: Fault) -> Problem {
    let status = match fault {
        Fault::Unknown => StatusCode::NOT_FOUND,
        Fault::Refused(_) => StatusCode::BAD_REQUEST,
        Fault::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
    };
    Problem(status, fault.to_string())
}

fn hosted(gateway: &Gateway) -> Result<&Worlds, Problem> {
    gateway.worlds.as_deref().ok_or_else(|| Problem(StatusCode::NOT_FOUND, DISABLED.into()))
}

async fn named(parts: &mut Parts) -> String {
    Path::<String>::from_request_parts(parts, &()).await.map(|Path(id)| id).unwrap_or_default()
}

/// The world in a request's path, which is the calling game's own.
pub(super) struct OwnWorld(Name, Arc<World>);

impl FromRequestParts<Arc<Gateway>> for OwnWorld {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, gateway: &Arc<Gateway>) -> Result<Self, Response> {
        let Game(game) = Game::from_request_parts(parts, gateway).await?;
        let found = async { hosted(gateway)?.get(&game, &named(parts).await).await.map_err(problem) };
        found.await.map(|world| Self(game.clone(), world)).map_err(IntoResponse::into_response)
    }
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewWorld {
    /// For the console. At most 128 bytes.
    #[serde(default)]
    name: String,
    rules: Option<Rules>,
    growth: Option<Growth>,
    /// Where avatars' feet start, in turn. By default, the origin.
    #[serde(default)]
    spawn_points: Vec<[f32; 3]>,
    /// What each instance starts with. Without a fixed one to stand on, or a level, avatars fall.
    #[serde(default)]
    objects: Vec<WorldBody>,
    /// What players may place, each by its index here.
    #[serde(default)]
    props: Vec<WorldBody>,
}

impl NewWorld {
    fn charter(self, game: &Name) -> Result<Charter, String> {
        if self.name.len() > MAX_NAME_BYTES {
            return Err(format!("name is over {MAX_NAME_BYTES} bytes"));
        }
        let bodies = |list: &str, bodies: Vec<WorldBody>| -> Result<Vec<_>, String> {
            let write = |(at, body): (usize, WorldBody)| {
                body.message().map_err(|fault| format!("{list}[{at}]: {fault}"))
            };
            bodies.into_iter().enumerate().map(write).collect()
        };
        Ok(Charter {
            game: game.to_string(),
            name: self.name,
            born_unix_ms: unix_ms(),
            rules: Some(self.rules.unwrap_or_else(Rules::usual)),
            growth: Some(self.growth.unwrap_or_else(Growth::usual)),
            spawn_points: self
                .spawn_points
                .into_iter()
                .filter_map(|point| wire::put_vector(point.into()))
                .collect(),
            objects: bodies("objects", self.objects)?,
            props: bodies("props", self.props)?,
        })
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
    let (worlds, limits) = (hosted(&gateway)?, &gateway.shares.limits);
    let _turn = within(gateway.shares.path_job(&game)).await?;
    let new: NewWorld = read_json(&gateway, request, limits.max_batch_bytes.get()).await?.unwrap_or_default();
    let owner = game.clone();
    let first = aside(&gateway, move || Register::found(new.charter(&owner)?).map_err(|fault| fault.0))
        .await?
        .map_err(bad)?;
    let has_room =
        worlds.list(&game).await.map_err(problem)?.len() < limits.max_worlds_per_game.get() as usize;
    within(has_room.then_some(()).ok_or_else(|| gateway.shares.exceed(Limit::WorldsPerGame, Duration::ZERO)))
        .await?;
    let world = worlds.create(&game, &first).await.map_err(problem)?;
    tracing::info!(%game, world = %world.id(), "created a world");
    Ok((StatusCode::CREATED, Json(reading::status(&world).map_err(problem)?)))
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
) -> Result<StatusCode, Problem> {
    let world = named(&mut parts).await;
    hosted(&gateway)?.delete(&game, &world).await.map_err(problem)?;
    tracing::info!(%game, world, "deleted a world");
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
    OwnWorld(game, world): OwnWorld,
    request: Request,
) -> Result<StatusCode> {
    let _turn = within(gateway.shares.upload(&game)).await?;
    let file = read_body(&gateway, request, gateway.shares.limits.max_level_bytes).await?;
    let bytes =
        aside(&gateway, move || Level::read(&file).map(|level| level.bytes().clone())).await?.map_err(bad)?;
    if bytes.len() > MAX_LEVEL_BYTES {
        let detail =
            format!("the level's mesh takes {} bytes, and a world's may take {MAX_LEVEL_BYTES}", bytes.len());
        return Err(Problem(StatusCode::PAYLOAD_TOO_LARGE, detail).into());
    }
    world.request(fastrand::u64(1..), What::Level(bytes)).await.map_err(problem)?;
    Ok(StatusCode::NO_CONTENT)
}
