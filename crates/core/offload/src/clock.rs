//! Turns frame times into simulated time that never leaps.

use std::time::Duration;

/// A frame may always show this much simulated time, at the usual rate.
const STRIDE_SECONDS: f64 = 1.0 / 30.0;
/// Beyond that, a frame may show this many times what the last one did.
const STRIDE_GROWTH: f64 = 1.25;
/// Time that was held back is made up at this share of the rate.
const SLEW: f64 = 0.1;
/// More than this is dropped.
const MAX_OWED_SECONDS: f64 = 0.25;

/// Every figure is in ticks, unless it says otherwise.
#[derive(Debug)]
pub(crate) struct PlayoutClock {
    tick_hz: f64,
    /// Simulated seconds for each wall second.
    pub(crate) rate: f32,
    owed: f64,
    last_stride: f64,
    /// All of the frames so far, and the last one, in seconds at the rate that each had.
    pub(crate) played: f64,
    pub(crate) last_frame: f64,
}

impl PlayoutClock {
    pub(crate) fn new(tick_hz: u32) -> Self {
        Self { tick_hz: tick_hz.into(), rate: 1.0, owed: 0.0, last_stride: 0.0, played: 0.0, last_frame: 0.0 }
    }

    pub(crate) fn ticks_per_second(&self) -> f64 {
        self.tick_hz * f64::from(self.rate)
    }

    /// How far the next frame should go, `elapsed` after the last.
    pub(crate) fn stride(&mut self, elapsed: Duration) -> f64 {
        let due = elapsed.as_secs_f64() * self.ticks_per_second();
        self.last_frame = due / self.tick_hz;
        self.played += self.last_frame;
        let limit = (STRIDE_SECONDS * self.ticks_per_second()).max(STRIDE_GROWTH * self.last_stride);
        let stride = (due + self.owed.min(SLEW * due)).min(limit);
        self.last_stride = stride;
        self.owe(due - stride);
        stride
    }

    /// The frame went `short` less far than its stride.
    pub(crate) fn fell_short(&mut self, short: f64) {
        self.last_stride -= short;
        self.owe(short);
    }

    fn owe(&mut self, ticks: f64) {
        self.owed = (self.owed + ticks).clamp(0.0, MAX_OWED_SECONDS * self.ticks_per_second());
    }

    /// The authority cannot keep up, so making up time would only slow it further.
    pub(crate) fn clear_owed(&mut self) {
        self.owed = 0.0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FRAME: Duration = Duration::from_micros(16_667);

    #[test]
    fn a_hitch_is_made_up_without_a_leap() {
        let mut clock = PlayoutClock::new(60);
        let frames = [FRAME, Duration::from_millis(200)].into_iter().chain([FRAME; 200]);
        let (wall, strides): (Vec<_>, Vec<_>) = frames.map(|frame| (frame, clock.stride(frame))).unzip();
        assert!(strides.iter().all(|stride| *stride <= 2.0));
        let behind = wall.iter().sum::<Duration>().as_secs_f64() * 60.0 - strides.iter().sum::<f64>();
        assert!(behind.abs() < 1e-6, "{behind}");
    }

    #[test]
    fn a_game_at_ten_frames_a_second_runs_in_real_time() {
        let mut clock = PlayoutClock::new(60);
        let last = (0..100).map(|_| clock.stride(Duration::from_millis(100))).last().unwrap();
        assert!((last - 6.0).abs() < 1e-6, "{last}");
    }

    #[test]
    fn a_suspended_game_drops_the_time() {
        let mut clock = PlayoutClock::new(60);
        let total =
            clock.stride(Duration::from_secs(3_600)) + (0..600).map(|_| clock.stride(FRAME)).sum::<f64>();
        assert!((600.0..618.0).contains(&total), "{total}");
    }
}
