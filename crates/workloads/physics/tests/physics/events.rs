use fogline_physics::{Body, Command, ContactFilter, Event, Joint, Layers, Shape};
use fogline_simulation::Simulation;
use glam::Vec3;

use crate::rig::{PhysicsRig, assert_near, cube};

fn listening(layers: Layers, min_impulse: f32) -> PhysicsRig {
    let mut rig = PhysicsRig::with_ground();
    rig.run(Command::ReportContacts { filter: ContactFilter::new(layers, min_impulse) });
    rig
}

#[test]
fn a_landing_is_one_contact_with_its_place_and_strength() {
    let mut rig = listening(Layers::ALL, 0.0);
    let id = rig.spawn(Body::dynamic(Shape::sphere(0.5)).at([3.0, 5.5, 4.0]).mass(2.0));
    rig.step(400);
    let [Event::Contact(contact)] = rig.events[..] else { panic!("{:?}", rig.events) };
    assert_eq!(contact.bodies[1], id);
    assert!(contact.point.distance(Vec3::new(3.0, 0.0, 4.0)) < 0.2 && contact.normal.y > 0.99, "{contact:?}");
    assert_near(contact.impulse, 2.0 * (2.0f32 * 9.81 * 5.0).sqrt(), 2.0);
}

#[test]
fn contacts_are_filtered_by_layer_and_strength() {
    let mut rig = listening(Layers(0b10), 5.0);
    let loud = rig.spawn(cube([0.0, 5.0, 0.0]).layers(Layers(0b10)));
    rig.spawn(cube([3.0, 0.7, 0.0]).layers(Layers(0b10)));
    rig.spawn(cube([6.0, 5.0, 0.0]));
    rig.step(200);
    assert!(
        matches!(rig.events[..], [Event::Contact(contact)] if contact.bodies[1] == loud),
        "{:?}",
        rig.events
    );
}

#[test]
fn contacts_that_exist_when_a_checkpoint_loads_fire_nothing() {
    for (steps, min_impulse) in [(20, 0.0), (20, 0.1), (400, 0.0), (400, 0.1)] {
        let mut rig = listening(Layers::ALL, min_impulse);
        let ids = [0.5, 1.5, 2.5].map(|y| rig.spawn(cube([0.0, y, 0.0])));
        rig.step(steps);
        let mut copy = rig.copy();
        copy.step(5);
        copy.run(Command::Impulse { id: ids[2], impulse: Vec3::X * 0.01, point: None });
        copy.step(60);
        assert_eq!(copy.events, [], "{steps} {min_impulse}");
        copy.spawn(cube([0.0, 5.0, 0.0]));
        copy.step(60);
        assert!(!copy.events.is_empty());
    }
}

#[test]
fn a_joint_breaks_just_past_its_force_or_torque() {
    let breaks = |limit: fn(Joint, f32) -> Joint, load: f32| {
        let mut rig = PhysicsRig::empty();
        let post = rig.spawn(Body::fixed(Shape::cube(0.1)));
        let weight = rig.spawn(cube([2.0, 0.0, 0.0]).mass(10.0));
        let id = rig.join(7, limit(Joint::fixed(post, Vec3::ZERO, weight, [-2.0, 0.0, 0.0]), load));
        rig.step(120);
        let broken = rig.simulation.description().joint(id).is_none();
        assert_eq!(rig.events, if broken { vec![Event::JointBroken(id)] } else { vec![] });
        assert_eq!(rig.at(weight).y < -5.0, broken);
        broken
    };
    assert_eq!([90.0, 125.0].map(|newtons| breaks(Joint::break_force, newtons)), [true, false]);
    assert_eq!([180.0, 250.0].map(|torque| breaks(Joint::break_torque, torque)), [true, false]);
}

#[test]
fn a_crowd_of_joints_breaks_at_the_same_load_as_one() {
    let mut rig = PhysicsRig::empty();
    for n in 0..600 {
        let z = n as f32 * 2.0;
        let post = rig.spawn(Body::fixed(Shape::cube(0.1)).at([0.0, 0.0, z]));
        let weight = rig.spawn(cube([2.0, 0.0, z]).mass(10.0));
        let joint = Joint::fixed(post, Vec3::ZERO, weight, [-2.0, 0.0, 0.0]);
        rig.join(n, joint.break_force(125.0).break_torque(if n == 77 { 180.0 } else { 250.0 }));
    }
    rig.step(30);
    assert_eq!(rig.events, [Event::JointBroken(fogline_physics::JointId(77))]);
}

#[test]
fn removing_a_body_removes_its_joints_without_an_event() {
    let mut rig = PhysicsRig::empty();
    let (id, weight) = (rig.spawn(Body::fixed(Shape::cube(0.1))), rig.spawn(cube([0.0, -2.0, 0.0])));
    let joint = rig.join(1, Joint::ball(id, Vec3::ZERO, weight, [0.0, 2.0, 0.0]).break_force(1e3));
    rig.step(300);
    rig.run(Command::Remove { id });
    rig.step(60);
    assert!(rig.simulation.description().joint(joint).is_none() && rig.events.is_empty());
    assert!(rig.at(weight).y < -6.0);
}

#[test]
fn a_blow_breaks_a_joint_by_its_mean_force_over_the_step() {
    // One newton second in a step is 60 N, and the load weighs 9.8.
    for (impulse, breaks) in [(0.6, false), (0.75, true)] {
        let mut rig = PhysicsRig::with_ground();
        let hook = rig.spawn(Body::fixed(Shape::cube(0.1)).at([0.0, 9.0, 0.0]));
        let load = rig.spawn(cube([0.0, 8.0, 0.0]));
        let joint = Joint::ball(hook, [0.0; 3], load, [0.0, 1.0, 0.0]).break_force(50.0);
        let joint = rig.join(1, joint);
        rig.step(300);
        rig.run(Command::Impulse { id: load, impulse: [0.0, -impulse, 0.0].into(), point: None });
        rig.step(2);
        assert_eq!(rig.events == [Event::JointBroken(joint)], breaks, "{impulse} N s");
    }
}
