//! How a worker's whole tick compares with Box3D's step, and what a second core gives.

mod engines;
mod quality;
mod threads;
mod tick;

use std::time::Duration;

use anyhow::Result;
use engines::{Box3d, Fogline, Rapier};
use fogline_sample::pile::Pile;
use fogline_simulation::StepThreadPool;
use serde_json::{Map, Value, json};

use super::script::{FRAME, TICK_HZ};

/// Each side runs this often, in turn, so that both get the same share of a noisy machine.
const ROUNDS: u32 = 2;
const GROUPS: usize = 4;
/// The one big group has this many times the boxes.
const BIG_GROUP: usize = 3;

/// The steps that are measured. The first tenth is left out, since it includes the hand-over.
fn measured(ticks: u32) -> std::ops::Range<u32> {
    ticks / 10..ticks
}

fn beside_box3d(pile: &Pile, ticks: u32) -> Result<Value> {
    let mean_ms = |time: Duration| time.as_secs_f64() * 1e3 / f64::from(ROUNDS);
    let mut tick_ms = 0.0;
    let mut rapier_ms = 0.0;
    let mut box3d_ms = 0.0;
    let mut paced_box3d_ms = 0.0;
    let mut moving_share = 0.0;
    for _ in 0..ROUNDS {
        let ours = tick::run(pile.boxes, measured(ticks))?;
        tick_ms += mean_ms(ours.tick);
        rapier_ms += mean_ms(ours.rapier);
        moving_share += ours.moving_share / f64::from(ROUNDS);
        box3d_ms += quality::run::<Box3d>(pile, measured(ticks), Duration::ZERO)?.step_ms / f64::from(ROUNDS);
        paced_box3d_ms += quality::run::<Box3d>(pile, measured(ticks), FRAME)?.step_ms / f64::from(ROUNDS);
    }
    Ok(json!({
        "tick_to_box3d": tick_ms / box3d_ms,
        "tick_to_paced_box3d": tick_ms / paced_box3d_ms,
        "tick_over_rapier": tick_ms / rapier_ms,
        "tick_ms": tick_ms,
        "rapier_step_ms": rapier_ms,
        "box3d_step_ms": box3d_ms,
        "paced_box3d_step_ms": paced_box3d_ms,
        "moving_share": moving_share,
    }))
}

fn compare_quality(pile: &Pile, ticks: u32) -> Result<Value> {
    let own_pile = pile.clone();
    Ok(json!({
        "fogline": quality::run::<Fogline>(pile, measured(ticks), Duration::ZERO)?,
        "plain_rapier": StepThreadPool::run_alone(move || quality::run::<Rapier>(&own_pile, measured(ticks), Duration::ZERO))?,
        "at_30_hz": quality::run::<Fogline<2>>(pile, measured(ticks), Duration::ZERO)?,
        "at_15_hz": quality::run::<Fogline<4>>(pile, measured(ticks), Duration::ZERO)?,
        "box3d": quality::run::<Box3d>(pile, measured(ticks), Duration::ZERO)?,
    }))
}

fn second_core(pile: &Pile, ticks: u32) -> Result<Value> {
    let big = Pile::new(None, pile.boxes * BIG_GROUP)?;
    let mut sums = [0.0; 4];
    for _ in 0..ROUNDS {
        let cases = [(pile, GROUPS, 1), (pile, GROUPS, 2), (&big, 1, 1), (&big, 1, 2)];
        for (sum, (pile, groups, cores)) in sums.iter_mut().zip(cases) {
            *sum += threads::carried(pile, groups, ticks / 6, cores)? / f64::from(ROUNDS);
        }
    }
    let [one, two, narrow, wide] = sums;
    Ok(json!({
        "two_threads_over_one": two / one,
        "one_group_two_threads_over_one": wide / narrow,
        "groups_on_one_thread": one,
        "groups_on_two_threads": two,
    }))
}

pub(super) fn run(boxes: usize, length: Duration, only: &[String]) -> Result<Value> {
    type Part = fn(&Pile, u32) -> Result<Value>;
    let pile = Pile::new(None, boxes)?;
    let mut parts: Vec<(&str, Part)> =
        vec![("tick", beside_box3d), ("quality", compare_quality), ("threads", second_core)];
    super::choose(&mut parts, only, |(name, _)| name.to_string())?;
    let mut figures = Map::new();
    for (name, part) in parts {
        tracing::info!("{name}");
        let found = part(&pile, length.as_secs() as u32 * TICK_HZ)?;
        figures.extend(found.as_object().cloned().unwrap_or_default());
    }
    Ok(figures.into())
}
