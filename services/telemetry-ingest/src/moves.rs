//! Metrics of the hand-overs and fall-backs that games report.

use fogline_platform::Metrics;
use fogline_protocol::control::{Fallback, Report, Tier};
use prometheus::{Histogram, IntCounter};

const SECONDS: &[f64] = &[0.05, 0.1, 0.15, 0.25, 0.4, 0.6, 1.0, 2.0, 5.0, 15.0];
const TIERS: [Tier; 4] = [Tier::Unspecified, Tier::Cloud, Tier::Edge, Tier::Peer];
const CAUSES: [Fallback; 5] =
    [Fallback::Silence, Fallback::Ended, Fallback::Nonsense, Fallback::Evicted, Fallback::BadLink];

#[derive(Debug)]
pub(crate) struct MoveMetrics {
    groups: [IntCounter; TIERS.len()],
    /// The hand-overs out of the game, across between workers, and back to the game, in that order.
    hand_overs: [Histogram; 3],
    fallbacks: [IntCounter; CAUSES.len()],
}

impl MoveMetrics {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let groups = "Groups in reports, by where they ran. Its rate is the number of such groups";
        let hand_overs = "How long both authorities ran in a hand-over";
        let fallbacks = "Groups that were forced back to their games";
        Self {
            groups: metrics.counters("game_groups_total", groups, "placement", TIERS.map(Tier::name)),
            hand_overs: metrics.histograms(
                "game_hand_over_seconds",
                hand_overs,
                SECONDS,
                ("direction", ["out", "across", "back"]),
            ),
            fallbacks: metrics.counters(
                "game_fallbacks_total",
                fallbacks,
                "cause",
                CAUSES.map(Fallback::name),
            ),
        }
    }

    pub(crate) fn count(&self, report: &Report) {
        for group in &report.groups {
            self.groups[group.tier() as usize].inc();
        }
        for moved in &report.moves {
            if let Some(at) = CAUSES.iter().position(|cause| *cause == moved.fallback()) {
                self.fallbacks[at].inc();
            }
            let direction = match (moved.from(), moved.to()) {
                // These fall-backs involve no hand-over, so there is none to time.
                _ if matches!(moved.fallback(), Fallback::Silence | Fallback::Ended | Fallback::Nonsense) => {
                    continue;
                }
                (Tier::Unspecified, _) => 0,
                (_, Tier::Unspecified) => 2,
                _ => 1,
            };
            self.hand_overs[direction].observe(f64::from(moved.took_ms) / 1e3);
        }
    }
}
