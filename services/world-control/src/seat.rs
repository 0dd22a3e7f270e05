//! A player's place in a shared world, and the route from there to the worker that has its avatar.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_platform::worlds::{Seat, WorldError, WorldRef};
use fogline_protocol::{
    Name, subjects,
    world::{Join, Leave, PartitionMessage, entry::What, partition_message},
};
use fogline_world::{PartitionId, WorldState, rules::STREAM_OVERLAP};
use tokio::runtime::Handle;

use crate::{Replica, world::FollowedWorld};

/// How long a join is retried while the world's log is out of reach.
const JOIN_LIMIT: Duration = Duration::from_secs(10);
const JOIN_RETRY: Duration = Duration::from_millis(500);

/// The subject of a partition that gets the player's packets, until `until`.
#[derive(Debug)]
struct Route {
    partition: PartitionId,
    subject: String,
    until: Instant,
}

#[derive(Debug)]
pub(crate) struct PlayerSeat {
    replica: Arc<Replica>,
    runtime: Handle,
    world: Arc<FollowedWorld>,
    join: Join,
    /// How often the world had been rewound when the player joined.
    rewinds: u64,
    /// The last route leads to the partition that has the avatar. Any others lead to those that had it a moment ago.
    routes: Vec<Route>,
}

impl PlayerSeat {
    pub(crate) async fn take(replica: Arc<Replica>, world: WorldRef, join: Join) -> Result<Self, WorldError> {
        let began = Instant::now();
        let attempt = async || {
            let world = replica.registry.open(&world).await?;
            // A session that is refused again and again must not fill the log.
            let rewinds = world.rewinds();
            world
                .with(|world_state| world_state.check_join(&join.session))
                .await?
                .map_err(WorldError::refused)?;
            world.request(fastrand::u64(1..), What::Join(join.clone())).await.map(|_| (world, rewinds))
        };
        loop {
            match attempt().await {
                Err(WorldError::Unavailable(_)) if began.elapsed() < JOIN_LIMIT => {
                    tokio::time::sleep(JOIN_RETRY).await
                }
                outcome => {
                    let (world, rewinds) = outcome?;
                    return Ok(Self {
                        world,
                        rewinds,
                        replica,
                        runtime: Handle::current(),
                        join,
                        routes: Vec::new(),
                    });
                }
            }
        }
    }

    /// Adds a route if the avatar has moved to another partition.
    fn find_avatar(&mut self, world_state: &WorldState, now: Instant) -> Result<(), WorldError> {
        let Some((player, avatar)) = world_state.player(&self.join.session) else {
            return Err(WorldError::refused("the player is no longer in the world"));
        };
        if player.join.as_ref() != Some(&self.join) {
            return Err(WorldError::refused("the session has joined the world from elsewhere"));
        }
        if self.routes.last().is_none_or(|route| route.partition != avatar.partition) {
            self.routes.retain(|route| route.partition != avatar.partition);
            if let Some(worker) =
                world_state.partition(avatar.partition).and_then(|partition| partition.worker.parse().ok())
            {
                let subject = subjects::worker_partitions(&self.replica.site, &worker);
                self.routes.push(Route { partition: avatar.partition, subject, until: now });
            }
        }
        if let Some(route) = self.routes.last_mut().filter(|route| route.partition == avatar.partition) {
            route.until = now + STREAM_OVERLAP;
        }
        Ok(())
    }
}

impl Seat for PlayerSeat {
    fn relay(&mut self, packet: Bytes) -> Result<(), WorldError> {
        if self.world.rewinds() != self.rewinds {
            return Err(WorldError::Rewound);
        }
        let now = Instant::now();
        match self.world.clone().try_with(|world_state| self.find_avatar(world_state, now)) {
            Ok(Some(found)) => found?,
            // The state is in use, so the packet goes where the last one did.
            Ok(None) => {
                if let Some(route) = self.routes.last_mut() {
                    route.until = now + STREAM_OVERLAP;
                }
            }
            Err(WorldError::Unknown) => return Err(WorldError::refused("the world has been deleted")),
            Err(_) => {}
        }
        self.routes.retain(|route| now < route.until);
        for route in &self.routes {
            let packet =
                partition_message::Packet { session: self.join.session.clone(), packet: packet.clone() };
            let message = PartitionMessage {
                world: self.world.id().to_string(),
                partition: route.partition,
                what: Some(partition_message::What::Packet(packet)),
            };
            self.replica.bus.publish(&route.subject, &message);
        }
        Ok(())
    }

    fn leave(self: Box<Self>) {
        let _runtime = self.runtime.enter();
        leave(&self.world, self.join.clone());
    }
}

fn leave(world: &FollowedWorld, Join { session, link, lease, .. }: Join) {
    world.write_in_background(0, What::Leave(Leave { session, link, lease }));
}

/// Takes a session out of a world, if `visit` is still its current visit.
pub(crate) async fn end_visit(world: &FollowedWorld, session: &Name, visit: u64) -> Result<(), WorldError> {
    let join = world.with(|world_state| world_state.player(session.as_str())?.0.join.clone()).await?;
    if let Some(join) = join.filter(|join| join.visit == visit) {
        leave(world, join);
    }
    Ok(())
}
