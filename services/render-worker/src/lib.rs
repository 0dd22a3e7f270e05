//! The render-worker service: a worker that builds thin clients' drawing instructions.
//!
//! Internal. Run it with `fogline render-worker`.

use fogline_platform::{BusError, Context};
use fogline_protocol::Name;
use fogline_render::Proxy;
use fogline_worker::Settings;

pub async fn run(context: Context, site: Name, settings: Settings) -> Result<(), BusError> {
    fogline_worker::run::<Proxy>(context, site, Name::random(), settings).await
}
