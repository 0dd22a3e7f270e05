//! Whether the pile is real work: it keeps its boxes, keeps moving and keeps time.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result};
use fogline_sample::{game::Game, pacer::Throttle, pile::Pile, scene::Scene};
use fogline_sdk::{Config, Pin};
use fogline_testkit::stack::Stack;
use fogline_tools::files::read_level;
use serde_json::{Map, Value, json};

use super::{Smoothness, worst};

pub(super) fn run(boxes: usize, length: Duration, data: &Path) -> Result<Value> {
    let levels = data.join("levels");
    let stack = Stack::dev(&std::env::current_exe()?, &[])?;
    let mut runs = Map::new();
    for name in ["flat", "dungeon", "nav_test"] {
        let level =
            (name != "flat").then(|| read_level(&levels.join(name).with_extension("obj"))).transpose()?;
        let pile = Pile::new(level, boxes)?;
        for (pin, place) in [(Pin::Local, "local"), (Pin::Remote, "remote")] {
            tracing::info!("{name}, {place}");
            let mut game =
                Game::start(Config::new(stack.access()), pin, &Scene::Pile(pile.clone()), Throttle::None)?;
            Smoothness::default().play_for(&mut game, length)?;
            let last = game.seconds.last().context("no second ended")?;
            let status = game.status()?;
            let figures = json!({
                "placement": last.placement,
                "objects": last.objects,
                "inside_walls": last.inside_walls,
                "moving_share": last.moving as f64 / boxes as f64,
                "time_error": (status.time.div_duration_f64(game.wall) - 1.0).abs(),
                "step_ms": status.step_cost.as_secs_f64() * 1e3,
                "walls_apart_m": pile.arena.side,
            });
            runs.insert(format!("{name}_{place}"), figures);
        }
    }
    Ok(json!({
        "fewest_inside_walls": worst(&runs, "inside_walls", f64::min),
        "least_moving_share": worst(&runs, "moving_share", f64::min),
        "worst_time_error": worst(&runs, "time_error", f64::max),
        "runs": runs,
    }))
}
