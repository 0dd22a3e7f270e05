//! Posting a report for a decision, and reading past decisions.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Request, State},
    http::StatusCode,
};
use fogline_platform::ops::Problem;
use fogline_protocol::{
    bus::{DecisionRecord, latest::Found},
    control::{self, Ask, Link, Strategy},
    limits::MAX_LINKS,
    subjects,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{BadBody, OwnSession, ProblemBody, Reporter, read_json, report::Report, unavailable};
use crate::Gateway;

#[derive(Debug, Serialize, ToSchema)]
pub(super) struct Decision {
    unix_ms: u64,
    /// `offload`, `adapt` (nobody can help, so shed load) or `none`.
    action: &'static str,
    /// `qoe` or `cloud-first`.
    #[schema(value_type = String)]
    strategy: Strategy,
    /// The frame rate that it was served by.
    fps: f32,
    /// Null if it is about no group.
    group: Option<String>,
    /// Null unless the action is `offload`.
    site: Option<String>,
    reason: String,
    /// Up to eight of the sites that lost: first those that would have done, then the nearest.
    losers: Vec<Loser>,
    other_losers: u32,
    /// Finds it in logs and traces.
    trace_id: String,
}

#[derive(Debug, Serialize, ToSchema)]
struct Loser {
    site: String,
    reason: String,
}

impl From<DecisionRecord> for Decision {
    fn from(record: DecisionRecord) -> Self {
        let named = |name: String| Some(name).filter(|name| !name.is_empty());
        Self {
            unix_ms: record.unix_ms,
            action: record.action().name(),
            strategy: record.strategy(),
            fps: record.fps,
            group: named(record.group),
            site: named(record.site),
            reason: record.reason,
            losers: record
                .losers
                .into_iter()
                .map(|loser| Loser { site: loser.site, reason: loser.reason })
                .collect(),
            other_losers: record.other_losers,
            trace_id: record.trace_id,
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub(super) struct Outcome {
    decision: Decision,
    /// Null unless the action is `offload`.
    grant: Option<Grant>,
}

/// What opens the lease, over the wire protocol.
#[derive(Debug, Serialize, ToSchema)]
struct Grant {
    token: String,
    /// The WebTransport address of the gateway to present it to.
    url: String,
    certificate_hashes: Vec<String>,
    /// If no lease has been opened in this time, report again.
    deadline_ms: u32,
}

#[derive(Debug, Serialize, ToSchema)]
pub(super) struct Decisions {
    /// Newest first.
    decisions: Vec<Decision>,
}

/// Takes a report, and answers with what the game should do. The session's own token will do in place of the key.
#[utoipa::path(post, path = "/v1/sessions/{session}/reports", tag = "decisions", params(("session" = String, Path)),
    request_body = Report, responses(
    (status = 200, body = Outcome),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn post_report(
    State(gateway): State<Arc<Gateway>>,
    Reporter(claims): Reporter,
    request: Request,
) -> Result<Json<Outcome>, BadBody> {
    let bad = |reason: String| BadBody::from(Problem(StatusCode::BAD_REQUEST, reason));
    let parent = request.headers().get("traceparent").and_then(|value| value.to_str().ok());
    let parent = parent.unwrap_or_default().to_owned();
    let limit = gateway.rate_limits.limits.max_body_bytes.get();
    let report = read_json::<Report>(&gateway, &claims.game, request, limit).await.and_then(|(report, _)| {
        let mut report = control::Report::from(
            report.ok_or_else(|| bad("the body is empty: a report needs at least `fps`".into()))?,
        );
        if report.rtt_ms > 0.0
            && report.links.len() < MAX_LINKS
            && report.links.iter().all(|link| link.site != gateway.site.as_str())
        {
            report.links.push(Link {
                site: gateway.site.to_string(),
                rtt_ms: report.rtt_ms,
                ..Link::default()
            });
        }
        fogline_policy::report::check(&report, claims.session.as_str())
            .map(|()| report)
            .map_err(|error| bad(error.to_string()))
    });
    gateway.report(&claims, report.as_ref().ok().cloned(), "http");
    let ask = report.map(|report| Ask { fps: report.fps, report: Some(report), ..Ask::default() })?;
    let answer = gateway
        .decide(&claims, ask, &parent)
        .await
        .map_err(|error| Problem(StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?;
    let control::Decision { site, grant, deadline_ms, .. } = answer.decision.unwrap_or_default();
    let grant = site.map(|site| site.relay.clone().map_or(site, |relay| *relay)).map(|site| Grant {
        token: grant,
        certificate_hashes: site.certificate_hashes.iter().map(hex::encode).collect(),
        url: site.url,
        deadline_ms,
    });
    Ok(Json(Outcome { decision: answer.record.unwrap_or_default().into(), grant }))
}

/// Reads a session's last 50 decisions, each with its reason and the sites that lost.
#[utoipa::path(get, path = "/v1/sessions/{session}/decisions", operation_id = "list_decisions", tag = "decisions", params(("session" = String, Path)), responses(
    (status = 200, body = Decisions),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn list(
    State(gateway): State<Arc<Gateway>>,
    OwnSession(claims): OwnSession,
) -> Result<Json<Decisions>, Problem> {
    let records = match gateway.latest(subjects::LATEST_DECISION, &claims).await {
        Some(Found::Unavailable(cause)) => return Err(unavailable("the decision engine", cause)),
        Some(Found::Decisions(found)) => found.records,
        _ => Vec::new(),
    };
    Ok(Json(Decisions { decisions: records.into_iter().map(Decision::from).collect() }))
}
