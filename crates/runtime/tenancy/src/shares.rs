//! The account of the bytes that each game holds of something limited, such as a worker's memory.
//!
//! A game may hold a fixed part of what the other games leave, which is the dynamic threshold of Choudhury and Hahne
//! (1998). So a game that is alone can use nearly everything, and yet a newcomer always finds some room.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

/// A game leaves one part in this many of what the other games have left.
const SPARE_PARTS: usize = 8;
/// The same, for work that has already been acknowledged.
const STRETCHED_SPARE_PARTS: usize = 16;
/// A game may hold this much even when there is no headroom.
const SMALL_BYTES: usize = 8 << 20;
/// Memory is asked for before it is used, so a measurement may not show it yet. Half of it is taken to show in this time.
const SHOWING_HALF_LIFE: Duration = Duration::from_secs(2);

/// The most that a game may hold of `capacity`, while the other games hold `others`.
pub fn share(capacity: usize, others: usize) -> usize {
    share_leaving(capacity, others, SPARE_PARTS)
}

fn share_leaving(capacity: usize, others: usize, spare_parts: usize) -> usize {
    let left = capacity.saturating_sub(others);
    left - left / spare_parts
}

/// A game would hold more than its share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the game would hold {} MiB there, and its share is {} MiB", .wanted.div_ceil(1 << 20), .share >> 20)]
pub struct NoRoom {
    pub wanted: usize,
    pub share: usize,
}

/// What is really left of the capacity.
#[derive(Debug, Clone, Copy)]
struct Headroom {
    measured_bytes: usize,
    measured_at: Instant,
    /// What has been taken so lately that the measurement may lack it.
    unseen_bytes: usize,
}

#[derive(Debug, Default)]
struct Ledger {
    capacity: usize,
    total: usize,
    headroom: Option<Headroom>,
    by_game: HashMap<Arc<str>, usize>,
}

/// A capacity in bytes, and what each game holds of it. Clones share one account.
#[derive(Debug, Clone)]
pub struct Shares(Arc<Mutex<Ledger>>);

impl Shares {
    pub fn new(capacity: usize) -> Self {
        Self(Arc::new(Mutex::new(Ledger { capacity, ..Ledger::default() })))
    }

    pub fn capacity(&self) -> usize {
        self.0.lock().capacity
    }

    /// What all games hold together.
    pub fn held(&self) -> usize {
        self.0.lock().total
    }

    pub fn held_by(&self, game: &str) -> usize {
        self.0.lock().by_game.get(game).copied().unwrap_or(0)
    }

    /// Takes a measurement of what is really left, since holdings are partly estimates. New work must fit that too.
    pub fn set_headroom(&self, now: Instant, bytes: Option<usize>) {
        let headroom = &mut self.0.lock().headroom;
        let unseen_bytes = headroom.map_or(0, |last| {
            let half_lives = (now - last.measured_at).div_duration_f64(SHOWING_HALF_LIFE);
            (last.unseen_bytes as f64 / half_lives.exp2()) as usize
        });
        *headroom = bytes.map(|measured_bytes| Headroom { measured_bytes, measured_at: now, unseen_bytes });
    }

    /// A holding of no bytes, which can be resized.
    pub fn open(&self, game: &str) -> Holding {
        Holding { shares: self.clone(), game: game.into(), bytes: 0 }
    }

    pub fn hold(&self, game: &str, bytes: usize) -> Result<Holding, NoRoom> {
        let mut holding = self.open(game);
        holding.resize(bytes).map(|()| holding)
    }
}

/// Bytes that count against a game until this is dropped.
#[derive(Debug)]
pub struct Holding {
    shares: Shares,
    game: Arc<str>,
    bytes: usize,
}

