//! The message bus between services. A message is delivered at most once, and publishing never waits.

mod logs;
mod memory;
mod nats;

use std::{any::Any, sync::Arc, time::Duration};

use bytes::Bytes;
use fogline_protocol::{Name, bus::SiteStatus};
pub use logs::{Follower, LogError, Logs};
pub use nats::NatsSecurity;
use prometheus::IntCounter;
use prost::Message;
use tokio::sync::broadcast::{self, error::RecvError};

use crate::Metrics;

/// NATS's default limit. The in-memory bus has it too, so that nothing works only in `fogline dev`.
const MAX_PAYLOAD_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum BusError {
    #[error("NATS is not connected")]
    Disconnected,
    #[error("nobody is listening")]
    NoResponders,
    #[error("no answer came within {0:?}")]
    Timeout(Duration),
    #[error("the answer is malformed: {0}")]
    Malformed(#[from] prost::DecodeError),
    #[error("{0}")]
    Nats(String),
}

/// Where the answer to a request goes.
#[derive(Debug, Clone)]
pub struct ReplyTo(Option<String>);

/// A message's payload, where its answer goes, and the token of its subject that a subscription's `*` matched.
type Delivery = (Bytes, ReplyTo, Option<Name>);

/// What the one `*` of `pattern` stands for in `subject`.
fn wildcard(pattern: &str, subject: &str) -> Option<Name> {
    let (before, after) = pattern.split_once('*')?;
    subject.strip_prefix(before)?.strip_suffix(after)?.parse().ok()
}

/// A subscriber that falls behind loses its oldest messages, since newer state replaces older.
#[derive(Debug)]
pub struct Subscription {
    receiver: broadcast::Receiver<Delivery>,
    dropped: IntCounter,
    /// Unsubscribes when it is dropped.
    _registration: Box<dyn Any + Send + Sync>,
}

impl Subscription {
    /// Waits for the next message, and does not decode it. It is cancel-safe.
    pub async fn next_bytes(&mut self) -> (Bytes, ReplyTo) {
        let (payload, reply_to, _) = self.receive().await;
        (payload, reply_to)
    }

    /// Waits for the next message on a subject that has a `*` in place of a site, and returns it with that site.
    pub async fn next_from(&mut self) -> (Name, Bytes) {
        loop {
            if let (payload, _, Some(site)) = self.receive().await {
                return (site, payload);
            }
        }
    }

    /// Waits for the next status on `subjects::site_status("*")`, and drops any that names another site than its
    /// subject does. An edge's credential confines it to its own subject, so it cannot speak for another site.
    pub async fn next_site_status(&mut self) -> SiteStatus {
        loop {
            let (site, payload) = self.next_from().await;
            match SiteStatus::decode(payload) {
                Ok(status) if status.is_from(&site) => return status,
                _ => tracing::debug!(%site, "dropped a status that is not this site's own"),
            }
        }
    }

    async fn receive(&mut self) -> Delivery {
        loop {
            match self.receiver.recv().await {
                Ok(delivery) => return delivery,
                Err(RecvError::Lagged(count)) => self.dropped.inc_by(count),
                Err(RecvError::Closed) => std::future::pending().await,
            }
        }
    }

    /// Waits for the next message that decodes as an `M`, and drops any that do not.
    pub async fn next<M: Message + Default>(&mut self) -> (M, ReplyTo) {
        loop {
            let (payload, reply_to) = self.next_bytes().await;
            match M::decode(payload) {
                Ok(message) => return (message, reply_to),
                Err(error) => tracing::warn!(%error, "dropped a malformed message from the bus"),
            }
        }
    }
}

#[derive(Debug, Clone)]
enum Backend {
    Memory(Arc<memory::Memory>),
    Nats(nats::Nats),
}

/// A handle to NATS or to its in-memory twin. Clones share one connection.
#[derive(Debug, Clone)]
pub struct Bus {
    backend: Backend,
    dropped: IntCounter,
}

impl Bus {
    fn new(backend: Backend) -> Self {
        let help = "Messages that were dropped since a queue was full or NATS was not connected";
        let dropped =
            IntCounter::new("fogline_bus_dropped_messages_total", help).expect("the name is well formed");
        Self { backend, dropped }
    }

    pub fn memory() -> Self {
        Self::new(Backend::Memory(Arc::default()))
    }

    pub(crate) fn export(&self, metrics: &Metrics) {
        let bus = self.clone();
        metrics
            .pulling_gauge("bus_connected", "1 while NATS is connected", move || bus.is_connected().into());
        metrics.register_counter(&self.dropped);
    }

    /// Returns at once. The bus then connects in the background, and reconnects for as long as it lives. `urls` may have
    /// several servers of one cluster, with commas between them.
    pub async fn nats(urls: &str) -> Result<Self, BusError> {
        Self::secure_nats(urls, NatsSecurity::default()).await
    }

    pub async fn secure_nats(urls: &str, security: NatsSecurity) -> Result<Self, BusError> {
        Ok(Self::new(Backend::Nats(nats::Nats::connect(urls, security).await?)))
    }

    pub(crate) fn has_ever_connected(&self) -> bool {
        match &self.backend {
            Backend::Memory(_) => true,
            Backend::Nats(nats) => nats.client().try_server_info().is_some(),
        }
    }

    pub fn is_connected(&self) -> bool {
        match &self.backend {
            Backend::Memory(_) => true,
            Backend::Nats(nats) => nats.is_connected(),
        }
    }

    /// Publishes a message, or drops it if it cannot be sent now, since after an outage it would be stale.
    pub fn publish_bytes(&self, subject: &str, payload: Bytes) {
        match &self.backend {
            _ if payload.len() > MAX_PAYLOAD_BYTES => {
                tracing::error!(subject, "a message is too big for the bus")
            }
            Backend::Memory(memory) => _ = memory.deliver(subject, payload, ReplyTo(None)),
            Backend::Nats(nats) => self.dropped.inc_by((!nats.publish(subject, payload)).into()),
        }
    }

    pub fn publish(&self, subject: &str, message: &impl Message) {
        self.publish_bytes(subject, message.encode_to_vec().into());
    }

    pub fn reply(&self, to: &ReplyTo, message: &impl Message) {
        if let Some(subject) = &to.0 {
            self.publish(subject, message);
        }
    }

    /// Receives every message on `subject`, which may have one `*`. The latest `capacity` unread messages are kept.
    pub async fn subscribe(&self, subject: &str, capacity: usize) -> Result<Subscription, BusError> {
        self.listen(subject, false, capacity).await
    }

    /// Joins the queue group of `subject`, in which each message goes to only one of the subscribers.
    pub async fn queue_subscribe(&self, subject: &str, capacity: usize) -> Result<Subscription, BusError> {
        self.listen(subject, true, capacity).await
    }

    async fn listen(
        &self,
        subject: &str,
        in_queue_group: bool,
        capacity: usize,
    ) -> Result<Subscription, BusError> {
        let (sender, receiver) = broadcast::channel(capacity);
        let _registration: Box<dyn Any + Send + Sync> = match &self.backend {
            Backend::Memory(memory) => Box::new(memory.register(subject, in_queue_group, sender)),
            Backend::Nats(nats) => Box::new(nats.forward(subject, in_queue_group, sender).await?),
        };
        Ok(Subscription { receiver, dropped: self.dropped.clone(), _registration })
    }

    pub async fn request<A: Message + Default>(
        &self,
        subject: &str,
        question: &impl Message,
        deadline: Duration,
    ) -> Result<A, BusError> {
        let payload = Bytes::from(question.encode_to_vec());
        let answer = async {
            match &self.backend {
                Backend::Memory(memory) => memory.request(subject, payload).await,
                Backend::Nats(nats) => nats.request(subject, payload).await,
            }
        };
        Ok(A::decode(
            tokio::time::timeout(deadline, answer).await.map_err(|_| BusError::Timeout(deadline))??,
        )?)
    }

    /// Gives what has been published a moment to leave, before the process ends.
    pub async fn flush(&self) {
        if let Backend::Nats(nats) = &self.backend {
            _ = tokio::time::timeout(Duration::from_millis(500), nats.flush()).await;
        }
    }
}
