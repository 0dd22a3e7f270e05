//! Holds a process to a pod's limits of memory and CPU. It takes root and version 1 of cgroups, as a local cluster does.

use std::{
    io,
    path::{Path, PathBuf},
};

const ROOT: &str = "/sys/fs/cgroup";
const CPU_PERIOD_US: f32 = 100_000.0;

/// A cgroup below this process's own. It is removed when this is dropped, so end its processes first.
#[derive(Debug)]
pub struct Cgroup {
    folders: Vec<PathBuf>,
}

impl Cgroup {
    /// Fails with `NotFound` where cgroups cannot be made.
    pub fn check() -> io::Result<()> {
        Self::new(1 << 30, Some(1.0)).map(drop)
    }

    pub fn new(memory_bytes: usize, cores: Option<f32>) -> io::Result<Self> {
        let mut cgroup = Self { folders: Vec::new() };
        cgroup.limit("memory", "memory.limit_in_bytes", memory_bytes)?;
        if let Some(cores) = cores {
            cgroup.limit("cpu", "cpu.cfs_quota_us", (cores * CPU_PERIOD_US) as usize)?;
        }
        Ok(cgroup)
    }

    fn limit(&mut self, controller: &str, file: &str, value: usize) -> io::Result<()> {
        let memberships = std::fs::read_to_string("/proc/self/cgroup")?;
        let own = memberships.lines().find_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, controllers, path] if controllers.split(',').any(|name| name == controller) => Some(path),
            _ => None,
        });
        let missing = || io::Error::new(io::ErrorKind::NotFound, "making a cgroup takes root and cgroup v1");
        let top = Path::new(ROOT).join(controller);
        // A container sees its own cgroup at the top.
        let parent =
            Some(top.join(own.ok_or_else(missing)?.trim_start_matches('/'))).filter(|own| own.is_dir());
        let folder = parent.unwrap_or(top).join(format!("fogline-{:x}", fastrand::u64(..)));
        std::fs::create_dir(&folder).map_err(|_| missing())?;
        self.folders.push(folder.clone());
        std::fs::write(folder.join(file), value.to_string())
    }

    /// The start of a command line that runs the rest of it in this cgroup.
    pub fn command(&self) -> [String; 4] {
        let join = |folder: &PathBuf| format!("echo $$ > '{}/cgroup.procs' && ", folder.display());
        let script = self.folders.iter().map(join).collect::<String>() + r#"exec "$@""#;
        ["sh".into(), "-c".into(), script, "sh".into()]
    }

    pub fn add(&self, pid: u32) -> io::Result<()> {
        self.folders
            .iter()
            .try_for_each(|folder| std::fs::write(folder.join("cgroup.procs"), pid.to_string()))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        for folder in &self.folders {
            _ = std::fs::remove_dir(folder);
        }
    }
}
