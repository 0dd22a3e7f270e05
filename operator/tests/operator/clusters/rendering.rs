//! A pool of render workers.

use fogline_testkit::servers::{Server, free_address, installed};

use super::{
    games::Games,
    rig::{Rig, so, until},
};
use crate::{repository, tool};

pub fn a_browser_wakes_a_proxy_and_is_shown_a_game(rig: &Rig) {
    rig.follow_manual("Thin clients", "--set-json pools.render.cpuBudget=0.25");
    let mut games = Games::run(rig, 1, &["play", "--objects=30", "--placement=local", "--watchable"]);
    let link = until("the game has printed its link", || games.printed("In 3D: ").ok_or_else(String::new));
    let (enter, chromium) = (rig.enter("hub"), installed("chromium").unwrap());
    let script = repository("crates/cli/tests/view/figures.js");
    let own = ["node", script.to_str().unwrap(), chromium.to_str().unwrap(), &link];
    let arguments: Vec<_> = enter.iter().map(String::as_str).chain(own).collect();
    let mut browser = Server::spawn(&tool("env").unwrap(), &arguments, free_address().unwrap()).unwrap();
    // The boxes, the ball, the ground and the walls.
    until("a browser draws the pile", || so(browser.log().contains(" 36 drawn in "), browser.log()));
    assert!(rig.on("hub", "k get pods --output 'jsonpath={..args}'").contains("render-worker"));
    browser.terminate().unwrap();
    until("the browser has closed", || so(browser.exit().is_some(), ()));
    games.keep(0);
}
