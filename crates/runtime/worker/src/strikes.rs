//! Counts how often each session's group has failed at this worker. Gateways add the counts up over a site's workers,
//! and quarantine a group that keeps failing.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_protocol::bus::worker_status;
use parking_lot::Mutex;

/// A group's failures are forgotten this long after its last.
const MEMORY: Duration = Duration::from_secs(600);
/// The most groups that are remembered, which bounds the size of a status. The oldest is forgotten first.
const MAX_GROUPS: usize = 256;

/// The count and the time of the last failure, by `group_key`. Clones share them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Strikes(Arc<Mutex<HashMap<u64, (u32, Instant)>>>);

impl Strikes {
    pub(crate) fn add(&self, now: Instant, group: u64) {
        let mut strikes = self.0.lock();
        let count = strikes.get(&group).map_or(0, |(count, _)| *count);
        strikes.insert(group, (count + 1, now));
        if strikes.len() > MAX_GROUPS
            && let Some((&oldest, _)) = strikes.iter().min_by_key(|(_, (_, last))| *last)
        {
            strikes.remove(&oldest);
        }
    }

    pub(crate) fn report(&self, now: Instant) -> Vec<worker_status::Strikes> {
        let mut strikes = self.0.lock();
        strikes.retain(|_, (_, last)| now < *last + MEMORY);
        let report = |(&group, &(count, last)): (&u64, &(u32, Instant))| worker_status::Strikes {
            group,
            count,
            age_ms: now.saturating_duration_since(last).as_millis() as u32,
        };
        strikes.iter().map(report).collect()
    }
}
