//! What a worker adds to Rapier's step, how the whole compares with Bullet's, and what a second core gives.

mod bullet;
mod threads;
mod tick;

use std::time::Duration;

use anyhow::Result;
use fogline_sample::pile::Pile;
use serde_json::{Value, json};

use super::script::TICK_HZ;

/// Each side runs this often, in turn, so that both get the same share of a noisy machine.
const ROUNDS: u32 = 2;
const GROUPS: usize = 4;
/// The one big group has this many times the boxes.
const BIG_GROUP: usize = 3;

pub(super) fn run(boxes: usize, length: Duration) -> Result<Value> {
    let pile = Pile::new(None, boxes)?;
    let ticks = length.as_secs() as u32 * TICK_HZ;
    let big = Pile::new(None, boxes * BIG_GROUP)?;
    let mut sums = [0.0; 10];
    for _ in 0..ROUNDS {
        // The first tenth of the ticks is not timed, since it includes the hand-over.
        let ours = tick::run(boxes, ticks / 10..ticks)?;
        let theirs = bullet::run(&pile, ticks / 10..ticks)?;
        let [one, two] = [1, 2].map(|cores| threads::carried(&pile, GROUPS, ticks / 6, cores));
        let [narrow, wide] = [1, 2].map(|cores| threads::carried(&big, 1, ticks / 6, cores));
        let [tick, rapier, bullet] =
            [ours.tick, ours.rapier, theirs.step].map(|time| time.as_secs_f64() * 1e3);
        let round = [
            tick,
            rapier,
            bullet,
            ours.moving_share,
            theirs.moving_share,
            theirs.inside_share,
            one?,
            two?,
            narrow?,
            wide?,
        ];
        tracing::info!("{round:.2?}");
        sums = std::array::from_fn(|at| sums[at] + round[at] / f64::from(ROUNDS));
    }
    let [tick, rapier, bullet, moving, bullet_moving, bullet_inside, one, two, narrow, wide] = sums;
    Ok(json!({
        "tick_over_rapier": tick / rapier,
        "tick_over_bullet": tick / bullet,
        "two_threads_over_one": two / one,
        "one_group_two_threads_over_one": wide / narrow,
        "tick_ms": tick,
        "rapier_step_ms": rapier,
        "bullet_step_ms": bullet,
        "moving_share": moving,
        "bullet_moving_share": bullet_moving,
        "bullet_inside_share": bullet_inside,
        "groups_on_one_thread": one,
        "groups_on_two_threads": two,
    }))
}
