//! The chart and the operator, against real Helm, Prometheus and Kubernetes.

#![allow(clippy::unwrap_used)]

mod chart;
#[cfg(target_os = "linux")]
mod clusters;
mod generated;
mod monitoring;
mod prometheus;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use fogline_testkit::servers::tool;

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Stdout on success, and otherwise all that it has said.
fn output(command: &mut Command) -> Result<String, String> {
    let output = command.current_dir(repository("")).output().unwrap();
    let [out, error] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned());
    if output.status.success() { Ok(out) } else { Err(format!("{out}\n{error}")) }
}
