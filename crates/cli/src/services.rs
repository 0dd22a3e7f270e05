//! The flags of each service, and its start as a process of its own.

use std::{
    fmt::Display,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow};
use fogline_game_gateway::Sockets;
use fogline_platform::{Bus, BusError, CancellationToken, Context, Signer, Store, ops};
use fogline_policy::Profiles;
use fogline_protocol::Name;
use tokio::net::TcpListener;

/// Gathers what is wrong with the settings, so that all of it is reported before anything starts.
#[derive(Debug, Default)]
pub(crate) struct Faults(Vec<String>);

impl Faults {
    pub(crate) fn check<T>(&mut self, flag: impl Display, outcome: Result<T, impl Display>) -> Option<T> {
        outcome.map_err(|error| self.0.push(format!("{flag}: {error}"))).ok()
    }

    pub(crate) fn gateway(
        &mut self,
        settings: fogline_game_gateway::Settings,
    ) -> Option<fogline_game_gateway::Config> {
        settings.check().map_err(|faults| self.0.extend(faults)).ok()
    }

    pub(crate) fn profiles(&mut self, settings: &fogline_decision_engine::Settings) -> Option<Profiles> {
        self.check("--profiles", settings.check())
    }

    fn signer(&mut self, path: &Path) -> Option<Signer> {
        let flag = format!("--signing-key {}", path.display());
        let pem = self.check(&flag, std::fs::read_to_string(path))?;
        self.check(flag, Signer::from_pem(&pem))
    }

    async fn listener(&mut self, address: SocketAddr) -> Option<TcpListener> {
        self.check(format!("--listen {address}"), TcpListener::bind(address).await)
    }

    pub(crate) fn into_error(self) -> anyhow::Error {
        anyhow!(self.0.join("\nerror: "))
    }
}

#[derive(Debug, clap::Args)]
struct Nats {
    /// The NATS server. It need not be up yet
    #[arg(
        long = "nats",
        env = "FOGLINE_NATS",
        hide_env_values = true,
        default_value = "nats://127.0.0.1:4222",
        value_name = "URL"
    )]
    nats_url: String,
}

impl Nats {
    async fn context(&self, faults: &mut Faults, shutdown: CancellationToken) -> Option<Context> {
        Some(Context { shutdown, ..Context::new(faults.check("--nats", Bus::nats(&self.nats_url).await)?) })
    }
}

#[derive(Debug, clap::Args)]
struct Redis {
    /// The Redis server. It need not be up yet
    #[arg(
        long = "redis",
        env = "FOGLINE_REDIS",
        hide_env_values = true,
        default_value = "redis://127.0.0.1:6379",
        value_name = "URL"
    )]
    redis_url: String,
}

#[derive(Debug, clap::Args)]
struct SigningKey {
    /// The key from `fogline keygen`. Gateways and decision engines must have the same one
    #[arg(long, env = "FOGLINE_SIGNING_KEY", value_name = "FILE")]
    signing_key: PathBuf,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Site {
    /// The name of the site. A gateway uses the workers that have the same one
    #[arg(long, env = "FOGLINE_SITE", default_value = "hub", value_name = "NAME")]
    pub(crate) site: Name,
}

/// Serves the probes and metrics until the service has drained.
async fn serve(
    context: Context,
    listener: TcpListener,
    service: impl Future<Output = Result<(), BusError>>,
) -> Result<()> {
    tracing::info!(address = %listener.local_addr()?, "serving /healthz, /readyz and /metrics");
    tokio::select! {
        ended = service => Ok(ended?),
        ended = ops::serve(context, listener) => Ok(ended?),
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Gateway {
    /// Where to serve HTTP, over TCP, and QUIC, over UDP
    #[arg(long, env = "FOGLINE_LISTEN", default_value = "127.0.0.1:7700", value_name = "ADDR")]
    listen: SocketAddr,
    #[command(flatten)]
    key: SigningKey,
    #[command(flatten)]
    nats: Nats,
    #[command(flatten)]
    site: Site,
    #[command(flatten)]
    gateway: fogline_game_gateway::Settings,
}

impl Gateway {
    pub(crate) async fn run(self, stop: CancellationToken) -> Result<()> {
        let mut faults = Faults::default();
        let (Some(config), Some(signer), Some(sockets), Some(context)) = (
            faults.gateway(self.gateway),
            faults.signer(&self.key.signing_key),
            faults.check(format!("--listen {}", self.listen), Sockets::bind(self.listen)),
            self.nats.context(&mut faults, stop).await,
        ) else {
            return Err(faults.into_error());
        };
        fogline_game_gateway::run(context, self.site.site, config, sockets, signer).await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Ingest {
    /// Where to serve probes and metrics
    #[arg(long, env = "FOGLINE_LISTEN", default_value = "127.0.0.1:7701", value_name = "ADDR")]
    listen: SocketAddr,
    #[command(flatten)]
    nats: Nats,
    #[command(flatten)]
    redis: Redis,
}

impl Ingest {
    pub(crate) async fn run(self, stop: CancellationToken) -> Result<()> {
        let mut faults = Faults::default();
        let (Some(store), Some(listener), Some(context)) = (
            faults.check("--redis", Store::redis(&self.redis.redis_url)),
            faults.listener(self.listen).await,
            self.nats.context(&mut faults, stop).await,
        ) else {
            return Err(faults.into_error());
        };
        serve(context.clone(), listener, fogline_telemetry_ingest::run(context, store)).await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Decision {
    /// Where to serve probes and metrics
    #[arg(long, env = "FOGLINE_LISTEN", default_value = "127.0.0.1:7702", value_name = "ADDR")]
    listen: SocketAddr,
    #[command(flatten)]
    key: SigningKey,
    #[command(flatten)]
    nats: Nats,
    #[command(flatten)]
    redis: Redis,
    #[command(flatten)]
    engine: fogline_decision_engine::Settings,
}

impl Decision {
    pub(crate) async fn run(self, stop: CancellationToken) -> Result<()> {
        let mut faults = Faults::default();
        let (Some(profiles), Some(signer), Some(store), Some(listener), Some(context)) = (
            faults.profiles(&self.engine),
            faults.signer(&self.key.signing_key),
            faults.check("--redis", Store::redis(&self.redis.redis_url)),
            faults.listener(self.listen).await,
            self.nats.context(&mut faults, stop).await,
        ) else {
            return Err(faults.into_error());
        };
        serve(context.clone(), listener, fogline_decision_engine::run(context, store, signer, profiles)).await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Worker {
    /// Where to serve probes and metrics
    #[arg(long, env = "FOGLINE_LISTEN", default_value = "127.0.0.1:7703", value_name = "ADDR")]
    listen: SocketAddr,
    #[command(flatten)]
    nats: Nats,
    #[command(flatten)]
    site: Site,
    #[command(flatten)]
    worker: fogline_physics_worker::Settings,
}

impl Worker {
    /// `service` is the `run` of one kind of worker.
    pub(crate) async fn run(
        self,
        stop: CancellationToken,
        service: impl AsyncFnOnce(Context, Name, fogline_physics_worker::Settings) -> Result<(), BusError>,
    ) -> Result<()> {
        let mut faults = Faults::default();
        let (Some(listener), Some(context)) =
            (faults.listener(self.listen).await, self.nats.context(&mut faults, stop).await)
        else {
            return Err(faults.into_error());
        };
        serve(context.clone(), listener, service(context, self.site.site, self.worker)).await
    }
}
