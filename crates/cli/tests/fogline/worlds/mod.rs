//! Shared worlds, through the SDK and HTTP.

mod api;
mod failures;
pub mod party;
mod tenants;

use std::time::Duration;

use fogline_sdk::{Access, Config, EmulatedLink, Error, Level, Transport, Vec3, WorldEvent};
use fogline_testkit::stack::OTHER_KEY;
use party::Party;
use serde_json::{Value, json};

use crate::dev;

#[test]
fn players_on_either_transport_see_each_other_and_at_200_ms_a_shot_at_what_was_seen_hits() {
    let stack = dev(&["--enable-worlds"]);
    let mut party = Party::new(&stack, json!({ "spawn_points": [[0, 0, 0], [15, 0, -5]] }), 0);
    party.enter(Config::new(stack.access()).emulate(EmulatedLink::default().rtt(Duration::from_millis(200))));
    party.enter(Config::new(stack.access()).transport(Transport::WebSocket));
    let target = party.guests[1].avatar();
    party.guests[1].walk(0.0, 1.0);
    party.until("the target to run by", |party| party.guests[0].sees(target).is_some_and(|at| at.z > 0.0));
    let (seen, eye) = (party.guests[0].sees(target).unwrap(), party.guests[0].world().eye().unwrap());
    assert!(party.guests[1].sees(target).unwrap().distance(seen) > 0.6);
    let shot = party.guests[0].world().shoot(seen - eye).unwrap();
    assert_eq!(party.outcome(0, shot), Ok(Some(target)));
    party.until("the target to hear of it", |party| {
        party.guests[1].events.iter().any(|event| matches!(event, WorldEvent::Shot { .. }))
    });

    let Some(victim) = party.guests[1].session.connection() else { panic!("it is not connected") };
    let id = party.guests[1].id;
    party.guests[1].session.leave_world(id).unwrap();
    assert!(matches!(party.guests[1].session.world(id), Err(Error::UnknownWorld)));
    let events = party.get("/events?after=2")["events"].clone();
    assert_eq!((&events[0]["kind"], &events[0]["object"]), (&"shot".into(), &target.to_bits().into()));
    let left = party.get("/events?after=3&wait_ms=9000")["events"].clone();
    assert_eq!((&left[0]["kind"], &left[0]["session"]), (&"left".into(), &Value::from(victim.session)));
    party.until("the avatar to go", |party| party.guests[0].events.contains(&WorldEvent::Left(target)));
}

#[test]
fn a_level_is_downloaded_only_by_a_player_who_lacks_it() {
    let stack = dev(&["--enable-worlds"]);
    let mut party = Party::new(&stack, json!({ "spawn_points": [[30, 4, 30]] }), 0);
    let vertices = (0..200 * 200).map(|at| format!("v {} 3 {}\r\n", at % 200, at / 200));
    let faces = (1..200 * 199)
        .filter(|at| at % 200 > 0)
        .map(|at| format!("f {at} {} {} {}\r\n", at + 200, at + 201, at + 1));
    let file: String = vertices.chain(faces).collect();
    let put = || ureq::http::Request::builder().method("PUT");
    assert_eq!(
        party.backend.send(put(), &format!("/worlds/{}/level", party.world), file.as_bytes()).unwrap().0,
        204
    );
    let (status, problem) =
        party.backend.send(put(), &format!("/worlds/{}/level", party.world), b"v 1 2\n").unwrap();
    assert!(status == 400 && problem["detail"].as_str().unwrap().contains("line 1"), "{problem}");

    party.enter(Config::new(stack.access()));
    let (level, at) = (
        Level::from_obj(file.as_bytes()).unwrap(),
        party.knock(Config::new(stack.access()), &party.world.clone()),
    );
    party.guests[at].world().provide_level(&level);
    for at in 0..2 {
        party.until("a player to stand on it", |party| {
            party.guests[at].world().eye().is_some_and(|eye| (eye.y - 4.4).abs() < 0.05)
        });
    }
    let [lacked, had] = [0, 1].map(|at| party.guests[at].world().status().bytes_received);
    assert!(lacked > 1_000_000 && had < 200_000, "{lacked} {had}");
}

#[test]
fn a_player_is_told_why_it_cannot_join_or_must_leave() {
    let (stack, plain) = (dev(&["--enable-worlds"]), dev(&[]));
    let mut party = Party::new(&stack, json!({ "rules": { "max_players": 2 } }), 2);
    let world = party.world.clone();
    for (access, world, why) in [
        (stack.access(), &*world, "the world is full"),
        (stack.access(), "nowhere", "no such world"),
        (Access::api_key(stack.url(), OTHER_KEY), &world, "no such world"),
        (plain.access(), &world, "--enable-worlds"),
    ] {
        let at = party.knock(Config::new(access), world);
        party.until(why, |party| party.guests[at].ending().is_some());
        assert!(party.guests[at].ending().unwrap().contains(why), "{:?}", party.guests[at].events);
        assert!(party.guests[at].world().shoot(Vec3::X).is_err());
    }
    assert!(["", "a.b", &world].iter().all(|id| party.guests[0].session.join_world(id).is_err()));
    party.command(json!({ "expel": { "session": party.guests[0].session.connection().unwrap().session } }));
    party.until("the expulsion", |party| {
        party.guests[0].ending() == Some("the player is no longer in the world")
    });
    assert_eq!(party.backend.call("DELETE", &format!("/worlds/{world}"), &Value::Null).unwrap().0, 204);
    party.until("the deletion", |party| party.guests[1].ending() == Some("the world has been deleted"));
    party.until("its part to end", |_| stack.metric("dev", "fogline_world_parts") == Some(0.0));
}
