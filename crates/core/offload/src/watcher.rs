//! A viewer that is not the owner. It follows whichever epoch the controller has committed.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_lease::AssetStore;
use fogline_protocol::{
    Epoch, Malformed, ObjectId, Seq, Tick,
    lease::{MembershipUpdate, Packet, note::Body},
    limits::{LEASE_EXPIRY, MAX_INDICES, MAX_PACKET_BYTES, MAX_RATE},
};
use fogline_replication::{Channel, CommandStamp, Timeline, Unpacker};
use fogline_simulation::Description;
use prost::Message;

use crate::{
    FollowedStream, Follower, Member, Members, Membership, Playout, StreamProgress, Viewer,
    arrivals::Arrivals, server::MAX_LEAD, source::StateSource, spawns::SpawnReceiver,
};

/// A screen that is further behind its stream than this skips ahead. After a hand-over it is behind by the new worker's
/// lead, which it should make up smoothly.
const MAX_DISTANCE: Duration = Duration::from_secs(2);
/// However fast the ticks come, the screen keeps as far behind as if they came this far apart.
const MIN_GAP: Duration = Duration::from_millis(33);
/// A stream that has been silent for this long is not live.
const LIVE_LIMIT: Duration = Duration::from_millis(500);

/// What has come from the authority of one epoch.
#[derive(Debug)]
struct EpochStream<D: Description> {
    tick_hz: u32,
    channel: Channel,
    unpacker: Unpacker,
    source: StateSource<D>,
    committed: Option<Tick>,
    /// Arrivals are recorded only after the commit, since a candidate runs fast to catch up.
    arrivals: Arrivals,
    last_heard: Instant,
    membership: Membership<()>,
    spawn_receiver: Option<SpawnReceiver<D>>,
    reads_events: bool,
}

impl<D: Description> EpochStream<D> {
    fn read(&mut self, now: Instant, packet: Bytes) -> Result<(), Malformed> {
        let Some((packet, samples)) = self.unpacker.receive(&mut self.channel, now, packet)? else {
            return Ok(());
        };
        self.last_heard = now;
        if let Some(state) = &packet.state {
            self.source.timeline.receive(state, samples);
            if self.committed.is_some() {
                self.arrivals.record(now, state.tick);
            }
        }
        while let Some(message) = self.channel.next_message()? {
            match (message, &mut self.spawn_receiver) {
                (Body::Events(events), _) if self.reads_events => self.source.on_events(events, |_| true)?,
                (Body::Events(_), _) => {}
                (Body::Commit(tick), _) => self.committed = Some(Tick(tick)),
                (Body::MembershipUpdate(update), _) => self.queue_membership_update(update),
                (message, Some(spawn_receiver)) => spawn_receiver.messages.push_back(message),
                _ => return Err(Malformed::new("a watcher was sent a message that is not for watchers")),
            }
        }
        Ok(())
    }

    fn queue_membership_update(&mut self, update: MembershipUpdate) {
        let added = update.added.into_iter().map(ObjectId::from_bits).filter(|id| id.index() < MAX_INDICES);
        let mut added: Members<()> = added.map(|id| (id, Member { alias: id, object: () })).collect();
        let removed: Vec<_> = update.removed.into_iter().map(ObjectId::from_bits).collect();
        // A group never uses an id twice, so an object that is in both lists has come and gone.
        for id in &removed {
            added.remove(id);
        }
        self.membership.queue(Tick(update.tick), removed, added);
    }
}

impl<D: Description> FollowedStream for EpochStream<D> {
    type Object = ();

    /// Only an epoch that has been committed sets the pace.
    fn progress(&self, now: Instant) -> Option<StreamProgress> {
        self.committed?;
        let rate = |ticks_per_second: f64| (ticks_per_second as f32 / self.tick_hz as f32).min(MAX_RATE);
        Some(StreamProgress {
            tick_hz: self.tick_hz,
            rate: self.arrivals.ticks_per_second().map(rate),
            newest_tick: self.source.timeline.newest()?.0,
            age: self.arrivals.last().map_or(Duration::ZERO, |at| now.saturating_duration_since(at)),
            gap: self.arrivals.usual_gap().unwrap_or_default().max(MIN_GAP),
            link: self.channel.stats(),
        })
    }

    fn contents(&mut self) -> Option<(&mut Timeline, &mut Membership<()>)> {
        Some((&mut self.source.timeline, &mut self.membership))
    }
}

/// Shows another session's group, from the streams of its authorities.
#[derive(Debug)]
pub struct Watcher<D: Description> {
    tick_hz: u32,
    viewer: Viewer<D>,
    follower: Follower<EpochStream<D>>,
    /// The last of the owner's commands whose effect has been on screen.
    shown_to: Seq,
    /// Whether each stream is asked for its objects' bodies, which [`Self::read_bodies`] then gives.
    pub wants_bodies: bool,
    reads_events: bool,
}

impl<D: Description> Watcher<D> {
    pub fn new(tick_hz: u32) -> Self {
        Self {
            tick_hz,
            viewer: Viewer::new(tick_hz),
            follower: Follower::default(),
            shown_to: Seq(0),
            wants_bodies: false,
            reads_events: true,
        }
    }

    /// A watcher that is sent each object's body, and reads no events.
    pub fn of_bodies(tick_hz: u32) -> Self {
        Self { wants_bodies: true, reads_events: false, ..Self::new(tick_hz) }
    }

