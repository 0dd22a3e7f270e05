//! All eight experiments of Hull's thesis, and a report of them.

mod plan;
mod report;

use std::{io::Write, path::Path, time::Duration};

use anyhow::{Context, Result};
use fogline_sample::{
    game::Second,
    link,
    scene::{GroupOptions, Scene, SceneName},
};
use fogline_sdk::{Access, EmulatedLink, Mode, Pin};
use fogline_testkit::stack::Stack;
use indicatif::{ProgressBar, ProgressStyle};
use plan::{EXPERIMENTS, Experiment, LINKS};
use serde_json::{Map, Value, json};

use super::{CPU_SHARE, choose, shedding, weak_run::WeakRun};

/// A device is made weaker until a full scene runs at no more than this.
const MAX_ALONE_FPS: f64 = 29.0;
/// The frame rate that each weakening aims for.
const TARGET_ALONE_FPS: f64 = 28.0;
const CALIBRATION: Duration = Duration::from_secs(6);
const ALONE: &str = "alone";

#[derive(Debug, Clone)]
struct Run {
    name: &'static str,
    figures: Value,
    seconds: Vec<Second>,
}

#[derive(Debug)]
struct Outcome<'a> {
    experiment: &'a Experiment,
    cpu_share: f32,
    /// One run for each link, and then one with no help. A shedding experiment has just one run.
    runs: Vec<Run>,
}

impl Outcome<'_> {
    /// A figure's least and greatest value, over the links.
    fn range(&self, figure: &str) -> [f64; 2] {
        let values =
            self.runs.iter().filter(|run| run.name != ALONE).filter_map(|run| run.figures[figure].as_f64());
        values.fold([f64::NAN; 2], |[least, most], value| [least.min(value), most.max(value)])
    }

    fn alone_fps(&self) -> Option<f64> {
        self.runs.iter().find(|run| run.name == ALONE)?.figures["fps"].as_f64()
    }
}

/// Plays a scene that fills in `spawning`. With help, its group is pinned to a worker once half of it is there.
fn play(
    name: &'static str,
    help: Option<(Access, EmulatedLink, Mode)>,
    scene: &Scene,
    cpu_share: f32,
    spawning: Duration,
    length: Duration,
) -> Result<Run> {
    let mut asks_at = help.is_some().then_some(spawning / 2);
    let (access, link, mode) = help.unwrap_or((Access::offline(), EmulatedLink::default(), Mode::Full));
    let mut weak_run = WeakRun::start(
        access,
        link,
        scene,
        GroupOptions { pin: Pin::Local, mode, ..GroupOptions::default() },
        cpu_share,
    )?;
    weak_run.game.spawning = spawning;
    while weak_run.game.wall < length {
        if asks_at.take_if(|at| weak_run.game.wall >= *at).is_some() {
            weak_run.game.session.pin(weak_run.game.scene_groups[0].group, Pin::Remote)?;
        }
        weak_run.frame()?;
    }
    Ok(Run { name, figures: weak_run.figures(), seconds: weak_run.game.seconds })
}

/// Finds a share of a core on which `scene` is too slow. Returns that share, and a run on it with no help.
fn weaken(scene: &Scene, length: Duration) -> Result<(f32, Run)> {
    let mut cpu_share = CPU_SHARE;
    loop {
        let run = play(ALONE, None, scene, cpu_share, Duration::ZERO, CALIBRATION.min(length))?;
        match run.figures["fps"].as_f64().filter(|fps| *fps > MAX_ALONE_FPS) {
            Some(fps) => cpu_share *= (TARGET_ALONE_FPS / fps) as f32,
            None => return Ok((cpu_share, play(ALONE, None, scene, cpu_share, length / 2, length)?)),
        }
    }
}

pub(super) fn run(objects: usize, length: Duration, only: &[String], output: &Path) -> Result<Value> {
    let mut chosen: Vec<_> = EXPERIMENTS.iter().collect();
    choose(&mut chosen, only, |experiment| experiment.number.to_string())?;
    let cannot_write = || format!("cannot write {}", output.display());
    // An earlier report stays until this one is ready.
    let mut file =
        std::fs::File::options().create(true).append(true).open(output).with_context(cannot_write)?;
    let bar = ProgressBar::new(
        chosen.iter().map(|experiment| if experiment.mode.is_some() { LINKS.len() as u64 } else { 1 }).sum(),
    )
    .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} runs, {eta} left: {msg:44}")?);
    let announce = |experiment: &Experiment, run: &str| {
        let line = format!("{}. {}, {run}", experiment.number, experiment.title);
        if bar.is_hidden() {
            tracing::info!("{}/{}: {line}", bar.position() + 1, bar.length().unwrap_or(0))
        } else {
            bar.set_message(line)
        }
    };

    let mut outcomes = Vec::new();
    let mut device = None::<(SceneName, (f32, Run))>;
    for experiment in chosen {
        let Some(mode) = experiment.mode else {
            announce(experiment, "no help");
            let shedding::Shed { figures, seconds, cpu_share } = shedding::shed(experiment.scene)?;
            outcomes.push(Outcome {
                experiment,
                cpu_share,
                runs: vec![Run { name: "shedding", figures, seconds }],
            });
            bar.inc(1);
            continue;
        };
        let scene = experiment.scene.plain(objects)?;
        let (cpu_share, alone) = match device.take().filter(|(name, _)| *name == experiment.scene) {
            Some((_, known)) => known,
            None => {
                announce(experiment, ALONE);
                weaken(&scene, length)?
            }
        };
        let mut runs = Vec::new();
        for (name, link) in LINKS {
            announce(experiment, name);
            let stack = Stack::dev(&std::env::current_exe()?, &["--cpu-budget=2"])?;
            let help = Some((stack.access(), link::parse(link)?, mode));
            runs.push(play(name, help, &scene, cpu_share, length / 2, length).context(name)?);
            bar.inc(1);
        }
        runs.push(alone.clone());
        device = Some((experiment.scene, (cpu_share, alone)));
        outcomes.push(Outcome { experiment, cpu_share, runs });
    }
    bar.finish_and_clear();
    let page = report::page(&outcomes, objects)?;
    file.set_len(0).and_then(|()| file.write_all(page.as_bytes())).with_context(cannot_write)?;
    Ok(figures(&outcomes, output))
}

fn figures(outcomes: &[Outcome<'_>], output: &Path) -> Value {
    let full = || outcomes.iter().filter(|outcome| outcome.experiment.mode == Some(Mode::Full));
    let experiments = outcomes.iter().map(|Outcome { experiment, cpu_share, runs }| {
        let runs =
            runs.iter().map(|run| (run.name.replace('%', "pct").replace(' ', "_"), run.figures.clone()));
        (
            experiment.number.to_string(),
            json!({ "cpu_share": cpu_share, "runs": runs.collect::<Map<_, _>>() }),
        )
    });
    json!({
        "report": output.to_string_lossy(),
        "least_full_fps": full().map(|outcome| outcome.range("fps")[0]).reduce(f64::min),
        "longest_full_freeze_ms": full().map(|outcome| outcome.range("longest_freeze_ms")[1]).reduce(f64::max),
        "highest_alone_fps": full().filter_map(Outcome::alone_fps).reduce(f64::max),
        "experiments": experiments.collect::<Map<_, _>>(),
    })
}
