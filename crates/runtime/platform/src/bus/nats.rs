//! The bus on NATS.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_nats::{
    Client, ConnectOptions, Event, ReconnectToServer, Request, RequestErrorKind, Server, ServerAddr,
    connection::State,
};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tokio::sync::broadcast::Sender;
use tokio_util::task::AbortOnDropHandle;

use super::{BusError, Delivery, ReplyTo, wildcard};
use crate::Tls;

const QUEUE_GROUP: &str = "fogline";
const SEND_QUEUE: usize = 16_384;
/// The client gives up on a connection that has been silent for three of these. It is quick to only if it has another
/// server to go to.
const PING_INTERVAL: Duration = Duration::from_secs(2);
const CLUSTER_PING_INTERVAL: Duration = Duration::from_millis(250);
const CLUSTER_CONNECTION_TIMEOUT: Duration = Duration::from_secs(2);

fn other(error: impl std::fmt::Display) -> BusError {
    BusError::Nats(error.to_string())
}

/// How a connection to NATS is secured, besides a password in its URL.
#[derive(Debug, Clone, Default)]
pub struct NatsSecurity {
    /// Its files are read again for each connection.
    pub tls: Tls,
    /// The server expects TLS before it has said anything.
    pub is_tls_first: bool,
    /// The text of a credentials file.
    pub creds: Option<String>,
}

impl NatsSecurity {
    fn options(self, address: &ServerAddr) -> Result<ConnectOptions, BusError> {
        // The client reads no credentials from a URL by itself.
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut options = match (address.username().map(decode), address.password().map(decode)) {
            (Some(user), Some(password)) => ConnectOptions::with_user_and_password(user, password),
            (Some(token), None) => ConnectOptions::with_token(token),
            (None, _) => ConnectOptions::new(),
        };
        if let Some(creds) = &self.creds {
            options = options
                .credentials(creds)
                .map_err(|error| other(format!("the credentials file: {error}")))?;
        }
        if let Some(ca) = self.tls.ca {
            options = options.add_root_certificates(ca).require_tls(true);
        }
        if let Some((cert, key)) = self.tls.identity {
            options = options.add_client_certificate(cert, key).require_tls(true);
        }
        Ok(if self.is_tls_first { options.tls_first() } else { options })
    }
}

/// Takes a cluster's servers in turn. The client's own choice may be the frozen server that it has just left.
#[derive(Debug, Default)]
struct Rotation {
    turn: usize,
    /// The attempts since the client was last connected.
    attempts: usize,
    /// The host and port of the last attempt.
    server: String,
    last_error: String,
}

impl Rotation {
    fn next(&mut self, servers: &[Server]) -> Option<ReconnectToServer> {
        self.turn += 1;
        let addr = servers.get(self.turn % servers.len().max(1))?.addr.clone();
        self.server = format!("{}:{}", addr.host(), addr.port());
        let rounds = (self.attempts / servers.len()).min(5) as u64;
        self.attempts += 1;
        Some(ReconnectToServer { addr, delay: Some(Duration::from_millis(rounds * fastrand::u64(50..100))) })
    }

    fn on_event(&mut self, event: Event) {
        let server = &self.server;
        match event {
            Event::Connected => {
                self.attempts = 0;
                self.last_error.clear();
                tracing::info!(server, "connected to NATS");
            }
            Event::LameDuckMode => tracing::info!(server, "a NATS server is shutting down"),
            // The same error comes with each attempt, so it is logged only once.
            Event::ClientError(error) if self.last_error == error.to_string() => {}
            Event::ClientError(error) => {
                self.last_error = error.to_string();
                tracing::warn!(server, %error, "cannot connect to NATS, and will keep trying");
            }
            event => tracing::warn!(%event, "trouble with NATS"),
        }
    }
}

/// The client, which is set before this is handed out. Its own callback needs a way to it.
#[derive(Debug, Clone, Default)]
pub(super) struct Nats(Arc<OnceLock<Client>>);

