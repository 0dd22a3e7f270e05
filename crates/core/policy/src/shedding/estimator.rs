//! How much of a frame a game would need at its target rate, and how much of that is each group's.

use std::time::Duration;

use fogline_protocol::{GroupKind, control::Strategy};

use super::ShedInputs;
use crate::{FrameSample, choice::weight};

/// Each load sample covers at least this long.
const SPAN: Duration = Duration::from_millis(500);
/// The frames after a change that are not counted, since they bear its cost.
const UNSETTLED_FRAMES: u32 = 3;
/// Groups of unknown cost are blamed for all the unexplained load, which sheds the least that could be enough. Each
/// step down that falls short multiplies that blame by this.
const UNEXPLAINED_DECAY: f32 = 0.75;
/// Past this load, most of the unexplained load is taken to come from the measured groups' objects.
const HEAVY_OVERLOAD: f32 = 3.0;
/// Under a heavy overload, only this much of the unexplained load is expected to remain after shedding.
const FIXED_LOAD: f32 = 0.25;
/// The corrections for load that the clocks do not see fade by this factor with each sample.
const HIDDEN_DECAY: f32 = 0.99;
/// The least load of a game that stays slow though its work fits on average.
const OVERRUN: f32 = 1.15;
/// A game that is busy for this share of its time is not waiting for a refresh.
const NEVER_WAITING: f32 = 0.9;
/// A hitch is a frame longer than both this and `HITCH_RATIO` times the last. A sample with a lone hitch is dropped.
const MIN_HITCH: Duration = Duration::from_millis(100);
const HITCH_RATIO: u32 = 4;
/// A game that is busy for longer than its CPU time may be throttled, or only waiting. A group that takes fewer cores
/// than this is not blamed for the difference.
const MIN_THROTTLED_CORES: f32 = 0.008;

/// The time that a group has taken since the last load sample.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Spent {
    /// The CPU time that grows with simulated time.
    pub stepping: Duration,
    /// The simulated time that has gone by, allowing for the group's time scale.
    pub progress: Duration,
    /// The CPU time and the GPU time that grow with the number of frames.
    pub drawing: Duration,
    pub gpu: Duration,
}

/// How well a worker's stream of a group fits the link, or did a moment ago.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum StreamFit {
    #[default]
    Fits,
    /// The stream has lately had to coarsen, so the group must not grow.
    Tight,
    /// The stream is near its coarsest, past which objects are shown far from their places.
    Overflows,
}

impl StreamFit {
    /// The fit of a stream, from the half-octaves by which it is coarser than was asked, and the most of those of late.
    pub fn of(coarseness: u32, recent_coarseness: u32) -> Self {
        match (coarseness, recent_coarseness) {
            (6.., _) => Self::Overflows,
            (_, 4..) => Self::Tight,
            _ => Self::Fits,
        }
    }
}

/// A group, as shedding sees it.
#[derive(Debug, Clone, Copy)]
pub struct GroupCost<G> {
    pub id: G,
    pub kind: GroupKind,
    pub priority: i32,
    pub objects: usize,
    /// The share of the objects that are not at rest.
    pub awake_share: f32,
    /// The count that the group shrinks to first. `None` if it may not shrink.
    pub core: Option<usize>,
    /// The group is never removed.
    pub is_essential: bool,
    /// A worker runs the whole group.
    pub is_remote: bool,
    pub stream: StreamFit,
    /// False if the game does the group's work itself, and has not said what that costs.
    pub is_measured: bool,
    pub spent: Spent,
}

impl<G> GroupCost<G> {
    pub(super) fn is_graphics(&self) -> bool {
        self.kind == GroupKind::Graphics
    }

    /// Whether the group's share of the bottleneck, be it the CPU or the GPU, has been measured.
    pub(super) fn is_known(&self, inputs: ShedInputs) -> bool {
        if inputs.is_gpu_bound { !self.spent.gpu.is_zero() } else { self.is_measured }
    }
}

/// The load over one short span of frames.
#[derive(Debug, Clone)]
pub(super) struct LoadSample {
    pub(super) span: Duration,
    pub(super) fps: f32,
    /// The whole load, and each group's share of it. A load of 1 fills a frame at the target rate.
    pub(super) load: f32,
    pub(super) shares: Vec<f32>,
}

impl LoadSample {
    /// Scales the sample and its shares to a whole load of `load`.
    pub(super) fn at(mut self, load: f32) -> Self {
        for share in &mut self.shares {
            *share *= load / self.load;
        }
        Self { load, ..self }
    }
}

#[derive(Debug, Default)]
pub(super) struct LoadEstimator {
    sum: FrameSample,
    frames: u32,
    last_frame: Duration,
    /// Whether the open sample has a hitch in it, and whether the last one had.
    has_hitch: bool,
    had_hitch: bool,
    is_busy_unknown: bool,
    unsettled: Option<u32>,
    /// How much more than its CPU time the work of a game that gives no busy time was last found to take.
    hidden: f32,
    /// How many times its mean load a game was last found to need, because its longest frames miss a refresh.
    overrun: f32,
    /// How many steps down have been taken in a row.
    pub(super) shortfalls: u8,
}

