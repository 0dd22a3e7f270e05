//! Taking games over QUIC.

use std::{net::UdpSocket, sync::Arc, time::Duration};

use fogline_protocol::limits::MAX_DATAGRAM_BYTES;
use fogline_quic::Pipes;
use wtransport::{
    Endpoint, ServerConfig,
    endpoint::{IncomingSession, endpoint_side::Server},
};

use crate::{Config, Gateway, certificates, link};

/// Games keep their own connections alive. This is for a browser, which cannot.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
/// With this many handshakes under way, a game must first show that its address is its own.
const WARY_HANDSHAKES: usize = 256;

pub(crate) fn endpoint(config: &Config, socket: UdpSocket) -> anyhow::Result<Endpoint<Server>> {
    let tls = certificates::server_config(config.certificates.clone(), wtransport::tls::WEBTRANSPORT_ALPN)?;
    let mut transport = fogline_quic::transport();
    // A few bytes go on each datagram's own framing.
    let queue_bytes = config.limits.max_queued_datagrams.max(2) as usize * (MAX_DATAGRAM_BYTES + 16);
    transport
        .keep_alive_interval(Some(KEEP_ALIVE))
        .datagram_receive_buffer_size(Some(queue_bytes))
        .datagram_send_buffer_size(queue_bytes);
    let quic = ServerConfig::builder().with_bind_socket(socket);
    Ok(Endpoint::server(quic.with_custom_tls_and_transport(tls, transport).build())?)
}

pub(crate) fn take(gateway: &Arc<Gateway>, incoming: IncomingSession) {
    let is_wary = gateway.shares.quic_handshakes() >= WARY_HANDSHAKES && !incoming.remote_address_validated();
    if gateway.links.is_closed() {
        incoming.refuse();
    } else if is_wary {
        incoming.retry();
    } else if let Ok(handshake) = gateway.shares.handshake(true) {
        gateway.links.spawn(link::serve(gateway.clone(), Box::pin(accept(incoming)), handshake));
    } else {
        incoming.refuse();
    }
}

async fn accept(incoming: IncomingSession) -> Option<link::Pipes> {
    let request = incoming.await.ok()?;
    if request.path() != fogline_quic::PATH {
        request.not_found().await;
        return None;
    }
    let connection = request.accept().await.ok()?;
    let stream = connection.accept_bi().await.ok()?;
    Some(Pipes::quic(connection, stream))
}
