//! One end of a lease's channel, which carries reliable messages beside samples.
//!
//! Neither QUIC's datagrams nor NATS promise delivery, and a lease outlives its connection, so
//! packets are numbered and acknowledged from end to end. Both ends send something at least every
//! [`Channel::interval`]; a packet is therefore known to be lost when a later one is acknowledged,
//! and no retransmission timer is needed.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_protocol::{
    Epoch, Malformed,
    lease::{Ack, Note, Packet, Segment, note::Body},
    limits::MAX_MESSAGE_BYTES,
};
use prost::Message;

use crate::{
    CongestionWindow,
    acks::{ReceivedPackets, acknowledged},
    round_trips::{RoundTrips, likely_round_trip},
    stream::{Inbound, Outbound},
};

/// The bytes allowed for the tags, lengths and offset round a segment's data.
const SEGMENT_FRAMING: usize = 20;
/// The bytes allowed for the tags, lengths and counters round a state's samples.
const STATE_FRAMING: usize = 76;
const MIN_SEGMENT_BYTES: usize = 32;
/// Packets count as lost when none has been acknowledged for this long, which bounds what a silent other end costs.
const GIVE_UP: Duration = Duration::from_secs(3);
const LOW_RATE_INTERVAL: Duration = Duration::from_millis(250);
const IDLE_INTERVAL: Duration = Duration::from_secs(1);
/// A link is congested while an acknowledgement is this much later than its round trip and a heartbeat explain.
const CONGESTED_AFTER: Duration = Duration::from_millis(300);
/// Even empty packets add to a congested link's queue, so they are sent only this often.
const CONGESTED_INTERVAL: Duration = Duration::from_millis(200);
/// The round trip that is assumed until one has been measured.
const FIRST_RTT: Duration = Duration::from_millis(700);
/// An acknowledgement waits for the next heartbeat unless it is for this many full packets. On a throttled channel,
/// messages wait too, unless they fill this many.
const BULK_PACKETS: usize = 4;
/// A short message is repeated in later packets until the chance that all are lost is under this.
const TOLERATED_LOSS: f32 = 0.004;
const MAX_REPEATS: u8 = 4;
/// The window within a process. It is small enough for the packets to fit the other end's queue.
const IN_PROCESS_WINDOW_BYTES: u64 = 1 << 20;
/// The weight of one packet in a smoothed loss rate.
const LOSS_GAIN: f32 = 1.0 / 64.0;
/// The most packets in one gap that count towards the incoming loss rate.
const MAX_BURST: u64 = 8;
/// A packet counts as lost only when one that was sent at least this much later has been acknowledged.
const MIN_REORDERING: Duration = Duration::from_millis(5);

/// What became of a packet that carried state.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeliveryStatus {
    Delivered,
    Lost,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ChannelStats {
    /// The smoothed round trip, without the time that the other end held its acknowledgement.
    pub rtt: Option<Duration>,
    /// The least round trip of the last three or four seconds, which a stall or a passing queue does not raise.
    pub least_rtt: Duration,
    pub jitter: Duration,
    /// The recent share of sent packets that were lost.
    pub loss: f32,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub packets_sent: u64,
    pub packets_received: u64,
    /// The recent share of the other end's packets that had not come when a later one did.
    pub incoming_loss: f32,
    /// Bytes of the reliable stream that the other end has acknowledged.
    pub reliable_bytes: u64,
}

/// A packet that has been sent, and is not yet known to be delivered or lost.
#[derive(Debug)]
struct Sent {
    at: Instant,
    bytes: u64,
    segment: Option<Segment>,
    has_state: bool,
    /// Whether the channel was idle, so that no prompt answer is expected.
    was_idle: bool,
}

/// Numbers and acknowledges one end's packets, keeps to a congestion window, and delivers messages once and in order.
#[derive(Debug)]
pub struct Channel {
    epoch: Epoch,
    max_packet: usize,
    next_number: u64,
    sent: BTreeMap<u64, Sent>,
    last_sent: Option<Instant>,
    last_answered: Instant,
    is_congested: bool,
    in_flight: u64,
    window: CongestionWindow,
    round_trips: Option<RoundTrips>,
    delivery_statuses: VecDeque<(u64, DeliveryStatus)>,
    received: ReceivedPackets,
    /// Bytes of messages that have come since the last packet was sent.
    unacknowledged: usize,
    /// Whether the heartbeat slows to four packets a second. Each packet wakes a game's network thread, which at the
    /// full rate costs more than a lease that only plans routes saves.
    pub is_low_rate: bool,
    /// Whether the heartbeat slows to one packet a second, since the group is asleep. Messages still go at once.
    pub is_idle: bool,
    /// How much earlier than the time given for it a packet may have arrived.
    pub arrival_uncertainty: Duration,
    /// Whether both ends are in one process. Packets then cost next to nothing, and there is no link to congest.
    pub is_in_process: bool,
    /// A message from the other end that is longer than this is an error.
    pub max_message_bytes: usize,
    outbound: Outbound,
    inbound: Inbound,
    stats: ChannelStats,
}

