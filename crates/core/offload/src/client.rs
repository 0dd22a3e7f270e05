//! The owner's end of a simulated group's lease: it sends commands and the pace, and receives the stream.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_lease::{LONGEST_FRAME, LeaseClient, LeaseEndCause};
use fogline_protocol::{
    Epoch, Malformed, Seq, Tick,
    lease::{Checkpoint, Commands, Pace, Packet, View, note::Body},
    limits::MAX_PACKET_BYTES,
};
use fogline_replication::{Object, Unpacker};
use fogline_simulation::{Description, Simulation};

use crate::{
    Authority, accuracy::Accuracy, command_log::CommandLog, jitter_buffer::JitterBuffer,
    peer_validator::PeerValidator, server::MAX_LEAD, source::StateSource,
};

/// How long an error on screen may last after the lost samples that caused it have been sent again.
const REPAIR_TIME: Duration = Duration::from_millis(500);
const BATCH_BYTES: usize = 64 << 10;
/// The pace is sent no more often than this, and commands that are issued in every frame wait to go with it. Each
/// packet costs a game more than a frame's poses do.
const PACE_INTERVAL: Duration = Duration::from_millis(25);
/// While a thin stream runs as the last pace foretold and there is no command, the pace is sent only this often.
const QUIET_PACE_INTERVAL: Duration = Duration::from_millis(125);
/// A stream is thin while it leaves less than this unacknowledged, which fits even the smallest congestion window.
const QUIET_BYTES: u64 = 1_200;
/// The pace is as foretold while the screen and the lead are each within this of it.
const QUIET_DRIFT: Duration = Duration::from_millis(3);
const QUIET_LOSS: f32 = 0.005;
/// The most by which a candidate's delay may exceed the link's base round trip. Its own checkpoint swells its round
/// trips, and if it ran that far ahead the screen would take seconds to get there.
const MAX_CANDIDATE_SLACK: Duration = Duration::from_millis(300);
/// What a thread's lead allows for uneven frames, and for the thread being woken late.
const IN_PROCESS_MARGIN: Duration = Duration::from_millis(16);
const MAX_STEP_COST: Duration = Duration::from_secs(2);
/// The step cost that a peer claims is capped lower, since slow steps allow it a longer silence.
const MAX_PEER_STEP_COST: Duration = Duration::from_millis(100);

/// The last pace that was sent to the worker.
#[derive(Debug, Clone, Copy)]
struct SentPace {
    at: Instant,
    rate: f32,
    shown_ticks: f64,
    lead: Duration,
    was_idle: bool,
    /// Whether messages were waiting to go with it.
    had_messages: bool,
    /// The bytes of the stream that it acknowledged, with all before.
    bytes_received: u64,
}

#[derive(Debug)]
pub(crate) struct SimulationClient<D: Description> {
    pub(crate) lease: LeaseClient<D::Asset>,
    tick_hz: u32,
    unpacker: Unpacker,
    /// The worker's name, and the revision of a lease's messages that it knows.
    pub(crate) worker: String,
    pub(crate) revision: u32,
    pub(crate) accuracy: Accuracy,
    /// How much coarser than was asked the worker's latest samples were.
    pub(crate) coarseness: u32,
    /// The last command, if the worker's newest packet says that the group is asleep.
    asleep_at: Option<Seq>,
    newest_packet: u64,
    /// Up to this tick nothing changes, whatever state has arrived, since the group was asleep.
    pub(crate) horizon: Tick,
    last_view: Option<View>,
    /// The last command that has been queued.
    pub(crate) sent: Seq,
    pub(crate) step_cost: Duration,
    /// The latest checkpoint that the worker has sent.
    pub(crate) checkpoint: Option<Checkpoint>,
    /// The latest epoch that the worker has taken a checkpoint for.
    pub(crate) transferred: Epoch,
    pub(crate) is_candidate: bool,
    /// Game time for which the screen has waited since the worker's last new tick.
    stalled: Duration,
    /// Game time since one of the worker's packets was last found to be missing.
    since_loss: Duration,
    /// What is left of the round trip after a rise in the rate, or after the lease was idle. The worker cannot respond sooner, so it is no stall.
    grace: Duration,
    pub(crate) jitter_buffer: JitterBuffer,
    last_pace: Option<SentPace>,
    /// Whether commands name their tick. Such commands cannot wait for the next pace.
    is_timed: bool,
    /// Set if the worker is a peer, which is not trusted.
    pub(crate) validator: Option<PeerValidator>,
}

