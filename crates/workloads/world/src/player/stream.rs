//! What a player receives from one partition, in one epoch.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::{AssetStore, Downloader};
use fogline_offload::{FollowedStream, Member, Members, Membership, StreamProgress};
use fogline_physics::{Level, wire};
use fogline_protocol::{
    Epoch, Malformed, ObjectId, Tick,
    lease::{Packet, View, note::Body},
    limits::{MAX_INDICES, MAX_PACKET_BYTES},
    one_line,
    world::{
        Action, Note, Outcome, Own,
        note::{EventNotice, Roll, Welcome, What},
    },
};
use fogline_replication::{Channel, Timeline, Unpacker, ticks_per_round};
use glam::Vec3;
use prost::Message;

use super::Object;
use crate::{avatar, rules};

/// While inputs are due, they carry the acknowledgements. A packet goes without them only after this long.
const MAX_ACK_DELAY: Duration = Duration::from_millis(100);

/// A message that the player acts on at once, without waiting until its tick is shown.
#[derive(Debug)]
pub(super) enum StreamMessage {
    Own(u64, Own),
    Outcome(Outcome),
    Warning(String),
}

#[derive(Debug)]
pub(super) struct PartitionStream {
    pub(super) channel: Channel,
    downloader: Downloader<Level>,
    pub(super) welcome: Option<Welcome>,
    /// `None` until the world's rate is known.
    state: Option<(Unpacker, Timeline)>,
    /// The objects in sight.
    membership: Membership<Object>,
    pub(super) unshown: VecDeque<EventNotice>,
    pub(super) last_heard: Instant,
    /// When the stream's newest tick arrived.
    advanced: Instant,
    sent: Option<Instant>,
}

fn state(tick_hz: u32) -> (Unpacker, Timeline) {
    (Unpacker::new(tick_hz), Timeline::new(tick_hz, ticks_per_round(tick_hz)))
}

impl PartitionStream {
    pub(super) fn new(now: Instant, epoch: Epoch, tick_hz: Option<u32>) -> Self {
        Self {
            channel: Channel::new(epoch, MAX_PACKET_BYTES, now),
            downloader: Downloader::default(),
            welcome: None,
            state: tick_hz.map(state),
            membership: Membership::default(),
            unshown: VecDeque::new(),
            last_heard: now,
            advanced: now,
            sent: None,
        }
    }

    pub(super) fn avatar(&self) -> Option<ObjectId> {
        self.welcome.map(|welcome| ObjectId::from_bits(welcome.avatar))
    }

    fn tick_hz(&self) -> Option<u32> {
        Some(self.welcome?.rules?.tick_hz)
    }

    fn newest(&self) -> Option<u64> {
        let (_, timeline) = self.state.as_ref()?;
        timeline.newest().map(|tick| tick.0)
    }

    /// The tick that would be arriving now, if ticks arrived evenly.
    pub(super) fn clock(&self, now: Instant) -> Option<f64> {
        let tick_hz = self.tick_hz()?;
        let since = now.saturating_duration_since(self.advanced).as_secs_f64() * f64::from(tick_hz);
        Some(self.newest()? as f64 + since.min(ticks_per_round(tick_hz) as f64))
    }

    pub(super) fn act(&mut self, action: Action) {
        self.channel.send(Body::World(Note { what: Some(What::Action(action)) }.encode_to_vec().into()));
    }

    pub(super) fn read(
        &mut self,
        at: Instant,
        bytes: Bytes,
        levels: &dyn AssetStore<Level>,
    ) -> Result<Vec<StreamMessage>, Malformed> {
        let mut messages = Vec::new();
        let Some((unpacker, timeline)) = &mut self.state else {
            // Samples cannot be read before the welcome, so their packets count as lost. Messages in them are kept.
            self.channel
                .receive_if(at, bytes, |packet| packet.state.as_ref().is_none_or(|state| state.count == 0));
            return self.read_messages(levels, &mut messages).map(|()| messages);
        };
        let Some((packet, samples)) = unpacker.receive(&mut self.channel, at, bytes)? else {
            return Ok(messages);
        };
        self.last_heard = at;
        if let Some(state) = packet.state {
            if timeline.newest() < Some(Tick(state.tick)) {
                self.advanced = at;
                if !state.own.is_empty() {
                    messages.push(StreamMessage::Own(state.tick, Own::decode(state.own.clone())?));
                }
            }
            timeline.receive(&state, samples);
        }
        self.read_messages(levels, &mut messages).map(|()| messages)
    }

