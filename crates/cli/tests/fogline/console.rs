//! The console, in Chromium, and the routes behind it.

use std::{
    io,
    path::{Path, PathBuf},
};

use fogline_protocol::{
    bus::{Caller, Telemetry, TelemetryBatch},
    control::{Group, Report},
    subjects,
};
use fogline_sdk::{Access, Body, Config, GroupConfig, Hints, Pin, Shape};
use fogline_testkit::{
    servers::{Server, free_address, installed, or_skip, run, wait_for},
    stack::{KEY, OTHER_KEY, Stack},
};
use serde_json::json;

use crate::{dev, http::call, player::Player, repository, worlds::party::Party};

const MARKUP: &str = r#"<img src=x onerror="document.title='run'"> & <b>bold</b>"#;

pub fn chromium() -> Option<PathBuf> {
    let playwright = repository("node_modules/playwright-core").canonicalize();
    let playwright =
        playwright.map_err(|error| io::Error::new(error.kind(), "playwright-core is not installed"));
    or_skip(playwright.and(installed("chromium")))
}

#[test]
fn in_chromium_the_console_shows_a_worlds_zones_and_players() {
    let Some(chromium) = chromium() else { return };
    let stack = dev(&["--enable-worlds"]);
    let growth = json!({ "max_zones": 2, "players_per_part": 1, "settle_ms": 100 });
    let mut party = Party::new(
        &stack,
        json!({ "name": MARKUP, "growth": growth, "spawn_points": [[-10, 0, 0], [10, 0, 0]] }),
        2,
    );
    party.until_parts(2);
    let script = repository("crates/cli/tests/console-world.js");
    let arguments = [&script.to_string_lossy(), &*chromium.to_string_lossy(), &stack.url(), KEY, MARKUP];
    let mut browser = Server::spawn(Path::new("node"), &arguments, free_address().unwrap()).unwrap();
    party.until("the browser to finish", |_| browser.exit().is_some());
    assert!(browser.exit().unwrap().success(), "{}", browser.log());
}

#[test]
fn in_chromium_the_console_shows_a_live_hand_over_and_markup_stays_text() {
    let Some(chromium) = chromium() else { return };
    let stack = dev(&[]);
    let mut player = Player::with(Config::new(stack.access()), GroupConfig::new(MARKUP).pin(Pin::Local));
    let script = repository("crates/cli/tests/console.js");
    let arguments =
        [&script.to_string_lossy(), &*chromium.to_string_lossy(), &stack.url(), KEY, OTHER_KEY, MARKUP];
    let mut browser = Server::spawn(Path::new("node"), &arguments, free_address().unwrap()).unwrap();
    player.until("the page to show the group", |_| {
        browser.log().contains("move it") || browser.exit().is_some()
    });
    player.session.pin(player.group, Pin::Remote).unwrap();
    player.until("the browser to finish", |_| browser.exit().is_some());
    assert!(browser.exit().unwrap().success(), "{}", browser.log());
}

#[test]
fn a_big_group_is_sampled_and_a_game_can_refuse_to_be_watched() {
    let stack = dev(&[]);
    let look = |config: fn(Access) -> Config, group: &str| {
        let mut player = Player::with(config(stack.access()), GroupConfig::new("test").pin(Pin::Local));
        (0..2_500).for_each(|at| {
            _ = player
                .physics()
                .spawn(Body::fixed(Shape::cube(1.0)).at([-9e4, at as f32 * 9.0, 9e4]))
                .unwrap()
        });
        player.until_told("connected");
        let url = format!(
            "{}/v1/sessions/{}/objects?group={group}",
            stack.url(),
            player.session.connection().unwrap().session
        );
        player.meanwhile(|| call("GET", &url, Some(KEY), "").1)
    };
    let seen = look(Config::new, "test");
    let positions = seen["positions"].as_array().unwrap();
    assert!(
        seen["objects"] == 2_502 && seen["placement"] == "local" && positions.len() == 1_251,
        "{}",
        seen["objects"]
    );
    assert_eq!((&positions[1_250][0], &positions[1_250][2]), (&(-9e4).into(), &9e4.into()));
    assert_eq!(look(Config::new, "other")["detail"], "the game has no such group");
    assert_eq!(
        look(|access| Config::new(access).live_view(false), "test")["detail"],
        "the game has turned the live view off"
    );
    assert_eq!(
        look(|access| Config::new(access).hints(Hints::default().is_metered(true)), "test")["detail"],
        "the game is on a metered link"
    );
}

