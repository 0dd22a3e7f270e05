//! One direction of a bad network, in virtual time.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use bytes::Bytes;

/// The longest that a packet waits at the bottleneck before it is dropped.
const MAX_QUEUE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Conditions {
    /// One way.
    pub delay: Duration,
    /// Each packet takes up to this much longer, which reorders them.
    pub jitter: Duration,
    /// The chance that a packet is lost.
    pub loss: f64,
    /// The chance that a packet arrives twice.
    pub duplication: f64,
    pub bits_per_second: Option<f64>,
}

#[derive(Debug)]
pub struct Emulator {
    pub conditions: Conditions,
    rng: fastrand::Rng,
    /// By arrival time, then by order of sending.
    in_flight: BTreeMap<(Instant, u64), Bytes>,
    count: u64,
    busy_until: Option<Instant>,
}

impl Emulator {
    pub fn new(conditions: Conditions, seed: u64) -> Self {
        let rng = fastrand::Rng::with_seed(seed);
        Self { conditions, rng, in_flight: BTreeMap::new(), count: 0, busy_until: None }
    }

    pub fn send(&mut self, now: Instant, packet: Bytes) {
        let Conditions { delay, jitter, loss, duplication, bits_per_second } = self.conditions;
        let mut leaves = now;
        if let Some(rate) = bits_per_second {
            let starts = self.busy_until.map_or(now, |busy| busy.max(now));
            if starts > now + MAX_QUEUE {
                return;
            }
            leaves = starts + Duration::from_secs_f64(packet.len() as f64 * 8.0 / rate);
            self.busy_until = Some(leaves);
        }
        if self.rng.f64() < loss {
            return;
        }
        for _ in 0..1 + usize::from(self.rng.f64() < duplication) {
            self.count += 1;
            let arrives = leaves + delay + jitter.mul_f64(self.rng.f64());
            self.in_flight.insert((arrives, self.count), packet.clone());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.in_flight.is_empty()
    }

    /// The next packet that has arrived by `now`, and when it did.
    pub fn receive(&mut self, now: Instant) -> Option<(Instant, Bytes)> {
        let entry = self.in_flight.first_entry().filter(|entry| entry.key().0 <= now)?;
        Some((entry.key().0, entry.remove()))
    }
}
