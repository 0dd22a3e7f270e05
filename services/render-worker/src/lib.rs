//! The render-worker service: a worker that builds thin clients' drawing instructions.
//!
//! Internal. Run it with `fogline render-worker`.

use std::sync::Arc;

use fogline_platform::{BusError, Context, worlds::Worlds};
use fogline_protocol::Name;
use fogline_render::Proxy;
use fogline_worker::{Address, Extensions, Settings};

/// `worlds` seats the proxies that view a shared world.
pub async fn run(
    context: Context,
    site: Name,
    settings: Settings,
    worlds: Arc<dyn Worlds>,
) -> Result<(), BusError> {
    let extensions = Extensions { worlds: Some(worlds), ..Extensions::default() };
    fogline_worker::run::<Proxy>(context, Address::new(site), settings, extensions).await
}
