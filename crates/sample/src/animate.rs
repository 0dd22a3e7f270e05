//! `fogline animate`: the sample of components, headless.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use fogline_platform::CancellationToken;
use fogline_sdk::{Access, Config, GroupConfig, Module, Pin};
use fogline_tools::positive;

use crate::{
    herd::{self, HerdGame, Model},
    play::log,
};

#[derive(Debug, clap::Args)]
#[command(after_help = "For help, start `fogline dev --enable-components`.")]
pub struct Settings {
    /// A .glb or .gltf with a skinned mesh, whose animations go from rest to a run [default: an animal made of boxes]
    model: Option<PathBuf>,
    /// The gateway's HTTP address
    #[arg(long, env = "FOGLINE_GATEWAY", default_value = "http://127.0.0.1:7700", value_name = "URL")]
    gateway: String,
    /// The game's API key. Without one, the game plays alone
    #[arg(long, env = "FOGLINE_API_KEY", hide_env_values = true, value_name = "KEY")]
    api_key: Option<String>,
    /// How many animals
    #[arg(long, env = "FOGLINE_OBJECTS", default_value = "32", value_name = "N")]
    objects: u32,
    /// How long to play [default: until Ctrl-C]
    #[arg(long, env = "FOGLINE_SECONDS", value_name = "N", value_parser = positive)]
    seconds: Option<f32>,
    /// Run just these on a worker [default: what gives the best frame rate, once the game falls behind]
    #[arg(long, env = "FOGLINE_REMOTE", value_name = "NAME,…", value_delimiter = ',', value_parser = herd::MOVABLE_COMPONENTS, requires = "api_key")]
    remote: Vec<String>,
    /// Act as a weaker device: sleep, so as to use at most this share of a core
    #[arg(long, env = "FOGLINE_CPU_SHARE", value_name = "F", value_parser = positive)]
    cpu_share: Option<f32>,
    /// Play on a bad network, as with `fogline play`
    #[arg(long, env = "FOGLINE_LINK", value_name = "LINK")]
    link: Option<String>,
}

pub fn run(settings: &Settings, stop: &CancellationToken) -> Result<()> {
    let model = settings.model.as_deref().map_or_else(Model::built_in, Model::read)?;
    let graph = herd::graph(&Module::new(herd::WASM)?, &model, settings.objects)?;
    let link = settings.link.as_deref().map(crate::link::parse).transpose().context("--link")?;
    let access =
        settings.api_key.as_ref().map_or_else(Access::offline, |key| Access::api_key(&settings.gateway, key));
    let group =
        GroupConfig::new("herd").pin(if settings.remote.is_empty() { Pin::Auto } else { Pin::Remote });
    let mut game = HerdGame::new(Config::new(access).log(log), link, settings.cpu_share, group, graph)?;
    if !settings.remote.is_empty() {
        game.place(|name| settings.remote.iter().any(|remote| remote == name))?;
    }
    let end = settings.seconds.map_or(Duration::MAX, Duration::from_secs_f32);
    while game.wall < end && !stop.is_cancelled() {
        let began = game.wall;
        let mut passes = 0;
        while game.wall.as_secs() == began.as_secs() && game.wall < end && !stop.is_cancelled() {
            passes += game.frame()?.len();
        }
        let fps = passes as f32 / (game.wall - began).as_secs_f32();
        println!("{:>4} s {fps:>5.0} FPS  on a worker: {}", game.wall.as_secs(), game.remote()?);
    }
    for status in game.session.components(game.group)?.components() {
        let name = status.name;
        let side = format!("{:?}", status.side).to_lowercase();
        let ms = status.cost.as_secs_f32() * 1e3;
        println!("{name:<7} takes {ms:.2} ms on the {side}, and writes {} bytes", status.written_bytes);
    }
    Ok(())
}
