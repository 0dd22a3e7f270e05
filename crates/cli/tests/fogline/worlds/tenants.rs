//! Worlds lose nothing silently, and one world's trouble is no other's.

use fogline_platform::Bus;
use fogline_sdk::WorldEvent;
use fogline_testkit::{
    client::{Backend, terrain_obj},
    servers::{or_skip, replace_folder, wait_for},
    stack::{KEY, OTHER_KEY, Stack},
};
use serde_json::{Value, json};

use super::party::Party;
use crate::{dev, program};

const STOPPED: &str = r#"fogline_gateway_worlds{state="stopped"}"#;

#[test]
fn an_idempotency_key_with_other_commands_is_refused() {
    let stack = dev(&["--enable-worlds"]);
    let party = Party::new(&stack, json!({}), 0);
    let send = |tag: u64| {
        let batch = json!({ "commands": [{ "spawn": { "body": { "shape": { "sphere": 1 }, "fixed": true, "tag": tag } } }] });
        let request = ureq::http::Request::builder().method("POST").header("Idempotency-Key", "once");
        party
            .backend
            .send(request, &format!("/worlds/{}/commands", party.world), batch.to_string().as_bytes())
            .unwrap()
            .0
    };
    assert_eq!([1, 2, 1].map(send), [200, 422, 200]);
    assert_eq!(party.backend.tags(&party.world), Some(vec![1]));
}

#[test]
fn after_an_older_store_comes_back_a_player_joins_again_and_sees_what_the_log_has() {
    let folder = tempfile::tempdir().unwrap();
    let [store, backup] = ["store", "backup"].map(|name| folder.path().join(name));
    let Some(mut stack) = or_skip(Stack::worlds_in(program(), Some(&store), 1 << 30)) else { return };
    let mut party = Party::new(&stack, json!({}), 1);
    let spawn = |party: &mut Party, tag| {
        party.until("a spawn", |party| party.backend.spawn_tagged(&party.world, tag).unwrap() == 200)
    };
    let until_seen = |party: &mut Party, expected: &[u64]| {
        party.until("the player to see them", |party| {
            let world = party.guests[0].world();
            let mut tags: Vec<_> = world
                .poses()
                .filter_map(|(id, _)| Some(world.object(id)?.body.tag))
                .filter(|tag| *tag > 0)
                .collect();
            tags.sort_unstable();
            tags.dedup();
            tags == expected
        })
    };
    spawn(&mut party, 1);
    stack.server("nats").freeze().unwrap();
    replace_folder(&store, &backup).unwrap();
    stack.server("nats").thaw().unwrap();
    spawn(&mut party, 2);
    until_seen(&mut party, &[1, 2]);
    stack.server("nats").kill();
    replace_folder(&backup, &store).unwrap();
    stack.server("nats").restart().unwrap();
    spawn(&mut party, 3);
    until_seen(&mut party, &[1, 3]);
    party.until_answered(0, [1.0, 0.0]);
    let joins = party.guests[0].events.iter().filter(|event| matches!(event, WorldEvent::Joined { .. }));
    assert_eq!(joins.count(), 2);
    party
        .until("the metric", |_| stack.metric("gateway", "fogline_gateway_world_rewinds_total") == Some(1.0));
}

#[test]
fn events_after_one_that_has_not_happened_are_a_conflict() {
    let stack = dev(&["--enable-worlds"]);
    let party = Party::new(&stack, json!({}), 1);
    let status = |after| {
        party
            .backend
            .call("GET", &format!("/worlds/{}/events?after={after}", party.world), &Value::Null)
            .unwrap()
            .0
    };
    assert_eq!([0, 1, 500].map(status), [200, 200, 409]);
}

