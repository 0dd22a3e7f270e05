//! The `fogline-operator` command.

use std::{net::SocketAddr, process::ExitCode};

use anyhow::{Context as _, Result, anyhow};
use clap::Parser;
use fogline_operator::{Install, PrometheusSettings};
use fogline_platform::{Context, InSetting, LogSettings, NatsSettings, SettingErrors, ops};

/// Scales Fogline's workers and places them on edge clusters. The Helm chart runs it.
#[derive(Debug, Parser)]
#[command(name = "fogline-operator", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: LogSettings,
}

#[derive(Debug, clap::Args)]
struct Release {
    /// The ConfigMap that the chart has put this installation's settings in
    #[arg(long, env = "FOGLINE_SETTINGS", value_name = "NAME")]
    settings: String,
}

#[derive(Debug, clap::Args)]
struct Run {
    #[command(flatten)]
    release: Release,
    /// This replica's name, in the election and in events
    #[arg(long, env = "FOGLINE_POD", value_name = "NAME")]
    pod: String,
    /// Where to serve probes and metrics
    #[arg(long, env = "FOGLINE_LISTEN", default_value = "127.0.0.1:7705", value_name = "ADDR")]
    listen: SocketAddr,
    #[command(flatten)]
    nats: NatsSettings,
    #[command(flatten)]
    prometheus: PrometheusSettings,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Make those of the installation's keys and passwords that are missing
    Init(Release),
    /// Run the operator
    Run(Box<Run>),
    /// Wait until every pool is ready, and fail if one is stuck
    Check,
    /// Print the hub's keys, games, sites and pools, for `kubectl apply` at a standby. Keep that secret
    Backup(Release),
}

async fn run(Run { release, pod, listen, nats, prometheus }: Run) -> Result<()> {
    let install = Install::load(&release.settings).await?;
    let mut errors = SettingErrors::default();
    let (Some(prometheus), Some(bus), Some(listener)) = (
        errors.check(install.is_hub().then(|| prometheus.check()).transpose()),
        errors.check(nats.connect().await),
        errors.check(tokio::net::TcpListener::bind(listen).await.in_setting(format!("--listen {listen}"))),
    ) else {
        return Err(errors.into());
    };
    let context = Context::new(bus);
    ops::drain_on_signal(context.shutdown.clone())?;
    tokio::select! {
        ended = fogline_operator::run(context.clone(), install, pod, prometheus) => ended,
        ended = ops::serve(context, listener) => ended.map_err(|error| anyhow!(error)),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Cli { command, log } = Cli::parse();
    log.start(None, &fogline_platform::Traces::default());
    let outcome = match command {
        Command::Run(settings) => run(*settings).await,
        Command::Check => fogline_operator::check_pools().await,
        Command::Backup(Release { settings }) => {
            async {
                fogline_operator::backup(&Install::load(&settings).await?)
                    .await
                    .map(|list| println!("{list:#}"))
            }
            .await
        }
        Command::Init(Release { settings }) => {
            async {
                fogline_operator::make_keys(&Install::load(&settings).await?)
                    .await
                    .context("cannot make the keys")
            }
            .await
        }
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
