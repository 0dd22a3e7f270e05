//! Each site's status, as gauges. Each replica that listens exports every site.

use std::{collections::BTreeMap, time::Instant};

use fogline_platform::{DynamicGaugeVec, Metrics};
use fogline_policy::TtlMap;
use fogline_protocol::{
    GroupKind,
    bus::SiteStatus,
    control::{Site, Tier},
};

#[derive(Debug)]
pub(crate) struct SiteMetrics {
    statuses: TtlMap<SiteStatus>,
    /// The site of each gateway replica, and its connections.
    gateways: TtlMap<([String; 2], u32)>,
    workers: DynamicGaugeVec<3, 7>,
    connections: DynamicGaugeVec<2, 1>,
}

/// Returns a site's `site` and `tier` labels. All peers share one `site` label, since anyone may start a peer.
fn labels(site: &Site) -> [String; 2] {
    [if site.tier() == Tier::Peer { "peers" } else { &site.name }.into(), site.tier().name().into()]
}

impl SiteMetrics {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let workers = [
            ("site_workers", "Workers that are not draining"),
            ("site_capacity_cores", "Cores that those workers admit groups into"),
            ("site_used_cores", "Cores that leases take or have reserved"),
            ("site_leases", "Leases held"),
            ("site_cpu_ratio", "The use of the CPU on the busiest machine that runs a worker"),
            ("site_memory_ratio", "The use of memory on the fullest machine that runs a worker"),
            ("site_late_ratio", "The share of leases' steps that a screen had to wait for"),
        ];
        Self {
            statuses: TtlMap::default(),
            gateways: TtlMap::default(),
            workers: DynamicGaugeVec::new(metrics, ["site", "tier", "kind"], workers),
            connections: DynamicGaugeVec::new(
                metrics,
                ["site", "tier"],
                [("site_connections", "Sessions connected to its gateways")],
            ),
        }
    }

    pub(crate) fn insert(&mut self, now: Instant, status: SiteStatus) {
        let Some(site) = &status.site else { return };
        if site.tier() != Tier::Peer {
            self.gateways.insert(now, status.replica.clone(), (labels(site), status.connections));
            for other in &status.other_gateways {
                self.gateways.insert(now, other.replica.clone(), (labels(site), other.connections));
            }
        }
        self.statuses.insert(now, site.name.clone(), status);
    }

    /// Brings the gauges up to date, and removes those of a site that has gone quiet.
    pub(crate) fn export(&mut self, now: Instant) {
        let mut totals = BTreeMap::<_, [f32; 7]>::new();
        let mut connections = BTreeMap::<_, [f32; 1]>::new();
        // The series for peers are always exported, so that each of these metrics exists from the start.
        let peers = Site { tier: Tier::Peer.into(), ..Site::default() };
        let peer_count = self.statuses.fresh(now).filter(|status| status.peer_status.is_some()).count();
        connections.insert(labels(&peers), [peer_count as f32]);
        let no_peers = SiteStatus { site: Some(peers), ..SiteStatus::default() };
        for SiteStatus { site, workers, .. } in self.statuses.fresh(now).chain([&no_peers]) {
            let Some(site) = site else { continue };
            // A site with no workers reads as zero, so that a missing series means that nothing is known.
            for kind in GroupKind::HOSTED {
                let [site, tier] = labels(site);
                let [count, capacity, used, leases, cpu, memory, late] =
                    totals.entry([site, tier, kind.into()]).or_default();
                for worker in workers.iter().filter(|worker| worker.kind == kind) {
                    let device = worker.device.unwrap_or_default();
                    let staying = f32::from(!worker.draining);
                    *count += staying;
                    *capacity += staying * worker.capacity_cores;
                    *used += worker.used_cores;
                    *leases += worker.leases as f32;
                    *late += (worker.late_ratio - *late) * worker.leases as f32 / leases.max(1.0);
                    *cpu = cpu.max(device.cpu_percent() / 100.0);
                    *memory = memory.max(device.memory_percent() / 100.0);
                }
            }
        }
        for (labels, count) in self.gateways.fresh(now) {
            connections.entry(labels.clone()).or_default()[0] += *count as f32;
        }
        self.workers.set(totals);
        self.connections.set(connections);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use fogline_protocol::bus::{GatewayStatus, WorkerStatus};

    use super::*;

    #[test]
    fn a_site_is_summed_over_its_workers_until_it_goes_quiet() {
        let metrics = Metrics::default();
        let now = Instant::now();
        let mut sites = SiteMetrics::new(&metrics);
        let worker =
            WorkerStatus { kind: "physics".into(), capacity_cores: 0.75, leases: 2, ..Default::default() };
        let site = Site { name: "east".into(), tier: Tier::Cloud.into(), ..Site::default() };
        let workers = vec![worker.clone(), WorkerStatus { draining: true, ..worker }];
        let other_gateways =
            vec![GatewayStatus { replica: "c".into(), connections: 4, ..Default::default() }];
        let status =
            SiteStatus { site: Some(site), workers, connections: 3, other_gateways, ..Default::default() };
        for replica in ["a", "b"] {
            sites.insert(now, SiteStatus { replica: replica.into(), ..status.clone() });
            let peer = Site { name: replica.into(), tier: Tier::Peer.into(), ..Site::default() };
            sites.insert(now, SiteStatus { site: Some(peer), ..status.clone() });
        }
        sites.export(now);
        assert!(metrics.text().contains("connections{site=\"east\",tier=\"cloud\"} 10\n"));
        assert!(metrics.text().contains("workers{kind=\"physics\",site=\"peers\",tier=\"peer\"} 2\n"));
        for (name, value) in [("capacity_cores", "0.75"), ("leases", "4"), ("workers", "1")] {
            let line =
                format!("fogline_site_{name}{{kind=\"physics\",site=\"east\",tier=\"cloud\"}} {value}\n");
            assert!(metrics.text().contains(&line), "{}", metrics.text());
        }
        assert!(metrics.text().contains("used_cores{kind=\"ai\",site=\"east\",tier=\"cloud\"} 0\n"));
        sites.export(now + Duration::from_secs(5));
        let is_at_rest =
            |line: &str| line.starts_with('#') || line.contains("site=\"peers\"") && line.ends_with(" 0");
        assert!(metrics.text().lines().all(is_at_rest), "{}", metrics.text());
    }
}
