//! The services behind `fogline demo`: those of `fogline dev`, with workers that can be killed.

use anyhow::{Result, anyhow};
use fogline_game_gateway::Sockets;
use fogline_lab::demo::{Platform, Settings};
use fogline_platform::{Bus, CancellationToken, Context, Store};
use fogline_protocol::Name;
use fogline_sdk::Access;
use tokio::{runtime::Handle, task::AbortHandle};

struct Services {
    runtime: Handle,
    bus: Bus,
    site: Name,
    access: Access,
    worker: Option<AbortHandle>,
}

impl Platform for Services {
    fn access(&self) -> Access {
        self.access.clone()
    }

    fn start_workers(&mut self) {
        // The demo sizes its pile for one core. The second keeps a noisy machine from refusing it.
        let settings = fogline_physics_worker::Settings { cpu_budget: 2.0, pod: None };
        let worker = crate::dev::run_workers(Context::new(self.bus.clone()), self.site.clone(), settings);
        self.worker = Some(self.runtime.spawn(worker).abort_handle());
    }

    fn kill_workers(&mut self) {
        self.worker.take().inspect(|worker| worker.abort());
    }
}

pub(crate) fn run(settings: &Settings, stop: &CancellationToken) -> Result<()> {
    let (sockets, key) = (Sockets::bind(([127, 0, 0, 1], 0).into())?, Name::random().to_string());
    let access = Access::api_key(format!("http://{}", sockets.address), &key);
    let config = fogline_game_gateway::Settings { api_key: Some(key), ..Default::default() }.check();
    let config = config.map_err(|faults| anyhow!(faults.join("; ")))?;
    let (runtime, bus, site) = (Handle::current(), Bus::memory(), "demo".parse::<Name>()?);
    let hub = crate::dev::run_hub(
        Context::new(bus.clone()),
        site.clone(),
        (config, Default::default()),
        sockets,
        Store::memory(),
    );
    runtime.spawn(async { hub.await.inspect_err(|error| tracing::error!("{error:#}")) });
    fogline_lab::demo::run(settings, &mut Services { runtime, bus, site, access, worker: None }, stop)
}
