//! A launch day and the loss of a region, for a million sessions, in virtual time.
//!
//! The decision engines and an ingest replica are the real services, on the in-memory bus. Each is [metered](meter), and
//! is held up for as long as its work really took. The players, gateways and workers are models round the real policies.
//! The same models then drive real processes at a size that fits this machine, to check the figures.

mod costs;
mod day;
mod geography;
mod meter;
mod operator;
mod outcome;
mod player;
mod scrape;
mod site;
mod traffic;

use std::{collections::BTreeMap, io::Write, time::Duration};

use anyhow::Result;
use costs::Costs;
use day::Day;
use fogline_decision_engine::Settings;
use fogline_platform::{Bus, Context, Signer, Store};
use fogline_testkit::stack::Stack;
use geography::Geography;
use meter::Meter;
use operator::Operator;
use outcome::Outcome;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use traffic::Traffic;

use super::quantile;
use crate::process;

const GAMES: usize = 10;
const SESSIONS_PER_SITE: usize = 5_000;
const SESSIONS_PER_ENGINE: usize = 100_000;
const SESSIONS_PER_INGEST: usize = 25_000;
/// The real processes have one ingest replica's share of sessions, which takes most of two cores with the models.
const CHECKED_SESSIONS: usize = SESSIONS_PER_INGEST;
/// A process's load is its mean over this many seconds.
const WINDOW_S: usize = 10;
/// NATS servers and Redis nodes are added until each takes no more than this many cores.
const FULL_CORES: f64 = 0.7;
const SCRAPE_PERIOD: Duration = Duration::from_secs(5);

/// How big a run is, and how long.
#[derive(Debug, Clone, Copy)]
struct Size {
    sessions: usize,
    length: Duration,
}

impl Size {
    fn sites(self) -> usize {
        (self.sessions / SESSIONS_PER_SITE).max(geography::REGIONS)
    }

    fn engines(self) -> usize {
        self.sessions.div_ceil(SESSIONS_PER_ENGINE)
    }

    /// Only one of them is run, with its share of the reports. It listens to the sites, so none would be busier.
    fn ingests(self) -> usize {
        self.sessions.div_ceil(SESSIONS_PER_INGEST)
    }
}

fn game_name(game: usize) -> String {
    format!("game-{game}")
}

/// Writes the engines' profiles. Each game has a quota, which they must track, though it is never reached.
fn write_profiles() -> Result<NamedTempFile> {
    let profile = |game| (game_name(game), json!({ "quota": { "groups": 1_000_000 } }));
    let mut file = NamedTempFile::new()?;
    file.write_all(json!((0..GAMES).map(profile).collect::<BTreeMap<_, _>>()).to_string().as_bytes())?;
    Ok(file)
}

/// Plays the day against whatever services are on `bus`. `scrape` reads ingest's metrics.
async fn play(
    size: Size,
    bus: &Bus,
    engines: Vec<Meter>,
    operator_meter: &Meter,
    scrape: impl AsyncFn() -> String,
) -> Result<(Outcome, Traffic)> {
    let geography = Geography::new(size.sites());
    let traffic = Traffic::start();
    let operator = Operator::new(&geography, size);
    let day = Day::new(size, geography, bus.clone(), traffic.clone(), engines, operator.goals());
    let scraping = async {
        loop {
            tokio::time::sleep(SCRAPE_PERIOD).await;
            operator.on_scrape(scrape().await);
        }
    };
    let outcome = tokio::select! {
        outcome = day.play() => outcome,
        stopped = operator_meter.run(operator.run(bus)) => match stopped? {},
        stopped = traffic.tap(bus) => match stopped? {},
        never = scraping => never,
    };
    Ok((outcome, traffic))
}

