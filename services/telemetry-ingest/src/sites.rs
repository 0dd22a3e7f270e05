//! Each site's status, as gauges. Every replica exports every site.

use std::{collections::BTreeMap, time::Instant};

use fogline_platform::Metrics;
use fogline_policy::Roster;
use fogline_protocol::bus::SiteStatus;
use prometheus::GaugeVec;

#[derive(Debug)]
pub(crate) struct Sites {
    roster: Roster<SiteStatus>,
    gauges: [GaugeVec; 4],
    exported: BTreeMap<[String; 3], [f64; 4]>,
}

impl Sites {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let gauges = [
            ("site_workers", "Workers that are not draining"),
            ("site_capacity_cores", "Cores that those workers admit groups into"),
            ("site_used_cores", "Cores that leases take or have reserved"),
            ("site_leases", "Leases held"),
        ];
        let gauges = gauges.map(|(name, help)| metrics.gauges(name, help, &["site", "tier", "kind"]));
        Self { roster: Roster::default(), gauges, exported: BTreeMap::new() }
    }

    pub(crate) fn insert(&mut self, now: Instant, status: SiteStatus) {
        if let Some(name) = status.site.as_ref().map(|site| site.name.clone()) {
            self.roster.insert(now, name, status);
        }
    }

    /// Brings the gauges up to date, and removes those of a site or kind that has gone quiet.
    pub(crate) fn export(&mut self, now: Instant) {
        let mut totals = BTreeMap::<_, [f64; 4]>::new();
        for SiteStatus { site, workers } in self.roster.fresh(now) {
            for (site, worker) in
                site.iter().flat_map(|site| workers.iter().map(move |worker| (site, worker)))
            {
                let staying = f64::from(!worker.draining);
                let capacity = staying * f64::from(worker.capacity_cores);
                let figures = [staying, capacity, worker.used_cores.into(), worker.leases.into()];
                let labels = [site.name.clone(), site.tier().word().into(), worker.kind.clone()];
                totals
                    .entry(labels)
                    .or_default()
                    .iter_mut()
                    .zip(figures)
                    .for_each(|(sum, figure)| *sum += figure);
            }
        }
        for (index, gauge) in self.gauges.iter().enumerate() {
            totals.iter().for_each(|(labels, sums)| gauge.with_label_values(labels).set(sums[index]));
            let gone = self.exported.keys().filter(|labels| !totals.contains_key(*labels));
            gone.for_each(|labels| _ = gauge.remove_label_values(labels));
        }
        self.exported = totals;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use fogline_protocol::{
        bus::WorkerStatus,
        control::{Site, Tier},
    };

    use super::*;

    #[test]
    fn a_site_is_summed_over_its_workers_until_it_goes_quiet() {
        let (metrics, now) = (Metrics::default(), Instant::now());
        let mut sites = Sites::new(&metrics);
        let worker =
            WorkerStatus { kind: "physics".into(), capacity_cores: 0.75, leases: 2, ..Default::default() };
        let site = Site { name: "east".into(), tier: Tier::Cloud.into(), ..Site::default() };
        let workers = vec![worker.clone(), WorkerStatus { draining: true, ..worker }];
        sites.insert(now, SiteStatus { site: Some(site), workers });
        sites.export(now);
        for (name, value) in [("capacity_cores", "0.75"), ("leases", "4"), ("workers", "1")] {
            let line =
                format!("fogline_site_{name}{{kind=\"physics\",site=\"east\",tier=\"cloud\"}} {value}\n");
            assert!(metrics.text().contains(&line), "{}", metrics.text());
        }
        sites.export(now + Duration::from_secs(5));
        assert_eq!(metrics.text(), "");
    }
}
