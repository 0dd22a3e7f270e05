//! Whether paths are sound and short: against the published optimum on each grid map, and against Detour.

use std::{path::Path, time::Instant};

use anyhow::Result;
use fogline_sdk::{BakeSettings, PathOptions, Vec3};
use fogline_tools::{
    files::{read_level, read_navmesh},
    path::{length, scenario},
};
use serde_json::{Map, Value, json};

use super::{detour, markings::Markings, walls::Walls, worst};

pub(super) const MAPS: [&str; 6] =
    ["arena", "den312d", "brc202d", "BigGameHunters", "battleground", "AR0011SR"];
/// The map whose published path lengths do not match the published map.
const INEXACT: &str = "battleground";

fn grid(level: &Path, is_exact: bool) -> Result<Value> {
    let mesh = read_navmesh(level, &BakeSettings::default())?;
    let walls = Walls::read(level)?;
    let problems = scenario::read(&level.with_extension("map.scen"))?;
    let began = Instant::now();
    let answers: Vec<_> =
        problems.iter().map(|problem| mesh.path(problem.from, problem.to, PathOptions::default())).collect();
    let mean_us = began.elapsed().as_secs_f64() * 1e6 / problems.len() as f64;
    let mut wrong = 0;
    let mut blocked = 0;
    let mut ratios = Vec::new();
    for (problem, answer) in problems.iter().zip(answers) {
        let is_open = walls.stands(problem.from, 0.0) && walls.stands(problem.to, 0.0);
        match answer {
            Ok(path)
                if is_open
                    && path[0] == problem.from
                    && path.last() == Some(&problem.to)
                    && walls.passes(&path, 0.0) =>
            {
                ratios.extend(
                    problem
                        .optimum
                        .filter(|optimum| is_exact && *optimum > 0.0)
                        .map(|optimum| length(&path) / optimum),
                );
            }
            Err(_) if !is_open => blocked += 1,
            _ => wrong += 1,
        }
    }
    Ok(json!({
        "problems": problems.len(),
        "wrong": wrong,
        "blocked_ends": blocked,
        "longest_over_optimum": ratios.iter().copied().reduce(f32::max),
        "mean_over_optimum": is_exact.then(|| ratios.iter().sum::<f32>() / ratios.len() as f32),
        "mean_us": mean_us,
    }))
}

fn against_detour(levels: &Path, radius: f32) -> Result<Value> {
    let level = levels.join("nav_test.obj");
    let mesh = read_navmesh(&level, &BakeSettings::default())?;
    let walls = Walls::read(&level)?;
    let ends: Vec<_> = scenario::read(&levels.join("nav_mesh_test.txt"))?
        .iter()
        .map(|problem| [problem.from, problem.to])
        .collect();
    let mut detour = detour::start(
        "paths",
        &read_level(&level)?.triangles().collect::<Vec<_>>(),
        &Markings::default(),
        radius,
        &ends,
    )?;
    let mut wrong = 0;
    let mut disagreements = 0;
    let mut ratios = Vec::new();
    for [from, to] in &ends {
        let theirs = detour::next_path(&mut detour)?;
        let ours = mesh.path(*from, *to, PathOptions::default().radius(radius));
        disagreements += usize::from(ours.is_ok() != theirs.is_some());
        if let Ok(path) = ours {
            wrong += usize::from(!walls.passes(&path, radius));
            let in_plan =
                |path: &[Vec3]| length(&path.iter().map(|point| point.with_y(0.0)).collect::<Vec<_>>());
            ratios.extend(theirs.map(|theirs| in_plan(&path) / in_plan(&theirs.points)));
        }
    }
    Ok(json!({
        "problems": ends.len(),
        "found_by_both": ratios.len(),
        "wrong": wrong,
        "disagreements": disagreements,
        "longest_over_detour": ratios.iter().copied().reduce(f32::max),
        "mean_over_detour": ratios.iter().sum::<f32>() / ratios.len() as f32,
    }))
}

pub(super) fn run(data: &Path) -> Result<Value> {
    let mut runs = Map::new();
    for name in MAPS {
        tracing::info!("{name}");
        runs.insert(name.into(), grid(&data.join("maps").join(name).with_extension("map"), name != INEXACT)?);
    }
    for (name, radius) in [("nav_test", 0.0), ("nav_test_radius_50cm", 0.5)] {
        tracing::info!("{name}");
        runs.insert(name.into(), against_detour(&data.join("levels"), radius)?);
    }
    let total = |figure: &str| runs.values().filter_map(|run| run[figure].as_u64()).sum::<u64>();
    Ok(json!({
        "problems": total("problems"),
        "wrong": total("wrong"),
        "disagreements": total("disagreements"),
        "longest_over_optimum": worst(&runs, "longest_over_optimum", f64::max),
        "longest_over_detour": worst(&runs, "longest_over_detour", f64::max),
        "runs": runs,
    }))
}
