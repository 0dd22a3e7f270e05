//! A link's round trip, told apart from the queues and stalls that come and go on it.

use std::time::{Duration, Instant};

const SPAN: Duration = Duration::from_secs(1);
/// A sample that is this far under the mean says that a queue has drained, so the mean does not creep down after it.
const DRAINED: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, Copy)]
pub(crate) struct RoundTrips {
    pub(crate) mean: Duration,
    pub(crate) jitter: Duration,
    /// The least in each of the last spans that had any, newest first. So an outage ages none of them.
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
            (self.lows[0], self.span_began) = (sample, now);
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
    fn the_least_ignores_a_stall_and_follows_a_new_route_and_the_mean_falls_with_a_queue() {
        let (start, ms) = (Instant::now(), Duration::from_millis);
        let mut trips = RoundTrips::new(start, ms(50));
        let mut hear = |times: std::ops::Range<u64>, rtt: &dyn Fn(u64) -> u64| {
            times.step_by(40).for_each(|at| trips.add(start + ms(at), ms(rtt(at))));
            [trips.least(), trips.mean].map(|time| time.as_millis())
        };
        assert_eq!(hear(0..1_000, &|_| 50), [50, 50]);
        let [least, mean] = hear(9_000..10_000, &|_| 4_000);
        assert!(least == 50 && mean > 3_000);
        assert_eq!(hear(10_000..10_001, &|_| 50), [50, 225]);
        assert_eq!(hear(10_040..15_000, &|_| 400)[0], 400);
    }
}