    /// Passes on the spawn command of each body that has arrived or changed. Each new authority sends them all again. A stream
    /// that breaks the protocol is dropped.
    pub fn read_bodies(
        &mut self,
        store: &dyn AssetStore<D::Asset>,
        mut on_spawn: impl FnMut(D::Command) -> Result<(), Malformed>,
    ) {
        self.follower.streams.retain(|_, EpochStream { channel, spawn_receiver, .. }| {
            spawn_receiver
                .as_mut()
                .is_none_or(|spawn_receiver| spawn_receiver.read(channel, store, &mut on_spawn).is_ok())
        });
    }

    /// Whether the watcher has received all the bodies that existed when it began to watch.
    pub fn has_bodies(&self) -> bool {
        self.follower.streams.values().any(|stream| {
            stream.spawn_receiver.as_ref().is_some_and(|spawn_receiver| spawn_receiver.has_caught_up)
        })
    }

    pub fn viewer(&self) -> &Viewer<D> {
        &self.viewer
    }

    pub fn following(&self) -> Option<Epoch> {
        self.follower.following()
    }

    pub fn next_event(&mut self) -> Option<D::Event> {
        self.viewer.next_event()
    }

    /// Asks the authority of `epoch` for its stream, unless a later one is being followed.
    pub fn watch(&mut self, now: Instant, epoch: Epoch) {
        // The owner's screen, from which an epoch may start, can be behind this one.
        let diverged_at =
            Tick(self.viewer.tick().0.saturating_sub(MAX_LEAD.as_secs() * u64::from(self.tick_hz)));
        if Some(epoch) > self.follower.following() && !self.follower.streams.contains_key(&epoch) {
            let mut channel = Channel::new(epoch, MAX_PACKET_BYTES, now);
            if self.wants_bodies {
                channel.send(Body::Describe(Default::default()));
            }
            self.follower.streams.insert(
                epoch,
                EpochStream {
                    tick_hz: self.tick_hz,
                    channel,
                    spawn_receiver: self.wants_bodies.then(SpawnReceiver::new),
                    reads_events: self.reads_events,
                    unpacker: Unpacker::new(self.tick_hz),
                    source: StateSource::remote(epoch, self.tick_hz, diverged_at),
                    committed: None,
                    arrivals: Arrivals::default(),
                    last_heard: now,
                    membership: Membership::default(),
                },
            );
        }
    }

    /// When a packet of the stream on screen last arrived.
    pub fn last_heard(&self) -> Option<Instant> {
        self.follower.followed().map(|stream| stream.last_heard)
    }

    /// When a packet of any stream last arrived, such as one that is still sending its first objects.
    pub(crate) fn last_heard_any(&self) -> Option<Instant> {
        self.follower.streams.values().map(|stream| stream.last_heard).max()
    }

    /// Whether the group's state is coming.
    pub fn is_live(&self, now: Instant) -> bool {
        self.last_heard().is_some_and(|last_heard| now < last_heard + LIVE_LIMIT)
    }

    /// Drops every stream, so that each can be asked for afresh. The screen stays as it is until one has come.
    pub fn restart(&mut self) {
        self.follower.restart();
    }

    /// Takes a packet. A stream that breaks the protocol is dropped.
    pub fn receive(&mut self, now: Instant, packet: Bytes) -> Result<(), Malformed> {
        let epoch = Epoch(Packet::decode(packet.clone()).map_or(0, |packet| packet.epoch));
        let outcome = self.follower.streams.get_mut(&epoch).map_or(Ok(()), |stream| stream.read(now, packet));
        if outcome.is_err() {
            self.follower.streams.remove(&epoch);
        }
        outcome
    }

    pub fn frame(&mut self, now: Instant, elapsed: Duration, mut emit: impl FnMut(Epoch, Bytes)) {
        let following = self.follower.following();
        self.follower
            .streams
            .retain(|epoch, stream| Some(*epoch) == following || now < stream.last_heard + LEASE_EXPIRY);
        let (Playout::Smooth(time) | Playout::Leap(time)) =
            self.follower.advance(now, elapsed, self.viewer.time(), MAX_DISTANCE);
        self.viewer.advance_to(time);
        self.show();
        self.switch_to_latest();
        if let Some(stream) = self.follower.followed_mut() {
            self.viewer.draw(&mut stream.source);
        }
        for (&epoch, stream) in &mut self.follower.streams {
            while let Some(packet) = stream.channel.poll_packet(now) {
                emit(epoch, packet);
            }
        }
    }

    /// Brings the objects and events on screen up to the time shown.
    fn show(&mut self) {
        let stamp = self.follower.update_objects(self.viewer.time(), &mut self.viewer.interpolated, |_| {});
        self.shown_to = self.shown_to.max(stamp.unwrap_or_default().applied);
        if let Some(stream) = self.follower.followed_mut() {
            self.viewer.deliver_due(&mut stream.source);
        }
    }

    /// Switches to a later epoch once it has been committed, and has every command that has been shown.
    fn switch_to_latest(&mut self) {
        let tick = self.viewer.tick();
        let may_show = |stream: &EpochStream<D>, stamp: CommandStamp| {
            stamp.applied >= self.shown_to && stream.committed.is_some_and(|from| from <= tick)
        };
        if self
            .follower
            .switch_to_latest(self.viewer.time(), &mut self.viewer.interpolated, may_show)
            .is_some()
            && let Some(stream) = self.follower.followed_mut()
        {
            self.viewer.switch_to(&mut stream.source, self.shown_to);
            self.show();
        }
    }
}