impl<D: Description> SimulationClient<D> {
    pub(crate) fn new(epoch: Epoch, tick_hz: u32, now: Instant) -> Self {
        Self {
            lease: LeaseClient::new(epoch, now),
            tick_hz,
            unpacker: Unpacker::new(tick_hz),
            worker: String::new(),
            revision: 0,
            accuracy: Accuracy::default(),
            coarseness: 0,
            asleep_at: None,
            newest_packet: 0,
            horizon: Tick(0),
            last_view: None,
            sent: Seq(0),
            step_cost: Duration::ZERO,
            checkpoint: None,
            transferred: Epoch(0),
            is_candidate: true,
            stalled: Duration::ZERO,
            since_loss: Duration::MAX,
            grace: Duration::ZERO,
            jitter_buffer: JitterBuffer::default(),
            last_pace: None,
            is_timed: false,
            validator: None,
        }
    }

    /// Starts the stream from the objects of `from`, as the worker will. Returns the checksums for its checkpoint.
    pub(crate) fn seed<S: Simulation>(&mut self, from: &Authority<S>, source: &mut StateSource<D>) -> Bytes {
        let samples =
            from.objects().map(|object| Object { touched: Seq(0), jumped: Seq(0), ..*object }.sample());
        source.timeline.seed(from.tick(), samples);
        self.unpacker.seed(from.tick(), from.objects())
    }

    /// Makes the lease idle if the group is asleep after the last command that has been `issued`, and otherwise wakes it.
    /// While it is idle, the screen may go on to `time`, in ticks, and as far beyond as the worker would have run.
    pub(crate) fn update_idleness(&mut self, issued: Option<Seq>, time: f64, ticks_per_second: f64) {
        let is_idle = self.asleep_at.is_some_and(|applied| Some(applied) == issued)
            && self.validator.is_none()
            && self.lease.channel.is_flushed();
        let was_idle = std::mem::replace(&mut self.lease.channel.is_idle, is_idle);
        if is_idle || was_idle {
            self.horizon = Tick((time + self.lead().as_secs_f64() * ticks_per_second) as u64);
        }
        if was_idle && !is_idle {
            self.lease.on_packet();
            self.grace = self.lease.rtt();
        }
    }

    pub(crate) fn receive(
        &mut self,
        now: Instant,
        packet: Bytes,
        source: &mut StateSource<D>,
        command_log: &CommandLog<D>,
    ) {
        if !self.lease.has_ended()
            && let Err(error) = self.read(now, packet, source, command_log)
        {
            match self.validator {
                Some(_) => self.lease.end(LeaseEndCause::Nonsense(error.0)),
                None => self.lease.end_for_bad_message(&error),
            }
        }
    }

    fn read(
        &mut self,
        now: Instant,
        packet: Bytes,
        source: &mut StateSource<D>,
        command_log: &CommandLog<D>,
    ) -> Result<(), Malformed> {
        let loss_before = self.lease.channel.stats().incoming_loss;
        let Some((packet, samples)) = self.unpacker.receive(&mut self.lease.channel, now, packet)? else {
            return Ok(());
        };
        self.lease.on_packet();
        if self.lease.channel.stats().incoming_loss > loss_before {
            self.since_loss = Duration::ZERO;
        }
        if let Some(state) = packet.state {
            if let Some(validator) = &mut self.validator {
                validator.check_state(&state, &samples)?;
            }
            if packet.number > self.newest_packet {
                self.newest_packet = packet.number;
                self.asleep_at = state.is_asleep.then_some(Seq(state.applied));
            }
            if state.count > 0 || state.is_asleep {
                self.coarseness = state.coarseness;
            }
            if source.timeline.newest() < Some(Tick(state.tick)) {
                self.accuracy.on_round(&state);
                self.stalled = Duration::ZERO;
                self.jitter_buffer.on_progress();
                let most = if self.validator.is_some() { MAX_PEER_STEP_COST } else { MAX_STEP_COST };
                self.step_cost = Duration::from_micros(state.step_cost_us.into()).min(most);
            }
            source.timeline.receive(&state, samples);
        }
        while let Some(message) = self.lease.next_message()? {
            match message {
                Body::Events(events) => match &mut self.validator {
                    Some(validator) => {
                        validator.check_stamp(events.tick, events.applied)?;
                        source.on_events(events, |event| {
                            command_log.shown.is_plausible_event(event)
                                || command_log.intended.is_plausible_event(event)
                        })?;
                        validator.check_event_cost::<D>(&source.events)?;
                    }
                    None => source.on_events(events, |_| true)?,
                },
                Body::Checkpoint(_) | Body::Transferred(_) if self.validator.is_some() => {
                    return Err(Malformed::new("it was not asked for a checkpoint"));
                }
                Body::Checkpoint(checkpoint) => {
                    self.transferred = Epoch(checkpoint.epoch);
                    self.checkpoint = Some(checkpoint);
                }
                Body::Transferred(epoch) => self.transferred = Epoch(epoch),
                _ => return Err(Malformed::new("it sent a message that only an owner sends")),
            }
        }
        Ok(())
    }

