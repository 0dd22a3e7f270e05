//! Meiländer's test: bots join one region that is mirrored on two workers, in waves, over real QUIC and NATS.

mod bot;
pub(super) mod failover;
mod swarm;

use std::{
    collections::BTreeSet,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use bot::{BotSpec, Tally};
use fogline_testkit::{
    client::Backend,
    servers::wait_for,
    stack::{KEY, Stack},
    world::{RandomWalker, scattered},
};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use swarm::Swarm;

use super::quantile;
use crate::process;

const WAVE: usize = 20;
const BETWEEN_WAVES: Duration = Duration::from_secs(1);
const SETTLING: Duration = Duration::from_secs(4);
const ROUND_TRIP: Duration = Duration::from_millis(50);
const FRAME: Duration = Duration::from_nanos(16_666_667);
const TICK_HZ: u32 = 25;
/// The ground for each bot, in square metres. Even a bot in a corner then has over 20 others in its interest radius.
const GROUND_EACH: f32 = 36.0;
const PROCESSES: [&str; 4] = ["gateway", "nats", "a", "b"];

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn ground() -> Value {
    json!({ "shape": { "box": [2e3, 1, 2e3] }, "position": [0, -0.5, 0], "fixed": true })
}

pub(super) fn run(bots: usize, length: Duration) -> Result<Value> {
    let mut stack = Stack::worlds(&std::env::current_exe()?)?;
    let backend = Backend::new(&stack.url(), KEY);
    let side = (bots as f32 * GROUND_EACH).sqrt();
    let world = backend.create_world(&json!({
        "name": "lab world",
        "rules": { "tick_hz": TICK_HZ, "interest_radius_m": 50, "max_in_sight": 24, "max_players": bots },
        "growth": { "min_mirrors": 2, "max_mirrors": 2 },
        "spawn_points": scattered(bots, side, 1).into_iter().map(<[f32; 3]>::from).collect::<Vec<_>>(),
        "objects": [ground()],
    }))?;
    let status = || backend.call("GET", &format!("/worlds/{world}"), &Value::Null).map(|(_, status)| status);
    wait_for("two mirrors", || status().ok().filter(|status| status["part_count"] == 2))?;

    let tally = Arc::<Mutex<Tally>>::default();
    let (enlist, recruits) = mpsc::channel();
    let mut waves = Map::new();
    let swarm = Swarm::new(&backend.session()?, ROUND_TRIP, tally.clone())?;
    let playing = std::thread::spawn(move || swarm.run(&recruits));
    for at in 0..bots {
        let token = backend.session()?.token;
        let walker = RandomWalker::new(side, at as u64);
        // If the swarm has stopped, its error is reported when its thread is joined.
        _ = enlist.send(BotSpec { token, world: world.clone(), walker });
        if (at + 1) % WAVE == 0 {
            std::thread::sleep(BETWEEN_WAVES);
            let seen = std::mem::take(&mut *tally.lock());
            tracing::info!("{} bots: {:.0} ms", at + 1, mean(&seen.responses_ms));
            if (at + 1) % (4 * WAVE) == 0 {
                waves.insert(format!("{:04}", at + 1), mean(&seen.responses_ms).into());
            }
        }
    }
    std::thread::sleep(SETTLING);

    let pids = PROCESSES
        .map(|name| (name, stack.server(name).pid()))
        .into_iter()
        .chain([("bots", std::process::id())]);
    let cpu = || pids.clone().map(|(_, pid)| process::cpu_seconds(pid)).collect::<Result<Vec<_>>>();
    let steps = |timing: &str| {
        ["a", "b"].map(|name| {
            stack.metric(name, &format!("fogline_world_steps_total{{timing=\"{timing}\"}}")).unwrap_or(0.0)
        })
    };
    let first = status()?;
    let cpu_before = cpu()?;
    let steps_before = [steps("on_time"), steps("late")];
    let began = Instant::now();
    *tally.lock() = Tally::default();
    std::thread::sleep(length);
    let mut seen = std::mem::take(&mut *tally.lock());
    let seconds = began.elapsed().as_secs_f64();
    let cores = pids
        .clone()
        .zip(cpu()?.into_iter().zip(cpu_before))
        .map(|((name, _), (now, then))| (name.into(), ((now - then) / seconds).into()));
    let cores = cores.collect::<Map<_, _>>();
    let last = status()?;
    let [on_time, late] = [0, 1]
        .map(|at| steps(["on_time", "late"][at]).iter().sum::<f64>() - steps_before[at].iter().sum::<f64>());
    drop(enlist);
    playing.join().map_err(|_| anyhow!("a bot has crashed"))??;
    ensure!(last["player_count"] == bots, "only {} bots are in the world", last["player_count"]);
    let parts = |status: &Value, field: &str| {
        Vec::from_iter(status["parts"].as_array().into_iter().flatten().map(|part| part[field].to_string()))
    };
    ensure!(parts(&first, "part") == parts(&last, "part"), "a part was replaced during the run");
    Ok(json!({
        "bots": last["player_count"],
        "mean_response_ms": mean(&seen.responses_ms),
        "p99_response_ms": quantile(&mut seen.responses_ms, 0.99),
        "inputs_timed": seen.responses_ms.len(),
        "round_trip_ms": mean(&seen.rtts_ms),
        "least_moving_in_sight": quantile(&mut seen.in_sight, f64::MIN_POSITIVE),
        "mean_moving_in_sight": mean(&seen.in_sight),
        "workers": BTreeSet::from_iter(parts(&last, "worker")).len(),
        "tick_hz": TICK_HZ,
        "late_share_of_steps": late / (on_time + late),
        "kbps_each": seen.bytes_received as f64 * 8e-3 / seconds / bots as f64,
        "corrections": seen.corrections,
        "stalls": seen.stalls,
        "mean_response_ms_by_bots": waves,
        "cores": cores,
    }))
}
