//! The physics-worker service: it runs physics groups, and the partitions of shared worlds.
//!
//! Internal. Run it with `fogline physics-worker`.

mod parts;

use fogline_offload::Host;
use fogline_physics::World;
use fogline_platform::{BusError, Context};
use fogline_protocol::Name;
use fogline_worker::{Address, Extensions, Settings};

pub async fn run(context: Context, site: Name, settings: Settings) -> Result<(), BusError> {
    let address = Address::new(site);
    let parts = parts::Parts::start(&context, address.clone()).await?;
    let extensions = Extensions { other_work: Some(Box::new(parts)), ..Extensions::default() };
    fogline_worker::run::<Host<World>>(context, address, settings, extensions).await
}
