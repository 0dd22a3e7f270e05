//! A flat world, and players who stroll about it.

use std::f32::consts::TAU;

use fogline_physics::{Body, Shape, wire};
use fogline_protocol::{
    ObjectId,
    physics::put_vector,
    world::{Growth, Rules, WorldSpec},
};
use fogline_world::{Controls, Player};
use glam::{Vec2, Vec3, Vec3Swizzles};

/// A ground whose top is at height 0.
pub fn ground() -> Body {
    Body::fixed(Shape::cuboid([2_000.0, 1.0, 2_000.0])).at([0.0, -0.5, 0.0])
}

/// Places on the ground, within a square round the origin.
pub fn scattered(count: usize, side: f32, seed: u64) -> Vec<Vec3> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| Vec3::new(random.f32() - 0.5, 0.0, random.f32() - 0.5) * side).collect()
}

/// A world whose one prop is a ball of 1 kg.
pub fn spec(rules: Rules, growth: Growth, spawn_points: &[Vec3], objects: &[Body]) -> WorldSpec {
    let put = |body: &Body| wire::put_whole_body(ObjectId::new(0, 0), body, body.start());
    WorldSpec {
        rules: Some(rules),
        growth: Some(growth),
        spawn_points: spawn_points.iter().copied().filter_map(put_vector).collect(),
        objects: objects.iter().map(put).collect(),
        props: vec![put(&Body::dynamic(Shape::sphere(0.25)))],
        ..WorldSpec::default()
    }
}

/// Walks straight for about a second at a time, and keeps to a square round the origin.
#[derive(Debug)]
pub struct RandomWalker {
    side: f32,
    random: fastrand::Rng,
    seconds_left: f32,
}

impl RandomWalker {
    pub fn new(side: f32, seed: u64) -> Self {
        Self { side, random: fastrand::Rng::with_seed(seed), seconds_left: 0.0 }
    }

    /// Call this before each frame. When the walker turns, it returns the number of the first input that has the turn.
    pub fn steer(&mut self, player: &mut Player, seconds: f32) -> Option<u64> {
        let at = player.motion(player.avatar()?)?.pose.position.xz();
        self.seconds_left -= seconds;
        (self.seconds_left <= 0.0).then_some(())?;
        self.seconds_left = 0.5 + self.random.f32();
        let mut way = Vec2::from_angle(self.random.f32() * TAU);
        // The walker bounces off the square's edge, which keeps the crowd's density even.
        way = Vec2::select(at.abs().cmpgt(Vec2::splat(self.side / 2.0)), -way.abs() * at.signum(), way);
        player.steer(Controls::walking(way.x, way.y).yaw(way.x.atan2(way.y))).ok()
    }
}
