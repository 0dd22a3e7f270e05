//! What a player on a weak device sees when each process is killed, and when a worker drains.

use std::time::Duration;

use anyhow::Result;
use fogline_sample::{game::Game, pacer::Throttle, scene::Scene};
use fogline_sdk::{Config, Pin};
use fogline_testkit::stack::Stack;
use serde_json::{Map, Value, json};

use super::{CPU_SHARE, Smoothness, is_remote, worst};

const OUTAGE: Duration = Duration::from_secs(4);
const SETTLING: Duration = Duration::from_secs(2);

pub(super) fn worker(scene: &Scene) -> &'static str {
    if let Scene::Crowd(_) = scene { "ai-worker" } else { "physics-worker" }
}

fn offloaded(stack: &Stack, scene: &Scene, throttle: Throttle, pin: Pin) -> Result<Game> {
    let mut game = Game::start(Config::new(stack.access()), pin, scene, throttle)?;
    Smoothness::default().play_until(&mut game, "the group to be offloaded", is_remote)?;
    Smoothness::default().play_for(&mut game, SETTLING)?;
    Ok(game)
}

fn figures(seen: &Smoothness, game: &Game) -> Value {
    json!({
        "still_ms": seen.longest_still.as_secs_f64() * 1e3,
        "step_m": seen.longest_step,
        "hand_overs": seen.moves,
        "objects": game.objects().count(),
    })
}

fn kill(mut stack: Stack, victim: &str, scene: &Scene) -> Result<Value> {
    tracing::info!("killing {victim}");
    let mut game = offloaded(&stack, scene, Throttle::Process(CPU_SHARE), Pin::Auto)?;
    let mut seen = Smoothness::default();
    stack.server(victim).kill();
    seen.play_for(&mut game, OUTAGE)?;
    let waited = std::thread::scope(|scope| {
        let restart = scope.spawn(|| stack.server(victim).restart());
        let waited = seen.play_until(&mut game, "help to return", is_remote);
        seen.play_for(&mut game, SETTLING)?;
        restart.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        waited
    })?;
    let mut figures = figures(&seen, &game);
    figures["offloaded_again_s"] = waited.as_secs_f64().into();
    Ok(figures)
}

/// Takes a group back, sends it out and moves it to a second worker, in a game that is not throttled.
fn hand_overs(mut stack: Stack, scene: &Scene) -> Result<Map<String, Value>> {
    let mut game = offloaded(&stack, scene, Throttle::None, Pin::Remote)?;
    let mut runs = Map::new();
    for name in ["back", "steady_local", "out", "drain"] {
        tracing::info!("{name}");
        match name {
            "back" => game.session.pin(game.scene_groups[0].group, Pin::Local)?,
            "out" => game.session.pin(game.scene_groups[0].group, Pin::Remote)?,
            "drain" => {
                std::thread::scope(|scope| {
                    let adding = scope.spawn(|| {
                        stack.add("second", worker(scene), &[]).and_then(|()| stack.wait_for_workers(3))
                    });
                    Smoothness::default()
                        .play_until(&mut game, "a second worker", |_| adding.is_finished())?;
                    anyhow::Ok(adding.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
                })?;
                stack.server(worker(scene)).terminate()?;
            }
            _ => {}
        }
        let mut seen = Smoothness::default();
        let stalled = game.status()?.stalled;
        seen.play_for(&mut game, OUTAGE)?;
        let mut figures = figures(&seen, &game);
        let status = game.status()?;
        figures["placement"] = status.placement.to_string().into();
        figures["stalled_ms"] = ((status.stalled - stalled).as_secs_f64() * 1e3).into();
        figures["longest_sdk_call_ms"] = (seen.longest_sdk_call.as_secs_f64() * 1e3).into();
        runs.insert(name.into(), figures);
    }
    Ok(runs)
}

pub(super) fn run(scene: &Scene) -> Result<Value> {
    let program = std::env::current_exe()?;
    let mut kills = Map::new();
    for victim in [worker(scene), "gateway", "nats", "redis", "decision"] {
        kills.insert(victim.into(), kill(Stack::services(&program)?, victim, scene)?);
    }
    kills.insert("dev".into(), kill(Stack::dev(&program, &[])?, "dev", scene)?);
    Ok(json!({
        "longest_still_ms": worst(&kills, "still_ms", f64::max),
        "longest_step_m": worst(&kills, "step_m", f64::max),
        "slowest_return_s": worst(&kills, "offloaded_again_s", f64::max),
        "kills": kills,
        "hand_overs": hand_overs(Stack::services(&program)?, scene)?,
    }))
}
