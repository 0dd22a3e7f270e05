//! Reading how a session is doing.

use std::{sync::Arc, time::Duration};

use axum::{Json, extract::State, http::StatusCode};
use fogline_platform::ops::Problem;
use fogline_protocol::{
    bus::{Caller, DecisionRecord, Latest, Telemetry, latest::Found},
    subjects,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{OwnSession, ProblemBody};
use crate::Gateway;

const DEADLINE: Duration = Duration::from_secs(3);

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

#[derive(Debug, Serialize, ToSchema)]
struct Report {
    unix_ms: u64,
    fps: f32,
    target_fps: f32,
    rtt_ms: f32,
    groups: Vec<Group>,
}

#[derive(Debug, Serialize, ToSchema)]
struct Group {
    name: String,
    kind: String,
    priority: i32,
    objects: u32,
    /// What it takes to step the group in real time, where it runs now.
    cores: f32,
    /// `local`, or the tier of its site.
    placement: &'static str,
}

#[derive(Debug, Serialize, ToSchema)]
struct Decision {
    unix_ms: u64,
    group: String,
    /// Null if nobody could help.
    site: Option<String>,
    reason: String,
}

impl From<Telemetry> for Report {
    fn from(Telemetry { report, unix_ms, .. }: Telemetry) -> Self {
        let report = report.unwrap_or_default();
        let groups = report.groups.into_iter().map(|group| Group {
            placement: group.tier().word(),
            name: group.name,
            kind: group.kind,
            priority: group.priority,
            objects: group.objects,
            cores: group.cores,
        });
        Self {
            unix_ms,
            fps: report.fps,
            target_fps: report.target_fps,
            rtt_ms: report.rtt_ms,
            groups: groups.collect(),
        }
    }
}

/// Reads a session's latest report, and the latest decision about it.
#[utoipa::path(get, path = "/v1/sessions/{session}", tag = "sessions", params(("session" = String, Path)), responses(
    (status = 200, body = SessionStatus),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn read(
    State(gateway): State<Arc<Gateway>>,
    OwnSession(claims): OwnSession,
) -> Result<Json<SessionStatus>, Problem> {
    let caller = Caller { game: claims.game.to_string(), session: claims.session.to_string() };
    let ask = |subject| gateway.context.bus.request::<Latest>(subject, &caller, DEADLINE);
    let (report, decision) = tokio::join!(ask(subjects::LATEST_REPORT), ask(subjects::LATEST_DECISION));
    let mut status =
        SessionStatus { session: caller.session, report: None, decision: None, unavailable: Vec::new() };
    for (service, answer) in [("ingest", report), ("the decision engine", decision)] {
        match answer.map_or_else(|error| Some(Found::Unavailable(error.to_string())), |latest| latest.found) {
            Some(Found::Telemetry(telemetry)) => status.report = Some(telemetry.into()),
            Some(Found::Decision(DecisionRecord { group, site, reason, unix_ms })) => {
                status.decision = Some(Decision {
                    unix_ms,
                    group,
                    site: Some(site).filter(|name| !name.is_empty()),
                    reason,
                });
            }
            Some(Found::Unavailable(cause)) => {
                status.unavailable.push(format!("{service} cannot answer: {cause}"));
            }
            None => {}
        }
    }
    if status.unavailable.len() == 2 {
        return Err(Problem(StatusCode::SERVICE_UNAVAILABLE, status.unavailable.join("; ")));
    }
    Ok(Json(status))
}
