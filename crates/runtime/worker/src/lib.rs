//! A worker for any kind of group: it puts `fogline-hosting` on the bus.
//!
//! Internal. Each worker service names its workload, and runs a [`Worker`].

mod metrics;
mod service;
mod strikes;
mod successors;
mod transport;
mod view_relay;

use std::{fmt::Debug, sync::Arc};

use fogline_hosting::Budget;
use fogline_lease::Step;
use fogline_platform::worlds::Worlds;
use fogline_protocol::Name;
use fogline_tenancy::{MemoryLimits, ResourceLimits};

#[derive(Debug, Clone, clap::Args)]
#[group(id = "worker")]
pub struct Settings {
    /// The cores that a worker may fill. It admits groups into three quarters of them. It is never more than the
    /// cgroup's quota [default: that quota, or else 1]
    #[arg(long, env = "FOGLINE_CPU_BUDGET", value_name = "CORES", value_parser = cores)]
    pub cpu_budget: Option<f32>,
    /// Set by whoever knows which services share the process
    #[arg(skip = MemoryLimits::within(MemoryLimits::WORKER_BYTES))]
    pub memory: MemoryLimits,
    /// The name by which an operator knows this worker
    #[arg(long, env = "FOGLINE_POD", value_name = "NAME", hide = true)]
    pub pod: Option<String>,
    /// Told of each step that a group takes
    #[arg(skip)]
    pub observer: Option<Arc<dyn StepObserver>>,
}

impl Settings {
    pub fn new(cpu_budget: f32) -> Self {
        let memory = MemoryLimits::within(MemoryLimits::WORKER_BYTES);
        Self { cpu_budget: Some(cpu_budget), memory, pod: None, observer: None }
    }

    /// The CPU budget, in a cgroup with this `quota`.
    fn cores(&self, quota: Option<f32>) -> f32 {
        self.cpu_budget.into_iter().chain(quota).reduce(f32::min).unwrap_or(1.0)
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
        let cores = settings.cores(ResourceLimits::of_this_process().cores);
        if settings.cpu_budget.is_some_and(|given| given > cores) {
            tracing::warn!("--cpu-budget is over the cgroup's quota, so the budget is {cores} cores");
        }
        Self {
            address: Address { site, worker: Name::random() },
            budget: Arc::new(Budget::new(cores, settings.memory)),
            worlds: None,
            settings,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cpu_budget_defaults_to_the_cgroups_quota_and_never_exceeds_it() {
        let cores = |cpu_budget, quota| Settings { cpu_budget, ..Settings::new(1.0) }.cores(quota);
        assert_eq!([cores(None, None), cores(None, Some(4.0)), cores(Some(8.0), None)], [1.0, 4.0, 8.0]);
        assert_eq!([cores(Some(8.0), Some(0.5)), cores(Some(0.25), Some(0.5))], [0.5, 0.25]);
    }
}
