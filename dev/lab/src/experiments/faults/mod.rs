//! Games that audit themselves, while every process is killed, frozen and restarted at random.

mod auditor;
mod schedule;
mod store;

use std::{
    sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use auditor::{AuditCounts, Auditor};
use fogline_sample::pacer::{Pacer, Throttle};
use fogline_sdk::Access;
use fogline_testkit::{
    servers::wait_for,
    stack::{KEY, Stack},
};
use schedule::{FaultAction, LONG_LIVED_SERVICES};
use serde_json::{Map, Value, json};

use super::quantile;
use crate::process;

/// A game whose objects have stood still for this long has stopped.
const STOPPED_MS: f64 = 3_000.0;
const WORKERS: [(&str, &str); 4] = [
    ("physics-worker", "physics"),
    ("physics-worker-2", "physics"),
    ("ai-worker", "ai"),
    ("ai-worker-2", "ai"),
];

/// What the experiment signals to its games' threads: to give no more commands, and then to end.
#[derive(Debug, Default)]
struct Signals {
    is_calm: AtomicBool,
    is_over: AtomicBool,
}

fn play(access: Access, seed: u64, signals: &Signals, remote: &AtomicU32) -> Result<AuditCounts> {
    let mut game = Auditor::new(access, seed)?;
    let mut pacer = Pacer::new(Throttle::None);
    while !(signals.is_over.load(Relaxed) && game.is_settled()) {
        game.frame(pacer.wait().0, !signals.is_calm.load(Relaxed))?;
        remote.store(game.remote_groups(), Relaxed);
    }
    Ok(game.audit_counts)
}

fn leases(stack: &Stack) -> Option<f64> {
    WORKERS.iter().map(|(name, kind)| stack.metric(name, &format!("fogline_{kind}_worker_leases"))).sum()
}

/// Runs the schedule of faults. Returns how many there were, and how each long-lived process's memory grew.
fn strike(stack: &mut Stack, length: Duration, seed: u64) -> Result<(usize, Map<String, Value>)> {
    let pids = LONG_LIVED_SERVICES.map(|name| (name, stack.server(name).pid()));
    let mut samples: Vec<_> = pids
        .into_iter()
        .chain([("games", std::process::id())])
        .map(|(name, pid)| (name, pid, Vec::new()))
        .collect();
    let acts = schedule::draw(length, seed);
    let began = Instant::now();
    for (at, name, act) in &acts {
        std::thread::sleep(at.saturating_sub(began.elapsed()));
        tracing::info!("{:>5.1} s  {act:?} {name}", at.as_secs_f32());
        let server = stack.server(name);
        match act {
            FaultAction::Kill => server.kill(),
            FaultAction::Freeze => server.freeze()?,
            FaultAction::Drain => server.terminate()?,
            FaultAction::Restart => server.restart()?,
            FaultAction::Thaw => server.thaw()?,
        }
        for (_, pid, megabytes) in &mut samples {
            megabytes.push(process::resident_mb(*pid)?);
        }
    }
    // The first two fifths of the run are left out, since buffers and caches are still filling.
    let memory = samples.into_iter().map(|(name, _, mut megabytes)| {
        let fifth = megabytes.len() / 5;
        let [middle, end] =
            [2, 4].map(|part| quantile(&mut megabytes[part * fifth..][..fifth], 0.5).unwrap_or(f64::NAN));
        (name.into(), json!({ "middle_mb": middle, "end_mb": end, "growth": end / middle }))
    });
    Ok((acts.len() / 2, memory.collect()))
}

pub(super) fn run(games: usize, length: Duration, seed: u64, only: &[String]) -> Result<Value> {
    let mut runs = vec!["processes", "store"];
    super::choose(&mut runs, only, |name| name.to_string())?;
    let mut figures =
        if runs.contains(&"processes") { break_processes(games, length, seed)? } else { json!({}) };
    if runs.contains(&"store") {
        figures["store"] = store::run()?;
    }
    Ok(figures)
}

fn break_processes(games: usize, length: Duration, seed: u64) -> Result<Value> {
    let mut stack = Stack::services(&std::env::current_exe()?)?;
    for name in LONG_LIVED_SERVICES {
        stack.add(name, name.trim_end_matches("-2"), &[])?;
    }
    stack.wait_for_workers(4)?;
    let homes = [stack.url(), stack.server("gateway-2").url("http")];
    let signals = &Signals::default();
    let remote = (0..games).map(|_| AtomicU32::default()).collect::<Vec<_>>();
    let all_offloaded = || {
        (remote.iter().map(|groups| groups.load(Relaxed)).sum::<u32>() as usize == 2 * games).then_some(())
    };
    let (mut figures, audit_counts) = std::thread::scope(|scope| {
        let start = |(remote, number): (_, u64)| {
            let access = Access::api_key(&homes[number as usize % 2], KEY);
            scope.spawn(move || play(access, seed.wrapping_add(number), signals, remote))
        };
        let players: Vec<_> = remote.iter().zip(0..).map(start).collect();
        let figures = (|| {
            wait_for("every group to have a worker", all_offloaded)?;
            let (faults, memory) = strike(&mut stack, length, seed)?;
            signals.is_calm.store(true, Relaxed);
            let mended = Instant::now();
            let recovery = wait_for("every group to have a worker again", all_offloaded)
                .map(|()| mended.elapsed().as_secs_f64());
            let surplus = || {
                Some(
                    leases(&stack)?
                        - remote.iter().map(|groups| f64::from(groups.load(Relaxed))).sum::<f64>(),
                )
            };
            _ = wait_for("leases that have no group to expire", || {
                surplus().filter(|surplus| *surplus == 0.0)
            });
            anyhow::Ok(json!({
                "games": games, "seconds": length.as_secs(), "seed": seed, "faults": faults,
                "all_offloaded_again_s": recovery.ok(), "surplus_leases": surplus(),
                "memory_growth": super::worst(&memory, "growth", f64::max), "memory": memory,
            }))
        })();
        signals.is_calm.store(true, Relaxed);
        signals.is_over.store(true, Relaxed);
        let audit_counts =
            players.into_iter().map(|player| player.join().map_err(|_| anyhow!("a game crashed"))?);
        anyhow::Ok((figures?, audit_counts.collect::<Result<Vec<_>>>()?))
    })?;
    _ = wait_for("every lease to end", || leases(&stack).filter(|left| *left == 0.0));
    figures["leaked_leases"] = leases(&stack).context("a worker does not answer")?.into();
    figures["stopped_games"] = audit_counts
        .iter()
        .filter(|game| game.longest_still_ms >= STOPPED_MS || game.failed_groups > 0)
        .count()
        .into();
    for (name, value) in audit_counts.iter().filter_map(|game| json!(game).as_object().cloned()).flatten() {
        figures[&name] = match value.as_u64() {
            Some(count) => (count + figures[&name].as_u64().unwrap_or(0)).into(),
            None => {
                value.as_f64().unwrap_or_default().max(figures[&name].as_f64().unwrap_or_default()).into()
            }
        };
    }
    Ok(figures)
}
