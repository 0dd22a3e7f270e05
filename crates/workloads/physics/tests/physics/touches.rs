//! Touches, sensors and contact forces.

use std::time::Duration;

use fogline_physics::{Body, Collider, Command, Event, Layers, Shape, Touch};
use fogline_protocol::Pose;
use glam::Vec3;
use rapier3d::prelude::{
    ActiveEvents, ChannelEventCollector, ColliderBuilder, PhysicsWorld, RigidBodyBuilder,
};

use crate::rig::{PhysicsRig, assert_near, cube};

#[test]
fn a_bouncing_ball_begins_and_ends_its_touches_in_the_steps_in_which_rapier_says_so() {
    let mut rig = PhysicsRig::with_ground();
    rig.spawn(Body::fixed(Shape::cube(1.0)).at([0.0, 2.5, 0.0]).sensor(true));
    rig.spawn(Body::dynamic(Shape::sphere(0.5)).at([0.0, 4.0, 0.0]).restitution(1.0).reports_touches(true));
    let mut world = PhysicsWorld::default();
    world.insert_collider(ColliderBuilder::cuboid(100.0, 1.0, 100.0).translation(Vec3::NEG_Y), None);
    world.insert_collider(
        ColliderBuilder::cuboid(0.5, 0.5, 0.5).translation(Vec3::Y * 2.5).sensor(true),
        None,
    );
    let ball = ColliderBuilder::ball(0.5).restitution(1.0).active_events(ActiveEvents::COLLISION_EVENTS);
    world.insert(RigidBodyBuilder::dynamic().translation(Vec3::Y * 4.0), ball);
    let (sender, receiver) = std::sync::mpsc::channel();
    let collector =
        ChannelEventCollector::new(sender, std::sync::mpsc::channel().0, std::sync::mpsc::channel().0);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for step in 0..120_i32 {
        rig.step(1);
        ours.extend(rig.events.drain(..).map(|event| match event {
            Event::TouchBegan(touch) => (step, true, touch.is_sensor),
            Event::TouchEnded(touch) => (step, false, touch.is_sensor),
            other => panic!("{other:?}"),
        }));
        world.step_with_events(&(), &collector);
        theirs.extend(receiver.try_iter().map(|event| (step, event.started(), event.sensor())));
    }
    let agrees =
        |(a, b): (&(i32, bool, bool), &(i32, bool, bool))| (a.0 - b.0).abs() <= 1 && (a.1, a.2) == (b.1, b.2);
    assert!(
        ours.len() >= 5 && ours.len() == theirs.len() && ours.iter().zip(&theirs).all(agrees),
        "{ours:?}\n{theirs:?}"
    );
}

#[test]
fn a_thin_sensor_sees_each_of_twenty_balls_at_forty_metres_a_second_once() {
    for gate in [Body::fixed, Body::kinematic] {
        let mut rig = PhysicsRig::empty();
        let gate = rig.spawn(gate(Shape::cuboid([0.02, 20.0, 50.0])).sensor(true));
        let ball =
            |n: u8| Body::dynamic(Shape::sphere(0.05)).at([-5.0 - 0.037 * f32::from(n), 0.0, n.into()]);
        let balls: Vec<_> =
            (0..20).map(|n| rig.spawn(ball(n).velocity([40.0, 0.0, 0.0], [0.0; 3]))).collect();
        rig.step(30);
        for id in balls {
            let touch = Touch::new((gate, 0), (id, 0), true);
            let own = rig
                .events
                .iter()
                .filter(|it| matches!(it, Event::TouchBegan(it) | Event::TouchEnded(it) if *it == touch));
            assert!(own.eq(&[Event::TouchBegan(touch), Event::TouchEnded(touch)]));
            assert_near(rig.at(id).x, 14.6, 0.5);
        }
    }
}

#[test]
fn a_fixed_sensor_sees_a_kinematic_body_on_its_layers_until_that_is_removed() {
    let mut rig = PhysicsRig::empty();
    let zone = Collider::new(Shape::cube(2.0)).offset([5.0, 0.0, 0.0]).sensor(true).collides_with(Layers(2));
    let post = rig.spawn(Body::fixed(Shape::sphere(0.1)).collider(zone));
    let [player, other] =
        [2, 4].map(|layers| rig.spawn(Body::kinematic(Shape::cube(1.0)).layers(Layers(layers))));
    for id in [player, other] {
        rig.run(Command::MoveKinematic {
            id,
            pose: Pose::at([5.0, 0.0, 0.0]),
            within: Duration::from_secs(1),
        });
    }
    rig.step(200);
    rig.run(Command::Remove { id: player });
    rig.step(5);
    let touch = Touch::new((post, 1), (player, 0), true);
    assert_eq!(rig.events, [Event::TouchBegan(touch), Event::TouchEnded(touch)]);
}

#[test]
fn a_touch_lasts_through_sleep_and_a_change_and_a_new_authority_lists_it() {
    let mut rig = PhysicsRig::with_ground();
    let id = rig.spawn(cube([0.0, 0.6, 0.0]).reports_touches(true));
    rig.step(120);
    rig.change(id, |body| body.friction(0.9));
    rig.step(120);
    let mut copy = rig.copy();
    copy.step(60);
    assert!(matches!(rig.events[..], [Event::TouchBegan(_)]), "{:?}", rig.events);
    assert_eq!((copy.awake().count(), copy.events), (0, rig.events));
}

#[test]
fn a_force_over_the_threshold_is_reported_in_each_step_and_is_the_weight_that_rests_there() {
    let mut rig = PhysicsRig::empty();
    let scales =
        rig.spawn(Body::fixed(Shape::cuboid([20.0, 1.0, 20.0])).at([0.0, -0.5, 0.0]).force_threshold(50.0));
    let heavy = rig.spawn(cube([0.0, 0.5, 0.0]).mass(10.0).force_threshold(70.0));
    rig.spawn(cube([3.0, 0.5, 0.0]).mass(2.0));
    rig.step(15);
    rig.events.clear();
    rig.step(10);
    assert_eq!(rig.events.len(), 10);
    for event in rig.events.drain(..) {
        let Event::ContactForce(force) = event else { panic!("{event:?}") };
        assert_eq!(force.touch.bodies, [scales, heavy]);
        assert_near(force.force.distance(Vec3::Y * 98.1), 0.0, 3.0);
    }
}

#[test]
fn a_sensor_sees_each_pass_of_a_vane_that_turns_by_its_own_velocity() {
    let mut rig = PhysicsRig::empty();
    let vane = rig.spawn(Body::kinematic(Shape::cube(1.0)).offset([2.0, 0.0, 0.0]).at([50.0, 5.0, 0.0]));
    rig.spawn(Body::fixed(Shape::cube(1.0)).sensor(true).at([48.0, 5.0, 0.0]));
    rig.run(Command::SetVelocity { id: vane, linear: [0.0; 3].into(), angular: [0.0, 2.0, 0.0].into() });
    rig.step(372);
    assert_eq!(rig.events.len(), 4, "{:?}", rig.events);
}
