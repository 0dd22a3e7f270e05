//! Asking Prometheus how the sites are doing.

mod snapshot;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use fogline_platform::{InSetting, Metrics, Reloadable, SettingError, read_text};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::Value;
pub use snapshot::MetricsSnapshot;
use ureq::{
    Agent,
    http::{HeaderMap, Uri, header::AUTHORIZATION},
    tls::{ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem},
};

const PERIOD: Duration = Duration::from_secs(2);
const DEADLINE: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: u64 = 32 << 20;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct PrometheusSettings {
    /// Where the hub's operator finds Prometheus's /api/v1/query. The URL may hold a user and password
    #[arg(long = "prometheus", env = "FOGLINE_PROMETHEUS", hide_env_values = true, value_name = "URL")]
    pub prometheus_url: Option<String>,
    /// Label matchers that pick this installation's series, such as namespace="fogline"
    #[arg(long, env = "FOGLINE_PROMETHEUS_SELECTOR", default_value = "", value_name = "MATCHERS")]
    pub prometheus_selector: String,
    /// A sample that is older than this is stale
    #[arg(long, env = "FOGLINE_PROMETHEUS_MAX_AGE_SECONDS", default_value = "60", value_name = "N")]
    pub prometheus_max_age_seconds: u32,
    /// A bearer token for Prometheus
    #[arg(long, env = "FOGLINE_PROMETHEUS_TOKEN", value_name = "FILE")]
    pub prometheus_token: Option<PathBuf>,
    /// A header to send to Prometheus, such as X-Scope-OrgID=games
    #[arg(long = "prometheus-header", env = "FOGLINE_PROMETHEUS_HEADER", value_name = "NAME=VALUE")]
    pub prometheus_headers: Vec<String>,
    /// The authorities to trust for an https:// URL [default: the usual public ones]
    #[arg(long, env = "FOGLINE_PROMETHEUS_CA", value_name = "FILE")]
    pub prometheus_ca: Option<PathBuf>,
    /// A client certificate for Prometheus
    #[arg(long, env = "FOGLINE_PROMETHEUS_CERT", value_name = "FILE", requires = "prometheus_key")]
    pub prometheus_cert: Option<PathBuf>,
    /// The private key of --prometheus-cert
    #[arg(long, env = "FOGLINE_PROMETHEUS_KEY", value_name = "FILE", requires = "prometheus_cert")]
    pub prometheus_key: Option<PathBuf>,
}

fn certificates(path: &Path) -> Result<Vec<ureq::tls::Certificate<'static>>> {
    let text = read_text(path)?;
    let found = parse_pem(text.as_bytes())
        .filter_map(|item| if let Ok(PemItem::Certificate(one)) = item { Some(one) } else { None });
    Some(found.collect::<Vec<_>>())
        .filter(|found| !found.is_empty())
        .with_context(|| format!("{} holds no PEM certificate", path.display()))
}

impl PrometheusSettings {
    /// Builds the HTTP client, and the value of its `Authorization` header.
    fn client(&self) -> Result<(Agent, Option<String>)> {
        let mut tls = TlsConfig::builder();
        tls = tls.unversioned_rustls_crypto_provider(fogline_platform::tls_provider());
        if let Some(ca) = &self.prometheus_ca {
            tls = tls.root_certs(RootCerts::from(certificates(ca)?));
        }
        if let (Some(cert), Some(key)) = (&self.prometheus_cert, &self.prometheus_key) {
            let key = PrivateKey::from_pem(read_text(key)?.as_bytes())
                .with_context(|| key.display().to_string())?;
            tls = tls.client_cert(Some(ClientCert::new_with_certs(&certificates(cert)?, key)));
        }
        let config = Agent::config_builder()
            .timeout_global(Some(DEADLINE))
            .http_status_as_error(false)
            .tls_config(tls.build());
        let token = self.prometheus_token.as_deref().map(read_text).transpose()?;
        Ok((config.build().new_agent(), token.map(|token| format!("Bearer {}", token.trim()))))
    }

