//! The levels that a player or a watcher has: given by the game, or sent by a world or a group.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use fogline_lease::{AssetStore, Lookup};
use fogline_protocol::{AssetHash, Malformed, limits::MAX_GROUP_ASSET_BYTES};
use fogline_simulation::Asset;
use parking_lot::Mutex;

use crate::Level;

#[derive(Debug, Default)]
pub(crate) struct Levels {
    given: HashMap<AssetHash, Level>,
    /// The levels that have been sent. One that nothing uses is dropped when the next comes.
    sent: Arc<Mutex<HashMap<AssetHash, Lookup<Level>>>>,
}

impl Levels {
    #[cfg(feature = "worlds")]
    pub(crate) fn give(&mut self, level: Level) {
        self.given.insert(level.hash(), level);
    }
}

impl AssetStore<Level> for Levels {
    fn get(&self, hash: AssetHash) -> Lookup<Level> {
        let sent = || self.sent.lock().get(&hash).cloned();
        self.given.get(&hash).cloned().map(Lookup::Ready).or_else(sent).unwrap_or(Lookup::Missing)
    }

    /// Decodes the level on a thread of its own, because that takes far longer than a frame.
    fn put(&self, hash: AssetHash, bytes: Bytes) {
        let mut all = self.sent.lock();
        let mut held_bytes = bytes.len();
        all.retain(|_, lookup| match lookup {
            Lookup::Ready(level) if level.is_shared() => {
                held_bytes += level.bytes().len();
                true
            }
            other => matches!(other, Lookup::Decoding),
        });
        if held_bytes > MAX_GROUP_ASSET_BYTES {
            all.insert(hash, Lookup::Broken(Malformed::new("there are more levels than a group may have")));
            return;
        }
        let sent = self.sent.clone();
        let decode = move || {
            let lookup = match Level::decode(bytes) {
                Ok(level) if level.hash() == hash => Lookup::Ready(level),
                Ok(_) => Lookup::Broken(Malformed::new("the level does not match its hash")),
                Err(error) => Lookup::Broken(error),
            };
            sent.lock().insert(hash, lookup);
        };
        let lookup = match std::thread::Builder::new().name("fogline-level".into()).spawn(decode) {
            Ok(_) => Lookup::Decoding,
            Err(error) => Lookup::Broken(Malformed(format!("cannot start a thread: {error}"))),
        };
        all.insert(hash, lookup);
    }
}
