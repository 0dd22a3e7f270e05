//! The levels that a player has: given by the game, or sent by a world.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use fogline_lease::{AssetStore, Lookup};
use fogline_protocol::{AssetHash, Malformed};
use fogline_simulation::Asset;
use parking_lot::Mutex;

use crate::Level;

type Sent = (AssetHash, Lookup<Level>);

#[derive(Debug, Default)]
pub(super) struct Levels {
    given: HashMap<AssetHash, Level>,
    /// The level that the world last sent. A world has one level at a time.
    sent: Arc<Mutex<Option<Sent>>>,
}

impl Levels {
    pub(super) fn give(&mut self, level: Level) {
        self.given.insert(level.hash(), level);
    }
}

impl AssetStore<Level> for Levels {
    fn get(&self, hash: AssetHash) -> Lookup<Level> {
        let sent = || self.sent.lock().clone().filter(|(own, _)| *own == hash).map(|(_, lookup)| lookup);
        self.given.get(&hash).cloned().map(Lookup::Ready).or_else(sent).unwrap_or(Lookup::Missing)
    }

    /// Decodes the level on a thread of its own, because that takes far longer than a frame.
    fn put(&self, hash: AssetHash, bytes: Bytes) {
        *self.sent.lock() = Some((hash, Lookup::Decoding));
        let sent = self.sent.clone();
        let decode = move || {
            let lookup = match Level::decode(bytes) {
                Ok(level) if level.hash() == hash => Lookup::Ready(level),
                Ok(_) => Lookup::Broken(Malformed::new("the level does not match its hash")),
                Err(error) => Lookup::Broken(error),
            };
            let mut slot = sent.lock();
            if let Some((own, old)) = &mut *slot
                && *own == hash
            {
                *old = lookup;
            }
        };
        if let Err(error) = std::thread::Builder::new().name("fogline-level".into()).spawn(decode) {
            *self.sent.lock() =
                Some((hash, Lookup::Broken(Malformed(format!("cannot start a thread: {error}")))));
        }
    }
}
