//! Maps each API key to its game and role, and each game to the origins of its pages.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fogline_platform::{InSetting, Origins, SettingErrors};
use fogline_protocol::Name;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

/// What a key may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    /// May do everything except the reads that need an admin or a read-only key, such as listing sessions.
    Api,
    Admin,
    /// May make any `GET` request, and change nothing.
    ReadOnly,
}

/// Games by the hashes of their keys, so that the time that a lookup takes reveals nothing about a key.
#[derive(Debug, Default)]
pub(crate) struct Games {
    by_key: HashMap<Vec<u8>, (Name, Role)>,
    /// A game that is listed exists, even while it has no key.
    names: BTreeSet<Name>,
    origins: HashMap<Name, Origins>,
    /// The origins of the games that have none of their own.
    usual_origins: Origins,
}

fn hash(text: &str) -> Vec<u8> {
    digest(&SHA256, text.as_bytes()).as_ref().to_vec()
}

/// One game of a games file: its keys by role, and its origins.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct GameEntry {
    api: Vec<String>,
    admin: Vec<String>,
    read_only: Vec<String>,
    origins: Vec<String>,
}

pub(crate) type GamesFile = BTreeMap<String, GameEntry>;

/// Why an API key cannot be used.
#[derive(Debug, thiserror::Error)]
enum BadKey {
    #[error("give NAME=KEY")]
    NoName,
    #[error(transparent)]
    Name(#[from] fogline_protocol::BadName),
    #[error("the API key of {0} must be printable ASCII, with no spaces")]
    NotPrintable(Name),
    #[error("{0} and {1} have the same API key")]
    TwoGames(Name, Name),
    #[error("{0} has the same key for two roles")]
    TwoRoles(Name),
}

impl Games {
    /// Each item of `named` is `NAME=KEY`. A key from a flag has the admin role. No error message contains a key.
    pub(crate) fn new(
        default_key: Option<&str>,
        named: &[String],
        file: &GamesFile,
        usual_origins: &[String],
    ) -> Result<Self, SettingErrors> {
        let mut games = Self::default();
        let mut errors = SettingErrors::default();
        games.usual_origins =
            errors.check(Origins::new(usual_origins).in_setting("--allow-origin")).unwrap_or_default();
        if let Some(key) = default_key {
            errors.check(games.add("default", key, Role::Admin).in_setting("--api-key"));
        }
        for text in named {
            let pair = text.split_once('=').ok_or(BadKey::NoName);
            errors.check(pair.and_then(|(name, key)| games.add(name, key, Role::Admin)).in_setting("--game"));
        }
        for (name, GameEntry { api, admin, read_only, origins }) in file {
            games.names.extend(name.parse().ok());
            let origins = errors.check(Origins::new(origins).in_setting("--games"));
            games.origins.extend(name.parse().ok().zip(origins.filter(|origins| !origins.is_empty())));
            for (role, keys) in [(Role::Api, api), (Role::Admin, admin), (Role::ReadOnly, read_only)] {
                for key in keys {
                    errors.check(games.add(name, key, role).in_setting("--games"));
                }
            }
        }
        if errors.is_empty() { Ok(games) } else { Err(errors) }
    }

    fn add(&mut self, name: &str, key: &str, role: Role) -> Result<(), BadKey> {
        let name: Name = name.parse()?;
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(BadKey::NotPrintable(name));
        }
        self.names.insert(name.clone());
        match self.by_key.insert(hash(key), (name.clone(), role)) {
            Some((other, _)) if other != name => Err(BadKey::TwoGames(other, name)),
            Some((_, other)) if other != role => Err(BadKey::TwoRoles(name)),
            _ => Ok(()),
        }
    }

    pub(crate) fn names(&self) -> &BTreeSet<Name> {
        &self.names
    }

    pub(crate) fn origins(&self, game: &Name) -> Origins {
        self.origins.get(game).unwrap_or(&self.usual_origins).clone()
    }

    /// Whether any game names this origin.
    pub(crate) fn lists_origin(&self, origin: &str) -> bool {
        self.origins.values().chain([&self.usual_origins]).any(|origins| origins.lists(origin))
    }

    pub(crate) fn with_key(&self, key: &str) -> Option<(Name, Role)> {
        self.by_key.get(&hash(key)).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_fault_is_named_and_no_key_is_shown() {
        let named = ["secret", "a.b=secret", "c=", "d=secret", "e=new=="].map(String::from);
        let faults = Games::new(Some("secret"), &named, &GamesFile::new(), &[]).unwrap_err().to_string();
        assert_eq!(faults.lines().count(), 4, "{faults:?}");
        assert!(!faults.contains("secret"), "{faults:?}");
        let games = Games::new(None, &named[4..], &GamesFile::new(), &[]).unwrap();
        assert_eq!(games.with_key("new==").unwrap().0.as_str(), "e");
        assert_eq!(games.with_key("wrong"), None);
    }
}
