//! What a gateway passes on to ingest and the decision engine.

use std::time::Duration;

use fogline_platform::{SessionClaims, unix_ms};
use fogline_policy::report::check_ask;
use fogline_protocol::{
    bus::{Answer, Help, Latest, Lookout, Telemetry, latest::Found},
    control::{Ask, Outlook, Report, Survey},
    subjects,
};

use crate::Gateway;

const DECISION_DEADLINE: Duration = Duration::from_secs(1);
const STORE_DEADLINE: Duration = Duration::from_secs(3);

impl Gateway {
    /// Ingest checks it. `None` is one that has been refused here, and is only to be counted.
    pub(crate) fn report(&self, from: &SessionClaims, report: Option<Report>) {
        self.context.bus.publish(
            subjects::TELEMETRY,
            &Telemetry { caller: Some(from.caller()), report, unix_ms: unix_ms() },
        );
    }

    pub(crate) async fn decide(&self, from: &SessionClaims, ask: Ask) -> Result<Answer, String> {
        if let Err(fault) = check_ask(&ask, from.session.as_str()) {
            self.report(from, None);
            return Err(format!("the request is impossible: {fault}"));
        }
        let help = Help { caller: Some(from.caller()), ask: Some(ask) };
        let answer = self.context.bus.request(subjects::HELP, &help, DECISION_DEADLINE).await;
        answer.map_err(|error| format!("the decision engine cannot be reached: {error}"))
    }

    /// A game that gets no answer asks again.
    pub(crate) async fn survey(&self, from: &SessionClaims, survey: Survey) -> Option<Outlook> {
        let lookout = Lookout { caller: Some(from.caller()), survey: Some(survey) };
        self.context.bus.request(subjects::LOOKOUT, &lookout, DECISION_DEADLINE).await.ok()
    }

    /// What the service that listens on `subject` has stored of a session.
    pub(crate) async fn latest(&self, subject: &str, of: &SessionClaims) -> Option<Found> {
        let answer = self.context.bus.request::<Latest>(subject, &of.caller(), STORE_DEADLINE).await;
        answer.map_or_else(|error| Some(Found::Unavailable(error.to_string())), |latest| latest.found)
    }
}
