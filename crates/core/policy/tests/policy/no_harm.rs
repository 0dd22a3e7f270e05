//! A grid of modelled games in virtual time, each played as it is and then under `Auto`, with a worker or with shedding.
//!
//! A move takes no time here. `fogline-sdk` puts the same parts together.

use std::time::Duration;

use fogline_policy::{
    CostMeter, FpsGoal, FrameSample, FrameUsage, Frames, MIN_GAIN, MoveHistory, MoveReason, OffloadInputs,
    OffloadVerdict, offloaded_cores,
    shedding::{GroupCost, ShedInputs, Shedder, Spent, is_slow},
};
use fogline_protocol::control::Strategy::{self, CloudFirst, Qoe};

const OBJECTS: usize = 1_000;
const TICK_HZ: f32 = 60.0;
const SECONDS: f32 = 60.0;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Help {
    None,
    Worker,
    Shedding,
}

#[derive(Debug, Clone, Copy)]
struct Game {
    own_ms: f32,
    /// For each step.
    group_ms: f32,
    /// What a worker's stream really costs in each second, which the policy does not know beforehand.
    stream_ms: f32,
    cap_fps: f32,
    target_fps: f32,
    /// A late frame waits for the next refresh.
    has_vsync: bool,
    /// At 20 s, there are so many frames of this many milliseconds.
    hitch: (u32, f32),
    /// Whether it says how busy it is, and what its group costs.
    gives_busy: bool,
    gives_cost: bool,
}

const IDLE: Game = Game {
    own_ms: 1.0,
    group_ms: 0.5,
    stream_ms: 20.0,
    cap_fps: 60.0,
    target_fps: 60.0,
    has_vsync: false,
    hitch: (0, 0.0),
    gives_busy: true,
    gives_cost: true,
};

#[derive(Debug, Default)]
struct Outcome {
    /// Over the last 10 s.
    fps: f32,
    has_help: bool,
    ever_had_help: bool,
}

fn play(game: Game, help: Help, strategy: Strategy) -> Outcome {
    let (mut frames, mut history, mut meter) =
        (Frames::default(), MoveHistory::default(), CostMeter::default());
    let (mut shedder, mut spent, mut outcome) = (Shedder::new(0), Spent::default(), Outcome::default());
    let (fps_goal, mut random) = (FpsGoal::new(game.target_fps, None), fastrand::Rng::with_seed(1));
    let (mut is_offloaded, mut owed, mut last_s, mut hitches) = (false, 0.0_f32, 0.0, game.hitch.0);
    let (seconds, mut counted) = (Duration::from_secs_f32, (0.0, 0.0));
    frames.is_busy_known = game.gives_busy;
    while frames.now() < seconds(SECONDS) {
        let objects = shedder.allowance(0).unwrap_or(OBJECTS).min(OBJECTS);
        let step_s = game.group_ms / 1e3 * objects as f32 / OBJECTS as f32;
        // As in the runner, a group that cannot keep up drops time.
        let most = if step_s * TICK_HZ > 1.0 {
            1.0
        } else {
            (0.25 / game.target_fps / step_s.max(1e-9)).floor().max(2.0)
        };
        owed = (owed + last_s * TICK_HZ).min(most + 0.99);
        let steps = owed.floor();
        owed -= steps;
        let group_s = if is_offloaded { game.stream_ms / 1e3 * last_s.min(0.1) } else { steps * step_s };
        let is_hitch = frames.now() > seconds(20.0) && hitches > 0;
        hitches -= u32::from(is_hitch);
        let own_s = if is_hitch { game.hitch.1 } else { game.own_ms * (0.97 + 0.06 * random.f32()) } / 1e3;
        let (busy_s, period_s) = (own_s + group_s, game.cap_fps.recip());
        last_s = if game.has_vsync {
            (busy_s / period_s).ceil().max(1.0) * period_s
        } else {
            busy_s.max(period_s)
        };
        let sample = FrameSample { elapsed: seconds(last_s), busy: seconds(busy_s), cpu: seconds(busy_s) };
        frames.push(sample);
        if frames.now() > seconds(SECONDS - 10.0) {
            counted = (counted.0 + 1.0, counted.1 + last_s);
        }

        let (cpu, cores) = (seconds(group_s), step_s * TICK_HZ);
        if help == Help::Worker {
            meter.count(
                sample.elapsed,
                FrameUsage { movable: cpu, pace: steps / TICK_HZ / last_s, cpu, wall: cpu },
            );
            let cost = meter.cost(offloaded_cores(Some(100)), 1.0).filter(|_| game.gives_cost);
            let need = OffloadInputs { strategy, fps_goal, unshed_fps: None, overrun_fps: None, cost };
            let was_offloaded = is_offloaded;
            if !is_offloaded && history.judge(&frames, need) == OffloadVerdict::NeedsHelp {
                history.offloaded(&frames, Some(cores));
                (is_offloaded, meter) = (true, CostMeter::default());
            } else if is_offloaded
                && strategy == Qoe
                && (!history.judge_move(&frames, need, cores)
                    || history.fits_again(&frames, fps_goal, cores, meter.cores()))
            {
                history.taken_back(&frames);
                (is_offloaded, meter) = (false, CostMeter::default());
            }
            if is_offloaded != was_offloaded {
                frames.mark_change();
                history.moved(&frames, MoveReason::Choice);
            }
        } else if help == Help::Shedding {
            if game.gives_cost {
                (spent.stepping, spent.progress) =
                    (spent.stepping + cpu, spent.progress + seconds(steps / TICK_HZ));
            }
            if shedder.count(sample, game.gives_busy) {
                let (is_capped, is_slow) = (frames.is_capped(fps_goal), is_slow(strategy, fps_goal, &frames));
                let inputs = ShedInputs {
                    strategy,
                    fps_goal,
                    fps: frames.steady().fps,
                    is_capped,
                    is_slow,
                    may_shed: true,
                    gpu_percent: None,
                    is_gpu_bound: false,
                };
                let costs = GroupCost {
                    stream: Default::default(),
                    id: 0,
                    kind: fogline_protocol::GroupKind::Physics,
                    priority: 0,
                    objects,
                    awake_share: 1.0,
                    core: Some(10),
                    is_essential: false,
                    is_remote: false,
                    is_measured: game.gives_cost,
                    spent: std::mem::take(&mut spent),
                };
                shedder.sample(inputs, &[costs]);
            }
        }
        outcome.has_help = is_offloaded || objects < OBJECTS;
        outcome.ever_had_help |= outcome.has_help;
    }
    Outcome { fps: counted.0 / counted.1, ..outcome }
}

