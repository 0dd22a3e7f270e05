//! The game-gateway service: the HTTP API for game backends, a console, and WebTransport and WebSocket for games.
//!
//! Internal. Run it with `fogline gateway`. It keeps nothing that must outlive it: a token proves a
//! session, and a ticket finds a lease, through any replica.

mod certificates;
mod connection;
mod games;
mod http;
mod hub;
mod leases;
mod levels;
mod limits;
mod metrics;
mod outbox;
mod peers;
mod player_demux;
mod quic;
mod rate_limits;
mod settings;
mod tcp;

use std::{
    io,
    net::{SocketAddr, TcpListener, UdpSocket},
    num::NonZeroU32,
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, Instant, SystemTime},
};

use anyhow::Context as _;
use fogline_lease::Cache;
use fogline_platform::{
    Context, Keys, Reloadable, SessionClaims, ops,
    worlds::{WorldError, Worlds},
};
use fogline_policy::TtlMap;
use fogline_protocol::{
    Name,
    bus::{InspectRequest, ReservationKey, SiteStatus, WorkerStatus},
    control::Site,
    subjects,
};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
pub use settings::{Config, Settings};
use tcp::ListenerKind;
use tokio_util::task::TaskTracker;
use wtransport::quinn::VarInt;

const STATUS_PERIOD: Duration = Duration::from_secs(1);
const LEVEL_CACHE_BYTES: usize = 256 << 20;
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
    /// The reservations of the grants that games have presented since the last status was published.
    presented: Mutex<Vec<ReservationKey>>,
    levels: Mutex<Cache<levels::LevelUpload>>,
    rate_limits: rate_limits::RateLimits,
    /// World control, or `None` if worlds are not enabled.
    worlds: Option<Arc<dyn Worlds>>,
    player_slots: Arc<player_demux::PlayerDemux>,
    outbox: outbox::Outbox,
    /// Held during each blocking job of the HTTP API, so that only one runs at a time.
    heavy_work: Arc<tokio::sync::Mutex<()>>,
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
        Site {
            name: self.site.to_string(),
            tier: self.config.tier.into(),
            url: format!("https://{address}{}", fogline_transport::PATH),
            certificate_hashes: self.config.certificates.get().hashes(SystemTime::now()),
            ..Site::default()
        }
    }

    fn worlds(&self) -> Result<&Arc<dyn Worlds>, WorldError> {
        self.worlds.as_ref().ok_or(WorldError::Disabled)
    }

    fn export_world_counts(&self) {
        let counts = self.worlds().map(|worlds| worlds.counts()).unwrap_or_default();
        let [running, waiting] = &self.metrics.worlds;
        running.set(counts.running as i64);
        waiting.set(counts.waiting as i64);
        self.metrics.world_players.set(counts.players as i64);
    }

    fn publish_status(&self) {
        let workers = self.workers.lock().fresh(Instant::now()).cloned().collect();
        let status = SiteStatus {
            site: Some(self.site(None)),
            workers,
            presented: std::mem::take(&mut self.presented.lock()),
            replica: self.replica.to_string(),
            connections: self.metrics.connections.iter().map(|gauge| gauge.get() as u32).sum(),
            peer_status: None,
        };
        self.context.bus.publish(&subjects::site_status(&self.site), &status);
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

    /// Records a worker's status. Returns whether to publish the site's status at once, because the worker is new, has
    /// started or stopped draining, or has fewer leases.
    fn on_worker_status(&self, status: WorkerStatus) -> bool {
        let now = Instant::now();
        let mut workers = self.workers.lock();
        let is_known = workers.fresh(now).any(|old| {
            old.worker == status.worker && old.draining == status.draining && old.leases <= status.leases
        });
        workers.insert(now, status.worker.clone(), status);
        !is_known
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
    let endpoint = quic::endpoint(&config, sockets.udp)?;
    let mut statuses = context.bus.subscribe(&subjects::worker_status(&site), 4_096).await?;
    let mut inspect_requests = context.bus.subscribe(&subjects::inspect_requests(&site), 256).await?;
    context.metrics.export_build_info("gateway");
    let gateway = Arc::new(Gateway {
        metrics: metrics::GatewayMetrics::new(&context.metrics, config.limits.max_connections.get()),
        rate_limits: rate_limits::RateLimits::new(
            config.limits.clone(),
            ops::raise_open_files(),
            &context.metrics,
        ),
        player_slots: player_demux::PlayerDemux::new(),
        worlds,
        log_limiter: RateLimiter::direct(LOG_QUOTA),
        outbox: outbox::Outbox::default(),
        heavy_work: Arc::default(),
        connection_tasks: TaskTracker::new(),
        workers: Mutex::default(),
        replica: Name::random(),
        presented: Mutex::default(),
        levels: Mutex::new(Cache::new(LEVEL_CACHE_BYTES)),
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
        let listener = tokio::net::TcpListener::bind(address).await;
        let listener = listener.with_context(|| format!("--websocket-listen {address}"))?;
        listeners.spawn(tcp::serve(gateway.clone(), listener, ListenerKind::Games));
    }
    if gateway.worlds.is_some() {
        listeners.spawn(player_demux::deliver(gateway.clone()));
    }
    tracing::info!(address = %gateway.address, site = %gateway.site, "the gateway has started");

    let watchdog = context.health.watchdog("the gateway");
    let mut ticks = tokio::time::interval(STATUS_PERIOD);
    let connection_tasks = &gateway.connection_tasks;
    let mut sweeps = tokio::time::interval(SWEEP_PERIOD);
    let mut sending = std::pin::pin!(gateway.outbox.run(&context.bus));
    loop {
        tokio::select! {
            () = &mut sending => {}
            Some(ended) = listeners.join_next() => return ended?,
            () = context.shutdown.cancelled(), if !connection_tasks.is_closed() => {
                connection_tasks.close();
            }
            () = connection_tasks.wait() => break,
            Some(incoming) = endpoint.accept() => quic::take(&gateway, incoming),
            (status, _) = statuses.next() => {
                if gateway.on_worker_status(status) {
                    gateway.publish_status();
                }
            }
            (inspect_request, reply_to) = inspect_requests.next() => {
                gateway.inspect_request(inspect_request, reply_to);
            }
            _ = sweeps.tick() => gateway.rate_limits.sweep(),
            _ = ticks.tick() => {
                watchdog.heartbeat();
                gateway.publish_status();
                gateway.publish_path_demand();
                gateway.export_world_counts();
            }
        }
    }
    endpoint.close(VarInt::from_u32(0), b"the gateway has stopped");
    _ = tokio::time::timeout(Duration::from_millis(500), endpoint.wait_idle()).await;
    gateway.outbox.flush(&context.bus);
    context.bus.flush().await;
    Ok(())
}
