//! The commands that need Wasmtime, which only a build with the feature `components` has.

use anyhow::{Result, ensure};
use fogline_platform::{CancellationToken, Context};
use fogline_protocol::Name;
#[cfg(feature = "components")]
pub(crate) use fogline_sample::animate::Settings as Animate;
use fogline_worker::Settings;

#[derive(Debug, Clone, Copy, clap::Args)]
pub(crate) struct Memory {
    /// The memory that a component worker's groups may hold between them. It admits groups into three quarters of it
    #[arg(long, env = "FOGLINE_MEMORY_BUDGET_MIB", default_value = "2048", value_name = "MIB")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    memory_budget_mib: u32,
}

/// It takes any arguments, so that the user is told of the feature and not of an unknown flag.
#[cfg(not(feature = "components"))]
#[derive(Debug, clap::Args)]
pub(crate) struct Animate {
    #[arg(hide = true, allow_hyphen_values = true, trailing_var_arg = true)]
    _arguments: Vec<String>,
}

/// Fails in a build that lacks the feature. `command` is what the user asked for.
pub(crate) fn require(command: &str) -> Result<()> {
    ensure!(
        cfg!(feature = "components"),
        "`fogline {command}` runs WebAssembly, which this build leaves out: add `--features components` to \
         `cargo build`, `cargo run` or `cargo install`, or use the container image"
    );
    Ok(())
}

#[cfg(feature = "components")]
pub(crate) fn animate(settings: &Animate, stop: &CancellationToken) -> Result<()> {
    fogline_sample::animate::run(settings, stop)
}

#[cfg(not(feature = "components"))]
pub(crate) fn animate(_: &Animate, _: &CancellationToken) -> Result<()> {
    require("animate")
}

#[cfg(feature = "components")]
pub(crate) async fn run_worker(
    context: Context,
    site: Name,
    settings: Settings,
    memory: Memory,
) -> Result<()> {
    let memory_budget_bytes = (memory.memory_budget_mib as usize).saturating_mul(1 << 20);
    Ok(fogline_component_worker::run(context, site, Settings { memory_budget_bytes, ..settings }).await?)
}

#[cfg(not(feature = "components"))]
pub(crate) async fn run_worker(_: Context, _: Name, _: Settings, _: Memory) -> Result<()> {
    require("component-worker")
}
