//! Either end of a component group's lease: its channel, and what both ends keep about it.

use std::{collections::VecDeque, time::Instant};

use bytes::Bytes;
use fogline_protocol::{
    Epoch, Malformed,
    components::{Note, Value, note::Body as ComponentMessage},
    lease::note::Body,
    limits::MAX_PACKET_BYTES,
};
use fogline_replication::Channel;
use prost::Message;

use crate::{
    bandwidth_estimator::BandwidthEstimator,
    pipeline::{Pipeline, Values, is_same},
    wiring::Wires,
};

pub(crate) const MAX_PROBE_BYTES: u32 = 32 << 10;

#[derive(Debug)]
pub(crate) struct ValueChannel {
    pub(crate) channel: Channel,
    /// Of the way towards this end.
    pub(crate) bandwidth: BandwidthEstimator,
    pub(crate) messages: VecDeque<Body>,
    /// The last value of each wire, each way.
    sent: Values,
    received: Values,
}

pub(crate) fn encode_message(component_message: ComponentMessage) -> Body {
    Body::Components(Note { body: Some(component_message) }.encode_to_vec().into())
}

/// `None` is a message of a kind that this build does not know.
pub(crate) fn decode_message(bytes: Bytes) -> Result<Option<ComponentMessage>, Malformed> {
    Ok(Note::decode(bytes)?.body)
}

impl ValueChannel {
    pub(crate) fn new(epoch: Epoch, now: Instant) -> Self {
        let [sent, received] = [(); 2].map(|()| vec![None; Wires::BITS as usize]);
        let (bandwidth, messages) = Default::default();
        Self { channel: Channel::new(epoch, MAX_PACKET_BYTES, now), bandwidth, messages, sent, received }
    }

    /// Returns whether the packet was a new one of this lease.
    pub(crate) fn receive(&mut self, now: Instant, packet: Bytes) -> Result<bool, Malformed> {
        let bytes = packet.len();
        if self.channel.receive(now, packet).is_none() {
            return Ok(false);
        }
        while let Some(message) = self.channel.next_message()? {
            self.messages.push_back(message);
        }
        self.bandwidth.on_packet(
            now,
            bytes,
            self.channel.has_partial_message() && bytes > MAX_PACKET_BYTES / 2,
        );
        Ok(true)
    }

    pub(crate) fn send_message(&mut self, component_message: ComponentMessage) {
        self.channel.send(encode_message(component_message));
    }

    pub(crate) fn pad(&mut self, bytes: u32) {
        self.send_message(ComponentMessage::Padding(vec![0; bytes.min(MAX_PROBE_BYTES) as usize].into()));
    }

    pub(crate) fn send_values(&mut self, pipeline: &mut Pipeline) {
        pipeline.send(|pass, wire, value| {
            let is_known = self.sent[wire].replace(value.clone()).is_some_and(|last| is_same(&last, value));
            self.send_message(ComponentMessage::Value(Value {
                pass,
                wire: wire as u32,
                data: (!is_known).then(|| value.clone()),
            }));
        });
    }

    pub(crate) fn take_value(
        &mut self,
        pipeline: &mut Pipeline,
        Value { pass, wire, data }: Value,
    ) -> Result<(), Malformed> {
        let last = self.received.get_mut(wire as usize).ok_or(Malformed::new("a value is for no wire"))?;
        *last = data.or(last.take());
        pipeline.receive(
            pass,
            wire as usize,
            last.clone().ok_or(Malformed::new("a wire's first value is missing"))?,
        )
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.received.iter().flatten().map(Bytes::len).sum()
    }

    pub(crate) fn flush(&mut self, now: Instant, emit: impl FnMut(Bytes)) {
        std::iter::from_fn(|| self.channel.poll_packet(now)).for_each(emit);
    }
}
