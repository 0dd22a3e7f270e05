//! Making one connection to a gateway, up to its welcome.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    pin::Pin,
    time::Duration,
};

use fogline_protocol::{
    CAPABILITIES, VERSIONS,
    control::{Hello, Rejection, ToGame, ToGateway, Welcome, to_game, to_gateway},
};
use fogline_quic::{ControlError, ControlReader, ControlWriter, control};
use ureq::http::Uri;
use wtransport::{
    ClientConfig, Connection, Endpoint,
    config::{DnsLookupFuture, DnsResolver},
    endpoint::endpoint_side::Client,
    error::{ConnectingError, ConnectionError},
    tls::rustls,
};

const DIAL_LIMIT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) enum Failure {
    Unreachable(String),
    Untrusted(String),
    Rejected(Rejection),
}

fn unreachable(cause: impl ToString) -> Failure {
    Failure::Unreachable(cause.to_string())
}

pub(super) struct Wire {
    endpoint: Endpoint<Client>,
    pub(super) connection: Connection,
    writer: ControlWriter<ToGateway>,
    pub(super) reader: ControlReader<ToGame>,
}

impl Wire {
    pub(super) async fn say(&mut self, body: to_gateway::Body) -> Result<(), ControlError> {
        self.writer.send(ToGateway { body: Some(body) }).await
    }

    /// Lets what has been said arrive first.
    pub(super) async fn close(self) {
        self.writer.finish().await;
        self.endpoint.close(0u32.into(), b"");
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

#[derive(Debug)]
struct Resolved(SocketAddr);

impl DnsResolver for Resolved {
    fn resolve(&self, _: &str) -> Pin<Box<dyn DnsLookupFuture>> {
        Box::pin(std::future::ready(Ok(Some(self.0))))
    }
}

/// Each `attempt` tries the next of the host's addresses.
pub(super) async fn dial(
    url: &str,
    token: String,
    tls: rustls::ClientConfig,
    attempt: u32,
) -> Result<(Wire, Welcome), Failure> {
    let greeted =
        tokio::time::timeout(DIAL_LIMIT, async { greet(connect(url, tls, attempt).await?, token).await });
    greeted.await.unwrap_or_else(|_| Err(unreachable(format!("{url} does not answer over UDP"))))
}

async fn connect(url: &str, tls: rustls::ClientConfig, attempt: u32) -> Result<Wire, Failure> {
    let uri: Uri = url.parse().map_err(unreachable)?;
    let host = format!("{}:{}", uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(443));
    let found =
        tokio::net::lookup_host(&host).await.map_err(|error| unreachable(format!("{host}: {error}")))?;
    let mut addresses: Vec<_> = found.collect();
    addresses.sort_by_key(SocketAddr::is_ipv6);
    let address = addresses.get(attempt as usize % addresses.len().max(1));
    let address = *address.ok_or_else(|| unreachable(format!("{host} has no address")))?;
    let any = if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let config = ClientConfig::builder().with_bind_address(SocketAddr::new(any, 0));
    let config =
        config.with_custom_tls_and_transport(tls, fogline_quic::transport()).dns_resolver(Resolved(address));
    let endpoint = Endpoint::client(config.build()).map_err(unreachable)?;
    let url = format!(
        "https://{host}{}",
        Some(uri.path()).filter(|path| path.len() > 1).unwrap_or(fogline_quic::PATH)
    );
    let connection = endpoint.connect(&url).await.map_err(|error| match error {
        ConnectingError::ConnectionError(ConnectionError::QuicProto(cause)) => {
            Failure::Untrusted(format!("the certificate of {host} is not trusted: {cause}"))
        }
        error => unreachable(format!("{url}: {error}")),
    })?;
    let (writer, reader) =
        control(connection.open_bi().await.map_err(unreachable)?.await.map_err(unreachable)?);
    Ok(Wire { endpoint, connection, writer, reader })
}

async fn greet(mut wire: Wire, token: String) -> Result<(Wire, Welcome), Failure> {
    let ((min_version, max_version), capabilities) =
        (VERSIONS.into_inner(), CAPABILITIES.map(String::from).into());
    wire.say(to_gateway::Body::Hello(Hello { min_version, max_version, capabilities, token }))
        .await
        .map_err(unreachable)?;
    match wire.reader.next().await.map_err(unreachable)?.body {
        Some(to_game::Body::Welcome(welcome)) if VERSIONS.contains(&welcome.version) => Ok((wire, welcome)),
        Some(to_game::Body::Rejection(rejection)) => Err(Failure::Rejected(rejection)),
        _ => Err(unreachable("the gateway did not answer the hello")),
    }
}
