//! The game's end of one lease.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_lease::{LeaseEndCause, Notice, Uploader};
use fogline_protocol::{
    Epoch, Malformed,
    components::{Report, note::Body as ComponentMessage},
    lease::note::Body,
    one_line,
};

use crate::{
    Graph, Module,
    pipeline::Pipeline,
    value_channel::{ValueChannel, decode_message, encode_message},
};

/// Beyond a round trip and the worker's longest run.
const SILENCE: Duration = Duration::from_millis(300);
/// A candidate may have modules to compile.
const CANDIDATE_SILENCE: Duration = Duration::from_secs(3);
const CANDIDATE_LIMIT: Duration = Duration::from_secs(30);
/// A worker that talks and finishes no pass is given up on, once nothing has crossed for this long.
const STALL: Duration = Duration::from_secs(10);
/// A longer frame is the game's own hitch, and says nothing of the worker.
const LONGEST_FRAME: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(super) struct ComponentClient {
    pub(super) value_channel: ValueChannel,
    uploader: Uploader<Module>,
    pub(super) opened: Instant,
    /// `None` until the worker is ready.
    pub(super) report: Option<Report>,
    ended: Option<LeaseEndCause>,
    has_notified_drain: bool,
    /// Game time since its last packet, and since a pass last finished while one was under way.
    pub(super) silent: Duration,
    pub(super) stalled: Duration,
}

impl ComponentClient {
    pub(super) fn new(epoch: Epoch, graph: &Graph, now: Instant) -> Self {
        let mut uploader = Uploader::default();
        uploader.offer(graph.modules());
        uploader.send(encode_message(ComponentMessage::Graph(graph.encode())));
        let (report, ended, has_notified_drain, silent, stalled) = Default::default();
        Self {
            value_channel: ValueChannel::new(epoch, now),
            uploader,
            opened: now,
            report,
            ended,
            has_notified_drain,
            silent,
            stalled,
        }
    }

    pub(super) fn epoch(&self) -> Epoch {
        self.value_channel.channel.epoch()
    }

    pub(super) fn end(&mut self, reason: String) {
        self.ended.get_or_insert(LeaseEndCause::Ended(reason));
    }

    /// `flow` is given if this is the lease that its passes are on.
    pub(super) fn receive(
        &mut self,
        now: Instant,
        packet: Bytes,
        pipeline: Option<&mut Pipeline>,
        notify: impl FnMut(Notice),
    ) {
        if self.ended.is_none()
            && let Err(error) = self.read(now, packet, pipeline, notify)
        {
            self.end(format!("the worker broke the protocol: {error}"));
        }
    }

    fn read(
        &mut self,
        now: Instant,
        packet: Bytes,
        mut pipeline: Option<&mut Pipeline>,
        mut notify: impl FnMut(Notice),
    ) -> Result<(), Malformed> {
        if self.value_channel.receive(now, packet)? {
            self.silent = Duration::ZERO;
        }
        while let Some(message) = self.value_channel.messages.pop_front() {
            match (message, &mut pipeline) {
                (Body::Need(hash), _) => self.uploader.on_need(&hash)?,
                (Body::Have(hash), _) => self.uploader.on_have(&hash)?,
                (Body::Draining(_), None) => self.end("the worker is shutting down".into()),
                (Body::Draining(_), _) if std::mem::replace(&mut self.has_notified_drain, true) => {}
                (Body::Draining(_), _) => notify(Notice::Draining(self.epoch())),
                (Body::Retiring(_), Some(_)) => notify(Notice::Retiring(self.epoch())),
                (Body::Retiring(_), None) => {}
                (Body::Failed(reason), _) => self.end(format!("the worker failed: {}", one_line(&reason))),
                (Body::Components(bytes), pipeline) => match (decode_message(bytes)?, pipeline) {
                    (Some(ComponentMessage::Value(value)), Some(pipeline)) => {
                        self.value_channel.take_value(pipeline, value)?
                    }
                    (Some(ComponentMessage::Report(report)), _) => self.report = Some(report),
                    (Some(ComponentMessage::Padding(_)) | None, _) => {}
                    _ => return Err(Malformed::new("it sent a message out of turn")),
                },
                _ => return Err(Malformed::new("it sent a message that only an owner sends")),
            }
        }
        Ok(())
    }

    pub(super) fn count_frame(&mut self, elapsed: Duration, is_waited_for: bool) {
        self.silent += elapsed.min(LONGEST_FRAME);
        let is_stuck = is_waited_for
            && self.value_channel.channel.backlog() == 0
            && !self.value_channel.channel.has_partial_message();
        self.stalled = if is_stuck { self.stalled + elapsed.min(LONGEST_FRAME) } else { Duration::ZERO };
    }

    /// Why nothing more can be expected of the worker, if so. `longest_run` is of its components.
    pub(super) fn failure(&self, now: Instant, longest_run: Duration) -> Option<LeaseEndCause> {
        let channel = &self.value_channel.channel;
        let (silence, is_late) = match self.report {
            Some(_) => {
                (SILENCE + channel.stats().rtt.unwrap_or_default() + 2 * longest_run, self.stalled > STALL)
            }
            None => (CANDIDATE_SILENCE, now > self.opened + CANDIDATE_LIMIT),
        };
        let cause = if self.silent > silence {
            Some(LeaseEndCause::Silence)
        } else {
            is_late.then_some(LeaseEndCause::Timeout)
        };
        self.ended.clone().or(cause)
    }

    pub(super) fn flush(&mut self, now: Instant, emit: impl FnMut(Bytes)) {
        self.uploader.pump(&mut self.value_channel.channel);
        self.value_channel.flush(now, emit);
    }
}
