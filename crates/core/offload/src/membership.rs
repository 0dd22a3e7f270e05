//! Which objects a stream has at the time shown, and the changes that are yet to be shown.

use std::collections::{BTreeMap, VecDeque};

use fogline_protocol::{ObjectId, Tick};

/// An object in a stream.
#[derive(Debug, Clone)]
pub struct Member<T> {
    /// The id that the stream's samples have for the object. A world gives each player short ids of its own.
    pub alias: ObjectId,
    /// What the viewer has been told about the object, besides its motion.
    pub object: T,
}

/// Members by the id that the game knows them by.
pub type Members<T> = BTreeMap<ObjectId, Member<T>>;

#[derive(Debug)]
struct Update<T> {
    tick: Tick,
    removed: Vec<ObjectId>,
    added: Members<T>,
}

/// The objects of one stream, as they come and go.
#[derive(Debug)]
pub struct Membership<T> {
    /// `None` until the time shown has reached the first update.
    members: Option<Members<T>>,
    updates: VecDeque<Update<T>>,
}

impl<T> Default for Membership<T> {
    fn default() -> Self {
        Self { members: None, updates: VecDeque::new() }
    }
}

impl<T> Membership<T> {
    /// Queues a change for when `tick` is shown. An object that is both removed and added stays.
    pub fn queue(&mut self, tick: Tick, removed: Vec<ObjectId>, added: Members<T>) {
        self.updates.push_back(Update { tick, removed, added });
    }

    /// Whether no update has arrived yet.
    pub fn is_unknown(&self) -> bool {
        self.members.is_none() && self.updates.is_empty()
    }

    pub(crate) fn members(&self) -> Option<&Members<T>> {
        self.members.as_ref()
    }

    /// Applies the updates up to `tick`. Returns whether there were any.
    pub(crate) fn advance_to(&mut self, tick: Tick) -> bool {
        let waiting = self.updates.len();
        while let Some(update) = self.updates.pop_front_if(|update| update.tick <= tick) {
            let members = self.members.get_or_insert_default();
            for id in update.removed {
                members.remove(&id);
            }
            members.extend(update.added);
        }
        self.updates.len() < waiting
    }
}
