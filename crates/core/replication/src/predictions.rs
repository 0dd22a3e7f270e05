//! What one object's unconfirmed commands add to its curve.
//!
//! A prediction starts a round trip before the authority applies the command. Once the authority's curve includes the
//! command, the prediction keeps only its head start. It gives that up by slowing down along the same path, so the
//! object never goes backwards.

use fogline_protocol::{CommandPrediction, Motion, PredictedOutcome, Seq};
use glam::{Quat, Vec3};

/// The most predictions for one object. Past this, the oldest is dropped.
const MAX_LAYERS: usize = 256;

/// One prediction, which is drawn on top of the earlier ones.
#[derive(Debug)]
struct Layer {
    prediction: CommandPrediction,
    seq: Seq,
    /// The prediction's age, in seconds.
    age: f32,
    /// How many seconds the prediction is ahead of the authority. `None` until the command is confirmed.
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

    /// Whether a command whose effect could not be predicted has yet to show.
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

    /// Records that the authority's curve, now at `position`, includes the commands up to `seq`. Returns whether that
    /// confirms a predicted jump, which has been hiding the curve.
    pub(crate) fn confirm(&mut self, seq: Seq, position: Vec3) -> bool {
        let is_exact =
            |layer: &Layer| layer.prediction.outcome == PredictedOutcome::Exact && layer.seq <= seq;
        if let Some(last) = self.layers.iter().rposition(is_exact) {
            self.layers.drain(..=last);
        }
        self.layers.retain(|layer| layer.prediction.outcome == PredictedOutcome::Moves || layer.seq > seq);
        let mut is_revealed = false;
        for layer in self.layers.iter_mut().filter(|layer| layer.head_start.is_none() && layer.seq <= seq) {
            // A fast body's first sample is already a step or two along its path, which can be metres.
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
            // The seconds of the command's effect that are shown, and the seconds that the authority's curve includes.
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
