//! Decides when a player sends the input for each tick, so that it reaches the world just in time.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use fogline_protocol::world::Rules;
use fogline_replication::ChannelStats;

/// How early an input aims to arrive, in seconds, on top of one frame.
const MARGIN: f64 = 0.003;
/// The clock goes by the deadlines of this many recent inputs, ignoring the earliest `OUTLIERS` of them.
const SAMPLES: usize = 48;
const OUTLIERS: usize = 2;
/// The share of its error that the clock makes up in a second.
const SLEW_RATE: f64 = 2.0;
/// The largest share by which that correction changes the clock's speed.
const MAX_SLEW: f64 = 0.1;
/// A clock that is further behind than this, in seconds, jumps forward. A clock that is as far ahead waits.
const MAX_ERROR: f64 = 0.2;
/// On a link that loses more than this, inputs are sent a tick earlier, so that the next packet can replace a lost one.
const TOLERATED_LOSS: f32 = 0.01;

#[derive(Debug)]
pub(super) struct Pacing {
    origin: Instant,
    /// The input clock, in ticks. The input for a tick is sent as the clock passes it.
    pub(super) clock: f64,
    /// Each recent input's tick, and when it was sent.
    sent: VecDeque<(u64, f64)>,
    /// For each acknowledged input, the lead that would have made it arrive just in time. A lead is the clock's time
    /// less the time since `origin`, in seconds.
    leads: VecDeque<f64>,
    /// The lead in use, which is the largest of `leads` after the outliers.
    lead: Option<f64>,
    frame_seconds: f64,
}

impl Pacing {
    pub(super) fn new(origin: Instant) -> Self {
        Self {
            origin,
            clock: 0.0,
            sent: VecDeque::new(),
            leads: VecDeque::new(),
            lead: None,
            frame_seconds: 0.0,
        }
    }

    fn seconds(&self, now: Instant) -> f64 {
        now.saturating_duration_since(self.origin).as_secs_f64()
    }

    pub(super) fn on_sent(&mut self, now: Instant, tick: u64) {
        self.sent.drain(..self.sent.len().saturating_sub(4 * SAMPLES));
        self.sent.push_back((tick, self.seconds(now)));
    }

    /// Records that the input for `tick` reached the world `early` seconds before it was due.
    pub(super) fn on_input_acknowledged(&mut self, tick: u64, early: f64, rules: &Rules) {
        while let Some((sent, at)) = self.sent.pop_front_if(|(sent, _)| *sent <= tick) {
            if sent == tick {
                self.leads.drain(..self.leads.len().saturating_sub(SAMPLES - 1));
                self.leads.push_back(tick as f64 / f64::from(rules.tick_hz) - (at + early));
                let mut leads = Vec::from(self.leads.clone());
                let rank = OUTLIERS * self.leads.len() / SAMPLES;
                self.lead = Some(*leads.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1);
            }
        }
    }

    /// Forgets the measurements, because after a stall the world may run on another clock.
    pub(super) fn reset(&mut self) {
        self.sent.clear();
        self.leads.clear();
        self.lead = None;
    }

    /// Advances the clock by one frame. `arriving` is the tick whose state would be arriving now.
    pub(super) fn advance(
        &mut self,
        now: Instant,
        elapsed: Duration,
        link: &ChannelStats,
        arriving: f64,
        rules: &Rules,
    ) {
        let tick_hz = f64::from(rules.tick_hz);
        let rtt = link.rtt.unwrap_or_default().as_secs_f64();
        self.frame_seconds += (elapsed.as_secs_f64().min(0.1) - self.frame_seconds) / 8.0;
        let just_in_time = match self.lead {
            Some(lead) => self.seconds(now) + lead,
            None => arriving / tick_hz + rtt,
        };
        let margin =
            MARGIN + self.frame_seconds + if link.loss > TOLERATED_LOSS { 1.0 / tick_hz } else { 0.0 };
        // The world's present time is half a round trip behind `just_in_time`.
        let wanted = just_in_time + margin.max(f64::from(rules.local_lag_ms) / 1e3 - rtt / 2.0);
        let error = wanted - self.clock / tick_hz - elapsed.as_secs_f64();
        self.clock = match error {
            _ if !(-10.0 * MAX_ERROR..MAX_ERROR).contains(&error) => wanted * tick_hz,
            _ if error < -MAX_ERROR => self.clock,
            _ => {
                self.clock
                    + elapsed.as_secs_f64() * (1.0 + (SLEW_RATE * error).clamp(-MAX_SLEW, MAX_SLEW)) * tick_hz
            }
        };
    }
}
