//! Bodies that are fast, thin, far away or of very different masses.

use std::f32::consts::TAU;

use fogline_physics::{Body, Command, ContactFilter, Event, Joint, Layers, Level, Shape};
use fogline_protocol::Pose;
use glam::{Quat, Vec3};

use crate::rig::{PhysicsRig, assert_near, cube, tiled_level};

fn weightless() -> PhysicsRig {
    let mut rig = PhysicsRig::empty();
    rig.run(Command::SetGravity { gravity: Vec3::ZERO });
    rig
}

#[test]
fn a_body_keeps_any_speed_and_spin_that_is_accepted() {
    for (speed, spin) in [(900.0, 136.0), (20_000.0, 2_000.0), (1e5, 1e5)] {
        for shape in [Shape::sphere(0.1), Shape::cuboid([0.2, 0.05, 0.4])] {
            let mut rig = weightless();
            let id = rig.spawn(Body::dynamic(shape).velocity(Vec3::X * speed, Vec3::Y * spin));
            rig.step(60);
            assert_near(rig.at(id).x / speed, 1.0, 0.01);
            assert_near(rig.motion(id).angular_velocity.y / spin, 1.0, 0.01);
        }
    }
}

#[test]
fn a_fast_spin_turns_a_body_as_far_as_it_should() {
    for spin in [40.0, 136.0, 400.0] {
        let mut rig = weightless();
        let id = rig.spawn(Body::dynamic(Shape::sphere(0.1)).velocity(Vec3::ZERO, Vec3::Y * spin));
        rig.step(3);
        let off = rig.motion(id).pose.rotation.angle_between(Quat::from_rotation_y(spin / 20.0));
        assert!(off < 0.03 * spin / 20.0, "{off} rad off at {spin} rad/s");
    }
}

#[test]
fn a_small_ball_rolls_fast_without_slowing_or_sinking() {
    for (tick_hz, radius, speed) in
        [(60, 0.11, 15.0), (30, 0.11, 15.0), (60, 0.021, 10.0), (60, 0.3, 60.0), (30, 0.03, 8.0)]
    {
        let mut rig = PhysicsRig::at_rate(tick_hz);
        rig.spawn(Body::fixed(Shape::cuboid([400.0, 1.0, 10.0])).at([0.0, -0.5, 0.0]));
        let ball = Body::dynamic(Shape::sphere(radius)).at([0.0, radius, 0.0]);
        let id = rig.spawn(ball.velocity(Vec3::X * speed, Vec3::NEG_Z * speed / radius));
        let mut worst = 0.0_f32;
        for _ in 0..3 * tick_hz {
            rig.step(1);
            worst = worst.max((rig.at(id).y - radius).abs());
        }
        let kept = rig.motion(id).linear_velocity.x / speed;
        assert!(
            worst < 0.01 && kept > 0.97,
            "{tick_hz} Hz, {radius} m: {worst} m off, and {kept} of its speed"
        );
    }
}

#[test]
fn a_ccd_body_hits_any_other_that_moves() {
    let shapes = [Shape::sphere(0.2), Shape::cube(0.1), Shape::capsule(0.2, 0.05)];
    for (speeds, is_other_ccd) in [
        ([40.0, -40.0], true),
        ([40.0, -40.0], false),
        ([80.0, 0.0], true),
        ([900.0, 300.0], true),
        ([0.0, -300.0], false),
    ] {
        for (shape, start) in
            shapes.iter().flat_map(|shape| (0..12).map(move |at| (shape, 10.0 + 0.13 * at as f32)))
        {
            let mut rig = weightless();
            let body = |x: f32, speed: f32| {
                Body::dynamic(shape.clone()).at([x, 0.0, 0.0]).velocity(Vec3::X * speed, Vec3::ZERO)
            };
            let ids = [body(-10.0, speeds[0]).ccd(true), body(start, speeds[1]).ccd(is_other_ccd)]
                .map(|body| rig.spawn(body));
            rig.step(25);
            let [left, right] = ids.map(|id| rig.motion(id).linear_velocity.x);
            assert!(
                left - right < 0.8 * (speeds[0] - speeds[1]),
                "{shape:?} at {speeds:?} from {start}: {left}, {right}"
            );
            assert_near(left + right, speeds[0] + speeds[1], 0.5);
        }
    }
}

