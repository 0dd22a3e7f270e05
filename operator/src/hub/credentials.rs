//! Each edge's credential, and the NATS configuration that confines it.
//!
//! An edge has an account of its own, from which the hub's imports one set of subjects and to which it exports two. A
//! reload does not close a leaf connection, but it does take those away. So the account is named for the credential.

use std::{collections::BTreeMap, fmt::Write, sync::Arc};

use anyhow::{Context, Result};
use fogline_protocol::{Name, subjects};
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};

use crate::{
    address,
    cluster::{Cluster, Entries},
    join::{JoinToken, tag},
    keys::{LINK_CA_KEY, LINK_KEY, password},
    resources::EdgeSite,
};

/// The certificate stays good for this many of the hub's addresses, since edges keep the one in their token.
const MAX_HOSTS: usize = 16;
/// The servers of a NATS cluster reload at different times, and one drops for good the others' subscriptions in an account
/// that it does not know yet. So the hub subscribes in a new edge's account only after this many seconds.
const ACCOUNT_SETTLING_S: i64 = 10;

struct EdgeAccount {
    site: Name,
    password: String,
    /// Whether every NATS server can be taken to know of the account.
    is_settled: bool,
}

#[derive(Debug, Default)]
pub(super) struct Credentials {
    /// The tag of each site's credential, for the sites that have one.
    pub(super) tags: BTreeMap<String, String>,
    /// The name of the Secret with each site's join token. There are none until the hub has an address.
    pub(super) secrets: BTreeMap<String, String>,
}

/// The authority's certificate and the leaf port's. Both keys are Ed25519, so they come out the same each time.
fn certificates(keys: &Entries, hosts: &[&str]) -> Result<[String; 2]> {
    let key =
        |name: &str| KeyPair::from_pem(keys.get(name).map_or("", String::as_str)).context(name.to_owned());
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.distinguished_name.push(DnType::CommonName, "Fogline edge link");
    let issuer = Issuer::from_params(&authority, key(LINK_CA_KEY)?);
    let own = CertificateParams::new(hosts.iter().map(|host| host.to_string()).collect::<Vec<_>>())?;
    Ok([authority.self_signed(issuer.key())?.pem(), own.signed_by(&key(LINK_KEY)?, &issuer)?.pem()])
}

/// The NATS configuration for the hub's own account, and that for the edges' accounts.
fn accounts(accounts: &[EdgeAccount]) -> [String; 2] {
    let mut exports = String::new();
    let mut imports = String::new();
    let mut edges = String::new();
    for EdgeAccount { site, password, is_settled } in accounts {
        let account = format!("EDGE_{site}_{}", tag(password));
        let plan = subjects::plan(site, &tag(password));
        let news = format!("fogline.sites.{site}.>");
        let directives = subjects::directives(site);
        for subject in [&plan, &directives] {
            _ = writeln!(exports, r#"  {{ stream: "{subject}", accounts: ["{account}"] }}"#);
        }
        if *is_settled {
            _ = writeln!(imports, r#"  {{ stream: {{ account: "{account}", subject: "{news}" }} }}"#);
        }
        _ = writeln!(
            edges,
            r#""{account}": {{
  users: [{{
    user: "edge_{site}", password: "{password}", allowed_connection_types: ["LEAFNODE"]
    permissions: {{ publish: ["{news}"], subscribe: ["{plan}", "{directives}"] }}
  }}]
  exports: [{{ stream: "{news}", accounts: ["FOGLINE"] }}]
  imports: [
    {{ stream: {{ account: "FOGLINE", subject: "{plan}" }} }}
    {{ stream: {{ account: "FOGLINE", subject: "{directives}" }} }}
  ]
}}"#
        );
    }
    [format!("exports: [\n{exports}]\nimports: [\n{imports}]\n"), edges]
}

pub(super) async fn reconcile(cluster: &Cluster, keys: &Entries, edges: &[Arc<EdgeSite>]) -> Credentials {
    let settings = cluster.settings();
    let mut credentials = Credentials::default();
    let mut edge_accounts = Vec::new();
    let is_one_server = cluster.pods_of("nats").len() <= 1;
    let mut old = cluster.read_secret(&settings.name_of("link")).unwrap_or_default();
    let [last, earlier] = ["address", "hosts"].map(|entry| old.remove(entry).unwrap_or_default());
    let address = address::public(cluster, &settings.link_address, "link", "nats", &last);
    let host = Some(address::host(&address)).filter(|host| !host.is_empty()).unwrap_or("localhost");
    let hosts: Vec<_> = [host]
        .into_iter()
        .chain(earlier.split_whitespace().filter(|old| *old != host))
        .take(MAX_HOSTS)
        .collect();
    let made = cluster.log_error("make the link's certificate", certificates(keys, &hosts));
    let [own_ca, certificate] = made.unwrap_or_default();
    let ca = match settings.link_tls_secret.as_str() {
        "" => Some(own_ca),
        name => cluster.read_secret(name).map(|mut tls| tls.remove("ca.crt").unwrap_or_default()),
    };
    for edge in edges {
        let name = settings.name_of(&format!("join-{}", edge.name_any()));
        let Ok(site) = edge.name_any().parse::<Name>() else { continue };
        // A Secret that belonged to a deleted site of this name must not be used again. A restored one has no owner.
        let is_own = |secret: &Arc<_>| {
            ResourceExt::owner_references(&**secret)
                .iter()
                .all(|owner| Some(&owner.uid) == edge.meta().uid.as_ref())
        };
        if cluster.secrets.get(&name).is_some_and(|old| edge.spec.revoked || !is_own(&old)) {
            cluster.log_error(format_args!("delete the Secret {name}"), cluster.secrets.delete(&name).await);
            continue;
        } else if edge.spec.revoked {
            continue;
        }
        let old = cluster
            .read_secret(&name)
            .and_then(|mut old| old.remove("password"))
            .filter(|old| old.parse::<Name>().is_ok());
        let password = old.clone().unwrap_or_else(|| password("edge"));
        let join = ca.clone().filter(|_| !address.is_empty());
        let join = join.map(|ca| JoinToken {
            site: site.to_string(),
            address: address.clone(),
            password: password.clone(),
            ca,
        });
        let entries = [("password".into(), password.clone())]
            .into_iter()
            .chain(join.as_ref().map(|join| ("token".into(), join.token())));
        let metadata = ObjectMeta {
            owner_references: edge.owner_ref(&()).map(|owner| vec![owner]),
            ..cluster.install.meta(name.clone())
        };
        if cluster.write_secret(metadata, entries.collect()).await.is_some() || old.is_some() {
            credentials.tags.insert(site.to_string(), tag(&password));
            let created = cluster.secrets.get(&name).and_then(|secret| secret.creation_timestamp());
            let age_s = created.map_or(0, |created| Timestamp::now().as_second() - created.0.as_second());
            let is_settled = is_one_server || age_s >= ACCOUNT_SETTLING_S;
            credentials.secrets.extend(join.map(|join| (join.site, name)));
            edge_accounts.push(EdgeAccount { site, password, is_settled });
        }
    }
    let [hub, edges] = accounts(&edge_accounts);
    let key = keys.get(LINK_KEY).cloned().unwrap_or_default();
    let files = [
        ("hub.conf", hub),
        ("edges.conf", edges),
        ("hosts", hosts.join(" ")),
        ("address", address.clone()),
        ("link.crt", certificate),
        ("link.key", key),
    ];
    cluster.publish("link", files).await;
    credentials
}
