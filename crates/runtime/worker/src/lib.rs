//! A worker for any kind of group: it puts `fogline-hosting` on the bus.
//!
//! Internal. Each worker service names its workload, and runs a [`Worker`].

mod metrics;
mod service;
mod transport;
mod view_relay;

use std::{fmt::Debug, sync::Arc};

use fogline_hosting::Budget;
use fogline_lease::Step;
use fogline_platform::worlds::Worlds;
use fogline_protocol::Name;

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
    /// Told of each step that a group takes
    #[arg(skip)]
    pub observer: Option<Arc<dyn StepObserver>>,
}

impl Settings {
    pub fn new(cpu_budget: f32) -> Self {
        Self { cpu_budget, memory_budget_bytes: usize::MAX, pod: None, observer: None }
    }
}

fn cores(text: &str) -> Result<f32, &'static str> {
    let cores = text.parse().ok().filter(|cores| (0.001..=1_024.0).contains(cores));
    cores.ok_or("give a number of cores from 0.001 to 1024")
}

/// Where a worker is on the bus.
#[derive(Debug, Clone)]
pub struct Address {
    pub site: Name,
    pub worker: Name,
}

/// Observes each step of each group. It is called on the lease's own thread, so it must be quick.
pub trait StepObserver: Debug + Send + Sync {
    fn stepped(&self, step: Step<'_>);
}

/// A worker that has yet to [run](Self::run).
#[derive(Debug)]
pub struct Worker {
    pub address: Address,
    /// A service may admit work of its own into this, beside the worker's groups.
    pub budget: Arc<Budget>,
    /// If this is set, a lease may view a world or a group, as a render proxy does.
    pub worlds: Option<Arc<dyn Worlds>>,
    settings: Settings,
}

impl Worker {
    /// A worker's name is new on each start, so no ticket outlives its leases.
    pub fn new(site: Name, settings: Settings) -> Self {
        Self {
            address: Address { site, worker: Name::random() },
            budget: Arc::new(Budget::new(settings.cpu_budget, settings.memory_budget_bytes)),
            worlds: None,
            settings,
        }
    }
}
