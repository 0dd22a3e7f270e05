//! The memory and CPU that a process has used, as Linux reports them.

use anyhow::{Context, Result};

fn read(pid: u32, file: &str) -> Result<String> {
    std::fs::read_to_string(format!("/proc/{pid}/{file}")).context("a process can be measured only on Linux")
}

fn megabytes(pid: u32, field: &str) -> Result<f64> {
    let status = read(pid, "status")?;
    let kibibytes = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse::<f64>().ok());
    Ok(kibibytes.context("the system does not tell a process's memory")? * 1024.0 / 1e6)
}

pub(crate) fn resident_mb(pid: u32) -> Result<f64> {
    megabytes(pid, "VmRSS:")
}

pub(crate) fn peak_mb(pid: u32) -> Result<f64> {
    megabytes(pid, "VmHWM:")
}

/// The CPU time that a process has used, in its own code and in the kernel. Linux counts it in hundredths of a second.
pub(crate) fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = read(pid, "stat")?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(fields.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
}

/// The CPU time of the threads that a process has now, to the nanosecond.
pub(crate) fn thread_cpu_seconds(pid: u32) -> Result<f64> {
    let mut nanoseconds = 0.0;
    for thread in std::fs::read_dir(format!("/proc/{pid}/task"))? {
        let figures = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += figures.split(' ').next().unwrap_or_default().parse::<f64>()?;
    }
    Ok(nanoseconds / 1e9)
}

pub(crate) fn threads(pid: u32) -> Result<usize> {
    Ok(std::fs::read_dir(format!("/proc/{pid}/task"))?.count())
}

/// The cores that a process may run on.
pub(crate) fn cores(pid: u32) -> Result<Vec<u32>> {
    let status = read(pid, "status")?;
    let mut cores = Vec::new();
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap_or_default();
    for range in list.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cores.extend(first.parse::<u32>()?..=last.parse()?);
    }
    Ok(cores)
}
