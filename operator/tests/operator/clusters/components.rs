//! A pool of component workers.

use super::{games::Games, rig::Rig};

pub fn a_game_wakes_a_worker_of_its_kind(rig: &Rig) {
    rig.follow_manual("Components", "--set-json pools.component.cpuBudget=0.25");
    let mut games = Games::run(rig, 1, &["animate", "--remote=think", "--objects=4"]);
    games.until_logged("herd now runs on");
    let pods = ["hub", "edge"].map(|node| rig.on(node, "k get pods --output 'jsonpath={..args}'")).concat();
    assert!(pods.contains("component-worker"), "{pods}");
    games.assert_none_fell_back();
    games.keep(0);
}
