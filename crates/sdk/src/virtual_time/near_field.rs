//! A controlled body and its neighbours, in a group on a worker that is 200 ms away and loses packets.

use std::{collections::BTreeMap, time::Duration};

use super::{FRAME, Game};
use crate::{
    Axes, Axis, Body, BodyKind, Command, Engine, GroupConfig, Joint, Layers, Mode, Motion, ObjectId, Order,
    PhysicsEvent, Pin, Ray, Shape, Vec3,
};

/// A game with a floor, and a controlled player of 80 kg at the origin.
struct Yard {
    game: Game,
    player: ObjectId,
    events: Vec<PhysicsEvent>,
}

impl Yard {
    fn new(config: GroupConfig) -> Self {
        let mut game = Game::with(config);
        game.platform.lock().delay = Duration::from_millis(100);
        game.platform.lock().loss = 0.02;
        let ball = game.ball;
        let physics = game.physics();
        physics.remove(ball).unwrap();
        physics.set_gravity([0.0, -9.81, 0.0]).unwrap();
        physics.spawn(Body::fixed(Shape::cuboid([400.0, 1.0, 400.0])).at([0.0, -0.5, 0.0])).unwrap();
        let body =
            Body::dynamic(Shape::cuboid([0.8, 1.8, 0.8])).mass(80.0).friction(0.0).locked(Axes::ANGULAR);
        let player = physics.spawn(body.at([0.0, 0.9, 0.0])).unwrap();
        physics.set_controlled(player, true).unwrap();
        Self { game, player, events: Vec::new() }
    }

    fn pinned(pin: Pin) -> Self {
        Self::new(GroupConfig::new("yard").pin(pin))
    }

    fn add_crate(&mut self, x: f32) -> ObjectId {
        self.game.physics().spawn(Body::dynamic(Shape::cube(1.0)).mass(2.0).at([x, 0.5, 0.0])).unwrap()
    }

    fn walk(&mut self, speed: f32, frames: u32) {
        for _ in 0..frames {
            self.game.physics().set_velocity(self.player, Vec3::X * speed, Vec3::ZERO).unwrap();
            self.game.play(0.01);
            self.events.extend(std::iter::from_fn(|| self.game.physics().next_event()));
        }
    }

    fn x(&mut self, id: ObjectId) -> f32 {
        self.game.physics().pose(id).unwrap().position.x
    }
}

/// Plays a trial in the game and on the worker.
fn here_and_there<T>(trial: impl Fn(&mut Yard) -> T) -> [T; 2] {
    [Pin::Local, Pin::Remote].map(|pin| {
        let mut yard = Yard::pinned(pin);
        let outcome = trial(&mut yard);
        assert_eq!(
            (yard.game.is_remote(), yard.game.moves()),
            (pin == Pin::Remote, usize::from(pin == Pin::Remote))
        );
        outcome
    })
}

#[test]
fn a_crate_moves_as_soon_as_the_player_touches_it_and_the_worker_follows() {
    let [here, there] = here_and_there(|yard| {
        let pushed = yard.add_crate(7.0);
        yard.walk(0.0, 240);
        assert!(!yard.game.physics().is_near(pushed));
        let track: Vec<_> = (0..120).map(|_| (yard.walk(5.0, 1), yard.x(pushed)).1).collect();
        yard.walk(-5.0, 180);
        assert!(!yard.game.physics().is_near(pushed));
        [track, vec![yard.x(pushed)]].concat()
    });
    let worst = here.iter().zip(&there).map(|(here, there)| (here - there).abs()).fold(0.0, f32::max);
    assert!(here[120] > 12.0 && worst < 0.1, "{worst}");
}

#[test]
fn a_push_crosses_the_border_into_a_row_that_is_too_long_for_the_near_field() {
    let [here, there] = here_and_there(|yard| {
        for z in [-1.05, 1.05] {
            yard.game
                .physics()
                .spawn(Body::fixed(Shape::cuboid([200.0, 3.0, 1.0])).at([90.0, 1.5, z]))
                .unwrap();
        }
        let row: Vec<_> = (0..70_u8).map(|n| yard.add_crate(1.0 + 1.02 * f32::from(n))).collect();
        yard.walk(0.0, 240);
        yard.walk(2.0, 360);
        yard.x(row[69]) - 71.38
    });
    assert!(here > 5.0 && there > 0.7 * here, "{there} against {here}");
}

