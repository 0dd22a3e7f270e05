//! The bus within one process.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use fogline_protocol::Name;
use parking_lot::RwLock;
use tokio::sync::broadcast::{self, Sender};

use super::{BusError, Delivery, ReplyTo, wildcard};

#[derive(Debug, Default)]
struct Listeners {
    each: Vec<Sender<Delivery>>,
    one_of: Vec<Sender<Delivery>>,
}

#[derive(Debug, Default)]
pub(super) struct Memory {
    exact: Subjects,
    /// Those with a `*`.
    patterns: Subjects,
    pub(super) logs: super::logs::Shelves,
}

type Subjects = RwLock<HashMap<String, Listeners>>;

#[derive(Debug)]
pub(super) struct Registration {
    memory: Arc<Memory>,
    subject: String,
    sender: Sender<Delivery>,
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut subjects = self.memory.subjects(&self.subject).write();
        let Some(Listeners { each, one_of }) = subjects.get_mut(&self.subject) else { return };
        each.retain(|sender| !sender.same_channel(&self.sender));
        one_of.retain(|sender| !sender.same_channel(&self.sender));
        if each.is_empty() && one_of.is_empty() {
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
        is_shared: bool,
        sender: Sender<Delivery>,
    ) -> Registration {
        let mut subjects = self.subjects(subject).write();
        let listeners = subjects.entry(subject.into()).or_default();
        if is_shared { &mut listeners.one_of } else { &mut listeners.each }.push(sender.clone());
        Registration { memory: self.clone(), subject: subject.into(), sender }
    }

    /// Returns whether anybody is listening.
    pub(super) fn deliver(&self, subject: &str, payload: Bytes, reply_to: ReplyTo) -> bool {
        let (exact, patterns, mut is_heard) = (self.exact.read(), self.patterns.read(), false);
        let matching = patterns
            .iter()
            .filter_map(|(pattern, listeners)| Some((listeners, Some(wildcard(pattern, subject)?))));
        for (listeners, site) in
            exact.get(subject).map(|listeners| (listeners, None)).into_iter().chain(matching)
        {
            for sender in listeners.each.iter().chain(fastrand::choice(&listeners.one_of)) {
                _ = sender.send((payload.clone(), reply_to.clone(), site.clone()));
            }
            is_heard = true;
        }
        is_heard
    }

    pub(super) async fn request(self: &Arc<Self>, subject: &str, payload: Bytes) -> Result<Bytes, BusError> {
        let (inbox, (sender, mut receiver)) = (Name::random().to_string(), broadcast::channel(1));
        let _registration = self.register(&inbox, false, sender);
        if !self.deliver(subject, payload, ReplyTo(Some(inbox))) {
            return Err(BusError::NoResponders);
        }
        receiver.recv().await.map(|(answer, ..)| answer).map_err(|_| BusError::NoResponders)
    }
}
