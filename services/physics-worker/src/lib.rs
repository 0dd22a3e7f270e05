//! The physics-worker service: it runs physics groups, and the partitions of shared worlds.
//!
//! Internal. Run it with `fogline physics-worker`.

mod partitions;

use fogline_offload::SimulationServer;
use fogline_physics::PhysicsSimulation;
use fogline_platform::{BusError, Context};
use fogline_protocol::Name;
use fogline_worker::{Settings, Worker};

pub async fn run(context: Context, site: Name, settings: Settings) -> Result<(), BusError> {
    let worker = Worker::new(site, settings);
    let _partitions = partitions::start(&context, &worker).await?;
    worker.run::<SimulationServer<PhysicsSimulation>>(context).await
}
