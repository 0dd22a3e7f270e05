//! The latest status of each party that is still reporting.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// Workers and sites report every second, and are dropped after this long without a status.
pub(crate) const STATUS_TTL: Duration = Duration::from_secs(3);

/// Statuses by name, each of which expires unless it is renewed.
#[derive(Debug)]
pub struct TtlMap<T> {
    statuses: BTreeMap<String, (Instant, T)>,
    swept: Option<Instant>,
}

impl<T> Default for TtlMap<T> {
    fn default() -> Self {
        Self { statuses: BTreeMap::new(), swept: None }
    }
}

impl<T> TtlMap<T> {
    pub fn insert(&mut self, now: Instant, name: String, status: T) {
        if self.swept.is_none_or(|swept| now >= swept + STATUS_TTL) {
            self.statuses.retain(|_, (last_heard, _)| now < *last_heard + STATUS_TTL);
            self.swept = Some(now);
        }
        self.statuses.insert(name, (now, status));
    }

    pub fn get(&self, now: Instant, name: &str) -> Option<&T> {
        let (last_heard, status) = self.statuses.get(name)?;
        (now < *last_heard + STATUS_TTL).then_some(status)
    }

    pub fn remove(&mut self, name: &str) {
        self.statuses.remove(name);
    }

    pub fn fresh(&self, now: Instant) -> impl Iterator<Item = &T> {
        self.statuses
            .values()
            .filter(move |(last_heard, _)| now < *last_heard + STATUS_TTL)
            .map(|(_, status)| status)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_status_counts_until_it_is_stale() {
        let start = Instant::now();
        let mut map = TtlMap::default();
        let at = |seconds| start + Duration::from_secs(seconds);
        map.insert(at(0), "a".into(), 1);
        map.insert(at(0), "b".into(), 2);
        map.insert(at(2), "a".into(), 3);
        assert!(map.fresh(at(2)).eq(&[3, 2]));
        assert!(map.fresh(at(4)).eq(&[3]));
    }
}
