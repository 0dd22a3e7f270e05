//! Worlds on real NATS and JetStream, under real signals.

use fogline_sdk::{ObjectId, Vec3, WorldEvent};
use fogline_testkit::{
    client::Backend,
    servers::or_skip,
    stack::{KEY, Stack},
};
use serde_json::{Value, json};

use super::Party;
use crate::program;

/// A weightless world with one player, and a ball whose speed counts the impulses that it has had.
fn counting(stack: &Stack) -> (Party, ObjectId) {
    let party = Party::new(stack, json!({ "rules": { "gravity": 0, "interest_radius_m": 1_000 } }), 1);
    let ball = party
        .command(json!({ "spawn": { "body": { "shape": { "sphere": 0.1 }, "position": [5, 5, 0] } } }))
        .unwrap();
    (party, ball)
}

fn nudge(ball: ObjectId) -> Value {
    json!({ "impulse": { "id": ball.to_bits(), "impulse": [0, 1, 0] } })
}

/// Waits for a save that was taken after now.
#[track_caller]
fn assert_count(party: &mut Party, ball: ObjectId, count: u32) {
    let saved = |party: &Party| party.get(&format!("/objects?from={}", ball.index()))["objects"][0].clone();
    for _ in 0..2 {
        let before = saved(party);
        party.until("a save", |party| {
            saved(party)["position"].is_array() && saved(party)["position"] != before["position"]
        });
    }
    assert_eq!(saved(party)["velocity"][1].as_f64().map(f64::round), Some(count.into()));
    party.until("the screen to agree", |party| {
        party.guests[0]
            .world()
            .motion(ball)
            .is_some_and(|motion| motion.linear_velocity.y.round() == count as f32)
    });
}

/// The worker that has the world's one part, and the other.
fn workers(stack: &Stack, party: &mut Party) -> [&'static str; 2] {
    let parts = |name| stack.metric(name, "fogline_world_parts");
    party.until("one part", |_| {
        [parts("a"), parts("b")].contains(&Some(1.0)) && [parts("a"), parts("b")].contains(&Some(0.0))
    });
    if parts("a") == Some(1.0) { ["a", "b"] } else { ["b", "a"] }
}

#[test]
fn every_acknowledged_command_outlives_a_killed_worker() {
    let Some(mut stack) = or_skip(Stack::worlds(program())) else { return };
    let (mut party, ball) = counting(&stack);
    let [busy, _] = workers(&stack, &mut party);
    let action = party.guests[0].world().place(0, [1.0, 1.0, 0.0], Vec3::ZERO).unwrap();
    let placed = party.outcome(0, action).unwrap().unwrap();
    (0..3).for_each(|_| _ = party.command(nudge(ball)));
    stack.server(busy).kill();
    party.command(nudge(ball));
    let unanswered = party.guests[0].world().push(placed, Vec3::X).unwrap();
    assert_eq!(party.outcome(0, unanswered), Ok(None));
    party.until_answered(0, [0.0, 1.0]);
    assert_count(&mut party, ball, 4);
    assert_eq!(party.guests[0].world().motion(placed).unwrap().linear_velocity.x.round(), 1.0);
    assert!(
        !party.guests[0]
            .events
            .iter()
            .any(|event| matches!(event, WorldEvent::Left(_) | WorldEvent::Ended { .. }))
    );
}

#[test]
fn a_frozen_worker_that_wakes_up_changes_nothing() {
    let Some(mut stack) = or_skip(Stack::worlds(program())) else { return };
    let (mut party, ball) = counting(&stack);
    let ([busy, _], old) = (workers(&stack, &mut party), party.get("")["parts"][0]["worker"].clone());
    party.command(nudge(ball));
    stack.server(busy).freeze().unwrap();
    party.until("another worker", |party| party.get("")["parts"][0]["worker"] != old);
    party.command(json!({ "teleport": { "id": ball.to_bits(), "position": [-5, 5, 0] } }));
    party.command(nudge(ball));
    party.until("the teleport", |party| party.guests[0].sees(ball).is_some_and(|at| at.x < -4.9));
    let part = party.get("")["parts"][0]["part"].clone();
    stack.server(busy).thaw().unwrap();
    party.until("the old part to end", |party| {
        assert!(party.guests[0].sees(ball).unwrap().x < -4.9);
        stack.metric(busy, "fogline_world_parts") == Some(0.0)
    });
    assert_count(&mut party, ball, 2);
    assert!(party.guests[0].sees(ball).unwrap().x < -4.9 && party.get("")["parts"][0]["part"] == part);
}

#[test]
fn a_worker_that_is_told_to_stop_passes_its_part_on_first() {
    let Some(mut stack) = or_skip(Stack::worlds(program())) else { return };
    let (mut party, ball) = counting(&stack);
    let [busy, other] = workers(&stack, &mut party);
    party.command(nudge(ball));
    stack.server(busy).terminate().unwrap();
    party.until("the part to be leaving", |party| party.get("")["parts"][1]["state"] == "leaving");
    party.until("the worker to end", |_| stack.server(busy).exit().is_some());
    assert!(
        stack.server(busy).exit().unwrap().success()
            && stack.metric(other, "fogline_world_parts") == Some(1.0)
    );
    assert_count(&mut party, ball, 1);
}

