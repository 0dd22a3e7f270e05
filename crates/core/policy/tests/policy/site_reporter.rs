//! What the hub hears of a site with many gateways and workers.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use fogline_policy::SiteReporter;
use fogline_protocol::{
    bus::{GatewayStatus, ReservationKey, SiteStatus, Usage, WorkerStatus},
    control::Site,
};

const STEP_MS: u64 = 100;

struct Gateways {
    all: Vec<(GatewayStatus, SiteReporter)>,
    workers: Vec<WorkerStatus>,
    start: Instant,
    ms: u64,
}

fn usage(tally: usize) -> Vec<Usage> {
    vec![Usage { tally: tally as u64, ..Usage::default() }]
}

impl Gateways {
    fn new(gateways: usize, workers: usize) -> Self {
        let start = Instant::now();
        let gateway = |index| {
            let replica = format!("gateway-{index:02}");
            let reporter = SiteReporter::new(start, replica.clone());
            (GatewayStatus { replica, connections: 1, usage: usage(index), ..Default::default() }, reporter)
        };
        let worker = |index| WorkerStatus { usage: usage(index), ..WorkerStatus::default() };
        Self {
            all: (0..gateways).map(gateway).collect(),
            workers: (0..workers).map(worker).collect(),
            start,
            ms: 0,
        }
    }

    /// Returns the statuses that the hub gets, each with its time.
    fn run(&mut self, ms: u64, has_news: bool) -> Vec<(u64, SiteStatus)> {
        let mut sent = Vec::new();
        for _ in 0..ms / STEP_MS {
            let now = self.start + Duration::from_millis(self.ms);
            for index in (0..self.all.len()).filter(|_| self.ms.is_multiple_of(1_000)) {
                let (own, reporter) = &mut self.all[index];
                let status = reporter.gateway_status(now, own.clone());
                for (_, other) in &mut self.all {
                    other.on_gateway_status(now, status.clone());
                }
            }
            for (own, reporter) in &mut self.all {
                if has_news {
                    reporter.on_worker_status(None, &WorkerStatus::default());
                }
                if reporter.is_due(now) {
                    sent.push((
                        self.ms,
                        reporter.site_status(now, Site::default(), own.clone(), self.workers.iter()),
                    ));
                }
            }
            self.ms += STEP_MS;
        }
        sent
    }
}

#[test]
fn two_gateways_speak_for_all() {
    for count in [1, 2, 3, 40] {
        let mut gateways = Gateways::new(count, 1);
        let grant = ReservationKey { session: "last".into(), ..ReservationKey::default() };
        gateways.run(1_000, false);
        gateways.all[count - 1].1.on_presented(grant.clone());
        let sent: Vec<_> = gateways.run(900, false).into_iter().map(|(_, status)| status).collect();
        assert_eq!(sent.len(), count.min(2));
        let replicas = sent.iter().flat_map(|status| {
            status.other_gateways.iter().map(|other| &other.replica).chain([&status.replica])
        });
        let tallies = sent.iter().flat_map(|status| &status.usage).map(|usage| usage.tally);
        assert_eq!(
            [replicas.collect::<BTreeSet<_>>().len(), tallies.collect::<BTreeSet<_>>().len()],
            [count; 2]
        );
        assert!(sent.iter().any(|status| status.presented == [grant.clone()]), "with {count}");
    }
}

#[test]
fn the_hub_hears_of_the_site_in_time_when_both_reporters_die() {
    for death_ms in (2_000..3_000).step_by(STEP_MS as usize) {
        let mut gateways = Gateways::new(5, 1);
        let (last_ms, _) = gateways.run(death_ms, false).pop().unwrap();
        gateways.all.drain(..2);
        let (next_ms, status) = gateways.run(3_000, false).remove(0);
        assert!(next_ms - last_ms <= 2_400 && next_ms - death_ms <= 2_000, "{last_ms}, then {next_ms}");
        assert_eq!(status.replica, "gateway-02");
    }
}

#[test]
fn a_new_gateway_listens_before_it_reports() {
    assert_eq!(Gateways::new(1, 1).run(1_000, true)[0].0, 300);
}

#[test]
fn only_a_small_site_reports_news_at_once() {
    let statuses = |workers| {
        let mut gateways = Gateways::new(1, workers);
        gateways.run(1_000, true);
        gateways.run(9_000, true).len()
    };
    assert_eq!([statuses(16), statuses(1_000)], [90, 10]);
}

#[test]
fn each_workers_usage_comes_in_its_turn_and_a_draining_ones_always() {
    let mut gateways = Gateways::new(1, 1_000);
    gateways.workers[0].draining = true;
    let mut tallies = BTreeSet::new();
    for (_, status) in gateways.run(9_000, false) {
        let reported: Vec<_> = status.workers.iter().flat_map(|worker| &worker.usage).collect();
        assert!(reported.len() <= 101 && reported[0].tally == 0);
        tallies.extend(reported.iter().map(|usage| usage.tally));
    }
    assert_eq!(tallies.len(), 1_000);
}
