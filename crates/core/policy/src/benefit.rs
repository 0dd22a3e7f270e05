//! Whether a worker would make a game faster, and whether it has.

use std::time::Duration;

use crate::{FpsGoal, Frames};

/// A move or a cut is kept only if it makes the frame rate this many times what it was.
pub const MIN_GAIN: f32 = 1.05;
/// A move is tried only if it is expected to gain this much, which is a little more than [`MIN_GAIN`].
const MIN_EXPECTED_GAIN: f32 = 1.06;
/// The cores that a game spends on a worker's stream: for the link, and for each object that is awake.
const STREAM_CORES: f32 = 0.022;
const CORES_PER_STREAMED_OBJECT: f32 = 1.5e-5;
/// The cores that a game spends on the link to a worker that only plans routes.
const PLANNER_CORES: f32 = 0.005;
/// A meter's means are over about this long.
const METER_WINDOW: Duration = Duration::from_secs(1);
/// A longer frame counts for no more than this, so that a hitch does not swamp the means.
const LONGEST_WEIGHT: Duration = Duration::from_millis(250);
/// A move or a cut that has failed is tried again after this long. Each further failure makes it four times as long.
const FIRST_BACKOFF: Duration = Duration::from_secs(120);
const LONGEST_BACKOFF: Duration = Duration::from_secs(1_920);
/// A backoff ends early if the frame rate falls to this share of what it was during the failed trial.
const RETRY_FPS_RATIO: f32 = 0.9;

/// The cores that a game would spend on a group that a worker runs. `awake` is `None` if the worker only plans.
pub fn offloaded_cores(awake: Option<usize>) -> f32 {
    awake.map_or(PLANNER_CORES, |awake| STREAM_CORES + CORES_PER_STREAMED_OBJECT * awake as f32)
}

/// What one frame has spent on a group in the game.
#[derive(Debug, Clone, Copy, Default)]
pub struct FrameUsage {
    /// The CPU time of the work that a worker could take.
    pub movable: Duration,
    /// The share of the frame's simulated time that was stepped. It is under 1 in slow motion.
    pub pace: f32,
    /// All of the SDK's work for the group, by the CPU clock and by the wall clock.
    pub cpu: Duration,
    pub wall: Duration,
}

/// Running means of [`FrameUsage`], each for a second of wall time.
#[derive(Debug, Clone, Copy, Default)]
pub struct CostMeter {
    weight: f32,
    movable: f32,
    pace: f32,
    cpu: f32,
    wall: f32,
}

impl CostMeter {
    pub fn count(&mut self, elapsed: Duration, usage: FrameUsage) {
        if elapsed.is_zero() {
            return;
        }
        let weight = elapsed.min(LONGEST_WEIGHT).div_duration_f32(METER_WINDOW);
        self.weight += (1.0 - self.weight) * weight;
        let share = weight / self.weight;
        let rate = |time: Duration| time.div_duration_f32(elapsed);
        self.movable += (rate(usage.movable) - self.movable) * share;
        self.pace += (usage.pace - self.pace) * share;
        self.cpu += (rate(usage.cpu) - self.cpu) * share;
        self.wall += (rate(usage.wall) - self.wall) * share;
    }

    /// All that the SDK has lately spent on the group.
    pub fn cores(&self) -> f32 {
        self.cpu
    }

    /// What the group costs its game, or `None` if nothing has been measured. `growth` is how many times its present
    /// size the group would be on a worker.
    pub fn cost(&self, offloaded_cores: f32, growth: f32) -> Option<OffloadCost> {
        (self.weight > 0.0).then(|| OffloadCost {
            spent_cores: self.movable * growth,
            needed_cores: self.movable * growth / self.pace.clamp(0.01, 1.0),
            offloaded_cores,
            slowdown: if self.cpu > 0.0 { (self.wall / self.cpu).max(1.0) } else { 1.0 },
        })
    }
}

/// What a group costs its game, in cores.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct OffloadCost {
    /// The cores spent on work that a worker could take.
    pub spent_cores: f32,
    /// The cores that the movable work would need with no slow motion.
    pub needed_cores: f32,
    /// The cores that the stream would take, if a worker ran the group.
    pub offloaded_cores: f32,
    /// The work's wall time over its CPU time. It is above 1 on a device that is throttled or shared.
    pub slowdown: f32,
}

impl OffloadCost {
    /// The share of the game's time that a worker would free. It is negative if the stream costs more than the steps.
    pub(crate) fn saving(&self, frames: &Frames, fps: f32) -> f32 {
        let load = frames.steady();
        // A cost well above the game's CPU time must have been measured by the wall clock.
        let is_wall_time = self.spent_cores > 1.5 * load.cpu_s * load.fps;
        let throttle = if is_wall_time { 1.0 } else { load.busy_s / load.cpu_s.max(1e-9) };
        // With nothing shed, the same work would be spread over fewer, longer frames.
        let share = (self.spent_cores * throttle.max(self.slowdown) * (fps / load.fps).min(1.0)).min(0.95);
        share * (1.0 - self.offloaded_cores / self.needed_cores.max(1e-9))
    }

    pub(crate) fn is_worth_trying(saving: f32) -> bool {
        (1.0 - saving) * MIN_EXPECTED_GAIN <= 1.0
    }
}

/// Whether a game that ran at `before` is better off at `after`.
pub(crate) fn has_gained(fps_goal: FpsGoal, before: f32, after: f32) -> bool {
    after >= MIN_GAIN * before || after >= 0.99 * fps_goal.target_fps
}

/// Keeps what has not helped from being tried again, until there is reason to.
#[derive(Debug, Clone, Copy, Default)]
pub struct Backoff {
    until: Duration,
    period: Duration,
    fps: f32,
}

impl Backoff {
    /// Records a failed trial, during which the game ran at `fps`.
    pub fn fail(&mut self, now: Duration, fps: f32) {
        self.period = (self.period * 4).clamp(FIRST_BACKOFF, LONGEST_BACKOFF);
        self.until = now + self.period;
        self.fps = fps;
    }

    /// Whether a game that now runs at `fps` must still wait.
    pub fn is_active(&self, now: Duration, fps: f32) -> bool {
        now < self.until && fps > RETRY_FPS_RATIO * self.fps
    }
}
