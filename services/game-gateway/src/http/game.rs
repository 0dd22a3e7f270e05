//! Reading a game's quota and its use of each site.

use std::{sync::Arc, time::Duration};

use axum::{Json, extract::State, http::request::Parts};
use fogline_platform::ops::Problem;
use fogline_protocol::{
    bus::{self, Caller},
    control::Strategy,
    subjects,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{AdminOrReadOnly, Game, ProblemBody, authorise, unavailable};
use crate::{Gateway, games::Role};

const DEADLINE: Duration = Duration::from_secs(3);

/// What a game holds at one cloud or edge site.
#[derive(Debug, Serialize, ToSchema)]
struct GameSite {
    name: String,
    tier: &'static str,
    /// Whether the game may be granted more there.
    open: bool,
    groups: u32,
    cores: f32,
    /// The site as a whole: its workers that are not draining, what they admit, and what all games take.
    workers: u32,
    capacity_cores: f32,
    used_cores: f32,
}

#[derive(Debug, Serialize, ToSchema)]
pub(super) struct GameStatus {
    game: String,
    /// The role of the key that asked: `admin` or `read-only`.
    #[schema(value_type = String)]
    role: Role,
    /// `qoe` or `cloud-first`.
    #[schema(value_type = String)]
    strategy: Strategy,
    /// The share of its sessions that may offload.
    offload_percent: f32,
    /// Null for no limit.
    quota_groups: Option<u32>,
    quota_cores: Option<f32>,
    sites: Vec<GameSite>,
    /// Those that are offering to help this game.
    peers: u32,
}

/// Reads a game's quota, and what it holds at each site. It takes an admin or a read-only key.
#[utoipa::path(get, path = "/v1/game", operation_id = "read_game", tag = "game", responses(
    (status = 200, body = GameStatus),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn read(
    State(gateway): State<Arc<Gateway>>,
    AdminOrReadOnly(Game(game)): AdminOrReadOnly<Game>,
    parts: Parts,
) -> Result<Json<GameStatus>, Problem> {
    let caller = Caller { game: game.to_string(), ..Caller::default() };
    let status = gateway.context.bus.request::<bus::GameStatus>(subjects::GAME, &caller, DEADLINE).await;
    let status = status.map_err(|error| unavailable("the decision engine", error))?;
    let sites = status.sites.iter().map(|site| GameSite {
        name: site.name.clone(),
        tier: site.tier().name(),
        open: site.is_open,
        groups: site.groups,
        cores: site.cores,
        workers: site.workers,
        capacity_cores: site.capacity_cores,
        used_cores: site.used_cores,
    });
    Ok(Json(GameStatus {
        game: caller.game,
        role: authorise(&parts, &gateway).map_or(Role::ReadOnly, |(_, role)| role),
        peers: status.peers,
        strategy: status.strategy(),
        offload_percent: status.offload_percent,
        quota_groups: status.quota_groups,
        quota_cores: status.quota_cores,
        sites: sites.collect(),
    }))
}