impl LoadEstimator {
    pub(super) fn count(&mut self, sample: FrameSample, is_busy_known: bool) -> bool {
        self.sum = self.sum + sample;
        let last_frame = std::mem::replace(&mut self.last_frame, sample.elapsed);
        self.has_hitch |= sample.elapsed > MIN_HITCH.max(last_frame * HITCH_RATIO);
        self.frames += 1;
        self.is_busy_unknown = !is_busy_known;
        self.unsettled = self.unsettled.map(|frames| frames.saturating_sub(1));
        self.unsettled == Some(0) || self.sum.elapsed >= SPAN
    }

    pub(super) fn invalidate(&mut self) {
        self.unsettled = Some(UNSETTLED_FRAMES);
    }

    /// Ends the open sample. Returns `None` if its frames are not typical, as after a change or with a lone hitch.
    pub(super) fn close<G>(&mut self, inputs: ShedInputs, costs: &[GroupCost<G>]) -> Option<LoadSample> {
        let sum = std::mem::take(&mut self.sum);
        let frames = std::mem::take(&mut self.frames) as f32;
        // Hitches that come in one sample after another are part of the load.
        let has_hitch = std::mem::take(&mut self.has_hitch);
        let had_hitch = std::mem::replace(&mut self.had_hitch, has_hitch);
        if self.unsettled.take().is_some() || sum.elapsed.is_zero() || has_hitch && !had_hitch {
            return None;
        }
        let target_fps = inputs.fps_goal.target_fps;
        let fps = frames / sum.elapsed.as_secs_f32();
        let busy_s = sum.busy.as_secs_f32().max(1e-6);
        let at_target_s = frames / target_fps;
        let is_short = fps < 0.96 * target_fps;
        let slowdown = busy_s / sum.cpu.as_secs_f32().max(1e-6);
        // This gives the busy time of a group's steps and of its drawing.
        let busy_of = |Spent { stepping, drawing, .. }: Spent| {
            let is_light = (stepping + drawing).div_duration_f32(sum.elapsed) < MIN_THROTTLED_CORES;
            // A cost well above the game's CPU time must have been measured by the wall clock.
            [stepping, drawing]
                .map(|time| time.as_secs_f32() * if is_light || time > 2 * sum.cpu { 1.0 } else { slowdown })
        };
        // A slow frame takes more steps, and a group in slow motion fewer than it should.
        let share_of = |spent: Spent| {
            let progress_s =
                Some(spent.progress.as_secs_f32()).filter(|seconds| *seconds > 0.0).unwrap_or(at_target_s);
            let [stepping_s, drawing_s] = busy_of(spent);
            stepping_s / progress_s + drawing_s / at_target_s
        };
        let mut shares: Vec<_> = costs.iter().map(|group| share_of(group.spent)).collect();
        let explained_s = costs.iter().flat_map(|group| busy_of(group.spent)).sum::<f32>();
        let mut rest = (busy_s - explained_s).max(0.0) / at_target_s;
        let mut load = rest + shares.iter().sum::<f32>();
        let gpu_load = inputs.gpu_percent.map_or(0.0, |percent| percent / 100.0 * (target_fps / fps));
        if inputs.is_gpu_bound {
            shares = costs.iter().map(|group| group.spent.gpu.as_secs_f32() / at_target_s).collect();
            load = gpu_load.max(if is_short { target_fps / fps } else { 0.0 });
            rest = (load - shares.iter().sum::<f32>()).max(0.0);
        }
        let weight_of = |group: &GroupCost<G>| {
            weight(group.is_graphics(), group.objects) * f32::from(!group.is_known(inputs))
        };
        let explained = shares.iter().sum::<f32>();
        if load > HEAVY_OVERLOAD && rest > FIXED_LOAD && self.shortfalls == 0 && explained > rest {
            for share in &mut shares {
                *share *= (load - FIXED_LOAD) / explained;
            }
            rest = FIXED_LOAD;
        }
        let rest = rest * UNEXPLAINED_DECAY.powi(self.shortfalls.min(8).into());
        let total = costs.iter().map(weight_of).sum::<f32>().max(1e-6);
        for (share, group) in shares.iter_mut().zip(costs) {
            *share += rest * weight_of(group) / total;
        }

        let sample = LoadSample { span: sum.elapsed, fps, load: load.max(1e-6), shares };
        // A frame that is late, though its work should fit, has waited for something that goes uncounted.
        let is_full = self.is_busy_unknown || busy_s > 0.75 * sum.elapsed.as_secs_f32();
        let missing = if is_full && load <= 1.0 && is_short { target_fps / fps / sample.load } else { 1.0 };
        self.hidden = if self.is_busy_unknown && missing <= 1.0 {
            (self.hidden * HIDDEN_DECAY).max(1.0)
        } else {
            missing
        };
        self.overrun = (self.overrun * HIDDEN_DECAY).max(1.0);
        let mut load = (sample.load * self.hidden.max(self.overrun)).max(gpu_load);
        // Under vsync, a frame that overruns waits for a whole refresh, and the next then has more steps to take.
        // A game that is busy for all of each frame waits for nothing, so its load needs no such correction.
        let has_waited = busy_s < NEVER_WAITING * sum.elapsed.as_secs_f32();
        let is_stuck = has_waited && inputs.is_slow && !inputs.is_capped && inputs.fps_goal.is_missed(fps);
        if is_stuck && load < OVERRUN && inputs.strategy == Strategy::Qoe {
            load = (busy_s / at_target_s).max(OVERRUN);
            self.overrun = load / sample.load;
        }
        Some(sample.at(load))
    }
}
