//! Shedding in a game that has a platform, and in the sample.

use fogline_sdk::{Access, Config, Event, GroupConfig};

use crate::{
    commands::{run, seconds},
    dev,
    player::{Player, add_group, add_load},
    services,
};

fn slow(access: Access) -> Player {
    let mut player = Player::with(Config::new(access), GroupConfig::new("test").core(1));
    player.until_told("connected");
    player.weigh_down();
    player
}

#[test]
fn nothing_is_shed_while_a_request_is_pending() {
    let Some(mut stack) = services() else { return };
    stack.server("decision").freeze().unwrap();
    let mut player = slow(stack.access());
    // Each waits a second for no answer, and the last must still get its turn.
    (1..3).for_each(|rank| {
        let (group, _) = add_group(&mut player.session, GroupConfig::new(rank.to_string()).priority(rank));
        add_load(player.session.physics_mut(group).unwrap());
    });
    player.until("shedding", |player| player.events.iter().any(|event| matches!(event, Event::Shed { .. })));
    let refused = player
        .events
        .iter()
        .map_while(|event| if let Event::NoHelp { name, .. } = event { Some(&**name) } else { None });
    assert_eq!(refused.collect::<Vec<_>>(), ["test", "1", "2"]);
}

#[test]
fn live_a_game_that_waits_for_its_gpu_sheds_its_graphics_and_keeps_its_physics() {
    let stack = dev(&[]);
    let mut player = slow(stack.access());
    let sparks = player.session.add_graphics(GroupConfig::new("sparks").priority(9)).unwrap();
    player.session.graphics_mut(sparks).unwrap().set_objects(50_000).unwrap();
    player.until("shedding", |player| {
        player.session.set_gpu_percent(99.0).unwrap();
        player.session.status(sparks).unwrap().allowance.is_some()
    });
    assert!(!player.is_remote() && player.session.status(player.group).unwrap().allowance.is_none());
    player.until_told("no help for test: the game is waiting for its GPU");
}

#[test]
fn the_particles_scene_sheds_on_a_weak_device() {
    let folder = tempfile::tempdir().unwrap();
    run(
        folder.path(),
        "play --scene particles --objects 80000 --cpu-share 0.05 --seconds 10 --report report.json",
    )
    .unwrap();
    let last = seconds(folder.path()).pop().unwrap();
    assert!(last["shedding"] == true && last["objects"].as_u64().unwrap() < 80_000, "{last}");
}
