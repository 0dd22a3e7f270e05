//! Estimates a stream's time scale from when its ticks arrive. A watcher needs this, since only the owner knows it.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// The rate is measured over this long. A longer window is steadier, but slower to see a change.
const WINDOW: Duration = Duration::from_millis(600);
/// Arrivals that span less than this say more of the link's jitter than of the rate.
const MIN_SPAN: Duration = Duration::from_millis(150);
/// A gap that is longer than the window, and this many times the usual one, is a pause or an outage.
const PAUSE_GAPS: u32 = 4;

/// When each recent new tick arrived.
#[derive(Debug, Default)]
pub(crate) struct Arrivals {
    recent: VecDeque<(Instant, u64)>,
}

impl Arrivals {
    /// Records a packet's tick, if it is the newest so far.
    pub(crate) fn record(&mut self, at: Instant, tick: u64) {
        if let Some(&(last_at, last_tick)) = self.recent.back() {
            if tick <= last_tick {
                return;
            }
            let gap = at.saturating_duration_since(last_at);
            if self.usual_gap().is_some_and(|usual| gap > WINDOW.max(PAUSE_GAPS * usual)) {
                self.recent.clear();
            }
        }
        self.recent.push_back((at, tick));
        // The last arrival from before the window is kept, so that even a very slow stream has two.
        while self.recent.get(1).is_some_and(|(then, _)| *then + WINDOW <= at) {
            self.recent.pop_front();
        }
    }

    pub(crate) fn last(&self) -> Option<Instant> {
        self.recent.back().map(|(at, _)| *at)
    }

    /// The wall time and the ticks from the first arrival to the last, if there are two.
    fn span(&self) -> Option<(Duration, u64)> {
        let (first_at, first_tick) = self.recent.front()?;
        let (last_at, last_tick) = self.recent.back().filter(|_| self.recent.len() > 1)?;
        Some((last_at.saturating_duration_since(*first_at), last_tick - first_tick))
    }

    pub(crate) fn usual_gap(&self) -> Option<Duration> {
        self.span().map(|(time, _)| time / (self.recent.len() as u32 - 1))
    }

    /// The measured rate. `None` until the arrivals span [`MIN_SPAN`].
    pub(crate) fn ticks_per_second(&self) -> Option<f64> {
        let (time, ticks) = self.span().filter(|(time, _)| *time >= MIN_SPAN)?;
        Some(ticks as f64 / time.as_secs_f64())
    }
}
