//! Sees a group outgrow its game's frame sooner than the frame rate's mean can: as it happens, or before.

use std::time::Duration;

use fogline_protocol::GroupKind;

use crate::{FpsGoal, Frames, capacity::default_cost_us, history::MAX_BUSY_SHARE, offloaded_cores};

/// A run of slow frames counts once it has this many, and has lasted this long. One costly step is only a hitch.
const MIN_FRAMES: u32 = 3;
const MIN_DURATION: Duration = Duration::from_millis(100);
/// The most that a device is believed to be throttled by. Past that, it must be waiting for something else.
const MAX_THROTTLE: f32 = 10.0;
/// A step has grown costlier if it takes this many times what it usually does while the game keeps up.
const GROWTH: f32 = 1.25;
/// The usual cost of a step is its mean over about this long.
const USUAL_WINDOW: Duration = Duration::from_secs(5);
/// A sudden move is made only for work that is this many times what its stream would cost.
const MIN_STREAM_MULTIPLE: f32 = 2.0;
/// With fewer objects awake, a group's cost says little about an object's.
const MIN_SAMPLE_OBJECTS: usize = 100;

/// What a group has cost its game in one frame, or in several.
#[derive(Debug, Clone, Copy, Default)]
pub struct GroupWork {
    pub cpu: Duration,
    pub steps: f32,
}

impl GroupWork {
    fn step_seconds(self) -> f32 {
        self.cpu.as_secs_f32() / self.steps.max(1.0)
    }
}

/// The latest run of frames that are too long, each of which would have been short enough without the group.
#[derive(Debug, Clone, Copy, Default)]
pub struct Overrun {
    frames: u32,
    elapsed: Duration,
    work: GroupWork,
    /// The work of the frame that is under way. That frame's length is known only when the next one begins.
    last_work: GroupWork,
    /// What a step usually takes while the game keeps up. It is zero until the game has.
    usual_step_seconds: f32,
}

impl Overrun {
    /// Counts the frame that has just ended, and takes the group's `work` in the one that has begun.
    pub fn count(&mut self, frames: &Frames, fps_goal: FpsGoal, work: GroupWork) {
        let work = std::mem::replace(&mut self.last_work, work);
        let frame = frames.last().unwrap_or_default();
        let excess = frame.busy.as_secs_f32() - 1.0 / fps_goal.min_fps;
        if excess <= 0.0 && work.steps > 0.0 {
            let share = frame.elapsed.div_duration_f32(USUAL_WINDOW).min(1.0);
            let share = if self.usual_step_seconds == 0.0 { 1.0 } else { share };
            self.usual_step_seconds += (work.step_seconds() - self.usual_step_seconds) * share;
        }
        // Busy time beyond CPU time may be a throttle, which slows the group too, or a wait for something else. It is
        // put down to the group only if the group's steps have grown costlier.
        let has_grown = work.step_seconds() > GROWTH * self.usual_step_seconds;
        let throttle = frame.busy.div_duration_f32(frame.cpu.max(Duration::from_micros(1)));
        let own = work.cpu.as_secs_f32() * if has_grown { throttle.clamp(1.0, MAX_THROTTLE) } else { 1.0 };
        // Work that is as costly as ever is no cause unless it is most of the frame.
        let is_cause = own >= excess && (has_grown || 2.0 * own >= frame.busy.as_secs_f32());
        if excess > 0.0 && is_cause {
            self.frames += 1;
            self.elapsed += frame.elapsed;
            self.work = GroupWork { cpu: self.work.cpu + work.cpu, steps: self.work.steps + work.steps };
        } else {
            *self = Self {
                last_work: self.last_work,
                usual_step_seconds: self.usual_step_seconds,
                ..Self::default()
            };
        }
    }

    /// The frame rate of the run, once that is more than a hitch.
    pub fn fps(&self) -> Option<f32> {
        (self.frames >= MIN_FRAMES && self.elapsed >= MIN_DURATION)
            .then(|| self.frames as f32 / self.elapsed.as_secs_f32())
    }

    /// Whether the run's steps cost well over what a stream of `awake` objects would.
    pub fn outweighs_stream(&self, ticks_per_second: f32, awake: usize) -> bool {
        self.work.step_seconds() * ticks_per_second > MIN_STREAM_MULTIPLE * offloaded_cores(Some(awake))
    }
}

/// A group that takes `cores` with `awake` objects awake, and is `expected` to have more.
#[derive(Debug, Clone, Copy)]
pub struct LoadGrowth {
    pub kind: GroupKind,
    pub tick_hz: u32,
    pub cores: f32,
    pub awake: usize,
    pub expected: usize,
}

impl LoadGrowth {
    /// Whether the game's frame would still have room to spare.
    pub fn fits(&self, frames: &Frames, fps_goal: FpsGoal) -> bool {
        let cores_each = if self.awake >= MIN_SAMPLE_OBJECTS && self.cores > 0.0 {
            self.cores / self.awake as f32
        } else {
            default_cost_us(self.kind) * self.tick_hz as f32 / 1e6
        };
        let added = cores_each * self.expected.saturating_sub(self.awake) as f32;
        let load = frames.last_second();
        let throttle = (load.busy_s / load.cpu_s.max(1e-6)).clamp(1.0, MAX_THROTTLE);
        added <= offloaded_cores(Some(self.expected))
            || load.busy_s * fps_goal.target_fps + added * throttle <= MAX_BUSY_SHARE
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FrameSample;

    /// Plays stretches of frames, each given as its count, the group's CPU time, other CPU time and time asleep, in ms.
    /// Returns the first frame after which an overrun is seen.
    fn first_overrun(throttle: u32, stretches: &[(usize, u64, u64, u64)]) -> Option<usize> {
        let mut frames = Frames::default();
        let mut overrun = Overrun::default();
        let mut last = FrameSample::default();
        let all = stretches.iter().flat_map(|&(count, group, other, asleep)| {
            std::iter::repeat_n([group, other, asleep].map(Duration::from_millis), count)
        });
        all.into_iter().position(|[group, other, asleep]| {
            frames.push(last);
            overrun.count(&frames, FpsGoal::new(60.0, None), GroupWork { cpu: group, steps: 1.0 });
            let busy = (group + other) * throttle + asleep;
            last = FrameSample { elapsed: busy.max(Duration::from_secs(1) / 60), busy, cpu: group + other };
            overrun.fps().is_some()
        })
    }

    #[test]
    fn a_group_that_outgrows_the_frame_is_seen_within_a_few_frames() {
        assert_eq!(first_overrun(1, &[(100, 1, 5, 0), (100, 40, 5, 0)]), Some(103));
        assert_eq!(first_overrun(4, &[(100, 1, 0, 6), (100, 10, 0, 6)]), Some(103));
        assert_eq!(first_overrun(6, &[(100, 5, 0, 0)]), Some(4));
    }

    #[test]
    fn a_hitch_or_the_games_own_work_is_no_overrun() {
        assert_eq!(first_overrun(1, &[(100, 1, 5, 0), (2, 900, 5, 0), (100, 1, 5, 0)]), None);
        assert_eq!(first_overrun(1, &[(100, 1, 5, 0), (100, 3, 30, 0)]), None);
        assert_eq!(first_overrun(1, &[(100, 4, 5, 0), (100, 4, 17, 0)]), None);
        assert_eq!(first_overrun(1, &[(100, 4, 0, 0), (100, 4, 0, 30)]), None);
    }
}
