//! What a small group costs a worker, its gateway and NATS, and what a group or a world costs while it sleeps.

mod games;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fogline_sample::{game::Game, pacer::Throttle, pile::Pile, scene::Scene};
use fogline_sdk::{Config, Pin};
use fogline_testkit::{
    client::Backend,
    servers::wait_for,
    stack::{KEY, Stack},
};
use games::{BALL_RADIUS, BALLS, Games, Play, resting_place};
use serde_json::{Map, Value, json};

use crate::process;

const WORKER: &str = "physics-worker";
/// After this long, a new connection has stopped its first burst of probes, and resting balls are asleep.
const SETTLING: Duration = Duration::from_secs(5);
/// A pile of this many boxes takes longer over a step than the step simulates.
const HEAVY_BOXES: usize = 5_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Load {
    Games(Play),
    /// Bouncing games, beside one whose group is too heavy for the worker.
    BesideHeavy,
    Worlds,
}

/// The cores that the worker takes, and those that the gateway and NATS take.
#[derive(Debug, Clone, Copy)]
struct Cores {
    worker: f64,
    gateway: f64,
    nats: f64,
}

fn cores_during(stack: &Stack, wait: impl FnOnce() -> Result<()>) -> Result<Cores> {
    let read = || [WORKER, "gateway", "nats"].map(|name| process::cpu_seconds(stack.pid(name)));
    let before = read();
    let began = Instant::now();
    wait()?;
    let mut cores = [0.0; 3];
    for (cores, (before, after)) in cores.iter_mut().zip(before.into_iter().zip(read())) {
        *cores = (after? - before?) / began.elapsed().as_secs_f64();
    }
    let [worker, gateway, nats] = cores;
    Ok(Cores { worker, gateway, nats })
}

fn rest(length: Duration) -> Result<()> {
    std::thread::sleep(length);
    Ok(())
}

fn create_worlds(stack: &Stack, backend: &Backend, count: usize) -> Result<()> {
    let ground = json!({ "shape": { "box": [60, 1, 60] }, "position": [0, -0.5, 0], "fixed": true });
    let ball =
        |ball| json!({ "shape": { "sphere": BALL_RADIUS }, "position": resting_place(ball).to_array() });
    let objects: Vec<_> = (0..BALLS).map(ball).chain([ground]).collect();
    for index in 0..count {
        backend.create_world(&json!({ "name": format!("idle {index}"), "objects": objects }))?;
        std::thread::sleep(Duration::from_millis(50));
    }
    let are_running = || stack.metric(WORKER, "fogline_world_parts").filter(|parts| *parts == count as f64);
    Ok(wait_for("the worlds to run", are_running).map(drop)?)
}

/// Plays a heavy pile on the worker until `stop` is dropped.
fn play_heavy(config: Config, stop: &std::sync::mpsc::Receiver<()>) -> Result<Duration> {
    let scene = Scene::Pile(Pile::new(None, HEAVY_BOXES)?);
    let mut game = Game::new(config, Throttle::None)?;
    game.spawning = SETTLING;
    game.add(scene, fogline_sample::scene::GroupOptions { pin: Pin::Remote, ..Default::default() })?;
    while stop.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty) {
        game.frame()?;
    }
    ensure!(super::is_remote(&game), "the heavy group is not on the worker");
    Ok(game.status()?.step_cost)
}

