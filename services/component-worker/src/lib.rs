//! The component-worker service: a worker that runs games' own WebAssembly.
//!
//! Internal. Run it with `fogline component-worker`.

use fogline_components::ComponentServer;
use fogline_platform::{BusError, Context};
use fogline_protocol::Name;
use fogline_worker::{Address, Extensions, Settings};

pub async fn run(context: Context, site: Name, settings: Settings) -> Result<(), BusError> {
    fogline_worker::run::<ComponentServer>(context, Address::new(site), settings, Extensions::default()).await
}
