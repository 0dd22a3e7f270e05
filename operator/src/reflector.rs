//! A local copy of one kind of object, which a watch and the operator's own writes keep up to date.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_platform::Health;
use futures_util::StreamExt;
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams},
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::Notify;

/// A watch can fall silent with its connection open, so each is started afresh this often.
const RELIST: Duration = Duration::from_secs(60);
/// With no list for this long, the liveness probe fails.
const STUCK: Duration = Duration::from_secs(180);
const MANAGER: &str = "fogline-operator";

pub(crate) trait Object:
    Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static
{
}

impl<K: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static>
    Object for K
{
}

type Objects<K> = BTreeMap<String, Arc<K>>;

#[derive(Debug)]
struct State<K> {
    /// `None` before the first list.
    objects: Option<Objects<K>>,
    /// What has been written since a list was asked for, which that list may not show.
    written: Objects<K>,
}

#[derive(Debug, Clone)]
pub(crate) struct Reflector<K: Object> {
    api: Api<K>,
    state: Arc<Mutex<State<K>>>,
}

impl<K: Object> Reflector<K> {
    pub(crate) fn watch(
        api: Api<K>,
        config: watcher::Config,
        health: &Health,
        changed: &Arc<Notify>,
    ) -> Self {
        let reflector =
            Self { api, state: Mutex::new(State { objects: None, written: Objects::new() }).into() };
        let copy = reflector.clone();
        let watchdog = health.watchdog("a watch");
        let changed = changed.clone();
        tokio::spawn(async move {
            let mut listed = Instant::now();
            let mut ticks = tokio::time::interval(Duration::from_secs(5));
            loop {
                let mut events = watcher::watcher(copy.api.clone(), config.clone()).default_backoff().boxed();
                let began = Instant::now();
                let mut list = Objects::new();
                while began.elapsed() < RELIST {
                    tokio::select! {
                        Some(event) = events.next() => match event {
                            Ok(event) => {
                                if matches!(event, Event::InitDone) {
                                    listed = Instant::now();
                                }
                                copy.on_event(event, &mut list);
                                changed.notify_one();
                            }
                            Err(error) => tracing::warn!(%error, "cannot watch {}", K::plural(&())),
                        },
                        _ = ticks.tick() => {
                            if listed.elapsed() < STUCK {
                                watchdog.heartbeat();
                            }
                        }
                    }
                }
            }
        });
        reflector
    }

    fn on_event(&self, event: Event<K>, list: &mut Objects<K>) {
        let State { objects, written } = &mut *self.state.lock();
        match (event, objects) {
            (Event::Init, _) => {
                list.clear();
                written.clear();
            }
            (Event::InitApply(object), _) => _ = list.insert(object.name_any(), object.into()),
            (Event::InitDone, objects) => {
                list.append(written);
                *objects = Some(std::mem::take(list));
            }
            (Event::Apply(object), Some(objects)) => _ = objects.insert(object.name_any(), object.into()),
            (Event::Delete(object), Some(objects)) => _ = objects.remove(&object.name_any()),
            (_, None) => {}
        }
    }

    pub(crate) fn is_synced(&self) -> bool {
        self.state.lock().objects.is_some()
    }

    /// Every object, in order of name.
    pub(crate) fn all(&self) -> Vec<Arc<K>> {
        self.state.lock().objects.iter().flat_map(Objects::values).cloned().collect()
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<K>> {
        self.state.lock().objects.as_ref()?.get(name).cloned()
    }

    /// Applies a write to the local copy, since the next step may come before the watch reports it, and must not repeat
    /// it.
    fn record_write(&self, object: K) {
        let State { objects, written } = &mut *self.state.lock();
        let object = Arc::new(object);
        written.insert(object.name_any(), object.clone());
        if let Some(objects) = objects {
            objects.insert(object.name_any(), object);
        }
    }

    pub(crate) async fn create(&self, object: &K) -> kube::Result<()> {
        self.api.create(&PostParams::default(), object).await.map(|object| self.record_write(object))
    }

    /// Replaces an object. This fails if it has changed since the version that `object` names.
    pub(crate) async fn replace(&self, object: &K) -> kube::Result<()> {
        self.api
            .replace(&object.name_any(), &PostParams::default(), object)
            .await
            .map(|object| self.record_write(object))
    }

    /// Replaces an object that is Helm's, and takes no ownership of its fields. Helm's next apply would conflict with that.
    pub(crate) async fn replace_unowned(&self, object: &K) -> kube::Result<()> {
        let name = object.name_any();
        let params = PostParams { field_manager: Some(MANAGER.into()), ..PostParams::default() };
        let mut replaced = self.api.replace(&name, &params, object).await?;
        replaced.managed_fields_mut().retain(|entry| entry.manager.as_deref() != Some(MANAGER));
        let patch =
            Patch::Merge(serde_json::json!({ "metadata": { "managedFields": replaced.managed_fields() } }));
        self.api.patch(&name, &PatchParams::default(), &patch).await.map(|object| self.record_write(object))
    }

    pub(crate) async fn apply(&self, name: &str, object: &(impl Serialize + Debug)) -> kube::Result<()> {
        let params = PatchParams::apply(MANAGER).force();
        self.api.patch(name, &params, &Patch::Apply(object)).await.map(|object| self.record_write(object))
    }

    pub(crate) async fn apply_status(&self, name: &str, status: &impl Serialize) -> kube::Result<()> {
        let object =
            serde_json::json!({ "apiVersion": K::api_version(&()), "kind": K::kind(&()), "status": status });
        let params = PatchParams::apply(MANAGER).force();
        self.api
            .patch_status(name, &params, &Patch::Apply(object))
            .await
            .map(|object| self.record_write(object))
    }

    /// Sets an annotation, or removes it if `value` is null.
    pub(crate) async fn annotate(&self, name: &str, key: &str, value: impl Into<Value>) -> kube::Result<()> {
        self.patch_metadata(name, serde_json::json!({ "annotations": { key: value.into() } })).await
    }

    pub(crate) async fn patch_metadata(&self, name: &str, metadata: Value) -> kube::Result<()> {
        let patch = Patch::Merge(serde_json::json!({ "metadata": metadata }));
        self.api.patch(name, &PatchParams::default(), &patch).await.map(|object| self.record_write(object))
    }

    pub(crate) async fn delete(&self, name: &str) -> kube::Result<()> {
        let deleted = self.api.delete(name, &DeleteParams::default()).await;
        if deleted.is_ok() || matches!(&deleted, Err(kube::Error::Api(status)) if status.code == 404) {
            let State { objects, written } = &mut *self.state.lock();
            if let Some(objects) = objects {
                objects.remove(name);
            }
            written.remove(name);
            return Ok(());
        }
        deleted.map(drop)
    }
}
