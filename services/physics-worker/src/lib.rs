//! The physics-worker service: it runs physics groups, and the partitions of shared worlds.
//!
//! Internal. Run it with `fogline physics-worker`.

mod partitions;

use fogline_offload::SimulationServer;
use fogline_physics::PhysicsSimulation;
use fogline_platform::{BusError, Context};
use fogline_protocol::Name;
use fogline_worker::{Address, Extensions, Settings};

pub async fn run(context: Context, site: Name, settings: Settings) -> Result<(), BusError> {
    let address = Address::new(site);
    let partitions = partitions::Partitions::start(&context, address.clone()).await?;
    let extensions = Extensions { other_work: Some(Box::new(partitions)), ..Extensions::default() };
    fogline_worker::run::<SimulationServer<PhysicsSimulation>>(context, address, settings, extensions).await
}
