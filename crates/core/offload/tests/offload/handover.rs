//! Real physics, going out, moving on, coming back, and being dropped.

use std::time::{Duration, Instant};

use fogline_lease::{Busy, LeaseEndCause, Notice, Workload};
use fogline_physics::{Body, Command, ContactFilter, Event, Joint, JointId, Layers, Level, Shape};
use fogline_protocol::{Epoch, ObjectId, limits::LEASE_EXPIRY};
use fogline_replication::Conditions;
use fogline_simulation::Simulation;
use glam::Vec3;

use crate::scenes::{FRAME, Game, game, offload, position, run, slider, spawn};

/// How far the object moves in each of the next frames.
fn strides(game: &mut Game, id: ObjectId, frames: u32) -> Vec<f32> {
    let stride = |_| {
        let from = position(game, id);
        game.frame(FRAME);
        position(game, id).distance(from)
    };
    (0..frames).map(stride).collect()
}

fn events(game: &mut Game) -> Vec<Event> {
    std::iter::from_fn(|| game.owner.next_event()).collect()
}

fn fallbacks(game: &Game) -> Vec<&LeaseEndCause> {
    let causes = game
        .notices
        .iter()
        .filter_map(|notice| if let Notice::FellBack { cause, .. } = notice { Some(cause) } else { None });
    causes.collect()
}

#[test]
fn a_moving_body_shows_no_seam_in_any_direction() {
    let mut game = game(60);
    let ball = slider(&mut game);
    run(&mut game, 30);
    let moves: [fn(&mut Game); 4] = [
        |game| _ = game.offload(true).unwrap(),
        |game| _ = game.offload(true).unwrap(),
        |game| _ = game.offload(false).unwrap(),
        |game| game.owner.take_back(),
    ];
    for (start, epoch) in moves.into_iter().zip(2..) {
        start(&mut game);
        for stride in strides(&mut game, ball, 120) {
            assert!((stride - 5.0 / 60.0).abs() < 0.01, "{stride} on the way to epoch {epoch}");
        }
        assert_eq!(game.owner.status().epoch, Epoch(epoch));
    }
    assert!(game.owner.authority().is_some() && game.hosted().count() == 0);
    assert!((2..=4).all(|epoch| game.notices.contains(&Notice::Finished(Epoch(epoch)))));
}

#[test]
fn when_a_worker_dies_the_owner_resumes_from_the_screen_within_250_ms() {
    let mut game = game(20);
    let ball = slider(&mut game);
    let epoch = offload(&mut game);
    run(&mut game, 60);
    game.kill(epoch);
    let strides = strides(&mut game, ball, 90);
    let still = strides.iter().filter(|stride| **stride < 0.01).count();
    assert!((1..=15).contains(&still), "still for {still} frames");
    assert!(strides.iter().all(|stride| *stride < 0.11), "{strides:?}");
    assert_eq!(fallbacks(&game), [&LeaseEndCause::Silence]);
}

#[test]
fn a_lease_that_is_known_to_be_gone_costs_no_frame() {
    let mut game = game(20);
    let ball = slider(&mut game);
    let epoch = offload(&mut game);
    game.kill(epoch);
    game.owner.lease_ended(epoch, "the connection closed");
    assert!(strides(&mut game, ball, 60).iter().all(|stride| (0.07..0.1).contains(stride)));
    assert_eq!(fallbacks(&game), [&LeaseEndCause::Ended("the connection closed".into())]);
}

#[test]
fn an_impulse_counts_once_whenever_the_worker_dies() {
    for frames in 0..12 {
        let mut game = game(60);
        game.owner.issue(Command::SetGravity { gravity: Vec3::ZERO }).unwrap();
        let id = spawn(
            &mut game,
            Body::dynamic(Shape::sphere(0.5)).at([0.0, 5.0, 0.0]).velocity(Vec3::Y, Vec3::ZERO),
        );
        let epoch = offload(&mut game);
        game.owner.issue(Command::Impulse { id, impulse: Vec3::X * 3.0, point: None }).unwrap();
        run(&mut game, frames);
        game.kill(epoch);
        run(&mut game, 60);
        let speed = game.owner.viewer().motion(id).unwrap().linear_velocity.x;
        assert!((speed - 3.0).abs() < 0.2, "{speed} after {frames} frames");
    }
}

#[test]
fn a_candidate_that_dies_disturbs_nothing() {
    let mut game = game(60);
    let ball = slider(&mut game);
    run(&mut game, 5);
    let epoch = game.offload(true).unwrap();
    assert_eq!(game.offload(true), Err(Busy));
    run(&mut game, 3);
    game.kill(epoch);
    assert!(strides(&mut game, ball, 300).iter().all(|stride| (0.07..0.1).contains(stride)));
    assert_eq!(
        game.notices,
        [Notice::Aborted { epoch, cause: LeaseEndCause::Silence }, Notice::Finished(epoch)]
    );
}

