//! The settings of a session and of a group.

use fogline_offload::Split;
use fogline_protocol::{
    GroupKind,
    limits::{MAX_GROUP_NAME_BYTES, TICK_HZ},
};

use crate::{Access, EmulatedLink, Error, Hints, LogLevel, event::EventSink};

const MAX_DEFAULT_SPARE_CORES: usize = 4;
/// A page whose game has its own engine gets a build without the SDK's, which is half the size.
pub(crate) const HAS_ENGINES: bool = cfg!(not(fogline_no_engine));

/// The cores that a session uses by default: all but the game's own, up to a few.
fn default_spare_cores() -> usize {
    std::thread::available_parallelism().map_or(0, |cores| (cores.get() - 1).min(MAX_DEFAULT_SPARE_CORES))
}

/// How to start a [`Session`](crate::Session).
#[derive(Debug)]
#[must_use]
pub struct Config {
    pub(crate) access: Access,
    #[cfg(not(target_family = "wasm"))]
    pub(crate) trust: crate::Trust,
    pub(crate) transport: Transport,
    pub(crate) link: Option<EmulatedLink>,
    pub(crate) has_live_view: bool,
    pub(crate) target_fps: f32,
    pub(crate) min_fps: Option<f32>,
    pub(crate) lod_steps: u8,
    pub(crate) spare_cores: usize,
    pub(crate) hints: Hints,
    pub(crate) events: EventSink,
}

impl Config {
    /// Makes the default settings, with which a session aims for 60 FPS and logs nothing.
    pub fn new(access: Access) -> Self {
        Self {
            access,
            #[cfg(not(target_family = "wasm"))]
            trust: crate::Trust::default(),
            transport: Transport::default(),
            link: None,
            has_live_view: true,
            target_fps: 60.0,
            min_fps: None,
            lod_steps: 0,
            spare_cores: default_spare_cores(),
            hints: Hints::default(),
            events: EventSink::default(),
        }
    }

    /// The frame rate to keep, from 1 to 1,000. For a dedicated server, its tick rate.
    pub fn target_fps(self, target_fps: f32) -> Self {
        Self { target_fps, ..self }
    }

    /// The game needs help when its mean frame rate over the last 3 s is under this. By default, nine tenths of its
    /// target.
    pub fn min_fps(self, min_fps: f32) -> Self {
        Self { min_fps: Some(min_fps), ..self }
    }

    /// How many steps the game can lower its level of detail by, on [`Event::Lod`](crate::Event::Lod). By default,
    /// none.
    pub fn lod_steps(self, lod_steps: u8) -> Self {
        Self { lod_steps, ..self }
    }

    /// How many cores, besides the game's own, the session may run groups on. That needs no platform, and is tried
    /// before any worker. By default, all but one of the device's cores, up to four. With 0, no group goes to a thread.
    pub fn spare_cores(self, spare_cores: usize) -> Self {
        Self { spare_cores, ..self }
    }

    /// What the game knows of its device. [`Session::set_hints`](crate::Session::set_hints) changes this later.
    pub fn hints(self, hints: Hints) -> Self {
        Self { hints, ..self }
    }

    /// Which certificates to accept from the gateway.
    #[cfg(not(target_family = "wasm"))]
    pub fn trust(self, trust: crate::Trust) -> Self {
        Self { trust, ..self }
    }

    /// How to reach gateways.
    pub fn transport(self, transport: Transport) -> Self {
        Self { transport, ..self }
    }

    /// Puts a bad network between the game and every gateway and peer, to see how the game plays on one. It carries
    /// only QUIC.
    pub fn emulate(self, link: EmulatedLink) -> Self {
        Self { link: Some(link), ..self }
    }

    /// Whether holders of the game's admin or read-only key may watch where its objects are, in the console. That takes
    /// about 0.5 Mbit/s of uplink while they watch. By default they may, except on a metered link.
    pub fn live_view(self, has_live_view: bool) -> Self {
        Self { has_live_view, ..self }
    }

