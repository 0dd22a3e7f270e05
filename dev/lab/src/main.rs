//! The `fogline-lab` command.

use std::{ffi::OsString, process::ExitCode, sync::Arc};

use clap::Parser;
use fogline_lab::{experiments, state_recorder::StateRecorder};
use fogline_platform::LogSettings;
use fogline_worker::StepObserver;

/// This is the allocator that `fogline` uses, so that the services are measured as they ship.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Experiments start these commands of `fogline` by running this binary again, so they never measure a stale build.
const FOGLINE_COMMANDS: [&str; 8] =
    ["dev", "gateway", "ingest", "decision", "physics-worker", "ai-worker", "peer", "play"];

/// Runs one of Fogline's experiments, and prints its figures.
#[derive(Debug, Parser)]
#[command(name = "fogline-lab", version)]
struct Cli {
    #[command(flatten)]
    experiment: experiments::Settings,
    #[command(flatten)]
    log: LogSettings,
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    let is_service =
        arguments.get(1).is_some_and(|command| FOGLINE_COMMANDS.iter().any(|known| command == known));
    fogline::exit_code(if is_service { run_service(arguments) } else { run_experiment() })
}

/// A service takes one more flag than in `fogline`: `--record-steps=FILE` records each step of its workers.
fn run_service(mut arguments: Vec<OsString>) -> anyhow::Result<()> {
    let file = |argument: &OsString| Some(argument.to_str()?.strip_prefix("--record-steps=")?.to_owned());
    let recorder = arguments.iter().find_map(file).map(|path| StateRecorder::open(&path)).transpose()?;
    arguments.retain(|argument| file(argument).is_none());
    fogline::run(arguments, recorder.map(|recorder| Arc::new(recorder) as Arc<dyn StepObserver>))
}

fn run_experiment() -> anyhow::Result<()> {
    let Cli { experiment, log } = Cli::parse();
    log.start(None, &fogline_platform::Traces::default());
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = {
        let _entered = (!experiment.only_plays()).then(|| runtime.enter());
        experiments::run(&experiment)
    };
    runtime.shutdown_background();
    outcome
}
