//! Groups on a worker: commands, events, levels, limits and the policy.

use std::time::Duration;

use fogline_sdk::{
    Body, BodyKind, Config, Error, Event, GroupConfig, Joint, Layers, Level, PhysicsEvent, Pin, Placement,
    PlacementCause, Ray, Shape, Vec3,
};

use crate::{
    dev,
    player::{FRAME, Player, add_group, add_load},
    reports::get,
    services,
};

/// A platform of `cells` squares a side, 5 m up.
fn platform(cells: u32) -> Level {
    let side = cells + 1;
    let at = |step: u32| step as f32 * 20.0 / cells as f32 - 10.0;
    let vertices: Vec<_> = (0..side * side).map(|index| [at(index % side), 5.0, at(index / side)]).collect();
    let corners = (0..cells * cells).map(|cell| cell / cells * side + cell % cells);
    let triangles: Vec<_> =
        corners.flat_map(|a| [[a, a + side, a + 1], [a + 1, a + side, a + side + 1]]).collect();
    Level::new(&vertices, &triangles).unwrap()
}

#[test]
fn the_same_code_gives_the_same_outcome_in_the_game_and_on_a_worker() {
    let Some(stack) = services() else { return };
    for pin in [Pin::Local, Pin::Remote] {
        let mut player = Player::new(stack.access(), pin);
        player.until("its place", |player| player.is_remote() == (pin == Pin::Remote));
        let physics = player.physics();
        // Bigger than a NATS message may be.
        let level = physics.spawn(Body::fixed(platform(200))).unwrap();
        physics.report_contacts(Layers(2), 1.0).unwrap();
        let hook = physics.spawn(Body::fixed(Shape::sphere(0.1)).at([0.0, 9.0, 0.0])).unwrap();
        let lamp = Body::dynamic(Shape::cube(1.0)).at([0.0, 7.0, 0.0]).mass(10.0).layers(Layers(2)).tag(7);
        let lamp = physics.spawn(lamp).unwrap();
        let chain =
            physics.join(Joint::ball(hook, Vec3::ZERO, lamp, Vec3::Y * 2.0).break_force(50.0)).unwrap();

        let mut events = Vec::new();
        player.until("the lamp to land", |player| {
            events.extend(player.physics().next_event());
            player
                .physics()
                .motion(lamp)
                .is_some_and(|motion| motion.is_at_rest() && motion.pose.position.y < 6.0)
        });
        assert_eq!(events[0], PhysicsEvent::JointBroken(chain));
        assert!(
            matches!(events[1], PhysicsEvent::Contact(contact) if contact.bodies == [level, lamp]),
            "{events:?}"
        );
        let physics = player.physics();
        let hit = physics.cast_ray(Ray::new([0.0, 8.0, 0.0], Vec3::NEG_Y)).unwrap().unwrap();
        assert!(hit.id == lamp && (hit.point.y - 6.0).abs() < 0.02, "{hit:?}");
        assert_eq!(physics.overlap(&Shape::sphere(1.0), [0.0, 6.0, 0.0], Layers(2)).unwrap(), [lamp]);
        assert_eq!((physics.body(lamp).unwrap().0.tag, physics.joint(chain)), (7, None));

        physics.remove(level).unwrap();
        player
            .until("it to fall to the floor", |player| player.physics().pose(lamp).unwrap().position.y < 0.6);
        player.physics().set_kind(lamp, BodyKind::Kinematic).unwrap();
        player.physics().move_kinematic(lamp, [3.0, 4.0, 5.0], Duration::from_millis(300)).unwrap();
        player.until("it to arrive exactly", |player| {
            player.physics().pose(lamp) == Some([3.0, 4.0, 5.0].into())
        });
        assert_eq!(player.session.status(player.group).unwrap().link.is_some(), pin == Pin::Remote);
    }
}

