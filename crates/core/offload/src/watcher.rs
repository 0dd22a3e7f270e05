//! A viewer that is not the owner. It follows whichever epoch the controller has committed.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::AssetStore;
use fogline_protocol::{
    Epoch, Malformed, ObjectId, Seq, Tick,
    lease::{MembershipUpdate, Packet, note::Body},
    limits::{LEASE_EXPIRY, MAX_INDICES, MAX_PACKET_BYTES, MAX_RATE},
};
use fogline_replication::{Channel, Unpacker};
use fogline_simulation::Description;
use prost::Message;

use crate::{
    Playout, PlayoutClock, StreamProgress, Viewer, arrivals::Arrivals, server::MAX_LEAD, source::StateSource,
    spawns::SpawnReceiver,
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
    channel: Channel,
    unpacker: Unpacker,
    source: StateSource<D>,
    committed: Option<Tick>,
    /// Arrivals are recorded only after the commit, since a candidate runs fast to catch up.
    arrivals: Arrivals,
    last_heard: Instant,
    /// The objects that exist at the time shown, and the changes to come.
    objects: Option<BTreeSet<ObjectId>>,
    membership_updates: VecDeque<MembershipUpdate>,
    spawn_receiver: Option<SpawnReceiver<D>>,
}

impl<D: Description> EpochStream<D> {
    fn read(&mut self, now: Instant, packet: Bytes) -> Result<(), Malformed> {
        let Some((packet, samples)) = self.unpacker.receive(&mut self.channel, now, packet)? else {
            return Ok(());
        };
        self.last_heard = now;
        if let Some(state) = &packet.state {
            self.source.on_state(state, samples);
            if self.committed.is_some() {
                self.arrivals.record(now, state.tick);
            }
        }
        while let Some(message) = self.channel.next_message()? {
            match (message, &mut self.spawn_receiver) {
                (Body::Events(events), None) => self.source.on_events(events, |_| true)?,
                (Body::Events(_), Some(_)) => {}
                (Body::Commit(tick), _) => self.committed = Some(Tick(tick)),
                (Body::MembershipUpdate(membership_update), _) => {
                    self.membership_updates.push_back(membership_update)
                }
                (message, Some(spawn_receiver)) => spawn_receiver.messages.push_back(message),
                _ => return Err(Malformed::new("a watcher was sent a message that is not for watchers")),
            }
        }
        Ok(())
    }

    /// Applies the membership updates up to `tick`. Returns whether there were any.
    fn apply_membership_updates(&mut self, tick: Tick) -> bool {
        let waiting = self.membership_updates.len();
        while let Some(membership_update) =
            self.membership_updates.pop_front_if(|membership_update| membership_update.tick <= tick.0)
        {
            let objects = self.objects.get_or_insert_default();
            objects.extend(
                membership_update
                    .added
                    .into_iter()
                    .map(ObjectId::from_bits)
                    .filter(|id| id.index() < MAX_INDICES),
            );
            for id in membership_update.removed {
                objects.remove(&ObjectId::from_bits(id));
            }
        }
        self.membership_updates.len() < waiting
    }
}

/// Shows another session's group, from the streams of its authorities.
#[derive(Debug)]
pub struct Watcher<D: Description> {
    tick_hz: u32,
    viewer: Viewer<D>,
    streams: BTreeMap<Epoch, EpochStream<D>>,
    following: Option<Epoch>,
    shown_to: Seq,
    /// Whether the objects on screen may differ from those that the stream says exist.
    is_stale: bool,
    clock: PlayoutClock,
    wants_bodies: bool,
}

impl<D: Description> Watcher<D> {
    pub fn new(tick_hz: u32) -> Self {
        Self {
            tick_hz,
            viewer: Viewer::new(tick_hz),
            streams: BTreeMap::new(),
            following: None,
            shown_to: Seq(0),
            is_stale: false,
            clock: PlayoutClock::new(tick_hz),
            wants_bodies: false,
        }
    }

    /// A watcher that is sent each object's body, and reads no events.
    pub fn of_bodies(tick_hz: u32) -> Self {
        Self { wants_bodies: true, ..Self::new(tick_hz) }
    }

    /// Passes on the spawn command of each body that has arrived. Each new authority sends them all again. A stream
    /// that breaks the protocol is dropped.
    pub fn read_bodies(
        &mut self,
        store: &dyn AssetStore<D::Asset>,
        mut on_spawn: impl FnMut(D::Command) -> Result<(), Malformed>,
    ) {
        self.streams.retain(|_, EpochStream { channel, spawn_receiver, .. }| {
            spawn_receiver
                .as_mut()
                .is_none_or(|spawn_receiver| spawn_receiver.read(channel, store, &mut on_spawn).is_ok())
        });
    }

    /// Whether the watcher has received all the bodies that existed when it began to watch.
    pub fn has_bodies(&self) -> bool {
        self.streams.values().any(|stream| {
            stream.spawn_receiver.as_ref().is_some_and(|spawn_receiver| spawn_receiver.has_caught_up)
        })
    }

    pub fn viewer(&self) -> &Viewer<D> {
        &self.viewer
    }

    pub fn following(&self) -> Option<Epoch> {
        self.following
    }

    pub fn next_event(&mut self) -> Option<D::Event> {
        self.viewer.next_event()
    }

