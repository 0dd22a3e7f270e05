//! Making one connection from a page to a gateway, up to its welcome.

use std::{sync::Arc, time::Instant};

use fogline_protocol::control::{ToGame, ToGateway, Welcome};
use prost::Message;

use super::{Page, SocketEvent, SocketId, Traffic};
use crate::{
    Transport,
    net::{ConnectionStats, DIAL_TIMEOUT, DialPurpose, DialRequest, LinkError, hello, welcome},
};

/// An open or opening socket, which is closed when this is dropped.
#[derive(Debug)]
pub(super) struct Socket {
    page: Arc<dyn Page>,
    pub(super) id: SocketId,
    /// Until the welcome, its round trip is not known.
    pub(super) stats: ConnectionStats,
    /// When it began to open, and then when it sent its hello.
    waiting_since: Instant,
}

impl Socket {
    pub(super) fn send(&self, traffic: Traffic, bytes: &[u8]) {
        self.page.send(self.id, traffic, bytes);
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.page.close(self.id);
    }
}

pub(super) type Dialled = Result<(Socket, Welcome), LinkError>;

/// Races WebTransport against a WebSocket that starts later.
#[derive(Debug)]
pub(super) struct Dial {
    page: Arc<dyn Page>,
    pub(super) purpose: DialPurpose,
    request: DialRequest,
    sockets: Vec<Socket>,
    /// When the WebSocket is to be tried, until it has been.
    websocket_at: Option<Instant>,
    failures: Vec<String>,
}

impl Dial {
    pub(super) fn start(page: Arc<dyn Page>, purpose: DialPurpose, request: DialRequest) -> Self {
        let websocket_at = (request.transport == Transport::Auto).then(|| page.now() + request.head_start);
        let is_quic = request.transport != Transport::WebSocket;
        let mut dial =
            Self { page, purpose, request, sockets: Vec::new(), websocket_at, failures: Vec::new() };
        dial.open(is_quic);
        dial
    }

    fn open(&mut self, is_quic: bool) {
        let url = if is_quic { self.request.url.clone() } else { self.request.websocket_url() };
        self.sockets.push(Socket {
            page: self.page.clone(),
            id: self.page.open(is_quic, &url, &self.request.certificate_hashes),
            stats: ConnectionStats { is_quic, rtt: Default::default(), received: 0 },
            waiting_since: self.page.now(),
        });
    }

    pub(super) fn has(&self, id: SocketId) -> bool {
        self.sockets.iter().any(|socket| socket.id == id)
    }

    /// Gives up the sockets that are late, and tries the WebSocket when that is due. Returns the outcome, once there is one.
    pub(super) fn poll(&mut self) -> Option<Dialled> {
        let now = self.page.now();
        for late in self.sockets.extract_if(.., |socket| now > socket.waiting_since + DIAL_TIMEOUT) {
            let over = if late.stats.is_quic { "WebTransport" } else { "a WebSocket" };
            self.failures.push(format!("{} does not answer over {over}", self.request.url));
        }
        if self.websocket_at.take_if(|at| now >= *at || self.sockets.is_empty()).is_some() {
            self.open(false);
        }
        self.sockets.is_empty().then(|| Err(LinkError::Unreachable(self.failures.join("; "))))
    }

    /// Returns the outcome, once there is one.
    pub(super) fn on_socket(&mut self, id: SocketId, event: SocketEvent) -> Option<Dialled> {
        let index = self.sockets.iter().position(|socket| socket.id == id)?;
        let socket = &mut self.sockets[index];
        let failure = match event {
            SocketEvent::Opened => {
                socket.waiting_since = self.page.now();
                let message = ToGateway { body: Some(hello(&self.request.token)) };
                socket.send(Traffic::Control, &message.encode_to_vec());
                return None;
            }
            SocketEvent::Received(Traffic::Datagram, _) => return None,
            SocketEvent::Received(Traffic::Control, bytes) => {
                socket.stats.rtt = self.page.now() - socket.waiting_since;
                match welcome(ToGame::decode(bytes).unwrap_or_default()) {
                    Ok(welcome) => return Some(Ok((self.sockets.swap_remove(index), welcome))),
                    Err(LinkError::Unreachable(reason)) => reason,
                    Err(refusal) => return Some(Err(refusal)),
                }
            }
            SocketEvent::Closed(reason) => reason,
        };
        self.sockets.swap_remove(index);
        self.failures.push(failure);
        self.poll()
    }
}
