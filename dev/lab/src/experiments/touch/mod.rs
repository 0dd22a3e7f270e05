//! What a player who touches a group's bodies feels, all in the game and then with the group pinned to a worker.

mod trials;

use std::time::Duration;

use anyhow::{Result, ensure};
use cpu_time::ProcessTime;
use fogline_sample::pacer::{Pacer, Throttle};
use fogline_sdk::{
    Access, Config, EmulatedLink, Event, GroupConfig, GroupId, PhysicsGroup, Pin, Placement, Session,
};
use fogline_testkit::stack::Stack;
use serde_json::{Map, Value, json};
use trials::{FRAME, Outcome, Stage, TRIALS};

use super::{choose, quantile, worst};

const ROUND_TRIPS_MS: [u64; 3] = [0, 80, 200];
const LOSS: f32 = 0.02;
/// A trial begins once this many frames have been played, if its group is where it is to run by then.
const SETTLING_FRAMES: u32 = 240;
const MAX_SETTLING_FRAMES: u32 = 1_800;

struct Game {
    session: Session,
    group: GroupId,
    link: EmulatedLink,
    pin: Pin,
    pacer: Pacer,
    moves: u32,
}

impl Game {
    fn start(access: Access, link: EmulatedLink, pin: Pin) -> Result<Self> {
        let mut session = Session::start(Config::new(access).emulate(link.clone()))?;
        let group = session.add_physics(GroupConfig::new("touch").pin(pin))?;
        Ok(Self { session, group, link, pin, pacer: Pacer::new(Throttle::None), moves: 0 })
    }

    fn is_in_place(&self) -> bool {
        self.session
            .status(self.group)
            .is_ok_and(|status| (status.placement == Placement::Local) == (self.pin == Pin::Local))
    }
}

impl Stage for Game {
    fn physics(&mut self) -> &mut PhysicsGroup {
        self.session.physics_mut(self.group).expect("the group is never removed")
    }

    /// Every frame counts as a sixtieth of a second, so that each run gets the same commands at the same ticks.
    fn frame(&mut self) {
        self.pacer.wait();
        self.session.frame(FRAME);
        while let Some(event) = self.session.next_event() {
            self.moves += u32::from(matches!(event, Event::Moved { .. }));
        }
    }

    fn settle(&mut self) {
        for frame in 1..=MAX_SETTLING_FRAMES {
            self.frame();
            if frame % SETTLING_FRAMES == 0 && self.is_in_place() {
                break;
            }
        }
        self.moves = 0;
    }

    fn cpu(&self) -> Duration {
        ProcessTime::now().as_duration().saturating_sub(self.link.cpu_time())
    }
}

/// A run's figures, beside those of the same trial in the game.
fn compare(run: &Outcome, local: &Outcome) -> Map<String, Value> {
    let extra = |figure: fn(&Outcome) -> Option<f32>| Some(figure(run)? - figure(local)?);
    let ratio = |figure: fn(&Outcome) -> Option<f32>| Some(figure(run)? / figure(local)?);
    let figures = [
        ("extra_reaction_ms", extra(|it| it.reaction_ms).or(local.reaction_ms.map(|_| f32::MAX))),
        ("extra_depth_m", extra(|it| it.depth_m)),
        ("distance_ratio", ratio(|it| it.distance_m)),
        ("carried_trail_m", run.trail_m),
        ("parked_tilt_degrees", run.tilt_degrees),
        ("events_due", run.events.map(|[due, _]| due as f32)),
        ("events_not_told_once", run.events.map(|[_, wrong]| wrong as f32)),
        ("most_near", Some(run.most_near as f32)),
    ];
    figures.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect()
}

pub(super) fn run(only: &[String]) -> Result<Value> {
    let mut trials = TRIALS.to_vec();
    choose(&mut trials, only, |(name, _)| (*name).into())?;
    let stack = Stack::dev(&std::env::current_exe()?, &["--cpu-budget=2"])?;
    let mut runs = Map::new();
    let mut seams = Vec::new();
    for (name, trial) in trials {
        let play_locally = || -> Result<Outcome> {
            Ok(trial(&mut Game::start(Access::offline(), EmulatedLink::default(), Pin::Local)?)?)
        };
        let mut local = play_locally()?;
        for round_trip_ms in ROUND_TRIPS_MS {
            let link = EmulatedLink::default().rtt(Duration::from_millis(round_trip_ms)).loss(LOSS);
            let mut game = Game::start(stack.access(), link, Pin::Remote)?;
            let outcome = trial(&mut game)?;
            ensure!(game.is_in_place(), "no worker has the group of {name} at {round_trip_ms} ms");
            let moves = game.moves;
            drop(game);
            let mut figures = compare(&outcome, &local);
            figures.insert("moves".into(), moves.into());
            // A machine's speed drifts, so a run's CPU is set beside the mean of the local runs before and after it.
            if let Some((cores, before)) = outcome.cores.zip(local.cores) {
                local = play_locally()?;
                let local_cores = before.midpoint(local.cores.unwrap_or(before));
                figures.insert("local_cores".into(), local_cores.into());
                figures.insert("cpu_ratio".into(), (cores / local_cores).into());
            }
            seams.extend(outcome.seams_m.iter().map(|seam| f64::from(*seam)));
            runs.insert(format!("{name}_{round_trip_ms}_ms"), figures.into());
        }
    }
    let most = |figure| worst(&runs, figure, f64::max);
    Ok(json!({
        "extra_reaction_ms": most("extra_reaction_ms"),
        "extra_depth_m": most("extra_depth_m"),
        "worst_distance_ratio": worst(&runs, "distance_ratio", f64::min),
        "seam_m": quantile(&mut seams, 0.999),
        "crossings": seams.len(),
        "events_not_told_once": most("events_not_told_once"),
        "cpu_ratio": most("cpu_ratio"),
        "carried_trail_m": most("carried_trail_m"),
        "parked_tilt_degrees": most("parked_tilt_degrees"),
        "runs": runs,
    }))
}
