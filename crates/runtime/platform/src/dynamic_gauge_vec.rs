//! Gauges whose series come and go.

use std::collections::BTreeMap;

use prometheus::GaugeVec;

use crate::Metrics;

/// Gauges that share their labels, of which those that are not set again are removed.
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
            values
                .iter()
                .for_each(|(labels, figures)| gauge.with_label_values(labels).set(figures[index].into()));
            let gone = self.exported.iter().filter(|labels| !values.contains_key(*labels));
            gone.for_each(|labels| _ = gauge.remove_label_values(labels));
        }
        self.exported = values.into_keys().collect();
    }
}