#[test]
fn each_touch_and_impact_is_told_once_whichever_side_has_it() {
    let [here, there] = here_and_there(|yard| {
        let physics = yard.game.physics();
        physics.report_contacts(Layers(2), 3.0).unwrap();
        for n in -12..12_i8 {
            let gate = Body::fixed(Shape::cuboid([0.05, 2.0, 1.0])).sensor(true).at([n.into(), 1.2, 1.5]);
            physics.spawn(gate).unwrap();
        }
        physics.spawn(Body::fixed(Shape::cube(2.0)).at([16.0, 1.0, 1.5]).layers(Layers(2))).unwrap();
        let ball =
            physics.spawn(Body::dynamic(Shape::sphere(0.3)).friction(0.0).at([-15.0, 0.3, 1.5])).unwrap();
        yard.walk(0.0, 240);
        yard.game.physics().set_velocity(ball, Vec3::X * 8.0, Vec3::NEG_Z * 8.0 / 0.3).unwrap();
        let was_near =
            (0..420).filter(|_| (yard.walk(0.0, 1), yard.game.physics().is_near(ball)).1).count() > 0;
        assert_eq!(was_near, yard.game.is_remote());
        let name = |event: &PhysicsEvent| match event {
            PhysicsEvent::Contact(contact) => format!("{:?}", contact.bodies),
            touch => format!("{touch:?}"),
        };
        yard.events.iter().fold(BTreeMap::<_, u32>::new(), |mut counts, event| {
            *counts.entry(name(event)).or_default() += 1;
            counts
        })
    });
    assert_eq!((here.len(), &there), (49, &here));
}

#[test]
fn what_the_player_throws_or_breaks_ends_as_it_does_in_the_game() {
    let [here, there] = here_and_there(|yard| {
        let target = yard.add_crate(-6.0);
        let physics = yard.game.physics();
        let post = physics.spawn(Body::fixed(Shape::sphere(0.1)).at([3.0, 2.5, 0.0])).unwrap();
        let plank = physics.spawn(Body::dynamic(Shape::cube(1.0)).mass(5.0).at([3.0, 1.0, 0.0])).unwrap();
        physics.join(Joint::fixed(post, Vec3::NEG_Y * 1.5, plank, Vec3::ZERO).break_force(2_000.0)).unwrap();
        yard.walk(0.0, 240);
        let stone = Body::dynamic(Shape::sphere(0.2)).mass(1.0).ccd(true).at([-1.0, 0.6, 0.0]);
        yard.game.physics().spawn(stone.velocity([-25.0, 0.5, 0.0], [0.0; 3])).unwrap();
        yard.walk(0.0, 180);
        yard.walk(4.0, 90);
        yard.walk(0.0, 120);
        let player = yard.player;
        assert!(matches!(yard.events[..], [PhysicsEvent::JointBroken(_)]), "{:?}", yard.events);
        [yard.x(target) + 6.0, yard.x(player)]
    });
    assert!(here[0] < -2.0 && (0.6..1.4).contains(&(there[0] / here[0])), "{there:?} against {here:?}");
    assert!((here[1] - there[1]).abs() < 0.2, "{there:?} against {here:?}");
}

#[test]
fn the_player_keeps_its_pace_through_hand_overs_and_the_loss_of_its_worker() {
    let mut yard = Yard::pinned(Pin::Local);
    let player = yard.player;
    yard.walk(5.0, 30);
    let mut last = yard.x(player);
    for frame in 0..1_200 {
        match frame {
            0 | 500 => yard.game.session.pin(yard.game.group, Pin::Remote).unwrap(),
            300 => yard.game.session.pin(yard.game.group, Pin::Local).unwrap(),
            800 => yard.game.platform.lock().leases.clear(),
            _ => {}
        }
        let speed = if frame / 25 % 2 == 0 { 5.0 } else { -5.0 };
        yard.walk(speed, 1);
        let x = yard.x(player);
        let stride = x - std::mem::replace(&mut last, x);
        assert!(frame % 25 < 2 || (stride - speed / 60.0).abs() < 0.04, "{stride} m in frame {frame}");
    }
    assert_eq!(yard.game.moves(), 5, "{:?}", yard.game.events);
}

