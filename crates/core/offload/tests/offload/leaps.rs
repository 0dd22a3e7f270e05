//! On a bad link, no box of a pile leaps across the screen.

use std::collections::HashMap;

use fogline_physics::{Body, Command, Shape};
use fogline_protocol::Pose;
use glam::Vec3;

use crate::scenes::{FRAME, game, spawn};

const SIDE: f32 = 18.4;

/// The most that any box moves in one frame, while a ball stirs 1,000 of them. They leave for a worker in this frame,
/// as they fall, and come back later.
fn longest_stride(leaves_at: u64) -> f32 {
    let mut game = game(300);
    game.conditions().loss = 0.15;
    for out in [Vec3::X, Vec3::NEG_X, Vec3::Z, Vec3::NEG_Z] {
        let size = Vec3::new(60.0, 400.0, 60.0) - out.abs() * 40.0;
        spawn(&mut game, Body::fixed(Shape::cuboid(size)).at(out * (SIDE + 20.0) / 2.0).friction(1.5));
    }
    let ball_at = |frame: u64| {
        let angle = frame as f32 / 60.0 * 5.0 / 4.1;
        Pose::at(Vec3::new(angle.cos(), 0.0, angle.sin()) * 4.1)
    };
    let ball = spawn(&mut game, Body::kinematic(Shape::sphere(2.5)).at(ball_at(0)));
    let mut random = fastrand::Rng::with_seed(1);
    for index in 0..1_000 {
        let place =
            Vec3::new((index % 10) as f32 - 4.5, (index / 100) as f32 + 3.0, (index / 10 % 10) as f32 - 4.5);
        let nudge = Vec3::new(random.f32() - 0.5, 0.0, random.f32() - 0.5) * 0.13;
        spawn(
            &mut game,
            Body::dynamic(Shape::cube(1.0)).at(place * 1.15 + nudge).friction(1.5).linear_damping(0.6),
        );
    }
    let (mut last, mut longest, mut frames_away) = (HashMap::new(), 0.0_f32, 0);
    for frame in 0..720 {
        let command = Command::MoveKinematic { id: ball, pose: ball_at(frame + 15), within: FRAME * 15 };
        game.owner.issue(command).unwrap();
        if frame == 600 {
            game.owner.take_back();
        } else if (leaves_at..500).contains(&frame) && game.owner.authority().is_some() {
            _ = game.offload(true);
        }
        game.frame(FRAME);
        frames_away += u32::from(game.owner.authority().is_none());
        for (id, motion) in game.owner.viewer().motions() {
            let before = last.insert(id, motion.pose.position).unwrap_or(motion.pose.position);
            longest = longest.max(before.distance(motion.pose.position));
        }
    }
    assert!(frames_away > 200, "{:?}", game.notices);
    longest
}

#[test]
fn no_box_leaps_half_a_metre_at_300_ms_and_15_percent_loss() {
    let strides = [1, 41].map(longest_stride);
    assert!(strides.iter().all(|stride| *stride < 0.5), "{strides:?}");
}
