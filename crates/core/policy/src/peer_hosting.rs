//! When a game that has opted in as a peer may run other players' groups.

use std::time::Duration;

use crate::{FpsGoal, Frames};

/// For how long a game must have kept up before it hosts. Each time that it has to stop, this grows fourfold.
const FIRST_PROBATION: Duration = Duration::from_secs(3);
const LONGEST_PROBATION: Duration = Duration::from_secs(768);

#[derive(Debug)]
pub struct PeerHostingPolicy {
    healthy_since: Option<Duration>,
    probation: Duration,
}

impl Default for PeerHostingPolicy {
    fn default() -> Self {
        Self { healthy_since: None, probation: FIRST_PROBATION }
    }
}

impl PeerHostingPolicy {
    /// Whether to host now. Hosting stops after one bad second, which is sooner than the game would ask for help
    /// itself.
    pub fn allows(&mut self, frames: &Frames, fps_goal: FpsGoal, is_free: bool, is_hosting: bool) -> bool {
        let now = frames.now();
        let is_healthy = !fps_goal.is_missed(frames.last_second().fps);
        if !is_healthy && is_hosting && self.healthy_since.is_some() {
            self.probation = (4 * self.probation).min(LONGEST_PROBATION);
        }
        self.healthy_since = (is_healthy && is_free).then(|| self.healthy_since.unwrap_or(now));
        self.healthy_since.is_some_and(|since| now - since >= self.probation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FrameSample;

    #[test]
    fn help_stops_before_the_game_needs_any_and_is_slower_to_start_again() {
        let mut frames = Frames::default();
        let mut policy = PeerHostingPolicy::default();
        let fps_goal = FpsGoal::new(60.0, None);
        let mut until = |wanted: bool, frame_ms| {
            let began = frames.now();
            while policy.allows(&frames, fps_goal, true, !wanted) != wanted {
                frames
                    .push(FrameSample { elapsed: Duration::from_millis(frame_ms), ..FrameSample::default() });
            }
            ((frames.now() - began).as_secs(), fps_goal.is_missed(frames.fps()))
        };
        assert_eq!(
            [until(true, 16), until(false, 25), until(true, 16)],
            [(3, false), (0, false), (12, false)]
        );
    }
}
