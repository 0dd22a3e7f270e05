//! An authority's end of its streams to viewers.

use std::{collections::BTreeMap, time::Instant};

use bytes::Bytes;
use fogline_protocol::{
    Epoch, Malformed, ObjectId, Seq, Tick, WatcherId,
    lease::{Events, MembershipUpdate, Packet, State, note::Body},
    limits::{LEASE_EXPIRY, MAX_MESSAGE_BYTES, MAX_PACKET_BYTES, MAX_WATCHERS},
};
use fogline_replication::{Channel, Feed, ObjectTable, ticks_per_round};
use fogline_simulation::{Asset, Description};
use prost::Message;

use crate::{source::TickEvents, spawns::SpawnSender};

/// A viewer with this much waiting for it misses the events that have no lasting effect.
const MAX_BACKLOG_BYTES: usize = 1 << 20;
/// A watcher sends no message that is longer than a hash.
const MAX_WATCHER_MESSAGE_BYTES: usize = 64;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Change {
    Added(ObjectId),
    /// The object looks different.
    Appearance(ObjectId),
    Removed(ObjectId),
    Moved(usize),
    Touched(usize, Seq),
}

/// The changes and events that an authority has yet to publish.
#[derive(Debug)]
pub(crate) struct TickDelta<E> {
    pub(crate) changes: Vec<Change>,
    pub(crate) events: Vec<TickEvents<E>>,
}

impl<E> Default for TickDelta<E> {
    fn default() -> Self {
        Self { changes: Vec::new(), events: Vec::new() }
    }
}

/// Sends state and events to one viewer.
#[derive(Debug)]
pub struct ReplicationSender {
    pub feed: Feed,
    ticks_per_round: u64,
    last_round: Option<(Tick, Instant)>,
}

impl ReplicationSender {
    pub fn new(tick_hz: u32, (table, applied): (&ObjectTable, Seq)) -> Self {
        Self {
            feed: Feed::new(tick_hz, table, applied),
            ticks_per_round: ticks_per_round(tick_hz),
            last_round: None,
        }
    }

    pub(crate) fn send_delta<D: Description>(&mut self, delta: &TickDelta<D::Event>, channel: &mut Channel) {
        for change in &delta.changes {
            match *change {
                Change::Added(_) | Change::Appearance(_) => {}
                Change::Removed(id) => self.feed.removed(id.index()),
                Change::Moved(index) => self.feed.moved(index),
                Change::Touched(index, seq) => self.feed.touched(index, seq),
            }
        }
        for TickEvents { tick, applied, events } in &delta.events {
            let has_capacity = channel.backlog() < MAX_BACKLOG_BYTES;
            let kept = events
                .iter()
                .filter(|event| has_capacity || D::echo(event).is_some() || D::transition(event).is_some());
            let events: Vec<_> = kept.map(D::encode_event).collect();
            if !events.is_empty() {
                channel.send(Body::Events(Events { tick: tick.0, applied: applied.0, events }));
            }
        }
    }

    /// When the next round is due if no step comes first.
    pub(crate) fn deadline(&self, channel: &Channel) -> Option<Instant> {
        // On an idle lease, the viewer's heartbeat prompts the round, which saves a wake-up.
        self.last_round.map(|(_, at)| at + channel.interval() * if channel.is_idle { 2 } else { 1 })
    }

    /// Sends state if a round is due, and then whatever else the channel has. State from before
    /// `useful_from` will never be shown, so it goes out only as often as a heartbeat.
    pub fn serve(
        &mut self,
        now: Instant,
        (table, header): (&ObjectTable, &State),
        useful_from: Tick,
        channel: &mut Channel,
        mut emit: impl FnMut(Bytes),
    ) {
        let tick = Tick(header.tick);
        if tick >= useful_from {
            self.feed.on_caught_up();
        }
        let ticks_per_round = if channel.is_in_process { 1 } else { self.ticks_per_round };
        let is_due = self.last_round.is_none_or(|(then, at)| {
            now >= at + channel.interval() / if channel.is_idle { 2 } else { 1 }
                || !(channel.is_throttled() || channel.is_idle || self.feed.is_overdrawn())
                    && tick >= useful_from
                    && tick.0 >= then.0 + ticks_per_round
        });
        if is_due {
            self.feed.round(now, table, header, channel, &mut emit);
            self.last_round = Some((tick, now));
        }
        std::iter::from_fn(|| channel.poll_packet(now)).for_each(emit);
    }
}

#[derive(Debug)]
struct WatcherConnection<A> {
    channel: Channel,
    sender: ReplicationSender,
    last_heard: Instant,
    /// A faulty watcher is sent nothing more. It stays until it expires, since a new stream must scan every object.
    is_faulty: bool,
    spawn_sender: Option<Box<SpawnSender<A>>>,
}

