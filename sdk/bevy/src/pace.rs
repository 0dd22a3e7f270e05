//! How much time the game's Rapier simulates, in each of its timestep modes.

use bevy::{
    ecs::schedule::{InternedScheduleLabel, ScheduleLabel},
    prelude::*,
};
use bevy_rapier3d::prelude::TimestepMode;

/// The steps a second that a group may have.
const TICK_HZ: std::ops::RangeInclusive<f32> = 10.0..=240.0;

pub(crate) fn is_fixed_schedule(label: InternedScheduleLabel) -> bool {
    [
        FixedFirst.intern(),
        FixedPreUpdate.intern(),
        FixedUpdate.intern(),
        FixedPostUpdate.intern(),
        FixedLast.intern(),
    ]
    .contains(&label)
}

/// The mean of the seconds that one run of Rapier's step system simulates, when `Time` advances by `delta`.
pub(crate) fn simulated_seconds(mode: TimestepMode, delta: f32) -> f32 {
    match mode {
        TimestepMode::Fixed { dt, .. } => dt,
        TimestepMode::Variable { max_dt, time_scale, .. } => (delta * time_scale).min(max_dt),
        TimestepMode::Interpolated { time_scale, .. } => delta * time_scale,
    }
}

/// Whether this run of the step system takes any step. `ahead` is Rapier's `SimulationToRenderTime`.
pub(crate) fn will_step(mode: TimestepMode, delta: f32, ahead: f32) -> bool {
    !matches!(mode, TimestepMode::Interpolated { .. }) || ahead + delta > 0.0
}

pub(crate) fn substeps(mode: TimestepMode) -> usize {
    let (TimestepMode::Fixed { substeps, .. }
    | TimestepMode::Variable { substeps, .. }
    | TimestepMode::Interpolated { substeps, .. }) = mode;
    substeps
}

/// The steps a second of a worker that is to simulate as the game does.
pub(crate) fn tick_hz(mode: TimestepMode) -> u32 {
    let step = match mode {
        TimestepMode::Fixed { dt, .. } | TimestepMode::Interpolated { dt, .. } => dt,
        // A game that gives a long step only bounds its slowest frames.
        TimestepMode::Variable { max_dt, .. } => max_dt.min(1.0 / 60.0),
    };
    step.recip().round().clamp(*TICK_HZ.start(), *TICK_HZ.end()) as u32
}
