//! Reading a request's body and query. A body counts against its game's memory before it is read or parsed.

use std::time::Duration;

use axum::{
    body::{BodyDataStream, Bytes},
    extract::{FromRequestParts, Query, Request},
    http::{
        StatusCode,
        header::{CONTENT_LENGTH, EXPECT},
        request::Parts,
    },
    response::{IntoResponse, Response},
};
use fogline_platform::ops::Problem;
use fogline_protocol::Name;
use fogline_tenancy::Holding;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::{Gateway, limits::Limit, rate_limits::LimitExceeded};

/// A body has this long to arrive, and a second more for each 512 KiB that it may have.
const LEAST_DEADLINE_S: u32 = 5;
/// A body up to this size is parsed on the calling thread, since that takes a fraction of a millisecond.
const SMALL_BYTES: usize = 16 << 10;
/// A refused body of up to this size is read and thrown away.
const MAX_DISCARDED_BYTES: usize = 96 << 20;
/// The memory of a parsed JSON value, array and object.
const VALUE_BYTES: usize = 64;
const ARRAY_BYTES: usize = 128;
const OBJECT_BYTES: usize = 640;

/// Why a body was not taken.
#[derive(Debug)]
pub(super) enum BadBody {
    Problem(Problem),
    NoMemory(LimitExceeded),
}

impl From<Problem> for BadBody {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

impl IntoResponse for BadBody {
    fn into_response(self) -> Response {
        match self {
            Self::Problem(problem) => problem.into_response(),
            Self::NoMemory(exceeded) => exceeded.into_response(),
        }
    }
}

/// Reads a body of at most `limit` bytes. Keep the holding for as long as the bytes.
pub(super) async fn read_body(
    gateway: &Gateway,
    game: &Name,
    request: Request,
    limit: u32,
) -> Result<(Bytes, Holding), BadBody> {
    let length =
        request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    let length = length.unwrap_or(0);
    let is_sent_unasked = !request.headers().contains_key(EXPECT);
    let mut chunks = request.into_body().into_data_stream();
    let deadline = Duration::from_secs((LEAST_DEADLINE_S + (limit >> 19)).into());
    let late = |_| Problem(StatusCode::REQUEST_TIMEOUT, format!("the body took over {deadline:?} to arrive"));
    let read =
        timeout(deadline, collect(gateway, game, &mut chunks, length, limit as usize)).await.map_err(late)?;
    // Most clients read no answer until they have sent the whole body.
    if read.is_err() && is_sent_unasked && length <= MAX_DISCARDED_BYTES {
        _ = timeout(deadline, discard(chunks)).await;
    }
    read
}

async fn collect(
    gateway: &Gateway,
    game: &Name,
    chunks: &mut BodyDataStream,
    length: usize,
    limit: usize,
) -> Result<(Bytes, Holding), BadBody> {
    let mut holding = gateway.config.memory.open(game.as_str());
    let mut body = Vec::new();
    let mut make_room = |body: &mut Vec<u8>, bytes: usize| {
        if bytes > limit {
            gateway.rate_limits.record_refusal(Limit::BodyBytes, Duration::ZERO);
            return Err(
                Problem(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {limit} bytes")).into()
            );
        } else if bytes > body.capacity() {
            let capacity = bytes.max(2 * body.capacity()).min(limit);
            gateway.resize(&mut holding, capacity).map_err(BadBody::NoMemory)?;
            body.reserve_exact(capacity - body.len());
        }
        Ok::<_, BadBody>(())
    };
    make_room(&mut body, length)?;
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk
            .map_err(|error| Problem(StatusCode::BAD_REQUEST, format!("the body cannot be read: {error}")))?;
        let bytes = body.len() + chunk.len();
        make_room(&mut body, bytes)?;
        body.extend_from_slice(&chunk);
    }
    Ok((body.into(), holding))
}

async fn discard(mut chunks: BodyDataStream) {
    let mut bytes = 0;
    while bytes <= MAX_DISCARDED_BYTES
        && let Some(Ok(chunk)) = chunks.next().await
    {
        bytes += chunk.len();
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

/// Reads a JSON body of at most `limit` bytes, which is `None` if it is empty. Keep the holding for as long as the value.
pub(super) async fn read_json<T: DeserializeOwned + Send + 'static>(
    gateway: &Gateway,
    game: &Name,
    request: Request,
    limit: u32,
) -> Result<(Option<T>, Holding), BadBody> {
    let (bytes, mut holding) = read_body(gateway, game, request, limit).await?;
    gateway.resize(&mut holding, parsed_bytes(&bytes)).map_err(BadBody::NoMemory)?;
    if bytes.len() <= SMALL_BYTES {
        return Ok((parse(&bytes)?, holding));
    }
    Ok(run_blocking(gateway, game, move || parse(&bytes).map(|value| (value, holding))).await??)
}

/// Roughly the most memory that parsing takes, which can be eighty times the text.
fn parsed_bytes(json: &[u8]) -> usize {
    let weight = |byte: &u8| match byte {
        b',' => VALUE_BYTES,
        b'[' => ARRAY_BYTES,
        b'{' => OBJECT_BYTES,
        _ => 2,
    };
    json.iter().map(weight).sum()
}

/// Runs work in its game's turn, so that it holds up neither another game nor the threads that relay datagrams.
pub(super) async fn run_blocking<T: Send + 'static>(
    gateway: &Gateway,
    game: &Name,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Problem> {
    let done = gateway.turns.run(game.as_str(), work).await;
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
