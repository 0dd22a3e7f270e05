//! The last few seconds of a game's frames.

use std::{collections::VecDeque, time::Duration};

use fogline_protocol::control::{Report, Strategy};

/// A frame rate is judged by its mean over this long.
pub const WINDOW: Duration = Duration::from_secs(3);
const CRAWLING_FPS: f32 = 24.0;
/// A longer frame is a game that was suspended, not one that is slow.
pub const SUSPENDED: Duration = Duration::from_secs(5);
/// Bounds the window of a game that reports frames of no length.
const MAX_FRAMES: usize = 20_000;
/// Frames are also summed in slices of at least this long. A hitch fills one slice, however long it is.
const SLICE: Duration = Duration::from_millis(250);
/// Slowness has lasted if it is in this many of the recent slices, or else in each of three windows in a row.
const SUSTAINED_SLICES: usize = 6;
const RECENT_SLICES: usize = 8;
const SLICES_IN_WINDOW: usize = 12;
/// A slice is usual if its frame rate is within this share of the median.
const USUAL_SPREAD: f32 = 0.2;
/// Frame caps that a game may have without saying so, besides a half and a third of its target.
const COMMON_CAPS: [f32; 9] = [20.0, 24.0, 30.0, 40.0, 45.0, 50.0, 60.0, 90.0, 120.0];

/// The times of one frame, or the sums for several.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct FrameSample {
    pub elapsed: Duration,
    /// The part of `elapsed` that was not spent waiting for the frame cap.
    pub busy: Duration,
    /// The CPU time of the game's thread.
    pub cpu: Duration,
}

impl std::ops::Add for FrameSample {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            elapsed: self.elapsed + other.elapsed,
            busy: self.busy + other.busy,
            cpu: self.cpu + other.cpu,
        }
    }
}

/// Means over some frames.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct FrameStats {
    pub fps: f32,
    pub busy_s: f32,
    pub cpu_s: f32,
    pub longest: Duration,
}

/// The frame rate that a game wants, and the one under which it needs help.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FpsGoal {
    pub target_fps: f32,
    pub min_fps: f32,
}

impl FpsGoal {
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

/// The sums of some frames in a row.
#[derive(Debug, Clone, Copy, Default)]
struct Slice {
    sum: FrameSample,
    count: f32,
    longest: Duration,
    /// The most that one frame worked, by its busy time or its CPU time.
    busiest: Duration,
}

impl Slice {
    fn merged(self, other: Self) -> Self {
        Self {
            sum: self.sum + other.sum,
            count: self.count + other.count,
            longest: self.longest.max(other.longest),
            busiest: self.busiest.max(other.busiest),
        }
    }

    fn load(self) -> FrameStats {
        if self.sum.elapsed.is_zero() || self.count == 0.0 {
            return FrameStats::default();
        }
        let each = |time: Duration| time.as_secs_f32() / self.count;
        let FrameSample { elapsed, busy, cpu } = self.sum;
        FrameStats {
            fps: self.count / elapsed.as_secs_f32(),
            busy_s: each(busy),
            cpu_s: each(cpu),
            longest: self.longest,
        }
    }
}

impl From<(FrameSample, f32)> for Slice {
    fn from((sum, count): (FrameSample, f32)) -> Self {
        Self { sum, count, longest: sum.elapsed, busiest: sum.busy.max(sum.cpu) }
    }
}

/// A game's recent frames, from which its frame rate is judged.
#[derive(Debug, Default)]
pub struct Frames {
    /// Whether the game gives its busy time. If not, that is only its thread's CPU time.
    pub is_busy_known: bool,
    /// The finished slices since the last change, newest first.
    slices: VecDeque<Slice>,
    /// The slice that is still filling.
    open_slice: Slice,
    /// The samples of the last [`WINDOW`], each with the number of frames that it stands for.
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
        self.span += sample.elapsed;
        self.count += f64::from(count);
        self.samples.push_back((sample, count));
        self.open_slice = self.open_slice.merged((sample, count).into());
        if self.open_slice.sum.elapsed >= SLICE {
            self.slices.push_front(std::mem::take(&mut self.open_slice));
            self.slices.truncate(3 * SLICES_IN_WINDOW);
        }
        while let Some((oldest, count)) = self.samples.front()
            && (self.span - oldest.elapsed >= WINDOW || self.samples.len() > MAX_FRAMES)
        {
            self.span -= oldest.elapsed;
            self.count -= f64::from(*count);
            self.samples.pop_front();
        }
    }

    /// Drops all frames, for a game that has been away, whose last frames say nothing of its next.
    pub fn forget(&mut self) {
        *self =
            Self { now: self.now, changed: self.now, is_busy_known: self.is_busy_known, ..Self::default() };
    }

