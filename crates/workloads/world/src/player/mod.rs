//! A player's end of a world: a viewer of its area of interest, and the source of its avatar's inputs.

mod event;
mod pacing;
mod prediction;
mod stream;
mod view;

use std::{
    collections::{BTreeMap, VecDeque},
    time::{Duration, Instant},
};

use bytes::Bytes;
pub use event::{Action, ActionId, Event, Object, Status};
use fogline_lease::AssetStore;
use fogline_physics::{Hit, Level, Ray, cast_ray};
use fogline_protocol::{
    Epoch, Malformed, Motion, ObjectId,
    lease::{Packet, View as InterestSettings},
    physics::put_vector,
    world::{self, Outcome, Rules, action},
};
use fogline_replication::ChannelStats;
use fogline_simulation::{
    Refused,
    refused::{self, MAX_METRES, count, number},
};
use glam::Vec3;
use prediction::Prediction;
use prost::Message;
use stream::{PartitionStream, StreamMessage};
use view::View;

use crate::{Controls, avatar, rules::MAX_OPEN_ACTIONS};

/// The most events that may wait for the game to read them. Past this, the oldest are dropped.
const MAX_UNREAD_EVENTS: usize = 65_536;
/// A world that has sent nothing for this long is stalled.
const STALL_TIMEOUT: Duration = Duration::from_millis(300);
/// The most streams besides the one on screen. A player that is handed over faster than it can switch skips some.
const MAX_PENDING_STREAMS: usize = 3;
const NOT_JOINED: Refused = Refused::Invalid("the player is not in the world yet");

#[derive(Debug, Default)]
pub struct Player {
    view: View,
    prediction: Option<Prediction>,
    controls: Controls,
    /// The actions that have no outcome yet, by number.
    open: BTreeMap<u64, world::Action>,
    actions_made: u64,
    events: VecDeque<Event>,
    is_stalled: bool,
    /// The statistics of the newest stream that has measured a round trip.
    link: Option<ChannelStats>,
    bytes_received: u64,
    bytes_sent: u64,
    /// What the player asks its streams to send. `None` until the game has chosen.
    pub interest_settings: Option<InterestSettings>,
}

impl Player {
    /// The world's rules. `None` until the player is in the world.
    pub fn rules(&self) -> Option<&Rules> {
        self.prediction.as_ref().map(|prediction| &prediction.rules)
    }

    pub fn avatar(&self) -> Option<ObjectId> {
        self.prediction.as_ref().map(|prediction| prediction.avatar)
    }

    /// The time at which the other objects are shown, in ticks.
    pub fn time(&self) -> f64 {
        self.view.time
    }

    /// The epoch whose stream is on screen.
    pub fn epoch(&self) -> Option<u64> {
        self.view.follower.following().map(|epoch| epoch.0)
    }

    pub fn object(&self, id: ObjectId) -> Option<&Object> {
        self.view.object(id)
    }

    fn predicted(&self, id: ObjectId) -> Option<Motion> {
        self.prediction.as_ref().filter(|prediction| prediction.avatar == id)?.shown()
    }

    pub fn motion(&self, id: ObjectId) -> Option<Motion> {
        self.view.motion(id).map(|streamed| self.predicted(id).unwrap_or(streamed))
    }

    pub fn motions(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        self.view.motions().map(|(id, streamed)| (id, self.predicted(id).unwrap_or(streamed)))
    }

    /// The point from which the player's shots start.
    pub fn eye(&self) -> Option<Vec3> {
        Some(avatar::eye(self.rules()?, self.motion(self.avatar()?)?.pose.position))
    }

    /// The first object on screen that a ray meets, other than the player's own avatar.
    pub fn cast_ray(&self, ray: Ray) -> Result<Option<Hit>, Refused> {
        let others = self.view.motions().filter(|(id, _)| Some(*id) != self.avatar());
        cast_ray(others.filter_map(|(id, motion)| Some((id, motion.pose, &*self.object(id)?.body))), ray)
    }

