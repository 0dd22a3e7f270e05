//! One gateway process under many sessions, each of which reports once a second and probes as the SDK does.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use fogline_platform::{CancellationToken, ops};
use fogline_policy::{Activity, ProbeSchedule};
use fogline_protocol::{
    PROBE,
    control::{Ask, Device, Group, Link, Report, to_game, to_gateway::Body},
    route,
};
use fogline_testkit::{
    client::{Backend, Client, Dialler, TransportKind},
    servers::wait_for,
    stack::{KEY, Stack},
};
use futures_util::FutureExt;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tokio::{
    runtime::Builder,
    task::JoinSet,
    time::{Instant, MissedTickBehavior},
};

use super::{quantile, worst};
use crate::process;

/// The requests for help in a second, over all sessions.
const ASKS_PER_SECOND: f64 = 100.0;
const ARRIVALS_PER_SECOND: u32 = 150;
const SESSIONS_PER_SOCKET: usize = 500;
/// How often the SDK looks whether a probe is due.
const LINK_TICK: Duration = Duration::from_millis(100);
const SETTLING: Duration = Duration::from_secs(6);
const PLAYERS_NAP: Duration = Duration::from_millis(1);
const PROCESSES: [&str; 5] = ["gateway", "nats", "ingest", "redis", "decision"];

#[derive(Debug, Default)]
struct Tally {
    reports: AtomicU64,
    probes: AtomicU64,
    echoes: AtomicU64,
    /// The requests that the decision engine did not answer in time.
    undecided: AtomicU64,
    decision_ms: Mutex<Vec<f64>>,
    stop: CancellationToken,
}

/// The report of a game that is doing well.
fn report() -> Report {
    let group = |(name, kind): (&str, &str)| Group {
        name: name.into(),
        kind: kind.into(),
        objects: 100,
        awake: 50,
        tick_hz: 60,
        cores: 0.02,
        ..Group::default()
    };
    Report {
        fps: 60.0,
        target_fps: 60.0,
        rtt_ms: 20.0,
        groups: [("debris", "physics"), ("crowd", "ai"), ("sparks", "graphics")].map(group).into(),
        links: vec![Link { site: "hub".into(), rtt_ms: 20.0, jitter_ms: 1.0, loss_percent: 0.1 }],
        device: Some(Device { cpu_percent: Some(40.0), memory_percent: Some(50.0), ..Device::default() }),
        worst_frame_ms: Some(18.0),
        busy_ms: Some(9.0),
        cpu_ms: Some(8.0),
        ..Report::default()
    }
}

struct Player {
    dialler: Arc<Dialler>,
    token: String,
    /// The chance that the player asks for help in each second.
    ask_chance: f64,
    tally: Arc<Tally>,
}

impl Player {
    /// Sends a probe if one is due, and counts the echoes that have come.
    fn probe(&self, client: &Client, schedule: &mut ProbeSchedule, activity: Activity) -> bool {
        let connection = &client.0.connection;
        while connection.receive_datagram().now_or_never().flatten().is_some() {
            self.tally.echoes.fetch_add(1, Relaxed);
        }
        let is_due = schedule.take_turn(Instant::now().into_std(), activity);
        if is_due {
            connection.send_datagram(route(PROBE, &[0; 4]));
            self.tally.probes.fetch_add(1, Relaxed);
        }
        is_due
    }

    async fn play(self, over: TransportKind) -> Result<()> {
        let mut client = self.dialler.join(over, &self.token).await?;
        let mut schedule = ProbeSchedule::new(Instant::now().into_std());
        while self.probe(&client, &mut schedule, Activity::Active) {
            tokio::time::sleep(LINK_TICK).await;
        }
        let mut active_until = Instant::now();
        let second = Duration::from_secs(1);
        let mut seconds = tokio::time::interval_at(Instant::now() + second.mul_f64(fastrand::f64()), second);
        seconds.set_missed_tick_behavior(MissedTickBehavior::Skip);
        while !self.tally.stop.is_cancelled() {
            let is_active = Instant::now() < active_until;
            if is_active {
                tokio::time::sleep(second / 2).await;
                self.probe(&client, &mut schedule, Activity::Active);
            }
            seconds.tick().await;
            self.probe(
                &client,
                &mut schedule,
                if is_active { Activity::Active } else { Activity::Reporting },
            );
            client.send(Body::Report(report())).await?;
            self.tally.reports.fetch_add(1, Relaxed);
            if fastrand::f64() < self.ask_chance {
                let began = Instant::now();
                active_until = began + ProbeSchedule::ACTIVE_MEMORY;
                let report = Report { fps: 30.0, ..report() };
                let ask = Ask {
                    fps: report.fps,
                    group: report.groups.first().cloned(),
                    report: Some(report),
                    ..Ask::default()
                };
                let answer = client.ask(Body::Ask(ask)).await?;
                let is_decided = matches!(answer, to_game::Body::Decision(decision) if !decision.reason.contains("cannot be reached"));
                self.tally.undecided.fetch_add((!is_decided).into(), Relaxed);
                self.tally.decision_ms.lock().push(began.elapsed().as_secs_f64() * 1e3);
            }
        }
        client.0.writer.finish().await;
        Ok(())
    }
}

