//! Changing a body or a joint that exists.

use std::time::Duration;

use fogline_physics::{Axis, Body, BodyKind, Collider, Combine, Command, Joint, Layers, Shape};
use fogline_protocol::Pose;
use fogline_simulation::{Description, Simulation};
use glam::Vec3;

use crate::rig::{PhysicsRig, assert_near, cube, cube_mesh};

#[test]
fn a_new_material_acts_on_a_contact_that_is_already_there() {
    let mut rig = PhysicsRig::with_ground();
    let id = rig.spawn(cube([0.0, 0.5, 0.0]));
    rig.run(Command::SetForce { id, force: Vec3::X * 2.0, torque: Vec3::ZERO });
    rig.step(90);
    assert_near(rig.at(id).x, 0.0, 0.01);
    rig.change(id, |body| body.friction(0.0).friction_combine(Combine::Multiply).mass(2.0).tag(9));
    rig.step(60);
    assert_near(rig.motion(id).linear_velocity.x, 1.0, 0.03);
    assert_eq!(rig.simulation.description().body(id).unwrap().0.tag, 9);
}

#[test]
fn a_sleeper_falls_when_its_support_changes_so_as_not_to_hold_it() {
    let changes: [fn(Body) -> Body; 4] = [
        |body| body.sensor(true),
        |body| body.collides_with(Layers::NONE),
        |body| body.offset([9.0, 0.0, 0.0]),
        |body| body.first_collider(Collider::new(cube_mesh()).offset([0.0, -3.5, 0.0])),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let mut rig = PhysicsRig::with_ground();
        let shelf = rig.spawn(Body::fixed(Shape::cube(1.0)).at([0.0, 3.0, 0.0]));
        let load = rig.spawn(cube([0.0, 4.0, 0.0]));
        rig.step(60);
        assert_eq!(rig.awake().count(), 0);
        rig.change(shelf, change);
        rig.step(120);
        assert!(rig.at(load).y < 0.6, "change {index}: {}", rig.at(load));
    }
}

#[test]
fn colliders_come_and_go_with_their_mass_and_their_levels() {
    let mut rig = PhysicsRig::with_ground();
    let id = rig.spawn(cube([0.0, 2.0, 0.0]));
    let leg = Collider::new(cube_mesh()).offset([0.0, -1.0, 0.0]).density(3.0);
    rig.change(id, |body| body.collider(leg));
    rig.step(120);
    let description = rig.simulation.description();
    assert_near(description.blueprint(id).unwrap().mass_properties().mass, 4.0, 0.001);
    assert_near(rig.at(id).y, 1.5, 0.02);
    assert_eq!(description.assets().len(), 1);
    rig.change(id, |_| cube([0.0; 3]));
    rig.step(120);
    assert_near(rig.at(id).y, 0.5, 0.02);
    assert_eq!(rig.simulation.description().assets().len(), 0);
}

#[test]
fn a_new_limit_wakes_a_joints_body_and_keeps_the_id() {
    let mut rig = PhysicsRig::empty();
    let [post, load] = [Body::fixed(Shape::sphere(0.1)), cube([0.0; 3])].map(|body| rig.spawn(body));
    let slider = Joint::slider(post, Vec3::ZERO, load, Vec3::ZERO, Vec3::Y);
    let id = rig.join(0, slider.limit(Axis::X, -1.0, 0.0));
    rig.step(120);
    assert_eq!(rig.awake().count(), 0);
    rig.run(Command::SetJoint { id, joint: slider.limit(Axis::X, -3.0, 0.0) });
    let mut rig = rig.copy();
    rig.step(120);
    assert_near(rig.at(load).y, -3.0, 0.02);
}

#[test]
fn a_kinematic_body_follows_whichever_of_a_velocity_and_a_move_came_last() {
    let mut rig = PhysicsRig::empty();
    let id = rig.spawn(Body::kinematic(Shape::cube(1.0)));
    let drive = |linear| Command::SetVelocity { id, linear, angular: Vec3::ZERO };
    let go = |x: f32| Command::MoveKinematic {
        id,
        pose: Pose::at([x, 0.0, 0.0]),
        within: Duration::from_millis(500),
    };
    for (commands, x) in [
        (vec![drive(Vec3::X * 2.0)], 2.0),
        (vec![go(-1.0)], -1.0),
        (vec![go(50.0), drive(Vec3::X)], 0.0),
        (vec![drive(Vec3::ZERO)], 0.0),
        (vec![drive(Vec3::X * 3.0), Command::SetKind { id, kind: BodyKind::Dynamic }], 3.0),
    ] {
        commands.into_iter().for_each(|command| rig.run(command));
        rig.step(60);
        assert_near(rig.at(id).x, x, 0.01);
    }
}

#[test]
fn a_group_needs_a_later_worker_only_once_it_uses_what_the_first_release_lacked() {
    let mut rig = PhysicsRig::with_ground();
    let [a, b] = [0.0, 2.0].map(|x| rig.spawn(cube([x, 1.0, 0.0]).friction(0.9).ccd(true)));
    let mesh = rig.spawn(Body::kinematic(cube_mesh()));
    rig.join(0, Joint::hinge(a, Vec3::X, b, Vec3::NEG_X, Vec3::Z).break_force(9.0));
    let format =
        |rig: &PhysicsRig| (rig.simulation.description().revision(), rig.simulation.checkpoint().unwrap()[1]);
    assert_eq!(format(&rig), (0, 1));
    for command in [
        Command::SetKind { id: mesh, kind: BodyKind::Dynamic },
        Command::SetVelocity { id: mesh, linear: Vec3::X, angular: Vec3::X },
        Command::Join {
            id: fogline_physics::JointId(1),
            joint: Joint::ball(a, Vec3::X, b, Vec3::X).bodies_collide(true),
        },
    ] {
        let mut copy = rig.copy();
        copy.run(command);
        assert_eq!(format(&copy.copy()), (1, 2));
    }
}

#[test]
fn a_body_at_rest_rises_when_it_grows_and_sinks_when_it_shrinks() {
    let mut rig = PhysicsRig::with_ground();
    let id = rig.spawn(Body::dynamic(Shape::cylinder(0.5, 0.4)).at([0.0, 0.5, 0.0]));
    for half_height in [0.5, 0.6, 0.45] {
        rig.change(id, |body| body.first_collider(Collider::new(Shape::cylinder(half_height, 0.4))));
        rig.step(90);
        assert_near(rig.at(id).y, half_height, 0.005);
    }
}