impl Channel {
    pub const HEARTBEAT: Duration = Duration::from_millis(40);

    pub fn new(epoch: Epoch, max_packet: usize, now: Instant) -> Self {
        Self {
            epoch,
            max_packet,
            next_number: 1,
            sent: BTreeMap::new(),
            last_sent: None,
            last_answered: now,
            is_congested: false,
            in_flight: 0,
            window: CongestionWindow::new(now),
            round_trips: None,
            delivery_statuses: VecDeque::new(),
            received: ReceivedPackets::default(),
            unacknowledged: 0,
            is_low_rate: false,
            is_idle: false,
            arrival_uncertainty: Duration::ZERO,
            is_in_process: false,
            max_message_bytes: MAX_MESSAGE_BYTES,
            outbound: Outbound::default(),
            inbound: Inbound::default(),
            stats: ChannelStats::default(),
        }
    }

    /// The longest that either end is silent, while the link keeps up.
    pub fn heartbeat_interval(&self) -> Duration {
        if self.is_idle { IDLE_INTERVAL } else { self.stream_interval() }
    }

    /// The same, while the channel is not idle.
    pub fn stream_interval(&self) -> Duration {
        if self.is_low_rate { LOW_RATE_INTERVAL } else { Self::HEARTBEAT }
    }

    /// Whether packets wait for [`Self::interval`], unless there is a lot to send.
    pub fn is_throttled(&self) -> bool {
        self.is_low_rate || self.is_congested
    }

    /// The longest that this end is silent now.
    pub fn interval(&self) -> Duration {
        if self.is_congested {
            CONGESTED_INTERVAL.max(self.heartbeat_interval())
        } else {
            self.heartbeat_interval()
        }
    }

