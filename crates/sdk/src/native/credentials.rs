//! Fetching credentials, from the game's own function or from a gateway's HTTP API.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use ureq::{
    Agent,
    http::Uri,
    tls::{Certificate, RootCerts, TlsConfig},
};

use super::Context;
use crate::{Credentials, Event, Trust, access::TokenSource, net::FetchRetries};

const HTTP_TIMEOUT: Duration = Duration::from_secs(5);

/// Fetches credentials, and again whenever a link asks.
pub(super) async fn keep_fetching(context: Arc<Context>, source: TokenSource) {
    let is_from_backend = matches!(source, TokenSource::Fetch(_));
    let mut retries = FetchRetries::new(is_from_backend);
    loop {
        let from = source.clone();
        let trust = context.trust.clone();
        let last = context.credentials.borrow().clone();
        let fetched = tokio::task::spawn_blocking(move || fetch(&from, &trust, last.as_ref())).await;
        match fetched.unwrap_or_else(|panic| Err(unreachable(panic))) {
            Ok(credentials) => {
                context.credentials.send_replace(Some(credentials));
                retries = FetchRetries::new(is_from_backend);
                context.refetch.notified().await;
            }
            Err(event) => tokio::time::sleep(retries.on_failure(&context.shared, event)).await,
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
}
