//! A gateway's flags, and what they come to once they are checked.

use std::{num::NonZeroUsize, path::PathBuf, sync::Arc};

use axum::http::uri::Authority;
use fogline_protocol::control::Tier;

use crate::{certificates::Certificates, games::Games};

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
    /// What kind of site this is
    #[arg(long, env = "FOGLINE_TIER", default_value = "cloud")]
    pub tier: SiteTier,
    /// The QUIC address that games are given [default: the one that is listened on]
    #[arg(long, env = "FOGLINE_PUBLIC_ADDR", value_name = "HOST:PORT")]
    pub public_addr: Option<String>,
    /// The certificate chain for QUIC, as PEM [default: self-signed, and pinned by games]
    #[arg(long, env = "FOGLINE_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The private key of --tls-cert, as PEM
    #[arg(long, env = "FOGLINE_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// Connections past this many are refused [default: 10000]
    #[arg(long, env = "FOGLINE_MAX_CONNECTIONS", value_name = "N")]
    pub max_connections: Option<NonZeroUsize>,
}

#[derive(Debug)]
pub struct Config {
    pub(crate) games: Games,
    pub(crate) tier: Tier,
    pub(crate) public_addr: Option<String>,
    pub(crate) certificates: Arc<Certificates>,
    pub(crate) max_connections: usize,
}

impl Settings {
    /// The error lists everything that is wrong.
    pub fn check(self) -> Result<Config, Vec<String>> {
        let mut faults = Vec::new();
        let games = Games::new(self.api_key.as_deref(), &self.games, &mut faults);
        let is_address = |text: &String| {
            text.parse::<Authority>()
                .is_ok_and(|at| at.port().is_some() && !at.host().is_empty() && !text.contains('@'))
        };
        if let Some(text) = self.public_addr.as_ref().filter(|text| !is_address(text)) {
            faults.push(format!("--public-addr {text:?} is not HOST:PORT"));
        }
        let certificates = match (&self.tls_cert, &self.tls_key) {
            (Some(chain), Some(key)) => Certificates::read(chain, key),
            (None, None) => Ok(Certificates::self_signed()),
            _ => Err("--tls-cert and --tls-key go together".into()),
        };
        match certificates.map_err(|fault| faults.push(fault)) {
            Ok(certificates) if faults.is_empty() => Ok(Config {
                games,
                tier: match self.tier {
                    SiteTier::Cloud => Tier::Cloud,
                    SiteTier::Edge => Tier::Edge,
                },
                public_addr: self.public_addr,
                certificates: certificates.into(),
                max_connections: self.max_connections.map_or(10_000, NonZeroUsize::get),
            }),
            _ => Err(faults),
        }
    }
}
