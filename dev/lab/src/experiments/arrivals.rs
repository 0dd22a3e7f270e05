//! Whether crowds on real levels get where they are going, without entering walls or one another.

use std::path::Path;

use anyhow::Result;
use fogline_sample::crowd_scene::RADIUS;
use fogline_sdk::{BakeSettings, PathOptions};
use fogline_tools::{files::read_navmesh, path::length};
use serde_json::{Map, Value, json};

use super::{
    trips::{Run, SPEED, TICK_HZ, Tally, Trips, share},
    walls::Walls,
    worst,
};

fn measure(level: &Path, agents: usize, seed: u64) -> Result<Value> {
    let mesh = read_navmesh(level, &BakeSettings::default())?;
    let walls = Walls::read(level)?;
    let trips = Trips::new(&mesh, agents, f32::INFINITY, seed)?;
    let free = trips.starts.iter().zip(&trips.goals).map(|(start, goal)| {
        Ok(length(&mesh.path(*start, *goal, PathOptions::default().radius(RADIUS))?) / SPEED)
    });
    let free_s: Vec<f32> = free.collect::<Result<_>>()?;
    let deadlines: Vec<_> =
        free_s.iter().map(|free_s| ((3.0 * free_s + 10.0) * TICK_HZ as f32) as u32).collect();

    let mut run = Run::new(&mesh, &trips)?;
    let mut tally = Tally::new(agents);
    let mut in_wall = vec![false; agents];
    while tally
        .arrivals
        .iter()
        .zip(&deadlines)
        .any(|(arrival, deadline)| arrival.is_none() && run.steps < *deadline)
    {
        let before = run.positions.clone();
        run.step();
        tally.watch(run.steps, &run.positions, &trips.goals);
        for ((is_in, now), then) in in_wall.iter_mut().zip(&run.positions).zip(before) {
            *is_in |= *now != then && !walls.stands(*now, RADIUS);
        }
    }
    let in_time = tally
        .arrivals
        .iter()
        .zip(&deadlines)
        .map(|(arrival, deadline)| arrival.is_some_and(|step| step <= *deadline));
    let took_s: f32 =
        tally.arrivals.iter().map(|step| step.unwrap_or(run.steps) as f32 / TICK_HZ as f32).sum();
    Ok(json!({
        "agents": agents,
        "in_time_share": share(in_time),
        "entered_walls": in_wall.iter().filter(|is_in| **is_in).count(),
        "overlapping_share": tally.most_overlapping,
        "ever_overlapping_share": tally.ever_overlapping(),
        "time_over_free_walking": took_s / free_s.iter().sum::<f32>(),
        "simulated_s": run.steps / TICK_HZ,
    }))
}

/// Runs `agents` agents on a large grid map, and a tenth as many in the dungeon.
pub(super) fn run(agents: usize, data: &Path, seed: u64) -> Result<Value> {
    let mut runs = Map::new();
    for (name, file, agents) in [
        ("BigGameHunters", "maps/BigGameHunters.map", agents),
        ("dungeon", "levels/dungeon.obj", agents.div_ceil(10)),
    ] {
        tracing::info!("{name}");
        runs.insert(name.into(), measure(&data.join(file), agents, seed)?);
    }
    Ok(json!({
        "in_time_share": worst(&runs, "in_time_share", f64::min),
        "entered_walls": worst(&runs, "entered_walls", f64::max),
        "overlapping_share": worst(&runs, "overlapping_share", f64::max),
        "runs": runs,
    }))
}
