//! The recent heartbeats in which workers report on their partitions.
//!
//! A world that is opened on demand has received no heartbeat yet. It is given these, so that its first status is true.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use fogline_protocol::{Name, world::Heartbeat};
use fogline_world::Controller;
use parking_lot::Mutex;

/// An older heartbeat does not show that a partition is alive.
const KEPT_FOR: Duration = Duration::from_millis(600);

#[derive(Debug, Default)]
pub(crate) struct RecentHeartbeats(Mutex<VecDeque<(Instant, Heartbeat)>>);

impl RecentHeartbeats {
    pub(crate) fn record(&self, now: Instant, heartbeat: Heartbeat) {
        let mut recent = self.0.lock();
        while recent.pop_front_if(|(heard, _)| now >= *heard + KEPT_FOR).is_some() {}
        recent.push_back((now, heartbeat));
    }

    pub(crate) fn replay(&self, world: &Name, controller: &mut Controller) {
        for (heard, heartbeat) in self.0.lock().iter() {
            for status in heartbeat.partitions.iter().filter(|status| status.world == world.as_str()) {
                controller.on_heartbeat(*heard, status, heartbeat.is_draining);
            }
        }
    }
}
