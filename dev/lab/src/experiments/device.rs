//! What a scene costs the game's whole process, in the game and offloaded.

use std::time::Duration;

use anyhow::{Result, ensure};
use cpu_time::ProcessTime;
use fogline_sample::{game::Game, pacer::Throttle, scene::Scene};
use fogline_sdk::{Access, Config, Pin, Vec3};
use fogline_testkit::stack::Stack;
use serde_json::{Value, json};

use super::is_remote;

/// After this long the boxes have landed, and a group that is pinned to a worker has reached it.
const SETTLING: Duration = Duration::from_secs(3);

/// CPU seconds for each simulated second, so that a game which falls behind does not look cheaper.
fn cores(access: Access, pin: Pin, scene: &Scene, length: Duration, reads_poses: bool) -> Result<f64> {
    let mut game = Game::start(Config::new(access), pin, scene, Throttle::None)?;
    while game.wall < SETTLING {
        game.frame()?;
    }
    let cpu = ProcessTime::now();
    let began = game.status()?.time;
    while game.wall < SETTLING + length {
        game.frame()?;
        if reads_poses {
            std::hint::black_box(game.objects().map(|(_, motion)| motion.pose.position).sum::<Vec3>());
        }
    }
    ensure!(is_remote(&game) == (pin == Pin::Remote), "no worker has the group");
    Ok(cpu.elapsed().div_duration_f64(game.status()?.time - began))
}

pub(super) fn run(scene: &Scene, length: Duration) -> Result<Value> {
    let local = cores(Access::offline(), Pin::Local, scene, length, false)?;
    let stack = Stack::dev(&std::env::current_exe()?, &["--cpu-budget=2"])?;
    let offloaded = cores(stack.access(), Pin::Remote, scene, length, false)?;
    let reading = cores(stack.access(), Pin::Remote, scene, length, true)?;
    // This scene has only the ball, which leaves just the cost of waking for frames and packets.
    let empty = cores(
        stack.access(),
        Pin::Remote,
        &Scene::Pile(fogline_sample::pile::Pile::new(None, 0)?),
        length / 3,
        false,
    )?;
    Ok(json!({
        "cpu_ratio": offloaded / local,
        "cpu_ratio_reading_every_pose": reading / local,
        "local_cores": local,
        "offloaded_cores": offloaded,
        "offloaded_reading_cores": reading,
        "offloaded_empty_cores": empty,
    }))
}
