//! Honest and lying peers, in virtual time.

use std::{
    cell::Cell,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::{LeaseEndCause, Notice};
use fogline_physics::{Blueprint, Body, Command, Event, JointId, Level, PhysicsSimulation, Shape};
use fogline_protocol::{Epoch, Malformed, Motion, ObjectId, Pose};
use fogline_replication::Conditions;
use fogline_simulation::{Assets, Effect, Simulation};
use fogline_testkit::offload::Rig;
use glam::Vec3;

use crate::scenes::FRAME;

const MAX_SPEED: f32 = 30.0;

type Lie = fn(&mut ObjectId, &mut Motion, &mut Vec<Event>);

thread_local! {
    static LIE: Cell<Option<Lie>> = const { Cell::new(None) };
}

/// Real physics, which passes what it reports through this thread's lie.
#[derive(Debug)]
struct Liar(PhysicsSimulation);

#[rustfmt::skip]
impl Simulation for Liar {
    type Description = <PhysicsSimulation as Simulation>::Description;

    fn resume(scene: Self::Description, motion: &dyn Fn(ObjectId) -> Motion, tick_hz: u32) -> Self { Self(PhysicsSimulation::resume(scene, motion, tick_hz)) }
    fn load(checkpoint: Bytes, assets: &Assets<Level>, tick_hz: u32) -> Result<Self, Malformed> { PhysicsSimulation::load(checkpoint, assets, tick_hz).map(Self) }
    fn checkpoint(&self) -> Option<Bytes> { self.0.checkpoint() }
    fn description(&self) -> &Self::Description { self.0.description() }
    fn motion(&self, id: ObjectId) -> Option<Motion> { self.0.motion(id) }
    fn apply(&mut self, command: &Command, effect: &mut dyn FnMut(Effect)) { self.0.apply(command, effect) }
    fn redo(&mut self, command: &Command, lacks: &dyn Fn(ObjectId) -> bool) { self.0.redo(command, lacks) }
    fn step(&mut self, moved: &mut dyn FnMut(ObjectId, Motion), events: &mut Vec<Event>) {
        let mut invented = Vec::new();
        self.0.step(&mut |mut id, mut motion| {
            LIE.get().inspect(|lie| lie(&mut id, &mut motion, &mut invented));
            moved(id, motion);
        }, events);
        events.append(&mut invented);
    }
}

type Game = Rig<PhysicsSimulation, Liar>;

fn spawn(game: &mut Game, body: Body) -> ObjectId {
    let id = game.owner.next_id();
    game.owner.issue(Command::Spawn { id, body: Arc::new(Blueprint::new(body).unwrap()) }).unwrap();
    id
}

fn run(game: &mut Game, frames: u32) {
    (0..frames).for_each(|_| game.frame(FRAME));
}

/// A ball that rolls at 5 m/s, on a peer.
fn at_a_peer(conditions: Conditions, seed: u64) -> (Game, ObjectId, Epoch) {
    LIE.set(None);
    let mut game = Game::new(Instant::now(), 60, conditions, seed);
    spawn(&mut game, Body::fixed(Shape::cuboid([400.0, 1.0, 400.0])).at([0.0, -0.5, 0.0]));
    let ball =
        Body::dynamic(Shape::sphere(0.5)).at([-90.0, 0.5, 0.0]).velocity([5.0, 0.0, 0.0], [0.0, 0.0, -10.0]);
    let (ball, epoch) = (spawn(&mut game, ball), game.offload_to_peer(MAX_SPEED).unwrap());
    run(&mut game, 180);
    assert_eq!(game.owner.status().epoch, epoch, "{:?}", game.notices);
    (game, ball, epoch)
}

fn near() -> Conditions {
    Conditions { delay: Duration::from_millis(20), ..Conditions::default() }
}

fn fallback(game: &Game) -> Option<&LeaseEndCause> {
    game.notices
        .iter()
        .find_map(|notice| if let Notice::FellBack { cause, .. } = notice { Some(cause) } else { None })
}

/// Plays a second, in which the ball must only roll on.
fn rolls_on(game: &mut Game, ball: ObjectId) {
    let position = |game: &Game| game.owner.viewer().motion(ball).unwrap().pose.position;
    let start = position(game);
    for _ in 0..60 {
        let from = position(game);
        game.frame(FRAME);
        assert!(position(game).distance(from) < 0.12, "from {from} to {}", position(game));
    }
    assert!(position(game).x > start.x + 3.5 && game.owner.next_event().is_none());
}

#[test]
fn a_lie_never_reaches_the_screen_and_its_peer_is_dropped_within_a_second() {
    let lies: [(Lie, &str); 3] = [
        (|_, motion, _| motion.pose.position.y += 50.0, "has leapt 5"),
        (|_, motion, _| motion.linear_velocity.z = 2.0 * MAX_SPEED, "the limit is 30"),
        (
            |_, motion, _| *motion = Motion { pose: Pose::at([3e7, 0.0, 0.0]), ..Motion::default() },
            "outside the world",
        ),
    ];
    for (lie, words) in lies {
        let (mut game, ball, _) = at_a_peer(near(), 1);
        LIE.set(Some(lie));
        rolls_on(&mut game, ball);
        assert!(
            matches!(fallback(&game), Some(LeaseEndCause::Nonsense(what)) if what.contains(words)),
            "{words}: {:?}",
            game.notices
        );
    }
}

#[test]
fn an_event_that_the_group_could_not_have_is_kept_from_the_game() {
    let (mut game, ball, _) = at_a_peer(near(), 1);
    LIE.set(Some(|_, _, events| events.push(Event::JointBroken(JointId(7)))));
    rolls_on(&mut game, ball);
}

#[test]
fn a_peer_that_answers_but_never_catches_up_has_five_seconds() {
    let mut game = Game::new(Instant::now(), 60, near(), 1);
    spawn(&mut game, Body::dynamic(Shape::cube(1.0)));
    let epoch = game.owner.propose();
    game.owner.hand_to_peer(game.now, epoch, MAX_SPEED).unwrap();
    let mut channel = fogline_replication::Channel::new(epoch, 1_000, game.now);
    for frame in 0..330 {
        assert_eq!(game.owner.status().candidate.is_some(), frame < 300, "in frame {frame}");
        game.owner.receive(
            game.now,
            fogline_lease::OwnerEndpoint::Worker(epoch),
            channel.packet(game.now, Default::default()),
        );
        game.frame(FRAME);
    }
    assert_eq!(game.notices[0], Notice::Aborted { epoch, cause: LeaseEndCause::Timeout });
}

#[test]
fn a_peer_that_dies_is_dropped_within_a_second() {
    let (mut game, ball, epoch) = at_a_peer(near(), 1);
    game.kill(epoch);
    rolls_on(&mut game, ball);
    assert_eq!(fallback(&game), Some(&LeaseEndCause::Silence));
}

#[test]
fn a_group_leaves_a_peer_from_the_screen_and_takes_no_checkpoint_from_it() {
    let leaves: [fn(&mut Game); 2] = [|game| game.owner.take_back(), |game| _ = game.offload(false).unwrap()];
    for leave in leaves {
        let (mut game, ball, epoch) = at_a_peer(near(), 1);
        leave(&mut game);
        rolls_on(&mut game, ball);
        // The peer would be asked for a checkpoint only by mistake, and its answer would then be nonsense.
        assert!(game.owner.status().epoch > epoch && fallback(&game).is_none(), "{:?}", game.notices);
    }
}

#[test]
fn an_honest_peer_is_kept_through_teleports_collisions_free_fall_and_loss() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let delay = Duration::from_millis(random.u64(1..80));
        let (mut game, ball, epoch) =
            at_a_peer(Conditions { delay, jitter: delay / 4, loss: 0.08, ..near() }, seed);
        // It passes the speed limit after three seconds.
        spawn(&mut game, Body::dynamic(Shape::cube(1.0)).at([900.0, 0.0, 0.0]));
        let mut boxes = vec![ball];
        for _ in 0..900 {
            let (id, place) = (
                boxes[random.usize(..boxes.len())],
                Vec3::new(random.f32(), 0.2 + random.f32(), random.f32()) * 8.0,
            );
            match random.u32(..40) {
                0 | 1 => boxes.push(spawn(&mut game, Body::dynamic(Shape::cube(1.0)).at(place))),
                2 => game
                    .owner
                    .issue(Command::Teleport { id, pose: Pose::at(place * Vec3::new(20.0, 1.0, 20.0)) })
                    .unwrap(),
                3 => game
                    .owner
                    .issue(Command::SetVelocity { id, linear: 2.0 * place, angular: Vec3::ZERO })
                    .unwrap(),
                4 if id != ball => {
                    boxes.retain(|other| *other != id);
                    game.owner.issue(Command::Remove { id }).unwrap();
                }
                _ => {}
            }
            game.frame(FRAME);
        }
        assert_eq!((game.owner.status().epoch, fallback(&game)), (epoch, None), "seed {seed}");
    }
}
