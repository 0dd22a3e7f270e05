//! What a step of a crowd costs, beside DetourCrowd's, and how that grows with the crowd.

use std::{
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result};
use fogline_crowd::Command as CrowdCommand;
use fogline_sample::crowd_scene::{CrowdScene, RADIUS};
use fogline_sdk::{AgentKind, BakeSettings, LinkId, Vec3};
use fogline_simulation::Grid;
use fogline_tools::files::{self, read_navmesh};
use serde_json::{Value, json};

use super::{
    detour,
    markings::Markings,
    trips::{ACCELERATION, Run, SPEED, TICK_HZ, Tally, Trips},
};

/// The furthest that a goal is from its start, as the crow flies.
const REACH: f32 = 80.0;
/// The steps that each side takes in its turn. Taking turns gives both the same share of a noisy machine.
const TURN: u32 = 6;
const SCALING_SECONDS: u32 = 15;
/// How many boxes and links the marked level has, and the longest that each is.
const MARKS: usize = 150;
const MARK_SIZE: f32 = 24.0;
/// DetourCrowd lets any number of agents onto a link.
const LINK_CAPACITY: u32 = 1_000;

/// Two triangles for each run of open cells.
fn floor(grid: &Grid) -> Vec<[Vec3; 3]> {
    let mut triangles = Vec::new();
    for (z, row) in grid.rows().enumerate() {
        let mut left = 0;
        for run in row.chunk_by(|a, b| a == b) {
            // A run stops just short of its cells' edges, so that Recast does not fill the next cells too.
            let [xs, zs] =
                [[left, left + run.len()], [z, z + 1]].map(|[from, to]| [from as f32, to as f32 - 0.01]);
            let [a, b, c, d] = [(0, 0), (0, 1), (1, 1), (1, 0)].map(|(x, z)| Vec3::new(xs[x], 0.0, zs[z]));
            triangles.extend([[a, b, c], [a, c, d]].into_iter().filter(|_| run[0]));
            left += run.len();
        }
    }
    triangles
}

/// The level gets `marks` boxes of weighted ground, and as many links.
fn beside_detour(level: &Path, marks: usize, agents: usize, length: Duration, seed: u64) -> Result<Value> {
    let markings = Markings::random(
        &read_navmesh(level, &BakeSettings::default())?,
        2.0 * RADIUS,
        marks,
        MARK_SIZE,
        seed,
    )?;
    let mesh = markings.bake(level)?;
    let trips = Trips::new(&mesh, agents, REACH, seed)?;
    let ends: Vec<_> = trips.starts.iter().zip(&trips.goals).map(|(start, goal)| [*start, *goal]).collect();
    let mut detour =
        detour::start("crowd", &floor(&Grid::read(&files::read(level)?)?), &markings, RADIUS, &ends)?;
    detour.send([SPEED, ACCELERATION, 1.0 / TICK_HZ as f32])?;

    let links = (0..)
        .zip(markings.sdk_links())
        .map(|(id, link)| CrowdCommand::AddLink(LinkId(id), link.capacity(LINK_CAPACITY).into()));
    let costs = CrowdCommand::SetCosts(AgentKind::default(), Markings::costs().into());
    let mut run = Run::with_rules(&mesh, &trips, links.chain([costs]).collect())?;
    let mut detour_s = 0.0;
    let mut planned_at = None;
    let mut ours = Tally::new(agents);
    let mut theirs = Tally::new(agents);
    while u64::from(run.steps / TICK_HZ) < length.as_secs() {
        for _ in 0..TURN {
            run.step();
        }
        ours.watch(run.steps, &run.positions, &trips.goals);
        planned_at = planned_at.or(run.crowd.has_planned().then_some(run.steps));
        detour.send([TURN as f32])?;
        let line = detour.next_line()?;
        let (seconds, positions) = line.split_first().context("Detour's answer is empty")?;
        detour_s += f64::from(*seconds);
        theirs.watch(run.steps, &positions.chunks(3).map(Vec3::from_slice).collect::<Vec<_>>(), &trips.goals);
    }
    let [step_ms, detour_step_ms] =
        [run.cost.as_secs_f64(), detour_s].map(|seconds| seconds * 1e3 / f64::from(run.steps));
    Ok(json!({
        "agents": agents,
        "step_ms": step_ms,
        "detour_step_ms": detour_step_ms,
        "step_ratio": step_ms / detour_step_ms,
        "longest_step_ms": run.longest_step.as_secs_f64() * 1e3,
        "planned_after_s": planned_at.map(|step| f64::from(step) / f64::from(TICK_HZ)),
        "arrived_share": ours.arrived(),
        "detour_arrived_share": theirs.arrived(),
        "overlapping_share": ours.most_overlapping,
        "detour_overlapping_share": theirs.most_overlapping,
    }))
}

/// What a crowd in a town adds to this process, with its mesh, by the time that every agent has its route.
pub(super) fn memory(agents: usize, seed: u64) -> Result<Value> {
    let peak_mb = || crate::process::peak_mb(std::process::id());
    let before = peak_mb()?;
    let mut run = in_town(agents, seed)?;
    while !run.crowd.has_planned() {
        run.step();
    }
    Ok(json!({ "memory_mb": peak_mb()? - before }))
}

fn in_town(agents: usize, seed: u64) -> Result<Run> {
    let mesh = CrowdScene::streets(agents)?;
    Run::new(&mesh, &Trips::new(&mesh, agents, REACH, seed)?)
}

/// Measures a crowd, and one of ten times the size, each in a town of its own.
fn scaling(agents: usize, seed: u64) -> Result<Value> {
    let mut runs = Vec::new();
    let mut memory_mb = Vec::new();
    for agents in [agents, 10 * agents] {
        let flags = ["crowd-memory", "--json", &format!("--objects={agents}"), &format!("--seed={seed}")];
        let child = Command::new(std::env::current_exe()?).args(flags).stderr(Stdio::inherit()).output()?;
        let figures: Value =
            serde_json::from_slice(&child.stdout).context("the memory could not be measured")?;
        memory_mb.push(figures["memory_mb"].clone());
        runs.push(in_town(agents, seed)?);
    }
    while runs[0].steps < SCALING_SECONDS * TICK_HZ {
        for run in &mut runs {
            for _ in 0..TICK_HZ / 2 {
                run.step();
            }
        }
    }
    let step_ms: Vec<_> =
        runs.iter().map(|run| run.cost.as_secs_f64() * 1e3 / f64::from(run.steps)).collect();
    Ok(json!({ "agents": [agents, 10 * agents], "step_ms": step_ms, "memory_mb": memory_mb }))
}

pub(super) fn run(agents: usize, length: Duration, data: &Path, seed: u64) -> Result<Value> {
    tracing::info!("beside DetourCrowd");
    let level = data.join("maps/BigGameHunters.map");
    let mut figures = beside_detour(&level, 0, agents, length, seed)?;
    tracing::info!("the same, with areas and links");
    let marked = beside_detour(&level, MARKS, agents, length, seed)?;
    figures["step_ratio_with_areas_and_links"] = marked["step_ratio"].clone();
    figures["with_areas_and_links"] = marked;
    tracing::info!("ten times the agents");
    let scaling = scaling(agents, seed)?;
    for (ratio, figure) in [("tenfold_time_ratio", "step_ms"), ("tenfold_memory_ratio", "memory_mb")] {
        figures[ratio] = scaling[figure][1]
            .as_f64()
            .zip(scaling[figure][0].as_f64())
            .map(|(large, small)| large / small)
            .into();
    }
    figures["scaling"] = scaling;
    Ok(figures)
}
