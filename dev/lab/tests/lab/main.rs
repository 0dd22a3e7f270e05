//! The experiments at small sizes, through the `fogline-lab` binary.

#![allow(clippy::unwrap_used)]

mod autoscale;
mod load;
mod paths;
mod physics;
mod placement;
mod stream;

use std::path::Path;

use fogline_testkit::servers::{installed, or_skip};
use serde_json::Value;

/// Runs `fogline-lab` in `folder`. Returns stdout on success, and otherwise stderr.
fn run(folder: &Path, line: &str) -> Result<String, String> {
    fogline_testkit::servers::run(Path::new(env!("CARGO_BIN_EXE_fogline-lab")), folder, line)
}

fn figures(folder: &Path, line: &str) -> Value {
    serde_json::from_str(&run(folder, &format!("{line} --json")).unwrap()).unwrap()
}

/// The figures of an experiment that starts NATS and Redis, unless those are not installed.
fn on_servers(line: &str) -> Option<Value> {
    or_skip(installed("nats-server").and(installed("redis-server")))?;
    Some(figures(Path::new("."), line))
}
