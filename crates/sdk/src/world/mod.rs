//! A player in a shared world.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_protocol::{
    LeaseId, Malformed, Name,
    lease::{
        Ticket,
        ticket::{Purpose, Seat},
    },
    one_line, route,
};
use fogline_world::{Action, Player};

use crate::{
    ActionId, Controls, Error, Hit, Level, Motion, ObjectId, Pose, Ray, Refused, Session, Stream, Vec3,
    WorldEvent, WorldObject, WorldStatus,
    group::fresh_id,
    levels::Levels,
    net::{Net, NetCommand},
};

const MAX_WORLDS: usize = 4;
/// A player that has nothing else to send sends a heartbeat this often, so that its gateway can reply if the world is
/// gone.
const HEARTBEAT_PERIOD: Duration = Duration::from_millis(500);

/// Names a [`World`] of a [`Session`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorldId(u64);

/// The rules of a world that a player's game needs to know.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct WorldRules {
    /// Steps in a second.
    pub tick_hz: u32,
    /// How far the player sees, across the ground.
    pub interest_radius: f32,
    /// The delay between giving an input and its being applied. At zero, the avatar is predicted.
    pub local_lag: Duration,
    /// The avatar's walking speed, in metres a second.
    pub walk_speed: f32,
    /// How far a shot goes. 0 if the world has no shots.
    pub shot_range: f32,
    /// The least time between shots, on average.
    pub shot_interval: Duration,
    /// How far from its avatar the player may place an object.
    pub reach: f32,
    /// The highest speed that the player may give an object of its own.
    pub throw_speed: f32,
}

/// A shared world, as one player has it: what is in sight of its avatar, and that avatar's controls.
///
/// The world decides everything. The avatar is shown where its inputs are expected to take it, and all else a little in
/// the past.
#[derive(Debug)]
pub struct World {
    name: Name,
    lease: LeaseId,
    player: Player,
    levels: Levels,
    /// When a packet was last sent to the world.
    sent: Instant,
    /// When to ask for a seat again, after a refusal that will pass.
    rejoin_at: Option<Instant>,
    has_ended: bool,
    /// The event that says why the player's stay has ended, until the game reads it.
    ending: Option<WorldEvent>,
}

impl World {
    /// Sets what the avatar does until the next call. Returns the number of the first input that has these controls.
    /// [`WorldStatus::confirmed_input`] reaches that number when the world has sent back the input's effect.
    pub fn steer(&mut self, controls: Controls) -> Result<u64, Refused> {
        self.player.steer(controls)
    }

    fn act(&mut self, action: Action) -> Result<ActionId, Refused> {
        if self.has_ended {
            Err(Refused::Invalid("the player is no longer in the world"))
        } else {
            self.player.act(action)
        }
    }

    /// Shoots from the avatar's [eye](Self::eye). The world judges it against what is on screen now.
    ///
    /// Like every action, a shot ends in one [`WorldEvent::Done`] or [`WorldEvent::Refused`]. At most 32 actions may be
    /// waiting for that.
    pub fn shoot(&mut self, direction: impl Into<Vec3>) -> Result<ActionId, Refused> {
        self.act(Action::Shoot { direction: direction.into() })
    }

    /// Makes one of the world's props, by its index, within the avatar's reach. The player then owns it.
    pub fn place(
        &mut self,
        prop: u32,
        position: impl Into<Vec3>,
        velocity: impl Into<Vec3>,
    ) -> Result<ActionId, Refused> {
        self.act(Action::Place { prop, position: position.into(), velocity: velocity.into() })
    }

    /// Pushes an object that the player owns, in newton seconds.
    pub fn push(&mut self, id: ObjectId, impulse: impl Into<Vec3>) -> Result<ActionId, Refused> {
        self.act(Action::Push { id, impulse: impulse.into() })
    }

    /// Removes an object that the player owns.
    pub fn remove(&mut self, id: ObjectId) -> Result<ActionId, Refused> {
        self.act(Action::Remove { id })
    }

