//! Whether a crowd plans enough for a worker that only plans to be a gain.

use std::time::Duration;

const WINDOW: Duration = Duration::from_secs(1);
/// Twice the share of a core that a game spends on the link to such a worker.
const WORTH_CORES: f32 = 0.01;
/// Planning comes in bursts, so a worker is worth keeping for this long after one.
const KEEP_AFTER_BURST: Duration = Duration::from_secs(15);

/// Measures the time that a crowd spends on planning routes.
#[derive(Debug, Default)]
pub struct PlanningMeter {
    /// The length of the window so far, and the time spent on planning in it.
    window: Duration,
    spent: Duration,
    worth_for: Duration,
}

impl PlanningMeter {
    /// Counts a frame, in which planning took `spent`, wherever it ran.
    pub fn count(&mut self, elapsed: Duration, spent: Duration) {
        self.window += elapsed;
        self.spent += spent;
        self.worth_for = self.worth_for.saturating_sub(elapsed);
        if self.window >= WINDOW {
            let window = std::mem::take(&mut self.window);
            let spent = std::mem::take(&mut self.spent);
            if spent > window.mul_f32(WORTH_CORES) {
                self.worth_for = KEEP_AFTER_BURST;
            }
        }
    }

    pub fn is_worth_a_worker(&self) -> bool {
        !self.worth_for.is_zero()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_burst_is_worth_a_worker_and_only_for_a_while() {
        let mut planning = PlanningMeter::default();
        let mut play = |seconds: u32, spent_us| {
            for _ in 0..50 * seconds {
                planning.count(Duration::from_millis(20), Duration::from_micros(spent_us));
            }
            planning.is_worth_a_worker()
        };
        assert_eq!([play(60, 190), play(1, 210), play(14, 0), play(2, 0)], [false, true, true, false]);
    }
}
