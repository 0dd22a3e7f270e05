//! A worker's end of a lease, whatever it runs.

use std::{collections::VecDeque, time::Instant};

use bytes::Bytes;
use fogline_protocol::{
    Epoch, Malformed,
    lease::{Empty, Offer, Packet, note::Body},
    limits::{LEASE_EXPIRY, MAX_PACKET_BYTES},
};
use fogline_replication::Channel;
use fogline_simulation::Asset;

use crate::{AssetStore, Downloader, LINGER};

/// Keeps the channel to the owner, takes its assets, and knows when the lease has ended or expired.
#[derive(Debug)]
pub struct LeaseServer<A> {
    pub channel: Channel,
    pub downloader: Downloader<A>,
    /// Whole messages that have arrived and have not been read.
    unread: VecDeque<Result<Body, Malformed>>,
    last_heard: Instant,
    ended_at: Option<Instant>,
    failure: Option<String>,
}

impl<A: Asset> LeaseServer<A> {
    pub fn new(epoch: Epoch, now: Instant) -> Self {
        Self::with_channel(Channel::new(epoch, MAX_PACKET_BYTES, now), now)
    }

    pub fn with_channel(channel: Channel, now: Instant) -> Self {
        Self {
            channel,
            downloader: Downloader::default(),
            unread: VecDeque::new(),
            last_heard: now,
            ended_at: None,
            failure: None,
        }
    }

    /// Takes a datagram, and returns its packet if that is a new one of this lease. An ended lease still takes
    /// acknowledgements, but drops any message.
    pub fn receive(&mut self, now: Instant, datagram: Bytes) -> Option<Packet> {
        let packet = self.channel.receive(now, datagram)?;
        self.last_heard = now;
        while let Some(message) = self.channel.next_message().transpose() {
            let is_broken = message.is_err();
            if !self.has_ended() {
                self.unread.push_back(message);
            }
            if is_broken {
                break;
            }
        }
        Some(packet)
    }

    /// The next message for the workload. Assets and a request to stop are dealt with here, and `check_offer` may
    /// refuse an asset before any of it is sent.
    pub fn next_message(
        &mut self,
        now: Instant,
        store: &dyn AssetStore<A>,
        mut check_offer: impl FnMut(&Offer) -> Result<(), Malformed>,
    ) -> Result<Option<Body>, Malformed> {
        while let Some(message) = self.unread.pop_front().transpose()? {
            if let Body::Offer(offer) = &message {
                check_offer(offer)?;
            }
            match self.downloader.on_message(message, store)? {
                Some(Body::Stop(_)) => self.end(now, Body::Ended(Empty {})),
                Some(message) => return Ok(Some(message)),
                None => {}
            }
        }
        self.downloader.pump(&mut self.channel, store).map(|()| None)
    }

    /// Sends whatever the channel has that is due.
    pub fn flush(&mut self, now: Instant, emit: impl FnMut(Bytes)) {
        std::iter::from_fn(|| self.channel.poll_packet(now)).for_each(emit);
    }

    /// Asks the owner to move the group.
    pub fn drain(&mut self) {
        self.send_unless_ended(Body::Draining(Empty {}));
    }

    /// Asks the owner to move the group if another worker will take it.
    pub fn retire(&mut self) {
        self.send_unless_ended(Body::Retiring(Empty {}));
    }

    /// Ends the lease for bad input or a crash, and sends the owner the reason.
    pub fn fail(&mut self, now: Instant, reason: String) {
        if !self.has_ended() {
            self.failure = Some(reason.clone());
            self.end(now, Body::Failed(reason));
        }
    }

    /// Ends the lease without counting it as failed.
    pub fn end(&mut self, now: Instant, last_message: Body) {
        self.send_unless_ended(last_message);
        self.ended_at.get_or_insert(now);
        self.channel.is_low_rate = false;
        self.downloader = Downloader::default();
        self.unread = VecDeque::new();
    }

    fn send_unless_ended(&mut self, message: Body) {
        if !self.has_ended() {
            self.channel.send(message);
        }
    }

    /// The memory of the messages and assets that are on their way.
    pub fn held_bytes(&self) -> usize {
        self.channel.held_bytes() + self.downloader.incoming_bytes()
    }

    pub fn last_heard(&self) -> Instant {
        self.last_heard
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    pub fn has_ended(&self) -> bool {
        self.ended_at.is_some()
    }

    /// Whether the lease can be dropped: its last message has been delivered, or its owner has long been silent.
    pub fn is_over(&self, now: Instant) -> bool {
        let is_done = self.ended_at.is_some_and(|at| self.channel.is_flushed() || now >= at + LINGER);
        is_done || now >= self.last_heard + LEASE_EXPIRY
    }
}
