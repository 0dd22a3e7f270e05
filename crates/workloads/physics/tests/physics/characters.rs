//! A game's character among the bodies on screen.

use fogline_physics::{Body, Character, Command, Shape};
use fogline_protocol::Pose;
use glam::{Quat, Vec3};

use crate::rig::{PhysicsRig, assert_near};

/// Walks for two seconds at this velocity, under gravity, from standing at the origin.
fn walk(rig: &mut PhysicsRig, velocity: Vec3, character: Character) -> Character {
    let mut character = character.at([0.0, 0.9, 0.0]);
    let mut tree = rig.tree();
    let mut fall = 0.0;
    for _ in 0..120 {
        rig.step(1);
        rig.update(&mut tree);
        fall = if character.is_grounded() { 0.0 } else { fall } + 9.81 / 60.0;
        tree.move_character(&mut character, (velocity - Vec3::Y * fall) / 60.0).unwrap();
    }
    character
}

fn walker() -> Character {
    Character::new(0.4, 1.8)
}

#[test]
fn a_character_slides_along_a_wall_and_passes_through_a_sensor() {
    let mut rig = PhysicsRig::with_ground();
    let wall = rig.spawn(Body::fixed(Shape::cuboid([1.0, 9.0, 50.0])).at([2.5, 0.0, 0.0]));
    rig.spawn(Body::fixed(Shape::cuboid([9.0, 9.0, 1.0])).at([0.0, 0.0, 2.0]).sensor(true));
    let mut character = walk(&mut rig, Vec3::new(3.0, 0.0, 3.0), walker());
    assert_near(character.position.distance(Vec3::new(1.6, 0.9, 6.0)), 0.0, 0.02);
    let touched = rig.tree().move_character(&mut character, Vec3::X).unwrap();
    assert!(
        character.is_grounded() && touched.iter().any(|it| it.id == wall && it.normal.x < -0.99),
        "{touched:?}"
    );
}

#[test]
fn a_character_climbs_only_the_steps_and_slopes_that_it_is_allowed() {
    let step = |height: f32| Body::fixed(Shape::cuboid([20.0, 2.0 * height, 9.0])).at([12.0, 0.0, 0.0]);
    let slope = |degrees: f32| {
        Body::fixed(Shape::cuboid([40.0, 0.01, 9.0]))
            .at(Pose::new([2.0, 0.0, 0.0], Quat::from_rotation_z(degrees.to_radians())))
    };
    for (obstacle, character, climbs) in [
        (step(0.3), walker(), true),
        (step(0.4), walker(), false),
        (step(0.3), walker().step_height(0.2), false),
        (slope(40.0), walker(), true),
        (slope(60.0), walker(), false),
        (slope(40.0), walker().max_slope(0.5), false),
    ] {
        let mut rig = PhysicsRig::with_ground();
        rig.spawn(obstacle.clone());
        let after = walk(&mut rig, Vec3::X * 3.0, character);
        assert_eq!((after.position.x > 5.0, after.is_grounded()), (climbs, true), "{obstacle:?}: {after:?}");
    }
}

#[test]
fn a_character_rides_on_a_moving_platform() {
    let mut rig = PhysicsRig::empty();
    let id = rig.spawn(Body::kinematic(Shape::cuboid([2.0, 1.0, 2.0])).at([0.0, -0.5, 0.0]));
    rig.run(Command::SetVelocity { id, linear: Vec3::new(3.0, 1.0, 0.0), angular: Vec3::ZERO });
    assert_near(walk(&mut rig, Vec3::ZERO, walker()).position.distance(Vec3::new(6.0, 2.9, 0.0)), 0.0, 0.08);
}

#[test]
fn a_character_that_cannot_be_moved_is_refused_with_the_cause_and_left_as_it_was() {
    let tree = PhysicsRig::empty().tree();
    for (character, displacement, cause) in [
        (Character::new(0.5, 0.5), Vec3::X, "height is 0.5"),
        (walker().step_height(1.0), Vec3::X, "step height is 1"),
        (walker(), Vec3::X * 1e4, "displacement is 10000"),
    ] {
        let mut moved = character;
        assert!(tree.move_character(&mut moved, displacement).unwrap_err().to_string().contains(cause));
        assert_eq!(moved, character);
    }
}
