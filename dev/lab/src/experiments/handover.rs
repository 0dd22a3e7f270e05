//! How long a weak game's group takes to reach a worker, from the grant, over real QUIC with no loss.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fogline_sample::scene::{GroupOptions, Scene};
use fogline_sdk::{EmulatedLink, Event, Pin, Placement};
use fogline_testkit::stack::Stack;
use serde_json::{Map, Value, json};

use super::{CPU_SHARE, PATIENCE, weak_run::WeakRun, worst};

const ROUND_TRIPS_MS: [u64; 4] = [0, 50, 100, 300];
const ROUNDS: usize = 3;
/// The game plays alone for this long first, as it does before it asks for help.
const ALONE: Duration = Duration::from_secs(3);

/// Times one hand-over. The worker is new, so a crowd's mesh has to be sent too.
fn once(scene: &Scene, rtt: Duration) -> Result<Duration> {
    let stack = Stack::dev(&std::env::current_exe()?, &[])?;
    let options = GroupOptions { pin: Pin::Local, ..GroupOptions::default() };
    let mut weak_run =
        WeakRun::start(stack.access(), EmulatedLink::default().rtt(rtt), scene, options, CPU_SHARE)?;
    loop {
        ensure!(weak_run.game.wall < PATIENCE, "no worker took the group");
        if weak_run.game.wall >= ALONE && weak_run.game.session.connection().is_some() {
            weak_run.game.session.pin(weak_run.game.scene_groups[0].group, Pin::Remote)?;
        }
        for event in weak_run.frame()?.1 {
            if let Event::Moved { to: Placement::Remote { .. }, took, .. } = event {
                let opens = stack.metric("dev", "fogline_gateway_opens_total");
                ensure!(opens == Some(1.0), "the first attempt came to nothing");
                return Ok(took);
            }
        }
    }
}

/// Times hand-overs of `scenes`. Each comes with its name, and the number of round trips that it is allowed.
pub(super) fn run(mut scenes: Vec<(&str, Scene, u32)>, only: &[String]) -> Result<Value> {
    super::choose(&mut scenes, only, |(name, ..)| name.to_string())?;
    let mut figures = json!({});
    for (name, scene, trips) in &scenes {
        let mut runs = Map::new();
        for rtt in ROUND_TRIPS_MS.map(Duration::from_millis) {
            tracing::info!("{name}, {rtt:?}");
            let mut times = (0..ROUNDS)
                .map(|_| once(scene, rtt))
                .collect::<Result<Vec<_>>>()
                .context(name.to_string())?;
            times.sort();
            let ms = |time: Duration| time.as_secs_f64() * 1e3;
            let median = ms(times[ROUNDS / 2]);
            let longest = ms(times[ROUNDS - 1]);
            let run = json!({ "median_ms": median, "longest_ms": longest, "beyond_round_trips_ms": longest - ms(rtt * *trips) });
            runs.insert(format!("rtt_{}ms", rtt.as_millis()), run);
        }
        figures[format!("{name}_beyond_{trips}_round_trips_ms")] =
            worst(&runs, "beyond_round_trips_ms", f64::max).into();
        figures[*name] = runs.into();
    }
    Ok(figures)
}