    /// Checks the settings, and makes a client from them.
    pub fn check(self) -> Result<Prometheus, SettingError> {
        let is_http = |url: &&String| {
            url.parse::<Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https")))
        };
        let url = self
            .prometheus_url
            .as_ref()
            .filter(is_http)
            .ok_or("a hub needs an http:// or https:// URL")
            .in_setting("--prometheus")?;
        let files =
            [&self.prometheus_token, &self.prometheus_ca, &self.prometheus_cert, &self.prometheus_key];
        let header = |text: &String| {
            let (name, value) = text.split_once('=')?;
            Some((name.parse().ok()?, value.parse().ok()?))
        };
        let headers: Option<HeaderMap> = self.prometheus_headers.iter().map(header).collect();
        let mut headers = headers.ok_or("give NAME=VALUE").in_setting("--prometheus-header")?;
        // The client would send a URL's user and password without decoding them.
        let authority = url.parse::<Uri>().ok().and_then(|url| url.authority().cloned());
        if let Some((user, _)) = authority.as_ref().and_then(|authority| authority.as_str().rsplit_once('@'))
        {
            let basic =
                format!("Basic {}", BASE64_STANDARD.encode(percent_decode_str(user).collect::<Vec<_>>()));
            headers.extend(
                basic
                    .parse()
                    .ok()
                    .map(|value| (AUTHORIZATION, value))
                    .filter(|_| self.prometheus_token.is_none()),
            );
        }
        Ok(Prometheus {
            headers,
            url: format!("{}/api/v1/query", url.trim_end_matches('/')),
            query: snapshot::query(&self.prometheus_selector, self.prometheus_max_age_seconds),
            client: Reloadable::follow(files.map(Clone::clone).into_iter().flatten(), move || {
                self.client().map_err(|error| format!("{error:#}")).in_setting("--prometheus")
            })?,
        })
    }
}

/// A client for the operator's one query, which follows changes to its credentials.
#[derive(Debug)]
pub struct Prometheus {
    url: String,
    headers: HeaderMap,
    query: String,
    client: Reloadable<(Agent, Option<String>)>,
}

impl Prometheus {
    pub fn read(&self) -> Result<MetricsSnapshot> {
        let client = self.client.get();
        let (agent, authorization) = &*client;
        let mut request = agent.post(&self.url);
        if let Some(value) = authorization {
            request = request.header("Authorization", value);
        }
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        // VictoriaMetrics would otherwise answer with figures that are 30 s old. Prometheus ignores the offset.
        let mut response = request.send_form([("query", self.query.as_str()), ("latency_offset", "1ms")])?;
        let status = response.status();
        let body = response.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_json::<Value>();
        match body {
            Ok(body) if status.is_success() => MetricsSnapshot::read(&body),
            Ok(body) => bail!("it answered {status}: {}", body["error"].as_str().unwrap_or_default()),
            Err(_) if !status.is_success() => bail!("it answered {status}"),
            Err(error) => bail!("its answer cannot be read: {error}"),
        }
    }
}

/// Why the operator has no metrics.
#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum NoMetrics {
    #[error("it has not answered yet")]
    NotYet,
    #[error("it has stopped answering")]
    Stale,
    #[error("{0}")]
    Failed(String),
}

type Latest = (Instant, Result<Arc<MetricsSnapshot>, NoMetrics>);

/// The latest answer, which a thread keeps fresh, so that a slow Prometheus does not slow the operator.
#[derive(Debug)]
pub(super) struct MetricsPoller {
    latest: Arc<Mutex<Latest>>,
}

impl MetricsPoller {
    pub(super) fn poll(prometheus: Prometheus, metrics: &Metrics) -> Self {
        let seconds =
            metrics.histogram("operator_query_seconds", "How long Prometheus took to answer", crate::SECONDS);
        let latest = Arc::new(Mutex::new((Instant::now(), Err(NoMetrics::NotYet))));
        let held = Arc::downgrade(&latest);
        std::thread::spawn(move || {
            while let Some(latest) = Weak::upgrade(&held) {
                let answer = seconds
                    .observe_closure_duration(|| prometheus.read())
                    .map(Arc::new)
                    .map_err(|error| NoMetrics::Failed(fogline_protocol::one_line(&format!("{error:#}"))));
                *latest.lock() = (Instant::now(), answer);
                std::thread::sleep(PERIOD);
            }
        });
        Self { latest }
    }

    pub(super) fn latest(&self) -> Result<Arc<MetricsSnapshot>, NoMetrics> {
        let (then, answer) = self.latest.lock().clone();
        if then.elapsed() > 2 * (PERIOD + DEADLINE) { Err(NoMetrics::Stale) } else { answer }
    }
}
