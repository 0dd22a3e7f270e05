//! Whether a stream is true enough to show, going by what its worker says that it has had to leave out.

use std::collections::VecDeque;

use fogline_protocol::{Tick, lease::State};
use fogline_replication::{FAR_OFF_METRES, Timeline};

use crate::Screen;

/// This share of the moving objects may be far off all the time.
const TOLERATED_SHARE: f32 = 0.003;
/// Beyond that, the stream is given up once the share, times the seconds for which it has been shown, adds up to this.
const MAX_DEBT: f32 = 0.03;
/// A stream is not switched to while it has more than this share far off.
const MAX_STARTING_SHARE: f32 = 0.03;
/// A sound worker is never this many rounds ahead of the screen.
const MAX_ROUNDS: usize = 1_024;

#[derive(Debug, Default)]
pub(crate) struct Accuracy {
    /// The share that is far off in each round from the one on screen, by ascending tick.
    rounds: VecDeque<(Tick, f32)>,
    debt: f32,
}

impl Accuracy {
    /// Takes the state of a round that is newer than any before.
    pub(crate) fn on_round(&mut self, state: &State) {
        self.rounds.drain(..self.rounds.len().saturating_sub(MAX_ROUNDS));
        self.rounds.push_back((Tick(state.tick), state.far_off_permille.min(1_000) as f32 / 1e3));
    }

    fn forget_before(&mut self, tick: Tick) {
        while self.rounds.get(1).is_some_and(|(next, _)| *next <= tick) {
            self.rounds.pop_front();
        }
    }

    /// Counts `seconds` on screen, up to `tick`. Returns whether the stream is still true enough.
    pub(crate) fn show(&mut self, tick: Tick, seconds: f32) -> bool {
        self.forget_before(tick);
        // An error has been growing since the round before the one that reports it.
        let share = self.rounds.iter().take(2).fold(0.0, |worst, (_, share)| share.max(worst));
        self.debt = (self.debt + (share - TOLERATED_SHARE) * seconds).max(0.0);
        self.debt <= MAX_DEBT
    }

    /// Whether some of the objects on screen may be far off.
    pub(crate) fn is_far_off(&self) -> bool {
        self.debt > 0.0
    }

    /// Whether all that has arrived from `tick` on is true enough to switch to.
    pub(crate) fn is_good_from(&mut self, tick: Tick) -> bool {
        self.forget_before(tick);
        self.rounds.iter().all(|(_, share)| *share <= MAX_STARTING_SHARE)
    }
}

/// Whether switching to `timeline` would leave few objects far from where they are drawn. Two authorities drift apart for
/// as long as a hand-over takes.
pub(crate) fn is_seam_small(screen: Screen<'_>, timeline: &Timeline) -> bool {
    let mut moving = 0;
    let mut far_off = 0;
    for (id, shown) in screen.motions().filter(|(_, shown)| !shown.is_at_rest()) {
        let next = timeline.motion(id, screen.time()).map_or(shown, |(motion, _)| motion);
        moving += 1;
        far_off += usize::from(next.pose.position.distance(shown.pose.position) > FAR_OFF_METRES);
    }
    far_off as f32 <= MAX_STARTING_SHARE * moving as f32
}
