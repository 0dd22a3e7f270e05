//! The last few seconds of a game's frames.

use std::{collections::VecDeque, time::Duration};

const WINDOW: Duration = Duration::from_secs(3);
/// A game needs help when its mean is under this share of its target.
const STRUGGLING: f32 = 0.9;
const CRAWLING_FPS: f32 = 24.0;
/// A longer frame is a game that was suspended, not one that is slow.
const SUSPENDED: Duration = Duration::from_secs(5);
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
}

impl Load {
    pub fn is_struggling(&self, target_fps: f32) -> bool {
        self.fps < STRUGGLING * target_fps
    }
}

#[derive(Debug, Default)]
pub struct Frames {
    samples: VecDeque<FrameSample>,
    span: Duration,
    now: Duration,
    changed: Duration,
}

impl Frames {
    pub fn push(&mut self, sample: FrameSample) {
        if sample.elapsed > SUSPENDED {
            self.now += SUSPENDED;
            (self.samples, self.span, self.changed) = (VecDeque::new(), Duration::ZERO, self.now);
            return;
        }
        self.now += sample.elapsed;
        self.span += sample.elapsed;
        self.samples.push_back(sample);
        while let Some(oldest) = self.samples.front()
            && (self.span - oldest.elapsed >= WINDOW || self.samples.len() > MAX_FRAMES)
        {
            self.span -= oldest.elapsed;
            self.samples.pop_front();
        }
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
    pub fn settled(&self) -> Option<Load> {
        (self.now - self.changed >= WINDOW).then(|| self.over(WINDOW))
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
        for sample in self.samples.iter().rev() {
            if elapsed >= span {
                break;
            }
            (count, elapsed) = (count + 1.0, elapsed + sample.elapsed);
            (busy_s, cpu_s) = (busy_s + sample.busy.as_secs_f32(), cpu_s + sample.cpu.as_secs_f32());
        }
        if elapsed.is_zero() {
            return Load::default();
        }
        Load { fps: count / elapsed.as_secs_f32(), busy_s: busy_s / count, cpu_s: cpu_s / count }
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
        assert_eq!(frames.settled(), None);
        run(&mut frames, 1, 100);
        assert_eq!(frames.settled().unwrap().fps, 40.0);
        assert_eq!(frames.last_second().fps, 10.0);
    }

    #[test]
    fn struggling_starts_under_nine_tenths_of_the_target() {
        let at = |fps| Load { fps, ..Load::default() }.is_struggling(60.0);
        assert_eq!((at(53.9), at(54.1)), (true, false));
    }

    #[test]
    fn a_suspended_game_is_not_a_slow_one() {
        let mut frames = Frames::default();
        run(&mut frames, 400, 10);
        run(&mut frames, 1, 60_000);
        assert_eq!(frames.settled(), None);
        run(&mut frames, 300, 10);
        assert_eq!(frames.settled().unwrap().fps, 100.0);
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
