//! What is sent, and how true that leaves the screen.

use std::time::Duration;

use fogline_protocol::{
    Motion, Pose,
    lease::{View, view::Policy},
};
use fogline_replication::Conditions;
use glam::Vec3;

use crate::harness::{GRAVITY, Harness, Script, circling};

/// The first rests, the second glides, the third falls, and the fourth goes in circles.
fn one_of_each(index: u32, seconds: f32) -> Motion {
    let (velocity, gravity) = (Vec3::new(3.0, 0.0, -1.0), GRAVITY * f32::from(index == 2));
    let position = (velocity + gravity * seconds / 2.0) * seconds;
    match index {
        0 => Motion::at_rest(Pose::at([0.1, 0.2, 0.3])),
        1 | 2 => {
            Motion { linear_velocity: velocity + gravity * seconds, ..Motion::at_rest(Pose::at(position)) }
        }
        _ => circling(index, seconds),
    }
}

/// One whose first two seconds are over and forgotten.
fn running(objects: u32, script: Script, conditions: Conditions, view: &View) -> Harness {
    let mut harness = Harness::new(objects, script, conditions);
    harness.feed.set_view(view);
    harness.play(2);
    (harness.sent, harness.samples) = Default::default();
    harness
}

fn rtt(ms: u64) -> Conditions {
    Conditions { delay: Duration::from_millis(ms / 2), ..Conditions::default() }
}

fn most(errors: &[f32]) -> f32 {
    errors.iter().copied().fold(0.0, f32::max)
}

fn kbps(harness: &Harness, seconds: u32) -> usize {
    harness.sent.iter().map(|packet| packet.len() + 68).sum::<usize>() / 125 / seconds as usize
}

#[test]
fn each_policy_sends_what_it_says() {
    for (policy, least, greatest) in [
        (Policy::ByDistance, [0, 0, 0, 15], [0, 2, 6, 60]),
        (Policy::OnChange, [0, 120, 120, 120], [0, 120, 120, 120]),
        (Policy::Periodic, [16; 4], [16; 4]),
    ] {
        let view = View { policy: policy.into(), period_ms: 250, ..View::default() };
        let mut harness = running(4, one_of_each, rtt(40), &view);
        let errors = harness.play(4);
        let counts = [0, 1, 2, 3].map(|index| harness.samples_of(index));
        assert!((0..4).all(|at| (least[at]..=greatest[at]).contains(&counts[at])), "{policy:?}: {counts:?}");
        assert!(
            errors[0] == 0.0 && (policy == Policy::Periodic || most(&errors) < 0.045),
            "{policy:?}: {errors:?}"
        );
    }
}

#[test]
fn a_tolerance_is_kept_to_and_a_wider_one_costs_less() {
    let costs = [5, 30, 200].map(|tolerance_mm| {
        let mut harness = running(50, circling, rtt(40), &View { tolerance_mm, ..View::default() });
        let error_mm = 1e3 * most(&harness.play(3));
        assert!(error_mm < 1.5 * tolerance_mm as f32, "{error_mm} for {tolerance_mm}");
        harness.samples.len()
    });
    assert!(costs[0] > 3 * costs[1] / 2 && costs[1] > 3 * costs[2] / 2, "{costs:?}");
}

#[test]
fn what_is_near_the_focus_is_told_more_often_and_shown_more_truly() {
    let mut harness =
        running(29, circling, rtt(40), &View { focus: vec![0.0, 0.0, 0.0, 10.0], ..View::default() });
    let errors = harness.play(4);
    assert!(errors[0] < 0.045 && errors[28] > 3.0 * errors[0], "{errors:?}");
    assert!(
        harness.samples_of(0) > 2 * harness.samples_of(28),
        "{:?}",
        [0, 28].map(|index| harness.samples_of(index))
    );
}

#[test]
fn a_budget_or_a_narrow_link_costs_precision_and_starves_no_object() {
    let mut free = running(600, circling, rtt(40), &View::default());
    free.play(2);
    assert!(kbps(&free, 2) > 130, "{}", kbps(&free, 2));
    let narrow = Conditions { bits_per_second: Some(70e3), ..rtt(40) };
    for (conditions, budget_kbps) in [(rtt(40), 70), (narrow, 0)] {
        let mut harness = running(600, circling, conditions, &View { budget_kbps, ..View::default() });
        harness.play(8);
        harness.sent.clear();
        let (error, kbps) = (most(&harness.play(4)), kbps(&harness, 4));
        assert!(
            error < 1.0 && (45..if budget_kbps > 0 { 72 } else { 95 }).contains(&kbps),
            "{error} m, {kbps} kbit/s"
        );
    }
}

#[test]
fn heavy_loss_on_a_long_link_leaves_the_screen_near_the_truth() {
    let jitter = Duration::from_millis(40);
    let mut harness = running(
        200,
        circling,
        Conditions { loss: 0.15, jitter, duplication: 0.1, ..rtt(300) },
        &View::default(),
    );
    let error = most(&harness.play(6));
    assert!(error < 0.2, "{error}");
}

#[test]
fn an_object_comes_to_rest_exactly_where_it_is_whatever_is_lost() {
    let stopping: Script = |index, seconds| {
        if seconds < 3.0 { circling(index, seconds) } else { Motion::at_rest(circling(index, 3.0).pose) }
    };
    let mut harness = running(100, stopping, Conditions { loss: 0.4, ..rtt(100) }, &View::default());
    harness.play(7);
    assert_eq!(harness.drawn(), (0..100).map(|index| stopping(index, 9.0)).collect::<Vec<_>>());
}

#[test]
fn the_stream_picks_up_after_an_outage() {
    let mut harness = running(100, circling, rtt(100), &View::default());
    harness.down.conditions.loss = 1.0;
    assert!(most(&harness.play(5)) > 1.0);
    harness.down.conditions.loss = 0.0;
    harness.play(4);
    assert!(most(&harness.play(1)) < 0.045);
}
