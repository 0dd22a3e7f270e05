//! A game that takes all that it may, beside a steady neighbour, with each process held to the chart's limits.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use fogline_sdk::Access;
use fogline_testkit::{
    client::Backend,
    servers::{Server, free_address, installed},
    stack::{KEY, OTHER_KEY, POD_LIMITS_MIB, Stack, THIRD_KEY},
};
use serde_json::{Map, Value, json};

use super::victim::Victim;
use crate::{
    experiments::{PATIENCE, quantile},
    process,
};

/// The greedy game's quota is over half of what the physics worker admits, and the newcomer's fits in the rest.
const PROFILES: &str = r#"{"default": {"quota": {"cores": 0.4}}, "third": {"quota": {"cores": 0.1}}}"#;
const NEWCOMERS: u32 = 10;
const NEWCOMER_PATIENCE: Duration = Duration::from_secs(10);
/// Leases whose game has gone expire after 10 s, and so do the worlds that a gateway follows.
const SETTLING: Duration = Duration::from_secs(15);
const COUNTING: Duration = Duration::from_secs(6);
/// The mebibytes that each service's caches may keep: a sixth of a gateway's budget, and a quarter of a worker's.
const CACHES_MIB: [(&str, f64); 5] =
    [("gateway", 128.0), ("physics-worker", 384.0), ("ai-worker", 384.0), ("decision", 0.0), ("ingest", 0.0)];
const MB_PER_MIB: f64 = 1.048_576;

/// Starts newcomers one after another through `length`. Returns how long each took to get a worker, or why it got none.
fn newcomers(url: &str, length: Duration) -> Vec<Result<f64>> {
    let began = Instant::now();
    let arrive = |number: u32| {
        std::thread::sleep((length * number / NEWCOMERS).saturating_sub(began.elapsed()));
        let arrived = Instant::now();
        Victim::start(Access::api_key(url, THIRD_KEY), NEWCOMER_PATIENCE)
            .map(|_| arrived.elapsed().as_secs_f64())
    };
    (0..NEWCOMERS).map(arrive).collect()
}

fn delete_worlds(backend: &Backend) -> Result<()> {
    let (_, listing) = backend.call("GET", "/worlds", &Value::Null)?;
    for world in listing["worlds"].as_array().context("the worlds cannot be listed")? {
        backend.call(
            "DELETE",
            &format!("/worlds/{}", world["world"].as_str().unwrap_or_default()),
            &Value::Null,
        )?;
    }
    Ok(())
}

/// The cores that the physics worker counts, over those that the kernel counts for it.
fn counted_over_kernel(stack: &Stack, neighbour: &mut Victim) -> Result<f64> {
    let pid = stack.pid("physics-worker");
    let (began, before) = (Instant::now(), process::thread_cpu_seconds(pid)?);
    let mut counted = 0.0;
    for _ in 0..3 {
        neighbour.play(COUNTING / 3)?;
        counted +=
            stack.metric("physics-worker", "fogline_physics_worker_used_cores").unwrap_or_default() / 3.0;
    }
    Ok(counted / ((process::thread_cpu_seconds(pid)? - before) / began.elapsed().as_secs_f64()))
}

pub(super) fn run(length: Duration, seed: u64) -> Result<Value> {
    let program = std::env::current_exe()?;
    let mut stack = Stack::within_pod_limits(&program, PROFILES, None)?;
    let url = stack.url();
    let mut neighbour = Victim::start(Access::api_key(&url, OTHER_KEY), PATIENCE)?;
    let mut quiet = neighbour.play((length / 10).max(Duration::from_secs(3)))?;
    let before_mb = CACHES_MIB.map(|(name, _)| process::resident_mb(stack.pid(name)));

    let (gateway, seed) = (format!("FOGLINE_GATEWAY={url}"), format!("--seed={seed}"));
    let command = [&gateway, "nice", "-n19", &program.to_string_lossy(), "greedy-game", &seed];
    let mut greedy = Server::spawn(&installed("env")?, &command, free_address()?)?;
    let (delays, waits) = std::thread::scope(|scope| {
        let arrivals = scope.spawn(|| newcomers(&url, length));
        (neighbour.play(length), arrivals.join())
    });
    let (mut delays, waits) = (delays?, waits.map_err(|_| anyhow!("a newcomer crashed"))?);
    ensure!(greedy.exit().is_none(), "the greedy game ended: {}", greedy.log());
    greedy.kill();
    let mut acts = Map::new();
    for line in greedy.log().lines() {
        let count = acts.entry(line).or_insert(0.into());
        *count = (count.as_u64().unwrap_or(0) + 1).into();
    }

    let killed: Vec<_> = POD_LIMITS_MIB
        .iter()
        .map(|(name, _)| *name)
        .filter(|name| stack.server(name).exit().is_some())
        .collect();
    if !killed.is_empty() {
        return Ok(json!({ "killed": killed, "acts": acts }));
    }
    std::thread::scope(|scope| {
        let deleting = scope.spawn(|| delete_worlds(&Backend::new(&url, KEY)));
        while !deleting.is_finished() {
            neighbour.play(SETTLING / 100)?;
        }
        deleting.join().map_err(|_| anyhow!("the worlds were not deleted"))?
    })?;
    neighbour.play(SETTLING)?;
    let counted_over_kernel = counted_over_kernel(&stack, &mut neighbour)?;
    let mut memory = Map::new();
    for (name, limit_mib) in POD_LIMITS_MIB {
        let peak_mib = process::peak_mb(stack.pid(name))? / MB_PER_MIB;
        memory.insert(name.into(), json!({ "peak_mib": peak_mib, "limit_mib": limit_mib }));
    }
    for ((name, cache_mib), before_mb) in CACHES_MIB.into_iter().zip(before_mb) {
        memory[name]["kept_mib"] =
            ((process::resident_mb(stack.pid(name))? - before_mb?) / MB_PER_MIB).into();
        memory[name]["cache_mib"] = cache_mib.into();
    }
    let [quiet, loaded] = [&mut quiet, &mut delays].map(|delays| quantile(delays, 0.99));
    let refusals: Vec<_> = waits.iter().filter_map(|wait| Some(wait.as_ref().err()?.to_string())).collect();
    Ok(json!({
        "killed": killed, "seconds": length.as_secs(), "acts": acts, "memory": memory,
        "neighbour_fallbacks": neighbour.fallbacks, "quiet_p99_ms": quiet, "loaded_p99_ms": loaded,
        "p99_rise": loaded.zip(quiet).map(|(loaded, quiet)| loaded / quiet - 1.0),
        "newcomers_admitted": waits.iter().flatten().count() as f64 / f64::from(NEWCOMERS),
        "newcomers_refused": refusals,
        "newcomers_longest_wait_s": waits.iter().flatten().copied().reduce(f64::max),
        "counted_over_kernel_cores": counted_over_kernel,
    }))
}