    /// Sets the function that receives the SDK's log. It is called only from within the game's own calls, never from
    /// another thread.
    pub fn log(mut self, logger: impl FnMut(LogLevel, &str) + Send + Sync + 'static) -> Self {
        self.events.logger = Some(Box::new(logger));
        self
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        check_range("target_fps", self.target_fps, 1.0, 1_000.0)?;
        if let Some(min_fps) = self.min_fps {
            check_range("min_fps", min_fps, 0.0, self.target_fps)?;
        }
        check_range("spare_cores", self.spare_cores as f32, 0.0, 1_024.0)?;
        if self.link.is_some() && self.transport == Transport::WebSocket {
            return Err(Error::Config(
                "an emulated link carries only QUIC, so it cannot have the WebSocket transport".into(),
            ));
        }
        if let Some(link) = &self.link {
            link.check()?;
        }
        self.access.check()
    }
}

pub(crate) fn check_range(name: &str, value: f32, least: f32, most: f32) -> Result<(), Error> {
    if !(least..=most).contains(&value) {
        return Err(Error::Config(format!("{name} is {value}, and must be from {least} to {most}")));
    }
    Ok(())
}

/// What a connection to a gateway runs on. QUIC and WebSocket use the same address, certificate and token.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    /// QUIC, or a WebSocket for as long as UDP is blocked.
    #[default]
    Auto,
    /// Only QUIC, over UDP.
    Quic,
    /// Only a WebSocket, over TCP, where a lost packet holds up those behind it. Traffic to peers is then relayed.
    WebSocket,
}

/// Where a game wants a group to run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pin {
    /// In the game while it keeps its frame rate, and otherwise on a spare core or a worker.
    #[default]
    Auto,
    /// Always in the game.
    Local,
    /// On a worker whenever one will take it, and otherwise in the game, or on the spare core that already has it.
    Remote,
    /// On a [spare core](Config::spare_cores) whenever there is one, and otherwise in the game.
    Thread,
}

/// What simulates a group while it runs in the game.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// The SDK, within [`Session::frame`](crate::Session::frame).
    #[default]
    Sdk,
    /// The game's own engine, which follows [`PhysicsGroup::next_order`](crate::PhysicsGroup::next_order).
    Own,
}

/// How much of a group a worker takes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// A worker takes every object.
    #[default]
    Full,
    /// A worker takes the objects that are spawned while the group has a worker, is asking for one or is pinned to one.
    /// The rest stay in the game, and react at once. Each part meets the other's objects as if they were kinematic.
    Partial,
    /// For an AI group: the worker plans the routes, and the game walks them.
    Paths,
}

impl Mode {
    pub(crate) fn split(self) -> Split {
        match self {
            Self::Full => Split::Whole,
            Self::Partial => Split::Ghosted,
            Self::Paths => Split::Apart,
        }
    }
}

/// The settings of a group, which is the unit that moves between the game and a worker.
#[derive(Debug, Clone)]
#[must_use]
pub struct GroupConfig {
    pub(crate) name: String,
    pub(crate) priority: i32,
    pub(crate) tick_hz: u32,
    pub(crate) pin: Pin,
    pub(crate) engine: Engine,
    pub(crate) mode: Mode,
    pub(crate) is_predicting: bool,
    pub(crate) core: Option<usize>,
    pub(crate) is_essential: bool,
    pub(crate) is_watchable: bool,
    /// The top speed that a peer may report for an object. `None` if the group may not go to a peer.
    pub(crate) peer_max_speed: Option<f32>,
}

