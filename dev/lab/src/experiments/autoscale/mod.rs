//! The operator's policy beside the Horizontal Pod Autoscaler's, on the player counts of real games, in virtual time.
//!
//! Demand is in workers. Each sample holds until the next, and a worker is paid for from when its pod is made.

mod hpa;
pub mod trace;

use std::{
    collections::VecDeque,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use fogline_policy::{
    demand::Cohort,
    scaling::{PoolDemand, Scaler, ScalingRules, ScalingSite, SiteReading},
};
use hpa::Hpa;
use serde_json::{Map, Value, json};

const PEAK_WORKERS: f32 = 100.0;
const STARTUP_S: usize = 15;
/// How old the operator's readings from Prometheus are.
const SCRAPE_LAG_S: usize = 7;
/// How long the operator takes to learn, over the bus, of a group that was turned down.
const BUS_LAG_S: usize = 1;
/// The number of players' groups that fill one worker.
const GROUPS: f32 = 50.0;

/// The demand of one second, and the workers that were ready for it.
#[derive(Debug, Clone, Copy)]
struct Second {
    demand: f32,
    ready: u32,
}

impl Second {
    fn used(self) -> f32 {
        self.demand.min(self.ready as f32)
    }

    fn unmet(self) -> Vec<Cohort> {
        let cores = self.demand - self.used();
        let cohort = Cohort {
            sites: vec![("hub".into(), 0.0)],
            groups: (cores * GROUPS).ceil(),
            cores,
            ..Cohort::default()
        };
        (cores > 0.0).then_some(cohort).into_iter().collect()
    }
}

/// What a scaling policy comes to over a trace.
#[derive(Debug, Clone, Copy, Default)]
struct WorkerHours {
    /// Demand that found no ready worker.
    unmet: f64,
    paid: f64,
}

/// Plays a trace. `scale` is given every second so far and the number of pods, and returns the pods that it wants.
fn play(samples: &[f32], mut scale: impl FnMut(&[Second], u32) -> u32) -> WorkerHours {
    let mut ready = (samples[0] / hpa::TARGET).ceil() as u32;
    let mut starting = VecDeque::new();
    let mut past = Vec::new();
    let mut unmet = 0.0;
    let mut paid = 0.0;
    for now in 0..samples.len() * trace::STEP_S {
        while starting.pop_front_if(|made| now >= *made + STARTUP_S).is_some() {
            ready += 1;
        }
        let second = Second { demand: samples[now / trace::STEP_S], ready };
        past.push(second);
        let wanted = scale(&past, ready + starting.len() as u32);
        ready = ready.min(wanted);
        starting.resize((wanted - ready) as usize, now);
        unmet += f64::from(second.demand - second.used());
        paid += f64::from(wanted);
    }
    WorkerHours { unmet: unmet / 3_600.0, paid: paid / 3_600.0 }
}

fn operator(samples: &[f32]) -> WorkerHours {
    let mut scaler = Scaler::default();
    let rules = ScalingRules::with_defaults(1.0, 1_000);
    let start = Instant::now();
    play(samples, |past, planned| {
        let [scraped, from_bus] =
            [SCRAPE_LAG_S, BUS_LAG_S].map(|lag| past[past.len().saturating_sub(lag + 1)]);
        let site = ScalingSite {
            name: "hub".into(),
            planned,
            free_cores: vec![1.0 - from_bus.used() / from_bus.ready as f32; from_bus.ready as usize],
            reading: Some(SiteReading {
                used_cores: scraped.used(),
                groups: scraped.used() * GROUPS,
                late: 0.0,
            }),
            startup: Duration::from_secs(STARTUP_S as u64),
            ..ScalingSite::default()
        };
        let now = start + Duration::from_secs(past.len() as u64);
        let pool_demand = PoolDemand { seen: &scraped.unmet(), waiting: &from_bus.unmet() };
        scaler.plan(now, &rules, &[site], pool_demand).targets[0].workers
    })
}

/// Plays a trace under the Horizontal Pod Autoscaler, which sees the present use with no lag. `phase` is how many
/// seconds after a change in demand it first looks.
fn autoscaler(samples: &[f32], phase: usize) -> WorkerHours {
    let mut hpa = Hpa::default();
    play(samples, |past, pods| match past {
        [.., last] if (past.len() - 1) % hpa::PERIOD_S == phase => hpa.sync(last.used(), last.ready, pods),
        _ => pods,
    })
}

fn figures([ours, theirs, luckiest]: [WorkerHours; 3]) -> Value {
    json!({
        "unmet_worker_hours": ours.unmet,
        "hpa_unmet_worker_hours": theirs.unmet,
        "hpa_in_step_unmet_worker_hours": luckiest.unmet,
        "worker_hours": ours.paid,
        "hpa_worker_hours": theirs.paid,
        "unmet_over_hpa": (theirs.unmet > 0.0).then(|| ours.unmet / theirs.unmet),
        "unmet_over_hpa_in_step": (luckiest.unmet > 0.0).then(|| ours.unmet / luckiest.unmet),
        "worker_hours_over_hpa": ours.paid / theirs.paid,
    })
}

pub(super) fn run(data: &Path) -> Result<Value> {
    let folder = data.join("demand");
    let files = std::fs::read_dir(&folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut paths = files.map(|file| Ok(file?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv")));
    paths.sort();
    ensure!(!paths.is_empty(), "{} holds no CSV file", folder.display());
    let mut traces = Map::new();
    let mut totals = [WorkerHours::default(); 3];
    let mut worse = 0;
    for path in paths {
        let players = trace::read(&path).with_context(|| format!("cannot use {}", path.display()))?;
        let peak = players.iter().copied().fold(0.0, f32::max);
        let samples: Vec<_> = players.iter().map(|players| players * PEAK_WORKERS / peak).collect();
        let phases: Vec<_> = (0..hpa::PERIOD_S).map(|phase| autoscaler(&samples, phase)).collect();
        let mean =
            |figure: fn(&WorkerHours) -> f64| phases.iter().map(figure).sum::<f64>() / phases.len() as f64;
        let ours = operator(&samples);
        let theirs = WorkerHours { unmet: mean(|run| run.unmet), paid: mean(|run| run.paid) };
        worse += u32::from(ours.unmet > theirs.unmet);
        let results = [ours, theirs, phases[0]];
        for (total, result) in totals.iter_mut().zip(results) {
            total.unmet += result.unmet;
            total.paid += result.paid;
        }
        let mut row = figures(results);
        row["rows"] = samples.len().into();
        traces.insert(path.file_stem().unwrap_or_default().to_string_lossy().into(), row);
    }
    let mut all = figures(totals);
    all["traces_with_more_unmet"] = worse.into();
    all["traces"] = traces.into();
    Ok(all)
}
