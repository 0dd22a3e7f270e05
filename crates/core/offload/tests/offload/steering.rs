//! A lift that the game moves in each frame keeps its load, at any frame rate and wherever it runs.

use std::time::Duration;

use fogline_physics::{Body, Command, MoveTimer, Shape};
use fogline_protocol::Pose;
use glam::Vec3;

use crate::scenes::{Game, game, offload, position, run, spawn};

const SPEED: f32 = 3.0;

/// How a game times its moves.
#[derive(Debug, Clone, Copy)]
enum Habit {
    OverTheFrame,
    ThreeFramesAhead,
    AtOnce,
    /// In a loop of its own, 50 times a second.
    FixedSteps,
    /// It gives a pose that is not quite right, and then the right one.
    Twice,
}

/// The highest that a crate rises off a lift, which goes up for 4 s. `event` is called halfway.
fn hop(mut game: Game, fps: f32, habit: Habit, event: impl FnOnce(&mut Game)) -> f32 {
    let lift = spawn(&mut game, Body::kinematic(Shape::cuboid([4.0, 0.5, 4.0])).at([0.0, 1.0, 0.0]));
    let load = spawn(&mut game, Body::dynamic(Shape::cube(1.0)).at([0.0, 1.75, 0.0]));
    run(&mut game, 100);
    let (mut move_timer, mut random, mut event) =
        (MoveTimer::default(), fastrand::Rng::with_seed(1), Some(event));
    let (mut now, mut stepped, mut highest) = (0.0, 0.0, 0.0_f32);
    while now < 4.0 {
        let frame = (0.9 + 0.2 * random.f32()) / fps;
        let mut send = |due: f32, within: f32| {
            let (pose, within) = (Pose::at(Vec3::Y * (1.0 + SPEED * due)), Duration::from_secs_f32(within));
            let command = move_timer.command(lift, pose, within, game.owner.owner_clock());
            game.owner.issue(command).unwrap();
        };
        match habit {
            Habit::OverTheFrame => send(now + frame, frame),
            Habit::ThreeFramesAhead => send(now + 3.0 / fps, 3.0 / fps),
            Habit::Twice => [0.9, 1.0].into_iter().for_each(|share| send(now + share * frame, frame)),
            Habit::AtOnce => send(now, 0.0),
            Habit::FixedSteps => {
                while stepped + 0.02 <= now + frame {
                    stepped += 0.02;
                    send(stepped, 0.02);
                }
            }
        }
        now += frame;
        game.frame(Duration::from_secs_f32(frame));
        highest = highest.max(position(&game, load).y - position(&game, lift).y - 0.75);
        event.take_if(|_| now > 2.0).into_iter().for_each(|event| event(&mut game));
    }
    assert!(position(&game, lift).y > SPEED * 3.6, "the lift is late, at {}", position(&game, lift).y);
    highest
}

fn offloaded() -> Game {
    let mut game = game(80);
    game.conditions().jitter = Duration::from_millis(5);
    offload(&mut game);
    game
}

#[test]
fn a_lift_keeps_its_load() {
    let mut faults = Vec::new();
    for habit in
        [Habit::OverTheFrame, Habit::ThreeFramesAhead, Habit::AtOnce, Habit::FixedSteps, Habit::Twice]
    {
        for fps in [20.0, 45.0, 60.0, 144.0] {
            let hops = [game(80), offloaded()].map(|game| hop(game, fps, habit, |_| {}));
            let most = if matches!(habit, Habit::FixedSteps | Habit::Twice) { 0.1 } else { 0.04 };
            faults.extend(
                hops.iter().any(|hop| *hop > most).then(|| format!("{habit:?} at {fps} FPS: {hops:?}")),
            );
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn a_lift_keeps_its_load_through_a_hand_over() {
    let hops = [
        hop(game(80), 60.0, Habit::OverTheFrame, |game| _ = game.offload(true).unwrap()),
        hop(offloaded(), 60.0, Habit::OverTheFrame, |game| _ = game.offload(true).unwrap()),
        hop(offloaded(), 60.0, Habit::OverTheFrame, |game| game.owner.take_back()),
        hop(offloaded(), 60.0, Habit::OverTheFrame, |game| game.kill(game.owner.status().epoch)),
    ];
    // When the lag rises, the lift pauses for that long, as its next moves are still on their way.
    assert!(hops.iter().zip([0.3, 0.1, 0.05, 0.05]).all(|(hop, most)| *hop < most), "{hops:?}");
}

#[test]
fn a_long_move_ends_on_time_though_its_worker_dies() {
    let mut game = offloaded();
    let id = spawn(&mut game, Body::kinematic(Shape::cube(1.0)).at([0.0, 5.0, 0.0]));
    let pose = Pose::at([10.0, 5.0, 0.0]);
    game.owner.issue(Command::MoveKinematic { id, pose, within: Duration::from_secs(5) }).unwrap();
    run(&mut game, 200);
    game.kill(game.owner.status().epoch);
    run(&mut game, 140);
    assert_eq!(position(&game, id), pose.position);
}
