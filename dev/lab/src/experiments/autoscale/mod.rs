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
/// How old the operator's news is: from Prometheus, and of a group that was turned down.
const SCRAPE_LAG_S: usize = 7;
const BUS_LAG_S: usize = 1;
/// Players' groups to a worker.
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

/// Unmet demand and workers, both in worker-hours. `scale` gets every second so far, and the pods that there are.
fn play(samples: &[f32], mut scale: impl FnMut(&[Second], u32) -> u32) -> (f64, f64) {
    let (mut ready, mut starting) = ((samples[0] / hpa::TARGET).ceil() as u32, VecDeque::new());
    let (mut past, mut unmet, mut paid) = (Vec::new(), 0.0, 0.0);
    for now in 0..samples.len() * trace::STEP_S {
        while starting.pop_front_if(|made| now >= *made + STARTUP_S).is_some() {
            ready += 1;
        }
        let second = Second { demand: samples[now / trace::STEP_S], ready };
        past.push(second);
        let wanted = scale(&past, ready + starting.len() as u32);
        ready = ready.min(wanted);
        starting.resize((wanted - ready) as usize, now);
        (unmet, paid) = (unmet + f64::from(second.demand - second.used()), paid + f64::from(wanted));
    }
    (unmet / 3_600.0, paid / 3_600.0)
}

fn operator(samples: &[f32]) -> (f64, f64) {
    let (mut scaler, rules, start) =
        (Scaler::default(), ScalingRules::with_defaults(1.0, 1_000), Instant::now());
    play(samples, |past, planned| {
        let [scraped, heard] = [SCRAPE_LAG_S, BUS_LAG_S].map(|lag| past[past.len().saturating_sub(lag + 1)]);
        let site = ScalingSite {
            name: "hub".into(),
            planned,
            free_cores: vec![1.0 - heard.used() / heard.ready as f32; heard.ready as usize],
            reading: Some(SiteReading {
                used_cores: scraped.used(),
                groups: scraped.used() * GROUPS,
                late: 0.0,
            }),
            startup: Duration::from_secs(STARTUP_S as u64),
            ..ScalingSite::default()
        };
        let (now, pool_demand) = (
            start + Duration::from_secs(past.len() as u64),
            PoolDemand { seen: &scraped.unmet(), waiting: &heard.unmet() },
        );
        scaler.plan(now, &rules, &[site], pool_demand).targets[0].workers
    })
}

/// It sees the use of the present second, with no lag. `phase` is how long after a step it first looks.
fn autoscaler(samples: &[f32], phase: usize) -> (f64, f64) {
    let mut hpa = Hpa::default();
    play(samples, |past, pods| match past {
        [.., last] if (past.len() - 1) % hpa::PERIOD_S == phase => hpa.sync(last.used(), last.ready, pods),
        _ => pods,
    })
}

fn figures([ours, theirs, luckiest]: [(f64, f64); 3]) -> Value {
    json!({
        "unmet_worker_hours": ours.0, "hpa_unmet_worker_hours": theirs.0, "hpa_in_step_unmet_worker_hours": luckiest.0,
        "worker_hours": ours.1, "hpa_worker_hours": theirs.1,
        "unmet_over_hpa": (theirs.0 > 0.0).then(|| ours.0 / theirs.0),
        "unmet_over_hpa_in_step": (luckiest.0 > 0.0).then(|| ours.0 / luckiest.0),
        "worker_hours_over_hpa": ours.1 / theirs.1,
    })
}

pub(super) fn run(data: &Path) -> Result<Value> {
    let folder = data.join("demand");
    let files = std::fs::read_dir(&folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut paths = files.map(|file| Ok(file?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv")));
    paths.sort();
    ensure!(!paths.is_empty(), "{} holds no CSV file", folder.display());
    let (mut traces, mut totals, mut worse) = (Map::new(), [(0.0, 0.0); 3], 0);
    for path in paths {
        let players = trace::read(&path).with_context(|| format!("cannot use {}", path.display()))?;
        let peak = players.iter().copied().fold(0.0, f32::max);
        let samples: Vec<_> = players.iter().map(|players| players * PEAK_WORKERS / peak).collect();
        let phases: Vec<_> = (0..hpa::PERIOD_S).map(|phase| autoscaler(&samples, phase)).collect();
        let mean =
            |figure: fn(&(f64, f64)) -> f64| phases.iter().map(figure).sum::<f64>() / phases.len() as f64;
        let results = [operator(&samples), (mean(|run| run.0), mean(|run| run.1)), phases[0]];
        worse += u32::from(results[0].0 > results[1].0);
        totals = std::array::from_fn(|at| (totals[at].0 + results[at].0, totals[at].1 + results[at].1));
        let mut row = figures(results);
        row["rows"] = samples.len().into();
        traces.insert(path.file_stem().unwrap_or_default().to_string_lossy().into(), row);
    }
    let mut all = figures(totals);
    (all["traces_with_more_unmet"], all["traces"]) = (worse.into(), traces.into());
    Ok(all)
}
