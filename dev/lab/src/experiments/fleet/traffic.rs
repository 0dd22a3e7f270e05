//! Counts what crosses the bus and goes to the store, second by second.

use std::{convert::Infallible, sync::Arc, time::Duration};

use fogline_platform::{Bus, BusError};
use fogline_protocol::subjects;
use parking_lot::Mutex;
use tokio::time::Instant;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Volume {
    pub(super) messages: f64,
    pub(super) bytes: f64,
}

impl Volume {
    pub(super) fn add(&mut self, bytes: usize) {
        self.messages += 1.0;
        self.bytes += bytes as f64;
    }
}

/// What was published in one second, with each message counted once.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Second {
    /// Requests to the engines, and their answers.
    pub(super) requests: Volume,
    pub(super) statuses: Volume,
    pub(super) reservations: Volume,
    pub(super) asked: Volume,
    pub(super) reviewed: Volume,
    pub(super) directives: Volume,
    /// The decisions that the engines store.
    pub(super) decisions: f64,
    /// The batches that one ingest replica gets, and the reports and moments that it stores.
    pub(super) batches: Volume,
    pub(super) reports: f64,
    pub(super) moments: f64,
}

/// Clones share their counts.
#[derive(Debug, Clone)]
pub(super) struct Traffic {
    started: Instant,
    seconds: Arc<Mutex<Vec<Second>>>,
}

impl Traffic {
    pub(super) fn start() -> Self {
        Self { started: Instant::now(), seconds: Arc::default() }
    }

    pub(super) fn count(&self, add: impl FnOnce(&mut Second)) {
        let mut seconds = self.seconds.lock();
        let now = self.started.elapsed().as_secs() as usize;
        seconds.resize(now + 1, Second::default());
        add(&mut seconds[now]);
    }

    pub(super) fn seconds(&self, length: Duration) -> Vec<Second> {
        self.seconds.lock().iter().take(length.as_secs() as usize).copied().collect()
    }

    /// Counts what the engines publish.
    pub(super) async fn tap(&self, bus: &Bus) -> Result<Infallible, BusError> {
        let mut reservations = bus.subscribe(subjects::RESERVATIONS, 4_096).await?;
        let mut asked = bus.subscribe(subjects::DEMAND_ASKED, 4_096).await?;
        let mut reviewed = bus.subscribe(subjects::DEMAND_REVIEWED, 4_096).await?;
        let mut directives = bus.subscribe(&subjects::directives("*"), 16_384).await?;
        loop {
            tokio::select! {
                (bytes, _) = reservations.next_bytes() => self.count(|second| second.reservations.add(bytes.len())),
                (bytes, _) = asked.next_bytes() => self.count(|second| second.asked.add(bytes.len())),
                (bytes, _) = reviewed.next_bytes() => self.count(|second| second.reviewed.add(bytes.len())),
                (bytes, _) = directives.next_bytes() => self.count(|second| second.directives.add(bytes.len())),
            }
        }
    }
}
