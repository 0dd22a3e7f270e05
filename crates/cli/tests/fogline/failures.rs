//! Killing and draining each process under a running game. `fogline-lab failover` times the same.

use std::time::Duration;

use fogline_sdk::{Event, Pin};
use fogline_testkit::{servers::wait_for, stack::Stack};

use crate::{dev, player::Player, services};

fn survives_the_death_of(mut stack: Stack, victim: &str) {
    let mut player = Player::offloaded(stack.access());
    stack.server(victim).kill();
    player.until_local();
    player.play(0.5);
    player.meanwhile(|| stack.server(victim).restart().unwrap());
    player.until_remote();
    player.play(0.5);
}

#[test]
fn a_game_survives_its_worker() {
    services().into_iter().for_each(|stack| survives_the_death_of(stack, "physics-worker"));
}

#[test]
fn a_game_survives_its_gateway() {
    services().into_iter().for_each(|stack| survives_the_death_of(stack, "gateway"));
}

#[test]
fn a_game_survives_nats() {
    services().into_iter().for_each(|stack| survives_the_death_of(stack, "nats"));
}

#[test]
fn a_gateway_stays_ready_and_makes_sessions_with_no_nats() {
    let Some(mut stack) = services() else { return };
    stack.server("nats").kill();
    wait_for("the gateway to miss NATS", || {
        stack.metric("gateway", "fogline_bus_connected").filter(|it| *it == 0.0)
    })
    .unwrap();
    assert!(stack.get("gateway", "/readyz").is_some());
    let session = crate::http::credentials(&stack.url(), "{}").session;
    assert_eq!(player_credentials(&stack.url(), &session).session, session);
    stack.server("gateway").restart().unwrap();
    wait_for("the gateway to start", || stack.get("gateway", "/healthz")).unwrap();
    assert!(stack.get("gateway", "/readyz").is_none());
}

#[test]
fn a_game_survives_all_of_dev() {
    survives_the_death_of(dev(&[]), "dev");
}

#[test]
fn a_game_that_starts_before_the_platform_finds_it() {
    let mut stack = dev(&[]);
    stack.server("dev").kill();
    let mut player = Player::new(stack.access(), Pin::Remote);
    player.until_told("not connected: cannot get a token");
    player.play(1.0);
    assert_eq!(player.events, [], "an outage is told of once");
    player.meanwhile(|| stack.server("dev").restart().unwrap());
    player.until_remote();
}

#[test]
fn a_lease_outlives_redis_ingest_and_the_decision_engine() {
    let Some(mut stack) = services() else { return };
    let mut player = Player::offloaded(stack.access());
    player.events.clear();
    stack.server("redis").kill();
    player.until("ingest to miss Redis", |_| stack.get("ingest", "/readyz").is_none());
    assert!(stack.get("ingest", "/healthz").is_some() && stack.get("decision", "/readyz").is_some());
    player.meanwhile(|| drop(Player::offloaded(stack.access())));
    ["decision", "ingest"].into_iter().for_each(|victim| stack.server(victim).kill());
    player.play(4.0);
    assert_eq!(player.events, []);
    Player::new(stack.access(), Pin::Remote).until_told("the decision engine cannot be reached");
}

fn until_exit(player: &mut Player, stack: &mut Stack, name: &str) {
    player.until("an exit", |_| stack.server(name).exit().is_some());
    assert!(stack.server(name).exit().unwrap().success());
}

#[test]
fn a_draining_worker_hands_its_group_to_another_without_the_decision_engine() {
    let Some(mut stack) = services() else { return };
    let mut player = Player::offloaded(stack.access());
    player.meanwhile(|| {
        stack.add("second", "physics-worker", &[]).and_then(|()| stack.wait_for_workers(3)).unwrap()
    });
    player.events.clear();
    stack.server("decision").kill();
    stack.server("physics-worker").terminate().unwrap();
    until_exit(&mut player, &mut stack, "physics-worker");
    let reasons: Vec<_> = player.events.iter().map(Event::to_string).collect();
    assert_eq!(reasons, ["test now runs on a cloud worker at hub: its last worker is shutting down"]);
    assert_eq!(stack.metric("second", "fogline_physics_worker_leases"), Some(1.0));
}

#[test]
fn the_last_worker_or_gateway_to_drain_hands_the_group_back() {
    for name in ["physics-worker", "gateway", "dev"] {
        let Some(mut stack) = (if name == "dev" { Some(dev(&[])) } else { services() }) else { continue };
        let mut player = Player::offloaded(stack.access());
        stack.server(name).terminate().unwrap();
        player.until_told("now runs in the game: its worker or gateway is shutting down");
        until_exit(&mut player, &mut stack, name);
    }
}

#[test]
fn a_lease_follows_its_game_from_a_draining_gateway_to_another() {
    let Some(mut stack) = services() else { return };
    stack.add("second", "gateway", &[]).unwrap();
    let first = crate::http::credentials(&stack.url(), "{}");
    let mut player = Player::offloaded(fogline_sdk::Access::token(first.clone()));
    player.events.clear();
    // New credentials stand in for a load balancer, which would send the next connection elsewhere.
    let second = stack.server("second").url("http");
    player.session.renew(player_credentials(&second, &first.session)).unwrap();
    stack.server("gateway").terminate().unwrap();
    until_exit(&mut player, &mut stack, "gateway");
    player.play(1.0);
    assert!(matches!(player.events[..], [Event::Connected { .. }]), "{:?}", player.events);
    assert!(stack.metric("second", "fogline_gateway_datagrams_total").unwrap() > 30.0);
}

fn player_credentials(gateway: &str, session: &str) -> fogline_sdk::Credentials {
    serde_json::from_value(crate::http::renew(gateway, session, fogline_testkit::stack::KEY).1).unwrap()
}

#[test]
fn idle_services_end_cleanly_on_sigterm() {
    let Some(mut stack) = services() else { return };
    for name in ["ingest", "decision", "gateway", "physics-worker"] {
        assert!(stack.get(name, "/healthz").is_some() && stack.metric(name, "fogline_").is_some());
        stack.server(name).terminate().unwrap();
        assert!(wait_for(name, || stack.server(name).exit()).unwrap().success());
    }
}

#[test]
fn a_suspended_game_loses_its_lease_and_picks_up_where_it_was() {
    let stack = dev(&[]);
    let mut player = Player::offloaded(stack.access());
    wait_for("an expiry", || {
        stack.metric("dev", "fogline_physics_worker_expired_leases_total").filter(|n| *n == 1.0)
    })
    .unwrap();
    let before = player.glided();
    player.session.frame(Duration::from_secs(10));
    assert!(player.glided() - before < 0.2);
    player.until_local();
    player.until_remote();
}
