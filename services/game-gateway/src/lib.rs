//! The game-gateway service: the HTTP API for game backends, a console, and WebTransport and WebSocket for games.
//!
//! Internal. Run it with `fogline gateway`. It keeps nothing that must outlive it: a token proves a
//! session, and a ticket finds a lease, through any replica.

mod certificates;
mod connection;
mod cpu_monitor;
mod directives;
mod games;
mod http;
mod hub;
mod leases;
mod levels;
mod limits;
mod metrics;
mod opening_leases;
mod outbox;
mod peers;
mod player_demux;
mod quic;
mod rate_limits;
mod settings;
mod site_status;
mod tcp;

use std::{
    io,
    net::{SocketAddr, TcpListener, UdpSocket},
    num::NonZeroU32,
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, Instant, SystemTime},
};

use anyhow::Context as _;
use fogline_platform::{
    Context, Keys, Reloadable, SessionClaims, ops,
    worlds::{WorldError, Worlds},
};
use fogline_policy::{SiteReporter, TtlMap};
use fogline_protocol::{
    AssetHash, Name,
    bus::{InspectRequest, WorkerStatus},
    control::Site,
    subjects,
};
use fogline_tenancy::{Cache, Holding, Turns, UsageLedger};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use limits::Limit;
use parking_lot::{Mutex, RwLock};
use rate_limits::LimitExceeded;
pub use settings::{Config, Settings};
use tcp::ListenerKind;
use tokio_util::task::TaskTracker;
use wtransport::quinn::VarInt;

const STATUS_PERIOD: Duration = Duration::from_secs(1);
/// How often the gateway looks for new keys and games, at its resident memory, and at whether the hub is due a status.
const CHECK_PERIOD: Duration = Duration::from_millis(200);
/// How long a client that has been turned away for lack of CPU or memory is told to wait.
const SHORTAGE_WAIT: Duration = Duration::from_secs(5);
/// New work leaves one part in this many of the budget really free. A world must apply what has been acknowledged, and
/// write its snapshots, however little is left.
const WORLDS_RESERVE_PARTS: usize = 8;
const SWEEP_PERIOD: Duration = Duration::from_secs(5);
/// The rate of the log lines that a client can cause at will.
const LOG_QUOTA: Quota = Quota::per_second(NonZeroU32::new(10).expect("it is not zero"));

/// One port, for HTTP over TCP and for QUIC over UDP.
#[derive(Debug)]
pub struct Sockets {
    tcp: TcpListener,
    udp: UdpSocket,
    pub address: SocketAddr,
}

impl Sockets {
    pub fn bind(wanted: SocketAddr) -> io::Result<Self> {
        let attempt = || {
            let tcp = TcpListener::bind(wanted)?;
            tcp.set_nonblocking(true)?;
            let address = tcp.local_addr()?;
            Ok(Self { udp: UdpSocket::bind(address)?, tcp, address })
        };
        // The port that the system picks for TCP may be taken for UDP.
        let spare_attempts = if wanted.port() == 0 { 10 } else { 0 };
        (0..spare_attempts).fold(attempt(), |sockets, _| sockets.or_else(|_| attempt()))
    }
}

/// The state that all of one replica's tasks share.
#[derive(Debug)]
struct Gateway {
    context: Context,
    site: Name,
    config: Config,
    address: SocketAddr,
    keys: Reloadable<Keys>,
    workers: Mutex<TtlMap<WorkerStatus>>,
    /// This replica's name, which is new on each start.
    replica: Name,
    /// Whoever locks both this and `workers` locks that first.
    reporter: Mutex<SiteReporter>,
    levels: Mutex<Cache<AssetHash, levels::LevelUpload>>,
    standing: RwLock<directives::Standing>,
    opening_leases: opening_leases::OpeningLeases,
    cpu: cpu_monitor::CpuMonitor,
    rate_limits: rate_limits::RateLimits,
    /// World control, or `None` if worlds are not enabled.
    worlds: Option<Arc<dyn Worlds>>,
    player_slots: Arc<player_demux::PlayerDemux>,
    outbox: outbox::Outbox,
    /// The turns of the HTTP API's blocking jobs.
    turns: Turns,
    ledger: UsageLedger,
    /// The tasks of games' connections. The tracker is closed when the gateway starts to drain.
    connection_tasks: TaskTracker,
    /// Whether the paths API has been used since the last status.
    has_found_paths: AtomicBool,
    metrics: metrics::GatewayMetrics,
    log_limiter: DefaultDirectRateLimiter,
}

