//! An authority's end of its streams to viewers.

use std::{collections::BTreeMap, time::Instant};

use bytes::Bytes;
use fogline_protocol::{
    Epoch, Malformed, ObjectId, Seq, Tick, WatcherId,
    lease::{Events, Packet, Roster, State, note::Body},
    limits::{LEASE_EXPIRY, MAX_NOTE_BYTES, MAX_PACKET_BYTES, MAX_WATCHERS},
};
use fogline_replication::{Channel, Feed, Table, ticks_per_round};
use fogline_simulation::{Asset, Description};
use prost::Message;

use crate::{bodies::Telling, source::Dated};

/// A viewer with this much waiting for it misses the events that have no lasting effect.
const MAX_BACKLOG_BYTES: usize = 1 << 20;
/// The longest that a watcher has to say is a hash.
const MAX_WATCHERS_NOTE_BYTES: usize = 64;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Change {
    Added(ObjectId),
    Removed(ObjectId),
    Moved(usize),
    Touched(usize, Seq),
}

#[derive(Debug)]
pub(crate) struct News<E> {
    pub(crate) changes: Vec<Change>,
    pub(crate) events: Vec<Dated<E>>,
}

impl<E> Default for News<E> {
    fn default() -> Self {
        Self { changes: Vec::new(), events: Vec::new() }
    }
}

/// State and events for one viewer.
#[derive(Debug)]
pub struct Outlet {
    pub feed: Feed,
    ticks_per_round: u64,
    last_round: Option<(Tick, Instant)>,
}

impl Outlet {
    pub fn new(tick_hz: u32, (table, applied): (&Table, Seq)) -> Self {
        Self {
            feed: Feed::new(tick_hz, table, applied),
            ticks_per_round: ticks_per_round(tick_hz),
            last_round: None,
        }
    }

    pub(crate) fn tell<D: Description>(&mut self, news: &News<D::Event>, channel: &mut Channel) {
        for change in &news.changes {
            match *change {
                Change::Added(_) => {}
                Change::Removed(id) => self.feed.removed(id.index()),
                Change::Moved(index) => self.feed.moved(index),
                Change::Touched(index, seq) => self.feed.touched(index, seq),
            }
        }
        for Dated { tick, applied, events } in &news.events {
            let has_room = channel.backlog() < MAX_BACKLOG_BYTES;
            let kept = events.iter().filter(|event| has_room || D::echo(event).is_some());
            let events: Vec<_> = kept.map(D::encode_event).collect();
            if !events.is_empty() {
                channel.send(Body::Events(Events { tick: tick.0, applied: applied.0, events }));
            }
        }
    }

    /// When the next round is due if no step comes first.
    pub(crate) fn deadline(&self, channel: &Channel) -> Option<Instant> {
        self.last_round.map(|(_, at)| at + channel.interval())
    }

    /// Sends state if a round is due, and then whatever else the channel has. State from before
    /// `useful_from` will never be shown, so it goes out only as often as a heartbeat.
    pub fn serve(
        &mut self,
        now: Instant,
        (table, header): (&Table, &State),
        useful_from: Tick,
        channel: &mut Channel,
        mut emit: impl FnMut(Bytes),
    ) {
        let tick = Tick(header.tick);
        let is_due = self.last_round.is_none_or(|(then, at)| {
            now >= at + channel.interval()
                || !(channel.is_sparing() || self.feed.is_overdrawn())
                    && tick >= useful_from
                    && tick.0 >= then.0 + self.ticks_per_round
        });
        if is_due {
            self.feed.round(now, table, header, channel, &mut emit);
            self.last_round = Some((tick, now));
        }
        std::iter::from_fn(|| channel.poll_packet(now)).for_each(emit);
    }
}

#[derive(Debug)]
struct Watching<A> {
    channel: Channel,
    outlet: Outlet,
    heard: Instant,
    /// It is served no more, and keeps its place until that expires, since starting afresh costs a look at every object.
    is_faulty: bool,
    telling: Option<Box<Telling<A>>>,
}