#[test]
fn thin_and_tiny_bodies_come_to_rest_on_a_level_or_a_thin_slab() {
    let shard = Shape::hull([[0.0, 0.0, 0.0], [0.3, 0.1, 0.0], [0.1, 0.2, 0.3], [0.13, 0.108, 0.1]]);
    let shapes = [
        Shape::cuboid([0.3, 0.01, 0.2]),
        Shape::cuboid([0.3, 0.002, 0.2]),
        Shape::cuboid([2.0, 0.02, 0.2]),
        Shape::capsule(0.3, 0.005),
        Shape::cube(0.01),
        Shape::sphere(0.004),
        shard,
    ];
    let grounds = [Shape::from(tiled_level(-30..30, |_| [true, false])), Shape::cuboid([60.0, 0.01, 60.0])];
    for (shape, ground) in shapes.iter().flat_map(|shape| grounds.iter().map(move |ground| (shape, ground))) {
        let (mut rig, mut random) = (PhysicsRig::empty(), fastrand::Rng::with_seed(3));
        rig.spawn(Body::fixed(ground.clone()));
        let drop = |index: usize| {
            let mut direction =
                || Vec3::new(random.f32() - 0.5, random.f32() - 0.5, random.f32() - 0.5).normalize();
            let position = [
                (index % 10) as f32 * 3.1 - 15.0,
                3.0 + 0.06 * index as f32,
                (index / 10) as f32 * 3.1 - 15.0,
            ];
            let pose = Pose::new(position, Quat::from_axis_angle(direction(), index as f32 % TAU));
            rig.spawn(Body::dynamic(shape.clone()).at(pose).velocity(Vec3::ZERO, direction() * 4.0))
        };
        let ids: Vec<_> = (0..100).map(drop).collect();
        rig.step(300);
        let heights = ids.iter().map(|id| rig.at(*id).y);
        let (under, aloft) =
            (heights.clone().filter(|y| *y < -0.21).count(), heights.filter(|y| *y > 0.35).count());
        assert_eq!((under, aloft), (0, 0), "{shape:?} on {ground:?}");
    }
}

/// How far a ball coasts in 4 s, and the height of the top of a stack, on `ground` about `centre`.
fn play_about(rig: &mut PhysicsRig, centre: Vec3, ground: Body) -> (f32, f32) {
    rig.spawn(ground);
    let stack: Vec<_> = (0..5)
        .map(|level| rig.spawn(cube((centre + Vec3::new(0.0, 0.5 + level as f32, 5.0)).into())))
        .collect();
    let ball = Body::dynamic(Shape::sphere(0.25)).at(centre + Vec3::Y * 0.25);
    let ball = rig.spawn(ball.velocity(Vec3::X * 0.5, Vec3::NEG_Z * 2.0));
    rig.step(120);
    *rig = rig.copy();
    rig.step(120);
    ((rig.at(ball) - centre).x, (rig.at(stack[4]) - centre).y)
}

#[test]
fn a_scene_plays_alike_far_from_the_origin() {
    // One group visits each place in turn, and leaves sleepers behind.
    let mut traveller = PhysicsRig::empty();
    for centre in [Vec3::ZERO, Vec3::X * 2e4, Vec3::new(1e5, 3e3, -1e5), Vec3::X * -4e5] {
        let slab = Body::fixed(Shape::cuboid([40.0, 1.0, 40.0])).at(centre - Vec3::Y * 0.5);
        let corners = [[-20.0, -20.0], [-20.0, 20.0], [20.0, 20.0], [20.0, -20.0]]
            .map(|[x, z]| (centre + Vec3::new(x, 0.0, z)).into());
        let level = Body::fixed(Level::new(&corners, &[[0, 1, 2], [0, 2, 3]]).unwrap());
        let plays =
            [play_about(&mut PhysicsRig::empty(), centre, level), play_about(&mut traveller, centre, slab)];
        for (coasted, top) in plays {
            assert_near(coasted, 2.0, 0.07);
            assert_near(top, 4.5, 0.03);
        }
        let balls: Vec<_> = traveller.awake().collect();
        balls.into_iter().for_each(|id| traveller.run(Command::Remove { id }));
    }
}

