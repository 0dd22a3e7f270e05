//! What a real worker's process spends on a tick, and Rapier's part in that.
//!
//! This process is the worker, and nothing else. NATS, the other services and the game are its children.

use std::{
    ops::Range,
    process::{Command, Stdio},
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context as _, Result, ensure};
use cpu_time::{ProcessTime, ThreadTime};
use fogline_physics::{Event, PhysicsSimulation};
use fogline_platform::{Bus, Context};
use fogline_protocol::{Motion, ObjectId};
use fogline_sample::game::MOVING_SPEED;
use fogline_testkit::{
    servers::{Server, wait_for},
    stack::{KEY, Stack},
};

use crate::experiments::{
    script::FRAME,
    step_probe::{Probed, StepProbe},
};

static STEPS: AtomicU32 = AtomicU32::new(0);
static RAPIER_NS: AtomicU64 = AtomicU64::new(0);
static MOVING: AtomicU32 = AtomicU32::new(0);

#[derive(Debug, Default)]
struct Stopwatch;

impl StepProbe<PhysicsSimulation> for Stopwatch {
    fn step(
        &mut self,
        world: &mut PhysicsSimulation,
        moved: &mut dyn FnMut(ObjectId, Motion),
        events: &mut Vec<Event>,
    ) {
        let mut moving = 0;
        let mut counted = |id, motion: Motion| {
            moving += u32::from(motion.linear_velocity.length_squared() > MOVING_SPEED * MOVING_SPEED);
            moved(id, motion);
        };
        world.step_with(&mut counted, events, &mut |step| {
            let began = ThreadTime::now();
            step();
            RAPIER_NS.fetch_add(began.elapsed().as_nanos() as u64, Relaxed);
        });
        MOVING.store(moving, Relaxed);
        STEPS.fetch_add(1, Relaxed);
    }
}

#[derive(Debug)]
pub(super) struct Outcome {
    pub(super) tick: Duration,
    pub(super) rapier: Duration,
    /// The share of the boxes that are moving at the end.
    pub(super) moving_share: f64,
}

/// Times the worker's `steps`.
pub(super) fn run(boxes: usize, steps: Range<u32>) -> Result<Outcome> {
    let program = std::env::current_exe()?;
    let nats = Server::nats(&[])?;
    let stack = Stack::dev(&program, &[&format!("--nats={}", nats.url("nats")), "--cpu-budget=0.001"])?;
    let runtime = tokio::runtime::Runtime::new()?;
    let context = Context::new(runtime.block_on(Bus::nats(&nats.url("nats")))?);
    let settings = fogline_worker::Settings::new(8.0);
    runtime.spawn(
        fogline_worker::Worker::new("hub".parse()?, settings)
            .run::<fogline_offload::SimulationServer<Probed<PhysicsSimulation, Stopwatch>>>(context),
    );
    stack.wait_for_workers(3)?;

    STEPS.store(0, Relaxed);
    let mut game = Command::new(program)
        .args(["play", "--placement=remote", "--scene=pile", "--gateway", &stack.url(), "--api-key", KEY])
        .args([format!("--objects={boxes}"), format!("--seconds={}", (FRAME * steps.end * 4).as_secs() + 60)])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let read_at = |step: u32| -> Result<_> {
        while let taken = STEPS.load(Relaxed)
            && taken < step
        {
            std::thread::sleep(FRAME * (step - taken));
            wait_for("the worker to step", || (STEPS.load(Relaxed) > taken).then_some(()))?;
        }
        Ok((STEPS.load(Relaxed), ProcessTime::now(), RAPIER_NS.load(Relaxed)))
    };
    let readings = read_at(steps.start).and_then(|first| Ok((first, read_at(steps.end)?)));
    let moving_share = f64::from(MOVING.load(Relaxed)) / boxes as f64;
    game.kill().and_then(|()| game.wait()).context("cannot end the game")?;
    let ((first_step, first_cpu, first_rapier_ns), (last_step, last_cpu, last_rapier_ns)) = readings?;
    let count = last_step - first_step;
    ensure!(count > 0, "the run is too short");
    Ok(Outcome {
        tick: last_cpu.duration_since(first_cpu) / count,
        rapier: Duration::from_nanos(last_rapier_ns - first_rapier_ns) / count,
        moving_share,
    })
}
