//! The moves that a kinematic body has yet to make.

use std::{collections::VecDeque, time::Duration};

use fogline_protocol::{Motion, Pose};

use crate::Timing;

/// Times that are closer than this, in seconds, are the same.
const ROUNDING: f64 = 1e-6;
/// A move that would wait longer than this many seconds for its turn starts at once.
const MAX_BACKLOG: f64 = 2.0;
/// A backlog of this many steps, beyond twice a move's own wait, is ordinary jitter.
const USUAL_BACKLOG_STEPS: f64 = 4.0;
/// With more moves than this waiting, the oldest is skipped.
const MAX_MOVES: usize = 512;

/// One move, with its times in seconds from now. It ends early if the next move begins.
#[derive(Debug, Clone, Copy)]
struct Move {
    target: Pose,
    begins: f64,
    ends: f64,
}

/// A jitter buffer for moves. However the network bunches them, they play at the spacing that the game gave them.
#[derive(Debug, Clone)]
pub(crate) struct KinematicPath {
    moves: VecDeque<Move>,
    /// The playback speed, which is above 1 while a backlog is worked off.
    rate: f64,
}

impl KinematicPath {
    /// One move that starts now and takes a whole number of steps, so that its speed is steady to the end.
    pub(crate) fn direct(target: Pose, within: Duration, step: f64) -> Self {
        let ends = (within.as_secs_f64() / step).round().max(1.0) * step;
        Self { moves: [Move { target, begins: 0.0, ends }].into(), rate: 1.0 }
    }

    /// The first move of a series.
    pub(crate) fn timed(target: Pose, timing: Timing) -> Self {
        let begins = timing.wait.as_secs_f64();
        let ends = begins + timing.duration.as_secs_f64();
        Self { moves: [Move { target, begins, ends }].into(), rate: 1.0 }
    }

    /// Adds the next move of a series.
    pub(crate) fn extend(&mut self, target: Pose, timing: Timing, step: f64) {
        let turn = (self.seconds_left() - timing.overlap.as_secs_f64()).max(0.0);
        let begins = if turn > MAX_BACKLOG { 0.0 } else { turn };
        self.moves.retain(|earlier| earlier.begins < begins);
        if self.moves.len() == MAX_MOVES {
            self.moves.pop_front();
        }
        self.moves.push_back(Move { target, begins, ends: begins + timing.duration.as_secs_f64() });
        // Each second of excess doubles the rate, so the body slows to its own speed gently enough to keep its load.
        let usual = 2.0 * timing.wait.as_secs_f64() + USUAL_BACKLOG_STEPS * step;
        self.rate = 1.0 + (begins - usual).max(0.0);
    }

    pub(crate) fn seconds_left(&self) -> f64 {
        self.moves.back().map_or(0.0, |last| last.ends)
    }

    pub(crate) fn is_over(&self) -> bool {
        self.moves.is_empty()
    }

    /// Lets `seconds` pass, and returns the new pose of a body that was at `pose`. `locate` converts a target to the
    /// space of `pose`.
    pub(crate) fn advance(&mut self, mut pose: Pose, seconds: f64, locate: impl Fn(Pose) -> Pose) -> Pose {
        let until = seconds * self.rate;
        while let Some(&Move { target, begins, ends }) = self.moves.front().filter(|next| next.begins < until)
        {
            let target = locate(target);
            let from = begins.max(0.0);
            let stops = self.moves.get(1).map_or(ends, |next| next.begins.min(ends));
            let reached = stops.min(until);
            if reached >= ends - ROUNDING {
                pose = target;
            } else if reached > from {
                let share = ((reached - from) / (ends - from)) as f32;
                let rotation = pose.rotation.slerp(target.rotation.normalize(), share);
                pose = Pose::new(pose.position.lerp(target.position, share), rotation);
            }
            if stops > until + ROUNDING {
                break;
            }
            self.moves.pop_front();
        }
        for waiting in &mut self.moves {
            waiting.begins -= until;
            waiting.ends -= until;
        }
        pose
    }
}

/// What is left of a move that was given `within`, judged by how fast its body is closing on `target`.
pub(crate) fn time_left(motion: Motion, target: Pose, within: Duration) -> Duration {
    let offset = target.position - motion.pose.position;
    let turn = target.rotation * motion.pose.rotation.conjugate();
    let angle = if turn.w < 0.0 { -turn } else { turn }.to_scaled_axis();
    let estimates = [(offset, motion.linear_velocity), (angle, motion.angular_velocity)];
    let closing = estimates.into_iter().find(|(gap, velocity)| {
        gap.length() > 1e-3 && gap.dot(*velocity) > 0.9 * gap.length() * velocity.length()
    });
    let longest = within.as_secs_f32().max(MAX_BACKLOG as f32);
    closing.map_or(within, |(gap, velocity)| {
        Duration::from_secs_f32((gap.length() / velocity.length()).min(longest))
    })
}