#[test]
fn queries_and_a_saved_group_have_the_near_field_as_it_is_on_screen() {
    let mut yard = Yard::pinned(Pin::Remote);
    let player = yard.player;
    yard.walk(0.0, 240);
    yard.walk(6.0, 10);
    let x = yard.x(player);
    let hit = yard.game.physics().cast_ray(Ray::new([9.0, 1.0, 0.0], Vec3::NEG_X)).unwrap().unwrap();
    assert!(x > 0.8 && (hit.point.x - 0.4 - x).abs() < 1e-3, "{x}, {hit:?}");
    let moved = yard.add_crate(x - 2.0);
    yard.walk(6.0, 1);
    let x = yard.x(player);
    yard.game.physics().teleport(moved, [0.0, 0.5, 3.0]).unwrap();
    let saved = yard.game.physics().save();
    let loaded = yard.game.session.load_physics(GroupConfig::new("loaded"), &saved).unwrap();
    yard.game.session.frame(Duration::ZERO);
    let loaded = yard.game.session.physics(loaded).unwrap();
    assert!(loaded.is_controlled(player) && (loaded.pose(player).unwrap().position.x - x).abs() < 0.11);
    assert_eq!(loaded.pose(moved).unwrap().position.z, 3.0);
}

#[test]
fn the_near_field_ends_with_its_last_controlled_body_and_refuses_what_it_cannot_take() {
    let mut yard = Yard::pinned(Pin::Remote);
    let player = yard.player;
    let neighbour = yard.add_crate(2.0);
    yard.walk(0.0, 240);
    assert!(yard.game.physics().is_near(neighbour));
    yard.game.physics().remove(player).unwrap();
    yard.game.play(1.0);
    let physics = yard.game.physics();
    assert!(!physics.is_near(neighbour) && !physics.is_controlled(player) && physics.poses().count() == 2);
    let wall = physics.spawn(Body::fixed(Shape::cube(1.0))).unwrap();
    assert!(physics.set_controlled(player, true).is_err() && physics.set_controlled(wall, true).is_err());
    let mut split = Game::with(GroupConfig::new("split").mode(Mode::Partial));
    let ball = split.ball;
    assert!(split.physics().set_controlled(ball, true).unwrap_err().to_string().contains("Full"));
}

/// An engine in which nothing collides or falls.
#[derive(Default)]
struct Drifter {
    bodies: BTreeMap<ObjectId, (BodyKind, Motion)>,
}

impl Drifter {
    fn follow(&mut self, order: Order) {
        match order {
            Order::Stop => self.bodies.clear(),
            Order::Resume(snapshot) => {
                self.bodies =
                    snapshot.bodies.iter().map(|(id, body)| (*id, (body.kind, body.motion))).collect()
            }
            Order::Apply(Command::Spawn { id, body }) => {
                assert!(self.bodies.insert(id, (body.kind, body.motion)).is_none())
            }
            Order::Apply(Command::Remove { id }) => _ = self.bodies.remove(&id).unwrap(),
            Order::Apply(Command::Teleport { id, pose }) => self.bodies.get_mut(&id).unwrap().1.pose = pose,
            Order::Apply(Command::SetVelocity { id, linear, .. }) => {
                self.bodies.get_mut(&id).unwrap().1.linear_velocity = linear
            }
            _ => {}
        }
    }
}

#[test]
fn a_games_own_engine_keeps_the_near_field_and_the_worker_follows_its_player() {
    let mut yard = Yard::new(GroupConfig::new("yard").pin(Pin::Remote).engine(Engine::Own));
    let [player, distant] = [yard.player, yard.add_crate(-30.0)];
    let mut engine = Drifter::default();
    for frame in 0..600_u16 {
        if frame == 500 {
            assert!(
                yard.game.is_remote() && engine.bodies.len() == 2 && !engine.bodies.contains_key(&distant)
            );
            yard.game.platform.lock().is_cut_off = true;
        }
        yard.game.play(0.01);
        let physics = yard.game.physics();
        while let Some(order) = physics.next_order() {
            engine.follow(order);
        }
        // The engine steers its player by itself, with no command.
        let (_, motion) = engine.bodies.get_mut(&player).unwrap();
        motion.linear_velocity = Vec3::X * if frame < 300 { 0.0 } else { 3.0 };
        *motion = motion.after(FRAME.as_secs_f32());
        physics.report_motion(player, *motion).unwrap();
        let due = 0.05 * f32::from((frame + 1).saturating_sub(300));
        assert!((physics.pose(player).unwrap().position.x - due).abs() < 0.06, "{motion:?} in frame {frame}");
        if frame == 499 {
            let platform = yard.game.platform.lock();
            let authority = platform.leases.values().find_map(|server| server.authority()).unwrap();
            let copy = authority.objects().find(|object| object.id == player).unwrap();
            assert!((0.0..1.2).contains(&(copy.motion.pose.position.x - due)), "{copy:?}");
        }
    }
    assert!(!yard.game.is_remote() && engine.bodies.contains_key(&distant));
}