    fn update_congestion(&mut self, now: Instant) {
        let due = self
            .round_trips
            .map_or(FIRST_RTT, |_| self.base_rtt())
            .saturating_add(self.heartbeat_interval() + CONGESTED_AFTER);
        let oldest = self.sent.values().find(|sent| !sent.was_idle);
        self.is_congested = oldest.is_some_and(|sent| now.saturating_duration_since(sent.at) > due);
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    /// Sets the initial outgoing and incoming loss rates, which otherwise start at zero.
    pub fn assume_loss(&mut self, [outgoing, incoming]: [f32; 2]) {
        self.stats.loss = outgoing;
        self.stats.incoming_loss = incoming;
    }

    /// Starts from a small congestion window, on a link that is known to be narrow.
    pub(crate) fn assume_narrow(&mut self) {
        self.window.assume_narrow();
    }

    pub fn stats(&self) -> ChannelStats {
        self.stats
    }

    /// The round trip with no queue. It is `Duration::MAX` until one has been measured.
    pub fn base_rtt(&self) -> Duration {
        self.window.base()
    }

    /// Queues a message, which arrives once and in order.
    pub fn send(&mut self, body: Body) {
        self.outbound.push(&Note { body: Some(body) });
    }

    /// Bytes of messages that wait for space in the congestion window.
    pub fn backlog(&self) -> usize {
        self.outbound.backlog()
    }

    /// The memory of the messages that are on their way, in either direction.
    pub fn held_bytes(&self) -> usize {
        self.backlog() + self.inbound.held_bytes()
    }

    /// Whether every message has been acknowledged.
    pub fn is_flushed(&self) -> bool {
        self.outbound.is_empty() && self.sent.values().all(|sent| sent.segment.is_none())
    }

    /// The next message that has arrived. Messages of a kind that this build does not know are skipped.
    pub fn next_message(&mut self) -> Result<Option<Body>, Malformed> {
        while let Some(note) = self.inbound.next_message(self.max_message_bytes)? {
            if note.body.is_some() {
                return Ok(note.body);
            }
        }
        Ok(None)
    }

    /// Whether part of a message has come, once [`Self::next_message`] has given all the whole ones.
    pub fn has_partial_message(&self) -> bool {
        !self.inbound.is_empty()
    }

    /// The number of the next packet with state that is known to be delivered or lost, and which it is.
    pub fn next_delivery_status(&mut self) -> Option<(u64, DeliveryStatus)> {
        self.delivery_statuses.pop_front()
    }

    /// Takes a packet that arrived at `now`, and returns it for its state and pace. A packet that is malformed,
    /// duplicated or from another epoch changes nothing. One that has been overtaken loses its pace and view.
    pub fn receive(&mut self, now: Instant, bytes: Bytes) -> Option<Packet> {
        self.receive_if(now, bytes, |_| true)
    }

    /// Like [`Self::receive`], but a packet that fails `is_usable` counts as lost.
    pub fn receive_if(
        &mut self,
        now: Instant,
        bytes: Bytes,
        is_usable: impl FnOnce(&Packet) -> bool,
    ) -> Option<Packet> {
        let size = bytes.len() as u64;
        let mut packet = Packet::decode(bytes).ok()?;
        if packet.epoch != self.epoch.0 || !self.received.is_new(packet.number) {
            return None;
        }
        if let Some(segment) = packet.segment.take() {
            self.unacknowledged += segment.data.len();
            if !self.inbound.insert(segment) {
                return None;
            }
        }
        if !is_usable(&packet) {
            return None;
        }
        if packet.number < self.received.largest() {
            packet.pace = None;
            packet.view = None;
        }
        if let Some(missed) = packet.number.checked_sub(self.received.largest().saturating_add(1)) {
            let kept = (1.0 - LOSS_GAIN).powi(missed.min(MAX_BURST) as i32);
            self.stats.incoming_loss = (1.0 - (1.0 - self.stats.incoming_loss) * kept) * (1.0 - LOSS_GAIN);
        }
        self.received.insert(packet.number, now);
        self.stats.bytes_received += size;
        self.stats.packets_received += 1;
        if let Some(ack) = packet.ack.take() {
            self.on_ack(now, &ack);
            self.update_congestion(now);
        }
        Some(packet)
    }

    pub(crate) fn has_received(&self, numbers: RangeInclusive<u64>) -> bool {
        self.received.has_all(&numbers)
    }

    fn on_ack(&mut self, now: Instant, ack: &Ack) {
        let Some(largest_sent_at) = self.sent.get(&ack.largest).map(|sent| sent.at) else {
            return self.acknowledge(ack);
        };
        self.last_answered = now;
        let held = Duration::from_micros(ack.delay_us.into());
        let rtt = now.saturating_duration_since(largest_sent_at).saturating_sub(held);
        let trips = self.round_trips.get_or_insert(RoundTrips::new(now, rtt));
        let rtt = likely_round_trip(rtt, self.arrival_uncertainty, trips.mean);
        trips.add(now, rtt);
        self.stats.rtt = Some(trips.mean);
        self.stats.least_rtt = trips.least();
        self.stats.jitter = trips.jitter;
        self.acknowledge(ack);
        let reordering = MIN_REORDERING.max(2 * self.stats.jitter).min(Self::HEARTBEAT);
        self.lose_while(|number, sent| number < ack.largest && sent.at + reordering <= largest_sent_at);
        self.window.on_round_trip(now, rtt);
    }

    fn acknowledge(&mut self, ack: &Ack) {
        for range in acknowledged(ack) {
            while let Some((&number, _)) = self.sent.range(range.clone()).next() {
                self.on_delivery_status(number, DeliveryStatus::Delivered);
            }
        }
    }

    fn lose_while(&mut self, is_lost: impl Fn(u64, &Sent) -> bool) {
        while let Some((&number, _)) = self.sent.first_key_value().filter(|(n, sent)| is_lost(**n, sent)) {
            self.on_delivery_status(number, DeliveryStatus::Lost);
        }
    }

    fn on_delivery_status(&mut self, number: u64, status: DeliveryStatus) {
        let Some(sent) = self.sent.remove(&number) else { return };
        self.in_flight -= sent.bytes;
        self.stats.loss += (f32::from(status == DeliveryStatus::Lost) - self.stats.loss) * LOSS_GAIN;
        if sent.has_state {
            self.delivery_statuses.push_back((number, status));
        }
        match status {
            DeliveryStatus::Delivered => {
                self.window.on_delivered(sent.bytes);
                if let Some(segment) = sent.segment {
                    self.stats.reliable_bytes += segment.data.len() as u64;
                    self.outbound.on_delivered(&segment);
                }
            }
            DeliveryStatus::Lost => {
                self.window.on_lost(sent.bytes);
                if let Some(segment) = sent.segment {
                    self.outbound.resend(segment);
                }
            }
        }
    }

    /// Whether the window has space for another packet. Call it only with something to send, because a refusal is what
    /// makes the window grow.
    fn claim_capacity(&mut self) -> bool {
        let has_capacity = self.capacity() > 0;
        if !has_capacity {
            self.window.on_filled();
        }
        has_capacity
    }

    /// The bytes that the congestion window has space for.
    pub fn capacity(&self) -> u64 {
        let window = if self.is_in_process { IN_PROCESS_WINDOW_BYTES } else { self.window.bytes() };
        window.saturating_sub(self.in_flight)
    }

    /// Records that the caller had more to send than the window allowed, so that the window may grow.
    pub fn on_window_limited(&mut self) {
        self.window.on_filled();
    }

    pub fn next_number(&self) -> u64 {
        self.next_number
    }

    /// The bytes of samples that fit in the next packet.
    pub fn sample_capacity(&self, now: Instant) -> usize {
        self.max_packet - self.header(now).encoded_len() - STATE_FRAMING
    }

    fn header(&self, now: Instant) -> Packet {
        let ack = self.received.ack(now);
        Packet { epoch: self.epoch.0, number: self.next_number, ack, ..Packet::default() }
    }

    /// Makes a packet with the state, pace, view and inputs of `content`, even if the window is full. Spare space goes
    /// to messages if the window allows.
    pub fn packet(&mut self, now: Instant, content: Packet) -> Bytes {
        let is_overdue = |at: Instant| now.saturating_duration_since(at) > GIVE_UP;
        if is_overdue(self.last_answered) && self.sent.values().next().is_some_and(|sent| is_overdue(sent.at))
        {
            self.lose_while(|_, sent| is_overdue(sent.at));
            self.window.on_silence();
        }
        self.update_congestion(now);
        let mut packet = Packet {
            state: content.state,
            pace: content.pace,
            view: content.view,
            inputs: content.inputs,
            ..self.header(now)
        };
        let capacity = self.max_packet.saturating_sub(packet.encoded_len() + SEGMENT_FRAMING);
        if capacity >= MIN_SEGMENT_BYTES && (self.outbound.is_empty() || self.claim_capacity()) {
            let repeats = (TOLERATED_LOSS.ln() / self.stats.loss.min(0.5).ln()) as u8;
            packet.segment = self.outbound.take(capacity, repeats.min(MAX_REPEATS));
        }
        let bytes = Bytes::from(packet.encode_to_vec());
        let size = bytes.len() as u64;
        let has_state = packet.state.is_some_and(|state| state.count > 0);
        self.sent.insert(
            packet.number,
            Sent { at: now, bytes: size, segment: packet.segment, has_state, was_idle: self.is_idle },
        );
        self.in_flight += size;
        self.stats.bytes_sent += size;
        self.stats.packets_sent += 1;
        self.next_number = packet.number + 1;
        self.last_sent = Some(now);
        self.unacknowledged = 0;
        bytes
    }

    /// The next packet that messages, an acknowledgement or the heartbeat call for.
    pub fn poll_packet(&mut self, now: Instant) -> Option<Bytes> {
        let bulk = if self.is_throttled() && self.last_sent != Some(now) { BULK_PACKETS } else { 0 };
        let due = self.unacknowledged > (BULK_PACKETS - 1) * self.max_packet
            || self.last_sent.is_none_or(|at| now >= at + self.interval())
            || !self.outbound.is_empty() && self.backlog() >= bulk * self.max_packet && self.claim_capacity();
        if due { Some(self.packet(now, Packet::default())) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packet_numbers_pass_16_and_32_bits() {
        for start in [(1 << 16) - 5, (1 << 32) - 5] {
            let mut now = Instant::now();
            let [mut a, mut b] = [(); 2].map(|()| Channel::new(Epoch(1), 200, now));
            a.next_number = start;
            a.send(Body::Part(vec![7; 5_000].into()));
            for round in 0..20 {
                now += Channel::HEARTBEAT;
                for (index, packet) in std::iter::from_fn(|| a.poll_packet(now)).enumerate() {
                    if round > 0 || index % 3 > 0 {
                        b.receive(now, packet);
                    }
                }
                a.receive(now, b.poll_packet(now).unwrap());
            }
            assert_eq!(b.next_message(), Ok(Some(Body::Part(vec![7; 5_000].into()))));
            assert!(a.is_flushed());
        }
    }
}
