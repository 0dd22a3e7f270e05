//! Each game's share of the store that keeps the site's logs.
//!
//! A running world must be able to write, and needs room for a snapshot before its log can be trimmed. So a backend's
//! writes stop well short of the game's share, and its worlds stop only at the share itself.

use std::collections::HashMap;

use fogline_platform::worlds::WorldError;
use fogline_tenancy::share;
use parking_lot::Mutex;

const MEBIBYTE: f32 = (1 << 20) as f32;

/// How near a game is to its share.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Pressure {
    None,
    /// The game has over half of its share, so its logs are trimmed sooner.
    Tight,
    /// The game's worlds must stop, for this reason.
    Over(String),
}

#[derive(Debug, Default)]
struct Usage {
    /// `None` until it has been measured.
    capacity: Option<usize>,
    by_game: HashMap<String, usize>,
    total: usize,
}

impl Usage {
    /// What a game has stored, and its share.
    fn of(&self, game: &str) -> (usize, usize) {
        let own = self.by_game.get(game).copied().unwrap_or(0);
        (own, share(self.capacity.unwrap_or(usize::MAX), self.total - own))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Storage(Mutex<Usage>);

impl Storage {
    pub(crate) fn set_capacity(&self, bytes: usize) {
        self.0.lock().capacity = Some(bytes);
    }

    /// Takes the bytes that each game has stored, from a listing of the logs.
    pub(crate) fn set_usage(&self, by_game: HashMap<String, usize>) {
        let mut usage = self.0.lock();
        usage.total = by_game.values().sum();
        usage.by_game = by_game;
    }

    /// The bytes that are stored, and the capacity, which is 0 if it is not known.
    pub(crate) fn totals(&self) -> (usize, usize) {
        let usage = self.0.lock();
        (usage.total, usage.capacity.unwrap_or(0))
    }

    /// Counts a write for a game's backend, or refuses it.
    pub(crate) fn admit(&self, game: &str, bytes: usize) -> Result<(), WorldError> {
        let mut usage = self.0.lock();
        let (own, share) = usage.of(game);
        let most = share / 3 * 2;
        if own + bytes > most {
            return Err(WorldError::NoRoom(format!(
                "the game's worlds take {:.1} MiB of the store, and its backend may fill {:.1} MiB",
                own as f32 / MEBIBYTE,
                most as f32 / MEBIBYTE
            )));
        }
        *usage.by_game.entry(game.into()).or_default() += bytes;
        usage.total += bytes;
        Ok(())
    }

    pub(crate) fn pressure(&self, game: &str) -> Pressure {
        match self.0.lock().of(game) {
            (own, share) if own > share => Pressure::Over(format!(
                "the game's worlds take {:.1} MiB of the store, and its share is {:.1} MiB: delete some",
                own as f32 / MEBIBYTE,
                share as f32 / MEBIBYTE
            )),
            (own, share) if own > share / 2 => Pressure::Tight,
            _ => Pressure::None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_game_is_refused_and_then_stopped_while_another_still_has_room() {
        let storage = Storage::default();
        storage.set_capacity(2_400);
        assert!(storage.admit("greedy", 1_400).is_ok() && storage.admit("greedy", 1).is_err());
        assert_eq!(
            (storage.pressure("greedy"), storage.pressure("modest")),
            (Pressure::Tight, Pressure::None)
        );
        storage.set_usage([("greedy".to_owned(), 2_101)].into());
        assert!(matches!(storage.pressure("greedy"), Pressure::Over(_)));
        assert!(storage.admit("modest", 100).is_ok());
    }
}
