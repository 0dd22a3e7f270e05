//! The `fogline` command: the services, the sample game, the demo and the experiments.

mod demo;
mod dev;
mod keys;
mod peer;
mod services;

use std::process::ExitCode;

use clap::Parser;
use fogline_platform::{CancellationToken, Log, Traces, ops};

/// The system's takes over a quarter of a busy gateway's CPU.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Keeps games at their frame rate, by moving their physics and AI to a worker and back.
#[derive(Debug, Parser)]
#[command(name = "fogline", version, after_help = "Start with `fogline demo`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: Log,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Watch a game fall behind, get help, lose it and get it again
    Demo(fogline_lab::demo::Settings),
    /// Run every service in one process, with nothing else installed
    Dev(dev::Settings),
    /// Run the sample game, headless
    Play(fogline_lab::play::Settings),
    /// Run the sample of components: a herd of animals, from a glTF model
    Animate(fogline_lab::animate::Settings),
    /// Find shortest paths on a level
    Path(fogline_lab::path::Settings),
    /// Explain what the decision engine would answer, in a situation that a file describes
    Decide(fogline_lab::decide::Settings),
    /// Say when a game would have asked for help, from a capture of its frame times
    Replay(fogline_lab::replay::Settings),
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
    ComponentWorker {
        #[command(flatten)]
        worker: services::Worker,
        #[command(flatten)]
        memory: fogline_component_worker::Memory,
    },
    /// Run the render-worker service, which builds thin clients' drawing instructions
    #[command(mut_arg("listen", |listen| listen.default_value("127.0.0.1:7707")))]
    RenderWorker(services::Worker),
    /// Print a new signing key, for the gateway and the decision engine to share
    Keygen(keys::Keygen),
    /// Run an experiment
    Lab(fogline_lab::experiments::Settings),
}

fn main() -> ExitCode {
    let Cli { command, log } = Cli::parse();
    // The demo's own lines tell its story.
    log.start(matches!(command, Command::Demo(_)).then_some("error"));
    match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    let (runtime, stop) = (tokio::runtime::Runtime::new()?, CancellationToken::new());
    let entered = runtime.enter();
    let is_lasting =
        !matches!(command, Command::Lab(_) | Command::Path(_) | Command::Decide(_) | Command::Replay(_));
    if is_lasting {
        ops::drain_on_signal(stop.clone())?;
    }
    let is_service =
        !matches!(command, Command::Play(_) | Command::Animate(_) | Command::Peer(_) | Command::Keygen(_))
            && is_lasting;
    let traces = if is_service { Traces::from_env().map_err(anyhow::Error::msg)? } else { Traces::default() };
    let process = services::Process { shutdown: stop.clone(), traces: traces.clone() };
    let outcome = match command {
        Command::Demo(settings) => demo::run(&settings, process),
        Command::Play(settings) => fogline_lab::play::run(&settings, &stop),
        Command::Animate(settings) => fogline_lab::animate::run(&settings, &stop),
        Command::Peer(settings) => peer::run(settings, &stop),
        Command::Lab(settings) => fogline_lab::experiments::run(&settings),
        Command::Path(settings) => fogline_lab::path::run(&settings),
        Command::Decide(settings) => fogline_lab::decide::run(&settings),
        Command::Replay(settings) => fogline_lab::replay::run(&settings),
        Command::Keygen(settings) => settings.run(),
        Command::Dev(settings) => runtime.block_on(dev::run(settings, process)),
        Command::Gateway(settings) => runtime.block_on(settings.run(process)),
        Command::Ingest(settings) => runtime.block_on(settings.run(process)),
        Command::Decision(settings) => runtime.block_on(settings.run(process)),
        Command::PhysicsWorker(settings) => {
            runtime.block_on(settings.run(process, fogline_physics_worker::run))
        }
        Command::AiWorker(settings) => runtime.block_on(settings.run(process, fogline_ai_worker::run)),
        Command::RenderWorker(settings) => {
            runtime.block_on(settings.run(process, fogline_render_worker::run))
        }
        Command::ComponentWorker { worker, memory } => {
            runtime.block_on(worker.run(process, async |context, site, settings| {
                fogline_component_worker::run(context, site, settings, memory).await
            }))
        }
    };
    traces.finish();
    drop(entered);
    // A level that is still being decoded is not worth waiting for.
    runtime.shutdown_background();
    outcome
}
