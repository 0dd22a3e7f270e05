//! What a gateway passes on to ingest and the decision engine.

use std::time::{Duration, Instant};

use fogline_platform::{SessionClaims, Span, SpanKind, unix_ms};
use fogline_policy::report::check_ask;
use fogline_protocol::{
    bus::{Latest, ListSitesRequest, OffloadRequest, OffloadResponse, Telemetry, latest::Found},
    control::{Ask, Outlook, Report, Survey},
    subjects,
};

use crate::Gateway;

const DECISION_DEADLINE: Duration = Duration::from_secs(1);
const STORE_DEADLINE: Duration = Duration::from_secs(3);

impl Gateway {
    /// Ingest checks it. `None` is one that has been refused here, and is only to be counted.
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

    /// The first span of what a session has asked for.
    pub(crate) fn span(&self, name: &'static str, from: &SessionClaims, parent: &str) -> Span {
        let mut span = self.tracer.span(name, SpanKind::Server, parent);
        span.text("fogline.game", from.game.as_str()).text("session.id", from.session.as_str());
        span.text("fogline.site", self.site.as_str());
        span
    }

    /// `parent` is the caller's own `traceparent`, if it has one.
    pub(crate) async fn decide(
        &self,
        from: &SessionClaims,
        ask: Ask,
        parent: &str,
    ) -> Result<OffloadResponse, String> {
        if let Err(fault) = check_ask(&ask, from.session.as_str()) {
            self.report(from, None, "");
            return Err(format!("the request is impossible: {fault}"));
        }
        let mut span = self.span(if ask.review.is_some() { "review" } else { "ask" }, from, parent);
        span.set("fogline.fps", f64::from(ask.fps));
        let mut request = self.tracer.request("send help", subjects::OFFLOAD_REQUESTS, &span.traceparent());
        let help = OffloadRequest {
            caller: Some(from.caller()),
            ask: Some(ask),
            traceparent: request.traceparent(),
        };
        let (began, bus) = (Instant::now(), &self.context.bus);
        let answer = bus.request(subjects::OFFLOAD_REQUESTS, &help, DECISION_DEADLINE).await;
        self.metrics.asks[usize::from(answer.is_ok())].inc();
        answer.inspect(|_| self.metrics.decision_seconds.observe(began.elapsed().as_secs_f64())).map_err(
            |error| {
                [&mut request, &mut span].into_iter().for_each(|span| span.fail(&error));
                format!("the decision engine cannot be reached: {error}")
            },
        )
    }

    /// A game that gets no answer asks again.
    pub(crate) async fn survey(&self, from: &SessionClaims, survey: Survey) -> Option<Outlook> {
        let sites_request = ListSitesRequest { caller: Some(from.caller()), survey: Some(survey) };
        self.context.bus.request(subjects::LIST_SITES, &sites_request, DECISION_DEADLINE).await.ok()
    }

    /// What the service that listens on `subject` has stored of a session.
    pub(crate) async fn latest(&self, subject: &str, of: &SessionClaims) -> Option<Found> {
        let answer = self.context.bus.request::<Latest>(subject, &of.caller(), STORE_DEADLINE).await;
        answer.map_or_else(|error| Some(Found::Unavailable(error.to_string())), |latest| latest.found)
    }
}
