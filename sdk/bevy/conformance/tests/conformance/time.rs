use bevy::prelude::*;
use bevy_rapier3d::prelude::*;
use fogline_bevy::sdk::Pin;

use crate::game::{Game, assert_alike, here_and_there, share_machine};

/// A crate that drifts along X at 1 m/s, and has been seen to.
fn add_drifter(game: &mut Game) -> Entity {
    let drifter = game.add_crate([0.0, 5.0, 0.0]);
    game.insert(drifter, (GravityScale(0.0), Velocity::linear(Vec3::X), TransformInterpolation::default()));
    game.play(1.0);
    drifter
}

fn travel(game: &mut Game, drifter: Entity, seconds: f32) -> Vec3 {
    let from = game.position(drifter);
    game.play(seconds);
    game.position(drifter) - from
}

#[test]
fn an_offloaded_body_pauses_and_slows_with_the_game() {
    let outcomes = here_and_there(|game| {
        let drifter = add_drifter(game);
        let context = game.contexts()[0];
        game.world().resource_mut::<Time<Virtual>>().pause();
        let paused = travel(game, drifter, 1.0);
        game.world().resource_mut::<Time<Virtual>>().unpause();
        game.world().resource_mut::<Time<Virtual>>().set_relative_speed(0.25);
        let slowed = travel(game, drifter, 2.0);
        game.world().get_mut::<RapierConfiguration>(context).unwrap().physics_pipeline_active = false;
        let inactive = travel(game, drifter, 1.0);
        assert_eq!(game.look_down(game.position(drifter) + Vec3::Y), Some(drifter));
        assert!(game.platform.is_none() || game.is_all(true));
        [paused, slowed, inactive]
    });
    assert_alike([outcomes[1], [Vec3::ZERO, Vec3::X * 0.5, Vec3::ZERO]], 0.06);
    assert_alike(outcomes, 0.06);
}

#[test]
fn each_timestep_mode_keeps_its_pace_in_either_schedule() {
    let _machine = share_machine();
    for (mode, is_fixed_schedule, pace) in [
        (TimestepMode::Fixed { dt: 1.0 / 120.0, substeps: 1 }, false, 0.5),
        (TimestepMode::Fixed { dt: 1.0 / 64.0, substeps: 2 }, true, 1.0),
        (TimestepMode::Variable { max_dt: 1.0 / 60.0, time_scale: 0.5, substeps: 2 }, false, 0.5),
        (TimestepMode::Interpolated { dt: 1.0 / 25.0, time_scale: 1.5, substeps: 1 }, false, 1.5),
    ] {
        let rapier = RapierPhysicsPlugin::default();
        let mut game =
            Game::on_floor(if is_fixed_schedule { rapier.in_fixed_schedule() } else { rapier }, true);
        game.world().insert_resource(mode);
        let drifter = add_drifter(&mut game);
        let travelled = travel(&mut game, drifter, 2.0).x;
        assert!(game.is_all(true) && (travelled - 2.0 * pace).abs() < 0.1, "{travelled} m with {mode:?}");
    }
}

#[test]
fn a_move_rewinds_nothing_and_moves_during_a_pause_lose_no_contact() {
    let _machine = share_machine();
    let mut game = Game::on_floor(default(), true);
    let resting = game.add_crate([9.0, 0.5, 0.0]);
    game.insert(resting, Sleeping::disabled());
    let drifter = add_drifter(&mut game);
    let context = game.contexts()[0];
    for pin in [Pin::Local, Pin::Remote, Pin::Local] {
        game.pin(pin);
        let travelled = travel(&mut game, drifter, 2.3).x;
        assert!(game.is_all(pin == Pin::Remote) && (travelled - 2.3).abs() < 0.1, "{travelled} m to {pin:?}");
    }
    game.world().get_mut::<RapierConfiguration>(context).unwrap().physics_pipeline_active = false;
    for pin in [Pin::Remote, Pin::Local] {
        game.pin(pin);
        game.until(|game| game.is_all(pin == Pin::Remote));
    }
    game.world().get_mut::<RapierConfiguration>(context).unwrap().physics_pipeline_active = true;
    assert!(travel(&mut game, resting, 1.0).length() < 0.01);
}
