//! `fogline lab`: experiments that measure what the README claims.

mod failover;
mod offload;
mod pile;
mod seam;

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use fogline_sdk::{Event, Placement, Vec3};
use serde_json::Value;

use crate::game::Game;

/// The weak device of the experiments.
const CPU_SHARE: f32 = 0.15;
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Name {
    /// Whether the pile is real work, on three levels, in the game and on a worker
    Pile,
    /// A weak device's frame rate, alone and with help
    Offload,
    /// How far objects stray from their authority's motion in a hand-over, in virtual time
    Seam,
    /// What the player sees when each process is killed or drained
    Failover,
}

#[derive(Debug, clap::Args)]
pub struct Settings {
    name: Name,
    /// Print one line of JSON, not a table
    #[arg(long, env = "FOGLINE_JSON")]
    json: bool,
    /// How many boxes
    #[arg(long, env = "FOGLINE_OBJECTS", default_value = "1000", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=50_000))]
    objects: u32,
    /// The length of each run of `pile` and `offload`
    #[arg(long, env = "FOGLINE_SECONDS", default_value = "30", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// The folder that holds levels/dungeon.obj and levels/nav_test.obj, for `pile`
    #[arg(long = "test-data", env = "FOGLINE_TEST_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
}

pub fn run(settings: &Settings) -> Result<()> {
    let (boxes, length) = (settings.objects as usize, Duration::from_secs(settings.seconds.into()));
    let figures = match settings.name {
        Name::Pile => pile::run(boxes, length, settings.data.as_deref()),
        Name::Offload => offload::run(boxes, length),
        Name::Seam => seam::run(boxes),
        Name::Failover => failover::run(boxes),
    }?;
    if settings.json {
        println!("{figures}");
    } else {
        print_table("", &figures);
    }
    Ok(())
}

fn print_table(path: &str, value: &Value) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, value)| print_table(&format!("{path}.{name}"), value))
        }
        Value::Number(number) if number.is_f64() => {
            println!("{:<56}{:.3}", &path[1..], number.as_f64().unwrap_or_default())
        }
        value => println!("{:<56}{value}", &path[1..]),
    }
}

/// The greatest value of a figure over some runs, or with `f64::min` the least.
fn worst(runs: &serde_json::Map<String, Value>, figure: &str, pick: fn(f64, f64) -> f64) -> Option<f64> {
    runs.values().filter_map(|run| run[figure].as_f64()).reduce(pick)
}

/// What a player would notice, over the frames that it has watched.
#[derive(Debug, Default)]
pub(crate) struct Smoothness {
    /// The longest time from a frame in which some box moved to the next such frame.
    pub(crate) longest_still: Duration,
    /// The furthest that a box moved in one frame, in metres.
    pub(crate) longest_step: f32,
    longest_sdk_call: Duration,
    moves: u32,
    last: Option<(Duration, Vec<Vec3>)>,
}

impl Smoothness {
    pub(crate) fn watch(&mut self, game: &Game) {
        let positions: Vec<_> = game.boxes().map(|(_, motion)| motion.pose.position).collect();
        let (moved_at, before) = self.last.get_or_insert_with(|| (game.wall, Vec::new()));
        let step = before.iter().zip(&positions).fold(0.0, |step, (from, to)| from.distance(*to).max(step));
        self.longest_still = self.longest_still.max(game.wall - *moved_at);
        self.longest_step = self.longest_step.max(step);
        self.longest_sdk_call = self.longest_sdk_call.max(game.sdk_time);
        (*moved_at, *before) = (if step > 0.001 { game.wall } else { *moved_at }, positions);
    }

    /// Plays until `is_done`, and returns how long that took.
    fn play_until(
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

    fn play_for(&mut self, game: &mut Game, length: Duration) -> Result<()> {
        let end = game.wall + length;
        while game.wall < end {
            self.frame(game)?;
        }
        Ok(())
    }

    fn frame(&mut self, game: &mut Game) -> Result<()> {
        for event in game.frame()? {
            tracing::debug!("{:.2} s: {event}", game.wall.as_secs_f32());
            self.moves += u32::from(matches!(event, Event::Moved { .. }));
        }
        self.watch(game);
        Ok(())
    }
}

fn is_remote(game: &Game) -> bool {
    game.status().is_ok_and(|status| status.placement != Placement::Local)
}
