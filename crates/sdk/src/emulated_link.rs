//! The settings of an emulated bad network, on which a game can be tested.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use fogline_protocol::setters;
use fogline_replication::{Conditions, Emulator, Trace};

use crate::{Error, config::check_range};

/// A bad network, for trying a game on. See [`Config::emulate`](crate::Config::emulate). Each figure applies in both
/// directions.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct EmulatedLink {
    /// The delay that is added to the round trip, half each way. Up to 10 s.
    pub rtt: Duration,
    /// Each packet takes up to this much longer, but packets keep their order. Up to 10 s.
    pub jitter: Duration,
    /// The share of packets that are lost, from 0 to 1.
    pub loss: f32,
    /// How many packets are lost in a row on average, from 1 to 10,000. By default, each is lost independently.
    pub burst: Option<f32>,
    /// The share of packets that are held back for up to 50 ms, so that others overtake them.
    pub reordering: f32,
    /// The link's rate, behind a queue of one second. By default, unlimited.
    pub kbps: Option<f32>,
    /// How far into its traces the link starts.
    pub start: Duration,
    /// The random seed that chooses which packets are lost and held back.
    pub seed: u64,
    /// The trace towards the game, and the trace from it.
    traces: Option<[Trace; 2]>,
    pub(crate) cpu_us: Arc<AtomicU64>,
}

impl EmulatedLink {
    setters! { rtt: Duration, jitter: Duration, loss: f32, burst: Option<f32>, reordering: f32, kbps: Option<f32>, start: Duration, seed: u64 }

    /// Follows a pair of Mahimahi traces: the milliseconds at which 1,500 bytes may cross towards the game, and from
    /// it. Each repeats at its end.
    #[must_use]
    pub fn capacity(self, down: &[u32], up: &[u32]) -> Self {
        Self {
            traces: Some([down, up].map(|opportunities| Trace::Opportunities(opportunities.into()))),
            ..self
        }
    }

    /// Follows a log of pings, such as a Starlink terminal's: each second's round trip, and the share of pings that
    /// never came back. It repeats at its end.
    #[must_use]
    pub fn pings(self, seconds: &[(Duration, f32)]) -> Self {
        let one_way = |&(rtt, loss): &(Duration, f32)| (rtt / 2, 1.0 - (1.0 - f64::from(loss)).sqrt());
        let trace = Trace::Seconds(seconds.iter().map(one_way).collect());
        Self { traces: Some([trace.clone(), trace]), ..self }
    }

    /// The whole length of the outage that is under way `time` after the session's start. An outage is a stretch in
    /// which the link's traces let nothing through, in one direction or the other.
    pub fn gap_at(&self, time: Duration) -> Duration {
        let traces = self.traces.iter().flatten().filter(|trace| is_valid(trace));
        traces.map(|trace| trace.gap_at(self.start.saturating_add(time))).max().unwrap_or_default()
    }

    /// The CPU time that emulating this link, or any clone of it, has taken. A game on a real link would not spend
    /// that.
    pub fn cpu_time(&self) -> Duration {
        Duration::from_micros(self.cpu_us.load(Ordering::Relaxed))
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        check_range("a link's round trip in seconds", self.rtt.as_secs_f32(), 0.0, 10.0)?;
        check_range("a link's jitter in seconds", self.jitter.as_secs_f32(), 0.0, 10.0)?;
        check_range("a link's loss", self.loss, 0.0, 1.0)?;
        check_range("a link's reordering", self.reordering, 0.0, 1.0)?;
        check_range("a link's start in seconds", self.start.as_secs_f32(), 0.0, 1e9)?;
        check_range("a link's burst", self.burst.unwrap_or(1.0), 1.0, 1e4)?;
        check_range("a link's rate in kbit/s", self.kbps.unwrap_or(1.0), 1.0, 1e9)?;
        let fault = "a link's trace must have a length and never go back, and its pings must have round trips up to 10 s and losses from 0 to 1";
        if !self.traces.iter().flatten().all(is_valid) {
            return Err(Error::Config(fault.into()));
        }
        Ok(())
    }

    /// Makes the emulator for packets towards the game, and the one for packets from it.
    #[cfg_attr(target_family = "wasm", expect(dead_code, reason = "a page emulates its own link"))]
    pub(crate) fn emulators<T: Clone>(&self, now: Instant) -> [Emulator<T>; 2] {
        let conditions = Conditions {
            delay: self.rtt / 2,
            jitter: self.jitter,
            keeps_order: true,
            loss: self.loss.into(),
            burst: self.burst.map(f64::from),
            reordering: self.reordering.into(),
            duplication: 0.0,
            bits_per_second: self.kbps.map(|kbps| f64::from(kbps) * 1e3),
        };
        [0, 1].map(|direction| {
            let mut emulator = Emulator::new(conditions, self.seed << 1 | direction as u64);
            emulator.trace = self.traces.as_ref().map(|traces| (traces[direction].clone(), now, self.start));
            emulator
        })
    }
}

fn is_valid(trace: &Trace) -> bool {
    match trace {
        Trace::Opportunities(opportunities) => opportunities.is_sorted() && opportunities.last() > Some(&0),
        Trace::Seconds(seconds) => {
            !seconds.is_empty()
                && seconds
                    .iter()
                    .all(|(delay, loss)| delay.as_secs_f32() <= 5.0 && (0.0..=1.0).contains(loss))
        }
    }
}
