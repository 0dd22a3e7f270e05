//! A process's Prometheus registry. Every name but the standard ones of the process gets the prefix `fogline_`.

use prometheus::{
    Gauge, GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge,
    IntGaugeVec, Opts, PullingGauge, Registry, TextEncoder,
    core::{Atomic, Collector, GenericCounterVec},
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

    /// Exports a gauge which shows that this process runs a service. Alerts look for that gauge.
    pub fn export_build_info(&self, service: &str) {
        let labels = opts("build_info", "1 for each service that the process runs")
            .const_label("component", service)
            .const_label("version", env!("CARGO_PKG_VERSION"));
        self.add(IntGauge::with_opts(labels)).set(1);
    }

    /// Exports the standard `process_` series, where the system has them.
    pub(crate) fn export_process(&self) {
        #[cfg(target_os = "linux")]
        {
            let collector = prometheus::process_collector::ProcessCollector::for_self();
            self.0.register(Box::new(collector)).expect("it is registered once");
        }
    }

    pub(crate) fn register_counter(&self, counter: &IntCounter) {
        self.add(Ok(counter.clone()));
    }

    /// A gauge that is read when it is scraped.
    pub fn pulling_gauge(&self, name: &str, help: &str, read: impl Fn() -> f64 + Send + Sync + 'static) {
        self.add(PullingGauge::new(format!("fogline_{name}"), help, Box::new(read)));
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

    /// Counters whose labels' values are not known in advance.
    pub fn counter_family<P: Atomic + 'static>(
        &self,
        name: &str,
        help: &str,
        labels: &[&str],
    ) -> GenericCounterVec<P> {
        self.add(GenericCounterVec::new(opts(name, help), labels))
    }

    pub fn int_gauge(&self, name: &str, help: &str) -> IntGauge {
        self.add(IntGauge::with_opts(opts(name, help)))
    }

    pub fn int_gauges<const N: usize>(
        &self,
        name: &str,
        help: &str,
        label: &str,
        values: [&str; N],
    ) -> [IntGauge; N] {
        let family = self.add(IntGaugeVec::new(opts(name, help), &[label]));
        values.map(|value| family.with_label_values(&[value]))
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

    pub fn histograms<const N: usize>(
        &self,
        name: &str,
        help: &str,
        buckets: &[f64],
        (label, values): (&str, [&str; N]),
    ) -> [Histogram; N] {
        let family = self.histogram_family(name, help, buckets, &[label]);
        values.map(|value| family.with_label_values(&[value]))
    }

    pub fn histogram_family(&self, name: &str, help: &str, buckets: &[f64], labels: &[&str]) -> HistogramVec {
        self.add(HistogramVec::new(HistogramOpts::from(opts(name, help)).buckets(buckets.into()), labels))
    }

    /// Renders every metric in Prometheus's text format.
    pub fn text(&self) -> String {
        TextEncoder.encode_to_string(&self.0.gather()).expect("gathering leaves no family empty or unnamed")
    }
}
