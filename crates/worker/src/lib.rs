//! A worker for any kind of group: it puts `fogline-hosting` on the bus. A physics worker also runs parts of worlds.
//!
//! Internal.

mod meters;
mod parts;
mod post;
mod service;
mod viewing;
pub mod witness;

use fogline_protocol::Name;
pub use fogline_runner::Host;
pub use service::run;

#[derive(Debug, Clone, clap::Args)]
#[group(id = "worker")]
pub struct Settings {
    /// The cores that a worker may fill. It admits groups into three quarters of them
    #[arg(long, env = "FOGLINE_CPU_BUDGET", default_value = "1", value_name = "CORES", value_parser = cores)]
    pub cpu_budget: f32,
    /// For a kind of worker that has a flag for it
    #[arg(skip = usize::MAX)]
    pub memory_budget_bytes: usize,
    /// The name by which an operator knows this worker
    #[arg(long, env = "FOGLINE_POD", value_name = "NAME", hide = true)]
    pub pod: Option<String>,
    /// Append where every object is after each step, for `lab links`
    #[arg(long, env = "FOGLINE_WITNESS", value_name = "FILE", hide = true, value_parser = witness::Witness::open)]
    pub witness: Option<witness::Witness>,
}

impl Settings {
    pub fn new(cpu_budget: f32) -> Self {
        Self { cpu_budget, memory_budget_bytes: usize::MAX, pod: None, witness: None }
    }
}

fn cores(text: &str) -> Result<f32, &'static str> {
    let cores = text.parse().ok().filter(|cores| (0.001..=1_024.0).contains(cores));
    cores.ok_or("give a number of cores from 0.001 to 1024")
}

/// Where a worker is on the bus. Its name is new on each start, so no ticket outlives its leases.
#[derive(Debug, Clone)]
struct Address {
    site: Name,
    worker: Name,
}
