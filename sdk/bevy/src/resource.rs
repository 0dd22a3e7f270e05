//! The settings that a game starts Fogline with, and the resource that it reads Fogline's state from.

use bevy::{platform::collections::HashMap, prelude::*};
use fogline_sdk::{Access, Config, GroupId, GroupStatus, Pin, Session};

use crate::{LocalReason, mirror::Mirror};

/// How the plug-in starts. Insert it before the app runs.
#[derive(Resource, Debug)]
pub struct FoglineSettings {
    config: Config,
    pin: Pin,
}

impl FoglineSettings {
    /// Starts the session with `config`, which has the credentials and the frame rate to keep.
    pub fn new(config: Config) -> Self {
        Self { config, pin: Pin::Auto }
    }

    /// Says where the crowd runs, and each Rapier context that is not [`Pinned`](crate::Pinned).
    #[must_use]
    pub fn pin(self, pin: Pin) -> Self {
        Self { pin, ..self }
    }
}

impl Default for FoglineSettings {
    fn default() -> Self {
        Self::new(Config::new(Access::offline()))
    }
}

/// Where one body is simulated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BodyPlacement {
    /// In the game, with all of its context.
    Local,
    /// In the game, though its context is offloaded: it is controlled, or near a body that is, or the game moves it.
    Near,
    /// On a spare core or a worker.
    Offloaded,
}

/// The running session, and where each body is. It exists from `Startup` on.
#[derive(Resource, Debug)]
pub struct Fogline {
    pub(crate) session: Session,
    pub(crate) pin: Pin,
    /// The mirror of each Rapier context, by the context's entity.
    pub(crate) mirrors: HashMap<Entity, Mirror>,
    pub(crate) crowd: Option<GroupId>,
}

impl Fogline {
    /// The SDK's session.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The SDK's session, as for `renew`, `suspend` or `expect_load`. The plug-in calls `frame` and reads the events.
    pub fn session_mut(&mut self) -> &mut Session {
        &mut self.session
    }

    /// The group that mirrors a Rapier context, once that has been stepped.
    pub fn group(&self, context: Entity) -> Option<GroupId> {
        self.mirrors.get(&context).map(Mirror::group)
    }

    /// The group of the [agents](crate::NavAgent), once their mesh has been baked.
    pub fn crowd(&self) -> Option<GroupId> {
        self.crowd
    }

    pub(crate) fn crowd_mut(&mut self) -> Option<&mut fogline_sdk::AiGroup> {
        self.session.ai_mut(self.crowd?).ok()
    }

    /// Where a Rapier context runs, why, and with what lag.
    pub fn status(&self, context: Entity) -> Option<GroupStatus> {
        self.session.status(self.group(context)?).ok()
    }

    /// Where the entity of a rigid body is simulated.
    pub fn placement(&self, body: Entity) -> BodyPlacement {
        self.mirrors.values().find_map(|mirror| mirror.placement(body)).unwrap_or(BodyPlacement::Local)
    }

    /// Why a body or a whole Rapier context always runs in the game. `None` if it may leave.
    pub fn local_reason(&self, entity: Entity) -> Option<LocalReason> {
        match self.mirrors.get(&entity) {
            Some(mirror) => mirror.local_reason(),
            None => self.mirrors.values().find_map(|mirror| mirror.body_local_reason(entity)),
        }
    }
}

pub(crate) fn start(world: &mut World) {
    let FoglineSettings { config, pin } = world.remove_resource().unwrap_or_default();
    match Session::start(config) {
        Ok(session) => world.insert_resource(Fogline { session, pin, mirrors: HashMap::new(), crowd: None }),
        Err(error) => error!("Fogline has not started, so the game runs without it: {error}"),
    }
}