#[test]
fn a_joint_breaks_once_and_stays_broken_whenever_the_group_moves() {
    for frames in 0..24 {
        let mut game = game(60);
        let hook = spawn(&mut game, Body::fixed(Shape::cube(0.1)).at([0.0, 9.0, 0.0]));
        let load = spawn(&mut game, Body::dynamic(Shape::cube(1.0)).at([0.0, 8.0, 0.0]));
        let joint = Joint::ball(hook, [0.0; 3], load, [0.0, 1.0, 0.0]).break_force(50.0);
        game.owner.issue(Command::Join { id: JointId(1), joint }).unwrap();
        run(&mut game, 5);
        game.offload(true).unwrap();
        run(&mut game, frames);
        game.owner.issue(Command::Impulse { id: load, impulse: Vec3::NEG_Y * 20.0, point: None }).unwrap();
        run(&mut game, 60);
        game.kill(game.owner.status().epoch);
        run(&mut game, 120);
        assert_eq!(events(&mut game), [Event::JointBroken(JointId(1))], "after {frames} frames");
        assert!(position(&game, load).y < 1.0);
    }
}

#[test]
fn a_contact_is_told_when_it_is_shown_and_not_again_by_the_next_authority() {
    let mut game = game(100);
    game.owner.issue(Command::ReportContacts { filter: ContactFilter::new(Layers::ALL, 1.0) }).unwrap();
    offload(&mut game);
    let id = spawn(&mut game, Body::dynamic(Shape::cube(1.0)).at([0.0, 5.0, 0.0]));
    let told = (0..120).find(|_| {
        game.frame(FRAME);
        !events(&mut game).is_empty()
    });
    assert!(told.is_some() && (0.35..0.75).contains(&position(&game, id).y), "{}", position(&game, id));
    offload(&mut game);
    game.owner.take_back();
    run(&mut game, 120);
    assert_eq!(events(&mut game), []);
}

#[test]
fn a_level_is_uploaded_once() {
    let side = 120;
    let corners: Vec<_> = (0..side * side).map(|at| [(at % side) as f32, 3.0, (at / side) as f32]).collect();
    let cells = (0..side * (side - 1)).filter(|at| at % side < side - 1);
    let triangles: Vec<_> =
        cells.flat_map(|at| [[at, at + side, at + 1], [at + 1, at + side, at + side + 1]]).collect();
    let mut game = game(40);
    game.conditions().loss = 0.1;
    spawn(&mut game, Body::fixed(Level::new(&corners, &triangles).unwrap()));
    for x in [60.0, 70.0] {
        offload(&mut game);
        offload(&mut game);
        let id = spawn(&mut game, Body::dynamic(Shape::cube(1.0)).at([x, 5.0, 9.0]));
        run(&mut game, 180);
        assert!((position(&game, id).y - 3.5).abs() < 0.02);
        game.owner.take_back();
        run(&mut game, 120);
    }
    assert_eq!(game.uploads(), 1);
}

#[test]
fn a_draining_worker_says_so_and_a_failing_one_says_why() {
    let mut game = game(20);
    let epoch = offload(&mut game);
    game.host(epoch).unwrap().lease_mut().drain();
    run(&mut game, 30);
    assert_eq!(game.notices.iter().filter(|notice| **notice == Notice::Draining(epoch)).count(), 1);
    let now = game.now;
    game.host(epoch).unwrap().lease_mut().fail(now, "out of luck".into());
    run(&mut game, 30);
    assert_eq!(fallbacks(&game), [&LeaseEndCause::Ended("the worker failed: out of luck".into())]);
}

#[test]
fn a_suspended_game_finds_its_objects_where_it_left_them() {
    for asleep in [Duration::from_secs(3), 2 * LEASE_EXPIRY] {
        let mut game = game(20);
        let ball = slider(&mut game);
        offload(&mut game);
        let before = position(&game, ball);
        game.frame(asleep);
        assert!(position(&game, ball).distance(before) < 0.2);
        assert_eq!(game.hosted().count(), usize::from(asleep < LEASE_EXPIRY));
        let strides = strides(&mut game, ball, 120);
        assert!(strides.iter().all(|stride| *stride < 0.2) && strides[119] > 0.07, "{strides:?}");
        assert_eq!(fallbacks(&game).len(), usize::from(asleep > LEASE_EXPIRY));
    }
}

#[test]
fn a_checkpoint_that_takes_seconds_to_arrive_leaves_no_seam() {
    let mut longest = Duration::ZERO;
    for seed in 0..12 {
        let conditions =
            Conditions { delay: Duration::from_millis(150), loss: 0.15, ..Conditions::default() };
        let mut game = Game::new(Instant::now(), 60, conditions, seed);
        game.worker_step = Duration::from_millis(seed % 2 * 8);
        spawn(&mut game, Body::fixed(Shape::cuboid([200.0, 1.0, 200.0])).at([0.0, -0.5, 0.0]));
        let ball = slider(&mut game);
        // Bodies that are all alike would compress to almost nothing.
        let mut random = fastrand::Rng::with_seed(seed);
        for index in 0..3_000 {
            let place = [(index % 60) as f32 * 2.0, 30.0, (index / 60) as f32 * 2.0];
            let place = place.map(|part| part + 0.5 * random.f32());
            spawn(&mut game, Body::dynamic(Shape::cube(0.5 + 0.5 * random.f32())).at(place).asleep(true));
        }
        run(&mut game, 30);
        let began = game.now;
        offload(&mut game);
        longest = longest.max(game.now - began);
        let on_worker = game.hosted().next().unwrap();
        let reached = on_worker.simulation().motion(ball).unwrap().pose.position.x;
        let due = -90.0 + 5.0 * on_worker.tick().0 as f32 / 60.0;
        assert!((reached - due).abs() < 0.1, "seed {seed}: it is at {reached}, not {due}");
    }
    assert!(longest > Duration::from_secs(3), "no checkpoint was slow: {longest:?}");
}
