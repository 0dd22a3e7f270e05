//! Running totals of what each game has used of a process, for its bill.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use fogline_protocol::bus::Usage;
use parking_lot::Mutex;

/// A tally that nothing holds is still reported for this long, so that its last figures outlast a break in the link.
const LINGER: Duration = Duration::from_secs(3_600);

/// One game's totals. Whatever works for the game holds this, and adds to it.
#[derive(Debug, Default)]
pub struct Tally {
    cpu_ns: AtomicU64,
    bytes_to_games: AtomicU64,
    bytes_from_games: AtomicU64,
    /// The packets and jobs since the process's overhead was last shared out.
    inputs: AtomicU64,
}

impl Tally {
    /// Records work that was done for the game, on this many packets or jobs.
    pub fn add_cpu(&self, cpu: Duration, inputs: usize) {
        self.cpu_ns.fetch_add(cpu.as_nanos() as u64, Relaxed);
        self.inputs.fetch_add(inputs as u64, Relaxed);
    }

    pub fn add_bytes_to_game(&self, bytes: usize) {
        self.bytes_to_games.fetch_add(bytes as u64, Relaxed);
    }

    pub fn add_bytes_from_game(&self, bytes: usize) {
        self.bytes_from_games.fetch_add(bytes as u64, Relaxed);
    }
}

#[derive(Debug)]
struct Entry {
    tally: Arc<Tally>,
    id: u64,
    began: Instant,
    last_held: Instant,
    /// The tally's CPU time when overhead was last shared out.
    settled_ns: u64,
}

#[derive(Debug, Default)]
struct Ledger {
    by_game: HashMap<String, Entry>,
    /// How much of the process's CPU time is accounted for, by a game or as idle time.
    settled_ns: u64,
}

/// Each game's [`Tally`]. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct UsageLedger(Arc<Mutex<Ledger>>);

impl UsageLedger {
    pub fn tally(&self, game: &str) -> Arc<Tally> {
        let now = Instant::now();
        let new = || Entry {
            tally: Arc::default(),
            id: fastrand::u64(..),
            began: now,
            last_held: now,
            settled_ns: 0,
        };
        let mut ledger = self.0.lock();
        let entry = ledger.by_game.entry(game.into()).or_insert_with(new);
        entry.last_held = now;
        entry.tally.clone()
    }

    /// Gives games the part of `process_cpu`, the process's whole CPU time so far, that none has been charged. That is
    /// mostly spent on receiving packets, so it is shared by their inputs. With no inputs, it is nobody's.
    pub fn share_overhead(&self, process_cpu: Duration) {
        let Ledger { by_game, settled_ns } = &mut *self.0.lock();
        let mut shares = Vec::new();
        for entry in by_game.values_mut() {
            let cpu_ns = entry.tally.cpu_ns.load(Relaxed);
            *settled_ns += cpu_ns - std::mem::replace(&mut entry.settled_ns, cpu_ns);
            shares.push((entry.tally.inputs.swap(0, Relaxed), entry));
        }
        let overhead_ns = (process_cpu.as_nanos() as u64).saturating_sub(*settled_ns);
        *settled_ns += overhead_ns;
        let all_inputs: u64 = shares.iter().map(|(inputs, _)| inputs).sum();
        for (inputs, entry) in shares {
            let share_ns = (overhead_ns as f64 * inputs as f64 / all_inputs.max(1) as f64) as u64;
            entry.tally.cpu_ns.fetch_add(share_ns, Relaxed);
            entry.settled_ns += share_ns;
        }
    }

    pub fn report(&self, now: Instant) -> Vec<Usage> {
        let by_game = &mut self.0.lock().by_game;
        by_game.retain(|_, entry| {
            if Arc::strong_count(&entry.tally) > 1 {
                entry.last_held = now;
            }
            now < entry.last_held + LINGER
        });
        let usage = |(game, entry): (&String, &Entry)| Usage {
            game: game.clone(),
            tally: entry.id,
            age_ms: now.saturating_duration_since(entry.began).as_millis() as u64,
            cpu_us: entry.tally.cpu_ns.load(Relaxed) / 1_000,
            bytes_to_games: entry.tally.bytes_to_games.load(Relaxed),
            bytes_from_games: entry.tally.bytes_from_games.load(Relaxed),
        };
        by_game.iter().map(usage).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overhead_is_shared_by_inputs_and_idle_time_is_nobodys() {
        let ledger = UsageLedger::default();
        let ms = Duration::from_millis;
        let [busy, chatty] = ["busy", "chatty"].map(|game| ledger.tally(game));
        ledger.share_overhead(ms(1_000));
        busy.add_cpu(ms(50), 1);
        chatty.add_cpu(ms(10), 3);
        ledger.share_overhead(ms(1_100));
        ledger.share_overhead(ms(1_200));
        let mut used: Vec<_> =
            ledger.report(Instant::now()).into_iter().map(|it| (it.game, it.cpu_us)).collect();
        used.sort();
        assert_eq!(used, [("busy".into(), 60_000), ("chatty".into(), 40_000)]);
        drop(busy);
        assert_eq!(ledger.report(Instant::now() + 2 * LINGER).len(), 1);
    }
}
