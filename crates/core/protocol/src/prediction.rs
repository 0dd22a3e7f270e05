//! What an owner shows of a command until its authority has spoken.

use glam::Vec3;

use crate::{ObjectId, Pose};

/// A head start is given up over at least this many seconds.
const SHORTEST_FADE: f32 = 0.15;

/// What kind of thing a command does to an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PredictedOutcome {
    /// It jumps or moves as the guess says.
    Moves,
    Vanishes,
    /// Only the authority can tell.
    Unknown,
    /// The same, and from then on it must be drawn just where the authority has it, with no head start.
    Exact,
}

/// The side of a surface that an object is on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Plane {
    pub normal: Vec3,
    pub point: Vec3,
}

/// What a frame's commands are expected to do to an object.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CommandPrediction {
    pub id: ObjectId,
    pub outcome: PredictedOutcome,
    /// Where it is put. Without this, the rest is on top of what it does anyway.
    pub jump: Option<Pose>,
    pub linear_velocity: Vec3,
    pub angular_velocity: Vec3,
    pub acceleration: Vec3,
    /// It goes on for this long, and then stops or meets something.
    pub seconds: f32,
    /// What it meets. The guess never carries the object's origin past this.
    pub limit: Option<Plane>,
}

impl CommandPrediction {
    /// A head start that was given up in less than this many times its length would all but stop its object.
    pub const LEAST_FADE_SHARE: f32 = 1.7;

    /// It is put at `pose`, and stays there.
    pub fn at(id: ObjectId, pose: Pose) -> Self {
        Self { jump: Some(pose), ..Self::only(id, PredictedOutcome::Moves) }
    }

    /// It has this outcome, and no motion.
    pub fn only(id: ObjectId, outcome: PredictedOutcome) -> Self {
        Self {
            id,
            outcome,
            jump: None,
            linear_velocity: Vec3::ZERO,
            angular_velocity: Vec3::ZERO,
            acceleration: Vec3::ZERO,
            seconds: 0.0,
            limit: None,
        }
    }

    /// The most of a command's effect, in seconds, that is shown before a head start of `lag` has been given up.
    pub fn horizon(lag: f32) -> f32 {
        (2.0 * lag).max(SHORTEST_FADE)
    }

    /// How long it takes to give up a head start. If it can, it is done before the object meets anything.
    pub fn fade_seconds(&self, head_start: f32) -> f32 {
        self.seconds.min(Self::horizon(head_start)).max(Self::LEAST_FADE_SHARE * head_start)
    }

    /// How many seconds of its effect are shown at `age`, if its authority began `head_start` later. It never goes back.
    pub fn progress(&self, age: f32, head_start: f32) -> f32 {
        if age <= head_start {
            return age;
        }
        let share = ((age - head_start) / self.fade_seconds(head_start)).min(1.0);
        age - head_start * share * share * (3.0 - 2.0 * share)
    }

    /// How far it has gone after `seconds`.
    pub fn shift(&self, seconds: f32) -> Vec3 {
        let seconds = seconds.min(self.seconds);
        (self.linear_velocity + self.acceleration * (seconds / 2.0)) * seconds
    }
}
