//! The flags of each service, and its start as a process of its own.

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::Result;
use fogline_game_gateway::{Config, Sockets};
use fogline_platform::{
    CancellationToken, Context, InSetting, Keys, NatsSettings, RedisSettings, Reloadable, SettingError,
    SettingErrors, ops, worlds::Worlds,
};
use fogline_protocol::Name;
use fogline_tenancy::{MemoryLimits, Shares};
use fogline_world_control::WorldControl;
use tokio::net::TcpListener;

use crate::{
    keys::{GatewayKeys, follow_signer},
    memory::Memory,
};

async fn connect(nats: &NatsSettings, shutdown: CancellationToken) -> Result<Context, SettingError> {
    Ok(Context { shutdown, ..Context::new(nats.connect().await?) })
}

async fn listen(address: SocketAddr) -> Result<TcpListener, SettingError> {
    TcpListener::bind(address).await.in_setting(format!("--listen {address}"))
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
    service: impl Future<Output = Result<(), impl Into<anyhow::Error>>>,
) -> Result<()> {
    tracing::info!(address = %listener.local_addr()?, "serving /healthz, /readyz and /metrics");
    tokio::select! {
        ended = service => ended.map_err(Into::into),
        ended = ops::serve(context, listener) => Ok(ended?),
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Gateway {
    /// Where to serve HTTP and WebSocket, over TCP, and QUIC, over UDP
    #[arg(long, env = "FOGLINE_LISTEN", default_value = "127.0.0.1:7700", value_name = "ADDR")]
    listen: SocketAddr,
    #[command(flatten)]
    keys: GatewayKeys,
    #[command(flatten)]
    nats: NatsSettings,
    #[command(flatten)]
    site: Site,
    #[command(flatten)]
    memory: Memory,
    #[command(flatten)]
    gateway: fogline_game_gateway::Settings,
}

impl Gateway {
    pub(crate) async fn run(mut self, shutdown: CancellationToken) -> Result<()> {
        self.gateway.memory = Some(self.memory.limits(MemoryLimits::GATEWAY_BYTES, 1));
        let mut errors = SettingErrors::default();
        let admits_no_game = self.keys.can_sign() && !self.gateway.has_games();
        let games = if admits_no_game {
            Err("no game could connect: give this, --game NAME=KEY or --games FILE").in_setting("--api-key")
        } else {
            Ok(())
        };
        let (Some(()), Some(config), Some(keys), Some(sockets), Some(context)) = (
            errors.check(games),
            errors.check(self.gateway.check()),
            errors.check(self.keys.follow()),
            errors.check(Sockets::bind(self.listen).in_setting(format!("--listen {}", self.listen))),
            errors.check(connect(&self.nats, shutdown).await),
        ) else {
            return Err(errors.into());
        };
        run_gateway(context, self.site.site, config, sockets, keys).await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Ingest {
    /// Where to serve probes and metrics
    #[arg(long, env = "FOGLINE_LISTEN", default_value = "127.0.0.1:7701", value_name = "ADDR")]
    listen: SocketAddr,
    #[command(flatten)]
    nats: NatsSettings,
    #[command(flatten)]
    redis: RedisSettings,
}

impl Ingest {
    pub(crate) async fn run(self, shutdown: CancellationToken) -> Result<()> {
        let mut errors = SettingErrors::default();
        let (Some(store), Some(listener), Some(context)) = (
            errors.check(self.redis.connect()),
            errors.check(listen(self.listen).await),
            errors.check(connect(&self.nats, shutdown).await),
        ) else {
            return Err(errors.into());
        };
        serve(context.clone(), listener, fogline_telemetry_ingest::run(context, store)).await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Decision {
    /// Where to serve probes and metrics
    #[arg(long, env = "FOGLINE_LISTEN", default_value = "127.0.0.1:7702", value_name = "ADDR")]
    listen: SocketAddr,
    /// The key from `fogline keygen`. The hub's gateways must have the same one
    #[arg(long, env = "FOGLINE_SIGNING_KEY", value_name = "FILE")]
    signing_key: PathBuf,
    #[command(flatten)]
    nats: NatsSettings,
    #[command(flatten)]
    redis: RedisSettings,
    #[command(flatten)]
    engine: fogline_decision_engine::Settings,
}

impl Decision {
    pub(crate) async fn run(self, shutdown: CancellationToken) -> Result<()> {
        let mut errors = SettingErrors::default();
        let (Some(rules), Some(signer), Some(store), Some(listener), Some(context)) = (
            errors.check(self.engine.check()),
            errors.check(follow_signer(self.signing_key)),
            errors.check(self.redis.connect()),
            errors.check(listen(self.listen).await),
            errors.check(connect(&self.nats, shutdown).await),
        ) else {
            return Err(errors.into());
        };
        serve(context.clone(), listener, fogline_decision_engine::run(context, store, signer, rules)).await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Worker {
    /// Where to serve probes and metrics
    #[arg(long, env = "FOGLINE_LISTEN", default_value = "127.0.0.1:7703", value_name = "ADDR")]
    listen: SocketAddr,
    #[command(flatten)]
    nats: NatsSettings,
    #[command(flatten)]
    site: Site,
    #[command(flatten)]
    worker: fogline_worker::Settings,
    #[command(flatten)]
    memory: Memory,
}

impl Worker {
    /// `service` is the `run` of one kind of worker.
    pub(crate) async fn run(
        self,
        shutdown: CancellationToken,
        service: impl AsyncFnOnce(Context, Name, fogline_worker::Settings) -> Result<()>,
    ) -> Result<()> {
        let mut errors = SettingErrors::default();
        let (Some(listener), Some(context)) =
            (errors.check(listen(self.listen).await), errors.check(connect(&self.nats, shutdown).await))
        else {
            return Err(errors.into());
        };
        let settings = fogline_worker::Settings {
            memory: self.memory.limits(MemoryLimits::WORKER_BYTES, 1),
            ..self.worker
        };
        serve(context.clone(), listener, service(context, self.site.site, settings)).await
    }
}

/// Runs a gateway, with world control beside it if worlds are enabled.
pub(crate) async fn run_gateway(
    context: Context,
    site: Name,
    config: Config,
    sockets: Sockets,
    keys: Reloadable<Keys>,
) -> Result<()> {
    let worlds: Option<Arc<dyn Worlds>> = match config.world_copies {
        Some(copies) => {
            Some(Arc::new(WorldControl::start(&context.bus, &site, config.memory.clone(), copies).await?))
        }
        None => None,
    };
    fogline_game_gateway::run(context, site, config, sockets, keys, worlds).await
}

pub(crate) async fn run_physics_worker(
    context: Context,
    site: Name,
    settings: fogline_worker::Settings,
) -> Result<()> {
    Ok(fogline_physics_worker::run(context, site, settings).await?)
}

pub(crate) async fn run_ai_worker(
    context: Context,
    site: Name,
    settings: fogline_worker::Settings,
) -> Result<()> {
    Ok(fogline_ai_worker::run(context, site, settings).await?)
}

pub(crate) async fn run_render_worker(
    context: Context,
    site: Name,
    mut settings: fogline_worker::Settings,
) -> Result<()> {
    // The worlds that its clients view take a quarter of its memory.
    let worlds_bytes = settings.memory.budget_bytes / 4;
    settings.memory.budget_bytes -= worlds_bytes;
    let worlds = Arc::new(WorldControl::for_seating(&context.bus, &site, Shares::new(worlds_bytes))?);
    Ok(fogline_render_worker::run(context, site, settings, worlds).await?)
}