impl Nats {
    pub(super) async fn connect(urls: &str, security: NatsSecurity) -> Result<Self, BusError> {
        // A password may hold a comma too, so only one that comes before a scheme starts another URL.
        let urls = ["nats://", "tls://"].iter().fold(urls.replace(", ", ","), |urls, scheme| {
            urls.replace(&format!(",{scheme}"), &format!("\n{scheme}"))
        });
        let addresses: Vec<ServerAddr> =
            urls.lines().map(str::parse).collect::<Result<_, _>>().map_err(other)?;
        let mut options = security.options(addresses.first().ok_or_else(|| other("give a URL"))?)?;
        options = if addresses.len() > 1 {
            options
                .ignore_discovered_servers()
                .ping_interval(CLUSTER_PING_INTERVAL)
                .connection_timeout(CLUSTER_CONNECTION_TIMEOUT)
        } else {
            options.ping_interval(PING_INTERVAL)
        };
        let nats = Self::default();
        let own_client = Arc::downgrade(&nats.0);
        let rotation = Arc::new(Mutex::new(Rotation {
            turn: fastrand::usize(..addresses.len()),
            ..Rotation::default()
        }));
        let chooser = rotation.clone();
        let options = options
            .name("fogline")
            .retry_on_initial_connect()
            .max_reconnects(None)
            .reconnect_to_server_callback(move |servers, _| std::future::ready(chooser.lock().next(&servers)))
            .client_capacity(SEND_QUEUE)
            .event_callback(move |event| {
                // Leaving a server that is about to go loses fewer messages than being dropped by it.
                if let (Event::LameDuckMode, Some(client)) = (&event, own_client.upgrade()) {
                    _ = client.get().map(|client| client.force_reconnect().now_or_never());
                }
                rotation.lock().on_event(event);
                std::future::ready(())
            });
        _ = nats.0.set(options.connect(addresses).await.map_err(other)?);
        Ok(nats)
    }

    pub(super) fn client(&self) -> &Client {
        self.0.get().expect("`connect` has set it")
    }

    pub(super) fn is_connected(&self) -> bool {
        self.client().connection_state() == State::Connected
    }

    /// Returns whether the message has been queued.
    pub(super) fn publish(&self, subject: &str, payload: Bytes) -> bool {
        // Publishing is a push onto the client's queue, so one poll does it unless that is full.
        let queue =
            || tokio::task::unconstrained(self.client().publish(subject.to_owned(), payload)).now_or_never();
        self.is_connected() && matches!(queue(), Some(Ok(())))
    }

    /// Subscribes, and starts a task that moves each message to `to` at once. The client's own buffer would drop the
    /// newest messages when it is full.
    pub(super) async fn forward(
        &self,
        subject: &str,
        in_queue_group: bool,
        to: Sender<Delivery>,
    ) -> Result<AbortOnDropHandle<()>, BusError> {
        let subject = subject.to_owned();
        let subscriber = if in_queue_group {
            self.client().queue_subscribe(subject.clone(), QUEUE_GROUP.into()).await
        } else {
            self.client().subscribe(subject.clone()).await
        };
        let mut subscriber = subscriber.map_err(other)?;
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            while let Some(message) = subscriber.next().await {
                let reply_to = ReplyTo(message.reply.map(|subject| subject.to_string()));
                _ = to.send((message.payload, reply_to, wildcard(&subject, &message.subject)));
            }
        })))
    }

    pub(super) async fn request(&self, subject: &str, payload: Bytes) -> Result<Bytes, BusError> {
        if !self.is_connected() {
            return Err(BusError::Disconnected);
        }
        // With an inbox of its own, a request that is never answered leaves nothing behind.
        let request = Request::new().payload(payload).inbox(self.client().new_inbox()).timeout(None);
        match self.client().send_request(subject.to_owned(), request).await {
            Ok(answer) => Ok(answer.payload),
            Err(error) if error.kind() == RequestErrorKind::NoResponders => Err(BusError::NoResponders),
            Err(error) => Err(other(error)),
        }
    }

    pub(super) async fn flush(&self) {
        if self.is_connected() {
            _ = self.client().flush().await;
        }
    }
}
