//! How far each object's shown step is from its authority's step, in the second after a hand-over.
//!
//! The experiment runs the owner and the workers over an emulated link, in virtual time, because it must see every step
//! that each authority takes.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use fogline_lease::Notice;
use fogline_protocol::{Epoch, Motion, ObjectId, Tick};
use fogline_replication::Conditions;
use fogline_sample::scene::Scene;
use fogline_sdk::Vec3;
use fogline_simulation::{Description, EventOf, Simulation};
use fogline_testkit::offload::Rig;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::{
    script::{FRAME, Script, TICK_HZ},
    step_probe::{Probed, StepProbe},
    worst,
};

const ROUNDS: usize = 3;

type Displacements = HashMap<ObjectId, Vec3>;

/// How far each step moved each object. Steps are removed as they are read. The list is shared, because an authority
/// may be dropped before its last steps are read.
type Trace = Arc<Mutex<Vec<Displacements>>>;

impl<S: Simulation> StepProbe<S> for Trace {
    fn step(
        &mut self,
        simulation: &mut S,
        moved: &mut dyn FnMut(ObjectId, Motion),
        events: &mut Vec<EventOf<S>>,
    ) {
        let position = |simulation: &S, id| simulation.motion(id).unwrap_or_default().pose.position;
        let mut steps: Displacements =
            simulation.description().objects().map(|id| (id, -position(simulation, id))).collect();
        simulation.step(moved, events);
        for (id, step) in &mut steps {
            *step += position(simulation, *id);
        }
        self.lock().push(steps);
    }
}

struct Run<'a, C: Script> {
    rig: Rig<Probed<C::Simulation, Trace>>,
    script: &'a C,
    /// The ball or the player.
    actor: ObjectId,
    /// The boxes or the agents.
    objects: Vec<ObjectId>,
    /// How long a frame takes while the game is the authority.
    local_frame: Duration,
    /// Each authority's trace, and the tick up to which it has been read.
    traces: BTreeMap<Epoch, (Trace, Tick)>,
    steps: BTreeMap<(Tick, Epoch), Displacements>,
    /// The epoch that was committed at each tick, and counts after it.
    commits: BTreeMap<Tick, Epoch>,
}

impl<'a, C: Script> Run<'a, C> {
    fn new(script: &'a C, conditions: Conditions, local_frame: Duration) -> Result<Self> {
        let mut rig = Rig::new(Instant::now(), TICK_HZ, conditions, 1);
        rig.local_step = local_frame.mul_f32(0.4);
        rig.worker_step = Duration::from_millis(7);
        let (actor, objects) = script.begin(&mut rig.owner)?;
        let commits = [(Tick(0), rig.owner.status().epoch)].into();
        Ok(Self {
            rig,
            script,
            actor,
            objects,
            local_frame,
            traces: BTreeMap::new(),
            steps: BTreeMap::new(),
            commits,
        })
    }

    /// Runs a frame. Returns whether it committed a hand-over, and each object's error in metres.
    fn frame(&mut self) -> Result<(bool, Vec<f32>)> {
        let owner = &mut self.rig.owner;
        let from = owner.viewer().time();
        let status = owner.status();
        let before: Vec<_> =
            self.objects.iter().filter_map(|id| Some((*id, owner.viewer().motion(*id)?))).collect();
        self.script.play(owner, self.actor)?;
        self.rig.frame(if status.link.is_none() { self.local_frame } else { FRAME });

        for authority in self.rig.owner.authorities().chain(self.rig.hosted()) {
            let trace = &authority.simulation().probe;
            let read_to = Tick(authority.tick().0 - trace.lock().len() as u64);
            self.traces.insert(authority.epoch(), (trace.clone(), read_to));
        }
        for (epoch, (trace, read_to)) in &mut self.traces {
            for steps in trace.lock().drain(..) {
                *read_to = read_to.next();
                self.steps.insert((*read_to, *epoch), steps);
            }
        }
        let mut has_committed = false;
        for notice in self.rig.notices.drain(..) {
            match notice {
                Notice::Committed { epoch, tick, .. } => {
                    has_committed = self.commits.insert(tick, epoch) != Some(epoch)
                }
                Notice::FellBack { cause, .. } | Notice::Aborted { cause, .. } => {
                    return Err(anyhow!("{cause}"));
                }
                Notice::Draining(_) | Notice::Retiring(_) | Notice::Finished(_) => {}
            }
        }
        let viewer = self.rig.owner.viewer();
        let mut errors: Vec<_> = before
            .iter()
            .map(|(id, then)| viewer.motion(*id).unwrap_or(*then).pose.position - then.pose.position)
            .collect();
        for tick in from as u64 + 1..=viewer.tick().0 {
            let share = (viewer.time().min(tick as f64) - from.max(tick as f64 - 1.0)) as f32;
            let epoch = *self.commits.range(..Tick(tick)).next_back().context("no authority counts")?.1;
            let steps =
                self.steps.get(&(Tick(tick), epoch)).context("a step was shown that no authority took")?;
            for (error, (id, _)) in errors.iter_mut().zip(&before) {
                *error -= steps[id] * share;
            }
        }
        self.steps = self.steps.split_off(&(Tick(from as u64), Epoch(0)));
        Ok((has_committed, errors.into_iter().map(Vec3::length).collect()))
    }

