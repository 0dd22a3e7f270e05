//! Maps each API key to its game and role.

use std::collections::{BTreeMap, HashMap};

use fogline_protocol::Name;
use ring::digest::{SHA256, digest};
use serde::Deserialize;

/// What a key may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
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
pub(crate) struct Games(HashMap<Vec<u8>, (Name, Role)>);

fn hash(text: &str) -> Vec<u8> {
    digest(&SHA256, text.as_bytes()).as_ref().to_vec()
}

/// Each game's keys, by role.
pub(crate) type GamesFile = BTreeMap<String, BTreeMap<Role, Vec<String>>>;

impl Games {
    /// Each item of `named` is `NAME=KEY`. A key from a flag has the admin role. No error message contains a key.
    pub(crate) fn new(
        default_key: Option<&str>,
        named: &[String],
        file: &GamesFile,
    ) -> Result<Self, Vec<String>> {
        let mut games = HashMap::new();
        let mut add = |entry: Option<(&str, &str, Role)>| {
            let (name, key, role) = entry.ok_or("--game takes NAME=KEY")?;
            let name: Name = name.parse().map_err(|error| format!("--game: {error}"))?;
            if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(format!("the API key of {name} must be printable ASCII, with no spaces"));
            }
            match games.insert(hash(key), (name.clone(), role)) {
                Some((other, _)) if other != name => Err(format!("{other} and {name} have the same API key")),
                Some((_, other)) if other != role => Err(format!("{name} has the same key for two roles")),
                _ => Ok(()),
            }
        };
        let pairs = default_key.map(|key| Some(("default", key))).into_iter();
        let pairs = pairs.chain(named.iter().map(|text| text.split_once('=')));
        let filed = file.iter().flat_map(|(name, roles)| {
            roles
                .iter()
                .flat_map(|(role, keys)| keys.iter().map(|key| Some((name.as_str(), key.as_str(), *role))))
        });
        let entries = pairs.map(|pair| pair.map(|(name, key)| (name, key, Role::Admin))).chain(filed);
        let faults: Vec<_> = entries.filter_map(|entry| add(entry).err()).collect();
        if faults.is_empty() { Ok(Self(games)) } else { Err(faults) }
    }

    pub(crate) fn with_key(&self, key: &str) -> Option<(Name, Role)> {
        self.0.get(&hash(key)).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_fault_is_named_and_no_key_is_shown() {
        let named = ["secret", "a.b=secret", "c=", "d=secret", "e=new=="].map(String::from);
        let faults = Games::new(Some("secret"), &named, &GamesFile::new()).unwrap_err();
        assert_eq!(faults.len(), 4, "{faults:?}");
        assert!(faults.iter().all(|fault| !fault.contains("secret")), "{faults:?}");
        let games = Games::new(None, &named[4..], &GamesFile::new()).unwrap();
        assert_eq!(games.with_key("new==").unwrap().0.as_str(), "e");
        assert_eq!(games.with_key("wrong"), None);
    }
}
