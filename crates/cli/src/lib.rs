//! The `fogline` command: the services, the sample game, the demo and the tools.
//!
//! It is a library only so that `fogline-lab` can start the same services. Its Rust API is internal.

mod components;
mod demo;
mod dev;
mod keys;
mod memory;
mod peer;
mod services;

use std::{ffi::OsString, process::ExitCode, sync::Arc};

use clap::Parser;
use fogline_platform::{CancellationToken, LogSettings, Traces, coalescing, ops};
use fogline_worker::StepObserver;

/// Keeps games at their frame rate, by moving their physics and AI to a worker and back.
#[derive(Debug, Parser)]
#[command(name = "fogline", version, after_help = "Start with `fogline demo`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: LogSettings,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Watch a game fall behind, get help, lose it and get it again
    Demo(fogline_sample::demo::Settings),
    /// Run every service in one process, with nothing else installed
    Dev(dev::Settings),
    /// Run the sample game, headless
    Play(fogline_sample::play::Settings),
    /// Run the sample of components: a herd of animals, from a glTF model
    #[cfg_attr(not(feature = "components"), command(disable_help_flag = true))]
    Animate(components::Animate),
    /// Find shortest paths on a level
    Path(fogline_tools::path::Settings),
    /// Explain what the decision engine would answer, in a situation that a file describes
    Decide(fogline_tools::decide::Settings),
    /// Say when a game would have asked for help, from a capture of its frame times
    Replay(fogline_tools::replay::Settings),
    /// Lend this machine to a game's players, within a CPU budget
    Peer(peer::Settings),
    /// Run the game-gateway service
    Gateway(services::Gateway),
    /// Run the telemetry-ingest service
    Ingest(services::Ingest),
    /// Run the decision-engine service
    Decision(services::Decision),
    /// Run the physics-worker service
    PhysicsWorker(services::Worker),
    /// Run the ai-worker service
    #[command(mut_arg("listen", |listen| listen.default_value("127.0.0.1:7704")))]
    AiWorker(services::Worker),
    /// Run the component-worker service, which runs games' own WebAssembly
    #[command(mut_arg("listen", |listen| listen.default_value("127.0.0.1:7706")))]
    ComponentWorker(services::Worker),
    /// Run the render-worker service, which builds thin clients' drawing instructions
    #[command(mut_arg("listen", |listen| listen.default_value("127.0.0.1:7707")))]
    RenderWorker(services::Worker),
    /// Print a new signing key, for the gateway and the decision engine to share
    Keygen(keys::Keygen),
}

impl Command {
    /// Whether the command runs until a signal stops it, and then needs time to end cleanly.
    fn drains(&self) -> bool {
        !matches!(self, Self::Path(_) | Self::Decide(_) | Self::Replay(_) | Self::Keygen(_))
    }

    fn runs_services(&self) -> bool {
        self.drains() && !matches!(self, Self::Play(_) | Self::Animate(_) | Self::Peer(_))
    }
}

/// Prints the error, if there is one.
pub fn exit_code(outcome: anyhow::Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Runs a command line, whose first argument is the program's name. `observer` is called for each step that the workers
/// of `fogline dev` take.
pub fn run(arguments: Vec<OsString>, observer: Option<Arc<dyn StepObserver>>) -> anyhow::Result<()> {
    let Cli { command, log } = Cli::parse_from(arguments);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .on_thread_park(coalescing::nap_if_busy)
        .build()?;
    let entered = runtime.enter();
    let stop = CancellationToken::new();
    if command.drains() {
        ops::drain_on_signal(stop.clone())?;
    }
    let traces = if command.runs_services() { Traces::from_env()? } else { Traces::default() };
    // The demo prints its own account of what happens, so by default it logs only errors.
    log.start(matches!(command, Command::Demo(_)).then_some("error"), &traces);
    if command.runs_services() {
        runtime.spawn(memory::trim_for_ever());
    }
    // A game's frames drive its socket only on a thread that is in no runtime.
    let entered = (!matches!(command, Command::Play(_))).then_some(entered);
    let shutdown = stop.clone();
    let outcome = match command {
        Command::Demo(settings) => demo::run(&settings, &stop),
        Command::Play(settings) => fogline_sample::play::run(&settings, &stop),
        Command::Animate(settings) => components::animate(&settings, &stop),
        Command::Peer(settings) => peer::run(settings, &stop),
        Command::Path(settings) => fogline_tools::path::run(&settings),
        Command::Decide(settings) => fogline_tools::decide::run(&settings),
        Command::Replay(settings) => fogline_tools::replay::run(&settings),
        Command::Keygen(settings) => settings.run(),
        Command::Dev(settings) => runtime.block_on(dev::run(settings, shutdown, observer)),
        Command::Gateway(settings) => runtime.block_on(settings.run(shutdown)),
        Command::Ingest(settings) => runtime.block_on(settings.run(shutdown)),
        Command::Decision(settings) => runtime.block_on(settings.run(shutdown)),
        Command::PhysicsWorker(settings) => {
            runtime.block_on(settings.run(shutdown, services::run_physics_worker))
        }
        Command::AiWorker(settings) => runtime.block_on(settings.run(shutdown, services::run_ai_worker)),
        Command::RenderWorker(settings) => {
            runtime.block_on(settings.run(shutdown, services::run_render_worker))
        }
        Command::ComponentWorker(settings) => components::require("component-worker")
            .and_then(|()| runtime.block_on(settings.run(shutdown, components::run_worker))),
    };
    traces.finish();
    drop(entered);
    // A level that is still being decoded is not worth waiting for.
    runtime.shutdown_background();
    outcome
}