impl GroupConfig {
    /// Makes the default settings for a group. Its name must be 1 to 64 bytes, and unique in its session.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            priority: 0,
            tick_hz: 60,
            pin: Pin::Auto,
            engine: Engine::Sdk,
            mode: Mode::Full,
            is_predicting: true,
            core: None,
            is_essential: false,
            is_watchable: false,
            peer_max_speed: None,
        }
    }

    /// The group with the lowest priority leaves first, since offloaded objects react late, and is shed first. By
    /// default, 0.
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Steps for each simulated second, or the passes a second that a component group is to reach, from 10 to 240. By
    /// default, 60.
    pub fn tick_hz(self, tick_hz: u32) -> Self {
        Self { tick_hz, ..self }
    }

    /// Where the group is to run. [`Session::pin`](crate::Session::pin) changes this later.
    pub fn pin(self, pin: Pin) -> Self {
        Self { pin, ..self }
    }

    /// How much of the group a worker takes.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// What simulates the group in the game. Only a physics group in [`Mode::Full`] can have the game's own engine.
    pub fn engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// Turns prediction on or off. By default it is on: while the group is on a worker, a spawn, teleport, impulse or
    /// change of velocity shows at once, as it is expected to turn out. With it off, the screen has only what the
    /// worker has sent, and so shows each command a round trip late.
    pub fn guessing(self, is_predicting: bool) -> Self {
        Self { is_predicting, ..self }
    }

    /// Lets the group be [shed](crate::Event::Shed) when nobody can help: first down to this many objects, which are
    /// its core, and in the last resort altogether. Without this, a physics or AI group is never shed, and a graphics
    /// group has a core of 0.
    pub fn core(self, objects: usize) -> Self {
        Self { core: Some(objects), ..self }
    }

    /// Keeps the group from ever being shed below its [core](Self::core).
    pub fn essential(self) -> Self {
        Self { is_essential: true, ..self }
    }

    /// Lets other sessions watch the group, if they are given its [pass](crate::Session::pass). While it is on a
    /// worker, the worker streams to them, at no cost to this game. The group must be in [`Mode::Full`], and cannot go
    /// to peers.
    pub fn watchable(self) -> Self {
        Self { is_watchable: true, ..self }
    }

    /// Lets the group go to a peer: a stranger's machine, which sees all of the group and could lie about it. A peer is
    /// dropped if an object leaps, or goes faster than `max_speed` metres a second other than by falling.
    #[cfg(feature = "peers")]
    pub fn allow_peers(self, max_speed: f32) -> Self {
        Self { peer_max_speed: Some(max_speed), ..self }
    }

    pub(crate) fn check(&self, kind: GroupKind) -> Result<(), Error> {
        if let Some(speed) = self.peer_max_speed {
            check_range("max_speed", speed, 1.0, 1e5)?;
        }
        let is_physics = kind == GroupKind::Physics;
        let bytes = self.name.len();
        let (least, most) = TICK_HZ.into_inner();
        Err(Error::Config(if !(1..=MAX_GROUP_NAME_BYTES).contains(&bytes) {
            format!("a group's name is {bytes} bytes, and must be from 1 to {MAX_GROUP_NAME_BYTES}")
        } else if !TICK_HZ.contains(&self.tick_hz) {
            format!("tick_hz is {}, and must be from {least} to {most}", self.tick_hz)
        } else if kind == GroupKind::Graphics && (self.mode != Mode::Full || self.peer_max_speed.is_some()) {
            "a graphics group never leaves the game, so it has no mode and goes to no peer".into()
        } else if kind == GroupKind::Component
            && (self.mode != Mode::Full || self.peer_max_speed.is_some() || self.is_watchable)
        {
            "a component group has no mode, goes to no peer and cannot be watched".into()
        } else if kind == GroupKind::Component && self.core.is_some() {
            "a component group cannot be shed, so it has no core".into()
        } else if self.is_watchable
            && (kind == GroupKind::Graphics || self.mode != Mode::Full || self.peer_max_speed.is_some())
        {
            "only a physics or AI group in the mode Full, which goes to no peer, can be watched".into()
        } else if is_physics && self.mode == Mode::Paths {
            "only an AI group has paths to plan: give a physics group the mode Full or Partial".into()
        } else if cfg!(target_family = "wasm") && self.is_watchable {
            "a page's group cannot be watched".into()
        } else if !HAS_ENGINES && self.engine == Engine::Sdk {
            "this build has no engine, so a group must have the game's own".into()
        } else if self.engine == Engine::Own && !(is_physics && self.mode == Mode::Full) {
            "only a physics group in the mode Full can have the game's own engine".into()
        } else {
            return Ok(());
        }))
    }
}
