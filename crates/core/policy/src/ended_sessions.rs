//! The sessions that have been ended, each until all of its tokens have expired.

use std::collections::BTreeMap;

use fogline_protocol::bus::EndedSession;

const HOUR_MS: u64 = 3_600_000;
/// A token lasts for at most a day. The rest allows for the start of the hour, and for clocks that differ.
pub const KEPT_HOURS: u32 = 26;

/// The hour that a time is in, counted from 1970.
pub fn hour_of(unix_ms: u64) -> u32 {
    (unix_ms / HOUR_MS) as u32
}

/// The hub and each gateway keep a copy. Two copies with the same sessions have the same checksum.
#[derive(Debug, Default)]
pub struct EndedSessions {
    by_key: BTreeMap<u64, EndedSession>,
    count_by_game: BTreeMap<String, usize>,
    checksum: u64,
    hour: u32,
}

impl EndedSessions {
    /// Returns whether the session is new here.
    pub fn insert(&mut self, ended: EndedSession) -> bool {
        if let Some(known) = self.by_key.get_mut(&ended.session) {
            known.until_hour = known.until_hour.max(ended.until_hour);
            return false;
        } else if ended.until_hour <= self.hour {
            return false;
        }
        self.checksum ^= ended.session;
        *self.count_by_game.entry(ended.game.clone()).or_default() += 1;
        self.by_key.insert(ended.session, ended);
        true
    }

    /// Forgets the sessions whose time is up by the hub's clock.
    pub fn expire(&mut self, unix_ms: u64) {
        let hour = hour_of(unix_ms);
        if hour > self.hour {
            let all = std::mem::replace(self, Self { hour, ..Self::default() });
            for ended in all.by_key.into_values() {
                self.insert(ended);
            }
        }
    }

    pub fn contains(&self, key: u64) -> bool {
        self.by_key.contains_key(&key)
    }

    pub fn count_of(&self, game: &str) -> usize {
        self.count_by_game.get(game).copied().unwrap_or(0)
    }

    pub fn checksum(&self) -> u64 {
        self.checksum
    }

    /// Every session once, in the order of their keys, from `first` on and then round to it.
    pub fn starting_at(&self, first: u64) -> impl Iterator<Item = &EndedSession> {
        self.by_key.range(first..).chain(self.by_key.range(..first)).map(|(_, ended)| ended)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_agree_whatever_the_order_and_forget_at_the_same_hour() {
        let ended = |session, until_hour| EndedSession { session, until_hour, game: "game".into() };
        let [mut hub, mut edge] = [(); 2].map(|()| EndedSessions::default());
        assert!(hub.insert(ended(1, 5)) && hub.insert(ended(2, 9)) && !hub.insert(ended(2, 3)));
        edge.insert(ended(2, 9));
        assert_ne!(hub.checksum(), edge.checksum());
        hub.expire(5 * HOUR_MS);
        assert_eq!((hub.checksum(), hub.count_of("game")), (edge.checksum(), 1));
        assert!(hub.contains(2) && !hub.insert(ended(1, 5)));
    }
}
