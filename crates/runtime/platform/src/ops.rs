//! The operational interface of each process: health probes, metrics and signals.

use std::{io, time::Instant};

use axum::{
    Router,
    extract::State,
    http::{
        StatusCode,
        header::{CONTENT_TYPE, RETRY_AFTER},
    },
    response::{IntoResponse, Response},
    routing::get,
};
use serde::Serialize;

use crate::{CancellationToken, Context};

/// An error, as `application/problem+json` (RFC 9457). A 429 or a 503 says to try again in a second.
#[derive(Debug)]
pub struct Problem(pub StatusCode, pub String);

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        #[derive(Serialize)]
        struct Body {
            title: &'static str,
            status: u16,
            detail: String,
        }
        let Self(status, detail) = self;
        let body =
            Body { title: status.canonical_reason().unwrap_or("Error"), status: status.as_u16(), detail };
        let is_transient = matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
        let retry = is_transient.then_some([(RETRY_AFTER, "1")]);
        (status, [(CONTENT_TYPE, "application/problem+json")], retry, axum::Json(body)).into_response()
    }
}

fn probe_response(failures: Vec<String>) -> Result<&'static str, Problem> {
    if failures.is_empty() {
        Ok("ok\n")
    } else {
        Err(Problem(StatusCode::SERVICE_UNAVAILABLE, failures.join("; ")))
    }
}

/// Adds `/healthz`, `/readyz` and `/metrics` to `api`, and answers whatever has no route.
pub fn router(context: &Context, api: Router) -> Router {
    let text = [(CONTENT_TYPE, prometheus::TEXT_FORMAT)];
    Router::new()
        .route(
            "/healthz",
            get(async |State(cx): State<Context>| probe_response(cx.health.faults(Instant::now()))),
        )
        .route("/readyz", get(async |State(cx): State<Context>| probe_response(cx.health.unready_reasons())))
        .route("/metrics", get(async |State(cx): State<Context>| (text, cx.metrics.text())))
        .with_state(context.clone())
        .merge(api)
        .fallback(async || Problem(StatusCode::NOT_FOUND, "there is no such route".into()))
        .method_not_allowed_fallback(async || {
            Problem(StatusCode::METHOD_NOT_ALLOWED, "this route does not take this method".into())
        })
}

/// Serves the probes and metrics of a service that has no API, until the future is dropped.
pub async fn serve(context: Context, listener: tokio::net::TcpListener) -> io::Result<()> {
    axum::serve(listener, router(&context, Router::new())).await
}

/// Raises the limit on open files as far as is allowed, and returns it if there is one. Each WebSocket takes a file
/// descriptor, and a shell's usual limit is 1,024.
pub fn raise_open_files() -> Option<u64> {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
        getrlimit(Resource::Nofile).current
    }
    #[cfg(not(unix))]
    None
}

/// Cancels `shutdown` on SIGTERM or Ctrl-C.
pub fn drain_on_signal(shutdown: CancellationToken) -> io::Result<()> {
    #[cfg(unix)]
    let [mut interrupt, mut terminate] = {
        use tokio::signal::unix::{SignalKind, signal};
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]
    };
    #[cfg(windows)]
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_close()?;
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        tracing::info!("draining");
        shutdown.cancel();
    });
    Ok(())
}
