//! The component-worker service: a worker that runs games' own WebAssembly.
//!
//! Internal. Run it with `fogline component-worker`.

use fogline_components::Host;
use fogline_platform::{BusError, Context};
use fogline_protocol::Name;
use fogline_worker::Settings;

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Memory {
    /// The memory that a component worker's groups may hold between them. It admits groups into three quarters of it
    #[arg(long, env = "FOGLINE_MEMORY_BUDGET_MIB", default_value = "2048", value_name = "MIB")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    memory_budget_mib: u32,
}

pub async fn run(context: Context, site: Name, settings: Settings, memory: Memory) -> Result<(), BusError> {
    let memory_budget_bytes = (memory.memory_budget_mib as usize).saturating_mul(1 << 20);
    let settings = Settings { memory_budget_bytes, ..settings };
    fogline_worker::run::<Host>(context, site, Name::random(), settings).await
}
