//! The render-worker service: a worker that builds thin clients' drawing instructions.
//!
//! Internal. Run it with `fogline render-worker`.

use std::sync::Arc;

use fogline_platform::{BusError, Context, worlds::Worlds};
use fogline_protocol::Name;
use fogline_render::Proxy;
use fogline_worker::{Settings, Worker};

/// `worlds` seats the proxies that view a shared world.
pub async fn run(
    context: Context,
    site: Name,
    settings: Settings,
    worlds: Arc<dyn Worlds>,
) -> Result<(), BusError> {
    let mut worker = Worker::new(site, settings);
    worker.worlds = Some(worlds);
    worker.run::<Proxy>(context).await
}
