//! The schedule of faults: which process gets which fault, when and for how long.

use std::time::Duration;

/// The processes that get every kind of fault.
pub(super) const VICTIMS: [&str; 7] =
    ["gateway", "ingest", "decision", "physics-worker", "ai-worker", "nats", "redis"];
/// A second replica of each service. They are only ever frozen, so that their memory shows the whole run.
pub(super) const LONG_LIVED_SERVICES: [&str; 5] =
    ["gateway-2", "ingest-2", "decision-2", "physics-worker-2", "ai-worker-2"];
const LONGEST_GAP: Duration = Duration::from_secs(4);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum FaultAction {
    Kill,
    Freeze,
    /// Sends SIGTERM.
    Drain,
    Restart,
    Thaw,
}

/// Draws a random schedule, in order of time. Faults overlap, but not on one process, and all are over by `length`.
pub(super) fn draw(length: Duration, seed: u64) -> Vec<(Duration, &'static str, FaultAction)> {
    let struck = VICTIMS
        .into_iter()
        .flat_map(|name| [FaultAction::Kill, FaultAction::Freeze, FaultAction::Drain].map(|act| (name, act)));
    let whole: Vec<_> = struck.chain(LONG_LIVED_SERVICES.map(|name| (name, FaultAction::Freeze))).collect();
    let gap = LONGEST_GAP.min(length / (whole.len() as u32 + 6));
    let mut random = fastrand::Rng::with_seed(seed);
    let mut deck = Vec::new();
    let mut acts = Vec::new();
    let mut at = Duration::ZERO;
    while at + 4 * gap <= length {
        if deck.is_empty() {
            deck = whole.clone();
            random.shuffle(&mut deck);
        }
        let is_up = |name| !acts.iter().any(|(when, of, _)| *of == name && *when >= at);
        if let Some((name, act)) =
            deck.iter().position(|(name, _)| is_up(*name)).map(|found| deck.remove(found))
        {
            // In a long run, one outage in eight outlasts a lease and a connection.
            let outage = gap.mul_f32(if random.u8(..8) == 0 { 3.5 } else { 0.1 + 1.2 * random.f32() });
            acts.extend([
                (at, name, act),
                (
                    at + outage,
                    name,
                    if act == FaultAction::Freeze { FaultAction::Thaw } else { FaultAction::Restart },
                ),
            ]);
        }
        at += gap.mul_f32(0.5 + random.f32() * 0.9);
    }
    acts.sort_by_key(|(at, ..)| *at);
    acts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_gives_one_schedule_which_strikes_everything_and_mends_it() {
        let length = Duration::from_secs(30);
        let acts = draw(length, 1);
        assert!(acts == draw(length, 1) && acts != draw(length, 2) && acts.last().unwrap().0 <= length);
        for name in VICTIMS {
            let own: Vec<_> = acts.iter().filter(|(_, of, _)| *of == name).map(|(.., act)| *act).collect();
            for pair in [
                [FaultAction::Kill, FaultAction::Restart],
                [FaultAction::Freeze, FaultAction::Thaw],
                [FaultAction::Drain, FaultAction::Restart],
            ] {
                assert!(own.chunks(2).any(|found| found == pair), "{name}: {own:?}");
            }
        }
    }
}
