//! Whether paths over weighted areas and links are sound and cheap: against an exact search on each grid map's cells,
//! and against Detour.

mod cells;

use std::{path::Path, time::Instant};

use anyhow::Result;
use cells::{AREAS, WeightedMap};
use fastrand::Rng;
use fogline_sample::places::PlaceSampler;
use fogline_sdk::{Area, BakeSettings, NavMeshBuilder, Path as FoundPath, PathOptions, Vec3};
use fogline_simulation::Grid;
use fogline_tools::{
    files::{self, read_level, read_navmesh},
    path::scenario,
};
use serde_json::{Map, Value, json};

use super::{detour, markings::Markings, paths::MAPS, quantile, walls::Walls, worst};

/// How far a path's end of a link may be from the link's own, in metres.
const LINK_TOLERANCE: f32 = 0.01;
const RADIUS: f32 = 0.5;

/// What a path really costs, or `None` if it does not lead from `from` to `to` by open ground and the map's links.
fn true_cost(map: &WeightedMap, path: &FoundPath, [from, to]: [Vec3; 2]) -> Option<f64> {
    let leg_cost = |(index, leg): (usize, &[Vec3])| {
        let Some(taken) = path.links.iter().find(|taken| taken.point == index) else {
            return map.walking_cost(leg[0], leg[1]);
        };
        let link = map.links.get(taken.link.0 as usize)?;
        let joins = |a: Vec3, b: Vec3| leg[0].distance(a).max(leg[1].distance(b)) < LINK_TOLERANCE;
        link.cost
            .filter(|_| joins(link.from, link.to) || link.is_two_way && joins(link.to, link.from))
            .map(f64::from)
    };
    let has_its_ends = path.points.first() == Some(&from) && path.points.last() == Some(&to);
    path.points.windows(2).enumerate().map(leg_cost).sum::<Option<f64>>().filter(|_| has_its_ends)
}

fn grid(level: &Path, count: usize, random: &mut Rng) -> Result<Value> {
    let map = WeightedMap::random(&Grid::read(&files::read(level)?)?, random);
    let mut builder = NavMeshBuilder::new(&BakeSettings::default())?;
    for area in 1..=AREAS {
        builder.set_material_area(&area.to_string(), Area(area))?;
    }
    builder.add_file(map.to_file().as_bytes())?;
    let query = builder.bake()?.query(PathOptions::default().costs(map.costs), &map.links)?;
    let mut problems = scenario::read(&level.with_extension("map.scen"))?;
    random.shuffle(&mut problems);
    problems.truncate(count);
    let mut wrong = 0;
    let mut with_links = 0;
    let mut ratios = Vec::new();
    let mut times_us = Vec::new();
    for problem in &problems {
        let began = Instant::now();
        let answer = query.path(problem.from, problem.to);
        times_us.push(began.elapsed().as_secs_f64() * 1e6);
        match (answer, map.optimum(problem.from, problem.to)) {
            (Err(_), None) => {}
            (Ok(path), Some(optimum)) => match true_cost(&map, &path, [problem.from, problem.to]) {
                // The cost that a path claims must be its own.
                Some(cost) if (f64::from(path.cost) - cost).abs() <= 0.01 * cost + 0.01 => {
                    with_links += usize::from(!path.links.is_empty());
                    ratios.extend((optimum > 0.0).then(|| cost / optimum));
                }
                cost => {
                    tracing::warn!("{path:?} costs {cost:?}");
                    wrong += 1;
                }
            },
            (answer, optimum) => {
                tracing::warn!("{problem:?} has {answer:?}, and its optimum is {optimum:?}");
                wrong += 1;
            }
        }
    }
    Ok(json!({
        "problems": problems.len(),
        "paths": ratios.len(),
        "paths_with_links": with_links,
        "wrong": wrong,
        "worst_cost_to_optimum": quantile(&mut ratios, 1.0),
        "mean_cost_to_optimum": ratios.iter().sum::<f64>() / ratios.len() as f64,
        "mean_us": times_us.iter().sum::<f64>() / times_us.len() as f64,
        "longest_us": quantile(&mut times_us, 1.0),
    }))
}

fn against_detour(level: &Path, count: usize, seed: u64) -> Result<Value> {
    let plain = read_navmesh(level, &BakeSettings::default())?;
    let markings = Markings::random(&plain, 2.0 * RADIUS, 20, 16.0, seed)?;
    let query = markings
        .bake(level)?
        .query(PathOptions::default().radius(RADIUS).costs(Markings::costs()), &markings.sdk_links())?;
    let walls = Walls::read(level)?;
    let places = PlaceSampler::new(&plain, 2.0 * RADIUS)?;
    let mut random = Rng::with_seed(seed);
    let ends: Vec<_> = (0..count).map(|_| [(); 2].map(|()| places.any(&mut random))).collect();
    let mut detour = detour::start(
        "paths",
        &read_level(level)?.triangles().collect::<Vec<_>>(),
        &markings,
        RADIUS,
        &ends,
    )?;
    let cost = |points: &[Vec3], is_link: &dyn Fn(usize) -> bool| -> f64 {
        let of_leg = |(index, leg): (usize, &[Vec3])| {
            if is_link(index) { leg[0].distance(leg[1]) } else { markings.walking_cost(leg[0], leg[1]) }
        };
        points.windows(2).enumerate().map(of_leg).sum::<f32>().into()
    };
    let mut wrong = 0;
    let mut disagreements = 0;
    let mut ratios = Vec::new();
    for [from, to] in &ends {
        let theirs = detour::next_path(&mut detour)?;
        let ours = query.path(*from, *to).ok();
        disagreements += usize::from(ours.is_some() != theirs.is_some());
        let Some(ours) = ours else { continue };
        let is_link = |index: usize| ours.links.iter().any(|taken| taken.point == index);
        wrong += usize::from(
            ours.points
                .windows(2)
                .enumerate()
                .any(|(index, leg)| !is_link(index) && !walls.passes(leg, RADIUS)),
        );
        ratios.extend(theirs.map(|theirs| {
            cost(&ours.points, &is_link) / cost(&theirs.points, &|index| theirs.starts_link[index])
        }));
    }
    Ok(json!({
        "problems": ends.len(),
        "found_by_both": ratios.len(),
        "wrong": wrong,
        "disagreements": disagreements,
        "worst_cost_to_detour": quantile(&mut ratios, 1.0),
        "mean_cost_to_detour": ratios.iter().sum::<f64>() / ratios.len() as f64,
    }))
}

/// Solves `count` problems on each level.
pub(super) fn run(count: usize, data: &Path, seed: u64) -> Result<Value> {
    let mut random = Rng::with_seed(seed);
    let mut runs = Map::new();
    for name in MAPS {
        tracing::info!("{name}");
        runs.insert(
            name.into(),
            grid(&data.join("maps").join(name).with_extension("map"), count, &mut random)?,
        );
    }
    tracing::info!("nav_test");
    runs.insert("nav_test".into(), against_detour(&data.join("levels/nav_test.obj"), count, seed)?);
    let total = |figure: &str| runs.values().filter_map(|run| run[figure].as_u64()).sum::<u64>();
    Ok(json!({
        "problems": total("problems"),
        "wrong": total("wrong"),
        "worst_cost_to_optimum": worst(&runs, "worst_cost_to_optimum", f64::max),
        "mean_cost_to_detour": runs["nav_test"]["mean_cost_to_detour"],
        "runs": runs,
    }))
}
