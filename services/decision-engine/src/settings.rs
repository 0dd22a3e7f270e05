//! The engine's flags, and the profiles that they come to.

use std::{
    collections::BTreeMap,
    io::Read,
    path::{Path, PathBuf},
};

use fogline_policy::{Profile, Profiles};
use fogline_protocol::{Name, control::Strategy};

const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "decision")]
pub struct Settings {
    /// A JSON object with a profile for each game: its strategy, genre, limits, weights, quota and peers
    #[arg(long, env = "FOGLINE_PROFILES", value_name = "FILE")]
    pub profiles: Option<PathBuf>,
    /// `qoe` or `cloud-first`, for the games that have no profile
    #[arg(long, env = "FOGLINE_STRATEGY", default_value = "qoe", value_name = "NAME", value_parser = strategy)]
    pub strategy: Strategy,
    /// Enable peers, for the games that have no profile
    #[arg(long, env = "FOGLINE_ENABLE_PEERS")]
    pub enable_peers: bool,
}

pub fn strategy(text: &str) -> Result<Strategy, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "give qoe or cloud-first")
}

fn read(path: &Path) -> Result<BTreeMap<String, Profile>, String> {
    let mut bytes = Vec::new();
    let file =
        std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if file.map_err(|error| error.to_string())? as u64 > MAX_FILE_BYTES {
        return Err(format!("it is over {} MiB", MAX_FILE_BYTES >> 20));
    }
    let json: serde_json::Value =
        serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| error.to_string())?;
    let profiles: BTreeMap<String, Profile> =
        serde_path_to_error::deserialize(json).map_err(|error| error.to_string())?;
    for (game, profile) in &profiles {
        game.parse::<Name>().map_err(|error| error.to_string())?;
        profile.check().map_err(|fault| format!("{game}: {fault}"))?;
    }
    Ok(profiles)
}

impl Settings {
    pub fn check(&self) -> Result<Profiles, String> {
        let by_game = self
            .profiles
            .as_deref()
            .map(|path| read(path).map_err(|fault| format!("{}: {fault}", path.display())));
        let usual = Profile { strategy: self.strategy, peers: self.enable_peers, ..Profile::default() };
        Ok(Profiles { by_game: by_game.transpose()?.unwrap_or_default(), usual })
    }
}
