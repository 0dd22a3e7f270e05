//! Reading a session's frame rate and placement over time.

use std::{collections::BTreeMap, sync::Arc};

use axum::{Json, extract::State};
use fogline_platform::ops::Problem;
use fogline_protocol::{
    bus::{self, latest::Found},
    control::{self, Fallback},
    subjects,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{OwnSession, ProblemBody, unavailable};
use crate::Gateway;

/// A group that was not in the game.
#[derive(Debug, Serialize, ToSchema)]
struct Away {
    group: String,
    /// `cloud`, `edge` or `peer`.
    placement: &'static str,
    site: String,
}

/// A hand-over or a fall-back, since the report before.
#[derive(Debug, Serialize, ToSchema)]
struct Move {
    unix_ms: u64,
    group: String,
    /// `local`, `cloud`, `edge` or `peer`.
    from: &'static str,
    to: &'static str,
    /// Null for the game.
    site: Option<String>,
    /// How long both authorities ran.
    took_ms: f32,
    /// Null unless it was forced back: `silence`, `ended`, `nonsense`, `evicted` or `bad-link`.
    fallback: Option<&'static str>,
    reason: String,
}

#[derive(Debug, Serialize, ToSchema)]
struct Moment {
    unix_ms: u64,
    fps: f32,
    target_fps: f32,
    rtt_ms: f32,
    shedding: bool,
    suspended: bool,
    away: Vec<Away>,
    moves: Vec<Move>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(super) struct History {
    /// Oldest first.
    moments: Vec<Moment>,
}

impl Move {
    fn new(moved: control::Move, reported_ms: u64) -> Self {
        Self {
            unix_ms: reported_ms.saturating_sub(moved.ago_ms.into()),
            from: moved.from().name(),
            to: moved.to().name(),
            fallback: Some(moved.fallback()).filter(|cause| *cause != Fallback::None).map(Fallback::name),
            group: moved.group,
            site: Some(moved.site).filter(|site| !site.is_empty()),
            took_ms: moved.took_ms,
            reason: moved.reason,
        }
    }
}

impl From<bus::Moment> for Moment {
    fn from(moment: bus::Moment) -> Self {
        let away = |away: bus::moment::Away| Away {
            placement: away.tier().name(),
            group: away.group,
            site: away.site,
        };
        Self {
            unix_ms: moment.unix_ms,
            fps: moment.fps,
            target_fps: moment.target_fps,
            rtt_ms: moment.rtt_ms,
            shedding: moment.is_shedding,
            suspended: moment.is_suspended,
            away: moment.away.into_iter().map(away).collect(),
            moves: moment.moves.into_iter().map(|moved| Move::new(moved, moment.unix_ms)).collect(),
        }
    }
}

/// Reads a session's history, until two hours after its last report.
///
/// Its last 120 moments are a report of every five seconds, and each that was slow or told of a move. Up to 480 older ones
/// are a report of every 30 s, or of every 10 s while it was slow, and each that told of a move.
#[utoipa::path(get, path = "/v1/sessions/{session}/history", operation_id = "read_history", tag = "sessions", params(("session" = String, Path)), responses(
    (status = 200, body = History),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn read(
    State(gateway): State<Arc<Gateway>>,
    OwnSession(claims): OwnSession,
) -> Result<Json<History>, Problem> {
    let ask = |subject| gateway.latest(subject, &claims);
    let (recent, archived) = tokio::join!(ask(subjects::LATEST_MOMENTS), ask(subjects::ARCHIVED_MOMENTS));
    let mut by_time = BTreeMap::new();
    for answer in [recent, archived] {
        match answer {
            Some(Found::Unavailable(cause)) => return Err(unavailable("ingest", cause)),
            Some(Found::Moments(found)) => {
                by_time.extend(found.moments.into_iter().map(|it| (it.unix_ms, it)))
            }
            _ => {}
        }
    }
    Ok(Json(History { moments: by_time.into_values().map(Moment::from).collect() }))
}
