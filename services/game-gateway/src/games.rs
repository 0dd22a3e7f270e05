//! Maps each API key to its game and role.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fogline_platform::{InSetting, SettingErrors};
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
}

fn hash(text: &str) -> Vec<u8> {
    digest(&SHA256, text.as_bytes()).as_ref().to_vec()
}

/// Each game's keys, by role.
pub(crate) type GamesFile = BTreeMap<String, BTreeMap<Role, Vec<String>>>;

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
    ) -> Result<Self, SettingErrors> {
        let mut games = Self::default();
        let mut errors = SettingErrors::default();
        if let Some(key) = default_key {
            errors.check(games.add("default", key, Role::Admin).in_setting("--api-key"));
        }
        for text in named {
            let pair = text.split_once('=').ok_or(BadKey::NoName);
            errors.check(pair.and_then(|(name, key)| games.add(name, key, Role::Admin)).in_setting("--game"));
        }
        for (name, roles) in file {
            games.names.extend(name.parse().ok());
            for (role, keys) in roles {
                for key in keys {
                    errors.check(games.add(name, key, *role).in_setting("--games"));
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
        let faults = Games::new(Some("secret"), &named, &GamesFile::new()).unwrap_err().to_string();
        assert_eq!(faults.lines().count(), 4, "{faults:?}");
        assert!(!faults.contains("secret"), "{faults:?}");
        let games = Games::new(None, &named[4..], &GamesFile::new()).unwrap();
        assert_eq!(games.with_key("new==").unwrap().0.as_str(), "e");
        assert_eq!(games.with_key("wrong"), None);
    }
}
