//! Groups on a worker: commands, events, levels, limits and the policy.

use std::time::Duration;

use fogline_sdk::{
    Access, Body, BodyKind, Command, Config, Engine, Error, Event, GroupConfig, Joint, Layers, Level, Motion,
    Order, PhysicsEvent, Pin, Placement, PlacementCause, Ray, Refused, Session, Shape, Vec3,
};

use crate::{
    dev,
    player::{FRAME, Player, SPEED, add_group, add_load},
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
fn a_paused_group_stands_still_on_its_worker_and_carries_on() {
    let stack = dev(&[]);
    let mut player = Player::offloaded(stack.access());
    player.session.set_time_scale(player.group, 0.0).unwrap();
    player.frame();
    let paused_at = player.glided();
    (0..60).for_each(|_| player.frame());
    assert!((player.glided() - paused_at).abs() < 0.02);
    player.session.set_time_scale(player.group, 1.0).unwrap();
    player.play(0.5);
    player.until_remote();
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
fn a_group_that_is_pinned_to_a_worker_says_once_that_there_is_no_gateway() {
    let mut player = Player::new(Access::offline(), Pin::Remote);
    (0..600).for_each(|_| player.session.frame(FRAME));
    let events: Vec<_> = std::iter::from_fn(|| player.session.next_event()).collect();
    assert!(matches!(events[..], [Event::NoHelp { cause: PlacementCause::NotConnected, .. }]), "{events:?}");
    assert_eq!(cause(&player), PlacementCause::NotConnected);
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

#[test]
fn a_games_own_engine_is_stopped_and_then_resumed_from_the_screen() {
    let mut stack = dev(&[]);
    let mut player = Player::with(
        Config::new(stack.access()),
        GroupConfig::new("own").engine(Engine::Own).pin(Pin::Remote),
    );
    let glider = player.glider;
    player.physics().report_contacts(Layers::ALL, 2.0).unwrap();
    // An engine that knows one body, which glides.
    let mut reports_contacts = false;
    let (mut engine, mut orders): (Option<Motion>, Vec<&str>) = (None, Vec::new());
    let mut run_until = |player: &mut Player, wanted: &[&str]| {
        player.until("orders", |player| {
            let shown = player.glided();
            while let Some(order) = player.physics().next_order() {
                match order {
                    Order::Resume(snapshot) => {
                        engine =
                            snapshot.bodies.iter().find(|(id, _)| *id == glider).map(|(_, body)| body.motion);
                        assert!(engine.is_none_or(|motion| (motion.pose.position.x - shown).abs() < 1e-3));
                        assert!(engine.is_none_or(|motion| (motion.linear_velocity.x - SPEED).abs() < 0.05));
                        orders.push("resume");
                        reports_contacts = false;
                    }
                    Order::Apply(Command::ReportContacts { filter }) => {
                        reports_contacts = filter.min_impulse == 2.0;
                    }
                    Order::Apply(Command::Spawn { id, body }) if id == glider => engine = Some(body.motion),
                    Order::Stop => {
                        engine = None;
                        orders.push("stop");
                    }
                    _ => {}
                }
            }
            if let Some(motion) = &mut engine {
                *motion = motion.after(FRAME.as_secs_f32());
                player.physics().report_motion(glider, *motion).unwrap();
            }
            orders.ends_with(wanted)
        });
        assert!(reports_contacts, "after {orders:?}");
    };
    run_until(&mut player, &["resume", "stop"]);
    player.play(0.3);
    player.session.pin(player.group, Pin::Local).unwrap();
    run_until(&mut player, &["stop", "resume"]);
    player.session.pin(player.group, Pin::Remote).unwrap();
    run_until(&mut player, &["resume", "stop"]);
    stack.server("dev").kill();
    run_until(&mut player, &["stop", "resume"]);
    assert!(player.glided() > 0.3 * SPEED);
}

#[test]
fn bad_input_is_named_and_the_game_carries_on() {
    let stack = dev(&[]);
    let mut player = Player::offloaded(stack.access());
    let (glider, group) = (player.glider, player.group);
    let gone = player.physics().spawn(Body::dynamic(Shape::sphere(1.0))).unwrap();
    player.physics().remove(gone).unwrap();
    assert_eq!(player.physics().impulse(gone, Vec3::X), Err(Refused::UnknownObject(gone)));
    assert!(matches!(player.physics().impulse(glider, Vec3::NAN), Err(Refused::NotFinite(_))));
    assert!(matches!(player.physics().unjoin(fogline_sdk::JointId(3)), Err(Refused::UnknownJoint(_))));
    assert!(player.physics().report_motion(glider, Motion::default()).is_err());
    let session = &mut player.session;
    let sparks = session.add_graphics(GroupConfig::new("sparks")).unwrap();
    for (error, cause) in [
        (session.set_time_scale(sparks, 0.5).unwrap_err(), "only a physics or AI group has a time scale"),
        (session.set_time_scale(group, f32::NAN).unwrap_err(), "the time scale is not a finite number"),
        (session.set_time_scale(group, -1.0).unwrap_err(), "must be from 0 to 8"),
        (session.add_physics(GroupConfig::new("test")).unwrap_err(), "already has a group called \"test\""),
        (session.add_physics(GroupConfig::new("")).unwrap_err(), "name is 0 bytes"),
        (session.add_physics(GroupConfig::new("a").tick_hz(0)).unwrap_err(), "tick_hz is 0"),
        (
            (0..).find_map(|n| session.add_physics(GroupConfig::new(format!("{n}"))).err()).unwrap(),
            "too many groups",
        ),
        (
            Session::start(Config::new(Access::offline())).unwrap().status(group).unwrap_err(),
            "another session's",
        ),
        (
            Session::start(Config::new(Access::offline()).target_fps(f32::NAN)).unwrap_err(),
            "target_fps is NaN",
        ),
        (
            Session::start(Config::new(Access::api_key("localhost:1", "k"))).unwrap_err(),
            "starts with http://",
        ),
    ] {
        assert!(error.to_string().contains(cause), "{error}");
    }
    player.play(0.3);
    player.until_remote();
}

#[test]
fn a_frame_of_any_length_is_harmless() {
    let mut player = Player::new(Access::offline(), Pin::Auto);
    for elapsed in [Duration::ZERO, Duration::MAX, Duration::from_nanos(1), Duration::MAX] {
        player.session.frame(elapsed);
        player.session.frame_with_busy(elapsed, Duration::MAX);
    }
    assert!(player.glided() < SPEED && player.session.next_event().is_none());
}
