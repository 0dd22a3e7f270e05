use fogline_components::{Graph, Side};

use crate::{
    guests::mixer,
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
