//! A service's memory budget, and giving freed memory back to the system.

use std::time::Duration;

use fogline_tenancy::{MemoryLimits, ResourceLimits};

const TRIM_PERIOD: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, clap::Args)]
pub(crate) struct Memory {
    /// The memory that games may hold in a gateway or a worker. It is never more than three quarters of the cgroup's limit
    /// [default: that, or else 768 for a gateway and 1536 for a worker]
    #[arg(long, env = "FOGLINE_MEMORY_BUDGET_MIB", value_name = "MIB")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    memory_budget_mib: Option<u32>,
}

impl Memory {
    /// The limits of one of the `services` in this process. `usual_limit_bytes` stands in for a cgroup's limit.
    pub(crate) fn limits(self, usual_limit_bytes: usize, services: usize) -> MemoryLimits {
        let given = self.memory_budget_mib.map(|mebibytes| (mebibytes as usize).saturating_mul(1 << 20));
        MemoryLimits::new(given, ResourceLimits::of_this_process().memory_bytes, usual_limit_bytes, services)
    }
}

/// The allocator keeps freed memory until it is next busy, which an idle service never is.
pub(crate) async fn trim_for_ever() {
    loop {
        tokio::time::sleep(TRIM_PERIOD).await;
        _ = tokio::task::spawn_blocking(|| mimalloc::collect(true)).await;
    }
}