impl<A: Asset> Watching<A> {
    /// It may ask for bodies, and not how it is to be streamed to: the cost of that would be the owner's.
    fn read_notes(&mut self, table: &Table) -> Result<(), Malformed> {
        while let Some(note) = self.channel.next_note()? {
            match (note, &mut self.telling) {
                (Body::Describe(_), None) => {
                    self.telling = Some(Telling::new(table.iter().map(|object| object.id)).into())
                }
                (note, Some(telling)) => telling.hear(note)?,
                _ => return Err(Malformed::new("a watcher sent a message out of turn")),
            }
        }
        Ok(())
    }
}

/// The viewers other than the owner. They issue no commands, so they are told which objects exist.
#[derive(Debug)]
pub(crate) struct Audience<D: Description> {
    epoch: Epoch,
    tick_hz: u32,
    committed: Option<Tick>,
    watchers: BTreeMap<WatcherId, Watching<D::Asset>>,
}

impl<D: Description> Audience<D> {
    pub(crate) fn new(epoch: Epoch, tick_hz: u32) -> Self {
        Self { epoch, tick_hz, committed: None, watchers: BTreeMap::new() }
    }

    pub(crate) fn committed(&self) -> Option<Tick> {
        self.committed
    }

    pub(crate) fn commit(&mut self, tick: Tick) {
        self.committed = Some(tick);
        self.watchers.values_mut().for_each(|watching| watching.channel.send(Body::Commit(tick.0)));
    }

    pub(crate) fn receive(&mut self, now: Instant, watcher: WatcherId, packet: Bytes, state: (&Table, Seq)) {
        // Each authority of a group at one site is passed the packets for all of them.
        let is_ours = || Packet::decode(packet.clone()).is_ok_and(|packet| packet.epoch == self.epoch.0);
        if !self.watchers.contains_key(&watcher) && (self.watchers.len() >= MAX_WATCHERS || !is_ours()) {
            return;
        }
        let watching = self.watchers.entry(watcher).or_insert_with(|| {
            let mut channel = Channel::new(self.epoch, MAX_PACKET_BYTES - size_of::<WatcherId>(), now);
            channel.max_note_bytes = MAX_WATCHERS_NOTE_BYTES;
            let added = state.0.iter().map(|object| object.id.to_bits()).collect();
            channel.send(Body::Roster(Roster { added, ..Roster::default() }));
            self.committed.into_iter().for_each(|tick| channel.send(Body::Commit(tick.0)));
            Watching {
                channel,
                outlet: Outlet::new(self.tick_hz, state),
                heard: now,
                is_faulty: false,
                telling: None,
            }
        });
        if !watching.is_faulty && watching.channel.receive(now, packet).is_some() {
            (watching.heard, watching.is_faulty) = (now, watching.read_notes(state.0).is_err());
        }
    }

    pub(crate) fn tell(&mut self, news: &News<D::Event>, tick: Tick) {
        if self.watchers.is_empty() {
            return;
        }
        let mut roster = Roster { tick: tick.0, ..Roster::default() };
        for change in &news.changes {
            match change {
                Change::Added(id) => roster.added.push(id.to_bits()),
                Change::Removed(id) => roster.removed.push(id.to_bits()),
                Change::Moved(_) | Change::Touched(..) => {}
            }
        }
        for Watching { channel, outlet, telling, .. } in self.watchers.values_mut() {
            telling.iter_mut().for_each(|telling| {
                telling.untold.extend(roster.added.iter().copied().map(ObjectId::from_bits))
            });
            if !(roster.added.is_empty() && roster.removed.is_empty()) {
                channel.send(Body::Roster(roster.clone()));
            }
            outlet.tell::<D>(news, channel);
        }
    }

    pub(crate) fn serve(
        &mut self,
        now: Instant,
        (table, header): (&Table, &State),
        description: &D,
        mut emit: impl FnMut(WatcherId, Bytes),
    ) {
        self.watchers.retain(|_, watching| {
            now < watching.heard + LEASE_EXPIRY && watching.channel.backlog() < MAX_NOTE_BYTES / 8
        });
        for (&watcher, Watching { channel, outlet, telling, .. }) in
            self.watchers.iter_mut().filter(|(_, it)| !it.is_faulty)
        {
            telling.iter_mut().for_each(|telling| telling.pump(channel, |id| description.appearance(id)));
            outlet.serve(now, (table, header), Tick(0), channel, |packet| emit(watcher, packet));
        }
    }
}
