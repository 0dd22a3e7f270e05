//! Each placement of the herd's four free components beside the automatic one, for a weak game with no frame cap.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use fogline_sample::herd::{self, HerdGame, MOVABLE_COMPONENTS, Model};
use fogline_sdk::{Access, Config, EmulatedLink, Graph, GroupConfig, Module, Output, Pin, Placement};
use fogline_testkit::stack::Stack;
use serde_json::{Map, Value, json};

use super::{CPU_SHARE, PATIENCE, choose, quantile, worst};

const ROUNDS: usize = 5;
const RTT: Duration = Duration::from_millis(20);
/// This limit is wide enough to rule out no placement that could be the best.
const LATENCY_LIMIT: Duration = Duration::from_millis(250);
/// The wait after the hand-over. Each run is a new group, so the automatic placement starts with nothing measured.
const SETTLING: Duration = Duration::from_millis(700);
/// A machine's speed wanders by more than the best placements differ. So each automatic run is extended, as is any
/// run that reaches this share of the best rate so far.
const CONTENDER_SHARE: f64 = 0.8;
/// An extended run goes on for this many times its length again.
const EXTENSION: u32 = 6;

/// A bit for each component on the worker, or `None` for the SDK's choice.
type PlacementMask = Option<usize>;

fn group() -> GroupConfig {
    GroupConfig::new("herd").pin(Pin::Remote).tick_hz(240)
}

/// Returns the passes a second, and which components ended up on the worker. `best` is the highest rate so far.
fn measure(
    game: &mut HerdGame,
    graph: &Graph,
    choice: PlacementMask,
    length: Duration,
    best: f64,
) -> Result<(f64, String)> {
    game.restart(group(), graph.clone())?;
    if let Some(bits) = choice {
        game.place(|name| {
            MOVABLE_COMPONENTS
                .iter()
                .position(|free| *free == name)
                .is_some_and(|index| bits >> index & 1 == 1)
        })?;
    }
    let is_remote = |game: &HerdGame| {
        game.session.status(game.group).is_ok_and(|status| status.placement != Placement::Local)
    };
    let began = game.wall;
    while !is_remote(game) {
        ensure!(game.wall < began + PATIENCE, "no worker took the group");
        game.frame()?;
    }
    // A run is timed from one output to another, so that a slow placement's rate is not rounded.
    let mut play_until = |time: Duration| -> Result<(usize, Duration)> {
        let began = game.wall;
        let mut passes = 0;
        loop {
            let finished = game.frame()?.len();
            passes += finished;
            if finished > 0 && game.wall >= began + time {
                return Ok((passes, game.wall - began));
            }
        }
    };
    play_until(SETTLING)?;
    let (mut passes, mut took) = play_until(length)?;
    if choice.is_none() || passes as f64 / took.as_secs_f64() >= CONTENDER_SHARE * best {
        let (more, longer) = play_until(length * EXTENSION)?;
        passes += more;
        took += longer;
    }
    let last_event = std::iter::from_fn(|| game.session.next_event()).last().map(|event| event.to_string());
    ensure!(is_remote(game), "the group lost its worker: {}", last_event.unwrap_or_default());
    Ok((passes as f64 / took.as_secs_f64(), game.remote()?))
}

fn median(runs: &[(f64, String)]) -> f64 {
    quantile(&mut Vec::from_iter(runs.iter().map(|(rate, _)| *rate)), 0.5).unwrap_or(0.0)
}

