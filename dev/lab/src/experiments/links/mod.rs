//! A weak game over real QUIC on bad links and recorded ones: whether it stays offloaded, how true its screen is, and
//! how soon an input is confirmed.

mod truth;

use std::{collections::VecDeque, path::Path, time::Duration};

use anyhow::{Context, Result};
use fogline_sample::{
    link,
    scene::{GroupOptions, Scene},
};
use fogline_sdk::{Body, Layers, ObjectId, Pin, Shape, Vec3};
use fogline_testkit::stack::Stack;
use serde_json::{Map, Value, json};

use super::{CPU_SHARE, quantile, weak_run::WeakRun};

const LINKS: [(&str, &str); 3] = [
    ("clean", "delay=0"),
    ("loss_15_delay_300", "delay=300ms,loss=15%"),
    ("bursts", "delay=100ms,jitter=20ms,loss=5%,burst=4,reorder=2%"),
];
/// Each trace's name, its file, and the link settings that it is played with. Mahimahi's have no delay of their own.
/// EVDO's is 18 minutes long, so it is also played for a stretch that has gaps of 2, 5 and 7 s, and for one whose gap
/// of 11 s outlasts a connection.
const TRACES: [(&str, &str, &str); 6] = [
    ("att_lte", "ATT-LTE-driving-2016", "delay=50ms"),
    ("verizon_lte", "Verizon-LTE-short", "delay=50ms"),
    ("verizon_evdo", "Verizon-EVDO-driving", "delay=50ms"),
    ("verizon_evdo_gaps", "Verizon-EVDO-driving", "delay=50ms,start=425s"),
    ("verizon_evdo_outage", "Verizon-EVDO-driving", "delay=50ms,start=740s"),
    ("starlink", "2024-12-12-20-10-51-starlink.csv", ""),
];
/// A link is down while its trace has a gap that is longer than any freeze may be.
const OUTAGE: Duration = Duration::from_millis(500);
const INPUT_PERIOD: Duration = Duration::from_millis(190);
/// Inputs go to this many bodies in turn, so that no body has two unconfirmed inputs.
const PUCKS: usize = 16;
/// One frame in this many is compared with the worker's steps. The number is odd, since state comes every other frame.
const SAMPLING: usize = 5;

/// Pushes bodies that meet nothing, and times each push until it is confirmed.
#[derive(Debug, Default)]
struct InputTimer {
    pucks: VecDeque<ObjectId>,
    waiting: Vec<(ObjectId, Duration)>,
    next_at: Duration,
    delays_ms: Vec<f64>,
}

impl InputTimer {
    fn frame(&mut self, weak_run: &mut WeakRun, is_offloaded: bool) -> Result<()> {
        let group = weak_run.game.scene_groups[0].group;
        let wall = weak_run.game.wall;
        let session = &mut weak_run.game.session;
        if !is_offloaded {
            self.waiting.clear();
        }
        let confirmed =
            self.waiting.extract_if(.., |(puck, _)| session.is_confirmed(group, *puck).unwrap_or(false));
        self.delays_ms.extend(confirmed.map(|(_, issued)| (wall - issued).as_secs_f64() * 1e3));
        if let Some(physics) =
            session.physics_mut(group).ok().filter(|_| is_offloaded && wall >= self.next_at)
        {
            let puck = Body::dynamic(Shape::sphere(0.2))
                .at(Vec3::Y * -50.0)
                .collides_with(Layers::NONE)
                .linear_damping(50.0);
            let puck = if self.pucks.len() < PUCKS {
                physics.spawn(puck)?
            } else {
                self.pucks.pop_front().context("no puck")?
            };
            physics.impulse(puck, Vec3::X)?;
            self.pucks.push_back(puck);
            self.waiting.push((puck, wall));
            self.next_at = wall + INPUT_PERIOD;
        }
        Ok(())
    }
}

fn play(scene: &Scene, link: &str, pin: Pin, length: Duration) -> Result<Value> {
    let file = tempfile::NamedTempFile::new()?;
    let stack = Stack::dev(
        &std::env::current_exe()?,
        &["--cpu-budget=2", &format!("--record-steps={}", file.path().display())],
    )?;
    let options = GroupOptions { pin, sheds: pin == Pin::Auto, ..GroupOptions::default() };
    let mut weak_run = WeakRun::start(stack.access(), link::parse(link)?, scene, options, CPU_SHARE)?;
    let mut inputs = InputTimer::default();
    let mut frames = Vec::new();
    let mut time_up = Duration::ZERO;
    let mut time_up_and_offloaded = Duration::ZERO;
    for frame in 0.. {
        let before = weak_run.game.wall;
        if before >= length {
            break;
        }
        let (is_offloaded, _) = weak_run.frame()?;
        inputs.frame(&mut weak_run, is_offloaded)?;
        if is_offloaded && frame % SAMPLING == 0 {
            frames.push(truth::ShownFrame::by(&weak_run.game)?);
        }
        if weak_run.link.gap_at(weak_run.game.wall) <= OUTAGE {
            let elapsed = weak_run.game.wall - before;
            time_up += elapsed;
            if is_offloaded {
                time_up_and_offloaded += elapsed;
            }
        }
    }
    let mut figures = weak_run.figures();
    let mut errors = truth::errors(&frames, &std::fs::read(file.path())?);
    figures["link_up_share"] = time_up.div_duration_f64(weak_run.game.wall).into();
    figures["offloaded_share_of_time_up"] = time_up_and_offloaded.div_duration_f64(time_up).into();
    figures["input_median_ms"] = quantile(&mut inputs.delays_ms, 0.5).into();
    figures["error_p99_cm"] = quantile(&mut errors, 0.99).into();
    let seconds = &weak_run.game.seconds;
    figures["mean_objects"] =
        (seconds.iter().map(|second| second.objects).sum::<usize>() / seconds.len().max(1)).into();
    figures["errors_measured"] = errors.len().into();
    Ok(figures)
}

/// Plays each link for `length`. Each trace is played for four times as long, once pinned to a worker and once left to
/// choose.
pub(super) fn run(scene: &Scene, length: Duration, data: Result<&Path>, only: &[String]) -> Result<Value> {
    let mut plan: Vec<_> =
        LINKS.map(|(name, link)| (name.to_owned(), None, link, Pin::Remote, length)).into();
    for (name, file, link) in TRACES {
        plan.push((name.into(), Some(file), link, Pin::Remote, 4 * length));
        plan.push((format!("{name}_auto"), Some(file), link, Pin::Auto, 4 * length));
    }
    super::choose(&mut plan, only, |(name, ..)| name.clone())?;
    let folder = if plan.iter().any(|(_, file, ..)| file.is_some()) {
        data?.join("network")
    } else {
        Default::default()
    };
    let mut runs = Map::new();
    for (name, file, link, pin, length) in plan {
        tracing::info!("{name}");
        let link = file.map_or(link.into(), |file| format!("{link},trace={}", folder.join(file).display()));
        runs.insert(name.clone(), play(scene, &link, pin, length).context(name)?);
    }
    let figure = |run: &str, name: &str| runs.get(run).map(|run| run[name].clone());
    let mut figures = json!({ "clean_error_p99_cm": figure("clean", "error_p99_cm") });
    for name in [
        "offloaded_after_s",
        "offloaded_share_of_frames",
        "longest_freeze_ms",
        "input_median_ms",
        "error_p99_cm",
    ] {
        figures[name] = figure(LINKS[1].0, name).into();
    }
    figures["runs"] = runs.into();
    Ok(figures)
}
