//! Upgrading a request to a game's WebSocket. The token comes afterwards, in the hello, as it does over QUIC.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    extract::{ConnectInfo, Request, State},
    http::{
        StatusCode,
        header::{
            CONNECTION, HOST, ORIGIN, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE,
        },
    },
    response::{IntoResponse, Response},
};
use fogline_platform::ops::Problem;
use fogline_transport::websocket;
use hyper_util::rt::TokioIo;

use super::enforce_limit;
use crate::{Gateway, connection};

const VERSION: &str = "13";

pub(super) async fn upgrade(
    State(gateway): State<Arc<Gateway>>,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    mut request: Request,
) -> Result<Response, Response> {
    let headers = request.headers();
    let header = |name| headers.get(name).map_or(&[][..], |value| value.as_bytes());
    let key = header(SEC_WEBSOCKET_KEY);
    if !header(UPGRADE).eq_ignore_ascii_case(b"websocket")
        || header(SEC_WEBSOCKET_VERSION) != VERSION.as_bytes()
        || key.is_empty()
    {
        let problem = Problem(
            StatusCode::UPGRADE_REQUIRED,
            "this is a WebSocket, or over UDP a WebTransport session".into(),
        );
        return Err(([(UPGRADE, "websocket"), (SEC_WEBSOCKET_VERSION, VERSION)], problem).into_response());
    } else if gateway.connection_tasks.is_closed() {
        return Err(
            Problem(StatusCode::SERVICE_UNAVAILABLE, "the gateway is draining".into()).into_response()
        );
    }
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let origin = connection::foreign_origin(text(ORIGIN), text(HOST));
    let accept = websocket::derive_accept_key(key);
    let (file, handshake) = enforce_limit(
        gateway.rate_limits.websocket().and_then(|file| Ok((file, gateway.rate_limits.handshake(false)?))),
    )
    .await?;
    let upgraded = hyper::upgrade::on(&mut request);
    let queue = gateway.rate_limits.limits.max_queued_datagrams as usize;
    let opening = Box::pin(async move {
        let control_stream = websocket::accept(TokioIo::new(upgraded.await.ok()?), from, queue).await;
        Some(connection::Opened { control_stream, origin })
    });
    let served = gateway.clone();
    gateway.connection_tasks.spawn(async move {
        connection::serve(served, opening, handshake).await;
        drop(file);
    });
    let headers = [(CONNECTION, "upgrade"), (UPGRADE, "websocket"), (SEC_WEBSOCKET_ACCEPT, &accept)];
    Ok((StatusCode::SWITCHING_PROTOCOLS, headers).into_response())
}
