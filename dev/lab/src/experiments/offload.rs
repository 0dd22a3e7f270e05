//! A weak device's frame rate alone, against `fogline dev`, and against the five services.

use std::time::Duration;

use anyhow::Result;
use fogline_sample::{game::Game, pacer::Throttle, scene::Scene};
use fogline_sdk::{Access, Config, Pin};
use fogline_testkit::stack::Stack;
use serde_json::{Value, json};

use super::{CPU_SHARE, Smoothness};

const GOOD_FPS: u32 = 58;

fn play(access: Access, pin: Pin, scene: &Scene, length: Duration) -> Result<Value> {
    let mut game = Game::start(Config::new(access), pin, scene, Throttle::Process(CPU_SHARE))?;
    let mut seen = Smoothness::default();
    let cpu = cpu_time::ProcessTime::now();
    seen.play_for(&mut game, length)?;
    let fps: Vec<_> = game.seconds.iter().map(|second| second.fps).collect();
    let good = fps.iter().position(|fps| *fps >= GOOD_FPS);
    let later = &fps[fps.len() / 3..];
    let link = game.status()?.link;
    Ok(json!({
        "fps": f64::from(later.iter().sum::<u32>()) / later.len() as f64,
        "good_after_s": good.map(|index| index + 1),
        "least_fps_since": good.and_then(|index| fps[index..].iter().min()),
        "fewest_objects": game.seconds.iter().map(|second| second.objects).min(),
        "hand_overs": seen.moves,
        "cpu_share": cpu.elapsed().div_duration_f64(game.wall),
        "received_mb": link.map(|link| link.bytes_received as f64 / 1e6),
    }))
}

pub(super) fn run(scene: &Scene, length: Duration) -> Result<Value> {
    let program = std::env::current_exe()?;
    tracing::info!("alone");
    let alone = play(Access::offline(), Pin::Local, scene, length)?;
    let helped = |name: &str, stack: Stack| {
        tracing::info!("against {name}");
        play(stack.access(), Pin::Auto, scene, length)
    };
    let dev = helped("dev", Stack::dev(&program, &[])?)?;
    let services = helped("the five services", Stack::services(&program)?)?;
    let ratio = services["fps"].as_f64().zip(alone["fps"].as_f64()).map(|(helped, alone)| helped / alone);
    Ok(json!({ "fps_ratio": ratio, "alone": alone, "dev": dev, "services": services }))
}
