//! Gauges whose series come and go.

use std::collections::BTreeMap;

use prometheus::GaugeVec;

use crate::Metrics;

/// Gauges that share their labels. Each update removes the series that it leaves out.
#[derive(Debug)]
pub struct DynamicGaugeVec<const LABELS: usize, const GAUGES: usize> {
    gauges: [GaugeVec; GAUGES],
    exported: Vec<[String; LABELS]>,
}

impl<const LABELS: usize, const GAUGES: usize> DynamicGaugeVec<LABELS, GAUGES> {
    pub fn new(metrics: &Metrics, labels: [&str; LABELS], gauges: [(&str, &str); GAUGES]) -> Self {
        Self { gauges: gauges.map(|(name, help)| metrics.gauges(name, help, &labels)), exported: Vec::new() }
    }

    pub fn set(&mut self, values: BTreeMap<[String; LABELS], [f32; GAUGES]>) {
        for (index, gauge) in self.gauges.iter().enumerate() {
            for (labels, figures) in &values {
                gauge.with_label_values(labels).set(figures[index].into());
            }
            for labels in self.exported.iter().filter(|labels| !values.contains_key(*labels)) {
                _ = gauge.remove_label_values(labels);
            }
        }
        self.exported = values.into_keys().collect();
    }
}