/// The cores that each part of the hub takes, in each second.
#[derive(Debug)]
struct Load {
    engines: Vec<Vec<f64>>,
    ingest: Vec<f64>,
    operator: Vec<f64>,
    nats: Vec<f64>,
    redis: Vec<f64>,
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

fn peak(cores: &[f64]) -> f64 {
    cores.windows(WINDOW_S).map(mean).fold(mean(cores), f64::max)
}

fn simulate(size: Size, costs: &Costs) -> Result<(Outcome, Load)> {
    let profiles = write_profiles()?;
    let rules = Settings { profiles: Some(profiles.path().into()), ..Settings::default() }.check()?;
    let day = async {
        let bus = Bus::memory();
        let signer = fogline_platform::Reloadable::from(Signer::generate());
        let engines: Vec<_> = (0..size.engines()).map(|_| Meter::start()).collect();
        for meter in engines.clone() {
            let context = Context::new(bus.clone());
            let engine =
                fogline_decision_engine::run(context, Store::memory(), signer.clone(), rules.clone());
            tokio::spawn(async move { meter.run(engine).await });
        }
        let ingest_meter = Meter::start();
        let context = Context::new(bus.clone());
        let metrics = context.metrics.clone();
        let meter = ingest_meter.clone();
        tokio::spawn(async move { meter.run(fogline_telemetry_ingest::run(context, Store::memory())).await });
        let scrape = async || ingest_meter.run(async { metrics.text() }).await;
        let operator_meter = Meter::start();
        let (outcome, traffic) = play(size, &bus, engines.clone(), &operator_meter, scrape).await?;

        let seconds = traffic.seconds(size.length);
        let with_meter = |meter: &Meter, cost: fn(&Costs, Size, &traffic::Second) -> f64| {
            seconds
                .iter()
                .enumerate()
                .map(|(at, second)| meter.cores(at) + cost(costs, size, second))
                .collect()
        };
        let load = Load {
            engines: engines.iter().map(|meter| with_meter(meter, Costs::engine_cores)).collect(),
            ingest: with_meter(&ingest_meter, Costs::ingest_cores),
            operator: with_meter(&operator_meter, Costs::operator_cores),
            nats: seconds.iter().map(|second| costs.nats_cores(size, second)).collect(),
            redis: seconds.iter().map(|second| costs.redis_cores(size, second)).collect(),
        };
        Ok((outcome, load))
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    // The engines would log each grant.
    tracing::subscriber::with_default(tracing::subscriber::NoSubscriber::new(), || runtime.block_on(day))
}

/// Plays a day against real processes, and in virtual time. Returns each process's mean cores, both ways.
fn check(size: Size, costs: &Costs) -> Result<Value> {
    let (mut modelled, load) = simulate(size, costs)?;
    let profiles = write_profiles()?;
    let flag = format!("--profiles={}", profiles.path().display());
    let mut stack = Stack::hub(&std::env::current_exe()?, &[&flag])?;
    let nats = stack.server("nats").url("nats");
    let modelled_cores = [
        ("decision", &load.engines[0]),
        ("ingest", &load.ingest),
        ("nats", &load.nats),
        ("redis", &load.redis),
    ];
    let cpu = || {
        modelled_cores
            .iter()
            .map(|(name, _)| process::cpu_seconds(stack.pid(name)))
            .collect::<Result<Vec<_>>>()
    };
    let before = cpu()?;
    let (mut real, _) = tokio::runtime::Handle::current().block_on(async {
        let bus = costs::connect(&nats).await?;
        let scrape = async || stack.get("ingest", "/metrics").unwrap_or_default();
        play(size, &bus, Vec::new(), &Meter::start(), scrape).await
    })?;
    let mut figures = json!({
        "sessions": size.sessions,
        "decision_p99_ms": {
            "model": quantile(&mut modelled.decision_ms, 0.99),
            "real": quantile(&mut real.decision_ms, 0.99),
        },
        "served_share": { "model": modelled.served_share, "real": real.served_share },
    });
    for ((name, cores), (before, after)) in modelled_cores.iter().zip(before.into_iter().zip(cpu()?)) {
        let real = (after - before) / size.length.as_secs_f64();
        figures[format!("{name}_cores")] =
            json!({ "model": mean(cores), "real": real, "model_over_real": mean(cores) / real });
    }
    Ok(figures)
}

pub(super) fn run(sessions: usize, length: Duration, only: &[String]) -> Result<Value> {
    let mut runs = vec!["model", "check"];
    super::choose(&mut runs, only, ToString::to_string)?;
    let costs = Costs::measure()?;
    let size = Size { sessions, length };
    let mut figures = if runs.contains(&"model") { model(size, &costs)? } else { json!({}) };
    figures["costs"] = json!(costs);
    if runs.contains(&"check") {
        figures["check"] = check(Size { sessions: sessions.min(CHECKED_SESSIONS), length }, &costs)?;
    }
    Ok(figures)
}

fn model(size: Size, costs: &Costs) -> Result<Value> {
    let (mut outcome, load) = simulate(size, costs)?;
    let engine = load.engines.iter().map(|cores| peak(cores)).fold(0.0, f64::max);
    let ingest = peak(&load.ingest);
    let operator = peak(&load.operator);
    let hub_site = costs.site_nats_cores(&outcome.hub);
    // In a cluster, most messages pass through two servers.
    let nats_servers = (2.0 * (peak(&load.nats) + hub_site) / FULL_CORES).ceil();
    Ok(json!({
        "sessions": outcome.sessions,
        "sites": size.sites(),
        "workers": outcome.peak_workers,
        "groups": outcome.peak_groups,
        "busiest_process_cores": engine.max(ingest).max(operator).max(outcome.site_operator_cores),
        "decision_p99_ms": quantile(&mut outcome.decision_ms, 0.99),
        "decision_median_ms": quantile(&mut outcome.decision_ms, 0.5),
        "worst_second_decision_p99_ms": outcome.worst_second_p99_ms,
        "decisions": outcome.decision_ms.len(),
        "undecided": outcome.undecided,
        "cores": {
            "engine": engine,
            "ingest": ingest,
            "hub_operator": operator,
            "site_operator": outcome.site_operator_cores,
            "nats_for_control": peak(&load.nats),
            "nats_for_the_hubs_own_workers": hub_site,
            "redis": peak(&load.redis),
        },
        "replicas": {
            "engines": size.engines(),
            "ingests": size.ingests(),
            "hub_gateways": outcome.hub.gateways,
            "nats_servers": nats_servers as u32,
            "redis_nodes": (peak(&load.redis) / FULL_CORES).ceil() as u32,
        },
        "largest_status_kb": outcome.largest_status_bytes as f64 / 1e3,
        "served_share_after_launch": outcome.served_share_after_launch,
        "served_share": outcome.served_share,
        "round_trip_ms": { "mean": outcome.mean_rtt_ms, "to_the_nearest_site": outcome.mean_nearest_rtt_ms },
        "lost_region": { "groups": outcome.displaced.len(), "served_again_after_s": outcome.recovery_s },
    }))
}
