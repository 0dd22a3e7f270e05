//! Reading a session's latest report and latest decision.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use fogline_platform::ops::Problem;
use fogline_protocol::{bus::latest::Found, subjects};
use serde::Serialize;
use utoipa::ToSchema;

use super::{OwnSession, ProblemBody, decisions::Decision, report::Report};
use crate::Gateway;

#[derive(Debug, Serialize, ToSchema)]
pub(super) struct SessionStatus {
    session: String,
    /// Null if the game has not reported in the last minute.
    report: Option<Report>,
    /// Null if the game has not asked for help in the last hour.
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
        decision: None,
        unavailable: Vec::new(),
    };
    for (service, answer) in [("ingest", report), ("the decision engine", decision)] {
        match answer {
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