#[test]
fn a_slow_game_sends_its_least_important_group_first_and_takes_it_back_when_there_is_room() {
    let stack = dev(&[]);
    let mut player = Player::with(Config::new(stack.access()), GroupConfig::new("debris").priority(-1));
    let (vital, _) = add_group(&mut player.session, GroupConfig::new("vital").priority(5));
    player.until_told("connected");
    player.play(3.5);
    assert!(!player.is_remote(), "a game that keeps its frame rate needs no help");
    assert_eq!(cause(&player), PlacementCause::KeepingUp);

    player.weigh_down();
    add_load(player.session.physics_mut(vital).unwrap());
    player.until_told("debris now runs on a cloud worker at hub: the game ran at");
    player.play(5.0);
    assert_eq!(cause(&player), PlacementCause::SlowGame);
    std::mem::take(&mut player.load).into_iter().for_each(|id| player.physics().remove(id).unwrap());
    player.pace = (FRAME, FRAME / 10);
    player.until_told("debris now runs in the game: the game has room");
    assert_eq!(player.session.status(vital).unwrap().placement, Placement::Local);
    player.until("the lease to end", |_| stack.metric("dev", "fogline_physics_worker_leases") == Some(0.0));
}

fn cause(player: &Player) -> PlacementCause {
    player.session.status(player.group).unwrap().cause
}

#[test]
fn a_slow_game_keeps_a_light_group_and_takes_back_one_that_did_not_help_and_says_so() {
    let stack = dev(&[]);
    let mut player = Player::new(stack.access(), Pin::Auto);
    player.pace = (2 * FRAME, 2 * FRAME);
    player.until("a verdict", |player| cause(player) == PlacementCause::TooLight);
    let session = player.session.connection().unwrap().session;
    let reported = || get(&stack, &session, "")["report"]["groups"][0].clone();
    player.until("the report", |_| reported()["cause"] == "too-light");
    assert!(reported()["reason"].as_str().unwrap().contains("too little"));

    // The game is as slow without these as with them.
    add_load(player.physics());
    player.until_remote();
    let back = player.until_told("test now runs in the game");
    assert!(matches!(back, Event::Moved { cause: PlacementCause::DidNotHelp, .. }), "{back:?}");
    player.play(6.0);
    assert!(!player.is_remote() && cause(&player) == PlacementCause::DidNotHelp);
}

#[test]
fn a_full_worker_says_so_and_helps_once_another_game_has_left() {
    // Room for one lease, however little it does.
    let stack = dev(&["--cpu-budget", "0.004"]);
    let first = Player::offloaded(stack.access());
    let mut second = Player::new(stack.access(), Pin::Remote);
    second.until_told("the group needs 0.002 cores");
    drop(first);
    second.until_remote();
}

#[test]
fn ending_a_session_or_removing_a_group_releases_its_lease() {
    let stack = dev(&[]);
    let leases = || stack.metric("dev", "fogline_physics_worker_leases");
    let mut player = Player::offloaded(stack.access());
    let (second, _) = add_group(&mut player.session, GroupConfig::new("second").pin(Pin::Remote));
    player.until("two leases", |_| leases() == Some(2.0));
    player.session.remove_group(second).unwrap();
    player.until("one lease", |_| leases() == Some(1.0));
    assert!(matches!(player.session.status(second), Err(Error::UnknownGroup(_))));
    drop(player);
    fogline_testkit::servers::wait_for("no lease", || leases().filter(|count| *count == 0.0)).unwrap();
    assert_eq!(stack.metric("dev", "fogline_physics_worker_expired_leases_total"), Some(0.0));
}

#[test]
fn fifty_thousand_sleeping_bodies_go_out_and_come_back_exactly() {
    let stack = dev(&[]);
    let mut player = Player::new(stack.access(), Pin::Local);
    let place = |index: usize| Vec3::new((index % 250) as f32 * 2.0, 50.0, (index / 250) as f32 * 2.0);
    let physics = player.physics();
    let ids: Vec<_> = (0..50_000)
        .map(|index| physics.spawn(Body::dynamic(Shape::cube(1.0)).at(place(index)).asleep(true)).unwrap())
        .collect();
    player.play(1.0);
    for pin in [Pin::Remote, Pin::Local] {
        player.session.pin(player.group, pin).unwrap();
        player.until("the move", |player| player.is_remote() == (pin == Pin::Remote));
        player.play(0.2);
        assert!(
            ids.iter()
                .enumerate()
                .all(|(index, id)| player.physics().pose(*id).unwrap().position == place(index))
        );
    }
}
