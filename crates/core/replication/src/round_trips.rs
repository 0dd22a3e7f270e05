//! Estimates a link's round trip, and separates it from the queues and stalls that come and go.

use std::time::{Duration, Instant};

const SPAN: Duration = Duration::from_secs(1);
/// A sample this far under the mean shows that a queue has drained, so the mean drops at once instead of creeping down.
const DRAINED: Duration = Duration::from_millis(200);

/// A sample of the round trip, from an answer that was read after `seen` and may have waited for up to `uncertainty`.
///
/// It is the `expected` one if that is possible. Otherwise the nearest possible one would understate the jitter, since
/// it is the least surprise that fits, so the sample goes as far again.
pub fn likely_round_trip(seen: Duration, uncertainty: Duration, expected: Duration) -> Duration {
    let least = seen.saturating_sub(uncertainty);
    (2 * expected.clamp(least, seen)).saturating_sub(expected).clamp(least, seen)
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct RoundTrips {
    pub(crate) mean: Duration,
    pub(crate) jitter: Duration,
    /// The least round trip in each of the last spans that had a sample, newest first. An outage ages none of them.
    lows: [Duration; 4],
    span_began: Instant,
}

impl RoundTrips {
    pub(crate) fn new(now: Instant, first: Duration) -> Self {
        Self { mean: first, jitter: Duration::ZERO, lows: [first; _], span_began: now }
    }

    pub(crate) fn add(&mut self, now: Instant, sample: Duration) {
        self.mean = self.mean.min(sample + DRAINED);
        self.jitter = (self.jitter * 3 + self.mean.abs_diff(sample)) / 4;
        self.mean = (self.mean * 7 + sample) / 8;
        if now >= self.span_began + SPAN {
            self.lows.rotate_right(1);
            self.lows[0] = sample;
            self.span_began = now;
        }
        self.lows[0] = self.lows[0].min(sample);
    }

    pub(crate) fn least(&self) -> Duration {
        self.lows.into_iter().fold(Duration::MAX, Duration::min)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_that_wait_for_a_frame_add_nothing_to_the_round_trip_and_hide_no_change() {
        let ms = Duration::from_millis;
        let start = Instant::now();
        let mut trips = RoundTrips::new(start, ms(50));
        for real in [50, 90, 20] {
            for sample in 0..200 {
                trips.add(start, likely_round_trip(ms(real + sample * 7 % 17), ms(16), trips.mean));
            }
            assert!(trips.mean.abs_diff(ms(real)) < ms(1) && trips.jitter < ms(1), "{trips:?}");
        }
        assert_eq!(likely_round_trip(ms(70), Duration::ZERO, ms(50)), ms(70));
    }

    #[test]
    fn the_least_ignores_a_stall_and_follows_a_new_route_and_the_mean_falls_with_a_queue() {
        let start = Instant::now();
        let ms = Duration::from_millis;
        let mut trips = RoundTrips::new(start, ms(50));
        let mut measure = |times: std::ops::Range<u64>, rtt: &dyn Fn(u64) -> u64| {
            for at in times.step_by(40) {
                trips.add(start + ms(at), ms(rtt(at)));
            }
            [trips.least(), trips.mean].map(|time| time.as_millis())
        };
        assert_eq!(measure(0..1_000, &|_| 50), [50, 50]);
        let [least, mean] = measure(9_000..10_000, &|_| 4_000);
        assert!(least == 50 && mean > 3_000);
        assert_eq!(measure(10_000..10_001, &|_| 50), [50, 225]);
        assert_eq!(measure(10_040..15_000, &|_| 400)[0], 400);
    }
}
