//! The ai-worker service: a worker whose simulation is a crowd, and which finds paths for the HTTP API.
//!
//! Internal. Run it with `fogline ai-worker`.

mod paths;
mod uploads;

use fogline_crowd::Crowd;
use fogline_offload::SimulationServer;
use fogline_platform::{BusError, Context};
use fogline_protocol::{Name, subjects};
use fogline_worker::{Settings, Worker};

pub async fn run(context: Context, site: Name, settings: Settings) -> Result<(), BusError> {
    let worker = Worker::new(site, settings);
    // Before the worker tells any gateway of itself.
    let requests = context
        .bus
        .subscribe(&subjects::worker_paths(&worker.address.site, &worker.address.worker), 256)
        .await?;
    let memory = worker.budget.memory.clone();
    let paths = async {
        paths::serve(&context, memory, requests).await;
        Ok(())
    };
    tokio::try_join!(paths, worker.run::<SimulationServer<Crowd>>(context.clone())).map(drop)
}