fn grid() -> Vec<Game> {
    let mut games = Vec::new();
    for own_ms in [0.0, 4.0, 12.0, 18.0, 25.0, 40.0] {
        for group_ms in [0.05, 0.5, 1.5, 4.0, 10.0, 20.0, 40.0] {
            for (cap_fps, target_fps) in
                [(30.0, 30.0), (30.0, 60.0), (60.0, 60.0), (144.0, 60.0), (144.0, 144.0)]
            {
                for variant in 0..8 {
                    games.push(Game {
                        own_ms,
                        group_ms,
                        stream_ms: if variant == 5 { 300.0 } else { 15.0 },
                        cap_fps,
                        target_fps,
                        has_vsync: variant % 2 == 1,
                        hitch: [(0, 0.0), (1, 2_000.0), (8, 120.0)][variant % 3],
                        gives_busy: variant & 2 == 0,
                        gives_cost: variant < 6,
                    });
                }
            }
        }
    }
    games
}

#[test]
fn auto_is_never_slower_than_local_and_keeps_nothing_that_gains_under_5_percent() {
    let (mut faults, mut helped) = (Vec::new(), 0);
    for game in grid() {
        let local = play(game, Help::None, Qoe);
        for help in [Help::Worker, Help::Shedding] {
            let auto = play(game, help, Qoe);
            // One frame more or less in the 10 s that are counted is no difference.
            let least = if auto.has_help { MIN_GAIN } else { 0.995 - 0.1 / local.fps };
            helped += usize::from(auto.has_help);
            faults.extend(
                (auto.fps < least * local.fps)
                    .then(|| format!("{help:?}, {game:?}: {} FPS, then {auto:?}", local.fps)),
            );
        }
    }
    eprintln!("{helped} of {} plays ended with help", 2 * grid().len());
    assert!(faults.is_empty(), "{} faults: {:#?}", faults.len(), &faults[..faults.len().min(30)]);
}

#[test]
fn a_game_that_help_would_make_much_faster_gets_it() {
    let mut faults = Vec::new();
    for game in grid() {
        let (local, best) =
            (play(game, Help::None, Qoe), play(Game { group_ms: 0.25, ..game }, Help::None, Qoe));
        if game.stream_ms < 100.0 && local.fps < 0.85 * game.target_fps && best.fps > 1.25 * local.fps {
            let plays = [Help::Worker, Help::Shedding].map(|help| play(game, help, Qoe));
            faults.extend(
                plays
                    .iter()
                    .any(|it| it.fps < 1.1 * local.fps)
                    .then(|| format!("{game:?}: {} FPS, then {plays:?}", local.fps)),
            );
        }
    }
    assert!(faults.is_empty(), "{} faults: {:#?}", faults.len(), &faults[..faults.len().min(30)]);
}

#[test]
fn help_is_not_even_tried_for_a_hitch_a_cap_or_a_slow_script() {
    let games = [
        Game { group_ms: 8.0, hitch: (1, 2_000.0), ..IDLE },
        Game { group_ms: 8.0, hitch: (8, 120.0), gives_cost: false, ..IDLE },
        Game { group_ms: 4.0, cap_fps: 30.0, has_vsync: true, ..IDLE },
        Game { group_ms: 4.0, cap_fps: 30.0, has_vsync: true, gives_busy: false, ..IDLE },
        Game { group_ms: 0.07, own_ms: 25.0, ..IDLE },
    ];
    for (game, help) in games.into_iter().flat_map(|game| [(game, Help::Worker), (game, Help::Shedding)]) {
        assert!(!play(game, help, Qoe).ever_had_help, "{help:?}, {game:?}");
    }
}

#[test]
fn cloud_first_goes_by_the_frame_rate_alone() {
    let game = Game { group_ms: 0.07, own_ms: 40.0, ..IDLE };
    assert!([Help::Worker, Help::Shedding].into_iter().all(|help| play(game, help, CloudFirst).has_help));
}