    /// Provides a level that the game already has, which saves downloading it if it is the world's level. Call this
    /// straight after joining.
    pub fn provide_level(&mut self, level: &Level) {
        self.levels.give(level.clone());
    }

    /// Says how the objects in sight are to be streamed.
    pub fn set_stream(&mut self, stream: Stream) -> Result<(), Error> {
        stream.view().map(|view| self.player.interest_settings = Some(view))
    }

    /// The id of the player's avatar. `None` until [`WorldEvent::Joined`].
    pub fn avatar(&self) -> Option<ObjectId> {
        self.player.avatar()
    }

    /// Where the avatar's shots start, on screen.
    pub fn eye(&self) -> Option<Vec3> {
        self.player.eye()
    }

    /// The world's rules. `None` until [`WorldEvent::Joined`].
    pub fn rules(&self) -> Option<WorldRules> {
        self.player.rules().map(|rules| WorldRules {
            tick_hz: rules.tick_hz,
            interest_radius: rules.interest_radius_m,
            local_lag: Duration::from_millis(rules.local_lag_ms.into()),
            walk_speed: rules.walk_speed,
            shot_range: rules.shot_range_m.min(rules.interest_radius_m),
            shot_interval: Duration::from_millis(rules.shot_interval_ms.into()),
            reach: rules.reach_m,
            throw_speed: rules.throw_speed,
        })
    }

    /// What an object in sight is.
    pub fn object(&self, id: ObjectId) -> Option<&WorldObject> {
        self.player.object(id)
    }

    /// Where to draw an object. `None` unless it is in sight.
    pub fn pose(&self, id: ObjectId) -> Option<Pose> {
        self.motion(id).map(|motion| motion.pose)
    }

    /// An object's pose and velocities. `None` unless it is in sight.
    pub fn motion(&self, id: ObjectId) -> Option<Motion> {
        self.player.motion(id)
    }

    /// Where to draw every object in sight.
    pub fn poses(&self) -> impl Iterator<Item = (ObjectId, Pose)> {
        self.motions().map(|(id, motion)| (id, motion.pose))
    }

    /// The pose and velocities of every object in sight.
    pub fn motions(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        self.player.motions()
    }

    /// The first object on screen that a ray meets, other than the player's own avatar.
    pub fn cast_ray(&self, ray: Ray) -> Result<Option<Hit>, Refused> {
        self.player.cast_ray(ray)
    }

    /// The oldest event that the game has not read.
    pub fn next_event(&mut self) -> Option<WorldEvent> {
        self.player.next_event().or_else(|| self.ending.take())
    }

    /// How the player and its link are doing.
    pub fn status(&self) -> WorldStatus {
        let mut status = self.player.status();
        status.is_live &= !self.has_ended;
        status
    }

    fn ask_for_seat(&self, net: &Net) {
        let seat = Seat { world: self.name.to_string(), visit: fastrand::u64(..) };
        let ticket = Ticket { lease: self.lease.0, purpose: Some(Purpose::Seat(seat)), ..Ticket::default() };
        net.command(&None, NetCommand::Attach(ticket));
    }

    fn end(&mut self, net: &Net, reason: &str) {
        if !std::mem::replace(&mut self.has_ended, true) {
            self.ending = Some(WorldEvent::ended(one_line(reason)));
            net.command(&None, NetCommand::Release(self.lease));
        }
    }

    /// Does some of the player's work. A panic in it does not reach the game.
    fn catch_panic(&mut self, net: &Net, job: impl FnOnce(&mut Self) -> Result<(), Malformed>) {
        if self.has_ended {
            return;
        }
        match catch_unwind(AssertUnwindSafe(|| job(self))) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => self.end(net, &format!("the world broke the protocol: {error}")),
            Err(_) => self.end(net, "the SDK has crashed in showing the world"),
        }
    }
}

