//! Emulates one direction of a bad network. It has no clock of its own.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use bytes::Bytes;

use crate::trace::{Queue, Trace};

/// The longest that a packet waits at the bottleneck before it is dropped.
const MAX_QUEUE: Duration = Duration::from_secs(1);
/// A packet that is reordered is held back for up to this long.
const MAX_HOLD: Duration = Duration::from_millis(50);

/// The delay, loss and other faults of an emulated link.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Conditions {
    /// The one-way delay.
    pub delay: Duration,
    /// Each packet takes up to this much longer, which reorders them unless `keeps_order`.
    pub jitter: Duration,
    pub keeps_order: bool,
    /// The share of packets that are lost.
    pub loss: f64,
    /// How many packets are lost in a row on average, or `None` if losses are independent.
    pub burst: Option<f64>,
    /// The chance that a packet is held back.
    pub reordering: f64,
    /// The chance that a packet arrives twice.
    pub duplication: f64,
    pub bits_per_second: Option<f64>,
}

/// An emulated one-way link. `T` is a packet, or anything that stands for one.
#[derive(Debug)]
pub struct Emulator<T = Bytes> {
    pub conditions: Conditions,
    /// A trace to replay, with an instant and the position in the trace at that instant.
    pub trace: Option<(Trace, Instant, Duration)>,
    queue: Queue,
    rng: fastrand::Rng,
    /// The packets on their way, by arrival time and then by order of sending.
    in_flight: BTreeMap<(Instant, u64), T>,
    count: u64,
    busy_until: Option<Instant>,
    last_arrival: Option<Instant>,
    is_losing: bool,
}

impl Emulator {
    pub fn send(&mut self, now: Instant, packet: Bytes) {
        self.send_sized(now, packet.len(), packet);
    }
}

impl<T: Clone> Emulator<T> {
    pub fn new(conditions: Conditions, seed: u64) -> Self {
        Self {
            conditions,
            trace: None,
            queue: Queue::default(),
            rng: fastrand::Rng::with_seed(seed),
            in_flight: BTreeMap::new(),
            count: 0,
            busy_until: None,
            last_arrival: None,
            is_losing: false,
        }
    }

    /// Whether the next packet is lost, by Gilbert's model: a chain of two states, in one of which everything is lost.
    fn loses(&mut self) -> bool {
        let Conditions { loss, burst, .. } = self.conditions;
        let chance = match burst.map(|burst| burst.max(loss / (1.0 - loss))) {
            Some(burst) if loss < 1.0 && self.is_losing => 1.0 - 1.0 / burst,
            Some(burst) if loss < 1.0 => loss / (1.0 - loss) / burst,
            _ => loss,
        };
        self.is_losing = self.rng.f64() < chance;
        self.is_losing
    }

    /// Takes a packet that has this many bytes on the wire.
    pub fn send_sized(&mut self, now: Instant, bytes: usize, packet: T) {
        let Conditions { delay, jitter, keeps_order, reordering, duplication, bits_per_second, .. } =
            self.conditions;
        let mut leaves = now;
        if let Some(rate) = bits_per_second {
            let starts = self.busy_until.map_or(now, |busy| busy.max(now));
            if starts > now + MAX_QUEUE {
                return;
            }
            leaves = starts + Duration::from_secs_f64(bytes as f64 * 8.0 / rate);
            self.busy_until = Some(leaves);
        }
        if let Some((trace, origin, start)) = &self.trace {
            let (delay, loss) = trace.delay_and_loss(
                &mut self.queue,
                *start + leaves.saturating_duration_since(*origin),
                bytes,
            );
            if self.rng.f64() < loss {
                return;
            }
            leaves += delay;
        }
        if self.loses() {
            return;
        }
        for _ in 0..1 + usize::from(self.rng.f64() < duplication) {
            let mut arrives = leaves + delay + jitter.mul_f64(self.rng.f64());
            if keeps_order {
                arrives =
                    *self.last_arrival.insert(self.last_arrival.map_or(arrives, |last| last.max(arrives)));
            }
            if reordering > 0.0 && self.rng.f64() < reordering {
                arrives += MAX_HOLD.mul_f64(self.rng.f64());
            }
            self.count += 1;
            self.in_flight.insert((arrives, self.count), packet.clone());
        }
    }

    /// When the next packet arrives, if any is on its way.
    pub fn next_arrival(&self) -> Option<Instant> {
        self.in_flight.first_key_value().map(|((at, _), _)| *at)
    }

    /// The next packet that has arrived by `now`, and when it did.
    pub fn receive(&mut self, now: Instant) -> Option<(Instant, T)> {
        let entry = self.in_flight.first_entry().filter(|entry| entry.key().0 <= now)?;
        Some((entry.key().0, entry.remove()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers of the packets that arrive, of 100,000 that are sent a millisecond apart.
    fn arrivals(conditions: Conditions) -> Vec<u64> {
        let mut emulator = Emulator::new(conditions, 1);
        let start = Instant::now();
        for number in 0..100_000 {
            emulator.send_sized(start + Duration::from_millis(number), 100, number);
        }
        std::iter::from_fn(|| emulator.receive(start + Duration::from_secs(999)))
            .map(|(_, number)| number)
            .collect()
    }

    #[test]
    fn bursts_have_the_length_asked_for_and_leave_the_loss_as_it_was() {
        for (burst, length) in [(None, 1.0 / 0.9), (Some(1.0), 1.0), (Some(6.0), 6.0)] {
            let arrived = arrivals(Conditions { loss: 0.1, burst, ..Conditions::default() });
            let lost = 100_000 - arrived.len();
            let runs = arrived.windows(2).filter(|pair| pair[1] > pair[0] + 1).count();
            assert!(
                (9_300..10_700).contains(&lost) && (lost as f64 / runs as f64 / length - 1.0).abs() < 0.05,
                "{lost} in {runs}"
            );
        }
    }

    #[test]
    fn jitter_can_keep_order_and_reordering_takes_its_share() {
        let jittery =
            Conditions { jitter: Duration::from_millis(30), keeps_order: true, ..Conditions::default() };
        assert!(arrivals(jittery).is_sorted());
        let arrived = arrivals(Conditions { reordering: 0.01, ..Conditions::default() });
        assert!((900..1_100).contains(&arrived.windows(2).filter(|pair| pair[1] < pair[0]).count()));
    }
}
