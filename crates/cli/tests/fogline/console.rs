//! The console, in Chromium, and the routes behind it.

use std::{
    io,
    path::{Path, PathBuf},
};

use fogline_sdk::{Access, Body, Config, GroupConfig, Hints, Pin, Shape};
use fogline_testkit::{
    servers::{Server, free_address, installed, or_skip},
    stack::{KEY, OTHER_KEY},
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
