use bevy::prelude::*;
use bevy_rapier3d::prelude::*;
use fogline_bevy::{CrowdEvent, NavAgent, NavGoal, sdk::Placement};

use crate::game::{Game, share_machine};

fn take_events(game: &mut Game) -> Vec<CrowdEvent> {
    game.world().resource_mut::<Messages<CrowdEvent>>().drain().collect()
}

#[test]
fn agents_walk_round_fixed_colliders_follow_an_entity_and_use_a_door_that_opens() {
    let _machine = share_machine();
    let mut game = Game::on_floor(default(), true);
    let wall = game.spawn((Collider::cuboid(0.2, 2.0, 4.0), Transform::from_xyz(4.0, 2.0, 0.0)));
    let goal = Vec3::new(8.0, 0.0, 0.0);
    let walker = game.spawn((
        NavAgent { height: 1.0, ..default() },
        NavGoal::GoTo(goal),
        Transform::from_xyz(0.0, 1.0, 0.0),
    ));
    let player = game.spawn(Transform::from_xyz(-10.0, 0.0, 5.0));
    let dog = game.spawn((NavAgent::default(), NavGoal::Follow { target: player, distance: 1.0 }));
    game.insert(dog, Transform::from_xyz(-5.0, 0.0, 0.0));
    let lost = game.spawn((NavAgent::default(), Transform::from_xyz(500.0, 0.0, 0.0)));
    let mut events = Vec::new();
    let mut detour = 0.0_f32;
    game.until(|game| {
        detour = detour.max(game.position(walker).z.abs());
        events.extend(take_events(game));
        events.contains(&CrowdEvent::Arrived(walker))
    });
    assert!(detour > 4.0 && game.position(walker).distance(goal + Vec3::Y) < 0.5);
    assert!(game.position(dog).distance(game.position(player)) < 1.5);
    assert!(matches!(events[0], CrowdEvent::Refused { agent, .. } if agent == lost), "{events:?}");
    let first = game.fogline().unwrap().crowd().unwrap();
    assert_ne!(game.fogline().unwrap().session().status(first).unwrap().placement, Placement::Local);

    game.world().despawn(wall);
    game.until(|game| game.fogline().unwrap().crowd() != Some(first));
    game.play(0.5);
    assert!(!take_events(&mut game).contains(&CrowdEvent::Arrived(walker)));
    game.insert(walker, NavGoal::GoTo(Vec3::ZERO));
    game.until(|game| {
        assert!(game.position(walker).z.abs() < 1.0);
        take_events(game).contains(&CrowdEvent::Arrived(walker))
    });
}
