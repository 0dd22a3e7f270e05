use std::time::Duration;

use fogline_physics::{Body, BodyKind, Command, Joint, Layers, Level, Shape};
use fogline_protocol::Pose;
use fogline_simulation::Simulation;
use glam::Vec3;

use crate::rig::{PhysicsRig, assert_near, cube, tetrahedron};

#[test]
fn every_shape_comes_to_rest_on_a_level() {
    let corners = [[-50.0, 0.0, -50.0], [50.0, 0.0, -50.0], [50.0, 0.0, 50.0], [-50.0, 0.0, 50.0]];
    let table = Shape::compound([-1.0, 1.0].map(|x| (Pose::at([x, -1.0, 0.0]), Shape::cube(1.0))));
    let shapes = [
        (Shape::cube(1.0), 0.5),
        (Shape::sphere(0.3), 0.3),
        (Shape::capsule(0.5, 0.4), 0.9),
        (tetrahedron(), 0.0),
        (table, 1.5),
    ];
    for winding in [[[0, 2, 1], [0, 3, 2]], [[0, 1, 2], [0, 2, 3]]] {
        for (shape, height) in shapes.clone() {
            let mut rig = PhysicsRig::empty();
            rig.spawn(Body::fixed(Level::new(&corners, &winding).unwrap()));
            let id = rig.spawn(Body::dynamic(shape.clone()).at([7.0, 2.0, -9.0]));
            rig.step(400);
            assert_near(rig.at(id).y, height, 0.02);
            assert!(rig.motion(id).is_at_rest(), "{shape:?}");
        }
    }
}

#[test]
fn an_impulse_is_divided_by_the_mass_even_before_the_first_step() {
    let mut rig = PhysicsRig::empty();
    let id = rig.spawn(cube([0.0; 3]).mass(4.0));
    rig.run(Command::Impulse { id, impulse: Vec3::X * 8.0, point: None });
    assert_near(rig.motion(id).linear_velocity.x, 2.0, 1e-4);
    assert_eq!(rig.motion(id).angular_velocity, Vec3::ZERO);
    rig.run(Command::Impulse { id, impulse: Vec3::X, point: Some(Vec3::Y * 0.5) });
    assert_near(rig.motion(id).angular_velocity.z, -0.5 / (4.0 / 6.0), 1e-3);
}

#[test]
fn a_radial_impulse_fades_with_distance_and_wakes_what_it_reaches() {
    let mut rig = PhysicsRig::empty();
    let ids = [2.0, -5.0, 11.0].map(|x| rig.spawn(cube([x, 0.0, 0.0]).asleep(true)));
    rig.run(Command::RadialImpulse { centre: Vec3::ZERO, radius: 10.0, impulse: 10.0 });
    rig.step(1);
    assert_near(rig.motion(ids[0]).linear_velocity.x, 8.0, 1e-3);
    assert_near(rig.motion(ids[1]).linear_velocity.x, -5.0, 1e-3);
    assert!(rig.motion(ids[2]).is_at_rest());
}

#[test]
fn friction_restitution_and_damping_take_effect() {
    let mut rig = PhysicsRig::with_ground();
    let sliding = |z, friction| cube([0.0, 0.5, z]).velocity([4.0, 0.0, 0.0], Vec3::ZERO).friction(friction);
    let [icy, rough] = [(0.0, 0.0), (5.0, 1.0)].map(|(z, friction)| rig.spawn(sliding(z, friction)));
    let [dead, lively] = [0.0, 1.0].map(|bounce| {
        rig.spawn(Body::dynamic(Shape::sphere(0.5)).at([0.0, 5.5, 10.0 + 5.0 * bounce]).restitution(bounce))
    });
    let damped = cube([0.0, 500.0, 0.0]).velocity(Vec3::X, Vec3::Y).linear_damping(1.0).angular_damping(2.0);
    let damped = rig.spawn(damped);
    rig.step(90);
    assert!(rig.at(icy).x > 2.0 * rig.at(rough).x);
    assert!(rig.at(dead).y < 0.6 && rig.at(lively).y > 1.4, "{} {}", rig.at(dead), rig.at(lively));
    assert_near(rig.motion(damped).linear_velocity.x, (-1.5f32).exp(), 0.02);
    assert_near(rig.motion(damped).angular_velocity.y, (-3f32).exp(), 0.02);
}

#[test]
fn layers_decide_what_collides() {
    let mut rig = PhysicsRig::with_ground();
    let ghost = rig.spawn(cube([0.0, 1.0, 0.0]).collides_with(Layers(0b10)));
    let solid = rig.spawn(cube([3.0, 1.0, 0.0]).layers(Layers(0b10)));
    rig.step(120);
    assert!(rig.at(ghost).y < -5.0 && rig.at(solid).y > 0.4);
}

#[test]
fn ccd_stops_a_bullet_at_a_thin_moving_plate() {
    let passes = |ccd| {
        let mut rig = PhysicsRig::empty();
        rig.run(Command::SetGravity { gravity: Vec3::ZERO });
        rig.spawn(Body::dynamic(Shape::cuboid([0.05, 4.0, 4.0])).at([10.0, 0.0, 0.0]).mass(1e4));
        let id =
            rig.spawn(Body::dynamic(Shape::sphere(0.05)).velocity([220.0, 0.0, 0.0], Vec3::ZERO).ccd(ccd));
        rig.step(10);
        rig.at(id).x > 11.0
    };
    assert_eq!([passes(false), passes(true)], [true, false]);
}

