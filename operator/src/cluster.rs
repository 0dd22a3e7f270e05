//! The operator's own namespace: what it sees there, and the writes that every part of it makes.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::{self, Display},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result};
use fogline_platform::{Context, Health};
use fogline_protocol::AssetHash;
use k8s_openapi::{
    ByteString, NamespaceResourceScope,
    api::{
        core::v1::{ConfigMap, Node, Pod, Secret, Service},
        policy::v1::PodDisruptionBudget,
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{Api, Client, Resource, ResourceExt, api::ObjectMeta, runtime::watcher};
use parking_lot::Mutex;
use prometheus::IntCounter;
use tokio::sync::Notify;

use crate::{
    reflector::{Object, Reflector},
    settings::{Role, Settings},
};

pub(crate) const COMPONENT: &str = "app.kubernetes.io/component";
const MOUNTS: &str = "fogline.dev/mounts";
/// A failure that keeps recurring is logged this often.
const REPEAT_PERIOD: Duration = Duration::from_secs(30);

/// A Secret's or a ConfigMap's entries.
pub(crate) type Entries = BTreeMap<String, String>;

/// A short name for some text, which changes when it does.
pub(crate) fn digest(text: &str) -> String {
    AssetHash::of(text.as_bytes()).as_bytes()[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn entries(secret: &Secret) -> Entries {
    let data = secret.data.iter().flatten();
    data.map(|(key, value)| (key.clone(), String::from_utf8_lossy(&value.0).into_owned())).collect()
}

pub(crate) fn secret(metadata: ObjectMeta, entries: Entries) -> Secret {
    let data = entries.into_iter().map(|(key, value)| (key, ByteString(value.into_bytes())));
    Secret { metadata, data: Some(data.collect()), ..Secret::default() }
}

/// One release of the chart.
#[derive(Clone)]
pub struct Install {
    pub(crate) client: Client,
    pub(crate) settings: Settings,
    /// The chart's ConfigMap. What it owns goes with the release, so nothing needs a finalizer.
    pub(crate) release_owner: OwnerReference,
}

impl fmt::Debug for Install {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.fmt(f)
    }
}

impl Install {
    pub async fn load(config_map: &str) -> Result<Self> {
        let client = Client::try_default().await.context("cannot find a Kubernetes cluster")?;
        let found = Api::<ConfigMap>::default_namespaced(client.clone()).get(config_map).await;
        let found = found.with_context(|| format!("cannot read the ConfigMap {config_map}"))?;
        let json = found.data.as_ref().and_then(|data| data.get("settings.json")).map_or("", String::as_str);
        let settings = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json));
        let settings =
            settings.with_context(|| format!("settings.json in the ConfigMap {config_map} is not valid"))?;
        let release_owner = found.owner_ref(&()).context("the ConfigMap has no uid")?;
        Ok(Self {
            client,
            settings,
            release_owner: OwnerReference { controller: Some(true), ..release_owner },
        })
    }

    pub fn is_hub(&self) -> bool {
        self.settings.role == Role::Hub
    }

    pub(crate) fn api<K: Object + Resource<Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        Api::default_namespaced(self.client.clone())
    }

    /// The metadata for an object that is deleted with the release.
    pub(crate) fn meta(&self, name: String) -> ObjectMeta {
        let labels = self.settings.labels.clone();
        let owners = vec![self.release_owner.clone()];
        ObjectMeta {
            name: Some(name),
            labels: Some(labels),
            owner_references: Some(owners),
            ..ObjectMeta::default()
        }
    }
}

/// Local copies of the objects in the operator's namespace.
#[derive(Debug)]
pub(crate) struct Cluster {
    pub(crate) install: Install,
    pub(crate) changed: Arc<Notify>,
    pub(crate) pods: Reflector<Pod>,
    pub(crate) services: Reflector<Service>,
    pub(crate) config_maps: Reflector<ConfigMap>,
    pub(crate) budgets: Reflector<PodDisruptionBudget>,
    pub(crate) secrets: Reflector<Secret>,
    /// `None` if the operator may not see nodes.
    pub(crate) cordoned_nodes: Option<Reflector<Node>>,
    failures: IntCounter,
    logged: Mutex<HashMap<String, Instant>>,
}

