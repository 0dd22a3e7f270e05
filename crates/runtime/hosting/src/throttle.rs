//! A hard limit on the CPU that some threads use between them.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// How much idle time may be spent later, so that one long step does not make a lease late.
const CREDIT: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(crate) struct Throttle {
    cores: f32,
    /// The time by which the limit, with no credit, would have allowed all of the work so far.
    paid_until: Mutex<Option<Instant>>,
}

impl Throttle {
    pub(crate) fn new(cores: f32) -> Self {
        Self { cores, paid_until: Mutex::new(None) }
    }

    /// Counts CPU time that the calling thread has used, and sleeps for as long as the limit calls for.
    pub(crate) fn charge(&self, cpu: Duration) {
        std::thread::sleep(self.delay(Instant::now(), cpu));
    }

    fn delay(&self, now: Instant, cpu: Duration) -> Duration {
        let mut paid_until = self.paid_until.lock();
        let until = paid_until.map_or(now, |until| until.max(now)) + cpu.div_f32(self.cores);
        *paid_until = Some(until);
        until.saturating_duration_since(now + CREDIT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_within_the_limit_never_waits_and_the_rest_is_held_to_it() {
        let share = |step_ms: u64| {
            let throttle = Throttle::new(0.25);
            let start = Instant::now();
            let step = Duration::from_millis(step_ms);
            let end = (0..10_000).fold(start, |now, _| {
                now + (step + throttle.delay(now + step, step)).max(Duration::from_millis(16))
            });
            (1e3 * (step * 10_000).div_duration_f32(end - start)).round() / 1e3
        };
        assert_eq!([share(2), share(10), share(100)], [0.125, 0.25, 0.25]);
    }
}
