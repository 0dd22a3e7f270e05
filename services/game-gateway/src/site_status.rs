//! What a gateway hears from its site's workers and other gateways, and what it tells those and the hub.

use std::time::Instant;

use fogline_protocol::{
    bus::{GatewayStatus, WorkerStatus},
    subjects,
};

use crate::Gateway;

impl Gateway {
    pub(crate) fn on_worker_status(&self, status: WorkerStatus) {
        let now = Instant::now();
        let mut workers = self.workers.lock();
        self.reporter.lock().on_worker_status(workers.get(now, &status.worker), &status);
        workers.insert(now, status.worker.clone(), status);
        drop(workers);
        self.publish_site_status_if_due();
    }

    fn own_status(&self) -> GatewayStatus {
        GatewayStatus {
            replica: self.replica.to_string(),
            connections: self.metrics.connections.iter().map(|gauge| gauge.get() as u32).sum(),
            ended_checksum: self.standing.read().ended.checksum(),
            usage: self.ledger.report(Instant::now()),
            presented: Vec::new(),
        }
    }

    pub(crate) fn publish_gateway_status(&self) {
        let own = self.own_status();
        let status = self.reporter.lock().gateway_status(Instant::now(), own);
        self.context.bus.publish(&subjects::gateway_status(&self.site), &status);
    }

    pub(crate) fn publish_site_status_if_due(&self) {
        let now = Instant::now();
        if !self.reporter.lock().is_due(now) {
            return;
        }
        let site = self.site(None);
        let own = self.own_status();
        let workers = self.workers.lock();
        let status = self.reporter.lock().site_status(now, site, own, workers.fresh(now));
        drop(workers);
        self.context.bus.publish(&subjects::site_status(&self.site), &status);
    }
}
