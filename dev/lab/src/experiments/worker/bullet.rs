//! The pile in Bullet, with its default solver.

use std::{ops::Range, time::Duration};

use anyhow::{Context, Result, bail};
use fogline_sample::{
    game::MOVING_SPEED,
    pile::{BALL_RADIUS, Pile},
};
use fogline_sdk::{Body, BodyKind, Shape, Vec3};

use crate::experiments::{
    baseline::BaselineProgram,
    script::{FRAME, TICK_HZ},
};

#[derive(Debug)]
pub(super) struct Outcome {
    pub(super) step: Duration,
    /// The shares of the boxes that are moving, and that are inside the walls, at the end.
    pub(super) moving_share: f64,
    pub(super) inside_share: f64,
}

/// Plays the pile from its start, and times the steps in `ticks`.
pub(super) fn run(pile: &Pile, ticks: Range<u32>) -> Result<Outcome> {
    let flags = ["-isystem/usr/include/bullet", "-lBulletDynamics", "-lBulletCollision", "-lLinearMath"];
    let mut bullet = BaselineProgram::start(include_str!("bullet.cpp"), &flags, "libbullet-dev", &[])?;
    // Bullet multiplies two frictions where Rapier takes their mean. These give the same against a box.
    let boxes = pile.nth_box(0).friction;
    let friction = |body: &Body| (body.friction + boxes) / 2.0 / boxes.sqrt();
    bullet.send([1.0 / TICK_HZ as f32, BALL_RADIUS, friction(&pile.ball())])?;
    let mut numbers = Vec::new();
    for body in pile.fixtures().into_iter().chain((0..pile.boxes).map(|index| pile.nth_box(index))) {
        let Shape::Box { half_extents } = body.shape else { bail!("only boxes are given to Bullet") };
        let mass = if body.kind == BodyKind::Dynamic { body.mass } else { 0.0 };
        // Bullet's damping is the share of a velocity that is lost in a second.
        let rest = Vec3::new(mass, friction(&body), 1.0 - (-body.linear_damping).exp());
        numbers.extend([half_extents, body.motion.pose.position, rest].iter().flat_map(Vec3::to_array));
    }
    bullet.send_list(numbers)?;
    let mut play = |ticks: Range<u32>| {
        bullet.send_list(ticks.flat_map(|tick| pile.ball_at(FRAME * tick).position.to_array()))?;
        bullet.next_line()
    };
    let line = play(0..ticks.start).and_then(|_| play(ticks.clone()))?;
    let (seconds, boxes) = line.split_first().context("Bullet said nothing")?;
    let share =
        |test: &dyn Fn(&&[f32]) -> bool| boxes.chunks(4).filter(test).count() as f64 / pile.boxes as f64;
    Ok(Outcome {
        step: Duration::from_secs_f32(seconds / ticks.len() as f32),
        moving_share: share(&|numbers| numbers[3] > MOVING_SPEED),
        inside_share: share(&|numbers| pile.holds(Vec3::from_slice(numbers))),
    })
}
