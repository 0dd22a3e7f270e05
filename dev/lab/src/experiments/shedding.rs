//! A weak game with no platform, as its scene fills: the thesis's experiments 6 to 8, and a pile that comes at once.

use std::time::Duration;

use anyhow::{Context, Result};
use fogline_sample::{
    game::{Game, Second},
    pacer::Throttle,
    particles_scene::LOD_STEPS,
    scene::{GroupOptions, SceneName},
};
use fogline_sdk::{Access, Config, Event, Pin};
use serde_json::{Map, Value, json};

use super::{CPU_SHARE, worst};

const GOOD_FPS: f64 = 58.0;
/// How long a game plays on after it has first shed. It has the first `RECOVERY_S` of that to recover in.
const AFTERMATH: Duration = Duration::from_secs(25);
const RECOVERY_S: usize = 5;
/// A fixed count of objects is played for this long.
const TRIAL_S: usize = 8;
/// The first seconds of a trial, which are not judged.
const WARM_UP_S: usize = 2;

/// Each run's name, scene, most objects, objects a second if they do not come at once, and share of a core.
/// The crowd has a weaker device, since at 20 agents a second it would take minutes to trouble the usual one.
const RUNS: [(&str, SceneName, usize, Option<f64>, f32); 4] = [
    ("ai", SceneName::Crowd, 2_000, Some(20.0), CPU_SHARE / 3.0),
    ("physics", SceneName::Pile, 2_000, Some(50.0), CPU_SHARE),
    ("particles", SceneName::Particles, 200_000, Some(1_100.0), CPU_SHARE),
    ("at_once", SceneName::Pile, 1_000, None, CPU_SHARE),
];

fn mean(values: impl ExactSizeIterator<Item = usize>) -> f64 {
    let count = values.len();
    values.sum::<usize>() as f64 / count as f64
}

/// Whether this many objects hold the frame rate with nothing shed. `ground` is the count that their ground is made
/// for.
fn holds(name: SceneName, objects: usize, ground: usize, share: f32) -> Result<bool> {
    let mut game = Game::start(
        Config::new(Access::offline()),
        Pin::Local,
        &name.plain(ground)?,
        Throttle::Process(share),
    )?;
    game.scene_groups[0].most = objects;
    while game.seconds.len() < TRIAL_S {
        game.frame()?;
    }
    Ok(mean(game.seconds[WARM_UP_S..].iter().map(|second| second.fps as usize)) >= GOOD_FPS)
}

/// The largest count that holds the frame rate, to within 4%, on the same ground. The search starts from `guess`.
fn largest_fixed(name: SceneName, ground: usize, share: f32, guess: f64) -> Result<f64> {
    let mut low = None;
    let mut high = None;
    let mut next = guess.max(10.0);
    loop {
        if holds(name, next as usize, ground, share)? {
            low = Some(next);
        } else {
            high = Some(next);
        }
        next = match (low, high) {
            (Some(low), Some(high)) if high < 1.04 * low => return Ok(low),
            (Some(low), Some(high)) => f64::sqrt(low * high),
            (Some(low), None) if low >= ground as f64 => return Ok(low),
            (Some(low), None) => (1.25 * low).min(ground as f64),
            (None, _) => {
                Some(next / 1.25).filter(|next| *next >= 1.0).context("no count holds the frame rate")?
            }
        };
    }
}

/// The outcome of one run that sheds load.
#[derive(Debug)]
pub(super) struct Shed {
    pub(super) figures: Value,
    pub(super) seconds: Vec<Second>,
    pub(super) cpu_share: f32,
}

/// Runs the thesis's shedding experiment with this scene.
pub(super) fn shed(scene: SceneName) -> Result<Shed> {
    let (_, _, objects, rate, share) =
        RUNS.into_iter().find(|(_, name, ..)| *name == scene).context("no such experiment")?;
    play(scene, objects, rate, share)
}

fn play(name: SceneName, objects: usize, rate: Option<f64>, share: f32) -> Result<Shed> {
    let lod_steps = if name == SceneName::Particles { LOD_STEPS } else { 0 };
    let mut game = Game::new(Config::new(Access::offline()).lod_steps(lod_steps), Throttle::Process(share))?;
    game.add(name.plain(objects)?, GroupOptions { sheds: true, ..GroupOptions::default() })?;
    game.spawning = Duration::from_secs_f64(rate.map_or(0.0, |rate| objects as f64 / rate));
    let mut acted = None;
    let mut steps = 0;
    let cpu = cpu_time::ProcessTime::now();
    while acted.is_none_or(|acted| game.wall < acted + AFTERMATH) {
        anyhow::ensure!(
            acted.is_some() || game.wall < game.spawning + AFTERMATH,
            "this machine never needs to shed {objects} objects"
        );
        for event in game.frame()? {
            tracing::debug!("{:.2} s: {event}", game.wall.as_secs_f32());
            acted = acted.or(matches!(event, Event::Shed { .. }).then_some(game.wall));
            steps += 1;
        }
    }
    let acted_s = acted.unwrap_or_default().as_secs_f64();
    let seconds = &game.seconds;
    let first = acted_s.ceil() as usize;
    let good = seconds[first..].iter().position(|second| f64::from(second.fps) >= GOOD_FPS);
    let settled = &seconds[first + RECOVERY_S..];
    let figures = json!({
        "acted_at_s": acted_s,
        "under_30_s": seconds.split(|second| second.fps >= 30).map(<[_]>::len).max(),
        "recovered_in_s": good.map(|index| (first + index + 1) as f64 - acted_s),
        "fps_after": mean(settled.iter().map(|second| second.fps as usize)),
        "least_fps_after": settled.iter().map(|second| second.fps).min(),
        "steps": steps,
        "kept": mean(settled.iter().map(|second| second.objects)),
        "cpu_s": cpu.elapsed().as_secs_f64(),
    });
    Ok(Shed { figures, seconds: game.seconds, cpu_share: share })
}

pub(super) fn run(only: Option<SceneName>) -> Result<Value> {
    let mut runs = Map::new();
    for (name, scene, objects, rate, share) in
        RUNS.into_iter().filter(|(_, scene, ..)| only.is_none_or(|only| only == *scene))
    {
        tracing::info!("{name}");
        let mut figures = play(scene, objects, rate, share).context(name)?.figures;
        let kept = figures["kept"].as_f64().unwrap_or_default();
        let fixed = largest_fixed(scene, objects, share, kept).context(name)?;
        figures["largest_fixed"] = fixed.into();
        figures["kept_share"] = (kept / fixed).into();
        runs.insert(name.into(), figures);
    }
    let filling: Map<_, _> = runs.clone().into_iter().filter(|(name, _)| name != "at_once").collect();
    let has_recovered = runs.values().all(|run| run["recovered_in_s"].is_number());
    Ok(json!({
        "longest_under_30_s": worst(&filling, "under_30_s", f64::max),
        "slowest_recovery_s": worst(&runs, "recovered_in_s", f64::max).filter(|_| has_recovered),
        "least_kept_share": worst(&runs, "kept_share", f64::min),
        "at_once_acted_at_s": runs.get("at_once").map(|run| &run["acted_at_s"]),
        "runs": runs,
    }))
}