    /// Queues the commands up to `until`. If they are `timed`, each waits for its tick.
    pub(crate) fn send_commands(&mut self, command_log: &CommandLog<D>, until: Seq, timed: bool) {
        self.is_timed = timed;
        let mut entries = command_log.between(self.sent, until).peekable();
        while let Some(&(first, entry)) = entries.peek() {
            let tick = entry.tick;
            let mut commands = Vec::new();
            let mut size = 0;
            while let Some((seq, entry)) =
                entries.next_if(|(_, entry)| entry.tick == tick && size < BATCH_BYTES)
            {
                let command = D::encode_command(&entry.command);
                let assets = D::command_assets(&entry.command);
                // A command with assets ends its batch, so that the worker holds few at a time.
                size += if assets.is_empty() { command.len() } else { BATCH_BYTES };
                self.lease.uploader.offer(assets);
                commands.push(command);
                self.sent = seq;
            }
            let is_continued = entries.peek().is_some_and(|(_, next)| next.tick == tick);
            let tick = if timed { tick.0 } else { 0 };
            self.lease.uploader.send(Body::Commands(Commands {
                first: first.0,
                tick,
                commands,
                is_continued,
            }));
        }
    }

    /// Whether the worker is a thread of the game's own process.
    pub(crate) fn is_in_process(&self) -> bool {
        self.lease.channel.is_in_process
    }

    fn pace_interval(&self) -> Duration {
        if self.is_in_process() { Duration::ZERO } else { PACE_INTERVAL }
    }

    /// How far the worker must run ahead for its state to arrive before it is shown.
    pub(crate) fn lead(&self) -> Duration {
        if self.is_in_process() {
            return (2 * IN_PROCESS_MARGIN).max(IN_PROCESS_MARGIN + self.step_cost * 3 / 2);
        }
        let mut delay = self.lease.rtt() + self.jitter_buffer.length(&self.lease.channel.stats());
        if self.is_candidate {
            delay = delay.min(self.lease.channel.base_rtt().saturating_add(MAX_CANDIDATE_SLACK));
        }
        delay + self.lease.channel.stream_interval() + self.step_cost
    }

    /// How much the time that a command takes to reach the worker may vary.
    pub(crate) fn command_jitter(&self) -> Duration {
        if self.is_in_process() {
            return Duration::ZERO;
        }
        PACE_INTERVAL + self.jitter_buffer.length(&self.lease.channel.stats())
    }

    /// Counts a frame, in which the screen waited for this worker for `waited`.
    pub(crate) fn count_frame(&mut self, elapsed: Duration, waited: Duration) {
        let elapsed = elapsed.min(LONGEST_FRAME);
        self.lease.count_frame(elapsed.saturating_sub(self.grace));
        self.since_loss = self.since_loss.saturating_add(elapsed);
        let waited = waited.min(elapsed).saturating_sub(self.grace);
        self.stalled += waited;
        self.grace = self.grace.saturating_sub(elapsed);
        // A wait for a thread says nothing of the link that the next lease may have.
        self.jitter_buffer.count_frame(elapsed, if self.is_in_process() { Duration::ZERO } else { waited });
    }