impl Holding {
    pub fn game(&self) -> &str {
        &self.game
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Changes the size, unless that would take the game past its share. Shrinking always succeeds.
    pub fn resize(&mut self, bytes: usize) -> Result<(), NoRoom> {
        self.set(bytes, Some(SPARE_PARTS))
    }

    /// Resizes within a slightly larger share, for growth that has already been acknowledged.
    pub fn stretch(&mut self, bytes: usize) -> Result<(), NoRoom> {
        self.set(bytes, Some(STRETCHED_SPARE_PARTS))
    }

    /// Records a size that is in use already, whether or not it fits.
    pub fn force(&mut self, bytes: usize) {
        _ = self.set(bytes, None);
    }

    fn set(&mut self, bytes: usize, spare_parts: Option<usize>) -> Result<(), NoRoom> {
        if bytes == self.bytes {
            return Ok(());
        }
        let mut ledger = self.shares.0.lock();
        let own = ledger.by_game.get(&self.game).copied().unwrap_or(0);
        let others = ledger.total - own;
        let wanted = (own - self.bytes).saturating_add(bytes);
        if let Some(spare_parts) = spare_parts.filter(|_| bytes > self.bytes) {
            let mut share = share_leaving(ledger.capacity, others, spare_parts);
            if let Some(headroom) = ledger.headroom.filter(|_| spare_parts == SPARE_PARTS) {
                let left = headroom.measured_bytes.saturating_sub(headroom.unseen_bytes);
                share = share.min(SMALL_BYTES.max(own + left));
            }
            if wanted > share {
                return Err(NoRoom { wanted, share });
            }
        }
        ledger.total = others + wanted;
        // Freed memory makes room only once a measurement shows it, since the allocator may keep it.
        if let Some(headroom) = &mut ledger.headroom {
            headroom.unseen_bytes = headroom.unseen_bytes.saturating_add(bytes).saturating_sub(self.bytes);
        }
        if wanted == 0 {
            ledger.by_game.remove(&self.game);
        } else {
            ledger.by_game.insert(self.game.clone(), wanted);
        }
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        self.force(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headroom_is_not_given_out_twice_before_it_is_used_nor_again_before_it_is_seen_free() {
        let shares = Shares::new(1 << 30);
        let old = shares.hold("game", 200 << 20).unwrap();
        let start = Instant::now();
        let measure = |millis| shares.set_headroom(start + Duration::from_millis(millis), Some(100 << 20));
        measure(0);
        drop(old);
        assert!(shares.hold("game", 120 << 20).is_err());

        let _unused = shares.hold("game", 80 << 20).unwrap();
        measure(200);
        assert!(shares.hold("game", 80 << 20).is_err());
        measure(10_000);
        assert!(shares.hold("game", 80 << 20).is_ok());
    }

    #[test]
    fn new_work_must_also_fit_what_is_really_left_unless_its_game_holds_little() {
        let shares = Shares::new(1 << 30);
        let mut running = shares.hold("large", 100 << 20).unwrap();
        shares.set_headroom(Instant::now(), Some(30 << 20));
        let _first = shares.hold("large", 20 << 20).unwrap();
        assert!(shares.hold("large", 20 << 20).is_err() && running.stretch(120 << 20).is_ok());
        assert!(shares.hold("small", SMALL_BYTES).is_ok());
    }

    #[test]
    fn a_greedy_game_leaves_room_for_the_next_and_gets_it_back_afterwards() {
        let shares = Shares::new(6_400);
        let mut greedy = shares.hold("greedy", 5_600).unwrap();
        assert_eq!(shares.hold("greedy", 1).unwrap_err(), NoRoom { wanted: 5_601, share: 5_600 });
        let newcomer = shares.hold("newcomer", 700).unwrap();
        assert!(shares.hold("newcomer", 1).is_err() && shares.hold("third", 80).is_ok());

        // The greedy game is now over its share, so it may shrink but not grow.
        assert!(greedy.resize(5_500).is_ok() && greedy.resize(5_501).is_err());
        drop(newcomer);
        assert!(
            greedy.resize(5_600).is_ok() && greedy.stretch(6_000).is_ok() && greedy.stretch(6_001).is_err()
        );
        drop(greedy);
        assert_eq!(shares.held(), 0);
    }
}
