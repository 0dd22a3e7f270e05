use bevy::prelude::*;
use bevy_rapier3d::prelude::*;
use fogline_bevy::{
    BodyPlacement::{Near, Offloaded},
    Controlled, LocalReason,
};

use crate::game::{Game, assert_alike, here_and_there, share_machine};

fn reason(game: &Game, entity: Entity) -> Option<LocalReason> {
    game.fogline()?.local_reason(entity)
}

#[test]
fn a_character_controller_shoves_crates_with_no_lag() {
    let [here, there] = here_and_there(|game| {
        let player = game.spawn((
            Collider::capsule_y(0.5, 0.4),
            KinematicCharacterController { custom_mass: Some(80.0), ..default() },
            Transform::from_xyz(0.0, 0.92, 0.0),
        ));
        let [first, distant] = [6.0, -30.0].map(|x| game.add_crate([x, 0.5, 0.0]));
        game.insert(first, LockedAxes::ROTATION_LOCKED);
        game.play(0.5);
        game.assert_placed(first, Offloaded);
        let mut touched = None;
        for frame in 0..240_u8 {
            game.world().get_mut::<KinematicCharacterController>(player).unwrap().translation =
                Some(Vec3::X * 0.05);
            game.play_frames(1);
            touched = touched.or((game.position(first).x > 6.02).then_some(frame));
        }
        game.assert_placed(first, Near);
        game.assert_placed(distant, Offloaded);
        (touched.unwrap(), game.position(player).x)
    });
    assert!(here.0.abs_diff(there.0) <= 1 && here.1 > 8.0, "{there:?} against {here:?}");
    assert!((there.1 / here.1 - 1.0).abs() < 0.1, "{there:?} against {here:?}");
}

#[test]
fn a_body_that_is_steered_in_every_frame_is_controlled_until_the_game_lets_go() {
    let outcomes = here_and_there(|game| {
        let [player, first, second] = [0.0, 6.0, 7.2].map(|x| game.add_crate([x, 0.5, 0.0]));
        game.insert(player, (ColliderMassProperties::Mass(80.0), LockedAxes::ROTATION_LOCKED));
        game.play(0.5);
        for _ in 0..180 {
            game.insert(player, Velocity::linear(Vec3::X * 3.0));
            game.play_frames(1);
        }
        assert!(game.fogline().is_none() || reason(game, player) == Some(LocalReason::Steered));
        game.assert_placed(first, Near);
        game.play(5.0);
        game.assert_placed(player, Offloaded);
        [player, first, second].map(|entity| game.position(entity))
    });
    assert_alike(outcomes, 0.4);
}

#[test]
fn a_platform_that_the_game_moves_carries_its_load_in_step() {
    assert_alike(
        here_and_there(|game| {
            let platform = game.spawn((RigidBody::KinematicPositionBased, Collider::cuboid(2.0, 0.1, 2.0)));
            game.insert(platform, Transform::from_xyz(0.0, 1.0, 0.0));
            let load = game.add_crate([0.0, 1.6, 0.0]);
            game.play(0.5);
            for frame in 0..180_u8 {
                let along = 1.0 - (f32::from(frame) / 60.0).cos();
                game.insert(platform, Transform::from_xyz(along, 1.0 + along, 0.0));
                game.play_frames(1);
                assert!((game.position(load).y - game.position(platform).y - 0.6).abs() < 0.05);
            }
            [game.position(load)]
        }),
        0.1,
    );
}

#[test]
fn what_cannot_be_described_stays_in_the_game_with_its_neighbours_and_says_why() {
    let _machine = share_machine();
    let mut game = Game::on_floor(default(), true);
    let root = game.spawn((RigidBody::Fixed, Transform::from_xyz(0.0, 5.0, 0.0)));
    let [link, dominant, bouncy, plain] = [2.0, 20.0, 40.0, 60.0].map(|x| game.add_crate([x, 5.0, 0.0]));
    let neighbour = game.add_crate([21.5, 0.5, 0.0]);
    game.insert(
        link,
        MultibodyJoint::new(root, FixedJointBuilder::new().local_anchor1(Vec3::X * 2.0).build().into()),
    );
    game.insert(dominant, Dominance::group(3));
    game.insert(bouncy, Restitution::new(1.1));
    game.play(2.0);
    assert_eq!(reason(&game, link), Some(LocalReason::Multibody));
    assert_eq!(reason(&game, dominant).unwrap().to_string(), "it has a Dominance, which a worker lacks");
    assert!(reason(&game, bouncy).unwrap().to_string().contains("restitution"));
    assert_eq!([plain, neighbour].map(|entity| reason(&game, entity)), [None, None]);
    assert!(game.position(link).distance(Vec3::new(2.0, 5.0, 0.0)) < 0.01);
    game.assert_placed(neighbour, Near);
    game.assert_placed(plain, Offloaded);

    let context = game.contexts()[0];
    game.world().get_mut::<RapierContextSimulation>(context).unwrap().integration_parameters.length_unit =
        100.0;
    game.until(|game| game.is_all(false));
    assert!(reason(&game, context).unwrap().to_string().contains("length unit"));
}

#[test]
fn a_player_who_is_teleported_ploughs_through_nothing() {
    assert_alike(
        here_and_there(|game| {
            let player = game.spawn((RigidBody::KinematicPositionBased, Collider::ball(0.5), Controlled));
            game.insert(player, Transform::from_xyz(0.0, 0.5, 0.0));
            let row = [10.0, 12.5, 15.0, 17.5, 20.0].map(|x| game.add_crate([x, 0.5, 0.0]));
            game.play(1.0);
            game.insert(player, Transform::from_xyz(30.0, 0.5, 0.0));
            game.play(1.0);
            row.map(|entity| game.position(entity))
        }),
        0.02,
    );
}
