//! A cache whose entries count against the games that they belong to.

use std::{collections::HashMap, hash::Hash};

use crate::Holding;

/// The least that an entry counts for, which bounds the number of entries.
const MIN_ENTRY_BYTES: usize = 64 << 10;

/// A service that has been busy keeps up to about this much in its allocator's pages, which are partly empty.
const ALLOCATOR_BYTES: usize = 64 << 20;

/// How much a cache may hold, if an idle service is to keep no more than `budget_bytes` in all.
pub fn cache_bytes(budget_bytes: usize) -> usize {
    budget_bytes - ALLOCATOR_BYTES.min(budget_bytes / 2)
}

/// A value of a [`Cache`].
pub trait Cached {
    /// The memory that the value takes now.
    fn weight_bytes(&self) -> usize;
    /// Whether something else holds the value, so that dropping it would free no memory.
    fn is_in_use(&self) -> bool;
}

#[derive(Debug)]
struct Entry<T> {
    value: T,
    holding: Holding,
    last_use: u64,
}

/// Values by game and key. One game never finds another's value, even by its key.
#[derive(Debug)]
pub struct Cache<K, T> {
    by_game: HashMap<String, HashMap<K, Entry<T>>>,
    uses: u64,
    in_use_bytes: usize,
}

impl<K, T> Default for Cache<K, T> {
    fn default() -> Self {
        Self { by_game: HashMap::new(), uses: 0, in_use_bytes: 0 }
    }
}

impl<K: Copy + Eq + Hash, T: Cached> Cache<K, T> {
    pub fn get(&mut self, game: &str, key: K) -> Option<&T> {
        let entry = self.by_game.get_mut(game)?.get_mut(&key)?;
        self.uses += 1;
        entry.last_use = self.uses;
        Some(&entry.value)
    }

    /// Adds a value, which counts against the game of `holding` from now on.
    pub fn insert(&mut self, key: K, value: T, mut holding: Holding) {
        holding.force(value.weight_bytes().max(MIN_ENTRY_BYTES));
        self.uses += 1;
        let entries = self.by_game.entry(holding.game().into()).or_default();
        entries.insert(key, Entry { value, holding, last_use: self.uses });
    }

    /// The memory of the values that were in use at the last [`Self::trim`].
    pub fn in_use_bytes(&self) -> usize {
        self.in_use_bytes
    }

    /// Weighs the values again, and drops unused ones until they take at most `max_idle_bytes`. The game with the most
    /// of them loses its oldest first, so one game cannot flush another's.
    pub fn trim(&mut self, max_idle_bytes: usize) {
        let mut games = Vec::new();
        self.in_use_bytes = 0;
        for entries in self.by_game.values_mut() {
            let mut idle = Vec::new();
            for (key, Entry { value, holding, last_use }) in entries.iter_mut() {
                holding.force(value.weight_bytes().max(MIN_ENTRY_BYTES));
                if value.is_in_use() {
                    self.in_use_bytes += holding.bytes();
                } else {
                    idle.push((*last_use, *key, holding.bytes()));
                }
            }
            idle.sort_unstable_by_key(|(last_use, ..)| std::cmp::Reverse(*last_use));
            games.push((idle.iter().map(|(.., bytes)| bytes).sum::<usize>(), idle, entries));
        }
        let mut total: usize = games.iter().map(|(idle_bytes, ..)| idle_bytes).sum();
        while total > max_idle_bytes
            && let Some((idle_bytes, idle, entries)) =
                games.iter_mut().max_by_key(|(idle_bytes, ..)| *idle_bytes)
            && let Some((_, key, bytes)) = idle.pop()
        {
            entries.remove(&key);
            *idle_bytes -= bytes;
            total -= bytes;
        }
        self.by_game.retain(|_, entries| !entries.is_empty());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::Shares;

    impl Cached for Arc<usize> {
        fn weight_bytes(&self) -> usize {
            **self << 20
        }

        fn is_in_use(&self) -> bool {
            Arc::strong_count(self) > 1
        }
    }

    #[test]
    fn the_game_with_the_most_loses_its_oldest_unused_value() {
        let shares = Shares::new(usize::MAX);
        let mut cache = Cache::default();
        let in_use = Arc::new(50);
        cache.insert(0, Arc::new(3), shares.open("modest"));
        cache.insert(0, in_use.clone(), shares.open("greedy"));
        for key in 1..=4 {
            cache.insert(key, Arc::new(2), shares.open("greedy"));
        }
        assert!(cache.get("greedy", 1).is_some() && cache.get("modest", 1).is_none());
        cache.trim(7 << 20);
        assert_eq!(
            [0, 1, 2, 3, 4].map(|key| cache.get("greedy", key).is_some()),
            [true, true, false, false, true]
        );
        assert!(cache.get("modest", 0).is_some());
        assert_eq!(shares.held(), 57 << 20);
        drop(in_use);
        cache.trim(0);
        assert_eq!(shares.held(), 0);
    }
}
