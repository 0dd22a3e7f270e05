//! The hub's operator: it turns the custom resources into the services' settings, and into a plan for each site.

mod bus_state;
mod credentials;
mod games;
mod keyring;
mod metrics;
mod pools;
pub(crate) mod prometheus;
mod seeds;
mod sites;
mod status;

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use anyhow::Result;
use bus_state::BusState;
use fogline_platform::{Bus, Context};
use fogline_protocol::{Name, subjects};
use kube::{ResourceExt, runtime::watcher};
use metrics::{Figures, HubMetrics};
use prometheus::{MetricsPoller, Prometheus};
use serde_json::json;
use status::StatusWriter;

use crate::{
    address,
    bus_cache::BusCache,
    cluster::{Cluster, Entries},
    fleet::Fleet,
    keys::{SIGNING_KEY, ensure_keys},
    plan::Plan,
    reflector::Reflector,
    resources::{EdgeSite, EdgeSiteSpec, Game, WorkerPool},
};

/// A deleted edge counts as revoked for this long, which gives every game time to hear of it.
const DELETED_EDGE_MEMORY: std::time::Duration = std::time::Duration::from_secs(600);

#[derive(Debug)]
pub(crate) struct Hub {
    bus: Bus,
    site: Name,
    pools: Reflector<WorkerPool>,
    sites: Reflector<EdgeSite>,
    games: Reflector<Game>,
    bus_cache: BusCache<BusState>,
    poller: MetricsPoller,
    status_writer: StatusWriter,
    fleet: Fleet,
    /// The planner and the plans are reset for each new leader, which finds what it needs in the resources' status.
    planner: pools::Planner,
    plans: BTreeMap<String, Plan>,
    /// When each edge was last seen to be an EdgeSite.
    edges_seen: BTreeMap<String, Instant>,
    metrics: HubMetrics,
}

impl Hub {
    pub(crate) async fn start(
        cluster: &Cluster,
        context: &Context,
        prometheus: Prometheus,
        replica: String,
    ) -> Result<Self> {
        let Cluster { install, changed, .. } = cluster;
        let Context { bus, health, metrics, .. } = context;
        let site: Name = install.settings.site.parse()?;
        let all = watcher::Config::default;
        Ok(Self {
            pools: Reflector::watch(install.api(), all(), health, changed),
            sites: Reflector::watch(install.api(), all(), health, changed),
            games: Reflector::watch(install.api(), all(), health, changed),
            bus_cache: BusState::listen(bus, changed).await?,
            poller: MetricsPoller::poll(prometheus, metrics),
            status_writer: StatusWriter::new(install.client.clone(), replica),
            fleet: Fleet::new(bus.clone(), site.clone()).await?,
            planner: pools::Planner::default(),
            plans: BTreeMap::new(),
            edges_seen: BTreeMap::new(),
            metrics: HubMetrics::new(metrics),
            bus: bus.clone(),
            site,
        })
    }

    /// Every site, with the hub first. The hub is a site even if it has no EdgeSite.
    fn all_sites(&self) -> Vec<Arc<EdgeSite>> {
        let hub = self.sites.get(self.site.as_str());
        let hub = hub.unwrap_or_else(|| EdgeSite::new(self.site.as_str(), EdgeSiteSpec::default()).into());
        [hub]
            .into_iter()
            .chain(self.sites.all().into_iter().filter(|site| site.name_any() != self.site.as_str()))
            .collect()
    }

    /// The edges that have been revoked, or have lately been deleted.
    fn revoked_edges(&mut self, edges: &[Arc<EdgeSite>]) -> Vec<String> {
        let now = Instant::now();
        self.edges_seen.extend(edges.iter().map(|edge| (edge.name_any(), now)));
        self.edges_seen.retain(|_, seen| now < *seen + DELETED_EDGE_MEMORY);
        let is_trusted =
            |name: &String| edges.iter().any(|edge| edge.name_any() == *name && !edge.spec.revoked);
        self.edges_seen.keys().filter(|name| !is_trusted(name)).cloned().collect()
    }

