//! Records which packets have arrived, and encodes that as acknowledgements for their sender.

use std::{
    collections::VecDeque,
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use fogline_protocol::lease::Ack;

/// Keeps an ack small. A packet that falls off the end counts as lost and is sent again.
const MAX_RUNS: usize = 24;
/// A run that has not grown for this long has been acknowledged many times, so it is forgotten.
const RUN_LIFETIME: Duration = Duration::from_secs(2);

/// A range of consecutive packet numbers that have all arrived.
#[derive(Debug)]
struct Run {
    first: u64,
    last: u64,
    grown: Instant,
}

#[derive(Debug, Default)]
pub(crate) struct ReceivedPackets {
    /// The runs in ascending order, with a gap between each two.
    runs: VecDeque<Run>,
    /// Numbers up to this are forgotten, so they are treated as duplicates.
    floor: u64,
    largest_at: Option<Instant>,
}

impl ReceivedPackets {
    pub(crate) fn is_new(&self, number: u64) -> bool {
        number > self.floor && !self.runs.iter().any(|run| (run.first..=run.last).contains(&number))
    }

    pub(crate) fn has_all(&self, numbers: &RangeInclusive<u64>) -> bool {
        self.runs.iter().any(|run| run.first <= *numbers.start() && *numbers.end() <= run.last)
    }

    pub(crate) fn largest(&self) -> u64 {
        self.runs.back().map_or(0, |run| run.last)
    }

    /// Records a number for which [`Self::is_new`] holds.
    pub(crate) fn insert(&mut self, number: u64, now: Instant) {
        if number > self.largest() {
            self.largest_at = Some(now);
        }
        let at = self.runs.partition_point(|run| run.last < number);
        let mut run = Run { first: number, last: number, grown: now };
        if self.runs.get(at).is_some_and(|above| above.first - 1 == number) {
            run.last = self.runs.remove(at).map_or(number, |above| above.last);
        }
        match at.checked_sub(1).map(|below| &mut self.runs[below]) {
            Some(below) if below.last + 1 == number => {
                below.last = run.last;
                below.grown = now;
            }
            _ => self.runs.insert(at, run),
        }
        while self.runs.len() > MAX_RUNS
            || self.runs.len() > 1 && now.saturating_duration_since(self.runs[0].grown) > RUN_LIFETIME
        {
            self.floor = self.runs.pop_front().map_or(self.floor, |run| run.last);
        }
    }

    pub(crate) fn ack(&self, now: Instant) -> Option<Ack> {
        let delay = now.saturating_duration_since(self.largest_at?);
        let mut runs = Vec::with_capacity(2 * self.runs.len());
        let mut above: Option<u64> = None;
        for run in self.runs.iter().rev() {
            runs.extend(above.map(|first| first - run.last - 1));
            runs.push(run.last - run.first + 1);
            above = Some(run.first);
        }
        let delay_us = delay.as_micros().try_into().unwrap_or(u32::MAX);
        Some(Ack { largest: self.largest(), delay_us, runs })
    }
}

/// The numbers that `ack` says have arrived, highest first.
pub(crate) fn acknowledged(ack: &Ack) -> impl Iterator<Item = RangeInclusive<u64>> {
    ack.runs.chunks(2).take(MAX_RUNS).scan(ack.largest, |top, pair| {
        let last = *top;
        let first = last.checked_sub(pair[0].checked_sub(1)?)?;
        *top = first.saturating_sub(1).saturating_sub(pair.get(1).copied().unwrap_or(0));
        Some(first..=last)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ack_names_exactly_what_arrived_in_any_order() {
        let now = Instant::now();
        let mut received = ReceivedPackets::default();
        for number in [5, 1, 9, 3, 2, 8, 12] {
            assert!(received.is_new(number));
            received.insert(number, now);
            assert!(!received.is_new(number));
        }
        let ack = received.ack(now).unwrap();
        assert_eq!(acknowledged(&ack).collect::<Vec<_>>(), [12..=12, 8..=9, 5..=5, 1..=3]);
    }

    #[test]
    fn a_forgotten_packet_is_never_taken_twice() {
        let now = Instant::now();
        let mut received = ReceivedPackets::default();
        for number in (1..200).step_by(2) {
            received.insert(number, now);
        }
        assert!((1..200).step_by(2).all(|number| !received.is_new(number)));
        assert!(received.is_new(198));
    }
}