impl<A: Asset> WatcherConnection<A> {
    /// A watcher may ask for bodies. It may not choose how it is streamed to, since the owner would bear the cost.
    fn read_messages(&mut self, table: &ObjectTable) -> Result<(), Malformed> {
        while let Some(message) = self.channel.next_message()? {
            match (message, &mut self.spawn_sender) {
                (Body::Describe(_), None) => {
                    self.spawn_sender = Some(SpawnSender::new(table.iter().map(|object| object.id)).into())
                }
                (message, Some(spawn_sender)) => spawn_sender.on_message(message)?,
                _ => return Err(Malformed::new("a watcher sent a message out of turn")),
            }
        }
        Ok(())
    }
}

/// The viewers other than the owner. They issue no commands, so they are sent which objects exist.
#[derive(Debug)]
pub(crate) struct WatcherSet<D: Description> {
    epoch: Epoch,
    tick_hz: u32,
    committed: Option<Tick>,
    watchers: BTreeMap<WatcherId, WatcherConnection<D::Asset>>,
}

impl<D: Description> WatcherSet<D> {
    pub(crate) fn len(&self) -> usize {
        self.watchers.len()
    }

    pub(crate) fn contains(&self, watcher: WatcherId) -> bool {
        self.watchers.contains_key(&watcher)
    }

    pub(crate) fn new(epoch: Epoch, tick_hz: u32) -> Self {
        Self { epoch, tick_hz, committed: None, watchers: BTreeMap::new() }
    }

    pub(crate) fn committed(&self) -> Option<Tick> {
        self.committed
    }

    pub(crate) fn commit(&mut self, tick: Tick) {
        self.committed = Some(tick);
        for connection in self.watchers.values_mut() {
            connection.channel.send(Body::Commit(tick.0));
        }
    }

    pub(crate) fn receive(
        &mut self,
        now: Instant,
        watcher: WatcherId,
        packet: Bytes,
        table: &ObjectTable,
        applied: Seq,
    ) {
        // Each authority of a group at one site is passed the packets for all of them.
        let is_ours = || Packet::decode(packet.clone()).is_ok_and(|packet| packet.epoch == self.epoch.0);
        if !self.watchers.contains_key(&watcher) && (self.watchers.len() >= MAX_WATCHERS || !is_ours()) {
            return;
        }
        let connection = self.watchers.entry(watcher).or_insert_with(|| {
            let mut channel = Channel::new(self.epoch, MAX_PACKET_BYTES - size_of::<WatcherId>(), now);
            channel.max_message_bytes = MAX_WATCHER_MESSAGE_BYTES;
            let added = table.iter().map(|object| object.id.to_bits()).collect();
            channel.send(Body::MembershipUpdate(MembershipUpdate { added, ..MembershipUpdate::default() }));
            if let Some(tick) = self.committed {
                channel.send(Body::Commit(tick.0));
            }
            WatcherConnection {
                channel,
                sender: ReplicationSender::new(self.tick_hz, (table, applied)),
                last_heard: now,
                is_faulty: false,
                spawn_sender: None,
            }
        });
        if !connection.is_faulty && connection.channel.receive(now, packet).is_some() {
            connection.last_heard = now;
            connection.is_faulty = connection.read_messages(table).is_err();
        }
    }

    pub(crate) fn send_delta(&mut self, delta: &TickDelta<D::Event>, tick: Tick) {
        if self.watchers.is_empty() {
            return;
        }
        let mut membership_update = MembershipUpdate { tick: tick.0, ..MembershipUpdate::default() };
        let mut changed = Vec::new();
        for change in &delta.changes {
            match change {
                Change::Appearance(id) => changed.push(*id),
                Change::Added(id) => membership_update.added.push(id.to_bits()),
                Change::Removed(id) => membership_update.removed.push(id.to_bits()),
                Change::Moved(_) | Change::Touched(..) => {}
            }
        }
        for WatcherConnection { channel, sender, spawn_sender, .. } in self.watchers.values_mut() {
            if let Some(spawn_sender) = spawn_sender {
                spawn_sender.unsent.extend(membership_update.added.iter().copied().map(ObjectId::from_bits));
                spawn_sender.unsent.extend(&changed);
            }
            if !(membership_update.added.is_empty() && membership_update.removed.is_empty()) {
                channel.send(Body::MembershipUpdate(membership_update.clone()));
            }
            sender.send_delta::<D>(delta, channel);
        }
    }

    pub(crate) fn serve(
        &mut self,
        now: Instant,
        table: &ObjectTable,
        header: &State,
        description: &D,
        mut emit: impl FnMut(WatcherId, Bytes),
    ) {
        self.watchers.retain(|_, connection| {
            now < connection.last_heard + LEASE_EXPIRY && connection.channel.backlog() < MAX_MESSAGE_BYTES / 8
        });
        for (&watcher, WatcherConnection { channel, sender, spawn_sender, .. }) in
            self.watchers.iter_mut().filter(|(_, connection)| !connection.is_faulty)
        {
            if let Some(spawn_sender) = spawn_sender {
                spawn_sender.pump(channel, |id| description.appearance(id));
            }
            sender.serve(now, (table, header), Tick(0), channel, |packet| emit(watcher, packet));
        }
    }
}
