//! Serving HTTP and WebSocket on a TCP port, plain or in TLS with QUIC's certificate.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, extract::ConnectInfo};
use fogline_transport::websocket::Io;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::TlsAcceptor;

use crate::{Gateway, certificates, http, limits::Limit};

/// The first byte of every TLS connection. No HTTP request starts with it.
const TLS_HANDSHAKE: u8 = 0x16;
/// How long a client has for its first byte and for TLS.
const OPENING_LIMIT: Duration = Duration::from_secs(10);
/// How long a connection waits for its next request. Load balancers keep theirs for a minute.
const IDLE_LIMIT: Duration = Duration::from_secs(75);
/// How many connections past the limit are still served, so that they get a refusal or a health probe's answer.
const OVERFLOW: usize = 64;
/// How long a connection past the limit has to send its request.
const OVERFLOW_LIMIT: Duration = Duration::from_secs(1);
const MAX_HEAD_BYTES: usize = 32 << 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum ListenerKind {
    /// Serves the API, the pages and the WebSocket, with or without TLS.
    Api,
    /// Serves only the WebSocket in TLS, so that it can face the internet.
    Games,
}

/// Accepts connections until it is dropped. An upgraded WebSocket outlives it, and no longer counts against its limit.
pub(crate) async fn serve(
    gateway: Arc<Gateway>,
    listener: TcpListener,
    kind: ListenerKind,
) -> anyhow::Result<()> {
    let tls = TlsAcceptor::from(Arc::new(certificates::server_config(
        gateway.config.certificates.clone(),
        b"http/1.1",
    )?));
    let limits = &gateway.rate_limits.limits;
    let (router, most, limit, idle_limit) = match kind {
        ListenerKind::Api => {
            (http::router(gateway.clone()), limits.max_http_connections, Limit::HttpConnections, IDLE_LIMIT)
        }
        ListenerKind::Games => {
            (http::games_router(gateway.clone()), limits.max_handshakes, Limit::Handshakes, OPENING_LIMIT)
        }
    };
    let overflow_router = http::overflow_router(&gateway, limit, kind == ListenerKind::Api);
    let mut served = JoinSet::new();
    let mut overflow = JoinSet::new();
    loop {
        let (stream, from) = tokio::select! {
            biased;
            Some(_) = served.join_next() => continue,
            Some(_) = overflow.join_next() => continue,
            accepted = listener.accept() => match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!(%error, "cannot take a TCP connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            },
        };
        let connection =
            |router: &Router, idle_limit| HttpConnection { router: router.clone(), from, kind, idle_limit };
        if let Some(file) = gateway.rate_limits.file().filter(|_| served.len() < most.get() as usize) {
            let connection = connection(&router, idle_limit).open(stream, tls.clone());
            served.spawn(async { connection.await.map(|()| drop(file)) });
        } else if overflow.len() < OVERFLOW {
            let connection = connection(&overflow_router, OVERFLOW_LIMIT).open(stream, tls.clone());
            overflow.spawn(timeout(2 * OVERFLOW_LIMIT, connection));
        } else {
            gateway.rate_limits.record_refusal(limit, Duration::ZERO);
        }
    }
}

struct HttpConnection {
    router: Router,
    from: SocketAddr,
    kind: ListenerKind,
    idle_limit: Duration,
}

impl HttpConnection {
    async fn open(self, stream: TcpStream, tls: TlsAcceptor) -> Option<()> {
        let mut first = [0];
        stream.set_nodelay(true).ok()?;
        timeout(OPENING_LIMIT, stream.peek(&mut first)).await.ok()?.ok()?;
        match (first, self.kind) {
            ([TLS_HANDSHAKE], _) => {
                self.serve_http(timeout(OPENING_LIMIT, tls.accept(stream)).await.ok()?.ok()?).await
            }
            (_, ListenerKind::Api) => self.serve_http(stream).await,
            (_, ListenerKind::Games) => None,
        }
    }

    async fn serve_http(self, io: impl Io) -> Option<()> {
        let routes = TowerToHyperService::new(self.router);
        let service = hyper::service::service_fn(|mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(ConnectInfo(self.from));
            hyper::service::Service::call(&routes, request)
        });
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.idle_limit)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(io), service)
            .with_upgrades()
            .await
            .ok()
    }
}