impl Cluster {
    pub(crate) fn watch(install: Install, Context { health, metrics, .. }: &Context) -> Self {
        fn reflector<K: Object + Resource<Scope = NamespaceResourceScope>>(
            install: &Install,
            health: &Health,
            changed: &Arc<Notify>,
        ) -> Reflector<K> {
            let labels: Vec<_> =
                install.settings.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
            Reflector::watch(
                install.api(),
                watcher::Config::default().labels(&labels.join(",")),
                health,
                changed,
            )
        }
        let changed = Arc::new(Notify::new());
        let any_secret = watcher::Config::default().fields("type!=helm.sh/release.v1");
        Self {
            pods: reflector(&install, health, &changed),
            // Argo CD may rewrite the release's label on the chart's own objects, so these are found by name.
            services: Reflector::watch(install.api(), watcher::Config::default(), health, &changed),
            cordoned_nodes: install.settings.watch_nodes.then(|| {
                let cordoned = watcher::Config::default().fields("spec.unschedulable=true");
                Reflector::watch(Api::all(install.client.clone()), cordoned, health, &changed)
            }),
            config_maps: reflector(&install, health, &changed),
            budgets: reflector(&install, health, &changed),
            secrets: Reflector::watch(install.api(), any_secret, health, &changed),
            failures: metrics
                .counter("operator_failures_total", "Things that the operator has tried and failed to do"),
            logged: Mutex::default(),
            changed,
            install,
        }
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.install.settings
    }

    pub(crate) fn is_synced(&self) -> bool {
        let Self { pods, services, config_maps, budgets, secrets, .. } = self;
        pods.is_synced()
            && services.is_synced()
            && config_maps.is_synced()
            && budgets.is_synced()
            && secrets.is_synced()
    }

    /// Logs and counts a failure to do `what`. The next step tries again.
    pub(crate) fn log_error<T>(&self, what: impl Display, outcome: Result<T, impl Display>) -> Option<T> {
        let error = match outcome {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        self.failures.inc();
        let mut logged = self.logged.lock();
        logged.retain(|_, then| then.elapsed() < REPEAT_PERIOD);
        logged.entry(what.to_string()).or_insert_with(|| {
            tracing::warn!("cannot {what}: {error:#}");
            Instant::now()
        });
        None
    }

    pub(crate) fn read_secret(&self, name: &str) -> Option<Entries> {
        self.secrets.get(name).map(|secret| entries(&secret))
    }

    /// Gives a Secret just these entries. A version that has not been seen is never overwritten, since the entries may
    /// have been worked out from the one before.
    pub(crate) async fn write_secret(&self, metadata: ObjectMeta, wanted: Entries) -> Option<()> {
        let name = metadata.name.clone().unwrap_or_default();
        let written = match self.secrets.get(&name) {
            // A Secret that has been restored from a backup has lost its owner.
            Some(old) if old.owner_references().is_empty() && metadata.owner_references.is_some() => {
                let adopted =
                    ObjectMeta { owner_references: metadata.owner_references, ..old.metadata.clone() };
                self.secrets.replace(&secret(adopted, wanted)).await
            }
            Some(old) if entries(&old) == wanted => Ok(()),
            Some(old) => self.secrets.replace(&secret(old.metadata.clone(), wanted)).await,
            None => self.secrets.create(&secret(metadata, wanted)).await,
        };
        self.log_error(format_args!("write the Secret {name}"), written)
    }

    /// Writes the Secret that one of the chart's components mounts.
    pub(crate) async fn publish(&self, component: &str, wanted: impl IntoIterator<Item = (&str, String)>) {
        let wanted = wanted.into_iter().map(|(key, value)| (key.into(), value)).collect();
        self.write_secret(self.install.meta(self.settings().name_of(component)), wanted).await;
    }

    pub(crate) fn pods_of(&self, component: &str) -> Vec<Arc<Pod>> {
        let mut pods = self.pods.all();
        pods.retain(|pod| {
            pod.labels().get(COMPONENT).is_some_and(|label| label == component)
                && pod.meta().deletion_timestamp.is_none()
        });
        pods
    }

    /// Annotates each pod whose Secrets have changed. The kubelet would otherwise take about a minute to notice.
    pub(crate) async fn refresh_mounts(&self) {
        for pod in ["gateway", "decision", "nats"].into_iter().flat_map(|component| self.pods_of(component)) {
            let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
            let names = volumes.flat_map(|volume| {
                let sources =
                    volume.projected.iter().flat_map(|projected| projected.sources.iter().flatten());
                let projected = sources.filter_map(|source| Some(source.secret.as_ref()?.name.clone()));
                projected.chain(volume.secret.as_ref().and_then(|secret| secret.secret_name.clone()))
            });
            let versions = digest(
                &names
                    .filter_map(|name| self.secrets.get(&name)?.resource_version())
                    .collect::<Vec<_>>()
                    .join(" "),
            );
            if pod.annotations().get(MOUNTS) != Some(&versions) {
                self.log_error("annotate a pod", self.pods.annotate(&pod.name_any(), MOUNTS, versions).await);
            }
        }
    }
}
