//! What the hub's operator receives on the bus: how each site is doing, and which groups have been turned down.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use fogline_platform::Bus;
use fogline_policy::{
    TtlMap,
    demand::{Cohort, DemandTracker},
};
use fogline_protocol::{
    bus::{Demands, SiteStatus},
    control::Tier,
    subjects,
};
use tokio::sync::Notify;

use crate::{bus_cache::BusCache, plan::Progress};

/// An edge is cut off when its operator has been silent for longer than it takes to elect another.
const SILENCE: Duration = Duration::from_secs(20);

#[derive(Debug, Default)]
pub(super) struct BusState {
    gateways: TtlMap<Arc<SiteStatus>>,
    progress: BTreeMap<String, (Instant, Progress)>,
    demand_tracker: DemandTracker,
}

/// A copy of what is still fresh in the [`BusState`]. Its maps are by site.
#[derive(Debug, Default)]
pub(super) struct View {
    pub(super) gateways: BTreeMap<String, Arc<SiteStatus>>,
    pub(super) progress: BTreeMap<String, Progress>,
    pub(super) waiting: Vec<Cohort>,
    pub(super) is_bus_down: bool,
}

impl View {
    pub(super) fn is_connected(&self, site: &str) -> bool {
        self.progress.get(site).is_some_and(|progress| progress.hears_hub)
    }
}

impl BusState {
    pub(super) async fn listen(bus: &Bus, changed: &Arc<Notify>) -> Result<BusCache<Self>> {
        let mut cached = BusCache::<Self>::default();
        let changed = changed.clone();
        cached.listen(
            bus.subscribe(&subjects::site_status("*"), 4_096).await?,
            |mut statuses, state| async move {
                let status = statuses.next_site_status().await;
                if let Some(site) = status.site.clone().filter(|site| site.tier() != Tier::Peer) {
                    state.lock().gateways.insert(Instant::now(), site.name, status.into());
                }
                statuses
            },
        );
        cached.listen(
            bus.subscribe(&subjects::site_progress("*"), 1_024).await?,
            |mut reports, state| async move {
                let (site, json) = reports.next_from().await;
                if let Ok(progress) = serde_json::from_slice(&json) {
                    state.lock().on_progress(Instant::now(), site.to_string(), progress);
                }
                reports
            },
        );
        cached.listen(bus.subscribe(subjects::DEMAND_ASKED, 1_024).await?, move |mut asks, state| {
            let changed = changed.clone();
            async move {
                for demand in asks.next::<Demands>().await.0.demands {
                    if demand.at.is_empty() {
                        changed.notify_one();
                    }
                    state.lock().demand_tracker.record(Instant::now(), demand);
                }
                asks
            }
        });
        Ok(cached)
    }

    pub(super) fn on_progress(&mut self, now: Instant, site: String, progress: Progress) {
        self.progress.insert(site, (now, progress));
    }

    pub(super) fn view(&mut self, now: Instant, is_bus_connected: bool) -> View {
        self.progress.retain(|_, (received, _)| now < *received + SILENCE);
        let named = |status: &Arc<SiteStatus>| Some((status.site.as_ref()?.name.clone(), status.clone()));
        View {
            is_bus_down: !is_bus_connected,
            gateways: self.gateways.fresh(now).filter_map(named).collect(),
            progress: self
                .progress
                .iter()
                .map(|(site, (_, progress))| (site.clone(), progress.clone()))
                .collect(),
            waiting: self
                .demand_tracker
                .cohorts(now)
                .into_iter()
                .filter(|cohort| cohort.at.is_empty())
                .collect(),
        }
    }
}