    /// Whether samples were lost so recently that what is on screen may still be wrong.
    pub(crate) fn may_lack_samples(&self) -> bool {
        self.since_loss < 2 * self.lead() + REPAIR_TIME
    }

    /// Why nothing more can be expected of the worker, if so.
    pub(crate) fn failure(&self) -> Option<LeaseEndCause> {
        let limit = self.jitter_buffer.silence_limit(&self.lease.channel, self.step_cost);
        let failure = self.lease.failure(limit + self.jitter_buffer.length(&self.lease.channel.stats()));
        failure.or((self.stalled > limit).then_some(LeaseEndCause::Silence))
    }

    /// Whether the worker would learn nothing from another packet yet.
    fn is_quiet(&self, now: Instant, shown_ticks: f64, rate: f32, view: Option<&View>) -> bool {
        let channel = &self.lease.channel;
        let is_same = |last: &SentPace| last.rate == rate && last.was_idle == channel.is_idle;
        let Some(last) = self.last_pace.filter(is_same).filter(|_| channel.is_flushed()) else {
            return false;
        };
        let since = now.saturating_duration_since(last.at);
        if channel.is_idle {
            return since < channel.heartbeat_interval();
        }
        let ticks_per_second = f64::from(self.tick_hz) * f64::from(rate);
        let drift = shown_ticks - last.shown_ticks - since.as_secs_f64() * ticks_per_second;
        let stats = channel.stats();
        since < QUIET_PACE_INTERVAL
            && !(self.is_candidate || self.is_in_process() || self.lease.has_ended())
            && drift.abs() <= QUIET_DRIFT.as_secs_f64() * ticks_per_second
            && self.lead().abs_diff(last.lead) <= QUIET_DRIFT
            && stats.bytes_received - last.bytes_received < QUIET_BYTES
            && stats.loss.max(stats.incoming_loss) < QUIET_LOSS
            && view == self.last_view.as_ref()
    }

    /// Sends the pace and whatever else is due. `speed` is the share of `rate` at which the screen really moves.
    pub(crate) fn flush(
        &mut self,
        now: Instant,
        shown_ticks: f64,
        rate: f32,
        speed: f32,
        view: Option<&View>,
        mut emit: impl FnMut(Bytes),
    ) {
        self.lease.pump_assets();
        if self.is_quiet(now, shown_ticks, rate, view) {
            return;
        }
        let is_low_rate = self.lease.channel.is_low_rate;
        let is_idle = self.lease.channel.is_idle;
        let is_throttled = self.lease.channel.is_throttled();
        let interval = if is_throttled { self.lease.channel.interval() } else { self.pace_interval() };
        let backlog = self.lease.channel.backlog();
        let mut is_due = true;
        let is_recent =
            |last: &SentPace| now < last.at + interval && last.rate == rate && last.was_idle == is_idle;
        if let Some(last) = self.last_pace.filter(is_recent) {
            if last.had_messages && !self.is_timed && !is_throttled && backlog < MAX_PACKET_BYTES {
                return;
            }
            is_due = !is_throttled && (1..MAX_PACKET_BYTES).contains(&backlog);
        }
        if is_due {
            if self.last_pace.is_some_and(|last| rate > 2.0 * last.rate) {
                self.grace = self.lease.rtt();
            }
            self.last_pace = Some(SentPace {
                at: now,
                rate,
                shown_ticks,
                lead: self.lead(),
                was_idle: is_idle,
                had_messages: backlog > 0,
                bytes_received: self.lease.channel.stats().bytes_received,
            });
            self.last_view = view.cloned();
            // The lead stays as many ticks as it will be at full speed.
            let speed = speed.max(self.lead().div_duration_f32(MAX_LEAD)).min(1.0);
            let rate = rate * speed;
            let lead_us = self.lead().div_f32(speed).as_micros().try_into().unwrap_or(u32::MAX);
            let pace = Some(Pace { shown_ticks, rate, lead_us, is_low_rate, is_idle });
            emit(self.lease.channel.packet(now, Packet { pace, view: view.cloned(), ..Packet::default() }));
        }
        std::iter::from_fn(|| self.lease.channel.poll_packet(now)).for_each(emit);
    }
}
