//! Which game an API key belongs to, and which game a session does.

use std::collections::HashMap;

use fogline_protocol::Name;
use ring::digest::{SHA256, digest};

const TAG_BYTES: usize = 8;

/// Games by the hash of their keys, so that the time that a lookup takes says nothing of a key.
#[derive(Debug)]
pub(crate) struct Games(HashMap<Vec<u8>, Name>);

fn hash(text: &str) -> Vec<u8> {
    digest(&SHA256, text.as_bytes()).as_ref().to_vec()
}

impl Games {
    /// `named` holds `NAME=KEY`. No fault repeats a key.
    pub(crate) fn new(default_key: Option<&str>, named: &[String], faults: &mut Vec<String>) -> Self {
        let mut games = HashMap::new();
        let mut add = |pair: Option<(&str, &str)>| {
            let (name, key) = pair.ok_or("--game takes NAME=KEY")?;
            let name: Name = name.parse().map_err(|error| format!("--game: {error}"))?;
            if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(format!("the API key of {name} must be printable ASCII, with no spaces"));
            }
            match games.insert(hash(key), name.clone()) {
                Some(other) if other != name => Err(format!("{other} and {name} have the same API key")),
                _ => Ok(()),
            }
        };
        let pairs = default_key.map(|key| Some(("default", key))).into_iter();
        faults.extend(
            pairs.chain(named.iter().map(|text| text.split_once('='))).filter_map(|pair| add(pair).err()),
        );
        if default_key.is_none() && named.is_empty() {
            faults.push("no game could connect: give --api-key KEY or --game NAME=KEY".into());
        }
        Self(games)
    }

    pub(crate) fn with_key(&self, key: &str) -> Option<&Name> {
        self.0.get(&hash(key))
    }
}

fn tagged(game: &Name, random: &str) -> String {
    format!("{random}{}", hex::encode(&hash(&format!("{game}:{random}"))[..TAG_BYTES]))
}

/// A session's id ends in a tag that ties it to its game, so that no store is needed to tell whose it is.
pub(crate) fn new_session(game: &Name) -> Name {
    tagged(game, Name::random().as_str()).parse().expect("forty hex digits are a name")
}

pub(crate) fn owns(game: &Name, session: &Name) -> bool {
    let id = session.as_str();
    id == tagged(game, &id[..id.len().saturating_sub(2 * TAG_BYTES)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_belongs_only_to_the_game_that_made_it() {
        let [ours, theirs, short] = ["ours", "theirs", "x"].map(|name| name.parse::<Name>().unwrap());
        let session = new_session(&ours);
        assert!(owns(&ours, &session) && !owns(&theirs, &session) && !owns(&ours, &short));
    }

    #[test]
    fn every_fault_is_named_and_no_key_is_shown() {
        let mut faults = Vec::new();
        let named = ["secret", "a.b=secret", "c=", "d=secret", "e=new=="].map(String::from);
        let games = Games::new(Some("secret"), &named, &mut faults);
        assert_eq!(faults.len(), 4, "{faults:?}");
        assert!(faults.iter().all(|fault| !fault.contains("secret")), "{faults:?}");
        assert_eq!(games.with_key("new==").unwrap().as_str(), "e");
        assert_eq!(games.with_key("wrong"), None);
    }
}