#[test]
fn a_body_that_starts_asleep_hangs_until_gravity_changes() {
    let mut rig = PhysicsRig::with_ground();
    let id = rig.spawn(cube([0.0, 5.0, 0.0]).asleep(true));
    rig.step(30);
    assert_eq!(rig.at(id).y, 5.0);
    rig.run(Command::SetGravity { gravity: Vec3::Y });
    rig.step(60);
    assert_near(rig.at(id).y, 5.5, 0.02);
}

#[test]
fn a_sleeper_falls_when_its_static_support_is_removed_or_teleported() {
    for removes in [true, false] {
        let mut rig = PhysicsRig::with_ground();
        let id = rig.spawn(Body::fixed(Shape::cube(2.0)).at([0.0, 3.0, 0.0]));
        let load = rig.spawn(cube([0.0, 4.5, 0.0]));
        rig.step(300);
        assert!(rig.motion(load).is_at_rest());
        rig.run(if removes {
            Command::Remove { id }
        } else {
            Command::Teleport { id, pose: Pose::at([9.0; 3]) }
        });
        rig.step(120);
        assert_near(rig.at(load).y, 0.5, 0.02);
    }
}

#[test]
fn a_kinematic_body_arrives_on_time_pushes_and_stops() {
    let mut rig = PhysicsRig::with_ground();
    let id = rig.spawn(Body::kinematic(Shape::cube(1.0)).at([0.0, 0.5, 0.0]));
    let pushed = rig.spawn(cube([2.0, 0.5, 0.0]));
    rig.step(300);
    rig.run(Command::MoveKinematic { id, pose: Pose::at([3.0, 0.5, 0.0]), within: Duration::from_secs(1) });
    rig.step(30);
    assert_near(rig.at(id).x, 1.5, 1e-3);
    assert_near(rig.motion(id).linear_velocity.x, 3.0, 1e-2);
    rig.step(32);
    assert_eq!(rig.at(id).x, 3.0);
    assert!(rig.motion(id).is_at_rest() && rig.at(pushed).x > 3.9);
}

#[test]
fn a_body_switches_between_dynamic_and_kinematic() {
    let mut rig = PhysicsRig::empty();
    let id = rig.spawn(cube([0.0; 3]).mass(2.0));
    rig.step(30);
    rig.run(Command::SetKind { id, kind: BodyKind::Kinematic });
    let held = rig.at(id);
    rig.step(30);
    assert_eq!(rig.at(id), held);
    rig.run(Command::SetKind { id, kind: BodyKind::Dynamic });
    rig.run(Command::Impulse { id, impulse: Vec3::X * 2.0, point: None });
    rig.step(60);
    assert_near(rig.at(id).y - held.y, -4.9, 0.1);
    assert_near(rig.at(id).x, 1.0, 0.01);
}

#[test]
fn joints_leave_free_only_what_their_kind_says() {
    let swing = |joint: fn(_, _) -> Joint| {
        let mut rig = PhysicsRig::empty();
        let (post, weight) = (rig.spawn(Body::fixed(Shape::cube(0.1))), rig.spawn(cube([2.0, 0.0, 0.0])));
        rig.join(1, joint(post, weight));
        rig.step(40);
        assert_near(rig.at(weight).length(), 2.0, 0.05);
        rig.at(weight).y < -1.0
    };
    const ARM: [f32; 3] = [-2.0, 0.0, 0.0];
    assert!(!swing(|a, b| Joint::fixed(a, Vec3::ZERO, b, ARM)));
    assert!(swing(|a, b| Joint::ball(a, Vec3::ZERO, b, ARM)));
    assert!(swing(|a, b| Joint::hinge(a, Vec3::ZERO, b, ARM, Vec3::Z)));
    assert!(!swing(|a, b| Joint::hinge(a, Vec3::ZERO, b, ARM, Vec3::Y)));
}

#[test]
fn a_step_reports_a_body_once_more_as_it_falls_asleep_and_then_no_more() {
    let mut rig = PhysicsRig::with_ground();
    let id = rig.spawn(cube([0.0, 0.6, 0.0]));
    let mut reports = Vec::new();
    (0..400).for_each(|_| rig.simulation.step(&mut |id, motion| reports.push((id, motion)), &mut Vec::new()));
    reports.retain(|report| report.0 == id);
    assert_eq!(reports.iter().filter(|(_, motion)| motion.is_at_rest()).count(), 1);
    assert_eq!(reports.last(), Some(&(id, rig.motion(id))));
}

#[test]
fn the_largest_impulse_on_the_lightest_body_leaves_a_world_that_can_be_handed_over() {
    let mut rig = PhysicsRig::with_ground();
    let [id, other] = [0.0, 1.0].map(|x| rig.spawn(cube([x, 0.5, 0.0]).mass(1e-6)));
    rig.run(Command::Impulse { id, impulse: Vec3::splat(1e12), point: Some(Vec3::splat(1e6)) });
    rig.step(60);
    let copy = rig.copy();
    assert!(copy.motion(id).is_finite() && copy.motion(other).is_finite());
}
