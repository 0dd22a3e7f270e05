//! A quota holds all the time, and not only when a grant is made.

use fogline_protocol::control::{Ask, open::Permission, to_game, to_gateway};
use fogline_sdk::{Config, GroupConfig, Pin};
use fogline_testkit::{
    client::{Backend, TransportKind, group},
    servers::{or_skip, wait_for},
    stack::{KEY, Stack},
};
use serde_json::{Value, json};

use crate::{
    dev,
    player::{Player, add_load},
    program,
    wire::{assert_denied, greeted, lease, open},
};

struct Profiles(tempfile::NamedTempFile);

impl Profiles {
    fn new(quota: Value) -> Self {
        let profiles = Self(tempfile::NamedTempFile::new().unwrap());
        profiles.set(quota);
        profiles
    }

    fn set(&self, quota: Value) {
        std::fs::write(self.0.path(), json!({ "default": { "quota": quota } }).to_string()).unwrap();
    }

    fn flag(&self) -> String {
        format!("--profiles={}", self.0.path().display())
    }
}

#[test]
fn a_group_that_grows_past_its_games_quota_is_sent_back() {
    let profiles = Profiles::new(json!({ "cores": 0.02 }));
    let stack = dev(&[&profiles.flag()]);
    let mut player = Player::offloaded(stack.access());
    add_load(player.physics());
    player.until_told("the game is over its quota");
    assert_eq!(
        player
            .meanwhile(|| wait_for("the count", || stack
                .metric("dev", "fogline_physics_worker_evicted_leases_total")
                .filter(|count| *count > 0.0)))
            .unwrap(),
        1.0
    );
}

#[test]
fn a_quota_that_is_lowered_sends_back_the_newest_groups() {
    let profiles = Profiles::new(json!({ "groups": 2 }));
    let stack = dev(&[&profiles.flag()]);
    let mut older = Player::offloaded(stack.access());
    let mut newer = Player::with(Config::new(stack.access()), GroupConfig::new("test").pin(Pin::Remote));
    older.meanwhile(|| {
        newer.until_remote();
        profiles.set(json!({ "groups": 1 }));
        newer.until_told("the game is over its quota");
    });
    assert!(older.is_remote());
}

#[tokio::test]
async fn neither_a_saved_grant_nor_a_replacement_gets_past_a_quota() {
    let profiles = Profiles::new(json!({ "groups": 1 }));
    let Some(mut stack) = or_skip(Stack::services_with(program(), &[&profiles.flag()], &[])) else { return };
    stack.add("second", "physics-worker", &[]).unwrap();
    stack.wait_for_workers(3).unwrap();
    let bus = fogline_platform::Bus::nats(&stack.server("nats").url("nats")).await.unwrap();
    let mut directives = bus.subscribe(&fogline_protocol::subjects::directives("hub"), 4).await.unwrap();
    for _ in 0..2 {
        directives.next_bytes().await;
    }
    let mut client = greeted(&stack, TransportKind::Quic).await;
    let ask = to_gateway::Body::Ask(Ask { group: group("a"), ..Ask::default() });
    let Ok(to_game::Body::Decision(saved)) = client.ask(ask).await else { panic!("no decision") };
    let ticket = lease(&mut client, 1).await;
    assert_denied(client.ask(open(2, "a", Permission::Grant(saved.grant))).await, "its quota of groups");
    assert_denied(client.ask(open(3, "b", Permission::Replaces(ticket))).await, "quota");
}

#[tokio::test]
async fn a_lease_has_one_successor_at_a_time_and_only_of_its_own_group() {
    let Some(mut stack) = crate::services() else { return };
    stack.add("second", "physics-worker", &[]).unwrap();
    stack.wait_for_workers(3).unwrap();
    let mut client = greeted(&stack, TransportKind::Quic).await;
    let replaces = Permission::Replaces(lease(&mut client, 1).await);
    assert_denied(client.ask(open(2, "b", replaces.clone())).await, "the same group");
    let mut opened = 0;
    for id in 3.. {
        opened += usize::from(matches!(
            client.ask(open(id, "a", replaces.clone())).await,
            Ok(to_game::Body::Opened(_))
        ));
        if opened == 3 {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    let leases = || {
        ["physics-worker", "second"]
            .iter()
            .map(|name| stack.metric(name, "fogline_physics_worker_leases"))
            .sum::<Option<f64>>()
    };
    assert_eq!(wait_for("the displaced to go", || leases().filter(|leases| *leases <= 2.0)).unwrap(), 2.0);
}

#[test]
fn a_world_counts_against_the_quota() {
    let profiles = Profiles::new(json!({ "groups": 2 }));
    let stack = dev(&["--enable-worlds", &profiles.flag()]);
    let backend = Backend::new(&stack.url(), KEY);
    let worlds = [(); 2].map(|()| backend.create_world(&json!({})).unwrap());
    let states = || {
        worlds
            .each_ref()
            .map(|world| backend.call("GET", &format!("/worlds/{world}"), &Value::Null).unwrap().1)
    };
    wait_for("both to run", || states().iter().all(|world| world["state"] == "running").then_some(()))
        .unwrap();
    profiles.set(json!({ "groups": 1 }));
    let stopped =
        wait_for("one to stop", || states().into_iter().find(|world| world["state"] == "stopped")).unwrap();
    assert_eq!(stopped["reason"], "the game has used its quota of groups, which is 1");
    assert_eq!(backend.call("POST", "/worlds", &json!({})).unwrap().0, 429);
    profiles.set(json!({ "groups": 2 }));
    wait_for("both to run again", || states().iter().all(|world| world["state"] == "running").then_some(()))
        .unwrap();
}