    fn read_messages(
        &mut self,
        levels: &dyn AssetStore<Level>,
        messages: &mut Vec<StreamMessage>,
    ) -> Result<(), Malformed> {
        while let Some(message) = self.channel.next_message()? {
            let Some(Body::World(bytes)) = self.downloader.on_message(message, levels)? else { continue };
            match Note::decode(bytes)?.what {
                Some(What::Welcome(welcome)) => {
                    let rules = welcome.rules.unwrap_or_default();
                    rules::check(&rules)?;
                    self.state.get_or_insert_with(|| state(rules.tick_hz));
                    self.welcome = Some(welcome);
                }
                Some(What::Roll(roll)) => self.queue_visibility_update(roll)?,
                Some(What::EventNotice(unshown)) => self.unshown.push_back(unshown),
                Some(What::Outcome(outcome)) => messages.push(StreamMessage::Outcome(Outcome {
                    refusal: outcome.refusal.as_deref().map(one_line),
                    ..outcome
                })),
                Some(What::Warning(reason)) => messages.push(StreamMessage::Warning(one_line(&reason))),
                Some(What::Action(_)) | None => {}
            }
        }
        Ok(())
    }

    fn queue_visibility_update(
        &mut self,
        Roll { tick, arrivals, departures }: Roll,
    ) -> Result<(), Malformed> {
        let rules = self
            .welcome
            .and_then(|welcome| welcome.rules)
            .ok_or_else(|| Malformed::new("a list of visible objects came before the welcome"))?;
        // An update that was sent before a level was offered can arrive while that level is being fetched.
        let has_level = arrivals.iter().filter_map(|arrival| arrival.body.as_ref()).any(wire::has_level);
        let levels = if has_level { self.downloader.take()? } else { Default::default() };
        let mut objects = Members::new();
        for arrival in arrivals {
            let alias = ObjectId::from_bits(arrival.alias);
            let is_avatar = arrival.body.is_none();
            let body = match arrival.body {
                _ if alias.index() >= MAX_INDICES => return Err(Malformed::new("an alias is out of range")),
                Some(body) => wire::body(body, &[], &levels)?,
                None => avatar::body(&rules, Vec3::ZERO, arrival.tag)?,
            };
            objects.insert(
                ObjectId::from_bits(arrival.id),
                Member { alias, object: Object { body, is_avatar, is_yours: arrival.is_yours } },
            );
        }
        self.membership.queue(Tick(tick), departures.into_iter().map(ObjectId::from_bits).collect(), objects);
        Ok(())
    }

    /// Sends the inputs and whatever else is due. `is_steering` is set for the stream that inputs are sent on.
    pub(super) fn flush(
        &mut self,
        now: Instant,
        inputs: Option<Bytes>,
        is_steering: bool,
        view: &Option<View>,
        levels: &dyn AssetStore<Level>,
        mut emit: impl FnMut(Bytes),
    ) -> Result<(), Malformed> {
        self.downloader.pump(&mut self.channel, levels)?;
        let is_idle = self.channel.backlog() == 0 && !self.downloader.is_busy();
        let can_wait = is_steering && is_idle && self.sent.is_some_and(|sent| now < sent + MAX_ACK_DELAY);
        if let Some(inputs) = inputs {
            self.sent = Some(now);
            emit(self.channel.packet(now, Packet { inputs, view: view.clone(), ..Packet::default() }));
        }
        while !can_wait && let Some(packet) = self.channel.poll_packet(now) {
            self.sent = Some(now);
            emit(packet);
        }
        Ok(())
    }
}

impl FollowedStream for PartitionStream {
    type Object = Object;

    /// A stream sets the pace once the player knows what is in sight, and where all of it is. Its rate and gap are
    /// fixed, since a world runs at full speed and sends state in even rounds.
    fn progress(&self, now: Instant) -> Option<StreamProgress> {
        let (_, timeline) = self.state.as_ref()?;
        if self.membership.is_unknown() || !timeline.is_complete() {
            return None;
        }
        let tick_hz = self.tick_hz()?;
        Some(StreamProgress {
            tick_hz,
            rate: Some(1.0),
            newest_tick: self.newest()?,
            age: now.saturating_duration_since(self.advanced),
            gap: Duration::from_secs(ticks_per_round(tick_hz)) / tick_hz,
            link: self.channel.stats(),
        })
    }

    fn contents(&mut self) -> Option<(&mut Timeline, &mut Membership<Object>)> {
        let (_, timeline) = self.state.as_mut()?;
        Some((timeline, &mut self.membership))
    }
}
