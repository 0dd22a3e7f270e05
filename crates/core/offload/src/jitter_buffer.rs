//! How far ahead of the screen a worker's state should arrive, and how long the screen waits when it does not.

use std::time::Duration;

use fogline_replication::{Channel, ChannelStats};

/// How long the stream may stop, beyond what has been buffered against that, before the owner carries on alone.
const SILENCE: Duration = Duration::from_millis(250);
/// On a link that often stalls and recovers, the silence may be up to this much longer.
const MAX_EXTRA_SILENCE: Duration = Duration::from_millis(150);
const MAX_EXTRA: Duration = Duration::from_millis(600);
/// The time that stalls have added to the buffer halves in about this many seconds without another stall.
const HALF_LIFE: f64 = 15.0;
/// The buffer covers enough lost rounds that one more is less likely than this.
const TOLERATED_LOSS: f32 = 0.005;
const MAX_LOST_ROUNDS: f32 = 2.0;
const ROUND: Duration = Duration::from_millis(33);

/// The margin for late packets, learned from a link's stalls. It is handed on from lease to lease.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct JitterBuffer {
    extra: Duration,
    /// The wait that is under way. It counts only once the stream is back, since a worker's death says nothing about
    /// the link.
    waiting: Duration,
}

impl JitterBuffer {
    /// Counts a frame, in which the screen waited for `waited`.
    pub(crate) fn count_frame(&mut self, elapsed: Duration, waited: Duration) {
        self.extra = self.extra.mul_f64(0.5_f64.powf(elapsed.as_secs_f64() / HALF_LIFE));
        self.waiting += waited;
    }

    /// Lengthens the buffer by most of the wait that has just ended. Call it when a new tick has arrived.
    pub(crate) fn on_progress(&mut self) {
        self.extra = (self.extra + std::mem::take(&mut self.waiting) * 3 / 4).min(MAX_EXTRA);
    }

    /// Takes on what another lease has learned about the same link.
    pub(crate) fn inherit(&mut self, other: &Self) {
        self.extra = self.extra.max(other.extra);
    }

    /// The buffer's length. A worker's lead has this on top of a round trip and a heartbeat interval.
    pub(crate) fn length(&self, stats: &ChannelStats) -> Duration {
        let rounds = TOLERATED_LOSS.ln() / stats.incoming_loss.min(0.5).ln() - 1.0;
        self.extra.max(4 * stats.jitter).min(MAX_EXTRA) + ROUND.mul_f32(rounds.clamp(0.0, MAX_LOST_ROUNDS))
    }

    /// The silence after which a worker is given up on. It allows for steps, since a worker sends nothing during one.
    pub(crate) fn silence_limit(&self, channel: &Channel, step_cost: Duration) -> Duration {
        let extra_silence = self.extra.saturating_sub(MAX_EXTRA_SILENCE).min(MAX_EXTRA_SILENCE);
        SILENCE + extra_silence + 2 * step_cost + 4 * (channel.heartbeat_interval() - Channel::HEARTBEAT)
    }
}
