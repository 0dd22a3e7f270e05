//! Reading a session's latest report and latest decision.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use fogline_platform::{ops::Problem, unix_ms};
use fogline_protocol::{bus::latest::Found, subjects};
use serde::Serialize;
use utoipa::ToSchema;

use super::{OwnSession, ProblemBody, decisions::Decision, report::Report};
use crate::Gateway;

/// An older report no longer says how its game is doing.
const CURRENT_MS: u64 = 60_000;

#[derive(Debug, Serialize, ToSchema)]
pub(super) struct SessionStatus {
    session: String,
    /// Null if the game has not reported in the last minute.
    report: Option<Report>,
    /// While `report` is null: the last one of the last two hours, if there is one.
    last_report: Option<Report>,
    /// Null if the game has not asked for help in the last two hours.
    decision: Option<Decision>,
    /// Why one of those could not be read, and is null for that reason.
    unavailable: Vec<String>,
}

/// Reads a session's latest report, and the latest decision about it.
#[utoipa::path(get, path = "/v1/sessions/{session}", operation_id = "read_session", tag = "sessions", params(("session" = String, Path)), responses(
    (status = 200, body = SessionStatus),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn read(
    State(gateway): State<Arc<Gateway>>,
    OwnSession(claims): OwnSession,
) -> Result<Json<SessionStatus>, Problem> {
    let ask = |subject| gateway.latest(subject, &claims);
    let (report, decision) = tokio::join!(ask(subjects::LATEST_REPORT), ask(subjects::LATEST_DECISION));
    let mut status = SessionStatus {
        session: claims.session.to_string(),
        report: None,
        last_report: None,
        decision: None,
        unavailable: Vec::new(),
    };
    for (service, answer) in [("ingest", report), ("the decision engine", decision)] {
        match answer {
            Some(Found::Telemetry(telemetry)) if telemetry.unix_ms + CURRENT_MS < unix_ms() => {
                status.last_report = Some(telemetry.into())
            }
            Some(Found::Telemetry(telemetry)) => status.report = Some(telemetry.into()),
            Some(Found::Decisions(found)) => {
                status.decision = found.records.into_iter().next().map(Decision::from)
            }
            Some(Found::Unavailable(cause)) => {
                status.unavailable.push(format!("{service} cannot answer: {cause}"));
            }
            Some(Found::Moments(_)) | None => {}
        }
    }
    if status.unavailable.len() == 2 {
        return Err(Problem(StatusCode::SERVICE_UNAVAILABLE, status.unavailable.join("; ")));
    }
    Ok(Json(status))
}
