//! A process's Prometheus registry. Every name gets the prefix `fogline_`.

use prometheus::{
    Gauge, GaugeVec, Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, Opts, Registry,
    TextEncoder, core::Collector,
};

#[derive(Debug, Clone, Default)]
pub struct Metrics(Registry);

fn opts(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("fogline")
}

impl Metrics {
    fn add<C: Collector + Clone + 'static>(&self, made: prometheus::Result<C>) -> C {
        let added = made.and_then(|metric| self.0.register(Box::new(metric.clone())).map(|()| metric));
        added.expect("metric names are constants, well formed and each used once")
    }

    pub fn counter(&self, name: &str, help: &str) -> IntCounter {
        self.add(IntCounter::with_opts(opts(name, help)))
    }

    /// One counter for each value of a label, so that the label is bounded and each starts at zero.
    pub fn counters<const N: usize>(
        &self,
        name: &str,
        help: &str,
        label: &str,
        values: [&str; N],
    ) -> [IntCounter; N] {
        let family = self.add(IntCounterVec::new(opts(name, help), &[label]));
        values.map(|value| family.with_label_values(&[value]))
    }

    pub fn count(&self, name: &str, help: &str) -> IntGauge {
        self.add(IntGauge::with_opts(opts(name, help)))
    }

    pub fn gauge(&self, name: &str, help: &str) -> Gauge {
        self.add(Gauge::with_opts(opts(name, help)))
    }

    pub fn gauges(&self, name: &str, help: &str, labels: &[&str]) -> GaugeVec {
        self.add(GaugeVec::new(opts(name, help), labels))
    }

    pub fn histogram(&self, name: &str, help: &str, buckets: &[f64]) -> Histogram {
        self.add(Histogram::with_opts(HistogramOpts::from(opts(name, help)).buckets(buckets.into())))
    }

    /// Prometheus's text format.
    pub fn text(&self) -> String {
        TextEncoder.encode_to_string(&self.0.gather()).expect("gathering leaves no family empty or unnamed")
    }
}
