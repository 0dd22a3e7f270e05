//! The game-gateway service: the HTTP API for game backends, and WebTransport for games.
//!
//! Internal. Run it with `fogline gateway`. It keeps nothing that must outlive it: a token proves a
//! session, and a ticket finds a lease, through any replica.

mod certificates;
mod games;
mod http;
mod hub;
mod leases;
mod levels;
mod link;
mod peers;
mod settings;

use std::{
    io,
    net::{SocketAddr, TcpListener, UdpSocket},
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, Instant, SystemTime},
};

use fogline_hosting::Cache;
use fogline_platform::{Context, Keys, Live};
use fogline_policy::Roster;
use fogline_protocol::{
    Name,
    bus::{Booking, SiteStatus, WorkerStatus},
    control::Site,
    subjects,
};
use parking_lot::Mutex;
pub use settings::{Config, Settings};
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use wtransport::{Endpoint, ServerConfig, VarInt};

const STATUS_PERIOD: Duration = Duration::from_secs(1);
const LEVEL_CACHE_BYTES: usize = 256 << 20;
/// Levels that are being uploaded at once. Each is held whole.
const MAX_UPLOADS: usize = 8;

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

#[derive(Debug)]
struct Gateway {
    context: Context,
    site: Name,
    config: Config,
    address: SocketAddr,
    keys: Live<Keys>,
    workers: Mutex<Roster<WorkerStatus>>,
    /// New on each start.
    replica: Name,
    /// The grants that it has acted on since it last told the hub.
    presented: Mutex<Vec<Booking>>,
    levels: Mutex<Cache<levels::Source>>,
    uploads: Semaphore,
    /// Whether the paths API has been used since the last status.
    has_found_paths: AtomicBool,
    meters: link::Meters,
}

impl Gateway {
    /// Where games connect. `host` is the name by which a caller has just reached this gateway.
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
            url: format!("https://{address}{}", fogline_quic::PATH),
            certificate_hashes: self.config.certificates.get().hashes(SystemTime::now()),
            ..Site::default()
        }
    }

    fn publish_status(&self) {
        let workers = self.workers.lock().fresh(Instant::now()).cloned().collect();
        let status = SiteStatus {
            site: Some(self.site(None)),
            workers,
            presented: std::mem::take(&mut self.presented.lock()),
            replica: self.replica.to_string(),
            connections: self.meters.connections.get() as u32,
            volunteer: None,
        };
        self.context.bus.publish(&subjects::site_status(&self.site), &status);
    }

    /// Returns whether the hub should hear of it at once.
    fn hear_worker(&self, status: WorkerStatus) -> bool {
        let (now, mut workers) = (Instant::now(), self.workers.lock());
        let is_known = workers.fresh(now).any(|old| {
            old.worker == status.worker && old.draining == status.draining && old.leases <= status.leases
        });
        workers.insert(now, status.worker.clone(), status);
        !is_known
    }
}

/// Runs a gateway until it has drained.
pub async fn run(
    context: Context,
    site: Name,
    config: Config,
    sockets: Sockets,
    keys: Live<Keys>,
) -> anyhow::Result<()> {
    let tls = certificates::server_config(config.certificates.clone())?;
    let quic = ServerConfig::builder().with_bind_socket(sockets.udp);
    let endpoint =
        Endpoint::server(quic.with_custom_tls_and_transport(tls, fogline_quic::transport()).build())?;
    let mut statuses = context.bus.subscribe(&subjects::worker_status(&site), 4_096).await?;
    let gateway = Arc::new(Gateway {
        meters: link::Meters::new(&context.metrics),
        workers: Mutex::default(),
        replica: Name::random(),
        presented: Mutex::default(),
        levels: Mutex::new(Cache::new(LEVEL_CACHE_BYTES)),
        uploads: Semaphore::new(MAX_UPLOADS),
        has_found_paths: false.into(),
        address: sockets.address,
        context: context.clone(),
        site,
        config,
        keys,
    });
    let listener = tokio::net::TcpListener::from_std(sockets.tcp)?;
    let mut api = std::pin::pin!(axum::serve(listener, http::router(gateway.clone())).into_future());
    tracing::info!(address = %gateway.address, site = %gateway.site, "the gateway has started");

    let (pulse, mut ticks) = (context.health.pulse("the gateway"), tokio::time::interval(STATUS_PERIOD));
    let (links, mut refused) = (TaskTracker::new(), 0_u64);
    loop {
        tokio::select! {
            ended = &mut api => return Ok(ended?),
            () = context.shutdown.cancelled(), if !links.is_closed() => {
                links.close();
            }
            () = links.wait() => break,
            incoming = endpoint.accept() => {
                if links.is_closed() {
                    incoming.refuse();
                } else if links.len() >= gateway.config.max_connections {
                    gateway.meters.rejections.inc();
                    refused += 1;
                    incoming.refuse();
                } else {
                    links.spawn(link::serve(gateway.clone(), incoming));
                }
            }
            (status, _) = statuses.next() => {
                if gateway.hear_worker(status) {
                    gateway.publish_status();
                }
            }
            _ = ticks.tick() => {
                pulse.beat();
                if refused > 0 {
                    tracing::warn!(refused, "--max-connections has been reached");
                    refused = 0;
                }
                gateway.publish_status();
                gateway.keep_an_ai_worker();
            }
        }
    }
    endpoint.close(VarInt::from_u32(0), b"the gateway has stopped");
    _ = tokio::time::timeout(Duration::from_millis(500), endpoint.wait_idle()).await;
    context.bus.flush().await;
    Ok(())
}
