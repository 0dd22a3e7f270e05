//! A group that the proxy watches, in its owner or on this site's workers.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::AssetStore;
use fogline_offload::{LOCATE_PERIOD, RestartTimer, WatchPacket, WatchToken, Watcher};
use fogline_physics::{Command, PhysicsDescription};
use fogline_protocol::{
    Epoch, Malformed, Motion, ObjectId,
    control::Whereabouts,
    lease::{Ticket, ticket::show::End},
    limits::{MAX_INDICES, MAX_RATE},
};
use rustc_hash::FxHashMap;

use super::LevelStore;
use crate::{
    LevelMeshes, Renderable, RenderableCache,
    renderable::{Outline, outline},
};

/// How a body is drawn, and what that was worked out from.
#[derive(Debug)]
struct DrawnBody {
    id: ObjectId,
    tag: u64,
    outline: Outline,
    renderable: Renderable,
}

#[derive(Debug)]
pub(crate) struct GroupSource {
    /// The route to the group's owner, and the route to its workers.
    routes: [Ticket; 2],
    /// The watcher, and the group's ticks a second. It reads no events, so one type does for every kind of group.
    watcher: Option<(Watcher<PhysicsDescription>, u32)>,
    /// The site of each authority. It is empty if the owner is the authority.
    authorities: BTreeMap<Epoch, String>,
    /// How each object is drawn, by object index.
    renderables: FxHashMap<usize, DrawnBody>,
    /// Simulated seconds in a second, in the last frame.
    rate: f32,
    enquired: Option<Instant>,
    restart_timer: RestartTimer,
}

impl GroupSource {
    pub(crate) fn new(pass: &str, now: Instant) -> Result<Self, Malformed> {
        let token = WatchToken::parse(pass)?;
        Ok(Self {
            routes: [End::ToOwner, End::ToWorker].map(|end| token.ticket(fastrand::u32(1..), end)),
            watcher: None,
            authorities: BTreeMap::new(),
            renderables: FxHashMap::default(),
            rate: 0.0,
            enquired: None,
            restart_timer: RestartTimer::new(now),
        })
    }

    pub(crate) fn has_lease(&self, lease: u32) -> bool {
        self.routes.iter().any(|route| route.lease == lease)
    }

    /// A stream that breaks the protocol falls silent, and is then asked for afresh.
    pub(crate) fn receive(&mut self, at: Instant, lease: u32, packet: Bytes) {
        match (WatchPacket::parse(packet), &mut self.watcher) {
            (Some(WatchPacket::Stream(packet)), Some((watcher, _))) => _ = watcher.receive(at, packet),
            (Some(WatchPacket::Location(Whereabouts { tick_hz, authorities, .. })), _)
                if lease == self.routes[0].lease =>
            {
                let (watcher, _) = self.watcher.get_or_insert_with(|| (Watcher::of_bodies(tick_hz), tick_hz));
                self.authorities.retain(|epoch, _| Some(*epoch) == watcher.following());
                self.authorities
                    .extend(authorities.into_iter().map(|named| (Epoch(named.epoch), named.site)));
            }
            _ => {}
        }
    }

    pub(crate) fn frame(
        &mut self,
        (now, elapsed): (Instant, Duration),
        (renderable_cache, store): (&mut RenderableCache, &dyn AssetStore<LevelMeshes>),
        mut emit: impl FnMut(&Ticket, Bytes),
    ) {
        if self.enquired.is_none_or(|then| now >= then + LOCATE_PERIOD) {
            self.enquired = Some(now);
            emit(&self.routes[0], Bytes::new());
        }
        let Some((watcher, tick_hz)) = &mut self.watcher else { return };
        if self.restart_timer.poll(now, Some(watcher)) {
            for route in &mut self.routes {
                route.lease = fastrand::u32(1..);
            }
        }
        for epoch in self.authorities.keys() {
            watcher.watch(now, *epoch);
        }
        watcher.read_bodies(&LevelStore(store), |command| match command {
            Command::Spawn { id, body } if id.index() < MAX_INDICES => {
                let outline = outline(&body);
                let is_same = |old: &DrawnBody| old.id == id && old.tag == body.tag && old.outline == outline;
                if !self.renderables.get(&id.index()).is_some_and(is_same) {
                    let renderable = renderable_cache.renderable_for(id, &body, store);
                    self.renderables.insert(id.index(), DrawnBody { id, tag: body.tag, outline, renderable });
                }
                Ok(())
            }
            _ => Err(Malformed::new("a watcher was sent a command that spawns nothing")),
        });
        let before = watcher.viewer().time();
        watcher.frame(now, elapsed, |epoch, packet| {
            if let Some(site) = self.authorities.get(&epoch) {
                let [to_owner, to_worker] = &self.routes;
                emit(if site.is_empty() { to_owner } else { to_worker }, packet);
            }
        });
        let rate = (watcher.viewer().time() - before) / f64::from(*tick_hz) / elapsed.as_secs_f64().max(1e-3);
        self.rate = (rate as f32).clamp(0.0, MAX_RATE);
    }

    /// Whether the group's state is arriving, and all of it can be drawn.
    pub(crate) fn is_live(&self, now: Instant) -> bool {
        self.watcher.as_ref().is_some_and(|(watcher, _)| watcher.is_live(now) && watcher.has_bodies())
    }

    pub(crate) fn is_heard(&self, now: Instant) -> bool {
        self.watcher.as_ref().is_some_and(|(watcher, _)| watcher.is_live(now))
    }

    pub(crate) fn sites(&self) -> impl Iterator<Item = &String> {
        self.authorities.values().filter(|site| !site.is_empty())
    }

    /// The objects to draw. Their velocities are scaled by the group's rate, so a group that is paused stands still.
    pub(crate) fn objects(&self) -> impl Iterator<Item = (ObjectId, &Renderable, Motion)> {
        self.watcher.iter().flat_map(|(watcher, _)| watcher.viewer().motions()).filter_map(|(id, motion)| {
            let renderable = &self.renderables.get(&id.index()).filter(|known| known.id == id)?.renderable;
            let [linear_velocity, angular_velocity] =
                [motion.linear_velocity, motion.angular_velocity].map(|velocity| velocity * self.rate);
            Some((id, renderable, Motion { pose: motion.pose, linear_velocity, angular_velocity }))
        })
    }
}
