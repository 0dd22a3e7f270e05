//! A worker's metrics.

use fogline_platform::Context;
use prometheus::{Gauge, Histogram, IntCounter, IntGauge};

#[derive(Debug, Clone)]
pub(crate) struct WorkerMetrics {
    pub(crate) leases: IntGauge,
    pub(crate) used_cores: Gauge,
    pub(crate) admitted: IntCounter,
    pub(crate) refused: IntCounter,
    pub(crate) failures: IntCounter,
    pub(crate) evictions: IntCounter,
    pub(crate) held_bytes: IntGauge,
    pub(crate) expiries: IntCounter,
    pub(crate) step_seconds: Histogram,
    pub(crate) step_delay_seconds: Histogram,
}

impl WorkerMetrics {
    pub(crate) fn new(
        Context { metrics, .. }: &Context,
        kind: &str,
        capacity_cores: f32,
        memory_bytes: usize,
    ) -> Self {
        let name = |suffix: &str| format!("{kind}_worker_{suffix}");
        metrics
            .gauge(&name("capacity_cores"), "Cores that groups are admitted into")
            .set(capacity_cores.into());
        metrics
            .int_gauge(&name("memory_budget_bytes"), "Memory that games may hold")
            .set(memory_bytes as i64);
        let [admitted, refused] = metrics.counters(
            &name("admissions_total"),
            "Requests for a lease",
            "outcome",
            ["admitted", "refused"],
        );
        let buckets = [0.0005, 0.001, 0.002, 0.004, 0.008, 0.016, 0.033, 0.066, 0.25];
        Self {
            leases: metrics.int_gauge(&name("leases"), "Leases held"),
            used_cores: metrics.gauge(&name("used_cores"), "Cores that the leases take or have reserved"),
            admitted,
            refused,
            failures: metrics
                .counter(&name("failed_leases_total"), "Leases ended by bad input, a limit or a crash"),
            evictions: metrics
                .counter(&name("evicted_leases_total"), "Leases ended for a quota or the worker's budget"),
            held_bytes: metrics
                .int_gauge(&name("held_bytes"), "Memory that games hold, with the cache of assets"),
            expiries: metrics.counter(&name("expired_leases_total"), "Leases whose game fell silent"),
            step_seconds: metrics.histogram(&name("step_seconds"), "CPU time of a step, smoothed", &buckets),
            step_delay_seconds: metrics.histogram(
                &name("step_delay_seconds"),
                "How long a step that was due waited for a thread",
                &buckets,
            ),
        }
    }
}
