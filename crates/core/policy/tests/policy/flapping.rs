//! Ten virtual minutes with the load or a link hovering round a threshold.
//!
//! The group moves the moment that the policy lets it. `fogline-sdk` puts the same parts together.

use std::time::Duration;

use fogline_policy::{
    FpsGoal, FrameSample, Frames, MoveHistory, MoveReason, OffloadInputs, OffloadVerdict, OutlierEjection,
    SiteFault,
};
use fogline_protocol::control::{
    Ask,
    Strategy::{self, CloudFirst, Qoe},
    Tier::{Cloud, Edge},
};

use crate::situation::Situation;

const FPS_GOAL: FpsGoal = FpsGoal { target_fps: 60.0, min_fps: 54.0 };
const OWN_MS: f32 = 2.0;

/// What the group costs in a frame, and the round trips to two sites, given a value that hovers round 1.
type Scenario = fn(f32) -> (f32, [f32; 2]);

fn moves(strategy: Strategy, scenario: Scenario, seed: u64) -> usize {
    let mut random = fastrand::Rng::with_seed(seed);
    let (period_s, swing) = (2.0 * 60_f32.powf(random.f32()), 0.05 + 0.4 * random.f32());
    let (mut frames, mut history, mut ejections) =
        (Frames::default(), MoveHistory::default(), OutlierEjection::default());
    let need =
        OffloadInputs { strategy, fps_goal: FPS_GOAL, unshed_fps: None, overrun_fps: None, cost: None };
    let (mut at, mut moves) = (None::<usize>, 0);
    while frames.now() < Duration::from_secs(600) {
        let wave = (std::f32::consts::TAU * frames.now().as_secs_f32() / period_s).sin();
        let (group_ms, [a_ms, b_ms]) = scenario(1.0 + swing * wave + 0.05 * (random.f32() - 0.5));
        let busy = Duration::from_secs_f32((OWN_MS + if at.is_some() { 0.0 } else { group_ms }) / 1e3);
        frames.push(FrameSample { elapsed: busy.max(Duration::from_secs(1) / 60), busy, cpu: busy });

        let (cores, review) = (group_ms * 0.06, at.and_then(|_| history.review(&frames)));
        let (to, move_reason) = if strategy == Qoe && history.fits_again(&frames, FPS_GOAL, cores, 0.0) {
            history.taken_back(&frames);
            (None, MoveReason::Choice)
        } else if review.is_some()
            || at.is_none()
                && history.may_ask(&frames)
                && history.judge(&frames, need) == OffloadVerdict::NeedsHelp
        {
            let situation = Situation::new(strategy, &[("a", Cloud, a_ms), ("b", Edge, b_ms)]);
            let mut group = situation.report.groups[0].clone();
            group.site = at.map(|at| situation.sites[at].site.name.clone()).unwrap_or_default();
            let decision = situation.decision(Ask {
                group: Some(group.clone()),
                review,
                ejected: ejections.list(frames.now()),
                ..Ask::default()
            });
            let to = decision.site.map(|(to, _)| to);
            match (at, to) {
                (None, None) => history.turned_down(&frames),
                (None, Some(_)) => history.offloaded(&frames, Some(cores)),
                (Some(_), None) if decision.is_false_positive => history.worker_lost(&frames),
                _ => {}
            }
            if decision.is_false_positive {
                ejections.add(frames.now(), &group.site, SiteFault::BadLink, String::new());
                (to, MoveReason::BadLink)
            } else {
                (to.or(at), MoveReason::Choice)
            }
        } else {
            continue;
        };
        if std::mem::replace(&mut at, to) != to {
            frames.mark_change();
            history.moved(&frames, move_reason);
            moves += 1;
        }
    }
    moves
}

#[test]
fn a_group_moves_at_most_five_times() {
    let scenarios: [(&str, Strategy, Scenario); 8] = [
        ("load round the need for help", Qoe, |x| (16.5 * x, [20.0, 900.0])),
        ("load round the room to return", Qoe, |x| (13.0 * x * x, [20.0, 900.0])),
        ("one link round its limit", Qoe, |x| (40.0, [250.0 * x, 900.0])),
        ("one link round the thesis's limit", CloudFirst, |x| (40.0, [100.0 * x, 900.0])),
        ("two links round it", CloudFirst, |x| (40.0, [100.0 * x, 100.0 / x])),
        ("two links that take turns to be better", Qoe, |x| (40.0, [80.0 * x, 80.0 / x])),
        ("load and links at once", Qoe, |x| (14.0 * x, [220.0 * x, 220.0 / x])),
        ("load and links against each other", Qoe, |x| (14.0 / x, [240.0 * x, 900.0])),
    ];
    for (name, strategy, scenario) in scenarios {
        let counts: Vec<_> = (0..12).map(|seed| moves(strategy, scenario, seed)).collect();
        assert!(
            counts.iter().all(|count| *count <= 5) && counts.iter().any(|count| *count > 0),
            "{name}: {counts:?}"
        );
    }
}