impl Gateway {
    /// Describes where games connect. `host` is the name by which a caller has just reached this gateway.
    fn site(&self, host: Option<&str>) -> Site {
        let address = match (
            self.config.public_addr.get().as_ref().as_ref().or(self.config.cluster_addr.as_ref()),
            host,
        ) {
            (Some(public), _) => public.clone(),
            (None, Some(host)) if self.address.ip().is_unspecified() => {
                format!("{host}:{}", self.address.port())
            }
            (None, _) => self.address.to_string(),
        };
        let mut url = format!("https://{address}{}", fogline_transport::PATH);
        if let Some(tcp) = self.config.public_websocket_addr.get().as_deref().filter(|tcp| *tcp != address) {
            url += &format!("?websocket={tcp}");
        }
        Site {
            name: self.site.to_string(),
            tier: self.config.tier.into(),
            url,
            certificate_hashes: self.config.certificates.get().hashes(SystemTime::now()),
            ..Site::default()
        }
    }

    /// Where game servers in the gateway's own cluster connect. No authority signs for that name, so the address pins a
    /// certificate that has been given.
    fn cluster_url(&self) -> Option<String> {
        let pin = self
            .config
            .certificates
            .get()
            .given_hash()
            .map(|hash| format!("?certificate={}", hex::encode(hash)));
        Some(format!(
            "https://{}{}{}",
            self.config.cluster_addr.as_ref()?,
            fogline_transport::PATH,
            pin.unwrap_or_default()
        ))
    }

    fn worlds(&self) -> Result<&Arc<dyn Worlds>, WorldError> {
        self.worlds.as_ref().ok_or(WorldError::Disabled)
    }

    fn measure_headroom(&self) {
        let Config { memory, memory_limits, .. } = &self.config;
        let reserve = memory.capacity() / WORLDS_RESERVE_PARTS;
        memory.set_headroom(
            Instant::now(),
            memory_limits.headroom_bytes().map(|left| left.saturating_sub(reserve)),
        );
    }

    /// Resizes a holding within its game's share of the gateway's memory.
    fn resize(&self, holding: &mut Holding, bytes: usize) -> Result<(), LimitExceeded> {
        holding.resize(bytes).map_err(|_| self.rate_limits.record_refusal(Limit::Memory, SHORTAGE_WAIT))
    }

    fn hold(&self, game: &Name, bytes: usize) -> Result<Holding, LimitExceeded> {
        let mut holding = self.config.memory.open(game.as_str());
        self.resize(&mut holding, bytes).map(|()| holding)
    }

    fn no_cpu(&self) -> LimitExceeded {
        self.rate_limits.record_refusal(Limit::Cpu, SHORTAGE_WAIT)
    }

    fn export_gauges(&self) {
        self.metrics.held_bytes.set(self.config.memory.held() as i64);
        self.metrics.load.set(self.cpu.load().into());
        let counts = self.worlds().map(|worlds| worlds.counts()).unwrap_or_default();
        let [running, waiting, stopped] = &self.metrics.worlds;
        running.set(counts.running as i64);
        waiting.set(counts.waiting as i64);
        stopped.set(counts.stopped as i64);
        self.metrics.world_rewinds.inc_by(counts.rewinds.saturating_sub(self.metrics.world_rewinds.get()));
        let [used, capacity] = &self.metrics.world_store_bytes;
        used.set(counts.stored_bytes as i64);
        capacity.set(counts.store_capacity_bytes as i64);
        self.metrics.world_players.set(counts.players as i64);
    }

    fn inspect_request(
        &self,
        InspectRequest { caller, group }: InspectRequest,
        reply_to: fogline_platform::ReplyTo,
    ) -> Option<()> {
        let caller = caller?;
        let claims = SessionClaims { game: caller.game.parse().ok()?, session: caller.session.parse().ok()? };
        self.rate_limits.inspection(&claims, group, reply_to);
        Some(())
    }
}

