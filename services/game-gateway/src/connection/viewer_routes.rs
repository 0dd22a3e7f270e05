//! Routes a connection's leases that have no worker of their own: seats in worlds, and both ends of watched groups.

use std::collections::HashMap;

use bytes::{Buf, Bytes};
use fogline_platform::{
    SessionClaims, WatcherRoutes,
    worlds::{Seat, WorldError, WorldRef},
};
use fogline_protocol::{
    LeaseId, Name, WatcherId,
    bus::Relayed,
    lease::ticket::{Purpose, show::End},
    route,
    subjects::{self, watch_channel_name},
    world::Join,
};
use fogline_transport::Connection;
use governor::DefaultDirectRateLimiter;
use tokio::{sync::mpsc, task::JoinSet};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Gateway,
    player_demux::DemuxSlot,
    rate_limits::{SessionLimiter, rate},
};

/// The most packets from watchers that can wait, for all of one connection's groups together.
const QUEUED_PACKETS: usize = 1_024;

#[derive(Debug)]
enum ViewerRoute {
    Joining,
    Seat(Box<dyn Seat>),
    /// The lease's packets are published on this subject, which leads to the watched group's owner or authority.
    Watcher(String),
    /// The lease belongs to the owner of a watched group, and exchanges packets with the watchers.
    Owner(
        WatcherRoutes,
        #[expect(dead_code, reason = "it listens until it is dropped")] AbortOnDropHandle<()>,
    ),
}

/// A watcher's packet, with the owner's lease that it is for.
type WatcherPacket = (LeaseId, Relayed);

type Joined = Result<Box<dyn Seat>, WorldError>;

/// Something to send to the game that is not a direct answer to one of its packets.
#[derive(Debug)]
pub(super) enum RouteEvent {
    Datagram(Bytes),
    Refusal(LeaseId, WorldError),
}

#[derive(Debug)]
pub(super) struct ViewerRoutes {
    routes: HashMap<LeaseId, ViewerRoute>,
    player_slots: HashMap<LeaseId, DemuxSlot>,
    /// The rate of what is sent to each subject of a watched group, which is another session's to bear.
    watcher_rates: HashMap<String, DefaultDirectRateLimiter>,
    joining: JoinSet<(LeaseId, Joined)>,
    watcher_sender: mpsc::Sender<WatcherPacket>,
    watcher_receiver: mpsc::Receiver<WatcherPacket>,
}

