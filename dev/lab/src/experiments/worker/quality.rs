//! What an engine's step costs on the pile, and how well it keeps the boxes apart.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::Result;
use cpu_time::ThreadTime;
use fogline_protocol::Motion;
use fogline_sample::{game::MOVING_SPEED, pile::Pile};
use rapier3d::{math::Pose, parry};
use serde::Serialize;

use super::engines::Engine;
use crate::experiments::{
    quantile,
    script::{FRAME, TICK_HZ},
};

/// The depths of the contacts are measured once in this many steps.
const SAMPLING: u32 = 30;
/// After the ball has stopped, the pile is left for this many steps.
const SETTLING_STEPS: u32 = 3 * TICK_HZ;
const HALF_SIDE: f32 = 0.5;

#[derive(Debug, Serialize)]
pub(super) struct Outcome {
    pub(super) step_ms: f64,
    /// How deep the boxes that overlap are in each other, while they are stirred.
    mean_penetration_mm: f64,
    p99_penetration_mm: f64,
    /// The mean height of the boxes, once they have settled.
    resting_height_m: f64,
    /// The share of the boxes that are moving when the ball stops.
    moving_share: f64,
    inside_share: f64,
}

/// The depth of each pair of boxes that overlap, in millimetres. It goes by their poses alone, whatever engine gave those.
fn depths_mm(boxes: &[Motion]) -> Vec<f64> {
    let cube = parry::shape::Cuboid::new([HALF_SIDE; 3].into());
    let poses: Vec<_> = boxes.iter().map(|at| Pose::from_parts(at.pose.position, at.pose.rotation)).collect();
    let mut depths = Vec::new();
    for (index, first) in poses.iter().enumerate() {
        let is_near = |second: &&Pose| first.translation.distance(second.translation) < 4.0 * HALF_SIDE;
        for second in poses[..index].iter().filter(is_near) {
            let contact = parry::query::contact(first, &cube, second, &cube, 0.0).ok().flatten();
            depths.extend(contact.map(|contact| -1e3 * f64::from(contact.dist)));
        }
    }
    depths
}

/// Plays the pile from its start, and measures the steps in `ticks`. They begin at least `period` apart.
pub(super) fn run<E: Engine>(pile: &Pile, ticks: Range<u32>, period: Duration) -> Result<Outcome> {
    let mut engine = E::new(pile)?;
    let ball_at = |tick: u32| pile.ball_at(FRAME * tick).position;
    let started = Instant::now();
    let mut cpu = Duration::ZERO;
    let mut depths = Vec::new();
    for tick in 0..ticks.end {
        std::thread::sleep((started + period * tick).saturating_duration_since(Instant::now()));
        let began = ThreadTime::now();
        engine.step(ball_at(tick + 1))?;
        if ticks.contains(&tick) {
            cpu += began.elapsed();
            if tick % SAMPLING == 0 {
                depths.extend(depths_mm(&engine.boxes()?));
            }
        }
    }
    let moving = engine.boxes()?.iter().filter(|at| at.linear_velocity.length() > MOVING_SPEED).count();
    for _ in 0..SETTLING_STEPS {
        engine.step(ball_at(ticks.end))?;
    }
    let settled = engine.boxes()?;
    let count = pile.boxes as f64;
    Ok(Outcome {
        step_ms: cpu.as_secs_f64() * 1e3 / ticks.len() as f64,
        mean_penetration_mm: depths.iter().sum::<f64>() / depths.len().max(1) as f64,
        p99_penetration_mm: quantile(&mut depths, 0.99).unwrap_or_default(),
        resting_height_m: settled.iter().map(|at| f64::from(at.pose.position.y)).sum::<f64>() / count,
        moving_share: moving as f64 / count,
        inside_share: settled.iter().filter(|at| pile.holds(at.pose.position)).count() as f64 / count,
    })
}