fn at_rate(stack: &Stack, graph: &Graph, kilobytes: u32, length: Duration, seed: u64) -> Result<Value> {
    let link = EmulatedLink::default().rtt(RTT).kbps(Some(8.0 * kilobytes as f32));
    let config = Config::new(stack.access()).log(|_, line| tracing::debug!("{line}"));
    let mut game = HerdGame::new(config, Some(link), Some(CPU_SHARE), group(), graph.clone())?.uncapped();
    let mut choices: Vec<PlacementMask> =
        (0..1 << MOVABLE_COMPONENTS.len()).map(Some).chain([None]).collect();
    let mut runs = std::collections::BTreeMap::<_, Vec<_>>::new();
    let mut random = fastrand::Rng::with_seed(seed);
    for _ in 0..ROUNDS {
        random.shuffle(&mut choices);
        for choice in &choices {
            let best = runs.values().map(|runs| median(runs)).fold(0.0, f64::max);
            let run = measure(&mut game, graph, *choice, length, best)?;
            tracing::debug!(kilobytes, ?choice, ?run);
            runs.entry(*choice).or_default().push(run);
        }
    }
    let automatic = runs.remove(&None).unwrap_or_default();
    let mut fixed: Vec<_> = runs.values().map(|runs| (runs[0].1.clone(), median(runs))).collect();
    fixed.sort_by(|a, b| a.1.total_cmp(&b.1));
    let ((_, least), (best, most)) =
        fixed.first().cloned().zip(fixed.last().cloned()).context("nothing was run")?;
    Ok(json!({
        "auto_fps": median(&automatic),
        "auto_to_best": median(&automatic) / most,
        "auto_on_worker": automatic.iter().map(|run| &run.1).collect::<Vec<_>>(),
        "best_fps": most,
        "best_on_worker": best,
        "worst_to_best": least / most,
        "fps": fixed.into_iter().map(|(names, fps)| (names, fps.into())).collect::<Map<_, _>>(),
    }))
}

/// How soon the placement follows a link that drops from 1,000 to 100 kB/s, and whether that changes any output.
fn narrowing(stack: &Stack, graph: &Graph) -> Result<Value> {
    let drop_ms = 5_000;
    let end = Duration::from_secs(10);
    // The link's capacity, as the milliseconds at which 1,500 bytes may cross.
    let moments: Vec<u32> =
        (0..drop_ms * 2 / 3).map(|at| at * 3 / 2).chain((drop_ms..60_000).step_by(15)).collect();
    let link = EmulatedLink::default().rtt(RTT).capacity(&moments, &moments);
    let mut game =
        HerdGame::new(Config::new(stack.access()), Some(link), Some(CPU_SHARE), group(), graph.clone())?
            .uncapped();
    // Keeping every vertex would take gigabytes.
    let checksum = |output: &Output| output.get("vertices").map(crc32fast::hash);
    let dropped = Duration::from_millis(drop_ms.into());
    let mut placements = Vec::new();
    let mut outputs = Vec::new();
    while game.wall < end {
        outputs.extend(game.frame()?.iter().map(checksum));
        placements.push((game.wall, game.remote()?));
    }
    let at = |time: Duration| placements.iter().rfind(|(wall, _)| *wall <= time).map(|(_, names)| names);
    let before = at(dropped);
    let after = at(Duration::MAX);
    let settled = placements.iter().rfind(|(_, names)| Some(names) != after).map(|(wall, _)| *wall);
    let mut alone =
        HerdGame::new(Config::new(Access::offline()), None, None, group(), graph.clone())?.uncapped();
    let mut expected = Vec::new();
    while expected.len() < outputs.len() {
        expected.extend(alone.frame()?.iter().map(checksum));
    }
    Ok(json!({
        "on_worker_before": before,
        "on_worker_after": after,
        "changed_after_s": settled.filter(|_| before != after).map(|wall| wall.saturating_sub(dropped).as_secs_f64()),
        "passes": outputs.len(),
        "passes_that_differ": outputs.iter().zip(&expected).filter(|(output, expected)| output != expected).count(),
    }))
}

pub(super) fn run(animals: u32, length: Duration, data: &Path, only: &[String], seed: u64) -> Result<Value> {
    let model = Model::read(&data.join("models/Fox.glb"))?;
    let graph = herd::graph(&Module::new(herd::WASM)?, &model, animals)?.latency_limit(LATENCY_LIMIT);
    let mut rates = vec![1_000, 500, 100];
    let mut results = Map::new();
    choose(&mut rates, only, u32::to_string)?;
    let stack = Stack::components(&std::env::current_exe()?, &["--cpu-budget=2"])?;
    for kilobytes in rates {
        results.insert(format!("{kilobytes}_kb_per_s"), at_rate(&stack, &graph, kilobytes, length, seed)?);
    }
    Ok(json!({
        "worst_auto_to_best": worst(&results, "auto_to_best", f64::min),
        "highest_worst_to_best": worst(&results, "worst_to_best", f64::max),
        "animals": animals,
        "narrowing": narrowing(&stack, &graph)?,
        "rates": results,
    }))
}
