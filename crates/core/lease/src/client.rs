//! The owner's end of a lease, whatever it runs.

use std::time::{Duration, Instant};

use fogline_protocol::{Epoch, Malformed, lease::note::Body, limits::MAX_PACKET_BYTES, one_line};
use fogline_replication::Channel;
use fogline_simulation::Asset;

use crate::{LeaseEndCause, Uploader};

/// The most of one frame that counts as a worker's silence. The rest of a longer frame is the game's own hitch.
pub const LONGEST_FRAME: Duration = Duration::from_millis(100);

/// Keeps the channel to the worker, uploads the group's assets, and knows when the worker has ended or fallen silent.
#[derive(Debug)]
pub struct LeaseClient<A> {
    pub channel: Channel,
    pub uploader: Uploader<A>,
    /// The worker is shutting down, and wants the group moved.
    pub is_draining: bool,
    /// The worker would like the group moved. The worker repeats its request, so whoever acts on this flag clears it.
    pub is_retiring: bool,
    ended: Option<LeaseEndCause>,
    /// Game time since the worker's last packet.
    silence: Duration,
}

impl<A: Asset> LeaseClient<A> {
    pub fn new(epoch: Epoch, now: Instant) -> Self {
        Self {
            channel: Channel::new(epoch, MAX_PACKET_BYTES, now),
            uploader: Uploader::default(),
            is_draining: false,
            is_retiring: false,
            ended: None,
            silence: Duration::ZERO,
        }
    }

    /// Call it when the channel has taken a new packet.
    pub fn on_packet(&mut self) {
        self.silence = Duration::ZERO;
    }

    /// The next message for the workload. Messages about assets, or about the lease itself, are dealt with here.
    pub fn next_message(&mut self) -> Result<Option<Body>, Malformed> {
        while let Some(message) = self.channel.next_message()? {
            match self.uploader.on_message(message)? {
                Some(Body::Draining(_)) => self.is_draining = true,
                Some(Body::Retiring(_)) => self.is_retiring = true,
                Some(Body::Ended(_)) => self.end(LeaseEndCause::Ended("the worker ended the lease".into())),
                Some(Body::Failed(reason)) => {
                    self.end(LeaseEndCause::Ended(format!("the worker failed: {}", one_line(&reason))));
                }
                Some(message) => return Ok(Some(message)),
                None => {}
            }
        }
        Ok(None)
    }

    /// Queues what the uploader has ready to go.
    pub fn pump_assets(&mut self) {
        self.uploader.pump(&mut self.channel);
    }

    /// Marks the lease as ended. If it has ended already, the first cause is kept.
    pub fn end(&mut self, cause: LeaseEndCause) {
        self.ended.get_or_insert(cause);
    }

    pub fn end_for_bad_message(&mut self, error: &Malformed) {
        self.end(LeaseEndCause::Ended(format!("the worker broke the protocol: {error}")));
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    pub fn count_frame(&mut self, elapsed: Duration) {
        self.silence += elapsed.min(LONGEST_FRAME);
    }

    pub fn silence(&self) -> Duration {
        self.silence
    }

    /// Why nothing more can be expected of the worker: it has ended, or been silent for longer than `silence_limit`.
    pub fn failure(&self, silence_limit: Duration) -> Option<LeaseEndCause> {
        self.ended.clone().or((self.silence > silence_limit).then_some(LeaseEndCause::Silence))
    }

    pub fn rtt(&self) -> Duration {
        self.channel.stats().rtt.unwrap_or_default()
    }
}
