//! A scene to draw: objects of every shape all over a level, of which a quarter hop about at a time.

use std::f32::consts::TAU;

use anyhow::{Result, ensure};
use fogline_protocol::render::Camera;
use fogline_sdk::{Body, Level, Motion, Pose, Quat, Shape, Vec3};

const HOP_SECONDS: f32 = 0.5;
/// How many hops one quarter of the objects makes before the next has its turn.
const HOPS: u64 = 4;
const GRAVITY: f32 = 9.81;
const TOUR_SECONDS: f32 = 40.0;

#[derive(Debug)]
pub struct RenderScene {
    /// The level, and then the objects where they start.
    pub bodies: Vec<Body>,
    /// The corners of the box that holds the objects.
    corners: [Vec3; 2],
    seed: u64,
}

fn shape(index: usize, size: f32) -> Shape {
    match index % 10 {
        0..6 => Shape::cuboid([size, size * 0.7, size * 1.2]),
        6 | 7 => Shape::sphere(size / 2.0),
        8 => Shape::capsule(0.3, 0.25),
        _ => Shape::hull([[0.5, -0.3, 0.0], [-0.3, -0.3, 0.5], [-0.3, -0.3, -0.5], [0.0, 0.6, 0.0]]),
    }
}

impl RenderScene {
    pub fn new(level: Level, objects: usize, seed: u64) -> Result<Self> {
        let mut area = 0.0;
        let floors = level.triangles().filter_map(|[a, b, c]| {
            let normal = (b - a).cross(c - a);
            (normal.y > 0.9 * normal.length()).then(|| {
                area += normal.y;
                (area, [a, b, c])
            })
        });
        let (floors, mut random) = (floors.collect::<Vec<_>>(), fastrand::Rng::with_seed(seed));
        ensure!(!floors.is_empty(), "the level has no floor");
        let (mut bodies, mut corners) = (vec![Body::fixed(level)], [Vec3::MAX, Vec3::MIN]);
        for index in 0..objects {
            let share = random.f32() * area;
            let (_, [a, b, c]) = floors[floors.partition_point(|(sum, _)| *sum < share)];
            let size = 0.1 * f32::from(random.u8(4..10));
            let position = a.lerp(b.lerp(c, random.f32()), random.f32().sqrt()) + Vec3::Y * size / 2.0;
            corners = [corners[0].min(position), corners[1].max(position)];
            bodies.push(
                Body::dynamic(shape(index, size))
                    .at(Pose::new(position, Quat::from_rotation_y(TAU * random.f32()))),
            );
        }
        Ok(Self { bodies, corners, seed })
    }

    /// Where a body has landed after some hops.
    fn landing(&self, index: usize, hops: u64) -> Pose {
        let mut random = fastrand::Rng::with_seed(self.seed ^ (index as u64) << 32 ^ hops << 8);
        let mut vector = || Vec3::from([(); 3].map(|()| 2.0 * random.f32() - 1.0));
        let start = self.bodies[index].motion.pose;
        Pose::new(
            start.position + vector().with_y(0.0),
            Quat::from_scaled_axis(2.0 * vector()) * start.rotation,
        )
    }

    /// A body's motion at a time. Each hop goes in a new direction, with a new spin.
    pub fn motion(&self, index: usize, seconds: f32) -> Motion {
        if index == 0 {
            return Motion::default();
        }
        let hop = (seconds / HOP_SECONDS) as u64 + HOPS * (index as u64 % 4);
        let (rounds, within) = (hop / (4 * HOPS), hop % (4 * HOPS));
        let [from, to] = [0, 1].map(|next| self.landing(index, rounds * HOPS + (within + next).min(HOPS)));
        if within >= HOPS {
            return Motion::at_rest(from);
        }
        let turn = to.rotation * from.rotation.inverse();
        let launch = Motion {
            pose: from,
            linear_velocity: (to.position - from.position) / HOP_SECONDS
                + Vec3::Y * GRAVITY * HOP_SECONDS / 2.0,
            angular_velocity: (turn * turn.w.signum()).to_scaled_axis() / HOP_SECONDS,
        };
        let (time, mut motion) = (seconds % HOP_SECONDS, launch.after(seconds % HOP_SECONDS));
        motion.pose.position.y -= GRAVITY * time * time / 2.0;
        motion.linear_velocity.y -= GRAVITY * time;
        motion
    }

    /// The camera, which tours the level without a stop, and turns twice as fast as it goes round.
    pub fn camera(&self, seconds: f32) -> Camera {
        let ([least, most], angle) = (self.corners, TAU * seconds / TOUR_SECONDS);
        let target = least.midpoint(most) + Vec3::new(angle.cos(), 0.0, angle.sin()) * (most - least) / 4.0;
        Camera {
            target: target.to_array().into(),
            yaw: 2.0 * angle,
            pitch: 0.6,
            distance: 20.0,
            field: 1.0,
            width: 1_280,
            height: 720,
        }
    }
}
