use std::time::Duration;

use bevy::{prelude::*, time::TimeUpdateStrategy};
use bevy_rapier3d::prelude::*;
use cpu_time::ThreadTime;
use fogline_bevy::{
    BodyPlacement, FoglineEvent, FoglinePlugin, FoglineSettings, Priority, Sheddable,
    sdk::{Access, Config, Event, Placement},
};
use fogline_bevy_conformance::HeadlessPlugins;

use crate::game::{FRAME, Game, take_machine};

/// What a step spends on each body that it simulates, which stands for a weak device.
#[derive(Resource)]
struct BodyCost(Duration);

#[derive(Resource, Default)]
struct Told(Vec<FoglineEvent>);

fn step_slowly(cost: Res<BodyCost>, sets: Query<&RapierRigidBodySet>) {
    let bodies = sets.iter().flat_map(|set| set.bodies.iter()).filter(|(_, body)| body.is_enabled()).count();
    let began = ThreadTime::now();
    while began.elapsed() < cost.0 * bodies as u32 {}
}

/// A game in real time, with no platform.
fn weak_game(spare_cores: usize) -> Game {
    let mut app = App::new();
    app.add_plugins((HeadlessPlugins, RapierPhysicsPlugin::<NoUserData>::default(), FoglinePlugin))
        .insert_resource(FoglineSettings::new(Config::new(Access::offline()).spare_cores(spare_cores)))
        .insert_resource(BodyCost(Duration::from_micros(300)))
        .init_resource::<Told>()
        .add_systems(PostUpdate, step_slowly.in_set(PhysicsSet::StepSimulation))
        .add_systems(Last, |mut events: MessageReader<FoglineEvent>, mut told: ResMut<Told>| {
            told.0.extend(events.read().cloned());
        });
    let mut game = Game::new(app, false, FRAME);
    game.world().insert_resource(TimeUpdateStrategy::Automatic);
    game
}

fn add_drifters(game: &mut Game, count: u8) -> Vec<Entity> {
    let add = |number| {
        let drifter = game.add_crate([0.0, 2.0 * f32::from(number), 0.0]);
        game.insert(drifter, (GravityScale(0.0), Velocity::linear(Vec3::X)));
        drifter
    };
    (0..count).map(add).collect()
}

fn moves(game: &mut Game) -> Vec<(Entity, Placement)> {
    let told = game.world().resource::<Told>().0.iter();
    told.filter_map(|told| match &told.event {
        Event::Moved { to, .. } => Some((told.context?, to.clone())),
        _ => None,
    })
    .collect()
}

#[test]
fn a_slow_game_moves_to_a_spare_core_by_itself_and_back_once_it_has_room() {
    let _machine = take_machine();
    let mut game = weak_game(1);
    let drifters = add_drifters(&mut game, 120);
    game.until(|game| game.is_all(true));
    let from = game.position(drifters[0]).x;
    game.play(1.0);
    game.assert_placed(drifters[0], BodyPlacement::Offloaded);
    assert!(game.position(drifters[0]).x > from + 0.5);

    for drifter in &drifters[1..] {
        game.world().despawn(*drifter);
    }
    game.until(|game| game.is_all(false));
    let context = game.contexts()[0];
    assert_eq!(moves(&mut game), [(context, Placement::Thread), (context, Placement::Local)]);
}

#[test]
fn the_context_with_the_lowest_priority_moves_first() {
    let _machine = take_machine();
    for priority in [-1, 1] {
        let mut game = weak_game(1);
        let second = game.spawn((RapierContextSimulation::default(), RapierConfiguration::new(1.0)));
        game.insert(second, Priority(priority));
        add_drifters(&mut game, 60);
        for drifter in add_drifters(&mut game, 60) {
            game.insert(drifter, RapierContextEntityLink(second));
        }
        game.until(|game| !moves(game).is_empty());
        assert_eq!(moves(&mut game)[0].0 == second, priority < 0);
    }
}

#[test]
fn with_no_help_only_a_sheddable_context_is_asked_to_shed_and_not_past_its_core() {
    let _machine = take_machine();
    let mut game = weak_game(0);
    let sheddable = game.spawn((RapierContextSimulation::default(), RapierConfiguration::new(1.0)));
    game.insert(sheddable, Sheddable { core: 30 });
    add_drifters(&mut game, 60);
    let mut drifters = add_drifters(&mut game, 100);
    for drifter in &drifters {
        game.insert(*drifter, RapierContextEntityLink(sheddable));
    }
    game.until(|game| {
        for told in std::mem::take(&mut game.world().resource_mut::<Told>().0) {
            if let Event::Shed { keep, .. } = told.event {
                assert!(told.context == Some(sheddable) && keep >= 30, "{told:?}");
                for drifter in drifters.split_off(keep.min(drifters.len())) {
                    game.world().despawn(drifter);
                }
            }
        }
        drifters.len() == 30
    });
}
