//! Reading how a whole game is doing.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    extract::State,
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use fogline_platform::ops::Problem;
use fogline_protocol::{
    bus::{self, Caller},
    control::Strategy,
    subjects,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{ProblemBody, authorise};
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
}

#[derive(Debug, Serialize, ToSchema)]
pub(super) struct GameStatus {
    game: String,
    /// `qoe` or `cloud-first`.
    #[schema(value_type = String)]
    strategy: Strategy,
    /// The share of its sessions that may offload.
    offload_percent: f32,
    /// Null for no limit.
    quota_groups: Option<u32>,
    quota_cores: Option<f32>,
    sites: Vec<GameSite>,
}

/// Reads a game's quota, and what it holds at each site. It takes an admin or a read-only key.
#[utoipa::path(get, path = "/v1/game", tag = "game", responses(
    (status = 200, body = GameStatus),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn read(
    State(gateway): State<Arc<Gateway>>,
    parts: Parts,
) -> Result<Json<GameStatus>, Response> {
    let may = |role| (role != Role::Api).then_some(()).ok_or("this takes the game's admin or read-only key");
    let game = authorise(&parts, &gateway, may).map_err(|refusal| *refusal)?.to_string();
    let caller = Caller { game: game.clone(), ..Caller::default() };
    let status: bus::GameStatus =
        gateway.context.bus.request(subjects::GAME, &caller, DEADLINE).await.map_err(|error| {
            Problem(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("the decision engine cannot be reached: {error}"),
            )
            .into_response()
        })?;
    let sites = status.sites.iter().map(|site| GameSite {
        name: site.name.clone(),
        tier: site.tier().word(),
        open: site.is_open,
        groups: site.groups,
        cores: site.cores,
    });
    Ok(Json(GameStatus {
        game,
        strategy: status.strategy(),
        offload_percent: status.offload_percent,
        quota_groups: status.quota_groups,
        quota_cores: status.quota_cores,
        sites: sites.collect(),
    }))
}
