//! How soon play resumes when a world's worker is killed, while a backend keeps spawning objects.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use fogline_sdk::{Config, Controls, EmulatedLink, Session, World, WorldId};
use fogline_testkit::{
    client::Backend,
    stack::{KEY, Stack},
    world::scattered,
};
use serde_json::{Value, json};

use super::{FRAME, ROUND_TRIP, ground};

const KILLS: u32 = 8;
const PATIENCE: Duration = Duration::from_secs(30);

struct Player {
    session: Session,
    world: WorldId,
}

impl Player {
    fn until(&mut self, what: &str, mut is_done: impl FnMut(&World) -> bool) -> Result<()> {
        let began = Instant::now();
        let mut last = Instant::now();
        while !is_done(self.session.world(self.world)?) {
            ensure!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
            std::thread::sleep(FRAME);
            self.session.frame(std::mem::replace(&mut last, Instant::now()).elapsed());
        }
        Ok(())
    }

    /// Gives a new input, and plays until the world has confirmed it.
    fn respond(&mut self, x: f32) -> Result<()> {
        let input = self.session.world_mut(self.world)?.steer(Controls::walking(x, 0.0))?;
        self.until("an answer", |world| world.status().is_live && world.status().confirmed_input >= input)
    }
}

/// Spawns balls through the HTTP API until `stop` is set. Returns the ids of those that were acknowledged.
fn spawn(backend: &Backend, world: &str, stop: &AtomicBool) -> Result<BTreeSet<u64>> {
    let mut ids = BTreeSet::new();
    while !stop.load(Ordering::Relaxed) {
        let body = json!({ "shape": { "sphere": 0.2 }, "position": [-50, 1, ids.len()] });
        let commands = json!({ "commands": [{ "spawn": { "body": body } }] });
        let (_, answer) = backend.call("POST", &format!("/worlds/{world}/commands"), &commands)?;
        ids.insert(answer["ids"][0].as_u64().with_context(|| format!("a command was refused: {answer}"))?);
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(ids)
}

/// Returns the ids of the balls that have fallen to the ground since they were spawned, and the count of all balls.
fn balls(backend: &Backend, world: &str) -> Result<(BTreeSet<u64>, usize)> {
    let mut found = Vec::new();
    let mut from = Some(0);
    while let Some(first) = from {
        let (_, page) =
            backend.call("GET", &format!("/worlds/{world}/objects?from={first}"), &Value::Null)?;
        found.extend(page["objects"].as_array().context("no objects were listed")?.iter().cloned());
        from = page["next"].as_u64();
    }
    let place = |object: &Value, axis: usize| object["position"][axis].as_f64().unwrap_or(f64::NAN);
    found.retain(|object| (place(object, 0) + 50.0).abs() < 1.0);
    let landed = found.iter().filter(|ball| place(ball, 1) < 0.3).filter_map(|ball| ball["id"].as_u64());
    Ok((landed.collect(), found.len()))
}

pub(in crate::experiments) fn run(objects: usize) -> Result<Value> {
    let mut stack = Stack::worlds(&std::env::current_exe()?)?;
    let boxes = scattered(objects, 60.0, 1).into_iter();
    let boxes = boxes.map(|at| json!({ "shape": { "box": [0.5, 0.5, 0.5] }, "position": [at.x, 2, at.z] }));
    let backend = Backend::new(&stack.url(), KEY);
    let world = backend.create_world(&json!({ "objects": Vec::from_iter(boxes.chain([ground()])) }))?;
    let mut session =
        Session::start(Config::new(stack.access()).emulate(EmulatedLink::default().rtt(ROUND_TRIP)))?;
    let id = session.join_world(&world)?;
    let mut player = Player { session, world: id };
    let stop = AtomicBool::new(false);
    let mut resumed_ms = Vec::new();
    player.until("the world", |world| world.status().is_live)?;

    let mut kill = |round: u32| -> Result<()> {
        // Each kill comes at a different moment between two saves.
        let due = Instant::now() + Duration::from_millis(2_000 + 63 * u64::from(round));
        player.until("the next kill", |_| Instant::now() >= due)?;
        let busy = ["a", "b"].into_iter().find(|name| stack.metric(name, "fogline_world_parts") == Some(1.0));
        let worker = stack.server(busy.context("no worker has the world")?);
        let killed = Instant::now();
        worker.kill();
        player.respond(if round.is_multiple_of(2) { 0.5 } else { -0.5 })?;
        resumed_ms.push(killed.elapsed().as_secs_f64() * 1e3);
        Ok(worker.restart()?)
    };
    let acknowledged = std::thread::scope(|scope| {
        let spawner = scope.spawn(|| spawn(&backend, &world, &stop));
        let kills = (0..KILLS).try_for_each(&mut kill);
        stop.store(true, Ordering::Relaxed);
        kills.and(spawner.join().map_err(|_| anyhow!("the backend has panicked"))?)
    })?;
    std::thread::sleep(Duration::from_secs(2));
    let (landed, all) = balls(&backend, &world)?;
    Ok(json!({
        "kills": KILLS,
        "longest_resume_ms": resumed_ms.iter().copied().fold(0.0, f64::max),
        "mean_resume_ms": super::mean(&resumed_ms),
        "commands_acknowledged": acknowledged.len(),
        "commands_not_in_effect": acknowledged.difference(&landed).count(),
        "commands_doubled": all.saturating_sub(acknowledged.len()),
    }))
}