/// Runs a script of `tests/console-faults`, and does each thing that it asks for on a line of its own.
fn with_browser(
    script: &str,
    stack: &mut Stack,
    mut act: impl FnMut(&mut Stack, &str),
    mut frame: impl FnMut(),
) {
    let Some(chromium) = chromium() else { return };
    let script = repository(&format!("crates/cli/tests/console-faults/{script}.js"));
    let arguments = [&script.to_string_lossy(), &*chromium.to_string_lossy(), &stack.url(), KEY, OTHER_KEY];
    let mut browser = Server::spawn(Path::new("node"), &arguments, free_address().unwrap()).unwrap();
    let mut done = 0;
    while browser.exit().is_none() {
        for wish in browser.log().lines().filter_map(|line| line.strip_prefix("please ")).skip(done) {
            act(stack, wish);
            done += 1;
        }
        frame();
    }
    assert!(browser.exit().unwrap().success(), "{}", browser.log());
}

fn rest() {
    std::thread::sleep(std::time::Duration::from_millis(50));
}

#[test]
fn in_chromium_the_console_says_what_it_cannot_read_and_how_old_the_rest_is() {
    let Some(mut stack) = crate::services() else { return };
    let mut player = Player::offloaded(stack.access());
    let act = |stack: &mut Stack, wish: &str| match wish.split_once(' ').unwrap() {
        ("kill", name) => stack.server(name).kill(),
        (_, name) => stack.server(name).restart().unwrap(),
    };
    with_browser("outages", &mut stack, act, || player.frame());
}

#[test]
fn in_chromium_the_list_is_slowest_first_and_nothing_that_has_gone_stays_on_screen() {
    with_browser("lists", &mut dev(&["--enable-worlds"]), |_, _| {}, rest);
}

#[test]
fn in_chromium_a_3d_link_works_in_a_new_tab_and_a_thin_client_gives_up_on_a_game_that_has_ended() {
    let keys = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(keys.path(), r#"{"default": {"read-only": ["reader"]}}"#).unwrap();
    let mut stack =
        Stack::render(crate::program(), &[&format!("--games={}", keys.path().display())]).unwrap();
    let url = stack.url();
    stack
        .spawn(
            "game",
            &["play", "--gateway", &url, "--api-key", KEY, "--objects=5", "--placement=local", "--watchable"],
        )
        .unwrap();
    with_browser("thin-client", &mut stack, |stack, _| stack.server("game").terminate().unwrap(), rest);
}

#[test]
fn a_session_that_ended_an_hour_ago_still_has_its_last_report_and_its_history() {
    let Some(mut stack) = crate::services() else { return };
    let session = crate::http::credentials(&stack.url(), "{}").session;
    let nats = stack.server("nats").url("nats");
    let group = Group {
        name: "rubble".into(),
        kind: "physics".into(),
        objects: 900,
        tick_hz: 60,
        allowance: Some(400),
        reason: "no site has room".into(),
        ..Group::default()
    };
    let report = Report { fps: 20.0, target_fps: 60.0, groups: vec![group], ..Report::default() };
    // An hour of slow play, which ended an hour ago.
    let began = fogline_platform::unix_ms() - 7_200_000;
    let telemetry = |second: u64| Telemetry {
        caller: Some(Caller { game: "default".into(), session: session.clone() }),
        report: Some(report.clone()),
        unix_ms: began + second * 1_000,
        transport: "quic".into(),
    };
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let bus = fogline_platform::Bus::nats(&nats).await.unwrap();
        while !bus.is_connected() {
            tokio::task::yield_now().await;
        }
        bus.publish(subjects::TELEMETRY, &TelemetryBatch { all: (0..3_600).map(telemetry).collect() });
        bus.flush().await;
    });
    let read =
        |path: &str| call("GET", &format!("{}/v1/sessions/{session}{path}", stack.url()), Some(KEY), "").1;
    let is_whole =
        || read("/history")["moments"][0]["unix_ms"].as_u64().filter(|first| *first < began + 10_000);
    wait_for("the history", is_whole).unwrap();
    let status =
        wait_for("the report", || Some(read("")).filter(|status| status["last_report"].is_object())).unwrap();
    assert!(status["report"].is_null());
    let script = repository("crates/cli/tests/console-faults/ended.js");
    let Some(chromium) = chromium() else { return };
    let line = format!("{} {} {} {KEY} {session}", script.display(), chromium.display(), stack.url());
    run(Path::new("node"), Path::new("."), &line).unwrap();
}
