//! Commands that show before their authority has them.

use fogline_physics::{Body, Command, Shape};
use fogline_protocol::{ObjectId, Pose};
use glam::Vec3;

use crate::scenes::{FRAME, Game, game, offload, position, run, spawn};

/// A box on the floor, 300 ms away.
fn far_box(is_predicting: bool) -> (Game, ObjectId) {
    let mut game = game(300);
    let id = spawn(&mut game, Body::dynamic(Shape::cube(1.0)).at([0.0, 0.5, 0.0]).mass(1.0));
    game.owner.is_predicting = is_predicting;
    offload(&mut game);
    run(&mut game, 200);
    (game, id)
}

/// Where it is drawn in each of the next 300 frames. It must end where its worker has it, and never leap.
fn follow(game: &mut Game, id: ObjectId) -> Vec<Vec3> {
    let path: Vec<_> = (0..300).map(|_| (game.frame(FRAME), position(game, id)).1).collect();
    let real = game.hosted().next().unwrap().objects().find(|object| object.id == id).unwrap().motion;
    assert!(real.is_at_rest() && real.pose.position == path[299] && game.owner.is_confirmed(id));
    let longest = path.windows(2).map(|pair| pair[0].distance(pair[1])).fold(0.0, f32::max);
    assert!(longest < 0.2, "it moved {longest} m in a frame");
    path
}

#[test]
fn an_impulse_shows_in_the_next_frame_unless_guessing_is_off() {
    for (is_predicting, first_frames) in [(true, 0..1), (false, 18..26)] {
        let (mut game, id) = far_box(is_predicting);
        game.owner.issue(Command::Impulse { id, impulse: Vec3::X * 4.0, point: None }).unwrap();
        assert_eq!(game.owner.is_confirmed(id), !is_predicting);
        let path = follow(&mut game, id);
        let first = path.iter().position(|at| at.x > 0.02).unwrap();
        let furthest = path.iter().map(|at| at.x).fold(0.0, f32::max);
        assert!(first_frames.contains(&first), "frame {first}");
        assert!(furthest < path[299].x + 0.3, "it went to {furthest} and came back to {}", path[299].x);
    }
}

#[test]
fn a_spawn_and_a_teleport_show_in_the_next_frame_and_fall_no_further_than_the_floor() {
    let (mut game, old) = far_box(true);
    game.owner.issue(Command::Teleport { id: old, pose: Pose::at([20.0, 0.7, 0.0]) }).unwrap();
    let teleported = follow(&mut game, old);
    let new = spawn(&mut game, Body::dynamic(Shape::cube(1.0)).at([-20.0, 0.7, 0.0]));
    for (path, x) in [(teleported, 20.0), (follow(&mut game, new), -20.0)] {
        assert!(path[0].distance(Vec3::new(x, 0.7, 0.0)) < 0.02 && path[8].y < 0.65, "{:?}", &path[..9]);
        assert!(path.iter().all(|at| at.y > 0.4 && (at.x - x).abs() < 0.05), "{path:?}");
    }
}

#[test]
fn a_wrong_guess_is_taken_back_smoothly() {
    let (mut game, id) = far_box(true);
    spawn(&mut game, Body::dynamic(Shape::cube(1.0)).at([1.0, 0.5, 0.0]).mass(1_000.0));
    run(&mut game, 200);
    game.owner.issue(Command::Impulse { id, impulse: Vec3::X * 4.0, point: None }).unwrap();
    assert!(follow(&mut game, id)[299].x.abs() < 0.1);
}

#[test]
fn a_guess_is_not_applied_twice_when_the_worker_dies() {
    let (mut game, id) = far_box(true);
    let push = Command::Impulse { id, impulse: Vec3::X * 4.0, point: None };
    game.owner.issue(push.clone()).unwrap();
    let once = follow(&mut game, id)[299].x;
    game.kill(game.owner.status().epoch);
    game.owner.issue(push).unwrap();
    run(&mut game, 300);
    let again = position(&game, id).x - once;
    assert!(game.owner.authority().is_some() && (again / once - 1.0).abs() < 0.25, "{once} and {again}");
}

