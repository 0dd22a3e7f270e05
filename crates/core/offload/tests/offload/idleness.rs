//! A group that is asleep on a worker, and a game that has nothing to say to its worker.

use fogline_lease::{LeaseEndCause, Notice};
use fogline_offload::Watcher;
use fogline_physics::{Body, Command, Shape};
use fogline_protocol::ObjectId;
use glam::Vec3;

use crate::scenes::{FRAME, Game, game, offload, position, run, slider, spawn};

/// A game whose one box is asleep on a worker.
fn asleep(rtt_ms: u64) -> (Game, ObjectId) {
    let mut game = game(rtt_ms);
    game.owner.is_predicting = false;
    let id = spawn(&mut game, Body::dynamic(Shape::cube(1.0)).at([0.0, 0.5, 0.0]));
    offload(&mut game);
    run(&mut game, 400);
    (game, id)
}

/// The packets that the owner sends and receives in ten seconds.
fn packets(game: &mut Game) -> [u64; 2] {
    let before = game.owner.status().link.unwrap();
    run(game, 600);
    let after = game.owner.status().link.unwrap();
    [after.packets_sent - before.packets_sent, after.packets_received - before.packets_received]
}

fn push(game: &mut Game, id: ObjectId) {
    game.owner.issue(Command::SetVelocity { id, linear: Vec3::Y * 6.0, angular: Vec3::ZERO }).unwrap();
}

/// Pushes the box, and returns its height in each frame of the next three seconds.
fn jump(game: &mut Game, id: ObjectId) -> Vec<f32> {
    push(game, id);
    let height = |_| {
        game.frame(FRAME);
        position(game, id).y
    };
    (0..180).map(height).collect()
}

#[test]
fn a_sleeping_group_takes_a_packet_a_second_and_its_time_goes_on() {
    let (mut game, _) = asleep(80);
    let before = game.owner.viewer().time();
    assert!(packets(&mut game).iter().all(|count| (9..=11).contains(count)));
    assert!((game.owner.viewer().time() - before - 600.0).abs() < 0.1);
}

#[test]
fn a_sleeping_group_answers_a_command_as_soon_as_a_waking_one_and_the_screen_never_waits() {
    for (rtt_ms, extra_frames) in [(2, 0), (80, 23), (300, 47)] {
        let (mut idle, id) = asleep(rtt_ms);
        let (mut awake, _) = asleep(rtt_ms);
        slider(&mut awake);
        let mut jumps = Vec::new();
        for game in [&mut idle, &mut awake] {
            run(game, 120 + extra_frames);
            let status = game.owner.status();
            jumps.push(jump(game, id));
            assert_eq!(
                (game.owner.status().epoch, game.owner.status().waited),
                (status.epoch, status.waited)
            );
        }
        let leaves = |heights: &[f32]| heights.iter().position(|height| *height > 0.6).unwrap();
        let peak = |heights: &[f32]| heights.iter().copied().fold(0.0, f32::max);
        assert!(leaves(&jumps[0]).abs_diff(leaves(&jumps[1])) <= 2, "at {rtt_ms} ms: {jumps:?}");
        assert!((peak(&jumps[0]) - peak(&jumps[1])).abs() < 0.05, "at {rtt_ms} ms: {jumps:?}");
    }
}

#[test]
fn a_worker_that_dies_under_a_sleeping_group_is_missed_and_no_command_is_lost() {
    for frames_before_push in [1, 400] {
        let (mut game, id) = asleep(80);
        game.kill(game.owner.status().epoch);
        run(&mut game, frames_before_push);
        assert_eq!(game.owner.authority().is_some(), frames_before_push == 400);
        assert!(jump(&mut game, id)[..45].iter().any(|height| *height > 1.0));
        let is_silence =
            |notice: &Notice| matches!(notice, Notice::FellBack { cause: LeaseEndCause::Silence, .. });
        assert!(game.notices.iter().any(is_silence));
    }
}

#[test]
fn a_sleeping_group_can_be_watched_moved_and_taken_back() {
    let (mut game, id) = asleep(80);
    let place = position(&game, id);
    let waited = game.owner.status().waited;
    game.watcher = Some(Watcher::new(60));
    run(&mut game, 120);
    let watched = game.watcher.take().unwrap();
    assert_eq!(watched.viewer().motion(id).unwrap().pose.position, place);
    assert!((watched.viewer().time() - game.owner.viewer().time()).abs() < 30.0);
    run(&mut game, 800);
    assert!(packets(&mut game)[1] <= 11);
    assert_eq!(game.owner.status().waited, waited);
    offload(&mut game);
    run(&mut game, 200);
    game.owner.take_back();
    run(&mut game, 60);
    assert!(
        !game.notices.iter().any(|notice| matches!(notice, Notice::FellBack { .. })),
        "{:?}",
        game.notices
    );
    assert_eq!((game.owner.authority().is_some(), position(&game, id)), (true, place));
}

#[test]
fn a_game_with_no_commands_answers_a_thin_stream_less_often_unless_packets_are_being_lost() {
    let mut game = game(80);
    slider(&mut game);
    offload(&mut game);
    run(&mut game, 120);
    let [sent, received] = packets(&mut game);
    assert!(sent < 90 && received > 290, "{sent} and {received}");
    game.conditions().loss = 0.05;
    run(&mut game, 120);
    assert!(packets(&mut game)[0] > 250);
}