    pub(crate) async fn step(&mut self, cluster: &Cluster, is_new_leader: bool) {
        if is_new_leader {
            self.planner = pools::Planner::default();
            self.plans = BTreeMap::new();
        }
        if !(self.pools.is_synced() && self.sites.is_synced() && self.games.is_synced()) {
            return;
        }
        let settings = cluster.settings();
        seeds::create_defaults(cluster, &self.sites, &settings.sites).await;
        seeds::create_defaults(cluster, &self.pools, &settings.pools).await;
        seeds::create_defaults(cluster, &self.games, &settings.games).await;
        let Some(keys) = ensure_keys(cluster).await else { return };
        let sites = self.all_sites();
        let view = self.bus_cache.state.lock().view(Instant::now(), self.bus.is_connected());
        let credentials = credentials::reconcile(cluster, &keys, &sites[1..]).await;
        let games = games::resolve(cluster, &self.games.all(), &sites).await;
        let revoked = self.revoked_edges(&sites[1..]);
        let public_keys = publish_settings(cluster, &keys, &games, &sites, &revoked).await;

        let pools = self.planner.plan(self.pools.all(), &sites, &view, &self.poller.latest());
        let hub = self.site.to_string();
        self.plans.retain(|name, _| sites.iter().any(|site| site.name_any() == *name));
        for site in &sites {
            let name = site.name_any();
            let wanted = Plan {
                generation: 0,
                pools: pools::plan_for(&name, &pools),
                public_keys: public_keys.clone(),
            };
            let plan = next_plan(
                self.plans.remove(&name),
                wanted,
                site,
                view.progress.get(&name).map(|progress| progress.generation),
            );
            if name == hub {
                plan.store(cluster).await;
                let progress = self.fleet.reconcile(cluster, &plan).await;
                self.bus_cache.state.lock().on_progress(Instant::now(), name.clone(), progress);
            } else if let (Some(tag), Ok(site), false) =
                (credentials.tags.get(&name), name.parse(), public_keys.is_empty())
            {
                self.bus.publish_bytes(&subjects::plan(&site, tag), json!(plan).to_string().into());
            }
            self.plans.insert(name, plan);
        }

        let mut figures = Figures::default();
        for site in &sites {
            figures.add_price(site);
        }
        for placed in &pools {
            let status = placed.status(&view);
            figures.add_pool(&placed.pool, &status);
            self.status_writer.write_pool(cluster, &self.pools, &placed.pool, status).await;
        }
        for site in sites.iter().filter(|site| site.uid().is_some()) {
            let status = sites::status(
                site,
                &view,
                &credentials,
                self.plans.get(&site.name_any()),
                site.name_any() == hub,
            );
            figures.add_conditions(&**site, &status.conditions);
            self.status_writer.write_site(cluster, &self.sites, site, status).await;
        }
        for game in &games {
            let status = game.status(&view);
            figures.add_conditions(&*game.game, &status.conditions);
            self.status_writer.write_game(cluster, &self.games, &game.game, status).await;
        }
        self.metrics.set(figures);
    }

    /// A replica that does not lead exports no figures, since its own would be out of date.
    pub(crate) fn stand_by(&mut self) {
        self.metrics.set(Figures::default());
    }
}

/// Writes the files that gateways and decision engines follow. Returns the public keys, for the edges.
async fn publish_settings(
    cluster: &Cluster,
    keys: &Entries,
    games: &[games::ResolvedGame],
    sites: &[Arc<EdgeSite>],
    revoked: &[String],
) -> String {
    let Some(ring) = cluster.log_error("use the signing key", keyring::rotate(cluster, keys)) else {
        return String::new();
    };
    let (api_keys, profiles) = games::files(games);
    let closed = sites.iter().filter(|site| site.spec.cordoned || site.spec.drained || site.spec.revoked);
    let cordons = json!(closed.map(|site| site.name_any()).collect::<Vec<_>>()).to_string();
    let gateway = [
        ("site", cluster.settings().site.clone()),
        ("games.json", api_keys),
        (SIGNING_KEY, ring.signing_key.clone()),
        ("public-keys.pem", ring.public_keys()),
        (keyring::STORED_AS, json!(ring.keys).to_string()),
    ];
    cluster.publish("gateway", gateway.into_iter().chain(address::of_gateway(cluster))).await;
    cluster
        .publish(
            "decision",
            [
                (SIGNING_KEY, ring.signing_key.clone()),
                ("profiles.json", profiles),
                ("cordons.json", cordons),
                ("revoked-sites.json", json!(revoked).to_string()),
            ],
        )
        .await;
    ring.public_keys()
}

/// Numbers a plan after every one that its site may have seen, from this operator or an earlier.
fn next_plan(last: Option<Plan>, wanted: Plan, site: &EdgeSite, applied: Option<u32>) -> Plan {
    let recorded = site.status.as_ref().map_or(0, |status| status.plan_generation);
    let highest = last.as_ref().map_or(recorded, |last| last.generation).max(applied.unwrap_or(0));
    let plan = Plan { generation: highest, ..wanted };
    if last.as_ref() == Some(&plan) { plan } else { Plan { generation: highest.saturating_add(1), ..plan } }
}
