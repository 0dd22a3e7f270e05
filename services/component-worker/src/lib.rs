//! The component-worker service: a worker that runs games' own WebAssembly.
//!
//! Internal. Run it with `fogline component-worker`.

use fogline_components::ComponentServer;
use fogline_platform::{BusError, Context};
use fogline_protocol::Name;
use fogline_worker::{Settings, Worker};

pub async fn run(context: Context, site: Name, settings: Settings) -> Result<(), BusError> {
    Worker::new(site, settings).run::<ComponentServer>(context).await
}
