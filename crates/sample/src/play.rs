//! `fogline play`: the sample game, headless.

use std::{io::Write, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use fogline_platform::CancellationToken;
use fogline_protocol::limits::MAX_OBJECTS;
use fogline_sdk::{Access, BakeSettings, Config, Help, LogLevel, Mode, Pin, Stream, Transport, Updates};
use fogline_tools::{
    files::{Outputs, read_level, read_navmesh},
    positive,
};

use crate::{
    crowd_scene::CrowdScene,
    game::{Game, has_connected},
    pacer::Throttle,
    particles_scene::LOD_STEPS,
    pile::Pile,
    playground,
    scene::{GroupOptions, Scene, SceneName},
};

/// The ground, four walls and the ball take the rest of a group.
const MAX_BOXES: usize = MAX_OBJECTS - 6;
const MAX_PARTICLES: i64 = 5_000_000;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum ModeName {
    /// Every object
    Full,
    /// The objects that spawn after help is asked for. Use it with --spawn-rate
    Partial,
    /// Only the planning of a crowd's routes
    Paths,
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
enum Placement {
    /// Offload when the frame rate falls, and shed load if nobody can help
    Auto,
    /// Never offload, and shed nothing
    Local,
    /// Offload whenever a worker can be reached, and shed nothing
    Remote,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum TransportName {
    /// QUIC, or WebSocket while UDP is blocked
    Auto,
    /// Only UDP
    Quic,
    /// Only TCP
    Websocket,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum UpdatesName {
    /// When dead reckoning would be off by the tolerance
    ByDistance,
    /// Whenever it has changed
    OnChange,
    /// Ten times a second
    Periodic,
}

#[derive(Debug, clap::Args)]
pub struct Settings {
    /// The gateway's HTTP address
    #[arg(long, env = "FOGLINE_GATEWAY", default_value = "http://127.0.0.1:7700", value_name = "URL")]
    gateway: String,
    /// The game's API key. Without one, the game plays alone
    #[arg(long, env = "FOGLINE_API_KEY", hide_env_values = true, value_name = "KEY")]
    api_key: Option<String>,
    /// How to reach gateways
    #[arg(long, env = "FOGLINE_TRANSPORT", default_value = "auto")]
    transport: TransportName,
    /// Play on a bad network, such as delay=300ms,loss=15%, or on a Mahimahi or Starlink trace
    ///
    /// Its parts are delay=300ms (the round trip), jitter=20ms, loss=5% (each way), burst=4 (packets lost in a row), reorder=1%,
    /// rate=2mbit, trace=FILE, start=130s (into the trace) and seed=1. It carries only QUIC
    #[arg(long, env = "FOGLINE_LINK", value_name = "LINK")]
    link: Option<String>,
    /// When a worker sends an object
    #[arg(long, env = "FOGLINE_UPDATES", default_value = "by-distance")]
    updates: UpdatesName,
    /// The most that a worker's stream may take [default: what the link carries]
    #[arg(long, env = "FOGLINE_BUDGET_KBPS", value_name = "N")]
    budget_kbps: Option<u32>,
    /// What to play
    #[arg(long, env = "FOGLINE_SCENE", default_value = "pile")]
    scene: SceneName,
    /// What a worker takes
    #[arg(long, env = "FOGLINE_MODE", default_value = "full")]
    mode: ModeName,
    /// How many boxes, agents or particles
    #[arg(long, env = "FOGLINE_OBJECTS", default_value = "1000", value_name = "N", value_parser = clap::value_parser!(u32).range(..=MAX_PARTICLES))]
    objects: u32,
    /// How long to play [default: until Ctrl-C]
    #[arg(long, env = "FOGLINE_SECONDS", value_name = "N", value_parser = positive)]
    seconds: Option<f32>,
    /// An OBJ file or a grid map to play on [default: flat ground for a pile, streets for a crowd]
    #[arg(long, env = "FOGLINE_LEVEL", value_name = "FILE")]
    level: Option<PathBuf>,
    /// Objects to spawn each second [default: all at once]
    #[arg(long, env = "FOGLINE_SPAWN_RATE", value_name = "N", value_parser = positive)]
    spawn_rate: Option<f32>,
    /// Where the objects are simulated
    #[arg(long, env = "FOGLINE_PLACEMENT", default_value = "auto")]
    placement: Placement,
    /// Act as a weaker device: sleep, so as to use at most this share of a core
    #[arg(long, env = "FOGLINE_CPU_SHARE", value_name = "F", value_parser = positive)]
    cpu_share: Option<f32>,
    /// The cores besides the game's own that the SDK may run the objects on. With any, --cpu-share limits only the game's
    /// thread
    #[arg(long, env = "FOGLINE_SPARE_CORES", default_value = "0", value_name = "N")]
    spare_cores: u8,
    /// Let the objects go to a peer, if the game has enabled peers
    #[arg(long, env = "FOGLINE_ALLOW_PEERS")]
    allow_peers: bool,
    /// Run other players' groups on up to this many cores, while this game keeps its frame rate
    #[arg(long, env = "FOGLINE_HELP_OTHERS", value_name = "CORES", value_parser = positive, requires = "api_key")]
    help_others: Option<f32>,
    /// Let others watch, and print the address at which a thin client does. It has the API key in it
    #[arg(long, env = "FOGLINE_WATCHABLE", requires = "api_key")]
    watchable: bool,
    /// End once a worker has run the objects for two seconds, and fail if none has within --seconds
    #[arg(long, env = "FOGLINE_UNTIL_OFFLOADED", requires_all = ["api_key", "seconds"])]
    until_offloaded: bool,
    /// Write each second's FPS, objects and placement, as JSON
    #[arg(long, env = "FOGLINE_REPORT", value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write each object's position in each frame, as CSV
    #[arg(long, env = "FOGLINE_RECORD", value_name = "FILE")]
    record: Option<PathBuf>,
}

/// Passes the SDK's log to the process's.
pub fn log(level: LogLevel, line: &str) {
    match level {
        LogLevel::Debug => tracing::debug!("{line}"),
        LogLevel::Info => tracing::info!("{line}"),
        LogLevel::Warn => tracing::warn!("{line}"),
        _ => tracing::error!("{line}"),
    }
}

pub fn run(settings: &Settings, stop: &CancellationToken) -> Result<()> {
    let level = settings.level.as_deref();
    let objects = settings.objects as usize;
    let scene = match settings.scene {
        SceneName::Particles if level.is_some() => bail!("the particles scene takes no --level"),
        SceneName::Playground if level.is_some() => bail!("the playground takes no --level"),
        SceneName::Playground if objects > MAX_OBJECTS - playground::EXTRAS => {
            bail!(
                "--objects is {objects}, and the playground holds at most {}",
                MAX_OBJECTS - playground::EXTRAS
            )
        }
        SceneName::Playground => settings.scene.plain(objects)?,
        SceneName::Particles => Scene::Particles(objects),
        _ if objects > MAX_BOXES => {
            bail!("--objects is {objects}, and a pile or a crowd holds at most {MAX_BOXES}")
        }
        SceneName::Pile => Scene::Pile(Pile::new(level.map(read_level).transpose()?, objects)?),
        SceneName::Crowd => {
            let mesh = level.map(|level| read_navmesh(level, &BakeSettings::default())).transpose()?;
            Scene::Crowd(CrowdScene::new(mesh, objects)?)
        }
    };
    if settings.api_key.is_none() && settings.placement == Placement::Remote {
        bail!("give the key that `fogline dev` printed as --api-key, or play alone with --placement local");
    } else if settings.api_key.is_none() && settings.placement == Placement::Auto && settings.spare_cores == 0
    {
        tracing::warn!("with no --api-key or --spare-cores there is no help, so the game can only shed load");
    }
    let access =
        settings.api_key.as_ref().map_or_else(Access::offline, |key| Access::api_key(&settings.gateway, key));
    let pin = match settings.placement {
        Placement::Auto => Pin::Auto,
        Placement::Local => Pin::Local,
        Placement::Remote => Pin::Remote,
    };
    let link = settings.link.as_deref().map(crate::link::parse).transpose().context("--link")?;
    let throttle = settings.cpu_share.map_or(Throttle::None, |share| match settings.spare_cores {
        0 => Throttle::ProcessExceptLink(share, link.clone().unwrap_or_default().into()),
        _ => Throttle::Thread(share),
    });
    let mode = match settings.mode {
        ModeName::Full => Mode::Full,
        ModeName::Partial => Mode::Partial,
        ModeName::Paths => Mode::Paths,
    };
    let sheds = pin == Pin::Auto;
    let is_graphics = settings.scene == SceneName::Particles;
    let lod_steps = if sheds && is_graphics { LOD_STEPS } else { 0 };
    let transport = match settings.transport {
        TransportName::Auto => Transport::Auto,
        TransportName::Quic => Transport::Quic,
        TransportName::Websocket => Transport::WebSocket,
    };
    let config = Config::new(access).transport(transport).lod_steps(lod_steps).log(log);
    let config = if let Some(link) = link { config.emulate(link) } else { config };
    let mut game = Game::with_spare_cores(config, throttle, settings.spare_cores.into())?;
    game.add(
        scene,
        GroupOptions {
            pin,
            mode,
            sheds,
            allows_peers: settings.allow_peers && !is_graphics,
            is_watchable: settings.watchable,
        },
    )?;
    let updates = match settings.updates {
        UpdatesName::ByDistance => Updates::ByDistance,
        UpdatesName::OnChange => Updates::OnChange,
        UpdatesName::Periodic => Updates::Periodic(Duration::from_millis(100)),
    };
    game.session.set_stream(
        game.scene_groups[0].group,
        Stream::default().updates(updates).budget_kbps(settings.budget_kbps),
    )?;
    game.session.help_others(settings.help_others.map(Help::new))?;
    game.spawning =
        Duration::from_secs_f64(settings.spawn_rate.map_or(0.0, |rate| objects as f64 / f64::from(rate)));
    let mut outputs = Outputs::protecting(&settings.level);
    let report = outputs.create(&settings.report)?;
    let mut record = outputs.create(&settings.record)?;
    if let Some(file) = &mut record {
        writeln!(file, "frame,wall_s,id,x,y,z")?;
    }

    let key = percent_encoding::utf8_percent_encode(
        settings.api_key.as_deref().unwrap_or_default(),
        percent_encoding::NON_ALPHANUMERIC,
    );
    let page = format!("{}/view/#key={key}", settings.gateway.trim_end_matches('/'));
    let mut printed = 0;
    let is_offloaded = |game: &Game| {
        game.seconds
            .last_chunk::<2>()
            .is_some_and(|last| last.iter().all(|second| !["local", "thread"].contains(&&*second.placement)))
    };
    for frame in 0u64.. {
        let events = game.frame()?;
        if let Some(link) = game.thin_client_url(&page).filter(|_| has_connected(&events)) {
            _ = writeln!(std::io::stdout(), "In 3D: {link}");
        }
        for second in &game.seconds[printed..] {
            printed += 1;
            // A closed stdout is ignored, since the report and the record are still wanted.
            _ = writeln!(std::io::stdout(), "{printed:>3} s  {second}");
        }
        for line in game.scene_groups[0].take_news() {
            _ = writeln!(std::io::stdout(), "  -> {line}");
        }
        let is_done = stop.is_cancelled() || settings.until_offloaded && is_offloaded(&game);
        if is_done || settings.seconds.is_some_and(|end| game.wall.as_secs_f32() >= end) {
            break;
        }
        if let Some(file) = &mut record {
            record_frame(file, frame, &game).context("cannot write the record")?;
        }
    }
    if let Some(file) = &mut record {
        file.flush().context("cannot write the record")?;
    }
    if let Some(mut file) = report {
        let written = writeln!(file, "{:#}", serde_json::json!({ "seconds": game.seconds }));
        written.and_then(|()| file.flush()).context("cannot write the report")?;
    }
    ensure!(!settings.until_offloaded || is_offloaded(&game), "no worker took the objects; the log says why");
    Ok(())
}

fn record_frame(file: &mut impl Write, frame: u64, game: &Game) -> std::io::Result<()> {
    let start = format!("{frame},{:.6}", game.wall.as_secs_f64());
    for (id, motion) in game.objects() {
        let [x, y, z] = motion.pose.position.to_array();
        writeln!(file, "{start},{},{x},{y},{z}", id.to_bits())?;
    }
    Ok(())
}
