use std::time::Duration;

use fogline_components::{Component, Graph, Side};

use crate::{
    guests::{mixer, module},
    rig::{MS, Rig, link},
};

const FREE: [&str; 3] = ["a", "b", "c"];

/// Only the first link of the chain is small.
fn chain() -> Graph {
    (Graph::new().input("in").latency_limit(250 * MS))
        .then(mixer("a", &["in"], &["1"], true))
        .then(mixer("b", &["1"], &["x", "2"], false))
        .then(mixer("c", &["2"], &["y", "3"], false))
        .then(mixer("draw", &["3"], &["out"], false).on(Side::Device))
        .output("out")
}

fn started(graph: Graph, rtt_ms: u32, kilobytes_per_second: f64) -> Rig {
    let mut rig = Rig::new(graph);
    rig.cost = 6 * MS;
    rig.offer_worker(link(rtt_ms, kilobytes_per_second));
    rig.play(2_000 * MS);
    rig
}

#[test]
fn the_choice_is_as_fast_as_the_best_of_all_placements() {
    for (rate, expected) in [(2_000.0, &FREE[..]), (100.0, &FREE[..1])] {
        let fixed = (0..8).map(|bits| {
            let mut rig = started(chain(), 20, rate);
            for (index, name) in FREE.iter().enumerate() {
                rig.owner
                    .place(name, Some(if bits >> index & 1 == 1 { Side::Worker } else { Side::Device }))
                    .unwrap();
            }
            rig.play(1_000 * MS);
            rig.play(3_000 * MS)
        });
        let (fixed, mut rig): (Vec<_>, _) = (fixed.collect(), started(chain(), 20, rate));
        let automatic = rig.play(3_000 * MS);
        assert_eq!(rig.remote(), expected);
        assert!(fixed.iter().all(|passes| automatic >= 0.95 * passes), "{automatic} among {fixed:?}");
    }
}

#[test]
fn it_follows_the_bandwidth_down_within_three_seconds_and_up_again() {
    let mut rig = started(chain(), 20, 2_000.0);
    assert_eq!(rig.remote(), FREE);
    rig.set_link(link(20, 100.0));
    rig.play(3_000 * MS);
    assert_eq!(rig.remote(), ["a"]);
    rig.set_link(link(20, 2_000.0));
    rig.play(6_000 * MS);
    assert_eq!(rig.remote(), FREE);
    rig.assert_as_if_alone("out");
}

#[test]
fn a_faster_placement_is_passed_over_if_its_output_would_come_too_late() {
    for (rtt_ms, remote) in [(30, &FREE[..]), (120, &[])] {
        let mut rig = started(chain().latency_limit(80 * MS), rtt_ms, 2_000.0);
        rig.latencies.clear();
        rig.play(2_000 * MS);
        assert_eq!(rig.remote(), remote);
        assert!(rig.latencies.iter().all(|latency| *latency <= 80 * MS), "{:?}", rig.latencies);
    }
}

#[test]
fn a_loop_from_pass_to_pass_is_not_cut_by_the_network() {
    let graph = (Graph::new().input("in").value("state", []).latency_limit(250 * MS))
        .then(mixer("decide", &["in", "state"], &["plan"], false))
        .then(mixer("act", &["plan"], &["state"], false).on(Side::Device))
        .then(mixer("adorn", &["state"], &["out"], false))
        .output("out");
    assert_eq!(started(graph, 60, 2_000.0).remote(), ["adorn"]);
}

#[test]
fn a_cap_on_traffic_rules_out_what_would_pass_it() {
    let mut rig = started(chain(), 20, 2_000.0);
    rig.cap_kbps = Some(500);
    rig.play(1_000 * MS);
    assert_eq!(rig.remote(), ["a"]);
}

#[test]
fn what_has_left_a_busy_worker_goes_back_when_that_has_passed() {
    let mut rig = started(chain(), 20, 2_000.0);
    rig.workers[0].wait = 80 * MS;
    rig.play(8_000 * MS);
    assert!(rig.remote().is_empty(), "{:?}", rig.remote());
    rig.workers[0].wait = Duration::ZERO;
    rig.play(13_000 * MS);
    assert_eq!(rig.remote(), FREE);
    rig.assert_as_if_alone("out");
}

/// It has 1 MiB of state from its first pass on.
fn hoarder() -> Component {
    let hoard = r#"(func (export "hoard")
        (if (i32.eq (memory.size) (i32.const 1)) (then
            (drop (memory.grow (i32.const 16)))
            (memory.fill (i32.const 65536) (i32.const 1) (i32.const 1048576))))
        (call $write (i32.const 0) (i32.const 65536) (i32.const 8)))"#;
    Component::new("hoard", &module(hoard).unwrap()).reads(["in"]).writes(["kept"])
}

#[test]
fn a_state_that_would_hold_up_the_link_stays_in_the_game() {
    let graph = Graph::new().input("in").then(hoarder()).then(mixer("a", &["kept", "in"], &["out"], true));
    let mut rig = started(graph.output("out"), 20, 200.0);
    rig.play(4_000 * MS);
    assert_eq!(rig.remote(), ["a"]);
    assert!(rig.latencies.iter().all(|latency| *latency <= 200 * MS), "{:?}", rig.latencies.iter().max());
}

#[test]
fn a_state_in_the_game_does_not_make_checkpoints_rarer() {
    let graph = Graph::new().input("in").then(hoarder().on(Side::Device));
    let mut rig = started(graph.then(mixer("a", &["kept", "in"], &["out"], true)).output("out"), 20, 200.0);
    rig.play(5_000 * MS);
    rig.workers[0].is_dead = true;
    rig.play(10_000 * MS);
    assert!(rig.latencies.iter().all(|latency| *latency <= 1_500 * MS), "{:?}", rig.latencies.iter().max());
    rig.assert_as_if_alone("out");
}

#[test]
fn a_worker_that_runs_nothing_takes_any_number_of_passes_at_once() {
    let mut rig = started(chain(), 20, 2_000.0);
    FREE.iter().for_each(|name| rig.owner.place(name, Some(Side::Device)).unwrap());
    rig.cost = MS / 10;
    rig.play(1_000 * MS);
    rig.workers[0].is_dead = true;
    assert!(rig.play(200 * MS) > 500.0);
    rig.workers[0].is_dead = false;
    rig.play(1_000 * MS);
    assert_eq!((rig.workers.len(), rig.notices.len()), (1, 1), "{:?}", rig.notices);
}

#[test]
fn a_narrow_link_is_not_filled_before_it_has_been_measured() {
    let rig = started(chain(), 20, 30.0);
    assert_eq!(rig.remote(), ["a"]);
    assert!(rig.latencies.iter().all(|latency| *latency <= 400 * MS), "{:?}", rig.latencies.iter().max());
}

#[test]
fn a_device_that_seems_faster_with_less_to_do_is_believed_only_slowly() {
    let mut rig = Rig::new(chain());
    rig.slowdown = 12.0;
    rig.offer_worker(link(20, 400.0));
    rig.play(3_000 * MS);
    assert_eq!(rig.remote(), FREE);
    rig.slowdown = 1.0;
    rig.play(5_000 * MS);
    assert_eq!(rig.remote(), FREE);
    rig.play(120_000 * MS);
    assert!(rig.remote().len() < 2, "{:?}", rig.remote());
}
