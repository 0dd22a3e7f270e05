//! The ai-worker service: a worker whose simulation is a crowd, and which finds paths for the HTTP API.
//!
//! Internal. Run it with `fogline ai-worker`.

mod paths;
mod uploads;

use fogline_platform::{BusError, Context};
use fogline_protocol::{Name, subjects};
use fogline_simulation::ai::Crowd;
use fogline_worker::Host;
pub use fogline_worker::Settings;

pub async fn run(context: Context, site: Name, settings: Settings) -> Result<(), BusError> {
    let name = Name::random();
    // Before the worker tells any gateway of itself.
    let requests = context.bus.subscribe(&subjects::worker_paths(&site, &name), 256).await?;
    let paths = async {
        paths::serve(&context, requests).await;
        Ok(())
    };
    tokio::try_join!(paths, fogline_worker::run::<Host<Crowd>>(context.clone(), site, name, settings))
        .map(drop)
}
