//! The engine's flags, and the rules that they come to.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use fogline_platform::{InSetting, Reloadable, SettingError, read_json};
use fogline_policy::{Profile, Profiles};
use fogline_protocol::{Name, control::Strategy};

#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "decision")]
pub struct Settings {
    /// A JSON object with a profile for each game: its strategy, genre, limits, weights, quota, sites and peers
    #[arg(long, env = "FOGLINE_PROFILES", value_name = "FILE")]
    pub profiles: Option<PathBuf>,
    /// A JSON array of the sites that are to get no more groups
    #[arg(long, env = "FOGLINE_CORDONS", value_name = "FILE")]
    pub cordons: Option<PathBuf>,
    /// A JSON array of the sites that are no longer trusted. Games take their groups back from them at once
    #[arg(long, env = "FOGLINE_REVOKED_SITES", value_name = "FILE")]
    pub revoked_sites: Option<PathBuf>,
    /// `qoe` or `cloud-first`, for the games that have no profile
    #[arg(long, env = "FOGLINE_STRATEGY", default_value = "qoe", value_name = "NAME", value_parser = strategy)]
    pub strategy: Strategy,
    /// Enable peers, for the games that have no profile
    #[arg(long, env = "FOGLINE_ENABLE_PEERS")]
    pub enable_peers: bool,
}

/// The profiles and the cordoned and revoked sites, which are reloaded when their files change.
#[derive(Debug, Default)]
pub struct DecisionRules {
    pub(crate) profiles: Profiles,
    /// The revoked sites are among these.
    pub(crate) cordoned: BTreeSet<String>,
    pub(crate) revoked: BTreeSet<String>,
}

pub fn strategy(text: &str) -> Result<Strategy, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "give qoe or cloud-first")
}

impl Settings {
    fn read_profiles(&self) -> Result<Profiles, SettingError> {
        let default_profile =
            Profile { strategy: self.strategy, peers: self.enable_peers, ..Profile::default() };
        let Some(path) = &self.profiles else {
            return Ok(Profiles { default_profile, ..Profiles::default() });
        };
        let by_game: BTreeMap<String, Profile> = read_json(path).in_setting("--profiles")?;
        for (game, profile) in &by_game {
            let place = format!("--profiles {}", path.display());
            game.parse::<Name>().in_setting(&place)?;
            profile.check().in_setting(format!("{place}: {game}"))?;
        }
        Ok(Profiles { by_game, default_profile })
    }

    /// Reads the rules, and follows their files.
    pub fn check(self) -> Result<Reloadable<DecisionRules>, SettingError> {
        let sites = |flag, path: &Option<PathBuf>| -> Result<BTreeSet<String>, SettingError> {
            Ok(path.as_deref().map(read_json).transpose().in_setting(flag)?.unwrap_or_default())
        };
        let paths = [self.profiles.clone(), self.cordons.clone(), self.revoked_sites.clone()];
        Reloadable::follow(paths.into_iter().flatten(), move || {
            let profiles = self.read_profiles()?;
            let revoked = sites("--revoked-sites", &self.revoked_sites)?;
            Ok(DecisionRules { profiles, cordoned: &sites("--cordons", &self.cordons)? | &revoked, revoked })
        })
    }
}
