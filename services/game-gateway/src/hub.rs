//! The reports and requests that a gateway sends to ingest and the decision engine.

use std::time::{Duration, Instant};

use fogline_platform::{BusError, SessionClaims, TraceSpan, traced, unix_ms};
use fogline_policy::report::check_ask;
use fogline_protocol::{
    bus::{Latest, ListSitesRequest, OffloadRequest, OffloadResponse, Telemetry, latest::Found},
    control::{Ask, Outlook, Report, Survey},
    subjects,
};
use tracing::Span;

use crate::Gateway;

const DECISION_DEADLINE: Duration = Duration::from_secs(1);
const STORE_DEADLINE: Duration = Duration::from_secs(3);

/// Why a request for help got no decision.
#[derive(Debug, thiserror::Error)]
pub(crate) enum AskError {
    #[error("the request is impossible: {0}")]
    Impossible(fogline_policy::report::InvalidReport),
    #[error("the decision engine cannot be reached: {0}")]
    Unreachable(BusError),
}

impl Gateway {
    /// Queues a report for ingest, which checks it. `None` stands for a report that was refused here, to be counted.
    pub(crate) fn report(&self, from: &SessionClaims, report: Option<Report>, transport: &str) {
        self.outbox.add(
            &self.context.bus,
            Telemetry {
                caller: Some(from.caller()),
                report,
                unix_ms: unix_ms(),
                transport: transport.into(),
            },
        );
    }

    /// Starts the gateway's span for a request from a session.
    pub(crate) fn span(&self, name: &'static str, from: &SessionClaims, parent: &str) -> Span {
        traced!(
            service: "gateway",
            parent: parent,
            "request",
            otel.name = name,
            otel.kind = "server",
            fogline.game = from.game.as_str(),
            session.id = from.session.as_str(),
            fogline.site = self.site.as_str(),
            fogline.fps = tracing::field::Empty,
        )
    }

    /// Starts the gateway's span for a request that it sends over the bus.
    pub(crate) fn bus_span(name: &'static str, subject: &str, parent: &str) -> Span {
        traced!(
            service: "gateway",
            parent: parent,
            "send",
            otel.name = name,
            otel.kind = "client",
            messaging.system = "nats",
            messaging.destination.name = subject,
        )
    }

    /// Asks the decision engine for help. `parent` is the caller's own `traceparent`, or empty if it has none.
    pub(crate) async fn decide(
        &self,
        from: &SessionClaims,
        ask: Ask,
        parent: &str,
    ) -> Result<OffloadResponse, AskError> {
        if let Err(fault) = check_ask(&ask, from.session.as_str()) {
            self.report(from, None, "");
            return Err(AskError::Impossible(fault));
        }
        let span = self.span(if ask.review.is_some() { "review" } else { "ask" }, from, parent);
        span.record("fogline.fps", f64::from(ask.fps));
        let request = Self::bus_span("send help", subjects::OFFLOAD_REQUESTS, &span.traceparent());
        let help = OffloadRequest {
            caller: Some(from.caller()),
            ask: Some(ask),
            traceparent: request.traceparent(),
        };
        let began = Instant::now();
        let answer = self.context.bus.request(subjects::OFFLOAD_REQUESTS, &help, DECISION_DEADLINE).await;
        self.metrics.asks[usize::from(answer.is_ok())].inc();
        match answer {
            Ok(response) => {
                self.metrics.decision_seconds.observe(began.elapsed().as_secs_f64());
                Ok(response)
            }
            Err(error) => {
                request.fail(&error);
                span.fail(&error);
                Err(AskError::Unreachable(error))
            }
        }
    }

    /// Asks the decision engine for its list of sites. A failure is ignored, since the game asks again.
    pub(crate) async fn survey(&self, from: &SessionClaims, survey: Survey) -> Option<Outlook> {
        let sites_request = ListSitesRequest { caller: Some(from.caller()), survey: Some(survey) };
        self.context.bus.request(subjects::LIST_SITES, &sites_request, DECISION_DEADLINE).await.ok()
    }

    /// Fetches what the service that listens on `subject` has stored about a session.
    pub(crate) async fn latest(&self, subject: &str, of: &SessionClaims) -> Option<Found> {
        let answer = self.context.bus.request::<Latest>(subject, &of.caller(), STORE_DEADLINE).await;
        answer.map_or_else(|error| Some(Found::Unavailable(error.to_string())), |latest| latest.found)
    }
}