#[test]
fn a_world_whose_log_has_been_trimmed_outlives_nats_its_gateway_and_its_workers() {
    let Some(mut stack) = or_skip(Stack::worlds(program())) else { return };
    let (mut party, ball) = counting(&stack);
    let (kept, bulk) = (
        party.command(
            json!({ "spawn": { "body": { "shape": { "sphere": 1 }, "position": [0, 9, 9], "tag": 8 } } }),
        ),
        "x".repeat(60),
    );
    let padding = json!({ "commands": vec![json!({ "expel": { "session": bulk } }); 1_000] });
    // Each batch is 65 kB, so there are several snapshots.
    for _ in 0..70 {
        party.backend.call("POST", &format!("/worlds/{}/commands", party.world), &padding).unwrap();
        party.until_answered(0, [0.0; 2]);
    }
    party.command(nudge(ball));
    assert!(first_position(&mut stack, &party.world) > 30);

    stack.server("nats").kill();
    assert_eq!(party.try_command(json!({ "expel": { "session": "x" } })).0, 503);
    stack.server("nats").restart().unwrap();
    party.until("the store", |party| party.try_command(json!({ "expel": { "session": "x" } })).0 == 200);
    party.command(nudge(ball));
    assert_count(&mut party, ball, 2);

    ["gateway", "a", "b", "nats"].into_iter().for_each(|name| stack.server(name).kill());
    ["nats", "gateway", "a"].into_iter().for_each(|name| stack.server(name).restart().unwrap());
    party.backend = Backend::new(&stack.url(), KEY);
    assert_count(&mut party, ball, 2);
    party.until_answered(0, [1.0, 0.0]);
    assert_eq!(party.guests[0].world().object(kept.unwrap()).unwrap().body.tag, 8);
}

fn first_position(stack: &mut Stack, world: &str) -> u64 {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let bus = fogline_platform::Bus::nats(&stack.server("nats").url("nats")).await.unwrap();
        loop {
            match bus.logs(&"hub".parse().unwrap()).follow(&world.parse().unwrap()).await {
                Ok(mut follower) => break follower.next().await.unwrap().0,
                Err(_) => tokio::task::yield_now().await,
            }
        }
    })
}

#[test]
fn a_level_of_many_records_is_logged_and_so_is_a_snapshot_of_it() {
    let Some(mut stack) = or_skip(Stack::worlds(program())) else { return };
    let party = Party::new(&stack, json!({}), 0);
    for height in 1..=12 {
        let vertices = (0..400 * 400).map(|at| format!("v {} {height} {}\n", at % 400, at / 400));
        let faces =
            (1..400 * 399).filter(|at| at % 400 > 0).map(|at| format!("f {at} {} {}\n", at + 400, at + 1));
        let (file, put) =
            (String::from_iter(vertices.chain(faces)), ureq::http::Request::builder().method("PUT"));
        assert_eq!(
            party.backend.send(put, &format!("/worlds/{}/level", party.world), file.as_bytes()).unwrap().0,
            204
        );
    }
    fogline_testkit::servers::wait_for("a trim", || {
        (first_position(&mut stack, &party.world) > 10).then_some(())
    })
    .unwrap();
}

#[test]
fn another_gateway_takes_over_the_control_of_a_world() {
    let Some(mut stack) = or_skip(Stack::worlds(program())) else { return };
    stack.add("second", "gateway", &["--enable-worlds"]).unwrap();
    let mut party = Party::new(&stack, json!({}), 0);
    party.until_parts(1);
    let controls = |stack: &Stack, name| stack.metric(name, "fogline_gateway_worlds") == Some(1.0);
    party.until("one controller", |_| controls(&stack, "gateway") != controls(&stack, "second"));
    let [lost, left] =
        if controls(&stack, "gateway") { ["gateway", "second"] } else { ["second", "gateway"] };
    let ([busy, _], old) = (workers(&stack, &mut party), party.get("")["parts"][0]["worker"].clone());
    party.backend = Backend::new(&stack.server(left).url("http"), KEY);
    [lost, busy].into_iter().for_each(|name| stack.server(name).kill());
    party.until("another worker", |party| {
        party.get("")["parts"][0]["worker"] != old && party.get("")["state"] == "running"
    });
}

#[test]
fn without_jetstream_no_world_is_made() {
    let Some(mut stack) = crate::services() else { return };
    stack.add("second", "gateway", &["--enable-worlds"]).unwrap();
    let (status, problem) =
        Backend::new(&stack.server("second").url("http"), KEY).call("POST", "/worlds", &json!({})).unwrap();
    assert!(status == 503 && problem["detail"].as_str().unwrap().contains("JetStream"), "{problem}");
}
