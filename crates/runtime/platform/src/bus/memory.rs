//! The bus within one process.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use fogline_protocol::Name;
use parking_lot::RwLock;
use tokio::sync::broadcast::{self, Sender};

use super::{BusError, Delivery, ReplyTo, wildcard};

#[derive(Debug, Default)]
struct Subscribers {
    plain: Vec<Sender<Delivery>>,
    queue_group: Vec<Sender<Delivery>>,
}

#[derive(Debug, Default)]
pub(super) struct Memory {
    exact: Subjects,
    /// The subscribers to subjects that have a `*`.
    patterns: Subjects,
    pub(super) logs: super::logs::MemoryLogs,
}

type Subjects = RwLock<HashMap<String, Subscribers>>;

/// Removes a subscriber when it is dropped.
#[derive(Debug)]
pub(super) struct Registration {
    memory: Arc<Memory>,
    subject: String,
    sender: Sender<Delivery>,
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut subjects = self.memory.subjects(&self.subject).write();
        let Some(Subscribers { plain, queue_group }) = subjects.get_mut(&self.subject) else { return };
        plain.retain(|sender| !sender.same_channel(&self.sender));
        queue_group.retain(|sender| !sender.same_channel(&self.sender));
        if plain.is_empty() && queue_group.is_empty() {
            subjects.remove(&self.subject);
        }
    }
}

impl Memory {
    fn subjects(&self, like: &str) -> &Subjects {
        if like.contains('*') { &self.patterns } else { &self.exact }
    }

    pub(super) fn register(
        self: &Arc<Self>,
        subject: &str,
        in_queue_group: bool,
        sender: Sender<Delivery>,
    ) -> Registration {
        let mut subjects = self.subjects(subject).write();
        let subscribers = subjects.entry(subject.into()).or_default();
        if in_queue_group { &mut subscribers.queue_group } else { &mut subscribers.plain }
            .push(sender.clone());
        Registration { memory: self.clone(), subject: subject.into(), sender }
    }

    /// Returns whether anybody is listening.
    pub(super) fn deliver(&self, subject: &str, payload: Bytes, reply_to: ReplyTo) -> bool {
        let exact = self.exact.read();
        let patterns = self.patterns.read();
        let mut has_subscribers = false;
        let matching = patterns
            .iter()
            .filter_map(|(pattern, subscribers)| Some((subscribers, Some(wildcard(pattern, subject)?))));
        for (subscribers, site) in
            exact.get(subject).map(|subscribers| (subscribers, None)).into_iter().chain(matching)
        {
            for sender in subscribers.plain.iter().chain(fastrand::choice(&subscribers.queue_group)) {
                _ = sender.send((payload.clone(), reply_to.clone(), site.clone()));
            }
            has_subscribers = true;
        }
        has_subscribers
    }

    pub(super) async fn request(self: &Arc<Self>, subject: &str, payload: Bytes) -> Result<Bytes, BusError> {
        let inbox = Name::random().to_string();
        let (sender, mut receiver) = broadcast::channel(1);
        let _registration = self.register(&inbox, false, sender);
        if !self.deliver(subject, payload, ReplyTo(Some(inbox))) {
            return Err(BusError::NoResponders);
        }
        receiver.recv().await.map(|(answer, ..)| answer).map_err(|_| BusError::NoResponders)
    }
}
