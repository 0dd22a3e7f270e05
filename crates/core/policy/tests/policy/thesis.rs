//! Each of the thesis's thresholds, from both sides.

use fogline_policy::{FpsGoal, placement::SiteCapacity, shedding::is_slow};
use fogline_protocol::control::{
    Ask, DeviceKind,
    Strategy::{self, CloudFirst},
    Tier::{Cloud, Edge, Peer},
};

use crate::situation::{Situation, group, using};

fn cloud_and_node() -> Situation {
    Situation::new(CloudFirst, &[("cloud", Cloud, 80.0), ("node", Peer, 10.0)])
}

fn node() -> Situation {
    Situation::new(CloudFirst, &[("node", Peer, 10.0)])
}

#[test]
fn a_link_is_good_under_100_ms_and_under_2_percent() {
    for (situation, expected) in [(cloud_and_node(), ["cloud", "node"]), (node(), ["node", "adapt"])] {
        assert_eq!([99.9, 100.0].map(|ms| situation.with(|it| it.report.links[0].rtt_ms = ms)), expected);
        assert_eq!(
            [1.99, 2.0].map(|percent| situation.with(|it| it.report.links[0].loss_percent = percent)),
            expected
        );
    }
}

#[test]
fn the_cloud_comes_first_while_it_has_a_slot() {
    let with =
        |used| cloud_and_node().with(|it| it.sites[0].capacity = SiteCapacity::Slots { total: 10, used });
    assert_eq!([with(9), with(10)], ["cloud", "node"]);
}

#[test]
fn a_node_must_be_above_45_fps_and_no_mobile() {
    assert_eq!(
        [45.1, 45.0].map(|fps| node().with(|it| it.sites[0].peer_status.fps = Some(fps))),
        ["node", "adapt"]
    );
    let of_kind = |kind| node().with(|it| it.sites[0].peer_status.device.as_mut().unwrap().set_kind(kind));
    assert_eq!([DeviceKind::Laptop, DeviceKind::Mobile].map(of_kind), ["node", "adapt"]);
}

#[test]
fn a_node_must_use_under_40_percent_of_what_is_needed_and_of_nothing_else() {
    let with = |kind, cpu, gpu| {
        node().with(|it| {
            (it.report.groups, it.sites[0].peer_status.device) = (vec![group("a", kind, 9)], using(cpu, gpu))
        })
    };
    assert_eq!([with("physics", 39.9, 99.0), with("physics", 40.0, 0.0)], ["node", "adapt"]);
    assert_eq!([with("graphics", 99.0, 39.9), with("graphics", 0.0, 40.0)], ["node", "adapt"]);
}

#[test]
fn a_client_needs_what_it_uses_over_70_percent_of() {
    let with = |client, helper| {
        node().with(|it| {
            (it.report.groups, it.report.device, it.sites[0].peer_status.device) =
                (Vec::new(), client, helper)
        })
    };
    assert_eq!([70.0, 70.1].map(|cpu| with(using(cpu, 90.0), using(50.0, 10.0))), ["node", "adapt"]);
    assert_eq!([70.0, 70.1].map(|gpu| with(using(90.0, gpu), using(10.0, 50.0))), ["node", "adapt"]);
}

#[test]
fn of_the_nodes_that_will_do_the_best_link_wins() {
    let nodes = Situation::new(CloudFirst, &[("a", Peer, 30.0), ("b", Edge, 30.0)]);
    assert_eq!([29.9, 30.1].map(|ms| nodes.with(|it| it.report.links[0].rtt_ms = ms)), ["a", "b"]);
    assert_eq!(nodes.with(|it| it.report.links[0].loss_percent = 0.1), "b");
}

#[test]
fn a_high_frame_rate_over_a_bad_link_is_a_false_positive() {
    let helped = cloud_and_node().helped();
    assert_eq!([99.9, 100.0].map(|ms| helped.with(|it| it.report.links[0].rtt_ms = ms)), ["none", "node"]);
    assert_eq!(
        [1.99, 2.0].map(|percent| helped.with(|it| it.report.links[0].loss_percent = percent)),
        ["none", "node"]
    );
    let mut alone = node().helped();
    alone.report.links[0].rtt_ms = 300.0;
    let decision = alone.decision(Ask::default());
    assert!(
        decision.is_false_positive && decision.site.is_none() && decision.reason.contains("300 ms"),
        "{decision:?}"
    );
}

#[test]
fn only_a_slow_client_is_helped_and_not_while_it_helps_another() {
    assert_eq!([53.9, 54.0].map(|fps| node().with(|it| it.report.fps = fps)), ["node", "none"]);
    assert_eq!(
        [69.9, 70.0].map(|fps| node().with(|it| (it.report.fps, it.report.min_fps) = (fps, Some(70.0)))),
        ["node", "none"]
    );
    assert_eq!(node().with(|it| it.report.is_helping = true), "none");
}

#[test]
fn adapting_starts_under_30_fps() {
    let frames = |fps: f32| {
        let (mut frames, elapsed) =
            (fogline_policy::Frames::default(), std::time::Duration::from_secs_f32(1.0 / fps));
        (0..200).for_each(|_| frames.push(fogline_policy::FrameSample { elapsed, ..Default::default() }));
        frames
    };
    let at = |strategy| [29.9, 30.1].map(|fps| is_slow(strategy, FpsGoal::new(60.0, None), &frames(fps)));
    assert_eq!([at(CloudFirst), at(Strategy::Qoe)], [[true, false], [true, true]]);
}
