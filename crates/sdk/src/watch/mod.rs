//! Watching another session's group, such as a dedicated server's, from wherever it runs.

mod ways;

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_crowd::Brief;
use fogline_offload::Watcher;
use fogline_physics::Scene;
use fogline_protocol::{
    Epoch, GroupKind, LeaseId,
    control::{Outlook, Whereabouts},
    limits::{MAX_GROUPS, TICK_HZ},
};
use prost::Message;
use ways::Ways;

use crate::{
    AiEvent, Error, GroupId, LogLevel, Motion, ObjectId, PhysicsEvent, Pose, Refused, Session,
    event::Journal,
    group::fresh_id,
    net::{LinkName, Net},
};

/// A stream that has been silent for the first of these is not live. After the second, it is asked for afresh.
const SILENCE: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(3)];
/// How long a stream that keeps coming may take to tell of every object.
const FIRST_SYNC: Duration = Duration::from_secs(60);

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
enum Kind {
    Physics(Watcher<Scene>),
    Ai(Watcher<Brief>),
}

macro_rules! with_watcher {
    ($kind:expr, $watcher:ident => $body:expr) => {
        match $kind {
            Kind::Physics($watcher) => $body,
            Kind::Ai($watcher) => $body,
        }
    };
}

/// Another session's group, as this one is shown it. Its objects have the ids that its owner knows them by.
///
/// It finds the group in the background, and follows it through every hand-over. While the group cannot be found, its objects
/// stand still.
#[derive(Debug)]
pub struct Watch {
    ways: Ways,
    /// `None` until the owner has said what the group is.
    kind: Option<Kind>,
    /// Since when it has been waiting for a stream.
    began: Instant,
}

impl Watch {
    /// Whether the group's state is coming.
    pub fn is_live(&self) -> bool {
        self.heard().is_some_and(|heard| heard.elapsed() < SILENCE[0])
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
            Some(Kind::Physics(watcher)) => (Some(watcher.viewer().motions()), None),
            Some(Kind::Ai(watcher)) => (None, Some(watcher.viewer().motions())),
            None => (None, None),
        };
        physics.into_iter().flatten().chain(ai.into_iter().flatten()).map(|(id, motion)| (id, *motion))
    }

    /// The oldest event that the game has not read. Each comes in the frame that shows it.
    pub fn next_event(&mut self) -> Option<WatchEvent> {
        match self.kind.as_mut()? {
            Kind::Physics(watcher) => watcher.next_event().map(WatchEvent::Physics),
            Kind::Ai(watcher) => std::iter::from_fn(|| watcher.next_event()).find_map(|event| match event {
                fogline_crowd::Event::Advanced(agent, progress) => {
                    Some(WatchEvent::Ai(AiEvent::of(agent, progress)))
                }
                fogline_crowd::Event::Planned(..) => None,
            }),
        }
    }

    fn heard(&self) -> Option<Instant> {
        with_watcher!(self.kind.as_ref()?, watcher => watcher.heard())
    }

    pub(crate) fn holds(&self, lease: LeaseId) -> bool {
        self.ways.holds(lease)
    }

    pub(crate) fn uses(&self, link: &LinkName) -> bool {
        self.ways.uses(link)
    }

    pub(crate) fn hear(&mut self, outlook: &Outlook) {
        self.ways.hear(outlook);
    }

    /// Does some of the watch's work. After a panic in it, the watch drops what it has and starts again.
    fn guard(&mut self, net: &mut Net, journal: &mut Journal, job: impl FnOnce(&mut Self, &mut Net)) {
        if catch_unwind(AssertUnwindSafe(|| job(self, net))).is_err() {
            (self.kind, self.began) = (None, Instant::now());
            self.ways.release(net);
            journal.log(
                LogLevel::Error,
                "the SDK has crashed in showing a watched group, and will ask for it afresh",
            );
        }
    }

    pub(crate) fn receive(
        &mut self,
        net: &mut Net,
        journal: &mut Journal,
        (at, lease, packet): (Instant, LeaseId, Bytes),
    ) {
        self.guard(net, journal, |watch, _| watch.read(at, lease, packet));
    }

    pub(crate) fn frame(&mut self, net: &mut Net, journal: &mut Journal, elapsed: Duration) {
        self.guard(net, journal, |watch, net| watch.advance(net, elapsed));
    }

    /// A stream that breaks the protocol falls silent, and is then asked for afresh.
    fn read(&mut self, at: Instant, lease: LeaseId, packet: Bytes) {
        let Some(answer) = packet.strip_prefix(&[0]) else {
            return self
                .kind
                .iter_mut()
                .for_each(|kind| _ = with_watcher!(kind, watcher => watcher.receive(at, packet.clone())));
        };
        let Some(Whereabouts { kind, tick_hz, authorities }) =
            Whereabouts::decode(answer).ok().filter(|it| TICK_HZ.contains(&it.tick_hz))
        else {
            return;
        };
        self.kind = self.kind.take().or_else(|| match GroupKind::from_word(&kind) {
            Some(GroupKind::Physics) => Some(Kind::Physics(Watcher::new(tick_hz))),
            Some(GroupKind::Ai) => Some(Kind::Ai(Watcher::new(tick_hz))),
            _ => None,
        });
        self.ways.learn(at, lease, authorities);
    }

    fn advance(&mut self, net: &mut Net, elapsed: Duration) {
        let now = Instant::now();
        let first = self.kind.as_ref().and_then(|kind| with_watcher!(kind, watcher => watcher.heard_any()));
        let heard = self.heard().or(first.filter(|_| now < self.began + FIRST_SYNC));
        if now >= heard.map_or(self.began, |heard| heard.max(self.began)) + SILENCE[1] {
            self.began = now;
            self.ways.release(net);
            self.kind.iter_mut().for_each(|kind| with_watcher!(kind, watcher => watcher.restart()));
        }
        let following =
            self.kind.as_ref().and_then(|kind| with_watcher!(kind, watcher => watcher.following()));
        self.ways.frame(net, now, following);
        let (Some(kind), ways) = (&mut self.kind, &self.ways) else { return };
        with_watcher!(kind, watcher => {
            ways.epochs().for_each(|epoch: Epoch| watcher.watch(now, epoch));
            watcher.frame(now, elapsed, |epoch, packet| ways.send(net, epoch, &packet));
        })
    }
}

