//! The physics-worker service: a worker whose simulation is a Rapier world.
//!
//! Internal. Run it with `fogline physics-worker`.

use fogline_platform::{BusError, Context};
use fogline_protocol::Name;
use fogline_simulation::physics::World;
use fogline_worker::Host;
pub use fogline_worker::Settings;

pub async fn run(context: Context, site: Name, settings: Settings) -> Result<(), BusError> {
    fogline_worker::run::<Host<World>>(context, site, Name::random(), settings).await
}
