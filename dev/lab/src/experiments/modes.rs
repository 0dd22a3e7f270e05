//! A weak device's frame rate as its scene fills, alone and in each mode: the thesis's experiments 1 to 5.

use std::time::Duration;

use anyhow::Result;
use fogline_sample::{
    game::Game,
    pacer::Throttle,
    scene::{GroupOptions, Scene},
};
use fogline_sdk::{Access, Config, Mode, Pin};
use fogline_testkit::stack::Stack;
use serde_json::{Map, Value, json};

use super::{CPU_SHARE, Smoothness};

/// Each mode is played this often, in turn, because one run on a shared machine says little.
const ROUNDS: usize = 3;

/// Plays a scene that fills in the first two thirds of the run. Returns three means over the last third: the frame
/// rate, the share of time offloaded, and the share of objects inside the arena's walls.
fn play(access: Access, scene: &Scene, pin: Pin, mode: Mode, length: Duration) -> Result<[f64; 3]> {
    let mut game = Game::new(Config::new(access), Throttle::Process(CPU_SHARE))?;
    game.add(scene.clone(), GroupOptions { pin, mode, ..GroupOptions::default() })?;
    game.spawning = length * 2 / 3;
    Smoothness::default().play_for(&mut game, length)?;
    let last = &game.seconds[game.seconds.len() * 2 / 3..];
    let mean = |figure: &dyn Fn(&fogline_sample::game::Second) -> f64| {
        last.iter().map(figure).sum::<f64>() / last.len() as f64
    };
    Ok([
        mean(&|second| second.fps.into()),
        mean(&|second| f64::from(second.placement != "local")),
        mean(&|second| second.inside_walls as f64 / second.objects as f64),
    ])
}

pub(super) fn run(scene: &Scene, length: Duration) -> Result<Value> {
    let mut modes = vec![
        ("alone", (Pin::Local, Mode::Full)),
        ("full", (Pin::Auto, Mode::Full)),
        ("partial", (Pin::Auto, Mode::Partial)),
    ];
    if let Scene::Crowd(_) = scene {
        modes.extend([("paths", (Pin::Auto, Mode::Paths)), ("paths_pinned", (Pin::Remote, Mode::Paths))]);
    }
    let stack = Stack::dev(&std::env::current_exe()?, &[])?;
    let mut sums = vec![[0.0; 3]; modes.len()];
    for (at, &(name, (pin, mode))) in modes.iter().enumerate().cycle().take(ROUNDS * modes.len()) {
        let access = if pin != Pin::Local { stack.access() } else { Access::offline() };
        let figures = play(access, scene, pin, mode, length)?;
        tracing::info!("{name}: {:.1} FPS", figures[0]);
        sums[at] = std::array::from_fn(|figure| sums[at][figure] + figures[figure] / ROUNDS as f64);
    }
    let mut figures = json!({});
    let mut runs = Map::new();
    for ((name, _), [fps, helped, in_place]) in modes.iter().zip(&sums) {
        figures[format!("{name}_fps")] = (*fps).into();
        runs.insert(
            name.to_string(),
            json!({ "over_alone": fps / sums[0][0], "helped_share": helped, "in_place_share": in_place }),
        );
    }
    figures["runs"] = runs.into();
    Ok(figures)
}
