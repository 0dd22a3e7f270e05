//! What a game does with its groups: pausing, its own engine, bad input and asking for help.

use std::time::Duration;

use super::{FRAME, Game};
use crate::{
    Access, Body, Command, Config, Engine, Event, GroupConfig, Layers, Motion, Order, Pin, PlacementCause,
    Refused, Session, Shape, Vec3,
};

#[test]
fn a_game_asks_for_help_only_once_its_physics_makes_it_slow() {
    let mut game = Game::new(Pin::Auto);
    game.play(20.0);
    assert_eq!(game.moves(), 0);
    *game.clock.cpu_per_reading.lock() = Duration::from_millis(8);
    game.play(8.0);
    assert!(game.moves() > 0, "{:?}", game.session.status(game.group));
}

#[test]
fn a_paused_group_stands_still_on_its_worker_and_carries_on() {
    let mut game = Game::offloaded();
    game.session.set_time_scale(game.group, 0.0).unwrap();
    game.play(0.01);
    let paused_at = game.x();
    game.play(1.0);
    assert!((game.x() - paused_at).abs() < 0.02);
    game.session.set_time_scale(game.group, 1.0).unwrap();
    game.play(0.5);
    assert!(game.is_remote() && game.x() > paused_at + 0.3, "{}", game.x() - paused_at);
}

#[test]
fn a_group_that_is_pinned_to_a_worker_says_once_that_there_is_no_gateway() {
    let mut session = Session::start(Config::new(Access::offline())).unwrap();
    let group = session.add_physics(GroupConfig::new("empty").pin(Pin::Remote)).unwrap();
    for _ in 0..600 {
        session.frame(FRAME);
    }
    let events: Vec<_> = std::iter::from_fn(|| session.next_event()).collect();
    assert!(matches!(events[..], [Event::NoHelp { cause: PlacementCause::NotConnected, .. }]), "{events:?}");
    assert_eq!(session.status(group).unwrap().cause, PlacementCause::NotConnected);
}

#[test]
fn a_games_own_engine_is_stopped_and_then_resumed_from_the_screen() {
    let mut game = Game::with(GroupConfig::new("own").engine(Engine::Own).pin(Pin::Remote));
    let ball = game.ball;
    game.physics().report_contacts(Layers::ALL, 2.0).unwrap();
    // An engine that knows one body, which flies.
    let mut reports_contacts = false;
    let (mut engine, mut orders): (Option<Motion>, Vec<&str>) = (None, Vec::new());
    let mut run_until = |game: &mut Game, wanted: &[&str]| {
        game.until(|game| {
            let shown = game.x();
            while let Some(order) = game.physics().next_order() {
                match order {
                    Order::Resume(snapshot) => {
                        engine =
                            snapshot.bodies.iter().find(|(id, _)| *id == ball).map(|(_, body)| body.motion);
                        assert!(engine.is_none_or(|motion| (motion.pose.position.x - shown).abs() < 1e-3));
                        assert!(engine.is_none_or(|motion| (motion.linear_velocity.x - 1.0).abs() < 0.05));
                        orders.push("resume");
                        reports_contacts = false;
                    }
                    Order::Apply(Command::ReportContacts { filter }) => {
                        reports_contacts = filter.min_impulse == 2.0;
                    }
                    Order::Apply(Command::Spawn { id, body }) if id == ball => engine = Some(body.motion),
                    Order::Stop => {
                        engine = None;
                        orders.push("stop");
                    }
                    _ => {}
                }
            }
            if let Some(motion) = &mut engine {
                *motion = motion.after(FRAME.as_secs_f32());
                game.physics().report_motion(ball, *motion).unwrap();
            }
            orders.ends_with(wanted)
        });
        assert!(reports_contacts, "after {orders:?}");
    };
    run_until(&mut game, &["resume", "stop"]);
    game.play(0.3);
    game.session.pin(game.group, Pin::Local).unwrap();
    run_until(&mut game, &["stop", "resume"]);
    game.session.pin(game.group, Pin::Remote).unwrap();
    run_until(&mut game, &["resume", "stop"]);
    game.platform.lock().is_cut_off = true;
    run_until(&mut game, &["stop", "resume"]);
    assert!(game.x() > 0.3);
}

#[test]
fn bad_input_is_named_and_the_game_carries_on() {
    let mut game = Game::offloaded();
    let (ball, group) = (game.ball, game.group);
    let gone = game.physics().spawn(Body::dynamic(Shape::sphere(1.0))).unwrap();
    game.physics().remove(gone).unwrap();
    assert_eq!(game.physics().impulse(gone, Vec3::X), Err(Refused::UnknownObject(gone)));
    assert!(matches!(game.physics().impulse(ball, Vec3::NAN), Err(Refused::NotFinite(_))));
    assert!(matches!(game.physics().unjoin(crate::JointId(3)), Err(Refused::UnknownJoint(_))));
    assert!(game.physics().report_motion(ball, Motion::default()).is_err());
    let session = &mut game.session;
    let sparks = session.add_graphics(GroupConfig::new("sparks")).unwrap();
    for (error, cause) in [
        (session.set_time_scale(sparks, 0.5).unwrap_err(), "only a physics or AI group has a time scale"),
        (session.set_time_scale(group, f32::NAN).unwrap_err(), "the time scale is not a finite number"),
        (session.set_time_scale(group, -1.0).unwrap_err(), "must be from 0 to 8"),
        (session.add_physics(GroupConfig::new("ball")).unwrap_err(), "already has a group called \"ball\""),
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
    game.play(0.3);
    assert!(game.is_remote());
}

#[test]
fn a_frame_of_any_length_is_harmless() {
    let mut game = Game::new(Pin::Auto);
    for elapsed in [Duration::ZERO, Duration::MAX, Duration::from_nanos(1), Duration::MAX] {
        game.session.frame(elapsed);
        game.session.frame_with_busy(elapsed, Duration::MAX);
    }
    assert!(game.x() < 1.0 && game.moves() == 0);
}
