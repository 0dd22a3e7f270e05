//! Sending spans over OTLP. The library reads most of the `OTEL_*` variables, and this reads the rest.

use std::{
    path::Path,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use opentelemetry_http::{HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{WithHttpConfig, WithTonicConfig, tonic_types::transport as tonic};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{SpanData, SpanExporter},
};
use ureq::tls::{self, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig};

use crate::{InSetting, SettingError, read_pem};

const DEFAULT_TIMEOUT_MS: u64 = 10_000;

/// Reads an environment variable. An empty one counts as not set.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Returns the name and value of an OTLP variable: the one for traces if it is set, or else the general one.
fn setting(name: &str) -> Option<(String, String)> {
    let mut names = ["TRACES_", ""].map(|signal| format!("OTEL_EXPORTER_OTLP_{signal}{name}")).into_iter();
    names.find_map(|name| variable(&name).map(|value| (name, value)))
}

fn pem(name: &str) -> Result<Option<String>, SettingError> {
    setting(name).map(|(name, path)| read_pem(Path::new(&path)).in_setting(name)).transpose()
}

fn certificates(pem: &str) -> Vec<tls::Certificate<'static>> {
    let certificate = |item| if let Ok(PemItem::Certificate(one)) = item { Some(one) } else { None };
    tls::parse_pem(pem.as_bytes()).filter_map(certificate).collect()
}

/// How to reach the OTLP receiver.
#[derive(Clone)]
pub(super) struct Destination {
    is_grpc: bool,
    is_https: bool,
    ca: Option<String>,
    identity: Option<(String, String)>,
}

impl std::fmt::Debug for Destination {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Destination")
    }
}

impl Destination {
    /// Nothing is sent unless an endpoint or the exporter is named.
    pub(super) fn from_env() -> Result<Option<Self>, SettingError> {
        let endpoint = setting("ENDPOINT");
        let lowercase = |name| variable(name).map(|text| text.to_lowercase());
        match lowercase("OTEL_TRACES_EXPORTER").as_deref() {
            _ if lowercase("OTEL_SDK_DISABLED").is_some_and(|text| text == "true") => return Ok(None),
            Some("none") => return Ok(None),
            None if endpoint.is_none() => return Ok(None),
            None | Some("otlp") => {}
            Some(other) => {
                return Err(format!("give otlp or none, not {other:?}")).in_setting("OTEL_TRACES_EXPORTER");
            }
        }
        let is_grpc = match setting("PROTOCOL") {
            Some((name, text)) if text != "grpc" && text != "http/protobuf" => {
                return Err(format!("give http/protobuf or grpc, not {text:?}")).in_setting(name);
            }
            protocol => protocol.is_some_and(|(_, text)| text == "grpc"),
        };
        let is_https = match endpoint {
            Some((name, url)) if !url.starts_with("http://") && !url.starts_with("https://") => {
                return Err("it must start with http:// or https://").in_setting(name);
            }
            endpoint => endpoint.is_some_and(|(_, url)| url.starts_with("https://")),
        };
        let identity = match (pem("CLIENT_CERTIFICATE")?, pem("CLIENT_KEY")?) {
            (Some(_), None) | (None, Some(_)) => {
                return Err("it goes together with OTEL_EXPORTER_OTLP_CLIENT_KEY")
                    .in_setting("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE");
            }
            (certificate, key) => certificate.zip(key),
        };
        let destination = Self { is_grpc, is_https, ca: pem("CERTIFICATE")?, identity };
        destination.exporter().in_setting("OTEL_EXPORTER_OTLP_*")?;
        Ok(Some(destination))
    }

    pub(super) fn exporter(&self) -> Result<LoggingExporter, HttpError> {
        let builder = opentelemetry_otlp::SpanExporter::builder();
        let exporter = match (self.is_grpc, self.is_https) {
            (true, true) => builder.with_tonic().with_tls_config(self.grpc_tls()).build(),
            (true, false) => builder.with_tonic().build(),
            (false, _) => builder.with_http().with_http_client(self.http_client()?).build(),
        };
        Ok(LoggingExporter { exporter: exporter?, is_failing: false.into() })
    }

    fn grpc_tls(&self) -> tonic::ClientTlsConfig {
        let config = match &self.ca {
            Some(ca) => tonic::ClientTlsConfig::new().ca_certificate(tonic::Certificate::from_pem(ca)),
            None => tonic::ClientTlsConfig::new().with_native_roots(),
        };
        self.identity
            .iter()
            .fold(config, |config, (chain, key)| config.identity(tonic::Identity::from_pem(chain, key)))
    }

    fn http_client(&self) -> Result<Client, ureq::Error> {
        let mut tls = TlsConfig::builder().unversioned_rustls_crypto_provider(crate::tls_provider());
        if let Some(ca) = &self.ca {
            tls = tls.root_certs(RootCerts::from(certificates(ca)));
        }
        if let Some((chain, key)) = &self.identity {
            let key = PrivateKey::from_pem(key.as_bytes())?;
            tls = tls.client_cert(Some(ClientCert::new_with_certs(&certificates(chain), key)));
        }
        let timeout_ms = setting("TIMEOUT").and_then(|(_, ms)| ms.parse().ok()).unwrap_or(DEFAULT_TIMEOUT_MS);
        let config = ureq::Agent::config_builder().timeout_global(Some(Duration::from_millis(timeout_ms)));
        Ok(Client(config.http_status_as_error(false).tls_config(tls.build()).build().new_agent()))
    }
}

/// A blocking HTTP client. Blocking is safe, since each exporter has a thread of its own.
#[derive(Debug)]
struct Client(ureq::Agent);

#[async_trait::async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let (head, mut body) = self.0.run(request.map(Vec::from))?.into_parts();
        Ok(Response::from_parts(head, body.read_to_vec()?.into()))
    }
}

/// An exporter that logs when exports start to fail, and when they succeed again.
#[derive(Debug)]
pub(super) struct LoggingExporter {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for LoggingExporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let outcome = self.exporter.export(batch).await;
        match (&outcome, self.is_failing.swap(outcome.is_err(), Relaxed)) {
            (Err(error), false) => {
                tracing::warn!(%error, "cannot export traces, and will drop them until it can")
            }
            (Ok(()), true) => tracing::info!("traces are exported again"),
            _ => {}
        }
        outcome
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}
