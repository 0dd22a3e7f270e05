//! Creating sessions, renewing their tokens and ending them.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    extract::{Request, State},
    http::{
        HeaderMap, StatusCode,
        header::{HOST, ORIGIN},
        uri::Authority,
    },
};
use fogline_platform::{Origins, SessionClaims, ids, ops::Problem, unix_ms};
use fogline_policy::ended_sessions::{KEPT_HOURS, hour_of};
use fogline_protocol::{
    bus::{EndResponse, EndedSession, end_response::Failure, session_key},
    subjects,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{BadBody, Game, OwnSession, ProblemBody, read_json, unavailable};
use crate::{Gateway, connection::foreign_origin, directives::Barred};

const DEFAULT_TTL_S: u64 = 900;
const MAX_TTL_S: u64 = 86_400;
const ENDING_DEADLINE: Duration = Duration::from_secs(3);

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
    /// The gateway's WebTransport address. With `wss` for `https`, it is its WebSocket's too, unless its query names another `websocket=HOST:PORT`.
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
    request: Request,
) -> Result<(StatusCode, Json<Credentials>), BadBody> {
    let claims = SessionClaims { session: ids::new_session(&game), game };
    Ok((StatusCode::CREATED, credentials(&gateway, &claims, request).await?))
}

/// Gives a session a new token.
#[utoipa::path(post, path = "/v1/sessions/{session}/token", operation_id = "renew_token", tag = "sessions", params(("session" = String, Path)),
    request_body = Option<TokenRequest>, responses(
    (status = 200, body = Credentials),
    (status = 410, description = "The session has been ended", body = ProblemBody, content_type = "application/problem+json"),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 501, description = "An edge's gateway makes no tokens", body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn renew(
    State(gateway): State<Arc<Gateway>>,
    OwnSession(claims): OwnSession,
    request: Request,
) -> Result<Json<Credentials>, BadBody> {
    if let Err(barred @ Barred::Ended) = gateway.check_standing(&claims) {
        return Err(Problem(StatusCode::GONE, barred.to_string()).into());
    }
    credentials(&gateway, &claims, request).await
}

/// Ends a session, at every gateway and edge.
///
/// Within five seconds its connections close, its leases end and it leaves its worlds. Its tokens are refused until they have
/// expired, and it is given no more. After a 503, send the request again.
#[utoipa::path(delete, path = "/v1/sessions/{session}", operation_id = "end_session", tag = "sessions", params(("session" = String, Path)), responses(
    (status = 204),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn end(
    State(gateway): State<Arc<Gateway>>,
    OwnSession(claims): OwnSession,
) -> Result<StatusCode, Problem> {
    let ended = EndedSession {
        session: session_key(claims.session.as_str()),
        until_hour: hour_of(unix_ms()) + KEPT_HOURS,
        game: claims.game.to_string(),
    };
    let answer = gateway.context.bus.request(subjects::END_SESSION, &ended, ENDING_DEADLINE).await;
    let EndResponse { failure } = answer.map_err(|error| unavailable("the decision engine", error))?;
    if let Some(Failure::TooMany(_)) = failure {
        return Err(Problem(
            StatusCode::TOO_MANY_REQUESTS,
            "the game has ended all the sessions that it may in a day".into(),
        ));
    }
    gateway.end_sessions([ended]);
    tracing::info!(game = %claims.game, session = %claims.session, "ended a session");
    match failure {
        Some(Failure::Unstored(cause)) => Err(Problem(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("the session has been ended, but that has not been stored: {cause}"),
        )),
        _ => Ok(StatusCode::NO_CONTENT),
    }
}

/// The pages that may use a token. The console asks for its thin client's token itself, so its own origin is one of them.
fn origins(gateway: &Gateway, claims: &SessionClaims, headers: &HeaderMap) -> Origins {
    let listed = gateway.config.games.get().origins(&claims.game);
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    match header(ORIGIN).filter(|origin| foreign_origin(Some(origin), header(HOST)).is_none()) {
        Some(own) => listed.and(own),
        None => listed,
    }
}

async fn credentials(
    gateway: &Gateway,
    claims: &SessionClaims,
    request: Request,
) -> Result<Json<Credentials>, BadBody> {
    let reached = request.headers().get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let origins = origins(gateway, claims, request.headers());
    let limit = gateway.rate_limits.limits.max_body_bytes.get();
    let (request, _holding) = read_json::<TokenRequest>(gateway, &claims.game, request, limit).await?;
    let ttl_s = request
        .unwrap_or_default()
        .ttl_s
        .as_ref()
        .map_or(Some(DEFAULT_TTL_S), Value::as_u64)
        .filter(|ttl_s| (1..=MAX_TTL_S).contains(ttl_s));
    let ttl_s = ttl_s.ok_or_else(|| {
        Problem(StatusCode::BAD_REQUEST, format!("ttl_s must be a whole number from 1 to {MAX_TTL_S}"))
    })?;
    let site = gateway.site(reached.as_ref().map(Authority::host));
    let keyless =
        || Problem(StatusCode::NOT_IMPLEMENTED, "this gateway has no signing key: ask the hub's".into());
    let signer = gateway.keys.get().signer.clone().ok_or_else(keyless)?;
    Ok(Json(Credentials {
        session: claims.session.to_string(),
        token: signer.session_for(claims, origins, Duration::from_secs(ttl_s)),
        expires_in_s: ttl_s,
        url: site.url,
        cluster_url: gateway.cluster_url(),
        certificate_hashes: site.certificate_hashes.iter().map(hex::encode).collect(),
    }))
}