fn measure(load: Load, count: usize, length: Duration) -> Result<Value> {
    let stack = Stack::one_worker(&std::env::current_exe()?, &["--cpu-budget=4"], count)?;
    let backend = Backend::new(&stack.url(), KEY);
    let empty = cores_during(&stack, || rest(length / 3))?;
    let empty_mb = process::resident_mb(stack.pid(WORKER))?;
    let mut figures = json!({ "count": count });
    let used = if load == Load::Worlds {
        create_worlds(&stack, &backend, count)?;
        rest(SETTLING)?;
        cores_during(&stack, || rest(length))?
    } else {
        let play = if let Load::Games(play) = load { play } else { Play::Bouncing };
        let mut games = Games::start(&backend, count, play)?;
        let (running, stop) = std::sync::mpsc::channel();
        let config = Config::new(stack.access());
        let heavy =
            (load == Load::BesideHeavy).then(|| std::thread::spawn(move || play_heavy(config, &stop)));
        games.play(SETTLING * if heavy.is_some() { 2 } else { 1 })?;
        let waited = games.waited();
        let delays = || crate::histogram::read(&stack, WORKER, "fogline_physics_worker_step_delay_seconds");
        let delays_before = delays();
        let used = cores_during(&stack, || games.play(length))?;
        figures["step_delay_p999_ms"] =
            delays().since(&delays_before).bound(0.999).map(|seconds| seconds * 1e3).into();
        figures["waited_share"] = (games.waited() - waited).div_duration_f64(length * count as u32).into();
        figures["moving_share"] = games.moving_share().into();
        figures["threads"] = process::threads(stack.pid(WORKER))?.into();
        ensure!(games.offloaded() == count, "only {} groups have stayed on the worker", games.offloaded());
        drop(running);
        if let Some(heavy) = heavy {
            let step = heavy.join().map_err(|_| anyhow::anyhow!("the heavy game has crashed"))??;
            figures["heavy_step_ms"] = (step.as_secs_f64() * 1e3).into();
        }
        used
    };
    let percent_each = |used: f64, empty: f64| 100.0 * (used - empty) / count as f64;
    let grown_mb = process::peak_mb(stack.pid(WORKER))? - empty_mb;
    figures["worker_cores"] = used.worker.into();
    figures["worker_percent_each"] = percent_each(used.worker, empty.worker).into();
    figures["gateway_percent_each"] = percent_each(used.gateway, empty.gateway).into();
    figures["nats_percent_each"] = percent_each(used.nats, empty.nats).into();
    figures["relay_percent_each"] = percent_each(used.gateway + used.nats, empty.gateway + empty.nats).into();
    figures["mib_each"] = (grown_mb * 1e6 / f64::from(1 << 20) / count as f64).into();
    Ok(figures)
}

pub(super) fn run(groups: usize, length: Duration, only: &[String]) -> Result<Value> {
    let tenth = groups.div_ceil(10);
    let mut plan = vec![
        ("bouncing", Load::Games(Play::Bouncing), groups),
        ("a_tenth", Load::Games(Play::Bouncing), tenth),
        ("steered", Load::Games(Play::Steered), groups),
        ("asleep", Load::Games(Play::Asleep), groups),
        ("worlds", Load::Worlds, groups),
        ("beside_heavy", Load::BesideHeavy, tenth),
    ];
    super::choose(&mut plan, only, |(name, ..)| name.to_string())?;
    let mut runs = Map::new();
    for (name, load, count) in plan {
        tracing::info!("{name}");
        runs.insert(name.into(), measure(load, count, length)?);
    }
    let figure = |run: &str, name: &str| runs.get(run)?[name].as_f64();
    let over = |run: &str, other: &str, name: &str| Some(figure(run, name)? / figure(other, name)?);
    let tenfold = |name: &str| over("bouncing", "a_tenth", name).map(|ratio| 10.0 * ratio);
    Ok(json!({
        "groups_per_core": figure("bouncing", "worker_cores").map(|cores| groups as f64 / cores),
        "mib_per_group": figure("bouncing", "mib_each"),
        "asleep_group_to_awake": over("asleep", "bouncing", "worker_percent_each"),
        "asleep_world_to_awake_group": over("worlds", "bouncing", "worker_percent_each"),
        "relay_percent_per_lease": figure("bouncing", "relay_percent_each"),
        "delay_beside_heavy_ms": figure("beside_heavy", "step_delay_p999_ms"),
        "tenfold_cpu": tenfold("worker_percent_each"),
        "tenfold_memory": tenfold("mib_each"),
        "runs": runs,
    }))
}
