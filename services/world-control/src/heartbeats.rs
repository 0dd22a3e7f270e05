//! The recent heartbeats in which workers report on their partitions.
//!
//! A world that is opened on demand has received no heartbeat yet. It is given these, so that its first status is true.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use fogline_protocol::{Name, world::Heartbeat};
use fogline_world::{Controller, log};
use parking_lot::Mutex;

/// An older heartbeat does not show that a partition is alive.
const KEPT_FOR: Duration = Duration::from_millis(600);
/// A world is stopped for this long after a heartbeat has said so.
const STOPPED_FOR: Duration = Duration::from_millis(300);

#[derive(Debug, Default)]
pub(crate) struct RecentHeartbeats(Mutex<VecDeque<(Instant, Heartbeat)>>);

impl RecentHeartbeats {
    pub(crate) fn record(&self, now: Instant, heartbeat: Heartbeat) {
        let mut recent = self.0.lock();
        while recent.pop_front_if(|(heard, _)| now >= *heard + KEPT_FOR).is_some() {}
        recent.push_back((now, heartbeat));
    }

    /// Why a replica or a worker has lately said that a world is stopped.
    pub(crate) fn stop_reason(&self, world: &Name) -> Option<String> {
        let recent = self.0.lock();
        let fresh = recent.iter().rev().take_while(|(heard, _)| heard.elapsed() < STOPPED_FOR);
        let mut stopped = fresh.flat_map(|(_, heartbeat)| &heartbeat.stopped);
        stopped.find(|stopped| stopped.world == world.as_str()).map(|stopped| stopped.reason.clone())
    }

    /// Whether a replica or a worker of an older release is reading the site's logs.
    pub(crate) fn has_older_reader(&self) -> bool {
        self.0.lock().iter().any(|(_, heartbeat)| heartbeat.log_revision < log::REVISION)
    }

    pub(crate) fn replay(&self, world: &Name, controller: &mut Controller) {
        for (heard, heartbeat) in self.0.lock().iter() {
            for status in heartbeat.partitions.iter().filter(|status| status.world == world.as_str()) {
                controller.on_heartbeat(*heard, status, heartbeat.is_draining);
            }
        }
    }
}
