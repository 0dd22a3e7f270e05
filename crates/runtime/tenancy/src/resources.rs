//! The memory and CPU that this process may use, going by its cgroup.

use std::path::{Path, PathBuf};

/// Version 1 of cgroups writes a huge number for no limit.
const NO_LIMIT_BYTES: usize = usize::MAX / 4;
/// The least that a process is expected to take beside its budget: its code, its buffers and its allocator's slack.
const MIN_OVERHEAD_BYTES: usize = 128 << 20;

/// The tightest limits of a process's cgroup and those above it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ResourceLimits {
    pub memory_bytes: Option<usize>,
    pub cores: Option<f32>,
}

impl ResourceLimits {
    /// This process's limits. A system without cgroups has none.
    pub fn of_this_process() -> Self {
        let memberships = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        Self::read(Path::new("/sys/fs/cgroup"), &memberships)
    }

    /// `memberships` has a line `ID:CONTROLLERS:PATH` for each hierarchy. Version 2's has no controllers.
    fn read(root: &Path, memberships: &str) -> Self {
        let mut folders: Vec<PathBuf> = Vec::new();
        for line in memberships.lines() {
            if let [_, controllers, path] = line.splitn(3, ':').collect::<Vec<_>>()[..] {
                // A container sees its own cgroup at the top, so a folder of the whole path may not exist.
                let levels = Path::new(path.trim_start_matches('/')).ancestors();
                folders.extend(levels.map(|level| root.join(controllers).join(level)));
            }
        }
        Self {
            memory_bytes: folders.iter().filter_map(|folder| memory_limit(folder)).min(),
            cores: folders.iter().filter_map(|folder| cpu_quota(folder)).reduce(f32::min),
        }
    }
}

fn memory_limit(folder: &Path) -> Option<usize> {
    let read = |name| std::fs::read_to_string(folder.join(name));
    let text = read("memory.max").or_else(|_| read("memory.limit_in_bytes")).ok()?;
    text.trim().parse().ok().filter(|bytes| *bytes < NO_LIMIT_BYTES)
}

fn cpu_quota(folder: &Path) -> Option<f32> {
    let read = |name| std::fs::read_to_string(folder.join(name)).ok();
    let text = read("cpu.max").or_else(|| Some(read("cpu.cfs_quota_us")? + &read("cpu.cfs_period_us")?))?;
    let mut numbers = text.split_whitespace().map(|word| word.parse::<f32>().ok());
    Some(numbers.next()?? / numbers.next()??).filter(|cores| *cores > 0.0)
}

/// The memory of one service.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct MemoryLimits {
    /// What the service may hold for games.
    pub budget_bytes: usize,
    /// The resident size at which the process is in danger, whatever its accounts say. `None` if the service shares its
    /// process with others.
    pub max_resident_bytes: Option<usize>,
}

impl MemoryLimits {
    /// The chart's limits for a gateway's pod and a worker's, which stand in where there is no cgroup.
    pub const GATEWAY_BYTES: usize = 1 << 30;
    pub const WORKER_BYTES: usize = 2 << 30;

    /// The limits of a service that shares its process, and may take `limit_bytes` of it.
    pub fn within(limit_bytes: usize) -> Self {
        Self { budget_bytes: limit_bytes / 4 * 3, max_resident_bytes: None }
    }

    /// The limits of one of the `services` in a process. A budget that is `given` cannot exceed the cgroup's.
    pub fn new(
        given: Option<usize>,
        cgroup: Option<usize>,
        usual_limit_bytes: usize,
        services: usize,
    ) -> Self {
        let from_cgroup = cgroup.map(|bytes| Self::within(bytes / services).budget_bytes);
        let budget_bytes = given.into_iter().chain(from_cgroup).min();
        let budget_bytes = budget_bytes.unwrap_or(Self::within(usual_limit_bytes).budget_bytes);
        let max_resident_bytes = budget_bytes.saturating_add((budget_bytes / 6).max(MIN_OVERHEAD_BYTES));
        let max_resident_bytes = max_resident_bytes.min(cgroup.map_or(usize::MAX, |bytes| bytes / 8 * 7));
        Self { budget_bytes, max_resident_bytes: (services == 1).then_some(max_resident_bytes) }
    }

    /// Whether the service has its process to itself.
    pub fn is_alone(&self) -> bool {
        self.max_resident_bytes.is_some()
    }

    /// How much more the process may take before it is in danger of being killed, if that is known. Pages of files do
    /// not count, since the kernel can drop them.
    pub fn headroom_bytes(&self) -> Option<usize> {
        let most = self.max_resident_bytes?;
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let kibibytes = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
        Some(most.saturating_sub(kibibytes.split_whitespace().next()?.parse::<usize>().ok()? << 10))
    }

    pub fn is_exhausted(&self) -> bool {
        self.headroom_bytes() == Some(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(memberships: &str, files: &[(&str, &str)]) -> ResourceLimits {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{text}\n")).unwrap();
        }
        ResourceLimits::read(root.path(), memberships)
    }

    #[test]
    fn the_tightest_limit_counts_in_either_version_of_cgroups() {
        let second = [
            ("pod/memory.max", "1000"),
            ("pod/app/memory.max", "max"),
            ("pod/cpu.max", "max 100000"),
            ("pod/app/cpu.max", "50000 100000"),
        ];
        let expected = ResourceLimits { memory_bytes: Some(1_000), cores: Some(0.5) };
        assert_eq!(limits("0::/pod/app\n", &second), expected);

        let memberships = "5:memory:/docker/1\n2:cpu,cpuacct:/docker/1\n";
        let first = |bytes, quota| {
            let files = [
                ("memory/memory.limit_in_bytes", bytes),
                ("cpu,cpuacct/cpu.cfs_quota_us", quota),
                ("cpu,cpuacct/cpu.cfs_period_us", "100000"),
            ];
            limits(memberships, &files)
        };
        assert_eq!(first("1000", "50000"), expected);
        assert_eq!(first("9223372036854771712", "-1"), ResourceLimits::default());
    }

    #[test]
    fn a_budget_is_three_quarters_of_the_cgroup_and_a_flag_can_only_lower_it() {
        let budget = |given, cgroup| MemoryLimits::new(given, cgroup, 800, 1).budget_bytes;
        assert_eq!([budget(None, None), budget(Some(5_000), None)], [600, 5_000]);
        assert_eq!(
            [None, Some(100), Some(5_000)].map(|given| budget(given, Some(4_000))),
            [3_000, 100, 3_000]
        );
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_process_is_exhausted_only_past_its_resident_limit() {
        let at = |bytes| MemoryLimits { budget_bytes: 0, max_resident_bytes: Some(bytes) }.is_exhausted();
        assert!(at(1) && !at(usize::MAX));
    }
}
