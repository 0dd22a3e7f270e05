//! How busy this machine is, for the reports of games, peers and workers.

use std::time::{Duration, Instant};

use fogline_protocol::control::Device;
use sysinfo::{MemoryRefreshKind, System};

/// Reading the system's counters takes long enough to matter to a weak game.
const PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct SystemMonitor {
    /// `None` before the first reading, and on a system that gives no figures.
    system: Option<System>,
    read_at: Option<Instant>,
    cpu_percent: Option<f32>,
    memory_percent: Option<f32>,
}

impl SystemMonitor {
    /// Returns `device`, with the use of the CPU and of memory filled in where the system reports them. The CPU's is
    /// known only from the second reading on.
    pub fn describe(&mut self, device: Device) -> Device {
        if self.read_at.is_none() {
            self.system = System::new().ok();
        }
        if let Some(system) = &mut self.system
            && self.read_at.is_none_or(|then| then.elapsed() >= PERIOD.mul_f32(0.9))
        {
            system.refresh_cpu_usage();
            system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
            let has_interval = self.read_at.replace(Instant::now()).is_some() && !system.cpus().is_empty();
            let memory = 100.0 * system.used_memory() as f32 / system.total_memory() as f32;
            let percent = |value: f32| value.is_finite().then(|| value.clamp(0.0, 100.0));
            self.cpu_percent = percent(system.global_cpu_usage()).filter(|_| has_interval);
            self.memory_percent = percent(memory);
        }
        Device { cpu_percent: self.cpu_percent, memory_percent: self.memory_percent, ..device }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_spins_shows_in_the_second_reading() {
        let mut system_monitor = SystemMonitor::default();
        let began = Instant::now();
        let first = system_monitor.describe(Device { is_hot: true, ..Device::default() });
        assert!(first.is_hot && first.cpu_percent.is_none() && first.memory_percent > Some(0.0), "{first:?}");
        while began.elapsed() < PERIOD {}
        assert!(system_monitor.describe(first).cpu_percent > Some(0.0));
    }
}
