//! What has been ended, deleted or revoked stops.

use fogline_platform::Signer;
use fogline_sdk::{Access, Pin};
use fogline_testkit::{
    client::{Backend, Dialler, TransportKind},
    servers::{or_skip, wait_for},
    stack::{KEY, OTHER_KEY, Stack},
};
use serde_json::Value;

use crate::{dev, http::call, player::Player, program, services};

fn until_no_lease(stack: &Stack, worker: &str) {
    wait_for("the lease to end", || {
        stack.metric(worker, "fogline_physics_worker_leases").filter(|leases| *leases == 0.0)
    })
    .unwrap();
}

#[test]
fn an_ended_session_is_closed_at_every_gateway_and_stays_ended() {
    let Some(mut stack) = services() else { return };
    stack.add("second", "gateway", &[]).unwrap();
    let [first, second] =
        ["gateway", "second"].map(|name| Backend::new(&stack.server(name).url("http"), KEY));
    let credentials = second.session().unwrap();
    let path = format!("/sessions/{}", credentials.session);
    let mut player = Player::offloaded(Access::token(credentials.clone()));
    let stranger = Backend::new(&stack.url(), OTHER_KEY);
    assert_eq!(stranger.call("DELETE", &path, &Value::Null).unwrap().0, 404);
    assert_eq!([(); 2].map(|()| first.call("DELETE", &path, &Value::Null).unwrap().0), [204, 204]);
    player.until_told("the session has been ended");
    until_no_lease(&stack, "physics-worker");
    assert_eq!(second.call("POST", &format!("{path}/token"), &Value::Null).unwrap().0, 410);

    // Only Redis knows of it now.
    ["gateway", "second", "decision"].into_iter().for_each(|name| stack.server(name).kill());
    ["decision", "gateway"].into_iter().for_each(|name| stack.server(name).restart().unwrap());
    let reports = format!("{}/v1{path}/reports", stack.url());
    wait_for("a new gateway to refuse it", || {
        (call("POST", &reports, Some(&credentials.token), r#"{"fps": 60}"#).0 == 401).then_some(())
    })
    .unwrap();
    Player::offloaded(stack.access());
}

#[test]
fn a_removed_signing_key_ends_its_connections() {
    let Some(stack) = services() else { return };
    let mut player = Player::offloaded(Access::token(Backend::new(&stack.url(), KEY).session().unwrap()));
    std::fs::write(stack.signing_key(), Signer::generate_pem()).unwrap();
    player.until_told("was not signed by this installation");
    until_no_lease(&stack, "physics-worker");
}

#[test]
fn a_deleted_games_sessions_leases_and_worlds_stop_and_its_worlds_come_back_with_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let set = |games: &str| std::fs::write(file.path(), games).unwrap();
    set(r#"{"racer": {"api": ["r"]}}"#);
    let stack = dev(&["--enable-worlds", &format!("--games={}", file.path().display())]);
    let backend = Backend::new(&stack.url(), "r");
    let credentials = backend.session().unwrap();
    let world = backend.create_world(&serde_json::json!({})).unwrap();
    let mut player = Player::offloaded(Access::token(credentials.clone()));
    let parts = |count| {
        wait_for("parts", || stack.metric("dev", "fogline_world_parts").filter(|parts| *parts == count))
    };
    player.meanwhile(|| parts(1.0)).unwrap();
    set("{}");
    player.until_told("the session's game has been deleted");
    until_no_lease(&stack, "dev");
    parts(0.0).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let joined = runtime
        .block_on(async { Dialler::new(&credentials)?.join(TransportKind::Quic, &credentials.token).await });
    assert!(joined.unwrap_err().to_string().contains("has been deleted"));
    set(r#"{"racer": {"api": ["r"]}}"#);
    parts(1.0).unwrap();
    assert_eq!(backend.spawn_tagged(&world, 1).unwrap(), 200);
}

#[test]
fn a_revoked_edge_loses_its_groups() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), "[]").unwrap();
    let flag = format!("--revoked-sites={}", file.path().display());
    let Some(mut stack) = or_skip(Stack::services_with(program(), &[&flag], &[])) else { return };
    stack.server("physics-worker").kill();
    stack.add("edge", "gateway", &["--site=east", "--tier=edge"]).unwrap();
    stack.add("edge-worker", "physics-worker", &["--site=east"]).unwrap();
    let mut player = Player::new(stack.access(), Pin::Remote);
    player.until_told("now runs on an edge worker at east");
    std::fs::write(file.path(), r#"["east"]"#).unwrap();
    player.until_told("revoked");
    player.until_local();
    player.play(2.0);
    assert!(!player.is_remote());
}
