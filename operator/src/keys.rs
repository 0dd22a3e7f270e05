//! An installation's keys and passwords. They are made in the cluster, so that the chart renders the same each time.

use anyhow::Result;
use fogline_platform::Signer;
use fogline_protocol::Name;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use rcgen::KeyPair;

use crate::{
    Install,
    cluster::{Cluster, Entries, entries, secret},
};

pub(crate) const SIGNING_KEY: &str = "signing-key.pem";
pub(crate) const LINK_CA_KEY: &str = "link-ca-key.pem";
pub(crate) const LINK_KEY: &str = "link-key.pem";

/// A random password. The prefix makes it start with a letter, since NATS might otherwise read it as a number.
pub(crate) fn password(prefix: &str) -> String {
    format!("{prefix}_{}{}", Name::random(), Name::random())
}

/// Adds what is missing, so that to remove an entry is to rotate it.
fn fill(install: &Install, mut keys: Entries) -> Result<Entries> {
    let mut need = |name: &str, make: fn() -> Result<String>| -> Result<()> {
        if !keys.contains_key(name) {
            keys.insert(name.into(), make()?);
        }
        Ok(())
    };
    need("gateway-key.pem", || Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?.serialize_pem()))?;
    need("nats-password", || Ok(password("nats")))?;
    if install.is_hub() {
        need("redis-password", || Ok(password("redis")))?;
        let own = [SIGNING_KEY].into_iter().filter(|_| install.settings.signing_key_secret.is_empty());
        own.chain([LINK_CA_KEY, LINK_KEY]).try_for_each(|name| need(name, || Ok(Signer::generate_pem())))?;
    }
    Ok(keys)
}

/// The metadata of the keys' Secret. It has no owner, since edges and shipped tokens need it to outlive the release. It
/// also lacks the release's label, by which Argo CD would take it for its own and prune it.
fn metadata(install: &Install) -> ObjectMeta {
    ObjectMeta { name: Some(install.settings.name_of("keys")), ..ObjectMeta::default() }
}

/// Makes any missing keys before the operator starts, since it needs one of them itself. Replicas may race safely.
pub async fn make_keys(install: &Install) -> Result<()> {
    let api = install.api::<Secret>();
    let name = install.settings.name_of("keys");
    let params = Default::default();
    loop {
        let written = match api.get_opt(&name).await? {
            Some(old) => {
                api.replace(&name, &params, &secret(old.metadata.clone(), fill(install, entries(&old))?))
                    .await
            }
            None => api.create(&params, &secret(metadata(install), fill(install, Entries::new())?)).await,
        };
        if !matches!(&written, Err(kube::Error::Api(status)) if status.code == 409) {
            return Ok(written.map(drop)?);
        }
    }
}

pub(crate) async fn ensure_keys(cluster: &Cluster) -> Option<Entries> {
    let old = cluster.read_secret(&cluster.settings().name_of("keys")).unwrap_or_default();
    let keys = cluster.log_error("make a key", fill(&cluster.install, old))?;
    cluster.write_secret(metadata(&cluster.install), keys.clone()).await.map(|()| keys)
}
