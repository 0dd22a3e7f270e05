//! The services behind `fogline demo`: those of `fogline dev`, with workers that can be killed.

use anyhow::Result;
use fogline_game_gateway::Sockets;
use fogline_platform::{Bus, CancellationToken, Context, Store};
use fogline_protocol::Name;
use fogline_sample::demo::{Platform, Settings};
use fogline_sdk::Access;
use tokio::{runtime::Handle, task::AbortHandle};

struct Services {
    runtime: Handle,
    bus: Bus,
    site: Name,
    url: String,
    key: String,
    worker: Option<AbortHandle>,
}

impl Platform for Services {
    fn access(&self) -> Access {
        Access::api_key(&self.url, &self.key)
    }

    fn page(&self, name: &str) -> String {
        format!("{}/{name}/#key={}", self.url, self.key)
    }

    fn start_workers(&mut self) {
        // The demo sizes its pile for one core. A second core keeps the worker from refusing it on a noisy machine.
        let settings = fogline_worker::Settings::new(2.0);
        let context = Context::new(self.bus.clone());
        let worker = crate::dev::run_workers(context, self.site.clone(), settings);
        self.worker = Some(self.runtime.spawn(worker).abort_handle());
    }

    fn kill_workers(&mut self) {
        if let Some(worker) = self.worker.take() {
            worker.abort();
        }
    }
}

pub(crate) fn run(settings: &Settings, shutdown: &CancellationToken) -> Result<()> {
    let sockets = Sockets::bind(([127, 0, 0, 1], 0).into())?;
    let key = Name::random().to_string();
    let url = format!("http://{}", sockets.address);
    let config =
        fogline_game_gateway::Settings { api_key: Some(key.clone()), ..Default::default() }.check()?;
    let runtime = Handle::current();
    let bus = Bus::memory();
    let site = "demo".parse::<Name>()?;
    let hub = crate::dev::run_hub(
        Context::new(bus.clone()),
        site.clone(),
        config,
        Default::default(),
        sockets,
        Store::memory(),
    );
    runtime.spawn(async {
        if let Err(error) = hub.await {
            tracing::error!("{error:#}");
        }
    });
    runtime.spawn(crate::services::run_render_worker(
        Context::new(bus.clone()),
        site.clone(),
        fogline_worker::Settings::new(1.0),
    ));
    fogline_sample::demo::run(
        settings,
        &mut Services { runtime, bus, site, url, key, worker: None },
        shutdown,
    )
}