    pub fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Forgets the world, in order to join it again. All that is on screen leaves, and open actions are refused.
    pub fn restart(&mut self, reason: &str) {
        self.events.extend(self.view.follower.on_screen().keys().copied().map(Event::Left));
        let refused = |number| Event::Refused { action: ActionId(number), reason: reason.into() };
        self.events.extend(std::mem::take(&mut self.open).into_keys().map(refused));
        self.view = View::default();
        self.prediction = None;
        self.is_stalled = false;
    }

    /// Sets what the avatar does from the next tick on. Returns the number of the first input that will carry it.
    pub fn steer(&mut self, controls: Controls) -> Result<u64, Refused> {
        refused::vector("a walk", controls.walk.extend(0.0), f32::MAX)?;
        number("a yaw", controls.yaw, f32::MIN..=f32::MAX)?;
        self.controls = controls;
        let Some(prediction) = &mut self.prediction else { return Ok(0) };
        prediction.has_jumped |= controls.jump;
        Ok(prediction.next_input())
    }

    pub fn act(&mut self, action: Action) -> Result<ActionId, Refused> {
        let prediction = self.prediction.as_ref().ok_or(NOT_JOINED)?;
        count("actions that have no outcome yet", self.open.len() + 1, MAX_OPEN_ACTIONS)?;
        let vector =
            |what, vector: Vec3| refused::vector(what, vector, MAX_METRES).map(|()| put_vector(vector));
        let at = prediction.clock().max(self.view.time);
        let seen = self.view.time;
        let what = match action {
            Action::Shoot { direction } => {
                let direction =
                    vector("a shot's direction", direction)?.filter(|_| direction.try_normalize().is_some());
                let direction = Some(direction.ok_or(Refused::Invalid("a shot needs a direction"))?);
                let from = if prediction.shown().is_some() { (at - 1.0).max(seen) } else { seen };
                action::What::Shot(action::Shot { direction, seen, from })
            }
            Action::Place { prop, position, velocity } => {
                let position = vector("a position", position)?;
                let velocity = vector("a velocity", velocity)?;
                action::What::Place(action::Place { prop, position, velocity })
            }
            Action::Push { id, impulse } => {
                action::What::Push(action::Push { id: id.to_bits(), impulse: vector("an impulse", impulse)? })
            }
            Action::Remove { id } => action::What::Remove(id.to_bits()),
        };
        Ok(self.send_action(at, what))
    }

    /// Sends an action without checking it, as a cheating client could.
    pub fn send_action(&mut self, at: f64, what: action::What) -> ActionId {
        self.actions_made += 1;
        let action = world::Action {
            number: self.actions_made,
            at,
            what: Some(what),
            avatar: self.avatar().map_or(0, ObjectId::to_bits),
        };
        if let Some(stream) = self.view.follower.streams.values_mut().next_back() {
            stream.act(action);
        }
        self.open.insert(action.number, action);
        ActionId(action.number)
    }

    pub fn status(&self) -> Status {
        let link = self.link;
        let prediction = self.prediction.as_ref();
        let tick_hz = self.rules().map_or(1.0, |rules| f64::from(rules.tick_hz));
        Status {
            is_live: prediction.is_some() && !self.is_stalled,
            instance: self.view.instance(),
            time: Duration::from_secs_f64(self.view.time / tick_hz),
            rtt: link.and_then(|link| link.rtt).unwrap_or_default(),
            confirmed_input: prediction.map_or(0, |prediction| prediction.confirmed_input),
            corrections: prediction.map_or(0, |prediction| prediction.corrections),
            bytes_received: self.bytes_received,
            bytes_sent: self.bytes_sent,
        }
    }

