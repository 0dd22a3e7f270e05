//! Rotates the signing key with no token refused: a new key is trusted everywhere before it signs, and an old one for
//! as long as its tokens may last.

use anyhow::{Context, Result};
use fogline_platform::{Signer, unix_ms};
use serde::{Deserialize, Serialize};

use crate::{
    cluster::{Cluster, Entries},
    keys::SIGNING_KEY,
};

/// The keyring's entry in the gateways' Secret. Another format will get another name.
pub(super) const STORED_AS: &str = "keyring-v1.json";
/// Long enough for every gateway's files to change, at the edges too.
const PROPAGATION_S: u64 = 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Key {
    public_pem: String,
    /// When the key was first trusted, and when it stopped signing, in Unix seconds.
    since: u64,
    retired: Option<u64>,
}

#[derive(Default)]
pub(super) struct Keyring {
    pub(super) signing_key: String,
    pub(super) keys: Vec<Key>,
}

impl Keyring {
    pub(super) fn public_keys(&self) -> String {
        self.keys.iter().map(|key| key.public_pem.as_str()).collect()
    }

    fn advance(&mut self, wanted: &str, now: u64, keep_s: u64) -> Result<()> {
        let public = Signer::from_pem(wanted)?.public_pem().to_owned();
        if self.keys.iter().all(|key| key.public_pem != public) {
            self.keys.push(Key { public_pem: public.clone(), since: now, retired: None });
        }
        let is_known =
            self.keys.iter().any(|key| key.public_pem == public && now >= key.since + PROPAGATION_S);
        if is_known || self.signing_key.is_empty() {
            self.signing_key = wanted.into();
            for key in &mut self.keys {
                key.retired = key.retired.or(Some(now)).filter(|_| key.public_pem != public);
            }
        }
        self.keys.retain(|key| {
            key.public_pem == public || key.retired.is_none_or(|then| now < then.saturating_add(keep_s))
        });
        Ok(())
    }
}

/// Moves the keyring towards the configured key. If that is missing or bad, the last one stays in use.
pub(super) fn rotate(cluster: &Cluster, own_keys: &Entries) -> Result<Keyring> {
    let settings = cluster.settings();
    let mut old = cluster.read_secret(&settings.name_of("gateway")).unwrap_or_default();
    let keys = old.get(STORED_AS).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    let mut ring = Keyring { signing_key: old.remove(SIGNING_KEY).unwrap_or_default(), keys };
    let (name, source) = match settings.signing_key_secret.as_str() {
        "" => (settings.name_of("keys"), Some(own_keys.clone())),
        name => (name.into(), cluster.read_secret(name)),
    };
    let wanted = source.and_then(|mut source| source.remove(SIGNING_KEY)).context("there is none");
    let advanced =
        wanted.and_then(|wanted| ring.advance(&wanted, unix_ms() / 1_000, settings.keep_old_keys_seconds));
    match advanced.with_context(|| format!("{SIGNING_KEY} in the Secret {name}")) {
        Err(error) if ring.signing_key.is_empty() => Err(error),
        advanced => {
            cluster.log_error("change the signing key", advanced);
            Ok(ring)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_believed_before_it_signs_and_for_a_while_after() {
        let mut ring = Keyring::default();
        let [old, new] = [(); 2].map(|()| Signer::generate_pem());
        let mut at = |wanted: &str, now| {
            ring.advance(wanted, now, 100).unwrap();
            (ring.signing_key == new, ring.keys.len())
        };
        assert_eq!([at(&old, 0), at(&new, 50), at(&new, 69)], [(false, 1), (false, 2), (false, 2)]);
        assert_eq!([at(&new, 70), at(&new, 169), at(&new, 170)], [(true, 2), (true, 2), (true, 1)]);
        assert!(ring.advance("rubbish", 200, 100).is_err() && ring.signing_key == new);
    }
}
