//! The HTTP API, for game backends, and its OpenAPI document.

mod decisions;
mod game;
mod paths;
mod report;
mod sessions;
mod status;

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, FromRequest, FromRequestParts, Path, Request},
    http::{
        StatusCode,
        header::{AUTHORIZATION, CONTENT_LENGTH, EXPECT, WWW_AUTHENTICATE},
        request::Parts,
    },
    response::{IntoResponse, Response},
    routing::get,
};
use fogline_platform::{
    SessionClaims,
    ops::{self, Problem},
};
use fogline_protocol::Name;
use serde::de::DeserializeOwned;
use utoipa::{
    OpenApi, ToSchema,
    openapi::security::{Http, HttpAuthScheme, SecurityScheme},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Gateway,
    games::{self, Role},
};

const MAX_BODY_BYTES: usize = 64 << 10;
const BODY_DEADLINE: Duration = Duration::from_secs(120);

#[derive(OpenApi)]
#[openapi(
    info(title = "Fogline", description = "Creates the sessions that games connect with, decides where their groups run, and finds paths."),
    security(("api_key" = []))
)]
struct Document;

/// An error (RFC 9457).
#[derive(ToSchema)]
#[schema(as = Problem)]
#[expect(dead_code, reason = "it describes what `ops::Problem` writes")]
struct ProblemBody {
    title: String,
    status: u16,
    /// The cause.
    detail: String,
}

pub(crate) fn router(gateway: Arc<Gateway>) -> Router {
    let (api, mut document) = OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(sessions::create))
        .routes(routes!(sessions::renew))
        .routes(routes!(game::read))
        .routes(routes!(status::read))
        .routes(routes!(decisions::post_report))
        .routes(routes!(decisions::list))
        .routes(routes!(paths::upload))
        .routes(routes!(paths::find))
        .split_for_parts();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("api_key", bearer);
    let api = api.route("/openapi.json", get(Json(document)));
    ops::router(&gateway.context.clone(), api.with_state(gateway))
}

fn bearer(parts: &Parts) -> Option<&str> {
    let (scheme, key) = parts.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}

/// The game whose key a request bears, if the key's role passes `may`.
fn authorise(
    parts: &Parts,
    gateway: &Gateway,
    may: impl Fn(Role) -> Result<(), &'static str>,
) -> Result<Name, Box<Response>> {
    let found = match bearer(parts) {
        Some(key) => gateway.config.games.get().with_key(key).ok_or("no game has this API key"),
        None => Err("send the game's API key as `Authorization: Bearer KEY`"),
    };
    let (game, role) = found.map_err(|reason| {
        ([(WWW_AUTHENTICATE, "Bearer")], Problem(StatusCode::UNAUTHORIZED, reason.into())).into_response()
    })?;
    may(role)
        .map(|()| game)
        .map_err(|reason| Problem(StatusCode::FORBIDDEN, reason.into()).into_response().into())
}

/// The game whose key a request bears.
struct Game(Name);

impl FromRequestParts<Arc<Gateway>> for Game {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, gateway: &Arc<Gateway>) -> Result<Self, Response> {
        let may = |role| {
            (role != Role::ReadOnly || parts.method.is_safe()).then_some(()).ok_or("this key is read-only")
        };
        authorise(parts, gateway, may).map(Self).map_err(|refusal| *refusal)
    }
}

/// The session in a request's path, which is the calling game's own.
struct OwnSession(SessionClaims);

impl FromRequestParts<Arc<Gateway>> for OwnSession {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, gateway: &Arc<Gateway>) -> Result<Self, Response> {
        let Game(game) = Game::from_request_parts(parts, gateway).await?;
        let id = Path::<String>::from_request_parts(parts, gateway).await.ok().and_then(|id| id.parse().ok());
        match id.filter(|session| games::owns(&game, session)) {
            Some(session) => Ok(Self(SessionClaims { game, session })),
            None => {
                let reason = format!("this session does not belong to the game {game}");
                Err(Problem(StatusCode::NOT_FOUND, reason).into_response())
            }
        }
    }
}

async fn read_body(mut request: Request, limit: usize) -> Result<Bytes, Problem> {
    let too_large = || Problem(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {limit} bytes"));
    let length =
        request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
    // A client that waits to be told to go on is spared the upload.
    if length > Some(limit as u64) && request.headers().contains_key(EXPECT) {
        return Err(too_large());
    }
    DefaultBodyLimit::max(limit).apply(&mut request);
    let late =
        |_| Problem(StatusCode::REQUEST_TIMEOUT, format!("the body took over {BODY_DEADLINE:?} to arrive"));
    let bytes = tokio::time::timeout(BODY_DEADLINE, Bytes::from_request(request, &())).await.map_err(late)?;
    bytes.map_err(|rejection| match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(),
        status => Problem(status, rejection.body_text()),
    })
}

/// A JSON body that may be left out.
struct Body<T, const LIMIT: usize = MAX_BODY_BYTES>(T);

impl<T: DeserializeOwned + Default, S: Send + Sync, const LIMIT: usize> FromRequest<S> for Body<T, LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        Ok(Self(read_json(request, LIMIT).await?.unwrap_or_default()))
    }
}

/// `None` for an empty body.
async fn read_json<T: DeserializeOwned>(request: Request, limit: usize) -> Result<Option<T>, Problem> {
    let invalid = |error: String| Problem(StatusCode::BAD_REQUEST, format!("the body is not valid: {error}"));
    let bytes = read_body(request, limit).await?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
    if json.is_empty() {
        return Ok(None);
    }
    // Serde would take an array for a struct's fields in order.
    let fields = serde_json::from_slice(json).map_err(|error| invalid(error.to_string()))?;
    serde_path_to_error::deserialize(serde_json::Value::Object(fields))
        .map(Some)
        .map_err(|error| invalid(error.to_string()))
}
