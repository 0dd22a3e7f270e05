//! What the hub's operator hears on the bus: how each site is doing, and who has been turned down.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use fogline_platform::Bus;
use fogline_policy::{
    Roster,
    demand::{Cohort, Ledger},
};
use fogline_protocol::{
    bus::{Demands, SiteStatus},
    control::Tier,
    subjects,
};
use tokio::sync::Notify;

use crate::{hearing::Heard, plan::Progress};

/// An edge is cut off when its operator has been silent for longer than it takes to elect another.
const SILENCE: Duration = Duration::from_secs(20);

#[derive(Debug, Default)]
pub(super) struct News {
    gateways: Roster<SiteStatus>,
    progress: BTreeMap<String, (Instant, Progress)>,
    asked: Ledger,
}

/// All by site, and only what is fresh.
#[derive(Debug, Default)]
pub(super) struct View {
    pub(super) gateways: BTreeMap<String, SiteStatus>,
    pub(super) progress: BTreeMap<String, Progress>,
    pub(super) waiting: Vec<Cohort>,
}

impl View {
    pub(super) fn is_connected(&self, site: &str) -> bool {
        self.progress.get(site).is_some_and(|progress| progress.hears_hub)
    }
}

impl News {
    pub(super) async fn listen(bus: &Bus, changed: &Arc<Notify>) -> Result<Heard<Self>> {
        let (mut heard, changed) = (Heard::<Self>::default(), changed.clone());
        heard.listen(
            bus.subscribe(&subjects::site_status("*"), 4_096).await?,
            |mut statuses, news| async move {
                let status = statuses.next_site_status().await;
                if let Some(site) = status.site.clone().filter(|site| site.tier() != Tier::Peer) {
                    news.lock().gateways.insert(Instant::now(), site.name, status);
                }
                statuses
            },
        );
        heard.listen(
            bus.subscribe(&subjects::site_progress("*"), 1_024).await?,
            |mut reports, news| async move {
                let (site, json) = reports.next_from().await;
                if let Ok(progress) = serde_json::from_slice(&json) {
                    news.lock().hear_progress(Instant::now(), site.to_string(), progress);
                }
                reports
            },
        );
        heard.listen(bus.subscribe(subjects::ASKED, 1_024).await?, move |mut asks, news| {
            let changed = changed.clone();
            async move {
                for demand in asks.next::<Demands>().await.0.demands {
                    demand.at.is_empty().then(|| changed.notify_one());
                    news.lock().asked.hear(Instant::now(), demand);
                }
                asks
            }
        });
        Ok(heard)
    }

    pub(super) fn hear_progress(&mut self, now: Instant, site: String, progress: Progress) {
        self.progress.insert(site, (now, progress));
    }

    pub(super) fn view(&mut self, now: Instant) -> View {
        self.progress.retain(|_, (heard, _)| now < *heard + SILENCE);
        let named = |status: &SiteStatus| Some((status.site.as_ref()?.name.clone(), status.clone()));
        View {
            gateways: self.gateways.fresh(now).filter_map(named).collect(),
            progress: self
                .progress
                .iter()
                .map(|(site, (_, progress))| (site.clone(), progress.clone()))
                .collect(),
            waiting: self.asked.cohorts(now).into_iter().filter(|cohort| cohort.at.is_empty()).collect(),
        }
    }
}
