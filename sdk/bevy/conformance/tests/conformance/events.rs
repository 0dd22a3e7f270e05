use bevy::{diagnostic::DiagnosticsStore, prelude::*};
use bevy_rapier3d::prelude::*;
use fogline_bevy::{
    FoglineEvent, KeepLocal, diagnostics,
    sdk::{Event, Pin, Placement},
};

use crate::game::{Game, here_and_there, share_machine};

/// Whether each event of `entity` is a beginning, with its flags.
fn story(game: &Game, entity: Entity) -> Vec<(bool, u32)> {
    let own = game.collisions.iter().filter_map(|event| {
        let (CollisionEvent::Started(first, second, flags) | CollisionEvent::Stopped(first, second, flags)) =
            event;
        [*first, *second]
            .contains(&entity)
            .then_some((matches!(event, CollisionEvent::Started(..)), flags.bits()))
    });
    own.collect()
}

#[test]
fn each_touch_begins_and_ends_once_through_moves_and_the_loss_of_the_worker() {
    let [here, there] = here_and_there(|game| {
        game.spawn((Collider::cuboid(50.0, 0.3, 50.0), Sensor, Transform::from_xyz(0.0, 3.0, 0.0)));
        let drop = |game: &mut Game, x| {
            let body = game.add_crate([x, 5.0, 0.0]);
            game.insert(body, (ActiveEvents::COLLISION_EVENTS, CollidingEntities::default()));
            body
        };
        let [far, near] = [0.0, 20.0].map(|x| drop(game, x));
        game.insert(near, KeepLocal);
        game.play(2.0);
        game.pin(Pin::Local);
        game.play(1.0);
        let [early, late] = [-10.0, -20.0].map(|x| drop(game, x));
        game.play(2.0);
        game.pin(Pin::Remote);
        game.wait_until_offloaded();
        game.play(1.5);
        assert_eq!(game.get::<CollidingEntities>(far).len(), 1);
        game.world().despawn(early);
        game.play(0.5);
        game.kill_worker();
        game.play(1.5);
        game.world().despawn(late);
        game.world().despawn(near);
        game.insert(far, Transform::from_xyz(0.0, 50.0, 0.0));
        game.play(0.5);
        [far, near, early, late].map(|entity| story(game, entity))
    });
    assert_eq!(here[2], [(true, 1), (false, 1), (true, 0), (false, 2)]);
    assert_eq!(here, there);
}

#[test]
fn contact_forces_come_from_the_worker_and_from_the_near_field() {
    let [here, there] = here_and_there(|game| {
        let crates = [0.0, 20.0].map(|x| game.add_crate([x, 0.5, 0.0]));
        game.insert(crates[1], KeepLocal);
        for body in crates {
            game.insert(
                body,
                (ActiveEvents::CONTACT_FORCE_EVENTS, ContactForceEventThreshold(5.0), Sleeping::disabled()),
            );
        }
        game.play(1.0);
        game.forces.clear();
        game.play(2.0);
        crates.map(|body| {
            let own = game.forces.iter().filter(|force| [force.collider1, force.collider2].contains(&body));
            own.map(|force| force.total_force_magnitude).sum::<f32>() / 120.0
        })
    });
    // The game's Rapier reports a quarter more than a resting body's weight, and a worker's reports that weight.
    assert!((there[0] - 9.81).abs() < 1.0 && (there[1] - here[1]).abs() < 0.1, "{there:?} against {here:?}");
}

#[test]
fn a_move_is_a_message_and_shows_in_the_diagnostics() {
    let _machine = share_machine();
    let mut game = Game::on_floor(default(), true);
    let context = game.contexts()[0];
    let messages: Vec<FoglineEvent> = game.world().resource_mut::<Messages<_>>().drain().collect();
    assert!(messages.iter().any(|message| {
        message.context == Some(context)
            && matches!(message.event, Event::Moved { to: Placement::Remote { .. }, .. })
    }));
    game.add_crate([0.0, 0.5, 0.0]);
    game.play(0.5);
    let store = game.app.world().resource::<DiagnosticsStore>();
    let value = |path| store.get(&path).unwrap().value().unwrap();
    assert_eq!([diagnostics::OFFLOADED_CONTEXTS, diagnostics::OFFLOADED_BODIES].map(value), [1.0, 1.0]);
    assert!(value(diagnostics::LAG) > 80.0);
}

#[test]
fn a_body_that_is_spawned_in_a_sensor_enters_it_once() {
    let outcomes = here_and_there(|game| {
        game.spawn((Collider::cuboid(9.0, 2.0, 9.0), Sensor, ActiveEvents::COLLISION_EVENTS));
        game.play(1.5);
        game.add_crate([0.0, 0.5, 0.0]);
        game.play(2.0);
        game.collisions.len()
    });
    assert_eq!(outcomes, [1, 1]);
}
