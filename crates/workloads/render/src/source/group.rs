//! A group that the proxy watches, in its owner or on this site's workers.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::AssetStore;
use fogline_offload::Watcher;
use fogline_physics::{Command, PhysicsDescription};
use fogline_protocol::{
    Epoch, Malformed, Motion, Name, ObjectId,
    control::Whereabouts,
    lease::{
        Ticket,
        ticket::{Purpose, Show, show::End},
    },
    limits::{MAX_INDICES, MAX_RATE, TICK_HZ},
};
use prost::Message;
use rustc_hash::FxHashMap;

use super::LevelStore;
use crate::{LevelMeshes, Renderable, RenderableCache};

const ENQUIRY_PERIOD: Duration = Duration::from_millis(500);
/// A stream that has been silent for the first of these is not live. After the second, it is asked for afresh.
const SILENCE_LIMITS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(3)];

#[derive(Debug)]
pub(crate) struct GroupSource {
    /// To its owner, and to its workers.
    routes: [Ticket; 2],
    /// With its ticks a second. It reads no events, so one type does for every kind of group.
    watcher: Option<(Watcher<PhysicsDescription>, u32)>,
    /// The site of each, which is empty for the owner.
    authorities: BTreeMap<Epoch, String>,
    /// By index.
    renderables: FxHashMap<usize, (ObjectId, Renderable)>,
    /// Simulated seconds in a second, in the last frame.
    rate: f32,
    enquired: Option<Instant>,
    began: Instant,
}

impl GroupSource {
    pub(crate) fn new(pass: &str, now: Instant) -> Result<Self, Malformed> {
        let fields = pass
            .split_once('.')
            .filter(|(owner, key)| [owner, key].iter().all(|field| field.parse::<Name>().is_ok()));
        let (session, key) =
            fields.ok_or_else(|| Malformed::new("that is not a pass, as `Session::pass` gives one"))?;
        let routes = [End::ToOwner, End::ToWorker].map(|end| {
            let show = Show { session: session.into(), key: key.into(), end: end.into() };
            Ticket { lease: fastrand::u32(1..), purpose: Some(Purpose::Show(show)), ..Ticket::default() }
        });
        let (watcher, authorities, renderables, rate, enquired) = Default::default();
        Ok(Self { routes, watcher, authorities, renderables, rate, enquired, began: now })
    }

    pub(crate) fn has_lease(&self, lease: u32) -> bool {
        self.routes.iter().any(|route| route.lease == lease)
    }

    /// A stream that breaks the protocol falls silent, and is then asked for afresh.
    pub(crate) fn receive(&mut self, at: Instant, lease: u32, packet: Bytes) {
        let Some(answer) = packet.strip_prefix(&[0]) else {
            return self.watcher.iter_mut().for_each(|(watcher, _)| _ = watcher.receive(at, packet.clone()));
        };
        let is_valid =
            |answer: &Whereabouts| lease == self.routes[0].lease && TICK_HZ.contains(&answer.tick_hz);
        if let Some(Whereabouts { tick_hz, authorities, .. }) =
            Whereabouts::decode(answer).ok().filter(is_valid)
        {
            let (watcher, _) = self.watcher.get_or_insert_with(|| (Watcher::of_bodies(tick_hz), tick_hz));
            self.authorities.retain(|epoch, _| Some(*epoch) == watcher.following());
            self.authorities
                .extend(authorities.into_iter().take(2).map(|named| (Epoch(named.epoch), named.site)));
        }
    }

    pub(crate) fn frame(
        &mut self,
        (now, elapsed): (Instant, Duration),
        (renderable_cache, store): (&mut RenderableCache, &dyn AssetStore<LevelMeshes>),
        mut emit: impl FnMut(&Ticket, Bytes),
    ) {
        if self.enquired.is_none_or(|then| now >= then + ENQUIRY_PERIOD) {
            self.enquired = Some(now);
            emit(&self.routes[0], Bytes::new());
        }
        let Some((watcher, tick_hz)) = &mut self.watcher else { return };
        if now
            >= watcher.last_heard_any().map_or(self.began, |last_heard| last_heard.max(self.began))
                + SILENCE_LIMITS[1]
        {
            self.began = now;
            self.routes.iter_mut().for_each(|route| route.lease = fastrand::u32(1..));
            watcher.restart();
        }
        self.authorities.keys().for_each(|epoch| watcher.watch(now, *epoch));
        watcher.read_bodies(&LevelStore(store), |command| match command {
            Command::Spawn { id, body } if id.index() < MAX_INDICES => {
                if self.renderables.get(&id.index()).is_none_or(|(known, _)| *known != id) {
                    self.renderables
                        .insert(id.index(), (id, renderable_cache.renderable_for(id, &body, store)));
                }
                Ok(())
            }
            _ => Err(Malformed::new("a watcher was sent a command that spawns nothing")),
        });
        let before = watcher.viewer().time();
        watcher.frame(now, elapsed, |epoch, packet| {
            self.authorities
                .get(&epoch)
                .inspect(|site| emit(&self.routes[usize::from(!site.is_empty())], packet));
        });
        let rate = (watcher.viewer().time() - before) / f64::from(*tick_hz) / elapsed.as_secs_f64().max(1e-3);
        self.rate = (rate as f32).clamp(0.0, MAX_RATE);
    }

    /// Whether its state is coming, and all of it can be drawn.
    pub(crate) fn is_live(&self, now: Instant) -> bool {
        self.watcher.as_ref().is_some_and(|(watcher, _)| {
            watcher.last_heard().is_some_and(|last_heard| now < last_heard + SILENCE_LIMITS[0])
                && watcher.has_bodies()
        })
    }

    pub(crate) fn sites(&self) -> impl Iterator<Item = &String> {
        self.authorities.values().filter(|site| !site.is_empty())
    }

    /// Their velocities are as they show, so a group that is paused stands still.
    pub(crate) fn objects(&self) -> impl Iterator<Item = (ObjectId, &Renderable, Motion)> {
        self.watcher.iter().flat_map(|(watcher, _)| watcher.viewer().motions()).filter_map(|(id, motion)| {
            let (_, renderable) = self.renderables.get(&id.index()).filter(|(known, _)| *known == id)?;
            let [linear_velocity, angular_velocity] =
                [motion.linear_velocity, motion.angular_velocity].map(|velocity| velocity * self.rate);
            Some((id, renderable, Motion { pose: motion.pose, linear_velocity, angular_velocity }))
        })
    }
}