    /// Asks the authority of `epoch` for its stream, unless a later one is being followed.
    pub fn watch(&mut self, now: Instant, epoch: Epoch) {
        // The owner's screen, from which an epoch may start, can be behind this one.
        let diverged_at =
            Tick(self.viewer.tick().0.saturating_sub(MAX_LEAD.as_secs() * u64::from(self.tick_hz)));
        if Some(epoch) > self.following && !self.streams.contains_key(&epoch) {
            let mut channel = Channel::new(epoch, MAX_PACKET_BYTES, now);
            if self.wants_bodies {
                channel.send(Body::Describe(Default::default()));
            }
            self.streams.insert(
                epoch,
                EpochStream {
                    channel,
                    spawn_receiver: self.wants_bodies.then(SpawnReceiver::new),
                    unpacker: Unpacker::new(self.tick_hz),
                    source: StateSource::remote(epoch, self.tick_hz, diverged_at),
                    committed: None,
                    arrivals: Arrivals::default(),
                    last_heard: now,
                    objects: None,
                    membership_updates: VecDeque::new(),
                },
            );
        }
    }

    /// When a packet of the stream on screen last arrived.
    pub fn last_heard(&self) -> Option<Instant> {
        self.streams.get(&self.following?).map(|stream| stream.last_heard)
    }

    /// When a packet of any stream last arrived, such as one that is still sending its first objects.
    pub(crate) fn last_heard_any(&self) -> Option<Instant> {
        self.streams.values().map(|stream| stream.last_heard).max()
    }

    /// Whether the group's state is coming.
    pub fn is_live(&self, now: Instant) -> bool {
        self.last_heard().is_some_and(|last_heard| now < last_heard + LIVE_LIMIT)
    }

    /// Drops every stream, so that each can be asked for afresh. The screen stays as it is until one has come.
    pub fn restart(&mut self) {
        self.streams = BTreeMap::new();
        self.following = None;
    }

    /// Takes a packet. A stream that breaks the protocol is dropped.
    pub fn receive(&mut self, now: Instant, packet: Bytes) -> Result<(), Malformed> {
        let epoch = Epoch(Packet::decode(packet.clone()).map_or(0, |packet| packet.epoch));
        let outcome = self.streams.get_mut(&epoch).map_or(Ok(()), |stream| stream.read(now, packet));
        if outcome.is_err() {
            self.streams.remove(&epoch);
        }
        outcome
    }

    pub fn frame(&mut self, now: Instant, elapsed: Duration, mut emit: impl FnMut(Epoch, Bytes)) {
        self.streams
            .retain(|epoch, stream| Some(*epoch) == self.following || now < stream.last_heard + LEASE_EXPIRY);
        self.advance(now, elapsed);
        self.show();
        self.switch_to_latest();
        if let Some(stream) = self.following.and_then(|epoch| self.streams.get_mut(&epoch)) {
            self.viewer.draw(&mut stream.source);
        }
        for (&epoch, EpochStream { channel, .. }) in &mut self.streams {
            std::iter::from_fn(|| channel.poll_packet(now)).for_each(|packet| emit(epoch, packet));
        }
    }

    /// Advances the time on screen. The latest epoch that has been committed sets the pace.
    fn advance(&mut self, now: Instant, elapsed: Duration) {
        let mut committed = self.streams.values().rev().filter(|stream| stream.committed.is_some());
        let leading = committed.find_map(|stream| Some((stream, stream.source.timeline.newest()?)));
        let Some((EpochStream { arrivals, channel, .. }, newest)) = leading else { return };
        if let Some(ticks_per_second) = arrivals.ticks_per_second() {
            self.clock.rate = (ticks_per_second as f32 / self.tick_hz as f32).min(MAX_RATE);
        }
        let progress = StreamProgress {
            newest_tick: newest.0,
            age: arrivals.last().map_or(Duration::ZERO, |at| now.saturating_duration_since(at)),
            gap: arrivals.usual_gap().unwrap_or_default().max(MIN_GAP),
            link: channel.stats(),
        };
        let (Playout::Smooth(time) | Playout::Leap(time)) =
            self.clock.follow(self.viewer.time(), elapsed, progress, MAX_DISTANCE);
        self.viewer.advance_to(time);
    }

    fn show(&mut self) {
        let Some(stream) = self.following.and_then(|epoch| self.streams.get_mut(&epoch)) else { return };
        let tick = self.viewer.tick();
        let time = self.viewer.time();
        self.shown_to = self.shown_to.max(stream.source.timeline.advance_to(tick).applied);
        self.is_stale |= stream.apply_membership_updates(tick);
        if let Some(objects) = stream.objects.as_ref().filter(|_| self.is_stale) {
            let interpolated = &mut self.viewer.interpolated;
            let gone: Vec<_> =
                interpolated.iter().map(|(id, _)| id).filter(|id| !objects.contains(id)).collect();
            for id in gone {
                interpolated.remove(id);
            }
            for &id in objects {
                if let (None, Some((motion, _))) =
                    (interpolated.get(id), stream.source.timeline.motion(id, time))
                {
                    interpolated.insert(id, motion);
                }
            }
            self.is_stale = interpolated.len() < objects.len();
        }
        self.viewer.deliver_due(&mut stream.source);
    }

    fn switch_to_latest(&mut self) {
        let tick = self.viewer.tick();
        let later = self.streams.iter_mut().rev().take_while(|(epoch, _)| Some(**epoch) > self.following);
        for (&epoch, stream) in later {
            stream.apply_membership_updates(tick);
            let is_caught_up = stream.source.covers(tick).is_some_and(|stamp| stamp.applied >= self.shown_to);
            if is_caught_up && stream.objects.is_some() && stream.committed.is_some_and(|from| from <= tick) {
                self.viewer.switch_to(&mut stream.source, self.shown_to);
                self.following = Some(epoch);
                self.is_stale = true;
                self.streams = self.streams.split_off(&epoch);
                return self.show();
            }
        }
    }
}
