//! What joints do beyond Rapier's own: they break at their true load, and a slow motor keeps running.

use fogline_physics::{Axis, Body, Command, Event, Joint, Motor, Shape};
use fogline_protocol::ObjectId;
use glam::Vec3;

use crate::rig::{PhysicsRig, assert_near, cube};

/// Whether a joint breaks under a cube that weighs 100 N.
fn breaks(at: [f32; 3], extra_substeps: u32, joint: impl Fn(ObjectId, ObjectId) -> Joint) -> bool {
    let mut rig = PhysicsRig::empty();
    let post = rig.spawn(Body::fixed(Shape::sphere(0.1)));
    let load = rig.spawn(cube(at).mass(100.0 / 9.81).extra_substeps(extra_substeps));
    let id = rig.join(0, joint(post, load));
    rig.step(25);
    rig.events == [Event::JointBroken(id)]
}

#[test]
fn a_limit_or_a_motor_counts_in_the_load_that_breaks_its_joint() {
    let zero = Vec3::ZERO;
    let below = [0.0, -2.0, 0.0];
    let by_force: [&dyn Fn(ObjectId, ObjectId) -> Joint; 4] = [
        &|a, b| Joint::rope(a, zero, b, zero, 2.0),
        &|a, b| Joint::spring(a, zero, b, zero, Motor::spring(1.9, 1_000.0, 100.0)),
        &|a, b| Joint::slider(a, below, b, zero, [0.6, 0.8, 0.0]).limit(Axis::X, 0.0, 1.0),
        &|a, b| Joint::slider(a, below, b, zero, Vec3::Y).motor(Axis::X, Motor::velocity(0.0, 1e4)),
    ];
    for (index, joint) in by_force.into_iter().enumerate() {
        for extra_substeps in [0, 4] {
            let broken =
                [85.0, 130.0].map(|most| breaks(below, extra_substeps, |a, b| joint(a, b).break_force(most)));
            assert_eq!(broken, [true, false], "joint {index}, with {extra_substeps} extra substeps");
        }
    }
    let shelf = |a, b| Joint::hinge(a, zero, b, Vec3::NEG_X * 2.0, Vec3::Z).limit(Axis::AngularX, 0.0, 1.0);
    let broken = [170.0, 260.0].map(|most| breaks([2.0, 0.0, 0.0], 0, |a, b| shelf(a, b).break_torque(most)));
    assert_eq!(broken, [true, false]);
}

#[test]
fn a_slow_motor_keeps_turning_and_its_body_sleeps_once_it_is_stopped() {
    let mut rig = PhysicsRig::empty();
    let post = rig.spawn(Body::fixed(Shape::sphere(0.1)));
    let table = rig.spawn(cube([0.0; 3]).asleep(true));
    let hinge = Joint::hinge(post, Vec3::ZERO, table, Vec3::ZERO, Vec3::Y);
    let id = rig.join(0, hinge.motor(Axis::AngularX, Motor::velocity(0.02, 10.0)));
    rig.step(300);
    let mut rig = rig.copy();
    rig.step(300);
    assert_near(rig.motion(table).pose.rotation.to_scaled_axis().y, 0.2, 0.01);
    rig.run(Command::SetJoint { id, joint: hinge.motor(Axis::AngularX, Motor::velocity(0.0, 10.0)) });
    rig.step(60);
    assert_eq!(rig.awake().count(), 0);
}
