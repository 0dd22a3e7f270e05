use std::time::Duration;

use fogline_physics::{
    Body, BodyKind, Command, ContactFilter, Joint, JointId, Layers, Level, PhysicsSimulation, Shape,
};
use fogline_protocol::{ObjectId, Pose};
use fogline_simulation::{Assets, Description, Simulation};
use glam::{Quat, Vec3};

use crate::rig::{PhysicsRig, assert_near, cube, tetrahedron};

fn floor() -> Level {
    Level::new(&[[-90.0, -3.0, -90.0], [90.0, -3.0, -90.0], [0.0, -3.0, 90.0]], &[[0, 2, 1]]).unwrap()
}

/// One of everything that a checkpoint holds.
fn furnished() -> PhysicsRig {
    let mut rig = PhysicsRig::empty();
    rig.spawn(Body::fixed(floor()));
    let parts = [
        (Pose::at(Vec3::X), Shape::sphere(0.5)),
        (Pose::new(Vec3::Y, Quat::from_rotation_z(1.0)), tetrahedron()),
    ];
    let odd =
        Body::dynamic(Shape::compound(parts)).mass(3.0).friction(0.2).restitution(0.4).linear_damping(0.1);
    let odd = odd.angular_damping(0.3).ccd(true).layers(Layers(6)).collides_with(Layers(5)).tag(u64::MAX);
    let a = rig.spawn(odd.at([0.0, 9.0, 0.0]).velocity(Vec3::X, Vec3::Z));
    let b = rig.spawn(Body::dynamic(Shape::capsule(0.5, 0.2)).at([0.0, 7.0, 0.0]));
    rig.join(3, Joint::hinge(a, Vec3::NEG_Y, b, Vec3::Y, Vec3::Z).break_force(9e3).break_torque(8e3));
    rig.spawn(cube([9.0, 9.0, 9.0]).asleep(true));
    let id = rig.spawn(cube([-9.0, 0.0, 0.0]));
    rig.run(Command::SetKind { id, kind: BodyKind::Kinematic });
    rig.run(Command::MoveKinematic { id, pose: Pose::at([-9.0, 6.0, 0.0]), within: Duration::from_secs(1) });
    rig.run(Command::SetGravity { gravity: Vec3::NEG_Y });
    rig.run(Command::ReportContacts { filter: ContactFilter::new(Layers(4), 2.0) });
    rig
}

#[test]
fn a_copy_has_the_same_bodies_and_goes_the_same_way() {
    let mut rig = furnished();
    rig.step(20);
    let mut copy = rig.copy();
    let (scene, copied) = (rig.simulation.description().clone(), copy.simulation.description().clone());
    assert_eq!(copied.joint(JointId(3)), scene.joint(JointId(3)));
    rig.step(30);
    copy.step(30);
    for id in scene.objects() {
        let [(mut body, kind), (mut other, other_kind)] =
            [&scene, &copied].map(|scene| scene.body(id).map(|(body, kind)| (body.clone(), kind)).unwrap());
        (body.kind, body.motion, body.asleep, other.kind) = (kind, other.motion, other.asleep, other_kind);
        assert_eq!(other, body);
        assert!(copy.at(id).distance(rig.at(id)) < 0.01, "{id}: {} and {}", copy.at(id), rig.at(id));
    }
}

#[test]
fn a_body_dropped_this_instant_still_falls_in_the_copy_and_a_sleeping_stack_sleeps_on() {
    let mut rig = PhysicsRig::with_ground();
    let stack = [0.5, 1.5].map(|y| rig.spawn(cube([5.0, y, 0.0])));
    rig.step(400);
    let dropped = rig.spawn(cube([0.0, 20.0, 0.0]));
    let mut copy = rig.copy();
    copy.step(60);
    assert_near(copy.at(dropped).y, 15.1, 0.1);
    assert_eq!(stack.map(|id| copy.motion(id)), stack.map(|id| rig.motion(id)));
}

#[test]
fn a_sleeping_stack_in_the_copy_can_still_be_knocked_over() {
    let mut rig = PhysicsRig::with_ground();
    let stack = [0.5, 1.5].map(|y| rig.spawn(cube([5.0, y, 0.0])));
    rig.step(400);
    let mut copy = rig.copy();
    copy.step(5);
    copy.run(Command::Impulse { id: stack[0], impulse: Vec3::X * 30.0, point: None });
    copy.step(120);
    assert_near(copy.at(stack[1]).y, 0.5, 0.05);
}

#[test]
fn a_tumbling_body_takes_under_44_bytes_and_is_copied_to_a_tenth_of_a_millimetre() {
    let mut rig = PhysicsRig::empty();
    let tumbling = |at: f32| cube([at, 3.3, 0.7]).velocity([1.1, 2.2, 3.3], [0.7, 0.3, 1.9]);
    let ids: Vec<_> = (0..100).map(|at| rig.spawn(tumbling(at as f32 * 2.1))).collect();
    rig.step(10);
    assert!(rig.simulation.checkpoint().unwrap().len() < 4_400);
    let far = rig.spawn(tumbling(5e5));
    let copy = rig.copy();
    for id in ids.into_iter().chain([far]) {
        assert!(copy.at(id).distance(rig.at(id)) < 1.1e-4);
        assert!(copy.motion(id).linear_velocity.distance(rig.motion(id).linear_velocity) < 4e-3);
    }
}

#[test]
fn format_1_still_loads() {
    let stored = include_bytes!("checkpoint-v1.bin");
    let simulation =
        PhysicsSimulation::load(stored[..].into(), &Assets::from([(floor().hash(), floor())]), 60).unwrap();
    assert_eq!(simulation.checkpoint(), furnished().copy().simulation.checkpoint());
    assert_eq!(simulation.description().body(ObjectId::new(1, 0)).unwrap().0.tag, u64::MAX);
}

#[test]
fn a_checkpoint_from_a_later_format_or_without_its_level_names_the_cause() {
    let error = |bytes| PhysicsSimulation::load(bytes, &Assets::new(), 60).unwrap_err().to_string();
    assert!(error(vec![8, 3].into()).contains("format 3"));
    assert!(error(furnished().simulation.checkpoint().unwrap()).contains("was not uploaded"));
}

#[test]
fn a_damaged_checkpoint_is_refused_or_runs() {
    let (bytes, levels) =
        (furnished().simulation.checkpoint().unwrap(), Assets::from([(floor().hash(), floor())]));
    let mut refused = 0;
    for (at, flip) in (0..bytes.len()).flat_map(|at| [(at, 0x01), (at, 0x40), (at, 0xff)]) {
        let mut damaged = bytes.to_vec();
        damaged[at] ^= flip;
        match PhysicsSimulation::load(damaged.into(), &levels, 60) {
            Ok(mut simulation) => {
                simulation.step(&mut |id, motion| assert!(motion.is_finite(), "{id}"), &mut Vec::new())
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > bytes.len());
}
