//! An edge's operator: it links the site to its hub, and follows the last plan that it has received.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use fogline_platform::{Bus, Context};
use fogline_protocol::{Name, subjects};

use crate::{
    address,
    bus_cache::BusCache,
    cluster::Cluster,
    fleet::Fleet,
    join::{JoinToken, tag},
    keys::ensure_keys,
    plan::{Plan, Progress},
};

/// Plans come every second, so this long without one means that the link has failed.
const SILENCE: Duration = Duration::from_secs(10);

/// The edge's link to its hub. It is made afresh when the credential changes.
#[derive(Debug)]
struct HubLink {
    site: Name,
    subject: String,
    plans: BusCache<Option<(Instant, Plan)>>,
    subscribed: Instant,
    fleet: Fleet,
}

impl HubLink {
    async fn subscribe(&mut self, bus: &Bus, cluster: &Cluster) -> Result<()> {
        self.plans = BusCache::default();
        self.subscribed = Instant::now();
        let changed = cluster.changed.clone();
        self.plans.listen(bus.subscribe(&self.subject, 4).await?, move |mut plans, latest| {
            let changed = changed.clone();
            async move {
                match serde_json::from_slice::<Plan>(&plans.next_bytes().await.0) {
                    Ok(plan) => {
                        let old = latest.lock().replace((Instant::now(), plan.clone()));
                        if old.is_none_or(|(_, old)| old != plan) {
                            changed.notify_one();
                        }
                    }
                    Err(error) => tracing::warn!(%error, "the hub's plan cannot be read: upgrade this edge"),
                }
                plans
            }
        });
        Ok(())
    }
}

#[derive(Debug)]
pub(crate) struct Edge {
    bus: Bus,
    link: Option<HubLink>,
}

impl Edge {
    pub(crate) fn new(context: &Context) -> Self {
        Self { bus: context.bus.clone(), link: None }
    }

    pub(crate) async fn step(&mut self, cluster: &Cluster) {
        ensure_keys(cluster).await;
        cluster.log_error("follow the hub", self.follow(cluster).await);
    }

    async fn follow(&mut self, cluster: &Cluster) -> Result<()> {
        let name = &cluster.settings().join_secret;
        let token = cluster.read_secret(name).and_then(|mut secret| secret.remove("token"));
        let token = token.with_context(|| format!("there is no Secret {name} with an entry `token`"))?;
        let join = JoinToken::read(&token).with_context(|| format!("the token in the Secret {name}"))?;
        cluster.publish("link", [("link.conf", join.remote()), ("link-ca.pem", join.ca.clone())]).await;

        let site: Name = join.site.parse()?;
        let subject = subjects::plan(&site, &tag(&join.password));
        let link = match self.link.take().filter(|link| link.subject == subject) {
            Some(link) => self.link.insert(link),
            None => {
                let fleet = Fleet::new(self.bus.clone(), site.clone()).await?;
                let plans = BusCache::default();
                let subscribed = Instant::now();
                let link = self.link.insert(HubLink { site, subject, plans, subscribed, fleet });
                link.subscribe(&self.bus, cluster).await?;
                link
            }
        };
        let received = link
            .plans
            .state
            .lock()
            .clone()
            .filter(|(then, _)| then.elapsed() < SILENCE)
            .map(|(_, plan)| plan);
        if received.is_none() && link.subscribed.elapsed() > SILENCE {
            let silence = format!(
                "check the link to {}, and that the EdgeSite {} is not revoked",
                join.address, link.site
            );
            cluster.log_error("hear the hub, so the last plan stands", Err::<(), _>(silence));
            // A leaf link can come back without its subscriptions.
            link.subscribe(&self.bus, cluster).await?;
        }
        let hears_hub = received.is_some();
        let stored = Plan::load(cluster);
        let newer =
            received.filter(|plan| stored.as_ref().is_none_or(|stored| plan.generation >= stored.generation));
        let mut progress = Progress::default();
        if let Some(plan) = newer.or(stored) {
            plan.store(cluster).await;
            let site = link.site.to_string();
            let keys = plan.public_keys.clone();
            let entries = [("site", site), ("public-keys.pem", keys)];
            cluster.publish("gateway", entries.into_iter().chain(address::of_gateway(cluster))).await;
            progress = link.fleet.reconcile(cluster, &plan).await;
        }
        let progress = serde_json::to_vec(&Progress { hears_hub, ..progress })?;
        self.bus.publish_bytes(&subjects::site_progress(&link.site), progress.into());
        Ok(())
    }
}
