//! Congestion control by delay, which decides how many bytes may be in flight.
//!
//! Radio links lose packets at random, and a controller that reads loss as congestion starves on
//! them. This one backs off when a queue builds, which shows as a round trip that stays above the
//! path's least, and minds loss only when it is too heavy to be noise.

use std::time::{Duration, Instant};

const INITIAL_BYTES: f64 = 64e3;
/// The first window on a link that is known to be narrow.
const NARROW_BYTES: f64 = 6e3;
const MIN_BYTES: f64 = 2.4e3;
const MAX_BYTES: f64 = 1e6;
/// The standing queue that is tolerated.
const TARGET_QUEUE: Duration = Duration::from_millis(50);
/// A queue longer than this shrinks the window by at least half.
const LONG_QUEUE: Duration = Duration::from_millis(150);
/// An answer that has queued for less than this shows a link that is far from full.
const CLEAR_QUEUE: Duration = Duration::from_millis(5);
const BACK_OFF: f64 = 0.85;
const HEAVY_LOSS: f64 = 0.4;
/// A loss rate means little until this much has been acknowledged or lost.
const LOSS_SAMPLE_BYTES: u64 = 48_000;
const MIN_ROUND: Duration = Duration::from_millis(10);
/// The path's least round trip is forgotten after one to two times this long, since routes change.
const BASE_LIFETIME: Duration = Duration::from_secs(15);

#[derive(Debug, Clone)]
pub struct CongestionWindow {
    bytes: f64,
    doubling: bool,
    round_began: Instant,
    round_least: Option<Duration>,
    round_filled: bool,
    round_delivered: u64,
    /// Whether the last round filled the window.
    was_filled: bool,
    /// The bytes that have been delivered since the last sample of the round trip.
    just_delivered: u64,
    delivered: u64,
    lost: u64,
    /// The least round trip since `base_began`.
    current_base: Duration,
    /// The least round trip in the period before `base_began`.
    previous_base: Duration,
    base_began: Instant,
}

impl CongestionWindow {
    pub fn new(now: Instant) -> Self {
        Self {
            bytes: INITIAL_BYTES,
            doubling: true,
            round_began: now,
            round_least: None,
            round_filled: false,
            round_delivered: 0,
            was_filled: false,
            just_delivered: 0,
            delivered: 0,
            lost: 0,
            current_base: Duration::MAX,
            previous_base: Duration::MAX,
            base_began: now,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes as u64
    }

    pub(crate) fn base(&self) -> Duration {
        self.current_base.min(self.previous_base)
    }

    /// Records that the sender had more to send than the window allowed. Only then does the window grow.
    pub fn on_filled(&mut self) {
        self.round_filled = true;
    }

    /// Restarts from the smallest window, because after a long silence nothing is known of the link.
    pub(crate) fn on_silence(&mut self) {
        self.bytes = MIN_BYTES;
        self.doubling = true;
        self.delivered = 0;
        self.lost = 0;
    }

    pub(crate) fn assume_narrow(&mut self) {
        self.bytes = NARROW_BYTES;
    }

    pub fn on_delivered(&mut self, bytes: u64) {
        self.delivered += bytes;
        self.round_delivered += bytes;
        self.just_delivered += bytes;
    }

    pub fn on_lost(&mut self, bytes: u64) {
        self.lost += bytes;
    }

    /// Takes a round-trip sample, and resizes the window once a round trip.
    pub fn on_round_trip(&mut self, now: Instant, rtt: Duration) {
        self.on_round_trip_with_ack_delay(now, rtt, Duration::ZERO);
    }

    /// Like [`Self::on_round_trip`], but up to `ack_delay` of the sample may have been spent at the other end, and not
    /// in a queue.
    pub fn on_round_trip_with_ack_delay(&mut self, now: Instant, rtt: Duration, ack_delay: Duration) {
        if now.saturating_duration_since(self.base_began) > BASE_LIFETIME {
            self.previous_base = self.current_base;
            self.current_base = Duration::MAX;
            self.base_began = now;
        }
        self.current_base = self.current_base.min(rtt);
        let rtt = rtt.saturating_sub(ack_delay).max(self.base());
        // On a link that takes a whole window with no queue, the start is twice as quick again.
        let just_delivered = std::mem::take(&mut self.just_delivered);
        let is_starting =
            self.doubling && self.bytes >= INITIAL_BYTES && (self.round_filled || self.was_filled);
        if is_starting && rtt < self.base() + CLEAR_QUEUE {
            self.bytes = (self.bytes + 2.0 * just_delivered as f64).min(MAX_BYTES);
        }
        // Using the least sample of a round ignores a queue that one burst builds and that then drains.
        let least = self.round_least.map_or(rtt, |least| least.min(rtt));
        self.round_least = Some(least);
        if now.saturating_duration_since(self.round_began) < least.max(MIN_ROUND) {
            return;
        }

        let queue = least.saturating_sub(self.base());
        let mut heavy_loss = false;
        if self.delivered + self.lost >= LOSS_SAMPLE_BYTES {
            heavy_loss = self.lost as f64 > HEAVY_LOSS * (self.delivered + self.lost) as f64;
            self.delivered = 0;
            self.lost = 0;
        }
        if heavy_loss {
            self.bytes /= 2.0;
            self.doubling = false;
        } else if queue > LONG_QUEUE {
            // Repeated halving would take seconds, so the window drops straight to what has been getting through. If
            // the cause was only a stall, the window doubles back up.
            let rate =
                self.round_delivered as f64 / now.saturating_duration_since(self.round_began).as_secs_f64();
            let fits = 2.0 * rate * (self.base() + TARGET_QUEUE).as_secs_f64();
            let half = self.bytes / 2.0;
            self.bytes = fits.min(half);
            self.doubling = fits < half;
        } else if queue > TARGET_QUEUE {
            let fits = 1.0 - (queue - TARGET_QUEUE).div_duration_f64(least);
            self.bytes *= fits.clamp(0.5, BACK_OFF);
            self.doubling = false;
        } else if self.round_filled {
            let headroom = 1.0 - queue.div_duration_f64(TARGET_QUEUE);
            self.bytes *= 1.0 + headroom * if self.doubling { 1.0 } else { 0.2 };
        }
        self.bytes = self.bytes.clamp(MIN_BYTES, MAX_BYTES);
        self.round_began = now;
        self.round_least = None;
        self.was_filled = std::mem::take(&mut self.round_filled);
        self.round_delivered = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The window after one prompt ack on a path of 300 ms, ten rounds of acks that are `late_ms` late, and a full
    /// round.
    fn after_late_answers(late_ms: u64, ack_delay_ms: u64) -> u64 {
        let began = Instant::now();
        let path = Duration::from_millis(300);
        let ms = Duration::from_millis;
        let mut window = CongestionWindow::new(began);
        window.on_round_trip_with_ack_delay(began + path, path, ms(ack_delay_ms));
        for round in 1..=10 {
            window.on_round_trip_with_ack_delay(
                began + ms(1000 * round),
                path + ms(late_ms),
                ms(ack_delay_ms),
            );
        }
        window.on_filled();
        window.on_round_trip(began + ms(11_000), path);
        window.bytes()
    }

    #[test]
    fn an_answer_that_was_held_back_is_not_taken_for_a_queue() {
        assert_eq!(after_late_answers(55, 55), 2 * INITIAL_BYTES as u64);
        assert!(after_late_answers(55, 0) < INITIAL_BYTES as u64);
        assert!(after_late_answers(120, 55) < INITIAL_BYTES as u64);
    }
}
