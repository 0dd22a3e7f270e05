//! The last few seconds of a game's frames.

use std::{collections::VecDeque, time::Duration};

use fogline_protocol::control::Report;

const WINDOW: Duration = Duration::from_secs(3);
const CRAWLING_FPS: f32 = 24.0;
/// A longer frame is a game that was suspended, not one that is slow.
pub const SUSPENDED: Duration = Duration::from_secs(5);
/// Bounds the window of a game that reports frames of no length.
const MAX_FRAMES: usize = 20_000;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct FrameSample {
    pub elapsed: Duration,
    /// The part of it that was not spent waiting for the frame cap.
    pub busy: Duration,
    /// The CPU time of the game's thread.
    pub cpu: Duration,
}

/// Means over some frames.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Load {
    pub fps: f32,
    pub busy_s: f32,
    pub cpu_s: f32,
    pub longest: Duration,
}

/// The frame rate that a game wants, and the one under which it needs help.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Aim {
    pub target_fps: f32,
    pub min_fps: f32,
}

impl Aim {
    pub fn new(target_fps: f32, min_fps: Option<f32>) -> Self {
        Self { target_fps, min_fps: min_fps.unwrap_or(target_fps * 9.0 / 10.0) }
    }

    pub fn of(report: &Report) -> Self {
        Self::new(report.target_fps, report.min_fps)
    }

    pub fn is_missed(&self, fps: f32) -> bool {
        fps < self.min_fps
    }
}

#[derive(Debug, Default)]
pub struct Frames {
    /// Each with the number of frames that it stands for.
    samples: VecDeque<(FrameSample, f32)>,
    span: Duration,
    count: f64,
    now: Duration,
    changed: Duration,
}

impl Frames {
    pub fn push(&mut self, sample: FrameSample) {
        self.push_many(sample, 1.0);
    }

    /// Counts a stretch of time that held `count` frames.
    pub fn push_many(&mut self, sample: FrameSample, count: f32) {
        if sample.elapsed > SUSPENDED {
            self.now += SUSPENDED;
            return self.forget();
        }
        self.now += sample.elapsed;
        (self.span, self.count) = (self.span + sample.elapsed, self.count + f64::from(count));
        self.samples.push_back((sample, count));
        while let Some((oldest, count)) = self.samples.front()
            && (self.span - oldest.elapsed >= WINDOW || self.samples.len() > MAX_FRAMES)
        {
            (self.span, self.count) = (self.span - oldest.elapsed, self.count - f64::from(*count));
            self.samples.pop_front();
        }
    }

    /// The game has been away, so its last frames say nothing of its next.
    pub fn forget(&mut self) {
        *self = Self { now: self.now, changed: self.now, ..Self::default() };
    }

    /// The game's own clock: the sum of its frames.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// A group has moved, so earlier frames say nothing of what is needed next.
    pub fn mark_change(&mut self) {
        self.changed = self.now;
    }

    /// The 3 s mean, once 3 s have passed since the start and since the last change.
    pub fn settled_fps(&self) -> Option<f32> {
        (self.now - self.changed >= WINDOW).then(|| self.fps())
    }

    /// The mean of the last 3 s, or of what there is.
    pub fn fps(&self) -> f32 {
        if self.span.is_zero() { 0.0 } else { (self.count / self.span.as_secs_f64()) as f32 }
    }

    /// How many times its CPU time the game's work seems to take. A game that waits for its GPU looks the
    /// same as a throttled one, so this is believed only at a crawl, when physics is slowed down anyway.
    pub fn slowdown(&self) -> f32 {
        let mut loads = [self.last_second(), self.over(Duration::from_nanos(1))].into_iter();
        let crawl = loads.find(|load| load.fps < CRAWLING_FPS && load.cpu_s > 0.0);
        crawl.map_or(1.0, |load| (load.busy_s / load.cpu_s).clamp(1.0, 100.0))
    }

    pub fn last_second(&self) -> Load {
        self.over(Duration::from_secs(1))
    }

    fn over(&self, span: Duration) -> Load {
        let (mut count, mut elapsed, mut busy_s, mut cpu_s) = (0.0, Duration::ZERO, 0.0, 0.0);
        let mut longest = Duration::ZERO;
        for (sample, frames) in self.samples.iter().rev() {
            if elapsed >= span {
                break;
            }
            (count, elapsed, longest) =
                (count + frames, elapsed + sample.elapsed, longest.max(sample.elapsed));
            (busy_s, cpu_s) = (busy_s + sample.busy.as_secs_f32(), cpu_s + sample.cpu.as_secs_f32());
        }
        if elapsed.is_zero() {
            return Load::default();
        }
        Load { fps: count / elapsed.as_secs_f32(), busy_s: busy_s / count, cpu_s: cpu_s / count, longest }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(frames: &mut Frames, count: usize, ms: u64) {
        let sample = FrameSample { elapsed: Duration::from_millis(ms), ..FrameSample::default() };
        (0..count).for_each(|_| frames.push(sample));
    }

    #[test]
    fn the_mean_is_frames_over_time_and_needs_three_seconds() {
        let mut frames = Frames::default();
        run(&mut frames, 100, 10);
        run(&mut frames, 19, 100);
        assert_eq!(frames.settled_fps(), None);
        run(&mut frames, 1, 100);
        assert_eq!(frames.settled_fps().unwrap(), 40.0);
        assert_eq!(frames.last_second().fps, 10.0);
    }

    #[test]
    fn struggling_starts_under_nine_tenths_of_the_target() {
        let at = |fps| Aim::new(60.0, None).is_missed(fps);
        assert_eq!((at(53.9), at(54.0)), (true, false));
    }

    #[test]
    fn a_suspended_game_is_not_a_slow_one() {
        let mut frames = Frames::default();
        run(&mut frames, 400, 10);
        run(&mut frames, 1, 60_000);
        assert_eq!(frames.settled_fps(), None);
        run(&mut frames, 300, 10);
        assert_eq!(frames.settled_fps().unwrap(), 100.0);
    }

    #[test]
    fn a_throttle_is_believed_from_the_first_crawling_frame_and_not_before() {
        let frame = |millis| {
            let elapsed = Duration::from_millis(millis);
            FrameSample { elapsed, busy: elapsed, cpu: elapsed / 4 }
        };
        let mut frames = Frames::default();
        (0..100).for_each(|_| frames.push(frame(32)));
        assert_eq!(frames.slowdown(), 1.0);
        frames.push(frame(80));
        assert!((frames.slowdown() - 4.0).abs() < 1e-3);
    }
}
