//! `fogline dev`: every service in one process.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Result;
use fogline_decision_engine::DecisionRules;
use fogline_game_gateway::{Config, Sockets};
use fogline_platform::{
    Bus, CancellationToken, Context, InSetting, Keys, Reloadable, SettingErrors, Signer, Store,
};
use fogline_protocol::Name;
use fogline_tenancy::MemoryLimits;
use fogline_worker::StepObserver;

use crate::services::Site;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "With no --api-key, --game or --games, a fresh key is made and printed. With no --allow-origin, pages on localhost are allowed."
)]
pub(crate) struct Settings {
    /// Where to serve HTTP and WebSocket, over TCP, and QUIC, over UDP
    #[arg(long, env = "FOGLINE_LISTEN", default_value = "127.0.0.1:7700", value_name = "ADDR")]
    listen: SocketAddr,
    /// A NATS server, which lets more workers join [default: a bus in memory]
    #[arg(long, env = "FOGLINE_NATS", hide_env_values = true, value_name = "URL")]
    nats: Option<String>,
    /// A Redis server [default: a store in memory]
    #[arg(long, env = "FOGLINE_REDIS", hide_env_values = true, value_name = "URL")]
    redis: Option<String>,
    /// Also run a worker for games' own WebAssembly
    #[arg(long, env = "FOGLINE_ENABLE_COMPONENTS")]
    enable_components: bool,
    /// Also run a worker for thin clients, whose page is at /view/
    #[arg(long, env = "FOGLINE_ENABLE_RENDER")]
    enable_render: bool,
    #[command(flatten)]
    site: Site,
    #[command(flatten)]
    engine: fogline_decision_engine::Settings,
    #[command(flatten)]
    worker: fogline_worker::Settings,
    #[command(flatten)]
    memory: crate::memory::Memory,
    #[command(flatten)]
    gateway: fogline_game_gateway::Settings,
}

/// Runs every service but the workers. Tokens last no longer than the process, which makes its own key.
pub(crate) async fn run_hub(
    context: Context,
    site: Name,
    config: Config,
    rules: Reloadable<DecisionRules>,
    sockets: Sockets,
    store: Store,
) -> Result<()> {
    let signer = Signer::generate();
    let ingest = tokio::spawn(fogline_telemetry_ingest::run(context.clone(), store.clone()));
    let decision =
        tokio::spawn(fogline_decision_engine::run(context.clone(), store, signer.clone().into(), rules));
    let gateway =
        tokio::spawn(crate::services::run_gateway(context, site, config, sockets, Keys::from(signer).into()));
    tokio::try_join!(async { Ok(ingest.await??) }, async { Ok(decision.await??) }, async { gateway.await? })
        .map(drop)
}

/// Runs a physics worker and an AI worker.
pub(crate) async fn run_workers(
    context: Context,
    site: Name,
    settings: fogline_worker::Settings,
) -> Result<()> {
    let physics = fogline_physics_worker::run(context.clone(), site.clone(), settings.clone());
    Ok(tokio::try_join!(physics, fogline_ai_worker::run(context, site, settings)).map(drop)?)
}

pub(crate) async fn run(
    mut settings: Settings,
    shutdown: CancellationToken,
    observer: Option<Arc<dyn StepObserver>>,
) -> Result<()> {
    if settings.enable_components {
        crate::components::require("dev --enable-components")?;
    }
    settings.worker.observer = observer;
    // A gateway, a physics worker and an AI worker, and the optional workers.
    let services = 3 + usize::from(settings.enable_components) + usize::from(settings.enable_render);
    settings.worker.memory = settings.memory.limits(MemoryLimits::WORKER_BYTES, services);
    settings.gateway.memory = Some(settings.memory.limits(MemoryLimits::GATEWAY_BYTES, services));
    let is_keyless = !settings.gateway.has_games();
    let fresh_key = is_keyless.then(|| Name::random().to_string());
    settings.gateway.api_key = settings.gateway.api_key.or(fresh_key.clone());
    if settings.gateway.allowed_origins.is_empty() {
        let hosts = ["localhost", "127.0.0.1", "[::1]"];
        settings.gateway.allowed_origins = hosts
            .iter()
            .flat_map(|host| ["http", "https"].map(|scheme| format!("{scheme}://{host}:*")))
            .collect();
    }
    let bus = match &settings.nats {
        Some(url) => Bus::nats(url).await,
        None => Ok(Bus::memory()),
    };
    let mut errors = SettingErrors::default();
    let (Some(config), Some(rules), Some(sockets), Some(bus), Some(store)) = (
        errors.check(settings.gateway.check()),
        errors.check(settings.engine.check()),
        errors.check(Sockets::bind(settings.listen).in_setting(format!("--listen {}", settings.listen))),
        errors.check(bus.in_setting("--nats")),
        errors
            .check(settings.redis.as_deref().map_or(Ok(Store::memory()), Store::redis).in_setting("--redis")),
    ) else {
        return Err(errors.into());
    };
    let url = format!("http://{}", sockets.address);
    println!("Gateway: {url}");
    if let Some(key) = &fresh_key {
        println!("API key: {key}");
    }
    println!(
        "Console: {url}/console/{}",
        fresh_key.as_ref().map_or(String::new(), |key| format!("#key={key}"))
    );
    let key = fresh_key.as_deref().unwrap_or("KEY");
    println!("Try:     fogline play --gateway {url} --api-key {key} --cpu-share 0.15");

    let context = Context { shutdown, ..Context::new(bus) };
    let site = settings.site.site;
    let mut optional = tokio::task::JoinSet::new();
    if settings.enable_components {
        let worker = settings.worker.clone();
        optional.spawn(crate::components::run_worker(context.clone(), site.clone(), worker));
    }
    if settings.enable_render {
        optional.spawn(crate::services::run_render_worker(
            context.clone(),
            site.clone(),
            settings.worker.clone(),
        ));
    }
    let optional = async {
        while let Some(ended) = optional.join_next().await {
            ended??;
        }
        Ok(())
    };
    let workers = tokio::spawn(run_workers(context.clone(), site.clone(), settings.worker));
    let hub = run_hub(context, site, config, rules, sockets, store);
    tokio::try_join!(hub, async { workers.await? }, optional).map(drop)
}
