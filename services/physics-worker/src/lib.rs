//! The physics-worker service: a worker whose simulation is a Rapier world.
//!
//! Internal. Run it with `fogline physics-worker`.

use fogline_platform::{BusError, Context};
use fogline_protocol::Name;
use fogline_simulation::physics::World;
pub use fogline_worker::Settings;

/// What an awake box in a pile costs in a step, until the worker has measured its own groups.
const OBJECT_COST_US: f32 = 7.0;

pub async fn run(context: Context, site: Name, settings: Settings) -> Result<(), BusError> {
    fogline_worker::run::<World>(context, site, Name::random(), settings, OBJECT_COST_US).await
}
