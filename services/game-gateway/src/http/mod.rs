//! The HTTP API, for game backends and the console, and its OpenAPI document.

mod access;
mod connect;
mod decisions;
mod game;
mod history;
mod input;
mod listing;
mod objects;
mod pages;
mod paths;
mod report;
mod sessions;
mod status;
mod worlds;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use access::{AdminOrReadOnly, Game, OwnSession, Reporter, authorise, enforce_limit};
use axum::{
    Json, Router,
    extract::{Request, State},
    http::{
        HeaderValue, StatusCode,
        header::{
            AUTHORIZATION, CACHE_CONTROL, CONNECTION, CONTENT_TYPE, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS,
        },
        request::Parts,
    },
    middleware::{self, Next},
    response::Response,
    routing::{any, get},
};
use fogline_platform::ops::{self, Problem};
use input::{BadBody, QueryParams, read_body, read_json, run_blocking};
use tower_http::cors::{AllowOrigin, Any, CorsLayer};
use utoipa::{
    OpenApi, ToSchema,
    openapi::security::{Http, HttpAuthScheme, SecurityScheme},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{Gateway, limits::Limit};

#[derive(OpenApi)]
#[openapi(
    info(title = "Fogline", description = "Creates the sessions that games connect with, decides where their groups run, finds paths, and hosts shared worlds."),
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

fn unavailable(service: &str, cause: impl std::fmt::Display) -> Problem {
    Problem(StatusCode::SERVICE_UNAVAILABLE, format!("{service} cannot answer: {cause}"))
}

async fn measure(State(gateway): State<Arc<Gateway>>, request: Request, next: Next) -> Response {
    let began = Instant::now();
    let mut response = next.run(request).await;
    gateway.metrics.http_seconds.observe(began.elapsed().as_secs_f64());
    gateway.metrics.http_requests[usize::from(response.status().as_u16() / 100).clamp(2, 5) - 2].inc();
    let headers = [(CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Lets the pages of games' own origins call the API. A preflight request has no key, so it cannot be told whose page
/// is asking.
fn cors(gateway: &Gateway) -> CorsLayer {
    let games = gateway.config.games.clone();
    let is_listed = move |origin: &HeaderValue, request: &Parts| {
        request.uri.path().starts_with("/v1/")
            && origin.to_str().is_ok_and(|origin| games.get().lists_origin(origin))
    };
    CorsLayer::new()
        .allow_origin(AllowOrigin::predicate(is_listed))
        .allow_methods(Any)
        .allow_headers([AUTHORIZATION, CONTENT_TYPE])
        .expose_headers([RETRY_AFTER])
}

pub(crate) fn router(gateway: Arc<Gateway>) -> Router {
    let (api, mut document) = OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(sessions::create, listing::list))
        .routes(routes!(sessions::renew))
        .routes(routes!(game::read))
        .routes(routes!(status::read, sessions::end))
        .routes(routes!(history::read))
        .routes(routes!(objects::read))
        .routes(routes!(decisions::post_report))
        .routes(routes!(decisions::list))
        .routes(routes!(paths::upload))
        .routes(routes!(paths::find))
        .routes(routes!(worlds::create, worlds::list))
        .routes(routes!(worlds::read, worlds::delete))
        .routes(routes!(worlds::set_level))
        .routes(routes!(worlds::command))
        .routes(routes!(worlds::objects))
        .routes(routes!(worlds::events))
        .split_for_parts();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("api_key", bearer);
    let api = api.route_layer(middleware::from_fn_with_state(gateway.clone(), measure));
    let api =
        api.route("/openapi.json", get(Json(document))).route(fogline_transport::PATH, get(connect::upgrade));
    ops::router(&gateway.context, api.with_state(gateway.clone()).merge(pages::router()))
        .layer(cors(&gateway))
}

/// The routes of the port that only games use, which has just the WebSocket.
pub(crate) fn games_router(gateway: Arc<Gateway>) -> Router {
    Router::new().route(fogline_transport::PATH, get(connect::upgrade)).with_state(gateway)
}

/// Refuses the requests of a connection that is past `limit`. Health probes are still answered, or a busy gateway
/// would be restarted.
pub(crate) fn overflow_router(gateway: &Arc<Gateway>, limit: Limit, has_probes: bool) -> Router {
    let refuse = async move |State(gateway): State<Arc<Gateway>>| {
        ([(CONNECTION, "close")], gateway.rate_limits.record_refusal(limit, Duration::ZERO))
    };
    let refusals = Router::new().route("/{*path}", any(refuse)).with_state(gateway.clone());
    if has_probes { ops::router(&gateway.context, refusals) } else { refusals }
}