fn hold(count: usize, over: TransportKind, length: Duration) -> Result<Value> {
    let one_game = ["FOGLINE_MAX_CONNECTIONS_PERCENT_PER_GAME=100", "FOGLINE_MEMORY_BUDGET_MIB=1536"]
        .map(String::from)
        .into();
    let mut stack = Stack::services_in(&std::env::current_exe()?, one_game)?;
    let backend = Backend::new(&stack.url(), KEY);
    // The players are woken in batches, so that they leave the machine to the gateway.
    let runtime = Builder::new_multi_thread()
        .enable_all()
        .on_thread_park(|| std::thread::sleep(PLAYERS_NAP))
        .build()?;
    let _entered = runtime.enter();
    let tally = Arc::<Tally>::default();
    let sessions = (0..count).map(|_| backend.session()).collect::<Result<Vec<_>>>()?;
    let mut players = JoinSet::new();
    let mut due = Instant::now();
    for sharers in sessions.chunks(SESSIONS_PER_SOCKET) {
        let dialler = Arc::new(Dialler::new(&sharers[0])?);
        for credentials in sharers {
            let dialler = dialler.clone();
            let token = credentials.token.clone();
            let tally = tally.clone();
            let player =
                Player { dialler, token, ask_chance: (ASKS_PER_SECOND / count as f64).min(0.2), tally };
            players.spawn(player.play(over));
            due += Duration::from_secs(1) / ARRIVALS_PER_SECOND;
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
        }
    }
    tracing::info!("{count} sessions have arrived over {over:?}");
    std::thread::sleep(SETTLING);

    let pids = PROCESSES.map(|name| (name, stack.server(name).pid()));
    let pids: Vec<_> = pids.into_iter().chain([("generator", std::process::id())]).collect();
    let cpu = || pids.iter().map(|(_, pid)| process::cpu_seconds(*pid)).collect::<Result<Vec<_>>>();
    let before = cpu()?;
    let sent_before = tally.reports.load(Relaxed);
    let began = Instant::now();
    tally.decision_ms.lock().clear();
    std::thread::sleep(length);
    let after = cpu()?;
    let sent = tally.reports.load(Relaxed) - sent_before;
    let seconds = began.elapsed().as_secs_f64();
    let mut decision_ms = std::mem::take(&mut *tally.decision_ms.lock());
    let held =
        stack.metric("gateway", "fogline_gateway_connections").context("the gateway does not answer")?;
    let memory_mb = process::peak_mb(pids[0].1)?;

    tally.stop.cancel();
    let failures: Vec<_> = runtime.block_on(players.join_all()).into_iter().filter_map(Result::err).collect();
    if let Some(error) = failures.first() {
        tracing::warn!("{} sessions failed, the first since {error:#}", failures.len());
    }
    let counted = |name| stack.metric("ingest", name).unwrap_or_default();
    let ingested =
        || counted("fogline_reports_total{outcome=\"accepted\"}") - counted("fogline_unstored_reports_total");
    let mut last = f64::NAN;
    wait_for("ingest to finish", || {
        std::thread::sleep(Duration::from_millis(700));
        (std::mem::replace(&mut last, ingested()) == last).then_some(())
    })?;
    let cores = pids
        .iter()
        .zip(before.iter().zip(after))
        .map(|((name, _), (before, after))| (name.to_string(), ((after - before) / seconds).into()));
    Ok(json!({
        "sessions": held,
        "failed_sessions": failures.len(),
        "reports_per_second": sent as f64 / seconds,
        "echoed_share": tally.echoes.load(Relaxed) as f64 / tally.probes.load(Relaxed) as f64,
        "ingested_share": last / tally.reports.load(Relaxed) as f64,
        "gateway_memory_mb": memory_mb,
        "cores": cores.collect::<Map<_, _>>(),
        "decisions": decision_ms.len(),
        "undecided": tally.undecided.load(Relaxed),
        "decision_median_ms": quantile(&mut decision_ms, 0.5),
        "decision_p99_ms": quantile(&mut decision_ms, 0.99),
    }))
}

pub(super) fn run(count: Option<u32>, length: Duration, only: &[String]) -> Result<Value> {
    let [quic, sockets] = [20_000, 19_600].map(|usual| count.unwrap_or(usual) as usize);
    let files = ops::raise_open_files().unwrap_or(u64::MAX);
    ensure!(
        files > sockets as u64 + 300,
        "a process may open only {files} files here: raise `ulimit -Hn`, or give fewer --objects"
    );
    let mut plan =
        vec![("quic", TransportKind::Quic, quic), ("websocket", TransportKind::WebSocket, sockets)];
    super::choose(&mut plan, only, |(name, ..)| name.to_string())?;
    let mut runs = Map::new();
    for (name, transport, count) in plan {
        runs.insert(name.into(), hold(count, transport, length)?);
    }
    let figures = [
        ("ingested_share", f64::min as fn(_, _) -> _),
        ("gateway_memory_mb", f64::max),
        ("decision_p99_ms", f64::max),
    ];
    let worsts = figures.map(|(figure, pick)| (figure.to_owned(), worst(&runs, figure, pick).into()));
    runs.extend(worsts);
    Ok(runs.into())
}