    /// The game's own clock: the sum of its frames.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// Records that a group has moved, so that earlier frames do not decide what is needed next.
    pub fn mark_change(&mut self) {
        self.changed = self.now;
        self.open_slice = Slice::default();
        self.slices.clear();
    }

    /// Whether the game is under its goal, or `None` until that is known. `cloud-first` goes by the 3 s mean alone, and
    /// `qoe` also waits to see that the slowness is more than a hitch.
    pub fn is_slow(&self, strategy: Strategy, fps_goal: FpsGoal) -> Option<bool> {
        let is_missed = fps_goal.is_missed(self.settled_fps()?);
        if !is_missed || strategy == Strategy::CloudFirst {
            return Some(is_missed);
        }
        let is_slow = |slice: Slice| fps_goal.is_missed(slice.load().fps);
        let window =
            |index: usize| self.slices.iter().skip(index * SLICES_IN_WINDOW).take(SLICES_IN_WINDOW).copied();
        let is_steady = self.recent().filter(|slice| is_slow(*slice)).count() >= SUSTAINED_SLICES;
        let keeps_recurring = (0..3).all(|index| window(index).reduce(Slice::merged).is_some_and(is_slow));
        (is_steady || keeps_recurring).then_some(true)
    }

    fn recent(&self) -> impl Iterator<Item = Slice> {
        self.slices.iter().take(RECENT_SLICES).copied()
    }

    /// The means of the last 3 s, without the slices that are much slower or faster than most, such as a hitch's.
    pub fn steady(&self) -> FrameStats {
        let slices = self.slices.iter().take(SLICES_IN_WINDOW).copied();
        let mut rates: Vec<_> = slices.clone().map(|slice| slice.load().fps).collect();
        rates.sort_by(f32::total_cmp);
        let Some(median) = rates.get(rates.len() / 2) else { return self.last_second() };
        let usual = slices.filter(|slice| (slice.load().fps / median - 1.0).abs() < USUAL_SPREAD);
        usual.reduce(Slice::merged).unwrap_or_default().load()
    }

    /// The frame rate to judge a move or a cut by. Hitches count only if they are all that is wrong.
    pub fn typical_fps(&self, fps_goal: FpsGoal) -> f32 {
        let steady = self.steady().fps;
        let all = self.slices.iter().copied().reduce(Slice::merged).filter(|_| !fps_goal.is_missed(steady));
        all.map_or(steady, |all| all.load().fps.min(steady))
    }

    /// Whether the game is under its goal though its work would fit, so that it must be waiting for a frame cap.
    pub fn is_capped(&self, fps_goal: FpsGoal) -> bool {
        let fps = self.steady().fps;
        // A game that gives no busy time may be waiting for anything. Only even frames at a usual rate show a cap.
        let mut caps = COMMON_CAPS.into_iter().chain([fps_goal.target_fps / 2.0, fps_goal.target_fps / 3.0]);
        let is_usual = caps.any(|cap| (fps / cap - 1.0).abs() < 0.015);
        let is_idle = |slice: &Slice| {
            let is_even = slice.longest.as_secs_f32() * fps < 1.25;
            slice.busiest.as_secs_f32() * fps_goal.target_fps < 1.0
                && (self.is_busy_known || is_usual && is_even)
        };
        fps_goal.is_missed(fps) && 2 * self.recent().filter(is_idle).count() > RECENT_SLICES
    }

    /// The 3 s mean, once 3 s have passed since the start and since the last change.
    pub fn settled_fps(&self) -> Option<f32> {
        (self.now - self.changed >= WINDOW).then(|| self.fps())
    }

    /// The mean frame rate of the last 3 s, or of the frames so far.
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

    /// The times of the last frame.
    pub(crate) fn last(&self) -> Option<FrameSample> {
        self.samples.back().map(|(sample, _)| *sample)
    }

    pub fn last_second(&self) -> FrameStats {
        self.over(Duration::from_secs(1))
    }

    fn over(&self, span: Duration) -> FrameStats {
        let mut sum = Slice::default();
        for frames in self.samples.iter().rev() {
            if sum.sum.elapsed >= span {
                break;
            }
            sum = sum.merged((*frames).into());
        }
        sum.load()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(frames: &mut Frames, count: usize, ms: u64) {
        let sample = FrameSample { elapsed: Duration::from_millis(ms), ..FrameSample::default() };
        for _ in 0..count {
            frames.push(sample);
        }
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
        let at = |fps| FpsGoal::new(60.0, None).is_missed(fps);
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
        for _ in 0..100 {
            frames.push(frame(32));
        }
        assert_eq!(frames.slowdown(), 1.0);
        frames.push(frame(80));
        assert!((frames.slowdown() - 4.0).abs() < 1e-3);
    }
}
