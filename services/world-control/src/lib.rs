//! World control: it keeps a site's shared worlds running, seats their players, and does the work of the worlds API.
//!
//! Internal. It runs in the process of `fogline gateway --enable-worlds`, on threads of its own, so that it never holds
//! up the relay. Each world is controlled by one replica. A replica follows the log of a world only while it controls
//! that world or is asked about it. A render worker has one too, which only seats its viewers.

mod api;
mod bodies;
mod control;
mod heartbeats;
mod losses;
mod registry;
mod requests;
mod responses;
mod round;
mod seat;
mod snapshots;
mod storage;
mod tenants;
mod world;

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_platform::{Bus, worlds::WorldCounts};
use fogline_protocol::Name;
use fogline_tenancy::{Shares, Turns};
use parking_lot::Mutex;
use registry::Registry;
use tokio::runtime::{Builder, Handle, Runtime};

/// There are two threads, so that a long read for the API leaves one for the controllers.
const THREADS: usize = 2;
const SWEEP_PERIOD: Duration = Duration::from_secs(2);

/// What the tasks of one process's world control share.
#[derive(Debug)]
struct Replica {
    bus: Bus,
    site: Name,
    registry: Registry,
    /// How many NATS servers keep each new world's log.
    log_copies: usize,
    counts: Mutex<WorldCounts>,
    tenants: Mutex<tenants::SiteTenants>,
    /// Each kind of work has turns of its own, so that a game's commands do not wait for its own uploads either.
    uploads: Turns,
    commands: Turns,
    reads: Turns,
}

/// One replica of world control. It implements [`fogline_platform::worlds::Worlds`], and stops when it is dropped.
#[derive(Debug)]
pub struct WorldControl {
    replica: Arc<Replica>,
    handle: Handle,
    /// This is `None` only during `drop`, which needs to own the runtime.
    runtime: Option<Runtime>,
}

impl WorldControl {
    /// Starts a replica that takes its share of the site's worlds to control. Each world that it follows
    /// counts against its game in `memory`.
    pub async fn start(bus: &Bus, site: &Name, memory: Shares, log_copies: usize) -> io::Result<Self> {
        let this = Self::new(bus, site, memory, log_copies)?;
        let control = this.handle.spawn(control::ControlLoop::subscribe(this.replica.clone())).await?;
        this.handle.spawn(control.map_err(io::Error::other)?.run());
        Ok(this)
    }

    /// Starts a replica that controls nothing, and only seats players.
    pub fn for_seating(bus: &Bus, site: &Name, memory: Shares) -> io::Result<Self> {
        Self::new(bus, site, memory, 1)
    }

    fn new(bus: &Bus, site: &Name, memory: Shares, log_copies: usize) -> io::Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(THREADS)
            .thread_name("world-control")
            .enable_all()
            .build()?;
        let _entered = runtime.enter();
        let replica = Arc::new(Replica {
            bus: bus.clone(),
            site: site.clone(),
            registry: Registry::new(bus.logs(site), memory),
            log_copies,
            counts: Mutex::default(),
            uploads: Turns::default(),
            commands: Turns::default(),
            reads: Turns::default(),
            tenants: Mutex::default(),
        });
        let swept = replica.clone();
        runtime.spawn(async move {
            loop {
                tokio::time::sleep(SWEEP_PERIOD).await;
                swept.registry.sweep(Instant::now());
            }
        });
        Ok(Self { replica, handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for WorldControl {
    fn drop(&mut self) {
        // A plain drop would wait for the threads, which is not allowed within another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
