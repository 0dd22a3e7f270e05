//! Fetching credentials, at the start and whenever a link wants new ones.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use ureq::{
    Agent,
    tls::{Certificate, RootCerts, TlsConfig},
};

use super::{Backoff, Shared};
use crate::{Credentials, Event, Trust, access::Source};

const HTTP_LIMIT: Duration = Duration::from_secs(5);
/// A key that is wrong now is unlikely to be right soon.
const AFTER_REJECTION: Duration = Duration::from_secs(10);
const LEAST_GAP: Duration = Duration::from_millis(200);

pub(super) async fn keep_fresh(shared: Arc<Shared>, source: Source) {
    let Some(refetch) = &shared.refetch else { return };
    let mut backoff = Backoff::default();
    loop {
        let (source, trust, last) =
            (source.clone(), shared.trust.clone(), shared.credentials.borrow().clone());
        let fetched = tokio::task::spawn_blocking(move || fetch(&source, &trust, last.as_ref())).await;
        match fetched.unwrap_or_else(|panic| Err(unreachable(panic))) {
            Ok(credentials) => {
                shared.credentials.send_replace(Some(credentials));
                backoff = Backoff::default();
                tokio::time::sleep(LEAST_GAP).await;
                refetch.notified().await;
            }
            Err(event) => {
                let wait =
                    if matches!(event, Event::Rejected { .. }) { AFTER_REJECTION } else { backoff.next() };
                // A session whose token is still good has nothing to complain of yet.
                if shared.connection.lock().is_none() {
                    shared.complain(event);
                }
                tokio::time::sleep(wait).await;
            }
        }
    }
}

fn unreachable(cause: impl std::fmt::Display) -> Event {
    Event::Disconnected { reason: format!("cannot get a token: {cause}") }
}

fn fetch(source: &Source, trust: &Trust, last: Option<&Credentials>) -> Result<Credentials, Event> {
    let credentials = match source {
        Source::Fetch(fetch) => fetch(last).map_err(unreachable)?,
        Source::ApiKey { url, key } => ask_gateway(url.trim_end_matches('/'), key, trust, last)?,
        Source::Offline | Source::Token(_) => return Err(unreachable("the game gives its own")),
    };
    credentials.check().map_err(unreachable)?;
    Ok(credentials)
}

fn ask_gateway(
    url: &str,
    key: &str,
    trust: &Trust,
    last: Option<&Credentials>,
) -> Result<Credentials, Event> {
    #[derive(Deserialize)]
    struct Problem {
        detail: String,
    }
    let roots = if url.to_ascii_lowercase().starts_with("https") { trust.roots() } else { Vec::new() };
    let roots = RootCerts::from(roots.iter().map(|root| Certificate::from_der(root).to_owned()));
    let config = Agent::config_builder().timeout_global(Some(HTTP_LIMIT)).http_status_as_error(false);
    let agent = config.tls_config(TlsConfig::builder().root_certs(roots).build()).build().new_agent();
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
    let (status, body) = (response.status(), response.body_mut());
    if status.is_success() {
        return body.read_json().map_err(|error| unreachable(format!("{url} is not a gateway: {error}")));
    }
    let reason =
        body.read_json().map_or_else(|_| format!("{url} answered {status}"), |Problem { detail }| detail);
    Err(if matches!(status.as_u16(), 401 | 403) { Event::Rejected { reason } } else { unreachable(reason) })
}