/// The worlds that a session has joined and not yet left.
#[derive(Debug, Default)]
pub(crate) struct Worlds {
    by_id: BTreeMap<WorldId, World>,
}

impl Worlds {
    pub(crate) fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    fn with_lease(&mut self, lease: LeaseId) -> Option<&mut World> {
        self.by_id.values_mut().find(|world| world.lease == lease)
    }

    pub(crate) fn on_refusal(&mut self, net: &Net, lease: LeaseId, reason: &str, wait: Option<Duration>) {
        match (self.with_lease(lease), wait) {
            (Some(world), Some(wait)) => {
                world.player.restart(&one_line(reason));
                // Packets that are still on their way from the old seat must not start a stream.
                world.lease = LeaseId(fastrand::u32(1..));
                world.rejoin_at = Some(net.now() + wait.mul_f32(1.0 + fastrand::f32()));
            }
            (Some(world), None) => world.end(net, reason),
            (None, _) => {}
        }
    }

    pub(crate) fn receive(&mut self, net: &Net, at: Instant, lease: LeaseId, packet: Bytes) {
        if let Some(world) = self.with_lease(lease) {
            world.catch_panic(net, |world| world.player.receive(at, packet, &world.levels));
        }
    }

    pub(crate) fn frame(&mut self, net: &Net, elapsed: Duration) {
        let now = net.now();
        for world in self.by_id.values_mut() {
            if world.rejoin_at.take_if(|at| now >= *at).is_some() && !world.has_ended {
                world.ask_for_seat(net);
            }
            world.catch_panic(net, |World { player, levels, lease, sent, .. }| {
                let is_heartbeat_due = now >= *sent + HEARTBEAT_PERIOD;
                let mut send = |packet: Bytes| {
                    *sent = now;
                    net.send(&None, route(*lease, &packet));
                };
                if is_heartbeat_due {
                    send(Bytes::new());
                }
                player.frame(now, elapsed, levels, send)
            });
        }
    }
}

impl Session {
    /// Joins a shared world, by the id that the game's backend got on creating it. It returns at once: wait for
    /// [`WorldEvent::Joined`], or for [`WorldEvent::Ended`] with the reason why not.
    ///
    /// A player that runs no frame for 10 s is taken to have left.
    pub fn join_world(&mut self, world: &str) -> Result<WorldId, Error> {
        let name: Name =
            world.trim().parse().map_err(|fault| Error::Config(format!("a world's id is wrong: {fault}")))?;
        if self.worlds.by_id.values().any(|world| world.name == name && !world.has_ended) {
            return Err(Error::Config(format!("the session is already in the world {name}")));
        } else if self.worlds.by_id.len() >= MAX_WORLDS {
            return Err(Refused::TooMany { what: "worlds that have not been left", limit: MAX_WORLDS }.into());
        }
        let world = World {
            name,
            lease: LeaseId(fastrand::u32(1..)),
            player: Player::default(),
            levels: Levels::default(),
            sent: self.net.now(),
            rejoin_at: None,
            has_ended: false,
            ending: None,
        };
        world.ask_for_seat(&self.net);
        Ok(*self.worlds.by_id.entry(WorldId(fresh_id())).insert_entry(world).key())
    }

    /// Leaves a world, or lets go of one that has ended. The avatar goes, and what the player has placed stays.
    pub fn leave_world(&mut self, id: WorldId) -> Result<(), Error> {
        self.worlds.by_id.remove(&id).ok_or(Error::UnknownWorld).map(|mut world| world.end(&self.net, ""))
    }

    /// A world, for what is in sight.
    pub fn world(&self, id: WorldId) -> Result<&World, Error> {
        self.worlds.by_id.get(&id).ok_or(Error::UnknownWorld)
    }

    /// A world, for its controls, actions and events.
    pub fn world_mut(&mut self, id: WorldId) -> Result<&mut World, Error> {
        self.worlds.by_id.get_mut(&id).ok_or(Error::UnknownWorld)
    }
}