    fn play(&mut self, length: Duration, errors: &mut Vec<f32>) -> Result<()> {
        let end = self.rig.now + length;
        while self.rig.now < end {
            errors.extend(self.frame()?.1);
        }
        Ok(())
    }
}

fn measure(script: &impl Script, conditions: Conditions, local_frame: Duration) -> Result<Value> {
    let mut run = Run::new(script, conditions, local_frame)?;
    let second = Duration::from_secs(1);
    let mut errors: BTreeMap<&str, Vec<f32>> = BTreeMap::new();
    // The first hand-over comes while the boxes are still crashing down, or the agents still planning.
    run.play(second / 2, &mut Vec::new())?;
    for direction in ["out", "across", "back"].repeat(ROUNDS) {
        match direction {
            "back" => run.rig.owner.take_back(),
            _ => {
                _ = run.rig.offload(direction == "across").map_err(|_| anyhow!("a hand-over is under way"))?
            }
        }
        let first = std::iter::repeat_with(|| run.frame()).find(|frame| !matches!(frame, Ok((false, _))));
        let errors_here = errors.entry(direction).or_default();
        errors_here.extend(first.context("frames ran out")??.1);
        run.play(second, errors_here)?;
        run.play(
            second,
            errors.entry(if direction == "back" { "steady_local" } else { "steady_remote" }).or_default(),
        )?;
    }
    let mut figures = json!({ "stalled_ms": run.rig.owner.status().waited.as_secs_f64() * 1e3 });
    for (name, mut errors) in errors {
        errors.sort_by(f32::total_cmp);
        figures[format!("{name}_p999_cm")] = (errors[errors.len() * 999 / 1_000] * 100.0).into();
    }
    Ok(figures)
}

pub(super) fn run(scene: &Scene) -> Result<Value> {
    let link = |rtt_ms: u64, loss| {
        let delay = Duration::from_micros(rtt_ms * 500);
        Conditions { delay, jitter: delay / 10, loss, ..Conditions::default() }
    };
    let mut runs = Map::new();
    for (name, conditions, local_frame) in [
        ("rtt_1ms", link(1, 0.0), FRAME),
        ("rtt_40ms_loss_1pct", link(40, 0.01), FRAME),
        ("rtt_40ms_loss_1pct_12fps", link(40, 0.01), 5 * FRAME),
        ("rtt_150ms_loss_5pct", link(150, 0.05), FRAME),
    ] {
        tracing::info!("{name}");
        let figures = match scene {
            Scene::Pile(pile) => measure(pile, conditions, local_frame),
            Scene::Crowd(crowd_scene) => measure(crowd_scene, conditions, local_frame),
            Scene::Particles(_) => anyhow::bail!("particles are never handed over"),
            Scene::Playground(_) => anyhow::bail!("the playground's player is measured by `touch`"),
        };
        runs.insert(name.into(), figures.context(name)?);
    }
    let mut figures = json!({ "runs": runs });
    for figure in ["out_p999_cm", "across_p999_cm", "back_p999_cm", "stalled_ms"] {
        figures[figure] = worst(&runs, figure, f64::max).into();
    }
    Ok(figures)
}