#[tokio::test]
async fn a_world_that_the_store_has_lost_is_reported_and_one_that_was_deleted_is_not() {
    let Some(mut stack) = or_skip(Stack::worlds(program())) else { return };
    stack.add("second", "gateway", &["--enable-worlds"]).unwrap();
    let backend = Backend::new(&stack.url(), KEY);
    let [deleted, lost] = [(); 2].map(|()| backend.create_world(&json!({})).unwrap());
    let used = r#"fogline_gateway_world_store_bytes{amount="used"}"#;
    let logs = Bus::nats(&stack.server("nats").url("nats")).await.unwrap().logs(&"hub".parse().unwrap());
    // The second gateway has listed both worlds once it knows of every byte that they take.
    loop {
        let stored = logs.list().await.map(|logs| logs.iter().map(|(_, bytes)| *bytes as f64).sum::<f64>());
        if stored.is_ok_and(|stored| stack.metric("second", used) > Some(0.75 * stored)) {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    assert_eq!(backend.call("DELETE", &format!("/worlds/{deleted}"), &Value::Null).unwrap().0, 204);
    logs.delete(&lost.parse().unwrap()).await.unwrap();
    let count = || stack.metric("second", "fogline_gateway_world_rewinds_total").filter(|count| *count > 0.0);
    assert_eq!(wait_for("the metric", count).unwrap(), 1.0);
    let log = stack.server("second").log();
    let named: Vec<_> = log.lines().filter(|line| line.contains("has gone from the store")).collect();
    assert!(named.len() == 1 && named[0].contains(&lost), "{log}");
}

#[tokio::test]
async fn a_damaged_log_shows_as_such_and_stops_only_its_own_world() {
    let Some(mut stack) = or_skip(Stack::worlds(program())) else { return };
    let backend = Backend::new(&stack.url(), KEY);
    let [damaged, sound] = [(); 2].map(|()| backend.create_world(&json!({})).unwrap());
    let logs = Bus::nats(&stack.server("nats").url("nats")).await.unwrap().logs(&"hub".parse().unwrap());
    while logs.append(&damaged.parse().unwrap(), vec![0xff; 3].into()).await.is_err() {
        tokio::task::yield_now().await;
    }
    wait_for("the metric", || stack.metric("gateway", STOPPED).filter(|count| *count == 1.0)).unwrap();
    let (_, listing) = backend.call("GET", "/worlds", &Value::Null).unwrap();
    let listed =
        listing["worlds"].as_array().unwrap().iter().find(|world| world["world"] == damaged).unwrap();
    assert!(listed["state"] == "unreadable" && listed["reason"].is_string(), "{listed}");
    assert_eq!([&damaged, &sound].map(|world| backend.spawn_tagged(world, 1).unwrap()), [503, 200]);
}

#[test]
fn a_game_cannot_fill_the_store() {
    let Some(stack) = or_skip(Stack::worlds_in(program(), None, 16 << 20)) else { return };
    let capacity = r#"fogline_gateway_world_store_bytes{amount="capacity"}"#;
    let measured =
        wait_for("the store's size", || stack.metric("gateway", capacity).filter(|bytes| *bytes > 0.0))
            .unwrap();
    assert!((0.97..=1.0).contains(&(measured / f64::from(16 << 20))), "{measured}");
    let [greedy, modest] = [KEY, OTHER_KEY].map(|key| Backend::new(&stack.url(), key));
    let level = terrain_obj(200, 1);
    let mut answers = (0..30).map(|_| {
        greedy
            .upload("PUT", &format!("/worlds/{}/level", greedy.create_world(&json!({})).unwrap()), &level)
            .unwrap()
    });
    let (status, problem) = answers.find(|(status, _)| *status != 204).unwrap();
    assert!(status == 429 && problem["detail"].as_str().unwrap().contains("of the store"), "{problem}");
    let world = modest.create_world(&json!({})).unwrap();
    assert_eq!(modest.upload("PUT", &format!("/worlds/{world}/level"), &level).unwrap().0, 204);
}

#[test]
fn a_world_whose_steps_would_stick_is_quarantined_and_not_spread() {
    let Some(stack) = or_skip(Stack::worlds(program())) else { return };
    let mut party = Party::new(&stack, json!({}), 0);
    party.until_parts(1);
    let heap = json!({ "commands": vec![json!({ "spawn": { "body": { "shape": { "box": [1, 1, 1] }, "position": [0, 5, 0] } } }); 1_000] });
    assert_eq!(
        party.backend.call("POST", &format!("/worlds/{}/commands", party.world), &heap).unwrap().0,
        200
    );
    party.until("the quarantine", |party| party.get("")["state"] == "stopped");
    assert!(party.get("")["reason"].as_str().unwrap().contains("too many bodies overlap"));
    party.until("the metrics", |_| {
        stack.metric("gateway", STOPPED) == Some(1.0)
            && ["a", "b"].iter().all(|name| stack.metric(name, "fogline_world_parts") == Some(0.0))
    });
}
