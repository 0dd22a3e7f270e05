//! Watching another session's group, such as a dedicated server's, from wherever it runs.

mod bodies;
mod routes;

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

use bodies::WatchedBodies;
use bytes::Bytes;
use fogline_crowd::CrowdDescription;
use fogline_offload::{RestartTimer, WatchPacket, WatchToken, Watcher};
use fogline_physics::PhysicsDescription;
use fogline_protocol::{
    Epoch, GroupKind, LeaseId,
    control::{Outlook, Whereabouts},
    limits::MAX_GROUPS,
};
use routes::WatchRoutes;

use crate::{
    AiEvent, Error, GroupId, LogLevel, Motion, ObjectId, PhysicsEvent, Pose, Refused, Session,
    event::EventSink,
    group::fresh_id,
    net::{LinkName, Net},
};

/// Names a [`Watch`] of a [`Session`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WatchId(u64);

/// Something that happened in a group that is watched.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum WatchEvent {
    /// In a physics group.
    Physics(PhysicsEvent),
    /// In an AI group. The answers to its owner's path requests are left out.
    Ai(AiEvent),
}

#[derive(Debug)]
enum AnyWatcher {
    Physics(Watcher<PhysicsDescription>),
    Ai(Watcher<CrowdDescription>),
}

macro_rules! with_watcher {
    ($kind:expr, $watcher:ident => $body:expr) => {
        match $kind {
            AnyWatcher::Physics($watcher) => $body,
            AnyWatcher::Ai($watcher) => $body,
        }
    };
}

/// Another session's group, as this one is shown it. Its objects have the ids that its owner knows them by.
///
/// It finds the group in the background, and follows it through every hand-over. While the group cannot be found, its objects
/// stand still.
#[derive(Debug)]
pub struct Watch {
    routes: WatchRoutes,
    /// `None` until the owner has said what the group is.
    kind: Option<AnyWatcher>,
    /// `None` unless the game has asked for them.
    bodies: Option<WatchedBodies>,
    restart_timer: RestartTimer,
    /// As of the last frame.
    is_live: bool,
}

impl Watch {
    /// Whether the group's state is coming.
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    /// Where to draw an object.
    pub fn pose(&self, id: ObjectId) -> Option<Pose> {
        self.motion(id).map(|motion| motion.pose)
    }

    /// An object's pose and velocities.
    pub fn motion(&self, id: ObjectId) -> Option<Motion> {
        with_watcher!(self.kind.as_ref()?, watcher => watcher.viewer().motion(id).copied())
    }

    /// Where to draw every object.
    pub fn poses(&self) -> impl Iterator<Item = (ObjectId, Pose)> {
        self.motions().map(|(id, motion)| (id, motion.pose))
    }

    /// Every object's pose and velocities.
    pub fn motions(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        let (physics, ai) = match &self.kind {
            Some(AnyWatcher::Physics(watcher)) => (Some(watcher.viewer().motions()), None),
            Some(AnyWatcher::Ai(watcher)) => (None, Some(watcher.viewer().motions())),
            None => (None, None),
        };
        physics.into_iter().flatten().chain(ai.into_iter().flatten()).map(|(id, motion)| (id, *motion))
    }

    /// The oldest event that the game has not read. Each comes in the frame that shows it.
    pub fn next_event(&mut self) -> Option<WatchEvent> {
        match self.kind.as_mut()? {
            AnyWatcher::Physics(watcher) => watcher.next_event().map(WatchEvent::Physics),
            AnyWatcher::Ai(watcher) => std::iter::from_fn(|| watcher.next_event())
                .find_map(|event| AiEvent::of_agent(&event))
                .map(WatchEvent::Ai),
        }
    }

    pub(crate) fn holds(&self, lease: LeaseId) -> bool {
        self.routes.holds(lease)
    }

    pub(crate) fn uses(&self, link: &LinkName) -> bool {
        self.routes.uses(link)
    }

    pub(crate) fn on_site_list(&mut self, site_list: &Outlook) {
        self.routes.on_site_list(site_list);
    }

    /// Does some of the watch's work. After a panic in it, the watch drops what it has and starts again.
    fn catch_panic(&mut self, net: &mut Net, events: &mut EventSink, job: impl FnOnce(&mut Self, &mut Net)) {
        if catch_unwind(AssertUnwindSafe(|| job(self, net))).is_err() {
            self.kind = None;
            self.is_live = false;
            self.restart_timer = RestartTimer::new(net.now());
            self.routes.release(net);
            events.log(
                LogLevel::Error,
                "the SDK has crashed in showing a watched group, and will ask for it afresh",
            );
        }
    }

    pub(crate) fn receive(
        &mut self,
        net: &mut Net,
        events: &mut EventSink,
        (at, lease, packet): (Instant, LeaseId, Bytes),
    ) {
        self.catch_panic(net, events, |watch, _| watch.read(at, lease, packet));
    }

    pub(crate) fn frame(&mut self, net: &mut Net, events: &mut EventSink, elapsed: Duration) {
        self.catch_panic(net, events, |watch, net| watch.advance(net, elapsed));
    }

