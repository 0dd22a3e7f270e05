use fogline_components::{Graph, Side};
use fogline_lease::{LeaseEndCause, Notice};
use fogline_replication::Conditions;

use crate::{
    guests::mixer,
    rig::{MS, Rig, link},
};

/// Any reads and writes among a few names, some of which are carried from pass to pass. The last component reads what the others leave.
fn random_graph(random: &mut fastrand::Rng) -> Graph {
    let mut graph = Graph::new()
        .input("in")
        .value("a", [1])
        .value("b", [])
        .value("c", [3; 2_000])
        .latency_limit(500 * MS);
    for index in 0..random.usize(1..5) {
        let (mut reads, mut writes) = (["in", "a", "b", "c"], ["a", "b", "c"]);
        random.shuffle(&mut reads);
        random.shuffle(&mut writes);
        let part = mixer(
            &index.to_string(),
            &reads[..random.usize(..4)],
            &writes[..random.usize(1..3)],
            random.bool(),
        );
        graph = graph.then(match random.u8(..8) {
            0 => part.on(Side::Device),
            1 => part.on(Side::Worker),
            _ => part,
        });
    }
    graph
        .then(mixer("4", &["a", "b", "c"], &["sum"], false))
        .then(mixer("5", &["sum", "in"], &["out"], random.bool()))
        .output("out")
}

#[test]
fn outputs_are_those_of_a_game_alone_whatever_moves_and_fails() {
    let (first, mut totals) = (std::env::var("FOGLINE_SEED").map_or(0, |seed| seed.parse().unwrap()), [0; 3]);
    for seed in first..first + 40 {
        let mut random = fastrand::Rng::with_seed(seed);
        println!("seed {seed}");
        let mut rig = Rig::new(random_graph(&mut random));
        let (loss, jitter) = (0.1 * random.f64(), MS * random.u32(..10));
        let conditions =
            Conditions { loss, jitter, duplication: 0.02, reordering: 0.02, ..link(random.u32(..80), 2e3) };
        for _ in 0..60 {
            match random.u8(..16) {
                0..=2 => rig.offer_worker(conditions),
                3 => rig.owner.take_back(),
                4 => rig.workers.iter_mut().for_each(|worker| worker.is_dead |= random.bool()),
                _ => {}
            }
            let side = [None, Some(Side::Device), Some(Side::Worker), Some(Side::Worker)][random.usize(..4)];
            _ = rig.owner.place(&random.u8(..6).to_string(), side);
            rig.play(MS * random.u32(1..200));
            totals[0] += usize::from(!rig.remote().is_empty());
        }
        for notice in &rig.notices {
            totals[1] += usize::from(matches!(notice, Notice::Committed { .. }));
            totals[2] += usize::from(matches!(notice, Notice::FellBack { .. }));
            let is_ended = matches!(
                notice,
                Notice::FellBack { cause: LeaseEndCause::Ended(_), .. }
                    | Notice::Aborted { cause: LeaseEndCause::Ended(_), .. }
            );
            assert!(!is_ended, "{notice:?}");
        }
        rig.assert_as_if_alone("out");
    }
    assert!(totals[0] > 500 && totals[1] > 100 && totals[2] > 20, "{totals:?}");
}

fn offloaded_counter() -> Rig {
    let graph = Graph::new().input("in").then(mixer("count", &["in"], &["n"], true).on(Side::Worker));
    let mut rig = Rig::new(graph.then(mixer("draw", &["n"], &["out"], false).on(Side::Worker)).output("out"));
    rig.offer_worker(link(40, 1e3));
    rig.play(5_000 * MS);
    assert_eq!(rig.remote(), ["count", "draw"]);
    rig
}

#[test]
fn a_dead_workers_state_is_made_again_from_the_last_checkpoint_within_a_second() {
    let mut rig = offloaded_counter();
    rig.workers[0].is_dead = true;
    rig.play(1_000 * MS);
    assert!(
        matches!(rig.notices[1], Notice::FellBack { cause: LeaseEndCause::Silence, .. }),
        "{:?}",
        rig.notices
    );
    assert!(rig.remote().is_empty() && rig.latencies.last() < Some(&(10 * MS)));
    assert!(rig.latencies.iter().all(|latency| *latency < 800 * MS));
    rig.assert_as_if_alone("out");
}

#[test]
fn a_paused_group_still_moves_between_workers_and_comes_back() {
    let mut rig = offloaded_counter();
    let pause = |rig: &mut Rig| (0..500).for_each(|_| rig.frame(false));
    rig.offer_worker(link(40, 1e3));
    pause(&mut rig);
    assert_eq!((rig.workers.len(), rig.owner.status().epoch), (1, rig.workers[0].epoch));
    rig.owner.take_back();
    pause(&mut rig);
    assert!(rig.workers.is_empty() && rig.owner.status().candidate.is_none());
    assert!(
        rig.notices.iter().all(|notice| matches!(notice, Notice::Committed { .. } | Notice::Finished(_)))
    );
    rig.play(100 * MS);
    rig.assert_as_if_alone("out");
}

#[test]
fn only_what_is_read_on_the_other_side_and_has_changed_crosses() {
    let graph = Graph::new().input("in").value("table", vec![7; 25_000]).value("unread", vec![9; 500_000]);
    let graph = graph.then(mixer("make", &["in", "table"], &["small", "bulk"], false).on(Side::Worker));
    let mut rig =
        Rig::new(graph.then(mixer("use", &["bulk"], &["out"], false).on(Side::Worker)).output("out"));
    rig.offer_worker(link(20, 1e4));
    rig.play(1_000 * MS);
    assert!((25_000..100_000).contains(&std::mem::take(&mut rig.bytes)));
    let passes = rig.play(1_000 * MS);
    assert!(passes > 100.0 && (rig.bytes as f32) < 150.0 * passes, "{} bytes in {passes} passes", rig.bytes);
    rig.assert_as_if_alone("out");
}
