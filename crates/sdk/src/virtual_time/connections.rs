//! Outages, lost workers, draining gateways and expiring tokens.

use fogline_protocol::control::{Rejection, rejection::Cause, to_game, to_gateway};

use super::{Game, credentials, platform::TOKEN_TTL};
use crate::{Event, Pin, Placement};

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
