//! The gauges that the hub's leader exports about its resources.

use std::collections::BTreeMap;

use fogline_platform::{DynamicGaugeVec, Metrics};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;

use crate::{
    reflector::Object,
    resources::{EdgeSite, WorkerPool, WorkerPoolStatus},
};

/// The figures of one step.
#[derive(Debug, Default)]
pub(super) struct Figures {
    workers: BTreeMap<[String; 2], [f32; 3]>,
    prices: BTreeMap<[String; 1], [f32; 1]>,
    conditions: BTreeMap<[String; 4], [f32; 1]>,
}

impl Figures {
    pub(super) fn add_price(&mut self, site: &EdgeSite) {
        self.prices.insert([site.name_any()], [site.spec.cost_per_core_hour as f32]);
    }

    /// Add every site's price first.
    pub(super) fn add_pool(&mut self, pool: &WorkerPool, status: &WorkerPoolStatus) {
        for site in &status.sites {
            let [price] = self.prices.get(std::array::from_ref(&site.name)).copied().unwrap_or_default();
            let ready = site.ready_replicas as f32;
            let figures = [site.desired_replicas as f32, ready, ready * pool.spec.cpu_budget as f32 * price];
            self.workers.insert([pool.name_any(), site.name.clone()], figures);
        }
        self.add_conditions(pool, &status.conditions);
    }

    pub(super) fn add_conditions<K: Object>(&mut self, object: &K, conditions: &[Condition]) {
        for condition in conditions {
            let labels =
                [K::kind(&()).into(), object.name_any(), condition.type_.clone(), condition.reason.clone()];
            self.conditions.insert(labels, [(condition.status == "True").into()]);
        }
    }
}

#[derive(Debug)]
pub(super) struct HubMetrics {
    workers: DynamicGaugeVec<2, 3>,
    prices: DynamicGaugeVec<1, 1>,
    conditions: DynamicGaugeVec<4, 1>,
}

impl HubMetrics {
    pub(super) fn new(metrics: &Metrics) -> Self {
        let workers = [
            ("operator_desired_workers", "Workers that the plan calls for"),
            ("operator_ready_workers", "Workers that are ready and take groups"),
            ("operator_worker_hourly_cost", "What those workers cost in an hour, busy or not"),
        ];
        let price = ("operator_core_hour_cost", "A site's costPerCoreHour");
        let condition =
            ("operator_condition", "1 for a resource's condition that is true, and 0 for one that is false");
        Self {
            workers: DynamicGaugeVec::new(metrics, ["pool", "site"], workers),
            prices: DynamicGaugeVec::new(metrics, ["site"], [price]),
            conditions: DynamicGaugeVec::new(
                metrics,
                ["resource", "name", "condition", "reason"],
                [condition],
            ),
        }
    }

    pub(super) fn set(&mut self, figures: Figures) {
        self.workers.set(figures.workers);
        self.prices.set(figures.prices);
        self.conditions.set(figures.conditions);
    }
}
