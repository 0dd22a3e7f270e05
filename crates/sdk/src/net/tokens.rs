//! Fetching credentials, at the start and whenever a link wants new ones.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use tokio::time::Instant;
use ureq::{
    Agent,
    http::Uri,
    tls::{Certificate, RootCerts, TlsConfig},
};

use super::{Backoff, NetEvent, Shared};
use crate::{Credentials, Event, LogLevel, Trust, access::TokenSource};

const HTTP_TIMEOUT: Duration = Duration::from_secs(5);
/// The wait after an API key is rejected. A key that is wrong now is unlikely to be right soon.
const AFTER_REJECTION: Duration = Duration::from_secs(10);
const LONGEST_GAP: Duration = Duration::from_secs(60);

/// Paces a link's requests for new credentials. While they do not help, it asks ever more rarely, so that an outage
/// does not make every player flood the game's backend.
#[derive(Debug)]
pub(super) struct TokenRefresh {
    is_requested: bool,
    not_before: Instant,
    gap: Duration,
}

impl TokenRefresh {
    pub(super) fn new() -> Self {
        Self { is_requested: false, not_before: Instant::now(), gap: Duration::from_secs(1) }
    }

    pub(super) fn request(&mut self) {
        self.is_requested = true;
    }

    pub(super) fn clear(&mut self) {
        self.is_requested = false;
    }

    /// Whether to ask for credentials now. If so, the request counts as made.
    pub(super) fn is_due(&mut self, now: Instant) -> bool {
        let is_due = self.is_requested && now >= self.not_before;
        if is_due {
            *self = Self {
                is_requested: false,
                not_before: now + self.gap,
                gap: (2 * self.gap).min(LONGEST_GAP),
            };
        }
        is_due
    }
}

/// Fetches credentials, and again whenever a link asks. It ends at once if the game gets its own.
pub(super) async fn refresh_credentials(shared: Arc<Shared>, source: TokenSource) {
    let Some(refetch) = &shared.refetch else { return };
    let mut backoff = Backoff::default();
    loop {
        let from = source.clone();
        let trust = shared.trust.clone();
        let last = shared.credentials.borrow().clone();
        let fetched = tokio::task::spawn_blocking(move || fetch(&from, &trust, last.as_ref())).await;
        match fetched.unwrap_or_else(|panic| Err(unreachable(panic))) {
            Ok(credentials) => {
                shared.credentials.send_replace(Some(credentials));
                backoff = Backoff::default();
                refetch.notified().await;
            }
            Err(event) => {
                let mut wait = backoff.next();
                // A gateway expects to be polled while it is down. A game's backend may not.
                if matches!(source, TokenSource::Fetch(_)) {
                    wait = (wait * backoff.failures).min(LONGEST_GAP / 2);
                } else if matches!(event, Event::Rejected { .. }) {
                    wait = AFTER_REJECTION;
                }
                if shared.connection.lock().is_none() {
                    shared.report_outage(event);
                } else if let Event::Disconnected { reason } | Event::Rejected { reason } = event {
                    let level = if backoff.failures == 1 { LogLevel::Warn } else { LogLevel::Debug };
                    shared.post(NetEvent::Log(level, format!("the token has not been renewed: {reason}")));
                }
                tokio::time::sleep(wait).await;
            }
        }
    }
}

fn unreachable(cause: impl std::fmt::Display) -> Event {
    Event::Disconnected { reason: format!("cannot get a token: {cause}") }
}

fn fetch(source: &TokenSource, trust: &Trust, last: Option<&Credentials>) -> Result<Credentials, Event> {
    let credentials = match source {
        TokenSource::Fetch(fetch) => fetch(last).map_err(unreachable)?,
        TokenSource::ApiKey { url, key } => ask_gateway(url.trim_end_matches('/'), key, trust, last)?,
        TokenSource::Offline | TokenSource::Token(_) => return Err(unreachable("the game gives its own")),
    };
    credentials.check().map_err(unreachable)?;
    Ok(credentials)
}

/// Uses an API key to renew the last session's token, or to create a session if there is none or it is gone.
fn ask_gateway(
    url: &str,
    key: &str,
    trust: &Trust,
    last: Option<&Credentials>,
) -> Result<Credentials, Event> {
    #[derive(Deserialize)]
    struct Answer {
        #[serde(flatten)]
        credentials: Credentials,
        cluster_url: Option<String>,
    }
    #[derive(Deserialize)]
    struct Problem {
        detail: String,
    }
    let roots = if url.to_ascii_lowercase().starts_with("https") { trust.roots() } else { Vec::new() };
    let roots = RootCerts::from(roots.iter().map(|root| Certificate::from_der(root).to_owned()));
    let config = Agent::config_builder().timeout_global(Some(HTTP_TIMEOUT)).http_status_as_error(false);
    let agent = config
        .tls_config(
            TlsConfig::builder()
                .unversioned_rustls_crypto_provider(fogline_transport::crypto().into())
                .root_certs(roots)
                .build(),
        )
        .build()
        .new_agent();
    let post = |path: &str| {
        let request = agent.post(format!("{url}{path}")).header("Authorization", format!("Bearer {key}"));
        request
            .content_type("application/json")
            .send("{}")
            .map_err(|error| unreachable(format!("{url}: {error}")))
    };
    let renewal = last.map(|last| post(&format!("/v1/sessions/{}/token", last.session))).transpose()?;
    let mut response =
        renewal.filter(|response| response.status() != 404).map_or_else(|| post("/v1/sessions"), Ok)?;
    let status = response.status();
    let body = response.body_mut();
    if status.is_success() {
        let Answer { credentials, cluster_url } =
            body.read_json().map_err(|error| unreachable(format!("{url} is not a gateway: {error}")))?;
        let url = cluster_url.filter(|cluster_url| is_same_service(url, cluster_url));
        return Ok(Credentials { url: url.unwrap_or(credentials.url), ..credentials });
    }
    let reason = body.read_json().map_or_else(|_| status.to_string(), |Problem { detail }| detail);
    Err(if matches!(status.as_u16(), 401 | 403) {
        Event::Rejected { reason }
    } else {
        unreachable(format!("{url}: {reason}"))
    })
}

/// Whether a game that reached the gateway at `used` is in its cluster, where a Service has names of several lengths.
fn is_same_service(used: &str, cluster_url: &str) -> bool {
    let host = |url: &str| Some(format!("{}.", url.parse::<Uri>().ok()?.host()?));
    host(used).zip(host(cluster_url)).is_some_and(|(a, b)| a.starts_with(&b) || b.starts_with(&a))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_is_known_by_any_of_its_names() {
        let is_inside =
            |host| is_same_service(&format!("http://{host}:7700"), "https://gate.games.svc:7700/v1/connect");
        assert_eq!(["gate", "gate.games", "gate.games.svc.cluster.local"].map(is_inside), [true; 3]);
        assert_eq!(["gateway", "gate.example.com", "10.0.0.1"].map(is_inside), [false; 3]);
    }

    #[test]
    fn a_need_that_is_never_met_is_voiced_ever_more_rarely() {
        let mut refresh = TokenRefresh::new();
        let start = Instant::now();
        assert!(!refresh.is_due(start));
        let asked = (0..200).filter(|second| {
            refresh.request();
            refresh.is_due(start + Duration::from_secs(*second))
        });
        assert_eq!(asked.collect::<Vec<_>>(), [0, 1, 3, 7, 15, 31, 63, 123, 183]);
    }
}
