//! The commands that need Wasmtime, which only a build with the feature `components` has.

use anyhow::{Result, ensure};
use fogline_platform::{CancellationToken, Context};
use fogline_protocol::Name;
#[cfg(feature = "components")]
pub(crate) use fogline_sample::animate::Settings as Animate;
use fogline_worker::Settings;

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
pub(crate) async fn run_worker(context: Context, site: Name, settings: Settings) -> Result<()> {
    Ok(fogline_component_worker::run(context, site, settings).await?)
}

#[cfg(not(feature = "components"))]
pub(crate) async fn run_worker(_: Context, _: Name, _: Settings) -> Result<()> {
    require("component-worker")
}
