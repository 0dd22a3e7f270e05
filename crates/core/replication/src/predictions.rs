//! What one object's unconfirmed commands add to its curve.
//!
//! A guess starts a round trip before its authority does. Once the authority's curve has the command in it, the guess
//! keeps only its head start. It gives that up by slowing down along the same way, so the object never goes backwards.

use fogline_protocol::{CommandPrediction, Motion, PredictedOutcome, Seq};
use glam::{Quat, Vec3};

/// With more at once, the oldest is dropped.
const MAX_LAYERS: usize = 256;

#[derive(Debug)]
struct Layer {
    prediction: CommandPrediction,
    seq: Seq,
    /// In seconds: its age, and its age when it was confirmed.
    age: f32,
    head_start: Option<f32>,
}

#[derive(Debug, Default)]
pub(crate) struct Predictions {
    layers: Vec<Layer>,
}

impl Predictions {
    pub(crate) fn add(&mut self, seq: Seq, prediction: CommandPrediction) {
        let outdated = if prediction.jump.is_some() {
            self.layers.len()
        } else {
            usize::from(self.layers.len() == MAX_LAYERS)
        };
        self.layers.drain(..outdated);
        self.layers.push(Layer { prediction, seq, age: 0.0, head_start: None });
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.layers.is_empty()
    }

    pub(crate) fn are_confirmed(&self) -> bool {
        self.layers.iter().all(|layer| layer.head_start.is_some())
    }

    /// Whether a command that could not be guessed at has yet to show.
    pub(crate) fn is_awaited(&self) -> bool {
        self.layers.iter().any(|layer| layer.prediction.outcome != PredictedOutcome::Moves)
    }

    pub(crate) fn is_ahead(&self) -> bool {
        self.layers.iter().any(|layer| layer.prediction.seconds > 0.0)
    }

    pub(crate) fn age(&mut self, seconds: f32) {
        self.layers.retain_mut(|layer| {
            layer.age += seconds;
            layer
                .head_start
                .is_none_or(|head_start| layer.age < head_start + layer.prediction.fade_seconds(head_start))
        });
    }

    /// The curve, which is at `position`, has the commands up to `seq` in it. Returns whether that brings it into view, from behind a jump.
    pub(crate) fn confirm(&mut self, seq: Seq, position: Vec3) -> bool {
        let is_exact =
            |layer: &Layer| layer.prediction.outcome == PredictedOutcome::Exact && layer.seq <= seq;
        if let Some(last) = self.layers.iter().rposition(is_exact) {
            self.layers.drain(..=last);
        }
        self.layers.retain(|layer| layer.prediction.outcome == PredictedOutcome::Moves || layer.seq > seq);
        let mut is_revealed = false;
        for layer in self.layers.iter_mut().filter(|layer| layer.head_start.is_none() && layer.seq <= seq) {
            // A fast body's first sample is a step or two along its way, which is metres.
            let velocity = layer.prediction.linear_velocity;
            let start = layer.prediction.jump.filter(|_| velocity.length() > 1.0);
            let gone = start
                .map_or(0.0, |start| (position - start.position).dot(velocity) / velocity.length_squared());
            layer.head_start = Some(layer.age - gone.clamp(0.0, layer.age));
            is_revealed |= layer.prediction.jump.is_some();
        }
        is_revealed
    }

    pub(crate) fn applied_to(&self, mut motion: Motion) -> Motion {
        for &Layer { ref prediction, age, head_start, .. } in &self.layers {
            // The seconds of its effect that are shown, and those that the authority's curve has.
            let (shown, real) =
                head_start.map_or((age, 0.0), |head| (prediction.progress(age, head), age - head));
            if head_start.is_none() {
                motion = prediction.jump.map_or(motion, Motion::at_rest);
                if age <= prediction.seconds {
                    motion.linear_velocity += prediction.linear_velocity + prediction.acceleration * age;
                    motion.angular_velocity += prediction.angular_velocity;
                }
            }
            let shift = prediction.shift(shown) - prediction.shift(real);
            motion.pose.position += shift;
            if let Some(limit) = prediction.limit {
                let depth = (limit.point - motion.pose.position).dot(limit.normal);
                motion.pose.position += limit.normal * depth.min(-shift.dot(limit.normal)).max(0.0);
            }
            let angle =
                prediction.angular_velocity * (shown.min(prediction.seconds) - real.min(prediction.seconds));
            motion.pose.rotation = Quat::from_scaled_axis(angle) * motion.pose.rotation;
        }
        motion
    }
}
