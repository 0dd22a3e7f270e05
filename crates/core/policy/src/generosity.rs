//! When a game that has opted in does help others.

use std::time::Duration;

use crate::{Aim, Frames};

/// For how long a game must have kept up. Each time that it has had to stop, this grows fourfold.
const FIRST_PROOF: Duration = Duration::from_secs(3);
const LONGEST_PROOF: Duration = Duration::from_secs(768);

#[derive(Debug)]
pub struct Generosity {
    well_since: Option<Duration>,
    proof: Duration,
}

impl Default for Generosity {
    fn default() -> Self {
        Self { well_since: None, proof: FIRST_PROOF }
    }
}

impl Generosity {
    /// Whether to help now. It stops on one bad second, which is sooner than the game would ask for help itself.
    pub fn allows(&mut self, frames: &Frames, aim: Aim, is_free: bool, has_guests: bool) -> bool {
        let (now, is_well) = (frames.now(), !aim.is_missed(frames.last_second().fps));
        if !is_well && has_guests && self.well_since.is_some() {
            self.proof = (4 * self.proof).min(LONGEST_PROOF);
        }
        self.well_since = (is_well && is_free).then(|| self.well_since.unwrap_or(now));
        self.well_since.is_some_and(|since| now - since >= self.proof)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FrameSample;

    #[test]
    fn help_stops_before_the_game_needs_any_and_is_slower_to_start_again() {
        let (mut frames, mut generosity, aim) =
            (Frames::default(), Generosity::default(), Aim::new(60.0, None));
        let mut until = |wanted: bool, frame_ms| {
            let began = frames.now();
            while generosity.allows(&frames, aim, true, !wanted) != wanted {
                frames
                    .push(FrameSample { elapsed: Duration::from_millis(frame_ms), ..FrameSample::default() });
            }
            ((frames.now() - began).as_secs(), aim.is_missed(frames.fps()))
        };
        assert_eq!(
            [until(true, 16), until(false, 25), until(true, 16)],
            [(3, false), (0, false), (12, false)]
        );
    }
}
