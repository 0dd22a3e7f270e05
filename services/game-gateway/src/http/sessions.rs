//! Creating sessions and renewing their tokens.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode, header::HOST, uri::Authority},
};
use fogline_platform::{SessionClaims, ids, ops::Problem};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Game, JsonBody, OwnSession, ProblemBody};
use crate::Gateway;

const DEFAULT_TTL_S: u64 = 900;
const MAX_TTL_S: u64 = 86_400;

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TokenRequest {
    /// How long the token is good for.
    #[schema(value_type = Option<u64>, minimum = 1, maximum = 86_400, default = 900)]
    ttl_s: Option<Value>,
}

/// What a game needs to connect. Pass it to the game whole.
#[derive(Debug, Serialize, ToSchema)]
pub(super) struct Credentials {
    session: String,
    token: String,
    expires_in_s: u64,
    /// The gateway's WebTransport address. With `wss` for `https`, it is its WebSocket's too.
    url: String,
    /// The one for a game server in the gateway's own cluster, or null. Give it that as its `url`.
    cluster_url: Option<String>,
    /// SHA-256, in hex, of the gateway's current and next certificates. Empty unless they are self-signed.
    certificate_hashes: Vec<String>,
}

/// Creates a session, for one running copy of the game.
#[utoipa::path(post, path = "/v1/sessions", operation_id = "create_session", tag = "sessions", request_body = Option<TokenRequest>, responses(
    (status = 201, body = Credentials),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 501, description = "An edge's gateway makes no tokens", body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn create(
    State(gateway): State<Arc<Gateway>>,
    Game(game): Game,
    headers: HeaderMap,
    JsonBody(request): JsonBody<TokenRequest>,
) -> Result<(StatusCode, Json<Credentials>), Problem> {
    let claims = SessionClaims { session: ids::new_session(&game), game };
    Ok((StatusCode::CREATED, credentials(&gateway, &claims, &headers, &request)?))
}

/// Gives a session a new token.
#[utoipa::path(post, path = "/v1/sessions/{session}/token", operation_id = "renew_token", tag = "sessions", params(("session" = String, Path)),
    request_body = Option<TokenRequest>, responses(
    (status = 200, body = Credentials),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 501, description = "An edge's gateway makes no tokens", body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn renew(
    State(gateway): State<Arc<Gateway>>,
    OwnSession(claims): OwnSession,
    headers: HeaderMap,
    JsonBody(request): JsonBody<TokenRequest>,
) -> Result<Json<Credentials>, Problem> {
    credentials(&gateway, &claims, &headers, &request)
}

fn credentials(
    gateway: &Gateway,
    claims: &SessionClaims,
    headers: &HeaderMap,
    request: &TokenRequest,
) -> Result<Json<Credentials>, Problem> {
    let ttl_s = request
        .ttl_s
        .as_ref()
        .map_or(Some(DEFAULT_TTL_S), Value::as_u64)
        .filter(|ttl_s| (1..=MAX_TTL_S).contains(ttl_s));
    let ttl_s = ttl_s.ok_or_else(|| {
        Problem(StatusCode::BAD_REQUEST, format!("ttl_s must be a whole number from 1 to {MAX_TTL_S}"))
    })?;
    let reached = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let site = gateway.site(reached.as_ref().map(Authority::host));
    let keyless =
        || Problem(StatusCode::NOT_IMPLEMENTED, "this gateway has no signing key: ask the hub's".into());
    let signer = gateway.keys.get().signer.clone().ok_or_else(keyless)?;
    Ok(Json(Credentials {
        session: claims.session.to_string(),
        token: signer.session(claims, Duration::from_secs(ttl_s)),
        expires_in_s: ttl_s,
        url: site.url,
        cluster_url: gateway
            .config
            .cluster_addr
            .as_ref()
            .map(|at| format!("https://{at}{}", fogline_transport::PATH)),
        certificate_hashes: site.certificate_hashes.iter().map(hex::encode).collect(),
    }))
}
