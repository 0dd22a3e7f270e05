//! What an owner shows of a command's effect until the authority has confirmed it.

use glam::Vec3;

use crate::{ObjectId, Pose};

/// A head start is given up over at least this many seconds.
const SHORTEST_FADE: f32 = 0.15;

/// What kind of thing a command does to an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PredictedOutcome {
    /// The object jumps or moves as predicted.
    Moves,
    /// The object is removed.
    Vanishes,
    /// The effect cannot be predicted, so it shows only when the authority sends it.
    Unknown,
    /// The effect cannot be predicted, and once it is confirmed the object must be drawn exactly where the authority
    /// has it, with no head start.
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
    /// The pose that the object jumps to. Without a jump, the other fields add to the motion that it already has.
    pub jump: Option<Pose>,
    pub linear_velocity: Vec3,
    pub angular_velocity: Vec3,
    pub acceleration: Vec3,
    /// How long the predicted motion lasts before the object stops or hits something.
    pub seconds: f32,
    /// The surface that the object hits. The prediction never carries the object's origin past it.
    pub limit: Option<Plane>,
}

impl CommandPrediction {
    /// Giving up a head start takes at least this many times its length. Any faster would almost stop the object.
    pub const LEAST_FADE_SHARE: f32 = 1.7;

    /// Predicts that the object jumps to `pose` and stays there.
    pub fn at(id: ObjectId, pose: Pose) -> Self {
        Self { jump: Some(pose), ..Self::only(id, PredictedOutcome::Moves) }
    }

    /// Predicts this outcome, with no motion.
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

    /// How long it takes to give up a head start. If possible, that ends before the object hits anything.
    pub fn fade_seconds(&self, head_start: f32) -> f32 {
        self.seconds.min(Self::horizon(head_start)).max(Self::LEAST_FADE_SHARE * head_start)
    }

    /// How many seconds of the effect are shown at `age`, if the authority began `head_start` later. The result never
    /// decreases with age.
    pub fn progress(&self, age: f32, head_start: f32) -> f32 {
        if age <= head_start {
            return age;
        }
        let share = ((age - head_start) / self.fade_seconds(head_start)).min(1.0);
        age - head_start * share * share * (3.0 - 2.0 * share)
    }

    /// How far the prediction has moved the object after `seconds`.
    pub fn shift(&self, seconds: f32) -> Vec3 {
        let seconds = seconds.min(self.seconds);
        (self.linear_velocity + self.acceleration * (seconds / 2.0)) * seconds
    }
}
