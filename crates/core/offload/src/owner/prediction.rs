//! Showing a frame's commands before their authority has them.

use fogline_protocol::{CommandPrediction, Motion, ObjectId};
use fogline_simulation::{Description, PredictionContext, Simulation};

use super::Owner;

impl<S: Simulation> Owner<S> {
    /// Whether a command that is issued now is predicted. It is only if it has to travel, and if the game's own
    /// engine is not drawing the bodies.
    fn predicts_now(&self) -> bool {
        self.is_predicting && !self.lead().is_zero() && !(S::EXTERNAL && self.authority().is_some())
    }

    /// Whether the authority has confirmed every command for an object, so that none is shown only as a prediction.
    pub fn is_confirmed(&self, id: ObjectId) -> bool {
        let mut fresh = self.command_log.between(self.predicted_to, self.command_log.issued());
        let is_fresh = self.predicts_now()
            && fresh.any(|(_, entry)| S::Description::predicted_object(&entry.command) == Some(id));
        !is_fresh && self.viewer.interpolated.is_confirmed(id)
    }

    /// Whether the screen has an object with the effect of every command for it, if only as a prediction.
    pub fn is_predicted(&self, id: ObjectId) -> bool {
        self.is_predicting
            && self.viewer.interpolated.get(id).is_some()
            && !self.viewer.interpolated.is_awaited(id)
    }

    /// An object's motion as it would be on screen with no predictions.
    pub fn unpredicted_motion(&self, id: ObjectId) -> Option<Motion> {
        self.viewer.interpolated.peek(id, &self.slot.source.timeline)
    }

    /// Predicts the effect of the commands that have been issued since the last frame.
    pub(super) fn predict(&mut self) {
        if !self.predicts_now() {
            return;
        }
        let fresh = self.command_log.between(self.predicted_to, self.command_log.issued());
        let (numbers, commands): (Vec<_>, Vec<_>) = fresh.map(|(seq, entry)| (seq, &entry.command)).unzip();
        let interpolated = &self.viewer.interpolated;
        let timeline = &self.slot.source.timeline;
        let lag = self.lead().as_secs_f32() * self.clock.rate.max(1.0);
        let context = PredictionContext {
            shown: &self.command_log.shown,
            motion: &|id| interpolated.read(id, timeline),
            is_awaited: &|id| interpolated.is_awaited(id),
            is_ahead: &|id| interpolated.is_ahead(id),
            lag,
            horizon: CommandPrediction::horizon(lag),
        };
        for (index, prediction) in self.command_log.intended.predict(&commands, &context) {
            self.viewer.interpolated.resume(prediction.id, timeline);
            self.viewer.interpolated.add_prediction(numbers[index], prediction);
        }
    }
}
