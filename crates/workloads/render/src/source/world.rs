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

use super::Levels;
use crate::{Look, Scenery, Wardrobe};

/// A player with no stream says something this often, so that it can be told if the world is gone.
const KNOCK: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(crate) struct World {
    way: Ticket,
    player: Player,
    looks: FxHashMap<ObjectId, Look>,
    /// The jumps and the shots that have been passed on.
    presses: Option<[u32; 2]>,
    sent: Option<Instant>,
}

impl World {
    pub(crate) fn new(id: &str) -> Result<Self, Malformed> {
        let id: Name = id.parse().map_err(|fault| Malformed(format!("a world's id is wrong: {fault}")))?;
        let purpose = Some(Purpose::Seat(Seat { world: id.to_string(), visit: fastrand::u64(..) }));
        let (player, looks, presses, sent) = Default::default();
        Ok(Self {
            way: Ticket { lease: fastrand::u32(1..), purpose, ..Ticket::default() },
            player,
            looks,
            presses,
            sent,
        })
    }

    pub(crate) fn holds(&self, lease: u32) -> bool {
        self.way.lease == lease
    }

    pub(crate) fn receive(
        &mut self,
        at: Instant,
        packet: Bytes,
        store: &dyn AssetStore<Scenery>,
    ) -> Result<(), Malformed> {
        self.player.receive(at, packet, &Levels(store))
    }

    /// The world has the last word on all of it, so what it would refuse is only left out.
    pub(crate) fn steer(&mut self, Inputs { camera, walk, jumps, shots, .. }: &Inputs, is_heard: bool) {
        // Presses from before this lease are not made again.
        let [jumped, shot] = self.presses.replace([*jumps, *shots]).unwrap_or([*jumps, *shots]);
        let walk = walk.first_chunk().filter(|_| is_heard).copied().map_or(Vec2::ZERO, Vec2::from_array);
        let yaw = camera.as_ref().map_or(0.0, |camera| camera.yaw);
        _ = self.player.steer(Controls::walking(walk.x, walk.y).yaw(yaw).jump(*jumps != jumped));
        if *shots != shot {
            _ = self.player.act(Action::Shoot { direction: Vec3::new(yaw.sin(), 0.0, yaw.cos()) });
        }
    }

    pub(crate) fn frame(
        &mut self,
        (now, elapsed): (Instant, Duration),
        (wardrobe, store): (&mut Wardrobe, &dyn AssetStore<Scenery>),
        mut emit: impl FnMut(&Ticket, Bytes),
    ) -> Result<(), Malformed> {
        let is_knock_due = self.sent.is_none_or(|then| now >= then + KNOCK);
        let mut send = |packet| {
            self.sent = Some(now);
            emit(&self.way, packet);
        };
        is_knock_due.then(|| send(Bytes::new()));
        self.player.frame(now, elapsed, &Levels(store), send)?;
        while let Some(event) = self.player.next_event() {
            match event {
                Event::Entered(id) => self.looks.extend(
                    self.player.object(id).map(|object| (id, wardrobe.dress(id, &object.body, store))),
                ),
                Event::Left(id) => _ = self.looks.remove(&id),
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

    pub(crate) fn objects(&self) -> impl Iterator<Item = (ObjectId, &Look, Motion)> {
        let is_live = self.is_live();
        self.player.motions().filter_map(move |(id, motion)| {
            Some((id, self.looks.get(&id)?, if is_live { motion } else { Motion::at_rest(motion.pose) }))
        })
    }
}
