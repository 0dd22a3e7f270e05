//! A cache of assets by their hash, with a limit on its size.

use std::collections::HashMap;

use fogline_protocol::AssetHash;

#[derive(Debug)]
struct Entry<T> {
    value: T,
    bytes: usize,
    used: u64,
}

/// A least-recently-used cache. Each game has its own entries, so that a hash reveals nothing to another game.
#[derive(Debug)]
pub struct Cache<T> {
    entries: HashMap<(String, AssetHash), Entry<T>>,
    bytes: usize,
    limit_bytes: usize,
    uses: u64,
}

/// Each entry counts for at least the limit divided by this, which bounds the number of entries.
const MAX_ENTRIES: usize = 4_096;

impl<T: Clone> Cache<T> {
    pub fn new(limit_bytes: usize) -> Self {
        Self { entries: HashMap::new(), bytes: 0, limit_bytes, uses: 0 }
    }

    pub fn get(&mut self, game: &str, hash: AssetHash) -> Option<T> {
        let entry = self.entries.get_mut(&(game.into(), hash))?;
        self.uses += 1;
        entry.used = self.uses;
        Some(entry.value.clone())
    }

    pub fn insert(&mut self, game: &str, hash: AssetHash, value: T, bytes: usize) {
        let bytes = bytes.max(self.limit_bytes / MAX_ENTRIES);
        self.uses += 1;
        let old = self.entries.insert((game.into(), hash), Entry { value, bytes, used: self.uses });
        self.bytes = self.bytes + bytes - old.map_or(0, |old| old.bytes);
        while self.bytes > self.limit_bytes
            && let Some(oldest) =
                self.entries.iter().min_by_key(|(_, entry)| entry.used).map(|(key, _)| key.clone())
        {
            self.bytes -= self.entries.remove(&oldest).map_or(0, |entry| entry.bytes);
        }
    }
}
