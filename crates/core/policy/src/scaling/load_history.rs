//! What one site's recent past says: where its load is going, and what it has needed lately.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// A rise is a trend once it has lasted through two of these windows. A single jump is not.
const TREND_WINDOW: Duration = Duration::from_secs(15);

#[derive(Debug)]
pub(super) struct LoadHistory {
    used_cores: VecDeque<(Instant, f32)>,
    /// The numbers of workers that were needed lately, oldest first. Each is more than all that came after it.
    needs: VecDeque<(Instant, u32)>,
}

impl LoadHistory {
    /// What an earlier operator planned is taken to have been needed until now.
    pub(super) fn new(now: Instant, planned: u32) -> Self {
        Self { used_cores: VecDeque::new(), needs: [(now, planned)].into() }
    }

    /// The cores by which the load will have risen, `ahead` from now.
    pub(super) fn rise(&mut self, now: Instant, used_cores: Option<f32>, ahead: Duration) -> f32 {
        let Some(used) = used_cores else {
            self.used_cores.clear();
            return 0.0;
        };
        self.used_cores.push_back((now, used));
        while self.used_cores.get(1).is_some_and(|(then, _)| now - *then >= 2 * TREND_WINDOW) {
            self.used_cores.pop_front();
        }
        let before =
            |age| self.used_cores.iter().rfind(|(then, _)| now - *then >= age).map(|(_, used)| *used);
        let (Some(middle), Some(first)) = (before(TREND_WINDOW), before(2 * TREND_WINDOW)) else {
            return 0.0;
        };
        (used - middle).min(middle - first).max(0.0) * ahead.div_duration_f32(TREND_WINDOW)
    }

    pub(super) fn most_needed(&mut self, now: Instant, workers: u32, within: Duration) -> u32 {
        self.needs.retain(|(then, needed)| *needed > workers && now - *then < within);
        self.needs.push_back((now, workers));
        self.needs.front().map_or(workers, |(_, most)| *most)
    }
}