#[test]
fn far_from_the_origin_points_are_still_in_the_games_space() {
    let (mut rig, centre) = (PhysicsRig::empty(), Vec3::X * 5e4);
    rig.run(Command::ReportContacts { filter: ContactFilter::new(Layers::ALL, 1.0) });
    rig.spawn(Body::fixed(Shape::cuboid([40.0, 1.0, 40.0])).at(centre - Vec3::Y * 0.5));
    let id = rig.spawn(Body::dynamic(Shape::sphere(0.5)).at(centre + Vec3::Y * 2.0));
    rig.step(90);
    assert!(
        matches!(rig.events[..], [Event::Contact(blow), ..] if blow.point.distance(centre) < 0.1),
        "{:?}",
        rig.events
    );
    rig.run(Command::Impulse { id, impulse: Vec3::Y, point: Some(rig.at(id)) });
    rig.run(Command::RadialImpulse { centre: rig.at(id) - Vec3::Y, radius: 2.0, impulse: 2.0 });
    assert!(
        rig.motion(id).linear_velocity.distance(Vec3::Y * 2.0) < 0.05
            && rig.motion(id).angular_velocity.length() < 0.05
    );
}

#[test]
fn bodies_that_fall_for_ever_do_not_take_the_origin_with_them() {
    let mut rig = PhysicsRig::with_ground();
    let ball = rig.spawn(
        Body::dynamic(Shape::sphere(0.25)).at([-50.0, 0.25, 0.0]).velocity(Vec3::X * 0.5, Vec3::NEG_Z * 2.0),
    );
    (0..9).for_each(|index| _ = rig.spawn(cube([300.0 + 2.0 * index as f32, 0.0, 0.0])));
    rig.step(6_000);
    assert!(rig.at(ball).distance(Vec3::Y * 0.25) < 0.1, "{}", rig.at(ball));
}

/// How far a body sinks into one that is `ratio` times lighter, and how far it stretches a chain of five such.
fn strain(ratio: f32) -> [f32; 2] {
    let mut rig = PhysicsRig::with_ground();
    rig.spawn(cube([0.0, 0.5, 0.0]));
    let load = rig.spawn(cube([0.0, 1.5, 0.0]).mass(ratio));
    let mut link = rig.spawn(Body::fixed(Shape::sphere(0.1)).at([9.0, 20.0, 0.0]));
    for number in 1..=6 {
        let mass = if number == 6 { ratio } else { 1.0 };
        let next = rig.spawn(
            Body::dynamic(Shape::capsule(0.15, 0.1)).at([9.0, 20.0 - 0.5 * number as f32, 0.0]).mass(mass),
        );
        rig.join(number, Joint::ball(link, [0.0, -0.25, 0.0], next, [0.0, 0.25, 0.0]));
        link = next;
    }
    let mut worst = [0.0_f32; 2];
    for _ in 0..300 {
        rig.step(1);
        worst = [worst[0].max(1.5 - rig.at(load).y), worst[1].max(17.0 - rig.at(link).y)];
    }
    worst
}

#[test]
fn masses_within_the_stated_ratio_hold_each_other_up() {
    let [sunk, stretched] = strain(100.0);
    assert!(sunk < 0.04 && stretched < 6.0 * 0.03, "{sunk}, {stretched}");
}

/// The share of its way that a ball at 0.5 m/s gains or loses, this far from most of its group's moving bodies.
fn drift(metres: f32) -> f32 {
    let mut rig = weightless();
    let mut coast = |x: f32, z: f32| {
        rig.spawn(Body::dynamic(Shape::sphere(0.25)).at([x, 0.0, z]).velocity(Vec3::X * 0.5, Vec3::ZERO))
    };
    let [.., far] = [coast(0.0, 0.0), coast(0.0, 1.0), coast(metres, 0.0)];
    rig.step(240);
    ((rig.at(far).x - metres) / 2.0 - 1.0).abs()
}

#[test]
fn moving_bodies_within_the_stated_extent_keep_their_speed() {
    for (metres, most) in [(2e3, 0.005), (4e3, 0.06)] {
        assert!(drift(metres) < most, "{} at {metres} m", drift(metres));
    }
}
