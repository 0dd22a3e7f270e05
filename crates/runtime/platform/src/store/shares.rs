//! Keeps one game from filling Redis with its records.
//!
//! Replicas cannot see each other's writes, but all of them can see how full Redis is. When it is nearly full, each
//! stops storing the records of the games that write more than an equal share.

use std::{collections::HashMap, time::Duration};

/// What Redis takes for a record beside its bytes.
const RECORD_BYTES: f32 = 200.0;
/// A game that has written less than one part in this many of Redis's memory is never refused.
const MODEST_PARTS: f32 = 64.0;

#[derive(Debug, Clone, Copy)]
pub(super) struct Fullness {
    pub(super) used_bytes: usize,
    pub(super) max_bytes: usize,
    /// Whether Redis makes room by dropping old keys.
    pub(super) evicts: bool,
}

/// The bytes of one kind of record that each game has lately asked to store.
#[derive(Debug, Default)]
pub(super) struct RecordShares {
    by_game: HashMap<String, f32>,
    /// The most that a game may have written. `None` while there is room for all.
    limit: Option<f32>,
}

impl RecordShares {
    /// Counts a record, and returns whether to store it.
    pub(super) fn admit(&mut self, game: &str, bytes: usize) -> bool {
        let written = match self.by_game.get_mut(game) {
            Some(written) => written,
            None => self.by_game.entry(game.into()).or_default(),
        };
        *written += bytes as f32 + RECORD_BYTES;
        self.limit.is_none_or(|limit| *written < limit)
    }

    /// Forgets what has expired over `elapsed`, and sets the limit if Redis is fuller than `most_full`.
    pub(super) fn update(
        &mut self,
        elapsed: Duration,
        ttl: Duration,
        fullness: Option<Fullness>,
        most_full: f32,
    ) {
        let kept = (-elapsed.div_duration_f32(ttl)).exp();
        self.by_game.retain(|_, written| {
            *written *= kept;
            *written >= 1.0
        });
        // A game that is alone does better to lose its oldest records than its newest.
        let is_short = |fullness: &Fullness| {
            fullness.used_bytes as f32 > most_full * fullness.max_bytes as f32
                && (self.by_game.len() > 1 || !fullness.evicts)
        };
        let equal_share = self.by_game.values().sum::<f32>() / self.by_game.len() as f32;
        self.limit = fullness
            .filter(is_short)
            .map(|fullness| equal_share.max(fullness.max_bytes as f32 / MODEST_PARTS));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_game_that_writes_most_is_refused_and_only_while_redis_is_nearly_full() {
        let mut shares = RecordShares::default();
        assert!(shares.admit("greedy", 900_000) && shares.admit("modest", 20_000));
        for (used_bytes, expected) in [(900_000, [false, true]), (500_000, [true, true])] {
            let fullness = Fullness { used_bytes, max_bytes: 1_000_000, evicts: true };
            shares.update(Duration::from_secs(1), Duration::from_secs(60), Some(fullness), 0.7);
            assert_eq!(["greedy", "modest"].map(|game| shares.admit(game, 100)), expected);
        }
    }
}
