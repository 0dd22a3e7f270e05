//! Simulated time, and what it costs.

use std::time::Duration;

use fogline_lease::Notice;
use fogline_physics::{Body, Command, Shape};

use crate::scenes::{FRAME, Game, game, offload, position, run, slider, spawn};

fn ticks_in(game: &mut Game, frames: u32) -> f64 {
    let before = game.owner.viewer().time();
    run(game, frames);
    game.owner.viewer().time() - before
}

#[test]
fn pause_and_slow_motion_carry_over_to_a_worker() {
    let mut game = game(300);
    slider(&mut game);
    let epoch = offload(&mut game);
    for rate in [1.0, 0.25, 0.0, 1.0, 2.0] {
        game.owner.set_rate(rate);
        run(&mut game, 240);
        let ticks = ticks_in(&mut game, 120);
        assert!((ticks - 120.0 * f64::from(rate)).abs() < 0.1, "{ticks} at a rate of {rate}");
        let ahead = game.hosted().next().unwrap().tick().0 as f64 - game.owner.viewer().time();
        assert!(ahead < 40.0 * f64::from(rate.max(1.0)), "{ahead} ticks ahead at a rate of {rate}");
    }
    assert_eq!(game.owner.status().epoch, epoch);
}

#[test]
fn a_paused_group_can_go_out_and_come_back() {
    let mut game = game(40);
    let ball = slider(&mut game);
    run(&mut game, 10);
    game.owner.set_rate(0.0);
    let paused = position(&game, ball);
    offload(&mut game);
    game.owner.take_back();
    run(&mut game, 120);
    assert!(game.owner.authority().is_some());
    assert!(position(&game, ball).distance(paused) < 1e-4);
}

#[test]
fn an_owner_that_cannot_keep_up_drops_time_and_builds_no_debt() {
    let mut game = game(20);
    game.local_step = Duration::from_millis(40);
    run(&mut game, 60);
    let before = game.owner.viewer().tick();
    (0..100).for_each(|_| game.frame(Duration::from_millis(45)));
    assert_eq!(game.owner.viewer().tick().0 - before.0, 100);
    offload(&mut game);
    assert!((ticks_in(&mut game, 120) - 120.0).abs() < 1.0);
}

#[test]
fn a_slow_worker_keeps_the_group_of_a_slower_owner() {
    let mut game = game(20);
    slider(&mut game);
    let epoch = offload(&mut game);
    for step_ms in [30, 100, 200, 400] {
        game.worker_step = Duration::from_millis(step_ms);
        assert!(ticks_in(&mut game, 600) > 0.8 * 10_000.0 / step_ms as f64);
    }
    assert_eq!(game.owner.status().epoch, epoch, "{:?}", game.notices);
    assert!(game.owner.status().waited > Duration::from_secs(20));
}

#[test]
fn a_jittery_link_is_soon_ridden_without_a_wait() {
    let mut game = game(100);
    (game.conditions().jitter, game.conditions().loss) = (Duration::from_millis(40), 0.05);
    slider(&mut game);
    offload(&mut game);
    run(&mut game, 300);
    let before = game.owner.status().waited;
    assert!((ticks_in(&mut game, 1_200) - 1_200.0).abs() < 12.0);
    assert!(game.owner.status().waited - before < 6 * FRAME, "{:?}", game.owner.status());
    assert!(!game.notices.iter().any(|notice| matches!(notice, Notice::FellBack { .. })));
}

#[test]
fn a_command_is_confirmed_one_round_trip_and_a_small_buffer_late() {
    let mut game = game(100);
    offload(&mut game);
    run(&mut game, 120);
    let id = spawn(&mut game, Body::fixed(Shape::cube(1.0)));
    let frames = (1..60).find(|_| {
        game.frame(FRAME);
        game.owner.is_confirmed(id)
    });
    assert!((7..=13).contains(&frames.unwrap()), "{frames:?}");
}

#[test]
fn sleeping_bodies_cost_no_bytes() {
    let bytes_a_second = |bodies: u32| {
        let mut game = game(20);
        for at in 0..bodies {
            spawn(
                &mut game,
                Body::dynamic(Shape::cube(1.0)).at([(at % 30) as f32 * 2.0, 0.6, (at / 30) as f32 * 2.0]),
            );
        }
        offload(&mut game);
        run(&mut game, 300);
        let before = game.owner.status().link.unwrap().bytes_received;
        run(&mut game, 60);
        game.owner.status().link.unwrap().bytes_received - before
    };
    let (none, many) = (bytes_a_second(0), bytes_a_second(600));
    assert!(many < none + 100 && none < 2_000, "{none} and {many}");
}

#[test]
fn an_index_is_used_again_only_with_a_new_generation_once_its_removal_has_shown() {
    let mut game = game(100);
    offload(&mut game);
    let old = slider(&mut game);
    run(&mut game, 30);
    game.owner.issue(Command::Remove { id: old }).unwrap();
    assert_ne!(game.owner.next_id().index(), old.index());
    run(&mut game, 60);
    let new = spawn(&mut game, Body::fixed(Shape::cube(1.0)).at([1.0, 2.0, 3.0]));
    assert_eq!((new.index(), new.generation()), (old.index(), 1));
    run(&mut game, 30);
    assert_eq!(position(&game, new), [1.0, 2.0, 3.0].into());
    assert!(
        game.owner.viewer().motion(old).is_none() && game.owner.issue(Command::Remove { id: old }).is_err()
    );
}

#[test]
fn a_group_that_went_out_paused_is_unpaused_on_a_long_link() {
    let mut game = game(400);
    slider(&mut game);
    game.owner.set_rate(0.0);
    let epoch = offload(&mut game);
    run(&mut game, 60);
    game.owner.set_rate(1.0);
    assert!(ticks_in(&mut game, 180) > 150.0);
    assert_eq!(game.owner.status().epoch, epoch, "{:?}", game.notices);
}

#[test]
fn the_least_budget_still_carries_a_group_at_the_highest_rate() {
    let mut game = game(40);
    let id = slider(&mut game);
    game.owner.view = Some(fogline_protocol::lease::View { budget_kbps: 64, ..Default::default() });
    let epoch = offload(&mut game);
    game.owner.set_rate(8.0);
    run(&mut game, 60);
    game.owner.issue(Command::Teleport { id, pose: fogline_protocol::Pose::at([0.0, 0.5, 0.0]) }).unwrap();
    run(&mut game, 60);
    assert!(game.owner.is_confirmed(id) && game.owner.status().epoch == epoch);
}
