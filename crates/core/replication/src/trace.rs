//! Recordings of real links, which the emulator replays. A trace repeats at its end.

use std::{sync::Arc, time::Duration};

/// The bytes that may cross the link at each delivery opportunity of a Mahimahi trace.
const BYTES_EACH: usize = 1_500;
/// A mobile network queues what it cannot yet send. The queue holds this many opportunities' worth of bytes.
const QUEUE_OPPORTUNITIES: u64 = 200;

#[derive(Debug, Clone)]
pub enum Trace {
    /// The milliseconds at which 1,500 bytes may cross, as in Mahimahi. They must not decrease, and the last must not
    /// be 0.
    Opportunities(Arc<[u32]>),
    /// For each second, the delay and the chance of loss that it adds. There must be at least one.
    Seconds(Arc<[(Duration, f64)]>),
}

/// How far the packets sent so far have used up a trace's opportunities.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Queue {
    /// The latest opportunity in use, counted over all repeats of the trace.
    opportunity: u64,
    /// How many of that opportunity's bytes are used.
    taken: usize,
}

/// The first opportunity that is not before `time`.
fn opportunity_from(opportunities: &[u32], time: Duration) -> u64 {
    let period = u64::from(opportunities[opportunities.len() - 1]);
    let ms = time.as_micros().div_ceil(1_000) as u64;
    let repeats = ms.saturating_sub(1) / period;
    repeats * opportunities.len() as u64
        + opportunities.partition_point(|at| u64::from(*at) < ms - repeats * period) as u64
}

fn time_of(opportunities: &[u32], opportunity: u64) -> Duration {
    let period = u64::from(opportunities[opportunities.len() - 1]);
    let count = opportunities.len() as u64;
    Duration::from_millis(
        opportunity / count * period + u64::from(opportunities[(opportunity % count) as usize]),
    )
}

impl Trace {
    /// The delay and the chance of loss for a packet that is sent at `time`.
    pub(crate) fn delay_and_loss(&self, queue: &mut Queue, time: Duration, bytes: usize) -> (Duration, f64) {
        match self {
            Self::Seconds(seconds) => seconds[time.as_secs() as usize % seconds.len()],
            Self::Opportunities(opportunities) => {
                let next = opportunity_from(opportunities, time);
                if queue.opportunity >= next + QUEUE_OPPORTUNITIES {
                    return (Duration::ZERO, 1.0);
                }
                let Queue { opportunity, taken } =
                    if queue.opportunity < next { Queue { opportunity: next, taken: 0 } } else { *queue };
                let more = (taken + bytes).saturating_sub(1) / BYTES_EACH;
                *queue = Queue {
                    opportunity: opportunity + more as u64,
                    taken: taken + bytes - more * BYTES_EACH,
                };
                (time_of(opportunities, queue.opportunity).saturating_sub(time), 0.0)
            }
        }
    }

    /// The length of the stretch round `time` in which nothing crosses.
    pub fn gap_at(&self, time: Duration) -> Duration {
        match self {
            Self::Seconds(_) => {
                let (_, loss) = self.delay_and_loss(&mut Queue::default(), time, 0);
                Duration::from_secs((loss >= 1.0).into())
            }
            Self::Opportunities(opportunities) => {
                let next = opportunity_from(opportunities, time);
                time_of(opportunities, next)
                    - next.checked_sub(1).map_or(Duration::ZERO, |last| time_of(opportunities, last))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packets_share_moments_wait_for_them_and_go_on_past_the_end() {
        let trace = Trace::Opportunities([10, 10, 500].into());
        let mut queue = Queue::default();
        let packets =
            [(0, 1_000), (1, 500), (2, 1_500), (3, 1), (500, 1_499), (500, 1), (520, 1), (1_000, 1_500)];
        let leaves = packets.map(|(ms, bytes)| {
            ms + trace.delay_and_loss(&mut queue, Duration::from_millis(ms), bytes).0.as_millis() as u64
        });
        assert_eq!(leaves, [10, 10, 10, 500, 500, 510, 1_000, 1_010]);
        assert_eq!(
            [5, 11, 600].map(|ms| trace.gap_at(Duration::from_millis(ms)).as_millis()),
            [10, 490, 490]
        );
        let kept =
            (0..300).filter(|_| trace.delay_and_loss(&mut queue, Duration::from_secs(9), 1_500).1 == 0.0);
        assert_eq!(kept.count(), 201);
    }
}
