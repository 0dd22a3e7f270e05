//! The bus on NATS.

use std::time::Duration;

use async_nats::{Client, ConnectOptions, Event, Request, RequestErrorKind, ServerAddr, connection::State};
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
/// The client gives up on a connection after three unanswered pings.
const PING_INTERVAL: Duration = Duration::from_secs(2);

fn other(error: impl std::fmt::Display) -> BusError {
    BusError::Nats(error.to_string())
}

#[derive(Debug, Clone)]
pub(super) struct Nats(pub(super) Client);

impl Nats {
    pub(super) async fn connect(url: &str, tls: Tls, creds: Option<&str>) -> Result<Self, BusError> {
        let address: ServerAddr = url.parse().map_err(other)?;
        // The client reads no credentials from a URL by itself.
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut options = match (address.username().map(decode), address.password().map(decode)) {
            (Some(user), Some(password)) => ConnectOptions::with_user_and_password(user, password),
            (Some(token), None) => ConnectOptions::with_token(token),
            (None, _) => ConnectOptions::new(),
        };
        if let Some(creds) = creds {
            options = options
                .credentials(creds)
                .map_err(|error| other(format!("the credentials file: {error}")))?;
        }
        if let Some(ca) = tls.ca {
            options = options.add_root_certificates(ca).require_tls(true);
        }
        if let Some((cert, key)) = tls.identity {
            options = options.add_client_certificate(cert, key).require_tls(true);
        }
        let server = format!("{}:{}", address.host(), address.port());
        let last_error = Mutex::new(String::new());
        let options = options
            .name("fogline")
            .retry_on_initial_connect()
            .max_reconnects(None)
            .reconnect_delay_callback(|tries| {
                Duration::from_millis(tries.min(5) as u64 * fastrand::u64(50..100))
            })
            .ping_interval(PING_INTERVAL)
            .client_capacity(SEND_QUEUE)
            .event_callback(move |event| {
                let mut last = last_error.lock();
                match event {
                    Event::Connected => {
                        last.clear();
                        tracing::info!(server, "connected to NATS");
                    }
                    // The same error comes with each attempt, so it is logged only once.
                    Event::ClientError(error) if *last == error.to_string() => {}
                    Event::ClientError(error) => {
                        *last = error.to_string();
                        tracing::warn!(server, %error, "cannot connect to NATS, and will keep trying");
                    }
                    event => tracing::warn!(%event, "trouble with NATS"),
                }
                std::future::ready(())
            });
        options.connect(address).await.map(Self).map_err(other)
    }

    pub(super) fn is_connected(&self) -> bool {
        self.0.connection_state() == State::Connected
    }

    /// Returns whether the message has been queued.
    pub(super) fn publish(&self, subject: &str, payload: Bytes) -> bool {
        // Publishing is a push onto the client's queue, so one poll does it unless that is full.
        let queue = || tokio::task::unconstrained(self.0.publish(subject.to_owned(), payload)).now_or_never();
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
            self.0.queue_subscribe(subject.clone(), QUEUE_GROUP.into()).await
        } else {
            self.0.subscribe(subject.clone()).await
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
        let request = Request::new().payload(payload).inbox(self.0.new_inbox()).timeout(None);
        match self.0.send_request(subject.to_owned(), request).await {
            Ok(answer) => Ok(answer.payload),
            Err(error) if error.kind() == RequestErrorKind::NoResponders => Err(BusError::NoResponders),
            Err(error) => Err(other(error)),
        }
    }

    pub(super) async fn flush(&self) {
        if self.is_connected() {
            _ = self.0.flush().await;
        }
    }
}