    /// Receives a packet that arrived at `at`. A packet from a later epoch starts a new stream.
    pub fn receive(
        &mut self,
        at: Instant,
        packet: Bytes,
        levels: &dyn AssetStore<Level>,
    ) -> Result<(), Malformed> {
        let Ok(Packet { epoch, number: 1.., .. }) = Packet::decode(packet.clone()) else { return Ok(()) };
        self.bytes_received += packet.len() as u64;
        let epoch = Epoch(epoch);
        if self.view.follower.streams.keys().next_back().is_none_or(|newest| epoch > *newest) {
            self.open_stream(at, epoch);
        }
        let Some(stream) = self.view.follower.streams.get_mut(&epoch) else { return Ok(()) };
        for message in stream.read(at, packet, levels)? {
            match message {
                StreamMessage::Own(tick, own) => {
                    if let Some(prediction) = self
                        .prediction
                        .as_mut()
                        .filter(|prediction| Some(prediction.avatar) == stream.avatar())
                    {
                        prediction.reconcile(tick, &own, &mut self.view.ground)?;
                    }
                }
                StreamMessage::Outcome(Outcome { number, refusal, ids, .. })
                    if self.open.remove(&number).is_some() =>
                {
                    let action = ActionId(number);
                    let object = ids.first().copied().map(ObjectId::from_bits);
                    self.events.push_back(
                        refusal.map_or(Event::Done { action, object }, |reason| Event::Refused {
                            action,
                            reason,
                        }),
                    );
                }
                StreamMessage::Outcome(_) => {}
                StreamMessage::Warning(reason) => self.events.push_back(Event::InputRefused { reason }),
            }
        }
        Ok(())
    }

    /// Starts the stream of a later epoch, and sends it the actions that have no outcome yet.
    fn open_stream(&mut self, at: Instant, epoch: Epoch) {
        let mut stream = PartitionStream::new(at, epoch, self.rules().map(|rules| rules.tick_hz));
        if let Some(link) = &self.link {
            stream.channel.assume_loss([link.loss, link.incoming_loss]);
        }
        for action in self.open.values() {
            stream.act(*action);
        }
        let follower = &mut self.view.follower;
        if let Some(&skipped) = follower.streams.keys().rev().nth(MAX_PENDING_STREAMS - 1)
            && Some(skipped) != follower.following()
        {
            follower.streams.remove(&skipped);
        }
        follower.streams.insert(epoch, stream);
    }

    /// Advances by one frame, and emits the packets that are due.
    pub fn frame(
        &mut self,
        now: Instant,
        elapsed: Duration,
        levels: &dyn AssetStore<Level>,
        mut emit: impl FnMut(Bytes),
    ) -> Result<(), Malformed> {
        let instance = self.view.instance();
        let unread = self.events.len();
        self.view.frame(now, elapsed, &mut self.events);
        if let Some(welcome) = self.view.follower.followed().and_then(|stream| stream.welcome) {
            let avatar = ObjectId::from_bits(welcome.avatar);
            if self.avatar() != Some(avatar) || instance != welcome.instance {
                self.events.insert(unread, Event::Joined { avatar, instance: welcome.instance });
                self.prediction = Some(Prediction::new(now, welcome.rules.unwrap_or_default(), avatar));
            }
        }
        let last_heard = self.view.follower.streams.values().map(|stream| stream.last_heard).max();
        let is_stalled = self.prediction.is_some()
            && last_heard.is_none_or(|last_heard| now >= last_heard + STALL_TIMEOUT);
        if is_stalled != std::mem::replace(&mut self.is_stalled, is_stalled) {
            self.events.push_back(if is_stalled { Event::Stalled } else { Event::Resumed });
        }
        self.events.drain(..self.events.len().saturating_sub(MAX_UNREAD_EVENTS));

        let mut links = self.view.follower.streams.values().rev().map(|stream| stream.channel.stats());
        self.link = links.find(|stats| stats.rtt.is_some()).or(self.link);
        let newest = self.view.follower.streams.values().rev().find_map(|stream| stream.clock(now));
        let mut inputs =
            self.prediction.as_mut().zip(self.link.zip(newest)).and_then(|(prediction, (link, newest))| {
                prediction.frame(
                    now,
                    elapsed,
                    (&link, newest),
                    self.controls,
                    is_stalled,
                    &mut self.view.ground,
                )
            });
        let mut is_steering = self.prediction.is_some();
        for stream in self.view.follower.streams.values_mut().rev() {
            let inputs = inputs.take().map(|inputs| inputs.encode_to_vec().into());
            stream.flush(
                now,
                inputs,
                std::mem::take(&mut is_steering),
                &self.interest_settings,
                levels,
                |packet| {
                    self.bytes_sent += packet.len() as u64;
                    emit(packet);
                },
            )?;
        }
        Ok(())
    }
}
