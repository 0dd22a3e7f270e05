//! Showing a frame's commands before their authority has them.

use fogline_protocol::{Guess, ObjectId};
use fogline_simulation::{Description, Sight, Simulation};

use super::Owner;

impl<S: Simulation> Owner<S> {
    /// Whether a command that is issued now has to travel. The game draws its own engine's bodies itself.
    fn guesses_now(&self) -> bool {
        self.is_guessing && !self.lead().is_zero() && !(S::EXTERNAL && self.authority().is_some())
    }

    /// Whether all that the game has commanded of an object is on screen as its authority has it.
    pub fn is_confirmed(&self, id: ObjectId) -> bool {
        let mut fresh = self.ledger.between(self.guessed_to, self.ledger.issued());
        let is_fresh =
            self.guesses_now() && fresh.any(|(_, entry)| S::Description::subject(&entry.command) == Some(id));
        !is_fresh && self.viewer.screen.is_confirmed(id)
    }

    /// Guesses at the commands that have been issued since the last frame.
    pub(super) fn guess(&mut self) {
        if !self.guesses_now() {
            return;
        }
        let fresh = self.ledger.between(self.guessed_to, self.ledger.issued());
        let (numbers, commands): (Vec<_>, Vec<_>) = fresh.map(|(seq, entry)| (seq, &entry.command)).unzip();
        let (screen, lag) = (&self.viewer.screen, self.lead().as_secs_f32() * self.clock.rate.max(1.0));
        let sight = Sight {
            shown: &self.ledger.shown,
            motion: &|id| screen.get(id).copied(),
            is_awaited: &|id| screen.is_awaited(id),
            is_ahead: &|id| screen.is_ahead(id),
            lag,
            horizon: Guess::horizon(lag),
        };
        for (index, guess) in self.ledger.intended.guess(&commands, &sight) {
            self.viewer.screen.guess(numbers[index], guess);
        }
    }
}
