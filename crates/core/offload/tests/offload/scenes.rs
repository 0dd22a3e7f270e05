//! Small physics scenes, and ways to run them.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_physics::{Blueprint, Body, Command, PhysicsSimulation, Shape};
use fogline_protocol::{Epoch, ObjectId};
use fogline_replication::Conditions;
use fogline_testkit::offload::Rig;
use glam::Vec3;

pub const FRAME: Duration = Duration::from_nanos(16_666_667);

pub type Game = Rig<PhysicsSimulation>;

/// A game with a floor, whose workers are a round trip of `rtt_ms` away.
pub fn game(rtt_ms: u64) -> Game {
    let conditions = Conditions { delay: Duration::from_millis(rtt_ms) / 2, ..Conditions::default() };
    let mut game = Rig::new(Instant::now(), 60, conditions, 1);
    spawn(&mut game, Body::fixed(Shape::cuboid([200.0, 1.0, 200.0])).at([0.0, -0.5, 0.0]));
    game
}

pub fn spawn(game: &mut Game, body: Body) -> ObjectId {
    let id = game.owner.next_id();
    game.owner.issue(Command::Spawn { id, body: Arc::new(Blueprint::new(body).unwrap()) }).unwrap();
    id
}

/// A ball that slides along x at 5 m/s for half a minute.
pub fn slider(game: &mut Game) -> ObjectId {
    let ball = Body::dynamic(Shape::sphere(0.5)).at([-90.0, 0.5, 0.0]);
    spawn(game, ball.velocity([5.0, 0.0, 0.0], [0.0, 0.0, -10.0]))
}

pub fn position(game: &Game, id: ObjectId) -> Vec3 {
    game.owner.viewer().motion(id).unwrap().pose.position
}

pub fn run(game: &mut Game, frames: u32) {
    (0..frames).for_each(|_| game.frame(FRAME));
}

/// Hands the group to a new worker, and waits for the commit.
pub fn offload(game: &mut Game) -> Epoch {
    let epoch = game.offload(true).unwrap();
    for _ in 0..600 {
        game.frame(FRAME);
        if game.owner.status().epoch == epoch {
            return epoch;
        }
    }
    panic!("no hand-over: {:?}", game.notices);
}

/// Now and then starts a hand-over to a worker or back, or kills the worker.
pub fn disturb(game: &mut Game, fate: &mut fastrand::Rng) {
    match fate.u8(..150) {
        0..=2 => _ = game.offload(fate.bool()),
        3 => game.owner.take_back(),
        4 => game.kill(game.owner.status().epoch),
        _ => {}
    }
}

/// The seeds to play: `usual` of them from 0, unless `FOGLINE_SEED` and `PROPTEST_CASES` say otherwise.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let first = std::env::var("FOGLINE_SEED").map_or(0, |seed| seed.parse().unwrap());
    first..first + std::env::var("PROPTEST_CASES").map_or(usual, |count| count.parse().unwrap())
}
