//! A world that the proxy plays in, with its client's inputs.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_lease::AssetStore;
use fogline_protocol::{
    Malformed, Motion, Name, ObjectId,
    lease::{
        Ticket,
        ticket::{Purpose, Seat},
    },
    render::Inputs,
};
use fogline_world::{Action, Controls, Event, Player};
use glam::{Vec2, Vec3};
use rustc_hash::FxHashMap;

use super::LevelStore;
use crate::{LevelMeshes, Renderable, RenderableCache};

/// An empty packet is sent after this long with no other, so that the proxy gets an answer if the world is gone.
const KEEPALIVE_PERIOD: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(crate) struct WorldSource {
    route: Ticket,
    player: Player,
    renderables: FxHashMap<ObjectId, Renderable>,
    /// The client's counts of jumps and of shots, as of the last inputs that were passed on.
    presses: Option<[u32; 2]>,
    sent: Option<Instant>,
}

impl WorldSource {
    pub(crate) fn new(id: &str) -> Result<Self, Malformed> {
        let id: Name = id.parse().map_err(|fault| Malformed(format!("a world's id is wrong: {fault}")))?;
        let purpose = Some(Purpose::Seat(Seat { world: id.to_string(), visit: fastrand::u64(..) }));
        Ok(Self {
            route: Ticket { lease: fastrand::u32(1..), purpose, ..Ticket::default() },
            player: Player::default(),
            renderables: FxHashMap::default(),
            presses: None,
            sent: None,
        })
    }

    pub(crate) fn has_lease(&self, lease: u32) -> bool {
        self.route.lease == lease
    }

    pub(crate) fn receive(
        &mut self,
        at: Instant,
        packet: Bytes,
        store: &dyn AssetStore<LevelMeshes>,
    ) -> Result<(), Malformed> {
        self.player.receive(at, packet, &LevelStore(store))
    }

    /// Passes the client's inputs to the player. The world validates them, so one that is refused is just dropped.
    pub(crate) fn steer(
        &mut self,
        Inputs { camera, walk, jumps, shots, .. }: &Inputs,
        is_client_alive: bool,
    ) {
        // The first counts are only a baseline, so that presses from before this lease are not repeated.
        let [jumped, shot] = self.presses.replace([*jumps, *shots]).unwrap_or([*jumps, *shots]);
        let walk =
            walk.first_chunk().filter(|_| is_client_alive).copied().map_or(Vec2::ZERO, Vec2::from_array);
        let yaw = camera.as_ref().map_or(0.0, |camera| camera.yaw);
        _ = self.player.steer(Controls::walking(walk.x, walk.y).yaw(yaw).jump(*jumps != jumped));
        if *shots != shot {
            _ = self.player.act(Action::Shoot { direction: Vec3::new(yaw.sin(), 0.0, yaw.cos()) });
        }
    }

    pub(crate) fn frame(
        &mut self,
        (now, elapsed): (Instant, Duration),
        (renderable_cache, store): (&mut RenderableCache, &dyn AssetStore<LevelMeshes>),
        mut emit: impl FnMut(&Ticket, Bytes),
    ) -> Result<(), Malformed> {
        let is_keepalive_due = self.sent.is_none_or(|then| now >= then + KEEPALIVE_PERIOD);
        let mut send = |packet| {
            self.sent = Some(now);
            emit(&self.route, packet);
        };
        if is_keepalive_due {
            send(Bytes::new());
        }
        self.player.frame(now, elapsed, &LevelStore(store), send)?;
        while let Some(event) = self.player.next_event() {
            match event {
                Event::Entered(id) => self.renderables.extend(
                    self.player
                        .object(id)
                        .map(|object| (id, renderable_cache.renderable_for(id, &object.body, store))),
                ),
                Event::Left(id) => _ = self.renderables.remove(&id),
                _ => {}
            }
        }
        Ok(())
    }

    pub(crate) fn is_live(&self) -> bool {
        self.player.status().is_live
    }

    pub(crate) fn avatar(&self) -> Option<ObjectId> {
        self.player.avatar()
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = (ObjectId, &Renderable, Motion)> {
        let is_live = self.is_live();
        self.player.motions().filter_map(move |(id, motion)| {
            Some((
                id,
                self.renderables.get(&id)?,
                if is_live { motion } else { Motion::at_rest(motion.pose) },
            ))
        })
    }
}
