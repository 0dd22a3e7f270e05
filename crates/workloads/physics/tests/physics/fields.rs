//! Fields, beside what the textbook says.

use fogline_physics::{Body, Command, Falloff, Field, FieldId, Layers, Shape};
use fogline_protocol::Pose;
use glam::{Quat, Vec3};

use crate::rig::{PhysicsRig, assert_near, cube};

fn with(field: Field, gravity: f32) -> PhysicsRig {
    let mut rig = PhysicsRig::empty();
    rig.run(Command::SetGravity { gravity: Vec3::NEG_Y * gravity });
    rig.run(Command::SetField { id: FieldId(0), field });
    rig.copy()
}

#[test]
fn a_field_acts_only_within_its_bounds_and_on_its_layers() {
    let mut rig = with(Field::acceleration(Vec3::Y * 2.0).within([-5.0; 3], [5.0; 3]).layers(Layers(1)), 0.0);
    let bodies = [cube([0.0; 3]).mass(50.0), cube([3.0, 0.0, 0.0]).layers(Layers(2)), cube([5.2, 0.0, 0.0])];
    let ids = bodies.map(|body| rig.spawn(body));
    rig.step(60);
    for (id, speed) in ids.into_iter().zip([2.0, 0.0, 0.0]) {
        assert_near(rig.motion(id).linear_velocity.y, speed, 0.01);
    }
    rig.run(Command::RemoveField { id: FieldId(0) });
    rig.step(60);
    assert_near(rig.motion(ids[0]).linear_velocity.y, 2.0, 0.01);
}

#[test]
fn an_attraction_weakens_as_its_falloff_says_even_far_from_the_origin() {
    for (falloff, expected) in [(Falloff::None, 8.0), (Falloff::Linear, 4.8), (Falloff::InverseSquare, 0.5)] {
        let centre = Vec3::X * 50_000.0;
        let mut rig = with(Field::attraction(centre, 10.0, 8.0, falloff), 0.0);
        let ids = [4.0, 11.0].map(|z| rig.spawn(cube([centre.x, 0.0, z])));
        rig.step(3);
        assert_near(rig.motion(ids[0]).linear_velocity.z * -20.0, expected, 0.02 * expected);
        assert_eq!(rig.motion(ids[1]).linear_velocity.z, 0.0);
    }
}

#[test]
fn still_air_gives_a_falling_body_its_terminal_speed_and_a_gale_carries_a_leaf_no_faster_than_itself() {
    let mut rig = with(Field::wind(Vec3::ZERO), 9.81);
    let id = rig.spawn(cube([0.0; 3]).mass(6.0));
    rig.step(600);
    assert_near(rig.motion(id).linear_velocity.y, -(2.0 * 6.0 * 9.81_f32 / 1.2).sqrt(), 0.1);

    let mut rig = with(Field::wind(Vec3::X * 40.0), 0.0);
    let leaf = rig.spawn(cube([0.0; 3]).mass(1e-4));
    for _ in 0..10 {
        rig.step(1);
        assert_near(rig.motion(leaf).linear_velocity.x, 40.0, 0.1);
    }
}

#[test]
fn a_body_floats_as_deep_as_its_density_says_and_a_raft_rights_itself() {
    for density in [1.0, 250.0, 500.0, 800.0] {
        let mut rig = with(Field::water([-50.0; 3], [50.0, 0.0, 50.0]), 9.81);
        let tilted = Pose::new([0.0, 2.0, 0.0], Quat::from_rotation_z(0.6));
        let raft = rig.spawn(Body::dynamic(Shape::cuboid([4.0, 0.5, 3.0])).density(density).at(tilted));
        let stone = rig.spawn(cube([9.0, 0.0, 0.0]).density(2_000.0));
        rig.step(600);
        assert_near(rig.at(raft).y, 0.25 - 0.5 * density / 1_000.0, 0.03);
        assert_near(rig.motion(raft).pose.rotation.angle_between(Quat::IDENTITY), 0.0, 0.03);
        assert!(rig.at(stone).y < -10.0);
    }
}

#[test]
fn a_new_field_wakes_just_the_bodies_in_it() {
    let mut rig = PhysicsRig::with_ground();
    let [inside, _] = [0.0, 20.0].map(|x| rig.spawn(cube([x, 0.5, 0.0]).asleep(true)));
    rig.step(5);
    rig.run(Command::SetField {
        id: FieldId(0),
        field: Field::wind(Vec3::X * 20.0).within([-5.0; 3], [5.0; 3]),
    });
    rig.step(10);
    assert!(rig.awake().eq([inside]) && rig.at(inside).x > 0.5);
}
