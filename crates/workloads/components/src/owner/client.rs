//! The owner's end of a component group's lease.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_lease::{LONGEST_FRAME, LeaseClient, LeaseEndCause, Notice};
use fogline_protocol::{
    Epoch, Malformed,
    components::{Report, note::Body as ComponentMessage},
    lease::note::Body,
};

use crate::{
    Graph, Module,
    pipeline::Pipeline,
    value_channel::{ValueChannel, decode_message, encode_message},
};

/// How long a worker may be silent, beyond a round trip and twice its longest run.
const SILENCE: Duration = Duration::from_millis(300);
/// A candidate is allowed this longer silence, since it may have modules to compile.
const CANDIDATE_SILENCE: Duration = Duration::from_secs(3);
const CANDIDATE_LIMIT: Duration = Duration::from_secs(30);
/// A worker that sends heartbeats but finishes no pass is given up on, once no message has crossed for this long.
const STALL: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct ComponentClient {
    pub(super) lease: LeaseClient<Module>,
    pub(super) value_channel: ValueChannel,
    pub(super) opened: Instant,
    /// The worker's latest report. `None` until the worker is ready.
    pub(super) report: Option<Report>,
    has_notified_drain: bool,
    /// Game time for which a pass has been under way, with nothing crossing the link.
    pub(super) stalled: Duration,
}

impl ComponentClient {
    pub(super) fn new(epoch: Epoch, graph: &Graph, now: Instant) -> Self {
        let mut lease = LeaseClient::new(epoch, now);
        lease.uploader.offer(graph.modules());
        lease.uploader.send(encode_message(ComponentMessage::Graph(graph.encode())));
        Self {
            lease,
            value_channel: ValueChannel::new(),
            opened: now,
            report: None,
            has_notified_drain: false,
            stalled: Duration::ZERO,
        }
    }

    pub(super) fn epoch(&self) -> Epoch {
        self.lease.channel.epoch()
    }

    pub(super) fn end(&mut self, reason: String) {
        self.lease.end(LeaseEndCause::Ended(reason));
    }

    pub(super) fn send(&mut self, message: ComponentMessage) {
        self.lease.channel.send(encode_message(message));
    }

    pub(super) fn send_values(&mut self, pipeline: &mut Pipeline) {
        self.value_channel.send_values(pipeline, &mut self.lease.channel);
    }

    /// `pipeline` is given if the group's passes are on this lease, and not if the worker is only a candidate.
    pub(super) fn receive(
        &mut self,
        now: Instant,
        packet: Bytes,
        pipeline: Option<&mut Pipeline>,
        mut notify: impl FnMut(Notice),
    ) {
        if self.lease.has_ended() {
            return;
        }
        let is_candidate = pipeline.is_none();
        if let Err(error) = self.read(now, packet, pipeline) {
            self.lease.end_for_bad_message(&error);
        }
        if self.lease.is_draining && is_candidate {
            self.end("the worker is shutting down".into());
        } else if self.lease.is_draining && !std::mem::replace(&mut self.has_notified_drain, true) {
            notify(Notice::Draining(self.epoch()));
        }
        if std::mem::take(&mut self.lease.is_retiring) && !is_candidate {
            notify(Notice::Retiring(self.epoch()));
        }
    }

    fn read(
        &mut self,
        now: Instant,
        packet: Bytes,
        mut pipeline: Option<&mut Pipeline>,
    ) -> Result<(), Malformed> {
        let bytes = packet.len();
        if self.lease.channel.receive(now, packet).is_none() {
            return Ok(());
        }
        self.lease.on_packet();
        while let Some(message) = self.lease.next_message()? {
            let Body::Components(message) = message else {
                return Err(Malformed::new("it sent a message that only an owner sends"));
            };
            match (decode_message(message)?, &mut pipeline) {
                (Some(ComponentMessage::Value(value)), Some(pipeline)) => {
                    self.value_channel.take_value(pipeline, value)?
                }
                (Some(ComponentMessage::Report(report)), _) => self.report = Some(report),
                (Some(ComponentMessage::Padding(_)) | None, _) => {}
                _ => return Err(Malformed::new("it sent a message out of turn")),
            }
        }
        self.value_channel.on_packet(now, bytes, &self.lease.channel);
        Ok(())
    }

    pub(super) fn count_frame(&mut self, elapsed: Duration, is_waited_for: bool) {
        self.lease.count_frame(elapsed);
        let channel = &self.lease.channel;
        let is_stuck = is_waited_for && channel.backlog() == 0 && !channel.has_partial_message();
        self.stalled = if is_stuck { self.stalled + elapsed.min(LONGEST_FRAME) } else { Duration::ZERO };
    }

    /// Why nothing more can be expected of the worker, if so. `longest_run` is the time of its slowest component.
    pub(super) fn failure(&self, now: Instant, longest_run: Duration) -> Option<LeaseEndCause> {
        let (silence_limit, is_late) = match self.report {
            Some(_) => (SILENCE + self.lease.rtt() + 2 * longest_run, self.stalled > STALL),
            None => (CANDIDATE_SILENCE, now > self.opened + CANDIDATE_LIMIT),
        };
        self.lease.failure(silence_limit).or(is_late.then_some(LeaseEndCause::Timeout))
    }

    pub(super) fn flush(&mut self, now: Instant, emit: impl FnMut(Bytes)) {
        self.lease.pump_assets();
        std::iter::from_fn(|| self.lease.channel.poll_packet(now)).for_each(emit);
    }
}
