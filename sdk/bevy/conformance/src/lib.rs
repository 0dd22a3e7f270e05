//! What the plug-in's tests and its benchmark share: a headless Bevy, and a real worker.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use bevy::{
    app::{PluginGroupBuilder, TaskPoolPlugin},
    diagnostic::FrameCountPlugin,
    prelude::*,
    time::TimePlugin,
};
use fogline_bevy::{
    FoglineSettings,
    sdk::{Config, EmulatedLink, Pin},
};
use fogline_testkit::stack::Stack;

const ROUND_TRIP: Duration = Duration::from_millis(80);

/// Bevy with no window and no loop of its own.
#[derive(Debug)]
pub struct HeadlessPlugins;

impl PluginGroup for HeadlessPlugins {
    fn build(self) -> PluginGroupBuilder {
        PluginGroupBuilder::start::<Self>()
            .add(TaskPoolPlugin::default())
            .add(FrameCountPlugin)
            .add(TimePlugin)
            .add(TransformPlugin)
    }
}

/// The `fogline` that `FOGLINE_BIN` names, or else one that is built from this checkout.
fn program() -> Result<PathBuf> {
    if let Some(given) = std::env::var_os("FOGLINE_BIN") {
        return Ok(given.into());
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..");
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo.args(["build", "--locked", "--message-format=json"]).current_dir(root).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    let programs = messages.flatten().filter_map(|message| message["executable"].as_str().map(PathBuf::from));
    programs.last().context("cargo has built no program")
}

/// Starts a gateway and its workers, in one process.
pub fn start_platform() -> Result<Stack> {
    Ok(Stack::dev(&program()?, &["--cpu-budget=2"])?)
}

/// Settings for a game whose only help is `platform`, which is 80 ms away.
pub fn settings(platform: &Stack, pin: Pin) -> FoglineSettings {
    let link = EmulatedLink::default().rtt(ROUND_TRIP);
    FoglineSettings::new(Config::new(platform.access()).spare_cores(0).emulate(link)).pin(pin)
}