    /// A stream that breaks the protocol falls silent, and is then asked for afresh.
    fn read(&mut self, at: Instant, lease: LeaseId, packet: Bytes) {
        let Whereabouts { kind, tick_hz, authorities } = match (WatchPacket::parse(packet), &mut self.kind) {
            (Some(WatchPacket::Location(location)), _) => location,
            (Some(WatchPacket::Stream(packet)), Some(kind)) => {
                _ = with_watcher!(kind, watcher => watcher.receive(at, packet));
                return;
            }
            _ => return,
        };
        self.kind = self.kind.take().or_else(|| match GroupKind::from_name(&kind) {
            Some(GroupKind::Physics) => {
                let mut watcher = Watcher::new(tick_hz);
                watcher.wants_bodies = self.bodies.is_some();
                Some(AnyWatcher::Physics(watcher))
            }
            Some(GroupKind::Ai) => Some(AnyWatcher::Ai(Watcher::new(tick_hz))),
            _ => None,
        });
        self.routes.update_authorities(at, lease, authorities);
    }

    fn advance(&mut self, net: &mut Net, elapsed: Duration) {
        let now = net.now();
        let has_restarted = match &mut self.kind {
            Some(kind) => with_watcher!(kind, watcher => self.restart_timer.poll(now, Some(watcher))),
            None => self.restart_timer.poll::<PhysicsDescription>(now, None),
        };
        if has_restarted {
            self.routes.release(net);
        }
        let following =
            self.kind.as_ref().and_then(|kind| with_watcher!(kind, watcher => watcher.following()));
        self.routes.frame(net, now, following);
        let (Some(kind), routes) = (&mut self.kind, &self.routes) else { return };
        with_watcher!(kind, watcher => {
            routes.epochs().for_each(|epoch: Epoch| watcher.watch(now, epoch));
            watcher.frame(now, elapsed, |epoch, packet| routes.send(net, epoch, &packet));
            self.is_live = watcher.is_live(now);
        });
        if let (AnyWatcher::Physics(watcher), Some(bodies)) = (kind, &mut self.bodies) {
            bodies.frame(watcher, now);
        }
    }
}

pub(crate) type Watches = BTreeMap<WatchId, Watch>;

impl Session {
    /// What a [watchable](crate::GroupConfig::watchable) group's watchers need. Whoever has it, and a token of this game, can
    /// watch for as long as the group and this session's id last. It is `None` until the session has connected.
    pub fn pass(&self, id: GroupId) -> Result<Option<String>, Error> {
        let key = self
            .group(id)?
            .controller
            .show_key()
            .ok_or(Refused::Invalid("only a watchable group has a pass"))?;
        Ok(self.connection().map(|connection| format!("{}.{key}", connection.session)))
    }

    /// Starts to watch the group whose owner has given out this [pass](Self::pass). Both sessions must have their gateway at one site.
    pub fn watch(&mut self, pass: &str) -> Result<WatchId, Error> {
        if self.watches.len() >= MAX_GROUPS / 2 {
            return Err(Refused::TooMany { what: "watches", limit: MAX_GROUPS / 2 }.into());
        }
        let token = WatchToken::parse(pass.trim()).map_err(|error| Error::Config(error.0))?;
        let routes = WatchRoutes::new(token);
        Ok(*self
            .watches
            .entry(WatchId(fresh_id()))
            .insert_entry(Watch {
                routes,
                kind: None,
                bodies: None,
                restart_timer: RestartTimer::new(self.net.now()),
                is_live: false,
            })
            .key())
    }

    /// [Watches](Self::watch) a physics group, and is also sent its bodies and levels, so that the game can draw them and
    /// cast rays at them.
    pub fn watch_with_bodies(&mut self, pass: &str) -> Result<WatchId, Error> {
        let id = self.watch(pass)?;
        self.watched_mut(id)?.bodies = Some(WatchedBodies::default());
        Ok(id)
    }

    /// Ends a watch.
    pub fn unwatch(&mut self, id: WatchId) -> Result<(), Error> {
        self.watches.remove(&id).ok_or(Error::UnknownWatch).map(|mut watch| watch.routes.release(&self.net))
    }

    /// A group that is being watched, for its poses.
    pub fn watched(&self, id: WatchId) -> Result<&Watch, Error> {
        self.watches.get(&id).ok_or(Error::UnknownWatch)
    }

    /// The same, for its events.
    pub fn watched_mut(&mut self, id: WatchId) -> Result<&mut Watch, Error> {
        self.watches.get_mut(&id).ok_or(Error::UnknownWatch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Access, Config};

    #[test]
    fn a_panic_in_a_watch_reaches_the_log_and_not_the_game() -> Result<(), Error> {
        let mut session = Session::start(Config::new(Access::offline()))?;
        let id = session.watch("owner.key")?;
        let (lines, logged) = std::sync::mpsc::channel();
        let logger = Box::new(move |level, _: &str| _ = lines.send(level));
        let mut events = EventSink { logger: Some(logger), ..EventSink::default() };
        let watch = session.watches.get_mut(&id).ok_or(Error::UnknownWatch)?;
        watch.kind = Some(AnyWatcher::Physics(Watcher::new(60)));
        watch.catch_panic(&mut session.net, &mut events, |_, _| {
            panic!("a packet that the decoder cannot take")
        });
        assert!(watch.kind.is_none() && logged.try_recv() == Ok(LogLevel::Error));
        Ok(())
    }
}