#[test]
fn a_sudden_push_or_teleport_passes_through_no_wall() {
    let [here, there] = here_and_there(|yard| {
        let player = yard.player;
        for x in [3.0, 103.0] {
            yard.game.physics().spawn(Body::fixed(Shape::cuboid([0.2, 4.0, 9.0])).at([x, 2.0, 0.0])).unwrap();
        }
        yard.walk(0.0, 241);
        yard.walk(90.0, 10);
        let first = yard.x(player);
        yard.game.physics().teleport(player, [102.0, 0.9, 0.0]).unwrap();
        yard.walk(90.0, 10);
        [first, yard.x(player) - 100.0]
    });
    assert!([here, there].concat().iter().all(|x| (x - 2.5).abs() < 0.1), "{here:?}, {there:?}");
}

#[test]
fn a_push_on_a_new_body_and_a_blast_each_act_once_with_or_without_prediction() {
    for is_predicting in [false, true] {
        let [here, there] = [Pin::Local, Pin::Remote].map(|pin| {
            let mut yard = Yard::new(GroupConfig::new("yard").pin(pin).guessing(is_predicting));
            let [near, far] = [2.0, 6.0].map(|x| yard.add_crate(x));
            yard.walk(0.0, 240);
            let thrown = yard.add_crate(-2.0);
            yard.game.physics().impulse(thrown, Vec3::X * -10.0).unwrap();
            yard.walk(0.0, 120);
            yard.game.physics().radial_impulse([8.0, 0.5, 0.0], 7.0, 10.0).unwrap();
            yard.walk(0.0, 180);
            [thrown, near, far].map(|id| yard.x(id))
        });
        // The thrown crate stops at the near field's edge. If it leaves first, the worker's copy slides 0.4 m further.
        assert!(
            (0..3).all(|at| (here[at] - there[at]).abs() < [0.5, 0.01, 0.01][at]),
            "{there:?} against {here:?}"
        );
    }
}

#[test]
fn a_body_that_is_pushed_in_every_frame_leaves_the_near_field_once_the_player_has_passed() {
    let mut yard = Yard::pinned(Pin::Remote);
    let buoy = yard.game.physics().spawn(Body::dynamic(Shape::cube(0.5)).at([0.0, 0.25, 2.0])).unwrap();
    let mut was_near = false;
    for frame in 0..720 {
        yard.game.physics().impulse(buoy, Vec3::Y * 0.1).unwrap();
        yard.walk(if frame < 300 { 0.0 } else { 5.0 }, 1);
        was_near |= yard.game.physics().is_near(buoy);
    }
    assert!(was_near && !yard.game.physics().is_near(buoy));
}

#[test]
fn a_cart_with_one_end_near_the_player_rolls_as_it_does_in_the_game() {
    let [here, there] = here_and_there(|yard| {
        let physics = yard.game.physics();
        let centre = Vec3::new(5.0, 0.4, 0.0);
        let cart =
            physics.spawn(Body::dynamic(Shape::cuboid([0.3, 0.3, 0.3])).mass(50.0).at(centre)).unwrap();
        for hub in [[-3.0, 0.0, -1.0], [-3.0, 0.0, 1.0], [3.0, 0.0, -1.0], [3.0, 0.0, 1.0]].map(Vec3::from) {
            let wheel = physics.spawn(Body::dynamic(Shape::sphere(0.4)).mass(20.0).at(centre + hub)).unwrap();
            physics.join(Joint::hinge(cart, hub, wheel, Vec3::ZERO, Vec3::Z)).unwrap();
        }
        yard.walk(0.0, 240);
        yard.game.physics().impulse(cart, Vec3::X * 30.0).unwrap();
        yard.walk(0.2, 600);
        yard.x(cart) - centre.x
    });
    assert!(here > 1.0 && (there - here).abs() < 0.2, "{there} against {here}");
}

