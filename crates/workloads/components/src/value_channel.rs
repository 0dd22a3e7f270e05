//! How values cross a component group's lease. Each end has one of these beside its channel.

use std::time::Instant;

use bytes::Bytes;
use fogline_protocol::{
    Malformed,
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

pub(crate) const MAX_PADDING_BYTES: u32 = 32 << 10;

#[derive(Debug)]
pub(crate) struct ValueChannel {
    /// Estimates the link towards this end.
    pub(crate) bandwidth: BandwidthEstimator,
    /// The last value that was sent on each wire, and the last that was received.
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

/// A message of padding, which the other end times to learn the link's bandwidth.
pub(crate) fn padding(bytes: u32) -> Body {
    encode_message(ComponentMessage::Padding(vec![0; bytes.min(MAX_PADDING_BYTES) as usize].into()))
}

impl ValueChannel {
    pub(crate) fn new() -> Self {
        let no_values = vec![None; Wires::BITS as usize];
        Self { bandwidth: BandwidthEstimator::default(), sent: no_values.clone(), received: no_values }
    }

    /// Times a new packet of this many bytes. Call it once the channel's whole messages have been taken.
    pub(crate) fn on_packet(&mut self, now: Instant, bytes: usize, channel: &Channel) {
        self.bandwidth.on_packet(now, bytes, channel.has_partial_message() && bytes > MAX_PACKET_BYTES / 2);
    }

    /// A value that is the same as its wire's last is sent without its data.
    pub(crate) fn send_values(&mut self, pipeline: &mut Pipeline, channel: &mut Channel) {
        pipeline.send(|pass, wire, value| {
            let is_known = self.sent[wire].replace(value.clone()).is_some_and(|last| is_same(&last, value));
            let data = (!is_known).then(|| value.clone());
            channel.send(encode_message(ComponentMessage::Value(Value { pass, wire: wire as u32, data })));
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
}
