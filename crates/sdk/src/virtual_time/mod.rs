//! Whole sessions in virtual time, with no socket and no thread.

#![allow(clippy::unwrap_used)]

mod platform;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_protocol::control::{Rejection, rejection::Cause, to_game, to_gateway};
use parking_lot::Mutex;
use platform::{Platform, TOKEN_TTL, VirtualClock, VirtualDriver};

use crate::{
    Access, Body, Config, Credentials, Event, GroupConfig, GroupId, ObjectId, Pin, Placement, Session, Shape,
    Transport,
    net::{Net, Shared},
};

const FRAME: Duration = Duration::from_nanos(16_666_667);

/// A game with one ball, which flies along X at 1 m/s.
struct Game {
    session: Session,
    group: GroupId,
    ball: ObjectId,
    clock: Arc<VirtualClock>,
    platform: Arc<Mutex<Platform>>,
    events: Vec<Event>,
}

fn credentials() -> Credentials {
    Credentials::new("https://gateway.invalid", "token")
}

impl Game {
    fn new(pin: Pin) -> Self {
        let clock = Arc::new(VirtualClock {
            now: Instant::now().into(),
            cpu: Mutex::default(),
            cpu_per_reading: Mutex::default(),
        });
        let platform = Arc::new(Mutex::new(Platform::new(clock.clone())));
        let shared = Arc::new(Shared::new(Transport::Auto, false));
        let net = Net::new(shared, Box::new(VirtualDriver(platform.clone())), clock.clone());
        let mut session = Session::with_net(Config::new(Access::offline()), net);
        session.renew(credentials()).unwrap();
        let group = session.add_physics(GroupConfig::new("ball").pin(pin)).unwrap();
        let physics = session.physics_mut(group).unwrap();
        physics.set_gravity([0.0; 3]).unwrap();
        let ball =
            physics.spawn(Body::dynamic(Shape::sphere(0.5)).velocity([1.0, 0.0, 0.0], [0.0; 3])).unwrap();
        Self { session, group, ball, clock, platform, events: Vec::new() }
    }

    /// Plays at 60 FPS, or as fast as the SDK's own CPU time allows.
    fn play(&mut self, seconds: f32) {
        let mut left = Duration::from_secs_f32(seconds);
        let mut busy = Duration::ZERO;
        while !left.is_zero() {
            let elapsed = busy.max(FRAME);
            self.platform.lock().run_for(elapsed);
            let before = *self.clock.cpu.lock();
            self.session.frame_with_busy(elapsed, busy);
            busy = *self.clock.cpu.lock() - before;
            self.events.extend(std::iter::from_fn(|| self.session.next_event()));
            left = left.saturating_sub(elapsed);
        }
    }

    fn is_remote(&self) -> bool {
        self.session.status(self.group).unwrap().placement != Placement::Local
    }

    fn x(&self) -> f32 {
        self.session.physics(self.group).unwrap().pose(self.ball).unwrap().position.x
    }

    fn count(&self, is_wanted: impl Fn(&Event) -> bool) -> usize {
        self.events.iter().filter(|event| is_wanted(event)).count()
    }

    fn moves(&self) -> usize {
        self.count(|event| matches!(event, Event::Moved { .. }))
    }

    fn offloaded() -> Self {
        let mut game = Self::new(Pin::Remote);
        game.play(2.0);
        assert!(game.is_remote(), "{:?}", game.events);
        game
    }
}

#[test]
fn a_group_outlives_its_worker_and_finds_another() {
    let mut game = Game::offloaded();
    game.platform.lock().leases.clear();
    game.play(0.6);
    let fail_overs = game.count(|event| matches!(event, Event::Moved { to: Placement::Local, .. }));
    assert_eq!(fail_overs, 1, "{:?}", game.events);
    game.play(10.0);
    assert!(game.is_remote(), "{:?}", game.events);
    assert!((game.x() - 12.6).abs() < 0.5, "{}", game.x());
}

#[test]
fn an_outage_is_one_event_and_is_redialled_with_backoff() {
    let mut game = Game::offloaded();
    game.platform.lock().is_cut_off = true;
    game.play(60.0);
    assert!(!game.is_remote() && game.session.connection().is_none());
    assert_eq!(game.count(|event| matches!(event, Event::Disconnected { .. })), 1);
    let dials = game.platform.lock().dials.len();
    assert!((25..70).contains(&dials), "{dials} dials");
    game.platform.lock().is_cut_off = false;
    game.play(15.0);
    assert!(game.is_remote(), "{:?}", game.events);
}

#[test]
fn a_lease_is_attached_to_the_gateway_that_replaces_a_draining_one() {
    let mut game = Game::offloaded();
    game.platform.lock().send_to_game(to_game::Body::GoAway(Default::default()));
    game.play(5.0);
    let platform = game.platform.lock();
    assert_eq!(platform.dials.len(), 2);
    assert!(platform.messages.iter().any(|message| matches!(message, to_gateway::Body::Attach(_))));
    assert_eq!(game.moves(), 1);
}

#[test]
fn a_token_is_asked_for_with_a_third_of_its_life_left_and_renewed_in_place() {
    let mut game = Game::new(Pin::Local);
    let is_needed = |event: &Event| *event == Event::TokenNeeded;
    game.play(TOKEN_TTL.as_secs_f32() * 2.0 / 3.0 - 1.0);
    assert_eq!(game.count(is_needed), 0);
    game.play(2.0);
    assert_eq!(game.count(is_needed), 1);
    game.session.renew(credentials()).unwrap();
    game.play(10.0);
    assert_eq!((game.count(is_needed), game.platform.lock().dials.len()), (1, 1));
}

#[test]
fn credentials_that_were_rejected_are_tried_once_a_minute_and_new_ones_at_once() {
    let mut game = Game::new(Pin::Local);
    let rejection = Rejection { cause: Cause::Token.into(), reason: "expired".into(), retry_after_ms: 0 };
    game.platform.lock().rejection = Some(rejection);
    game.play(150.0);
    assert_eq!(game.platform.lock().dials.len(), 3);
    assert_eq!(game.count(|event| matches!(event, Event::Rejected { .. })), 1);
    game.platform.lock().rejection = None;
    game.session.renew(credentials()).unwrap();
    game.play(0.1);
    assert!(game.session.connection().is_some());
}

#[test]
fn a_game_asks_for_help_only_once_its_physics_makes_it_slow() {
    let mut game = Game::new(Pin::Auto);
    game.play(20.0);
    assert_eq!(game.moves(), 0);
    *game.clock.cpu_per_reading.lock() = Duration::from_millis(8);
    game.play(8.0);
    assert!(game.moves() > 0, "{:?}", game.session.status(game.group));
}
