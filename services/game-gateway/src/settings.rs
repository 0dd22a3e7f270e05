//! A gateway's flags, and the configuration that results from checking them.

use std::{
    fmt::Display,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use axum::http::uri::Authority;
use fogline_platform::{FileError, InSetting, Reloadable, SettingError, SettingErrors, read_json, read_text};
use fogline_protocol::control::Tier;
use fogline_tenancy::{MemoryLimits, Shares};

use crate::{certificates::Certificates, games::Games, limits::Limits};

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
pub enum SiteTier {
    /// The hub's cluster
    #[default]
    Cloud,
    /// A cluster near players
    Edge,
}

#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "gateway")]
pub struct Settings {
    /// The API key of the game called `default`
    #[arg(long, env = "FOGLINE_API_KEY", hide_env_values = true, value_name = "KEY")]
    pub api_key: Option<String>,
    /// A game and its API key. Repeat the flag, or use commas, for more games or keys
    #[arg(
        long = "game",
        env = "FOGLINE_GAME",
        hide_env_values = true,
        value_name = "NAME=KEY",
        value_delimiter = ','
    )]
    pub games: Vec<String>,
    /// A JSON object with each game's keys by role and its origins, such as {"racer": {"api": ["KEY"], "admin": [], "read-only": [], "origins": []}}
    #[arg(long = "games", env = "FOGLINE_GAMES", value_name = "FILE")]
    pub games_file: Option<PathBuf>,
    /// A web origin whose pages may connect and call the API, for games that list none. Its port, or the start of its host, may be `*` [default: any page with a token may connect]
    #[arg(long = "allow-origin", env = "FOGLINE_ALLOW_ORIGIN", value_name = "ORIGIN", value_delimiter = ',')]
    pub allowed_origins: Vec<String>,
    /// What kind of site this is
    #[arg(long, env = "FOGLINE_TIER", default_value = "cloud")]
    pub tier: SiteTier,
    /// The address that games are given, for UDP and for TCP [default: the one that is listened on]
    #[arg(long, env = "FOGLINE_PUBLIC_ADDR", value_name = "HOST:PORT")]
    pub public_addr: Option<String>,
    /// A file that holds --public-addr, or is empty until it is known
    #[arg(long, env = "FOGLINE_PUBLIC_ADDR_FILE", value_name = "FILE", conflicts_with = "public_addr")]
    pub public_addr_file: Option<PathBuf>,
    /// The address that games are given for TCP, where that has a load balancer of its own [default: --public-addr]
    #[arg(long, env = "FOGLINE_PUBLIC_WEBSOCKET_ADDR", value_name = "HOST:PORT")]
    pub public_websocket_addr: Option<String>,
    /// A file that holds --public-websocket-addr, or is empty until it is known
    #[arg(
        long,
        env = "FOGLINE_PUBLIC_WEBSOCKET_ADDR_FILE",
        value_name = "FILE",
        conflicts_with = "public_websocket_addr"
    )]
    pub public_websocket_addr_file: Option<PathBuf>,
    /// The QUIC address for game servers in the gateway's own cluster
    #[arg(long, env = "FOGLINE_CLUSTER_ADDR", value_name = "HOST:PORT")]
    pub cluster_addr: Option<String>,
    /// The certificate chain for QUIC and TLS, as PEM [default: self-signed, and pinned by games]
    #[arg(long, env = "FOGLINE_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The private key of --tls-cert, as PEM. Alone, a P-256 key from which every replica makes the same certificates
    #[arg(long, env = "FOGLINE_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// Another address, which takes only games, over QUIC and over WebSocket in TLS, and so can be public
    #[arg(long, env = "FOGLINE_WEBSOCKET_LISTEN", value_name = "ADDR")]
    pub websocket_listen: Option<SocketAddr>,
    /// Host shared worlds. They need JetStream, unless the bus is in memory
    #[arg(long, env = "FOGLINE_ENABLE_WORLDS")]
    pub enable_worlds: bool,
    /// The NATS servers that keep each new world's log, in a cluster of them [default: 1]
    #[arg(long, env = "FOGLINE_WORLD_COPIES", value_name = "N", value_parser = clap::value_parser!(u8).range(1..=5))]
    pub world_copies: Option<u8>,
    #[command(flatten)]
    pub limits: Limits,
    /// Set by whoever knows which services share the process
    #[arg(skip)]
    pub memory: Option<MemoryLimits>,
}

