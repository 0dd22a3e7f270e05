//! Reading a request's body and query.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Bytes,
    extract::{DefaultBodyLimit, FromRequest, FromRequestParts, Query, Request},
    http::{
        StatusCode,
        header::{CONTENT_LENGTH, EXPECT},
        request::Parts,
    },
};
use fogline_platform::ops::Problem;
use serde::de::DeserializeOwned;

use crate::{Gateway, limits::Limit};

/// A body has this long to arrive, and a second more for each 512 KiB that it may have.
const LEAST_DEADLINE_S: u32 = 5;
/// A body up to this size is parsed on the calling thread, since that takes a fraction of a millisecond.
const SMALL_BYTES: usize = 16 << 10;
const MAX_EXCESS_BYTES: u64 = 1 << 20;

pub(super) async fn read_body(gateway: &Gateway, mut request: Request, limit: u32) -> Result<Bytes, Problem> {
    let too_large = || {
        gateway.rate_limits.record_refusal(Limit::BodyBytes, Duration::ZERO);
        Problem(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {limit} bytes"))
    };
    let length =
        request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
    // Most clients read no answer until they have sent the body, so a slightly oversized one is not refused early.
    let max_excess = if request.headers().contains_key(EXPECT) { 0 } else { MAX_EXCESS_BYTES };
    if length > Some(u64::from(limit) + max_excess) {
        return Err(too_large());
    }
    DefaultBodyLimit::max(limit as usize).apply(&mut request);
    let deadline = Duration::from_secs((LEAST_DEADLINE_S + (limit >> 19)).into());
    let late = |_| Problem(StatusCode::REQUEST_TIMEOUT, format!("the body took over {deadline:?} to arrive"));
    let bytes = tokio::time::timeout(deadline, Bytes::from_request(request, &())).await.map_err(late)?;
    bytes.map_err(|rejection| match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(),
        status => Problem(status, rejection.body_text()),
    })
}

/// A JSON body that may be left out.
pub(super) struct JsonBody<T>(pub(super) T);

impl<T: DeserializeOwned + Default + Send + 'static> FromRequest<Arc<Gateway>> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, gateway: &Arc<Gateway>) -> Result<Self, Problem> {
        Ok(Self(
            read_json(gateway, request, gateway.rate_limits.limits.max_body_bytes.get())
                .await?
                .unwrap_or_default(),
        ))
    }
}

/// A query string that has been parsed into a `T`.
pub(super) struct QueryParams<T>(pub(super) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for QueryParams<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = Query::try_from_uri(&parts.uri);
        query
            .map(|Query(options)| Self(options))
            .map_err(|fault| Problem(StatusCode::BAD_REQUEST, fault.body_text()))
    }
}

/// Reads a JSON body of at most `limit` bytes. Returns `None` if the body is empty.
pub(super) async fn read_json<T: DeserializeOwned + Send + 'static>(
    gateway: &Gateway,
    request: Request,
    limit: u32,
) -> Result<Option<T>, Problem> {
    let bytes = read_body(gateway, request, limit).await?;
    if bytes.len() <= SMALL_BYTES {
        parse(&bytes)
    } else {
        run_blocking(gateway, move || parse(&bytes)).await?
    }
}

/// Runs work on a blocking thread, one job at a time, so that it does not hold up the threads that relay datagrams.
pub(super) async fn run_blocking<T: Send + 'static>(
    gateway: &Gateway,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Problem> {
    let guard = gateway.heavy_work.clone().lock_owned().await;
    let done = tokio::task::spawn_blocking(move || {
        let _guard = guard;
        work()
    })
    .await;
    done.map_err(|error| Problem(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<Option<T>, Problem> {
    let invalid = |error: String| Problem(StatusCode::BAD_REQUEST, format!("the body is not valid: {error}"));
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
    if json.is_empty() {
        return Ok(None);
    }
    // Serde would take an array for a struct's fields in order.
    let fields = serde_json::from_slice(json).map_err(|error| invalid(error.to_string()))?;
    serde_path_to_error::deserialize(serde_json::Value::Object(fields))
        .map(Some)
        .map_err(|error| invalid(error.to_string()))
}
