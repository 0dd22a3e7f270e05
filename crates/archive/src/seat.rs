//! A player's place in a shared world.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_platform::{Bus, SessionClaims};
use fogline_protocol::{
    Name, subjects,
    world::{Join, Leave, Post, entry::What, post},
};
use fogline_world::{PartId, rules::OVERLAP};

use crate::{Fault, World, Worlds};

/// How long joining is tried while the store is out of reach.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub struct Seat {
    world: Arc<World>,
    join: Join,
    /// The part that has its avatar, last, and those that did a moment ago. Each has its worker's subject, and is good until some time.
    routes: Vec<(PartId, String, Instant)>,
}

impl Seat {
    pub async fn take(worlds: &Worlds, game: &Name, world: &str, join: Join) -> Result<Self, String> {
        let began = Instant::now();
        let attempt = async || {
            let world = worlds.get(game, world).await?;
            // A session that is refused again and again must not fill the log.
            world
                .with(|state| state.register.check_join(&join.session))?
                .map_err(|refusal| Fault::Refused(refusal.0))?;
            world.request(fastrand::u64(1..), What::Join(join.clone())).await.map(|_| world)
        };
        loop {
            match attempt().await {
                Ok(world) => return Ok(Self { world, join, routes: Vec::new() }),
                Err(Fault::Unavailable(_)) if began.elapsed() < PATIENCE => {
                    tokio::time::sleep(PATIENCE / 20).await
                }
                Err(fault) => return Err(fault.to_string()),
            }
        }
    }

    /// It is void if the player has joined again since.
    pub fn leave(self) {
        let Join { session, link, lease, .. } = self.join;
        self.world.post(0, What::Leave(Leave { session, link, lease }));
    }

    /// Ends a visit, on whichever connection it was. If this is lost, the player's silence ends it.
    pub async fn give_up(worlds: &Worlds, claims: &SessionClaims, world: &str, visit: u64) -> Option<()> {
        let world = worlds.get(&claims.game, world).await.ok()?;
        let join = world.with(|state| state.register.player(claims.session.as_str())?.0.join.clone()).ok()?;
        let Join { session, link, lease, .. } = join.filter(|join| join.visit == visit)?;
        world.post(0, What::Leave(Leave { session, link, lease }));
        Some(())
    }

    /// Passes a packet on, or says why the place is no longer this connection's.
    pub fn relay(&mut self, worlds: &Worlds, bus: &Bus, site: &Name, packet: Bytes) -> Result<(), String> {
        if let Some(world) = worlds.successor(&self.world) {
            self.world = world;
        }
        let (now, session) = (Instant::now(), &self.join.session);
        let found = self.world.with(|state| {
            let (player, avatar) =
                state.register.player(session).ok_or("the player is no longer in the world")?;
            (player.join.as_ref() == Some(&self.join))
                .then_some(())
                .ok_or("the session has joined the world from elsewhere")?;
            match self.routes.last_mut().filter(|(part, ..)| *part == avatar.part) {
                Some((.., until)) => *until = now + OVERLAP,
                None => {
                    let worker = state.register.part(avatar.part).and_then(|part| part.worker.parse().ok());
                    self.routes.retain(|(part, ..)| *part != avatar.part);
                    self.routes.extend(
                        worker.map(|worker| {
                            (avatar.part, subjects::worker_parts(site, &worker), now + OVERLAP)
                        }),
                    );
                }
            }
            Ok::<_, &str>(())
        });
        match found {
            Ok(found) => found?,
            Err(Fault::Unknown) => return Err("the world has been deleted".into()),
            Err(_) => {}
        }
        self.routes.retain(|(.., until)| now < *until);
        for (part, subject, _) in &self.routes {
            let what =
                Some(post::What::Packet(post::Packet { session: session.clone(), packet: packet.clone() }));
            bus.publish(subject, &Post { world: self.world.id().to_string(), part: *part, what });
        }
        Ok(())
    }
}