/// A gateway's checked settings. The ones that come from files are reloaded when those change.
#[derive(Debug)]
pub struct Config {
    pub(crate) games: Reloadable<Games>,
    pub(crate) tier: Tier,
    pub(crate) public_addr: Reloadable<Option<String>>,
    pub(crate) public_websocket_addr: Reloadable<Option<String>>,
    pub(crate) cluster_addr: Option<String>,
    pub(crate) certificates: Reloadable<Certificates>,
    pub(crate) websocket_listen: Option<SocketAddr>,
    /// How many NATS servers keep each new world's log, or `None` if worlds are not enabled.
    pub world_copies: Option<usize>,
    pub(crate) limits: Limits,
    pub(crate) memory_limits: MemoryLimits,
    /// What each game holds of the gateway's memory: its connections, its requests, its levels and its worlds.
    pub memory: Shares,
}

fn address(flag: &str, text: &str) -> Result<String, SettingError> {
    let is_address = |at: Authority| at.port().is_some() && !at.host().is_empty() && !text.contains('@');
    if text.parse().is_ok_and(is_address) {
        Ok(text.into())
    } else {
        Err(format!("{text:?} is not HOST:PORT")).in_setting(flag)
    }
}

/// An address that is given by `flag`, or by the file of the same flag with `-file`.
fn read_address(flag: &str, text: Option<&str>, file: Option<&Path>) -> Result<Option<String>, SettingError> {
    let file_flag = format!("{flag}-file");
    match (text, file) {
        (Some(text), _) => address(flag, text).map(Some),
        (None, Some(path)) => match read_text(path).in_setting(&file_flag)?.trim() {
            "" => Ok(None),
            text => address(&file_flag, text).map(Some),
        },
        (None, None) => Ok(None),
    }
}

impl Settings {
    pub fn has_games(&self) -> bool {
        self.api_key.is_some() || !self.games.is_empty() || self.games_file.is_some()
    }

    fn read_games(&self) -> Result<Games, SettingErrors> {
        let file = match self.games_file.as_deref().map(read_json).transpose() {
            // Serde's message for a wrong type quotes the value, which could be a key.
            Err(FileError::WrongShape(path, error))
                if error.inner().to_string().starts_with("invalid type") =>
            {
                let place = format!("--games {}: {}", path.display(), error.path());
                Err(r#"give a list of keys for each role, as {"api": ["KEY"]}"#).in_setting(place)?
            }
            file => file.in_setting("--games")?,
        };
        Games::new(self.api_key.as_deref(), &self.games, &file.unwrap_or_default(), &self.allowed_origins)
    }

    fn read_public_addr(&self) -> Result<Option<String>, SettingError> {
        read_address("--public-addr", self.public_addr.as_deref(), self.public_addr_file.as_deref())
    }

    fn read_public_websocket_addr(&self) -> Result<Option<String>, SettingError> {
        read_address(
            "--public-websocket-addr",
            self.public_websocket_addr.as_deref(),
            self.public_websocket_addr_file.as_deref(),
        )
    }

    fn read_certificates(&self) -> Result<Certificates, SettingError> {
        match (&self.tls_cert, &self.tls_key) {
            (Some(chain), Some(key)) => Certificates::given(chain, key),
            (None, key) => Certificates::self_signed(key.as_deref()),
            (Some(_), None) => Err("it needs --tls-key").in_setting("--tls-cert"),
        }
    }

    fn follow<T: Send + Sync + 'static, E: Display + 'static>(
        &self,
        paths: &[&Option<PathBuf>],
        read: fn(&Self) -> Result<T, E>,
    ) -> Result<Reloadable<T>, E> {
        let settings = self.clone();
        Reloadable::follow(paths.iter().copied().flatten().cloned(), move || read(&settings))
    }

    /// Checks the flags and reads their files.
    pub fn check(self) -> Result<Config, SettingErrors> {
        let mut errors = SettingErrors::default();
        let (
            Some(games),
            Some(public_addr),
            Some(public_websocket_addr),
            Some(cluster_addr),
            Some(certificates),
        ) = (
            errors.check(self.follow(&[&self.games_file], Self::read_games)),
            errors.check(self.follow(&[&self.public_addr_file], Self::read_public_addr)),
            errors.check(self.follow(&[&self.public_websocket_addr_file], Self::read_public_websocket_addr)),
            errors.check(self.cluster_addr.as_ref().map(|text| address("--cluster-addr", text)).transpose()),
            errors.check(self.follow(&[&self.tls_cert, &self.tls_key], Self::read_certificates)),
        )
        else {
            return Err(errors);
        };
        let memory_limits = self.memory.unwrap_or(MemoryLimits::within(MemoryLimits::GATEWAY_BYTES));
        Ok(Config {
            memory_limits,
            memory: Shares::new(memory_limits.budget_bytes),
            games,
            tier: match self.tier {
                SiteTier::Cloud => Tier::Cloud,
                SiteTier::Edge => Tier::Edge,
            },
            public_addr,
            public_websocket_addr,
            cluster_addr,
            certificates,
            websocket_listen: self.websocket_listen,
            world_copies: self.enable_worlds.then(|| self.world_copies.unwrap_or(1).into()),
            limits: self.limits,
        })
    }
}
