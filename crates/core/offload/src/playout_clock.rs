//! The playout clock, which turns frame times into the simulated time that a viewer shows. That time never leaps,
//! unless it has fallen far behind its stream.
//!
//! An owner sets the pace, and its worker runs ahead of it. Any other viewer follows its stream, at the distance of a
//! jitter buffer.

use std::time::Duration;

use fogline_replication::ChannelStats;

use crate::JitterBuffer;

/// A frame may always show this much simulated time, at the usual rate.
const STRIDE_SECONDS: f64 = 1.0 / 30.0;
/// A frame may show more than [`STRIDE_SECONDS`] only up to this many times what the last frame showed.
const STRIDE_GROWTH: f64 = 1.25;
/// Time that was held back is made up at this share of the rate.
const SLEW: f64 = 0.1;
/// Time that was held back is dropped beyond this much.
const MAX_OWED_SECONDS: f64 = 0.25;

/// A follower keeps this many of its stream's usual gaps behind it, besides its jitter buffer.
const BUFFER_GAPS: f64 = 1.75;
/// The share of its distance from its target time that a follower makes up in a second.
const FOLLOWING_GAIN: f64 = 2.0;
/// The most by which catching up changes a follower's speed, as a share of that speed.
const MAX_SPEED_CHANGE: f64 = 0.25;
/// A longer wait for the stream is a pause or an outage, which no buffer should try to cover.
const LONGEST_BUFFERED_WAIT: Duration = Duration::from_millis(250);

/// How far the stream that a viewer follows has got.
#[derive(Debug, Clone, Copy)]
pub struct StreamProgress {
    pub tick_hz: u32,
    /// The time scale that the stream runs at, if that is known.
    pub rate: Option<f32>,
    pub newest_tick: u64,
    /// How long ago the newest tick came.
    pub age: Duration,
    /// The usual time from one new tick to the next.
    pub gap: Duration,
    pub link: ChannelStats,
}

/// The time, in ticks, that a follower should show next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Playout {
    Smooth(f64),
    /// The viewer was too far from its stream to slew there.
    Leap(f64),
}

/// Decides how far the time on screen advances in each frame. Every figure is in ticks, unless it says otherwise.
#[derive(Debug)]
pub(crate) struct PlayoutClock {
    tick_hz: f64,
    /// The time scale: simulated seconds for each wall second.
    pub(crate) rate: f32,
    /// Time that was held back, and is yet to be made up.
    owed: f64,
    last_stride: f64,
    /// The length of all frames so far, in seconds at the rate that each had.
    pub(crate) played: f64,
    /// The length of the last frame, in seconds at its rate.
    pub(crate) last_frame: f64,
    /// What the viewer has learned of its link. An owner hands it on to each new lease.
    pub(crate) jitter_buffer: JitterBuffer,
    /// The newest tick of the stream that is followed, and how long the screen has stood at it.
    followed_tick: u64,
    waited: Duration,
}

impl PlayoutClock {
    pub(crate) fn new(tick_hz: u32) -> Self {
        Self {
            tick_hz: tick_hz.into(),
            rate: 1.0,
            owed: 0.0,
            last_stride: 0.0,
            played: 0.0,
            last_frame: 0.0,
            jitter_buffer: JitterBuffer::default(),
            followed_tick: 0,
            waited: Duration::ZERO,
        }
    }

    /// Advances a viewer that does not set the pace, from `time`, by a frame. It leaps only if it is more than
    /// `max_distance` of wall time from where it should be.
    pub(crate) fn follow(
        &mut self,
        time: f64,
        elapsed: Duration,
        stream: StreamProgress,
        max_distance: Duration,
    ) -> Playout {
        self.rate = stream.rate.unwrap_or(self.rate);
        self.adapt_buffer(elapsed, stream.newest_tick);
        let ticks_per_second = self.ticks_per_second();
        let newest = stream.newest_tick as f64;
        let arriving = newest + stream.age.min(stream.gap).as_secs_f64() * ticks_per_second;
        let delay = self.jitter_buffer.length(&stream.link) + stream.gap.mul_f64(BUFFER_GAPS);
        let target = arriving - delay.as_secs_f64() * ticks_per_second;
        let seconds_behind = (target - time) / ticks_per_second;
        let stride = self.stride(elapsed);
        // The distance from the stream says what is owed, so the clock keeps no account of its own.
        self.clear_owed();
        if seconds_behind.abs() > max_distance.as_secs_f64() && (seconds_behind > 0.0 || time > newest) {
            return Playout::Leap(target.max(0.0));
        }
        let speed = 1.0 + (FOLLOWING_GAIN * seconds_behind).clamp(-MAX_SPEED_CHANGE, MAX_SPEED_CHANGE);
        let wanted = time + stride * speed;
        let shown = wanted.min(newest).max(time);
        self.waited += Duration::try_from_secs_f64((wanted - shown) / ticks_per_second).unwrap_or_default();
        Playout::Smooth(shown)
    }

    /// Lengthens the jitter buffer by a wait that has just ended, and lets it shrink with time.
    fn adapt_buffer(&mut self, elapsed: Duration, newest_tick: u64) {
        self.jitter_buffer.count_frame(elapsed, Duration::ZERO);
        if std::mem::replace(&mut self.followed_tick, newest_tick) != newest_tick {
            let waited = std::mem::take(&mut self.waited);
            if waited <= LONGEST_BUFFERED_WAIT {
                self.jitter_buffer.count_frame(Duration::ZERO, waited);
                self.jitter_buffer.on_progress();
            }
        }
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

    /// Records that the frame advanced by `short` ticks less than its stride.
    pub(crate) fn fell_short(&mut self, short: f64) {
        self.last_stride -= short;
        self.owe(short);
    }

    fn owe(&mut self, ticks: f64) {
        self.owed = (self.owed + ticks).clamp(0.0, MAX_OWED_SECONDS * self.ticks_per_second());
    }

    /// Drops the time that was held back. An owner does so when its authority cannot keep up.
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