#[test]
fn a_raft_with_the_player_and_more_cargo_than_fits_the_near_field_keeps_its_speed() {
    let [here, there] = here_and_there(|yard| {
        let player = yard.player;
        let physics = yard.game.physics();
        let drift = Vec3::X * 2.0;
        let deck = Body::dynamic(Shape::cuboid([12.0, 0.2, 12.0])).mass(500.0).at([0.0, 3.0, 0.0]);
        let deck = deck.locked(Axes::ANGULAR | Axis::Y).friction(1.0);
        let raft = physics.spawn(deck.velocity(drift, Vec3::ZERO)).unwrap();
        for n in (0..121_u8).filter(|n| *n != 60) {
            let at = Vec3::new(f32::from(n % 11) - 5.0, 3.35, f32::from(n / 11) - 5.0);
            physics
                .spawn(Body::dynamic(Shape::cube(0.5)).mass(10.0).at(at).velocity(drift, Vec3::ZERO))
                .unwrap();
        }
        physics.teleport(player, [0.0, 4.0, 0.0]).unwrap();
        yard.walk(2.0, 600);
        yard.x(raft)
    });
    assert!(here > 19.0 && (there - here).abs() < 0.5, "{there} against {here}");
}

#[test]
fn a_games_own_engine_gets_a_sliding_crate_back_at_its_true_speed() {
    let end = |motion: Motion| motion.pose.position.x + motion.linear_velocity.x.powi(2) / (2.0 * 0.5 * 9.81);
    let mut here = Yard::pinned(Pin::Local);
    let sliding = here.add_crate(20.0);
    here.walk(0.0, 300);
    here.game.physics().set_velocity(sliding, Vec3::X * 10.0, Vec3::ZERO).unwrap();
    here.walk(0.0, 40);
    let true_end = end(here.game.physics().motion(sliding).unwrap());
    for wait in 0..8 {
        let mut yard = Yard::new(GroupConfig::new("yard").pin(Pin::Remote).engine(Engine::Own));
        let sliding = yard.add_crate(20.0);
        let mut engine = Drifter::default();
        let mut play = |yard: &mut Yard, frames| {
            for _ in 0..frames {
                yard.game.play(0.01);
                std::iter::from_fn(|| yard.game.physics().next_order()).for_each(|it| engine.follow(it));
            }
            engine.bodies.get(&sliding).map(|(_, motion)| *motion)
        };
        assert_eq!(play(&mut yard, 300), None);
        yard.game.physics().set_velocity(sliding, Vec3::X * 10.0, Vec3::ZERO).unwrap();
        play(&mut yard, 30 + wait);
        yard.game.session.pin(yard.game.group, Pin::Local).unwrap();
        let motion = (0..60).find_map(|_| play(&mut yard, 1)).unwrap();
        assert!((end(motion) - true_end).abs() < 0.08, "it would stop at {} m, not {true_end}", end(motion));
    }
}

#[test]
fn a_train_that_is_too_large_for_the_near_field_keeps_its_speed_and_stops_the_player() {
    let [here, there] = here_and_there(|yard| {
        let physics = yard.game.physics();
        let wagon = Body::dynamic(Shape::cube(0.4)).mass(20.0).friction(0.0).velocity(Vec3::Z, Vec3::ZERO);
        let wagon = wagon.friction_combine(crate::Combine::Min).locked(Axes::ANGULAR | Axis::X);
        let spawn = |n: u8| physics.spawn(wagon.clone().at([2.0, 0.2, f32::from(n) * 0.41 - 40.0])).unwrap();
        let wagons: Vec<_> = (0..200).map(spawn).collect();
        for pair in wagons.windows(2) {
            physics.join(Joint::ball(pair[0], Vec3::Z * 0.205, pair[1], Vec3::NEG_Z * 0.205)).unwrap();
        }
        yard.walk(0.0, 600);
        let travelled = yard.game.physics().pose(wagons[0]).unwrap().position.z + 40.0;
        yard.walk(2.0, 120);
        [travelled, yard.x(yard.player)]
    });
    assert!(here[0] > 9.5 && (there[0] - here[0]).abs() < 0.2, "{there:?} against {here:?}");
    assert!((there[1] - here[1]).abs() < 0.05, "{there:?} against {here:?}");
}

#[test]
fn a_move_waits_while_an_engines_reports_are_stale() {
    let mut game = Game::with(GroupConfig::new("ball").pin(Pin::Remote).engine(Engine::Own));
    for is_stale in [true, false] {
        game.physics().set_reports_stale(is_stale).unwrap();
        for _ in 0..120 {
            while game.physics().next_order().is_some() {}
            game.play(0.01);
        }
        assert_eq!(game.physics().is_simulated_elsewhere(), !is_stale);
    }
}