pub(crate) type Watches = BTreeMap<WatchId, Watch>;

impl Session {
    /// What a [watchable](crate::GroupConfig::watchable) group's watchers need. Whoever has it, and a token of this game, can
    /// watch for as long as the group and this session's id last. It is `None` until the session has connected.
    pub fn pass(&self, id: GroupId) -> Result<Option<String>, Error> {
        let key =
            self.group(id)?.mover.show_key().ok_or(Refused::Invalid("only a watchable group has a pass"))?;
        Ok(self.connection().map(|connection| format!("{}.{key}", connection.session)))
    }

    /// Starts to watch the group whose owner has given out this [pass](Self::pass). Both sessions must have their gateway at one site.
    pub fn watch(&mut self, pass: &str) -> Result<WatchId, Error> {
        if self.watches.len() >= MAX_GROUPS / 2 {
            return Err(Refused::TooMany { what: "watches", limit: MAX_GROUPS / 2 }.into());
        }
        let ways = Ways::new(pass.trim())
            .ok_or_else(|| Error::Config("that is not a pass, as `Session::pass` gives one".into()))?;
        Ok(*self
            .watches
            .entry(WatchId(fresh_id()))
            .insert_entry(Watch { ways, kind: None, began: Instant::now() })
            .key())
    }

    /// Ends a watch.
    pub fn unwatch(&mut self, id: WatchId) -> Result<(), Error> {
        self.watches.remove(&id).ok_or(Error::UnknownWatch).map(|mut watch| watch.ways.release(&self.net))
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
        let mut journal = Journal { logger: Some(logger), ..Journal::default() };
        let watch = session.watches.get_mut(&id).ok_or(Error::UnknownWatch)?;
        watch.kind = Some(Kind::Physics(Watcher::new(60)));
        watch.guard(&mut session.net, &mut journal, |_, _| panic!("a packet that the decoder cannot take"));
        assert!(watch.kind.is_none() && logged.try_recv() == Ok(LogLevel::Error));
        Ok(())
    }
}
