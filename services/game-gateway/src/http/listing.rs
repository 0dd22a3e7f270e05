//! Listing a game's sessions.

use std::{sync::Arc, time::Duration};

use axum::{Json, extract::State, http::StatusCode, response::Result};
use fogline_platform::ops::Problem;
use fogline_protocol::{
    bus::{Listing, ListingRequest, listing::Entry},
    subjects,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{AdminOrReadOnly, Game, ProblemBody, QueryParams, enforce_limit, unavailable};
use crate::Gateway;

const DEADLINE: Duration = Duration::from_secs(3);
const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1_000;

#[derive(Debug, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct SessionsQuery {
    /// What the sessions' ids start with.
    #[serde(default)]
    prefix: String,
    #[param(minimum = 1, maximum = 1_000, default = 100)]
    limit: Option<u32>,
}

#[derive(Debug, Serialize, ToSchema)]
struct ListedSession {
    session: String,
    /// When the gateway got the report that this is from.
    unix_ms: u64,
    fps: f32,
    target_fps: f32,
    rtt_ms: f32,
    shedding: bool,
    suspended: bool,
    /// It is a browser that draws what a render proxy sends, and not a game.
    thin_client: bool,
    /// Where its groups run: `local`, `cloud`, `edge` or `peer`, each once.
    placements: Vec<&'static str>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(super) struct Sessions {
    /// The furthest below its target first. Those that are suspended or have fallen silent come last.
    sessions: Vec<ListedSession>,
    /// With those past the limit.
    total: u32,
}

/// Lists the sessions that have reported in the last 30 s. It takes an admin or a read-only key.
#[utoipa::path(get, path = "/v1/sessions", operation_id = "list_sessions", tag = "sessions", params(SessionsQuery), responses(
    (status = 200, body = Sessions),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn list(
    State(gateway): State<Arc<Gateway>>,
    AdminOrReadOnly(Game(game)): AdminOrReadOnly<Game>,
    QueryParams(SessionsQuery { prefix, limit }): QueryParams<SessionsQuery>,
) -> Result<Json<Sessions>> {
    enforce_limit(gateway.rate_limits.listing(&game)).await?;
    let limit = Some(limit.unwrap_or(DEFAULT_LIMIT)).filter(|limit| (1..=MAX_LIMIT).contains(limit));
    let limit = limit
        .ok_or_else(|| Problem(StatusCode::BAD_REQUEST, format!("limit must be from 1 to {MAX_LIMIT}")))?;
    let listing_request =
        ListingRequest { game: game.to_string(), prefix: prefix.trim().to_ascii_lowercase(), limit };
    let listing = gateway.context.bus.request(subjects::SESSIONS, &listing_request, DEADLINE).await;
    let Listing { entries, total } = listing.map_err(|error| unavailable("ingest", error))?;
    let listed = |entry: Entry| ListedSession {
        placements: entry.tiers().map(|tier| tier.name()).collect(),
        session: entry.session,
        unix_ms: entry.unix_ms,
        fps: entry.fps,
        target_fps: entry.target_fps,
        rtt_ms: entry.rtt_ms,
        shedding: entry.is_shedding,
        suspended: entry.is_suspended,
        thin_client: entry.is_thin_client,
    };
    Ok(Json(Sessions { sessions: entries.into_iter().map(listed).collect(), total }))
}