#[test]
fn a_fast_body_never_backs_away_from_the_wall_that_it_hits_or_enters_it() {
    for (speed, wall_x) in [(10.0, 2.0), (30.0, 5.0), (30.0, 16.0), (100.0, 52.0), (400.0, 30.0)] {
        for is_offloaded in [false, true] {
            let mut game = game(300);
            spawn(&mut game, Body::fixed(Shape::cuboid([1.0, 20.0, 20.0])).at([wall_x + 0.5, 0.0, 0.0]));
            game.owner.issue(Command::SetGravity { gravity: Vec3::ZERO }).unwrap();
            is_offloaded.then(|| offload(&mut game));
            run(&mut game, 200);
            let id = spawn(
                &mut game,
                Body::dynamic(Shape::sphere(0.2)).at([0.0, 5.0, 0.0]).velocity(Vec3::X * speed, Vec3::ZERO),
            );
            let mut furthest = 0.0_f32;
            for _ in 0..250 {
                game.frame(FRAME * 2 / 5);
                let x = game.owner.viewer().motion(id).map_or(0.0, |motion| motion.pose.position.x);
                assert!(
                    x > furthest - 0.05 && x < wall_x - 0.15,
                    "{speed} m/s, {is_offloaded}: at {x} after {furthest}"
                );
                furthest = furthest.max(x);
            }
            assert!(furthest > wall_x - 0.25);
        }
    }
}

#[test]
fn a_weight_on_a_crate_neither_turns_it_nor_keeps_other_commands_waiting() {
    let (mut game, id) = far_box(true);
    for frame in 0..120 {
        game.owner
            .issue(Command::Impulse { id, impulse: Vec3::NEG_Y * 0.7, point: Some(Vec3::new(0.3, 1.0, 0.0)) })
            .unwrap();
        let ball =
            (frame == 60).then(|| spawn(&mut game, Body::dynamic(Shape::sphere(0.2)).at([9.0, 30.0, 0.0])));
        game.frame(FRAME);
        assert!(game.owner.viewer().motion(id).unwrap().pose.rotation.xyz().length() < 0.02);
        assert!(ball.is_none_or(|ball| game.owner.viewer().motion(ball).is_some()));
    }
}

#[test]
fn a_wall_goes_in_the_frame_that_its_shards_come() {
    // A crate on the wall makes the frame wait. So many shards take several packets.
    for (has_load, count, first_frames) in [(false, 1, 0..1), (true, 1, 18..30), (true, 1_500, 18..200)] {
        let mut game = game(300);
        let wall = spawn(&mut game, Body::fixed(Shape::cuboid([2.0, 2.0, 1.0])).at([0.0, 1.0, 0.0]));
        has_load.then(|| spawn(&mut game, Body::dynamic(Shape::cube(0.5)).at([0.0, 2.25, 0.0])));
        offload(&mut game);
        run(&mut game, 200);
        game.owner.issue(Command::Remove { id: wall }).unwrap();
        let shard = |index: u16| {
            Body::dynamic(Shape::cube(0.1)).at([
                0.2 * f32::from(index % 40),
                1.0,
                0.2 * f32::from(index / 40),
            ])
        };
        let shards: Vec<_> = (0..count).map(|index| spawn(&mut game, shard(index))).collect();
        let first = (0..200).position(|_| {
            game.frame(FRAME);
            let is_shown = |id: &ObjectId| game.owner.viewer().motion(*id).is_some();
            assert!(shards.iter().all(|shard| is_shown(shard) != is_shown(&wall)));
            !is_shown(&wall)
        });
        assert!(first.is_some_and(|first| first_frames.contains(&first)), "{first:?}");
    }
}
