//! What changes under a running service: keys, certificates and profiles.

use fogline_platform::Signer;
use fogline_sdk::{Config, GroupConfig, Pin, Trust};
use fogline_testkit::servers::{wait_for, write_certificates};

use crate::{dev, http::call, player::Player, services};

#[test]
fn each_role_may_do_its_own_and_a_key_can_be_withdrawn() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), r#"{"racer": {"api": ["p"], "admin": ["a"], "read-only": ["r"]}}"#).unwrap();
    let stack = dev(&[&format!("--games={}", file.path().display())]);
    let ask = |method, path: &str, key| call(method, &(stack.url() + path), Some(key), "");
    let session = format!("/v1/sessions/{}", ask("POST", "/v1/sessions", "p").1["session"].as_str().unwrap());
    for (method, path, statuses) in [
        ("POST", "/v1/sessions", [201, 201, 403]),
        ("POST", &format!("{session}/token"), [200, 200, 403]),
        ("GET", &session, [200, 200, 200]),
        ("GET", "/v1/game", [403, 200, 200]),
        ("GET", "/v1/sessions", [403, 200, 200]),
        ("GET", &format!("{session}/objects"), [403, 400, 400]),
    ] {
        assert_eq!(["p", "a", "r"].map(|key| ask(method, path, key).0), statuses, "{method} {path}");
    }
    let _player = Player::offloaded(fogline_sdk::Access::api_key(stack.url(), "p"));
    wait_for("the group to be counted", || {
        (ask("GET", "/v1/game", "r").1["sites"][0]["groups"] == 1).then_some(())
    })
    .unwrap();
    std::fs::write(file.path(), r#"{"racer": {"api": ["q"]}}"#).unwrap();
    wait_for("the keys to change", || {
        (["p", "q"].map(|key| ask("POST", "/v1/sessions", key).0) == [401, 201]).then_some(())
    })
    .unwrap();
}

#[test]
fn a_renewed_certificate_is_presented_with_no_restart() {
    let folder = tempfile::tempdir().unwrap();
    write_certificates(folder.path()).unwrap();
    let [cert, key] = [("cert", "crt"), ("key", "key")]
        .map(|(flag, end)| format!("--tls-{flag}={}/tls.{end}", folder.path().display()));
    let stack = dev(&[&cert, &key]);
    let player = || {
        let trust = Trust::ca(&std::fs::read_to_string(folder.path().join("ca.crt")).unwrap()).unwrap();
        Player::with(Config::new(stack.access()).trust(trust), GroupConfig::new("test").pin(Pin::Remote))
    };
    let mut first = player();
    first.until_remote();
    write_certificates(folder.path()).unwrap();
    first.meanwhile(|| player().until_remote());
    assert!(first.is_remote());
}

#[test]
fn turning_the_share_down_brings_groups_home_and_turning_it_up_lets_them_out() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let set = |percent: u8| {
        std::fs::write(file.path(), format!(r#"{{"default": {{"offload_percent": {percent}}}}}"#)).unwrap()
    };
    set(100);
    let stack = dev(&[&format!("--profiles={}", file.path().display())]);
    let mut player = Player::offloaded(stack.access());
    set(0);
    player.until_told("now runs in the game: the game lets 0% of its sessions offload");
    set(100);
    player.until_remote();
}

#[test]
fn an_edge_needs_only_the_public_key_and_makes_no_sessions() {
    let Some(mut stack) = services() else { return };
    let (folder, hub_key) =
        (tempfile::tempdir().unwrap(), std::fs::read_to_string(stack.signing_key()).unwrap());
    let keys = folder.path().join("public.pem");
    std::fs::write(&keys, Signer::from_pem(&hub_key).unwrap().public_pem()).unwrap();
    stack.server("physics-worker").kill();
    stack
        .add("edge", "gateway", &["--site=east", "--tier=edge", &format!("--public-keys={}", keys.display())])
        .unwrap();
    stack.add("edge-worker", "physics-worker", &["--site=east"]).unwrap();
    Player::new(stack.access(), Pin::Remote).until_told("now runs on an edge worker at east");
    let url = stack.server("edge").url("http") + "/v1/sessions";
    assert_eq!(call("POST", &url, Some(fogline_testkit::stack::KEY), "").0, 501);
}
