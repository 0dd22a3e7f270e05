//! Measures the freezes and leaps that a player would notice.

use std::time::Duration;

use anyhow::{Result, ensure};
use fogline_sdk::{Event, Vec3};

use crate::game::Game;

/// How long `play_until` waits for its condition before it fails.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// An object has moved if it is this many metres from where it was in the last frame.
const LEAST_STEP: f32 = 0.001;
/// A scene has settled if no object is faster than this, in metres a second.
const SETTLED_SPEED: f32 = 0.1;

/// The worst that a player would have noticed, over the frames that were passed to `watch`.
#[derive(Debug, Default)]
pub struct Smoothness {
    /// The longest time for which no object of a scene moved, though some had the speed to.
    pub longest_still: Duration,
    /// The furthest that an object moved in one frame, in metres.
    pub longest_step: f32,
    pub longest_sdk_call: Duration,
    pub moves: u32,
    /// For each scene, when it last moved and where its objects were.
    last: Vec<(Duration, Vec<Vec3>)>,
}

impl Smoothness {
    pub fn watch(&mut self, game: &Game) {
        self.last.resize_with(game.scene_groups.len(), || (game.wall, Vec::new()));
        for (scene_group, (moved_at, before)) in game.scene_groups.iter().zip(&mut self.last) {
            let positions: Vec<_> =
                scene_group.objects(&game.session).map(|(_, motion)| motion.pose.position).collect();
            let step =
                before.iter().zip(&positions).fold(0.0, |step, (from, to)| from.distance(*to).max(step));
            self.longest_still = self.longest_still.max(game.wall - *moved_at);
            self.longest_step = self.longest_step.max(step);
            let has_settled = scene_group
                .objects(&game.session)
                .all(|(_, motion)| motion.linear_velocity.length() < SETTLED_SPEED);
            if step > LEAST_STEP || has_settled {
                *moved_at = game.wall;
            }
            *before = positions;
        }
        self.longest_sdk_call = self.longest_sdk_call.max(game.sdk_time);
    }

    /// Plays until `is_done`, and returns how long that took.
    pub fn play_until(
        &mut self,
        game: &mut Game,
        what: &str,
        is_done: impl Fn(&Game) -> bool,
    ) -> Result<Duration> {
        let began = game.wall;
        while !is_done(game) {
            ensure!(game.wall < began + PATIENCE, "gave up waiting for {what}");
            self.frame(game)?;
        }
        Ok(game.wall - began)
    }

    pub fn play_for(&mut self, game: &mut Game, length: Duration) -> Result<()> {
        let end = game.wall + length;
        while game.wall < end {
            self.frame(game)?;
        }
        Ok(())
    }

    pub fn frame(&mut self, game: &mut Game) -> Result<()> {
        for event in game.frame()? {
            tracing::debug!("{:.2} s: {event}", game.wall.as_secs_f32());
            self.moves += u32::from(matches!(event, Event::Moved { .. }));
        }
        self.watch(game);
        Ok(())
    }
}
