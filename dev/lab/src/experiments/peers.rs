//! A weak game whose cloud is full, as its peers fail one by one, and then a worker appears.

use std::{io, time::Duration};

use anyhow::{Result, anyhow};
use fogline_sample::{
    game::Game,
    pacer::Throttle,
    scene::{GroupOptions, Scene},
};
use fogline_sdk::{Config, Placement};
use fogline_testkit::stack::Stack;
use serde_json::{Map, Value, json};

use super::{CPU_SHARE, Smoothness, failover::worker, is_remote, worst};

const SETTLING: Duration = Duration::from_secs(4);
/// Each peer is named for the fault that it will get.
const FATES: [&str; 3] = ["killed", "frozen", "lying"];

fn placement(game: &Game) -> Placement {
    game.status().map_or(Placement::Local, |status| status.placement)
}

/// Keeps playing while `job` starts processes on another thread.
fn meanwhile(game: &mut Game, job: impl FnOnce() -> io::Result<()> + Send) -> Result<()> {
    std::thread::scope(|scope| {
        let job = scope.spawn(job);
        Smoothness::default().play_until(game, "a process to start", |_| job.is_finished())?;
        Ok(job.join().map_err(|_| anyhow!("a process could not be started"))??)
    })
}

fn last_fps(game: &Game) -> Option<u32> {
    game.seconds.last().map(|second| second.fps)
}

pub(super) fn run(scene: &Scene) -> Result<Value> {
    let mut stack = Stack::with_full_workers(&std::env::current_exe()?)?;
    stack.add_peer(FATES[0], &[])?;
    let mut game = Game::new(Config::new(stack.access()), Throttle::Thread(CPU_SHARE))?;
    game.add(scene.clone(), GroupOptions { sheds: true, allows_peers: true, ..GroupOptions::default() })?;
    let first = Smoothness::default().play_until(&mut game, "a peer", |game| placement(game).is_peer())?;

    let mut faults = Map::new();
    for fate in FATES {
        tracing::info!("a peer is {fate}");
        meanwhile(&mut game, || match fate {
            "killed" => stack.add_peer("frozen", &[]),
            "frozen" => stack.spawn(
                "lying",
                &["rogue-peer", &format!("--test-data={}", stack.prepare_rogue()?.display())],
            ),
            _ => Ok(()),
        })?;
        Smoothness::default().play_for(&mut game, SETTLING)?;
        let victim = placement(&game);
        let fps = last_fps(&game);
        let mut seen = Smoothness::default();
        anyhow::ensure!(victim.is_peer(), "the group had left its peer before that was {fate}");
        match fate {
            "killed" => stack.server(fate).kill(),
            "frozen" => stack.server(fate).freeze()?,
            _ => stack.set_rogue_lying()?,
        }
        let dropped =
            seen.play_until(&mut game, "the peer to be dropped", |game| placement(game) != victim)?;
        let next =
            (fate != "lying").then(|| seen.play_until(&mut game, "the next peer", is_remote)).transpose()?;
        let figures = json!({
            "fps_before": fps,
            "dropped_in_s": dropped.as_secs_f64(),
            "on_the_next_in_s": next.map(|next| (dropped + next).as_secs_f64()),
            "still_ms": seen.longest_still.as_secs_f64() * 1e3,
        });
        faults.insert(fate.into(), figures);
    }

    let is_shedding = |game: &Game| game.status().is_ok_and(|status| status.allowance.is_some());
    let shed = Smoothness::default().play_until(&mut game, "shedding", is_shedding)?;
    Smoothness::default().play_for(&mut game, 2 * SETTLING)?;
    let alone =
        json!({ "shed_in_s": shed.as_secs_f64(), "fps": last_fps(&game), "objects": game.objects().count() });
    let began = game.wall;
    meanwhile(&mut game, || stack.add("roomy", worker(scene), &[]))?;
    Smoothness::default().play_until(&mut game, "its objects", |game| {
        is_remote(game) && game.objects().count() == scene.objects()
    })?;
    let whole = game.wall - began;
    Smoothness::default().play_for(&mut game, SETTLING)?;
    Ok(json!({
        "slowest_drop_s": worst(&faults, "dropped_in_s", f64::max),
        "first_peer_at_s": first.as_secs_f64(),
        "peers": faults,
        "alone": alone,
        "with_a_worker": { "whole_in_s": whole.as_secs_f64(), "fps": last_fps(&game), "objects": game.objects().count(), "placement": placement(&game).to_string() },
    }))
}
