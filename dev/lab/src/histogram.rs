//! A histogram among a service's metrics.

use fogline_testkit::stack::Stack;

/// The upper bound of each bucket, with the count of the values up to it.
#[derive(Debug)]
pub(crate) struct Histogram(Vec<(f64, f64)>);

/// It is empty if the service has no such histogram.
pub(crate) fn read(stack: &Stack, service: &str, name: &str) -> Histogram {
    let bucket = |line: &str| {
        let (_, rest) = line.strip_prefix(name)?.split_once("le=\"")?;
        Some((rest.split('"').next()?.parse().ok()?, rest.rsplit(' ').next()?.parse().ok()?))
    };
    Histogram(stack.get(service, "/metrics").unwrap_or_default().lines().filter_map(bucket).collect())
}

impl Histogram {
    pub(crate) fn since(&self, earlier: &Self) -> Self {
        Self(self.0.iter().zip(&earlier.0).map(|((bound, now), (_, then))| (*bound, now - then)).collect())
    }

    /// The least bound that this share of the values are at or under.
    pub(crate) fn bound(&self, share: f64) -> Option<f64> {
        let (_, all) = self.0.last().filter(|(_, all)| *all > 0.0)?;
        self.0.iter().find(|(_, count)| *count >= share * all).map(|(bound, _)| *bound)
    }
}