/// Runs a gateway until it has drained. Without `worlds`, it tells callers that the site hosts none.
pub async fn run(
    context: Context,
    site: Name,
    config: Config,
    sockets: Sockets,
    keys: Reloadable<Keys>,
    worlds: Option<Arc<dyn Worlds>>,
) -> anyhow::Result<()> {
    let mut endpoints = vec![quic::endpoint(&config, sockets.udp)?];
    let mut directives = context.bus.subscribe(&subjects::directives(&site), 64).await?;
    let mut statuses = context.bus.subscribe(&subjects::worker_status(&site), 4_096).await?;
    let mut gateway_statuses = context.bus.subscribe(&subjects::gateway_status(&site), 1_024).await?;
    let mut inspect_requests = context.bus.subscribe(&subjects::inspect_requests(&site), 256).await?;
    context.metrics.export_build_info("gateway");
    // Making sessions and renewing their tokens take no bus, and groups at edges depend on those.
    context.health.tolerate_bus_loss();
    let replica = Name::random();
    let gateway = Arc::new(Gateway {
        metrics: metrics::GatewayMetrics::new(
            &context.metrics,
            config.limits.max_connections.get(),
            config.memory.capacity(),
        ),
        rate_limits: rate_limits::RateLimits::new(
            config.limits.clone(),
            ops::raise_open_files(),
            &context.metrics,
        ),
        player_slots: player_demux::PlayerDemux::new(),
        worlds,
        log_limiter: RateLimiter::direct(LOG_QUOTA),
        outbox: outbox::Outbox::default(),
        turns: Turns::default(),
        ledger: UsageLedger::default(),
        connection_tasks: TaskTracker::new(),
        workers: Mutex::default(),
        reporter: SiteReporter::new(Instant::now(), replica.to_string()).into(),
        replica,
        levels: Mutex::default(),
        standing: RwLock::default(),
        opening_leases: opening_leases::OpeningLeases::default(),
        cpu: cpu_monitor::CpuMonitor::new(),
        has_found_paths: false.into(),
        address: sockets.address,
        context: context.clone(),
        site,
        config,
        keys,
    });
    let mut listeners = tokio::task::JoinSet::new();
    listeners.spawn(tcp::serve(
        gateway.clone(),
        tokio::net::TcpListener::from_std(sockets.tcp)?,
        ListenerKind::Api,
    ));
    if let Some(address) = gateway.config.websocket_listen {
        // A balancer may send a port's TCP and UDP to one port here, so the public one takes both.
        let public = Sockets::bind(address).with_context(|| format!("--websocket-listen {address}"))?;
        endpoints.push(quic::endpoint(&gateway.config, public.udp)?);
        listeners.spawn(tcp::serve(
            gateway.clone(),
            tokio::net::TcpListener::from_std(public.tcp)?,
            ListenerKind::Games,
        ));
    }
    for endpoint in &endpoints {
        listeners.spawn(quic::serve(gateway.clone(), endpoint.clone()));
    }
    let monitored = gateway.clone();
    listeners.spawn(async move {
        monitored.cpu.run(|| monitored.metrics.datagrams_to_games()).await;
        Ok(())
    });
    if gateway.worlds.is_some() {
        listeners.spawn(player_demux::deliver(gateway.clone()));
    }
    tracing::info!(address = %gateway.address, site = %gateway.site, "the gateway has started");

    let watchdog = context.health.watchdog("the gateway");
    let mut ticks = tokio::time::interval(STATUS_PERIOD);
    let connection_tasks = &gateway.connection_tasks;
    let mut sweeps = tokio::time::interval(SWEEP_PERIOD);
    let mut checks = tokio::time::interval(CHECK_PERIOD);
    let mut last_checked = None;
    let mut sending = std::pin::pin!(gateway.outbox.run(&context.bus));
    loop {
        tokio::select! {
            () = &mut sending => {}
            Some(ended) = listeners.join_next() => return ended?,
            () = context.shutdown.cancelled(), if !connection_tasks.is_closed() => {
                connection_tasks.close();
            }
            () = connection_tasks.wait() => break,
            (directives, _) = directives.next() => gateway.on_directives(directives),
            _ = checks.tick() => {
                gateway.recheck_if_reloaded(&mut last_checked);
                gateway.measure_headroom();
                gateway.publish_site_status_if_due();
            }
            (status, _) = statuses.next() => gateway.on_worker_status(status),
            (status, _) = gateway_statuses.next() => gateway.reporter.lock().on_gateway_status(Instant::now(), status),
            (inspect_request, reply_to) = inspect_requests.next() => {
                gateway.inspect_request(inspect_request, reply_to);
            }
            _ = sweeps.tick() => {
                gateway.rate_limits.sweep();
                gateway.trim_levels();
            }
            _ = ticks.tick() => {
                watchdog.heartbeat();
                gateway.publish_gateway_status();
                gateway.publish_path_demand();
                gateway.publish_games();
                gateway.export_gauges();
            }
        }
    }
    for endpoint in &endpoints {
        endpoint.close(VarInt::from_u32(0), b"the gateway has stopped");
        _ = tokio::time::timeout(Duration::from_millis(500), endpoint.wait_idle()).await;
    }
    gateway.outbox.flush(&context.bus);
    context.bus.flush().await;
    Ok(())
}