impl ViewerRoutes {
    pub(super) fn new() -> Box<Self> {
        let (watcher_sender, watcher_receiver) = mpsc::channel(QUEUED_PACKETS);
        Box::new(Self {
            routes: HashMap::new(),
            player_slots: HashMap::new(),
            watcher_rates: HashMap::new(),
            joining: JoinSet::new(),
            watcher_sender,
            watcher_receiver,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.routes.len() + self.joining.len()
    }

    pub(super) fn attach(
        &mut self,
        game_connection: &super::GameConnection,
        connection: &Connection,
        lease: LeaseId,
        purpose: Purpose,
    ) {
        let gateway = game_connection.gateway.clone();
        let SessionClaims { game, session } = game_connection.claims.clone();
        let viewer_route = match purpose {
            Purpose::Seat(seat) => {
                let slot = self.player_slots.entry(lease).or_insert_with(|| {
                    gateway.player_slots.take(connection, lease, game_connection.tally.clone())
                });
                let join = Join {
                    session: session.to_string(),
                    visit: seat.visit,
                    link: gateway.player_slots.link.to_string(),
                    lease: slot.number,
                };
                let take =
                    async move { gateway.worlds()?.join(WorldRef { game, id: seat.world }, join).await };
                self.joining.spawn(async move { (lease, take.await) });
                ViewerRoute::Joining
            }
            Purpose::Show(show) if show.end() == End::Owner => {
                let subject = subjects::watch_channel(
                    &gateway.site,
                    &watch_channel_name(&game, session.as_str(), &show.key),
                    true,
                );
                let from_watchers = self.watcher_sender.clone();
                let listen = async move {
                    let Ok(mut packets) = gateway.context.bus.subscribe(&subject, QUEUED_PACKETS).await
                    else {
                        return;
                    };
                    while from_watchers.send((lease, packets.next().await.0)).await.is_ok() {}
                };
                ViewerRoute::Owner(WatcherRoutes::default(), AbortOnDropHandle::new(tokio::spawn(listen)))
            }
            Purpose::Show(show) => ViewerRoute::Watcher(subjects::watch_channel(
                &gateway.site,
                &watch_channel_name(&game, &show.session, &show.key),
                show.end() == End::ToOwner,
            )),
        };
        self.routes.insert(lease, viewer_route);
    }

    pub(super) fn release(&mut self, lease: LeaseId) {
        self.routes.remove(&lease);
        self.player_slots.remove(&lease);
        let is_used = |subject: &String| {
            self.routes.values().any(|route| matches!(route, ViewerRoute::Watcher(used) if used == subject))
        };
        self.watcher_rates.retain(|subject, _| is_used(subject));
    }

    /// Takes the session's avatars out of their worlds at once.
    pub(super) fn leave_worlds(self) {
        for viewer_route in self.routes.into_values() {
            if let ViewerRoute::Seat(seat) = viewer_route {
                seat.leave();
            }
        }
    }

    pub(super) fn has(&self, lease: LeaseId) -> bool {
        self.routes.contains_key(&lease)
    }

    /// Forwards a packet from the game along its lease's route. The error says why the lease has ended.
    pub(super) fn relay(
        &mut self,
        gateway: &Gateway,
        limiter: &SessionLimiter,
        mut relayed: Relayed,
    ) -> Result<(), WorldError> {
        let bus = &gateway.context.bus;
        match self.routes.get_mut(&LeaseId(relayed.lease)) {
            Some(ViewerRoute::Seat(seat)) => seat.relay(relayed.packet)?,
            Some(ViewerRoute::Watcher(subject)) => {
                let new_rate = || rate(gateway.rate_limits.limits.max_datagrams_per_watcher);
                let rate = self.watcher_rates.entry(subject.clone()).or_insert_with(new_rate);
                if gateway.rate_limits.watcher_datagram(limiter, rate) {
                    bus.publish(subject, &relayed);
                }
            }
            Some(ViewerRoute::Owner(watchers, _)) => {
                let return_route =
                    relayed.packet.try_get_u32().ok().and_then(|id| watchers.return_route(WatcherId(id)));
                if let Some((subject, lease)) = return_route {
                    bus.publish_bytes(subject, route(lease, &relayed.packet));
                }
            }
            Some(ViewerRoute::Joining) | None => {}
        }
        Ok(())
    }

    /// Whether [`Self::next`] could return an event.
    pub(super) fn may_have_events(&self) -> bool {
        !self.joining.is_empty()
            || self.routes.values().any(|viewer_route| matches!(viewer_route, ViewerRoute::Owner(..)))
    }

    /// Waits for a watcher's packet or a failed join. It is cancel-safe.
    pub(super) async fn next(&mut self, site: &Name) -> RouteEvent {
        loop {
            tokio::select! {
                Some(Ok((lease, joined))) = self.joining.join_next() => match (self.routes.get_mut(&lease), joined) {
                    (Some(viewer_route), Ok(seat)) => *viewer_route = ViewerRoute::Seat(seat),
                    (None, Ok(seat)) => seat.leave(),
                    (_, Err(reason)) => return RouteEvent::Refusal(lease, reason),
                },
                Some((lease, relayed)) = self.watcher_receiver.recv() => {
                    if let Some(ViewerRoute::Owner(watchers, _)) = self.routes.get_mut(&lease)
                        && let Some(WatcherId(id)) = watchers.on_packet(site, &relayed)
                    {
                        return RouteEvent::Datagram(route(lease, &[&id.to_be_bytes(), &relayed.packet[..]].concat()));
                    }
                }
            }
        }
    }
}
