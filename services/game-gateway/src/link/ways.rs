//! A connection's leases that have no worker of their own: places in worlds, and the ends of groups that are watched.

use std::collections::HashMap;

use bytes::{Buf, Bytes};
use fogline_platform::{
    SessionClaims, Watchers,
    worlds::{Seat, WorldError, WorldRef},
};
use fogline_protocol::{
    LeaseId, Name, WatcherId,
    bus::Relayed,
    lease::ticket::{Purpose, show::End},
    route,
    subjects::{self, show_name},
    world::Join,
};
use fogline_transport::Connection;
use tokio::{sync::mpsc, task::JoinSet};
use tokio_util::task::AbortOnDropHandle;

use crate::{Gateway, berths::Berth};

/// From watchers, for all of one connection's groups.
const QUEUED_PACKETS: usize = 1_024;

#[derive(Debug)]
enum Way {
    Joining,
    Seat(Box<dyn Seat>),
    /// With the subject of those that it watches.
    Watcher(String),
    Owner(Watchers, #[expect(dead_code, reason = "it listens until it is dropped")] AbortOnDropHandle<()>),
}

/// A watcher's packet, with the owner's lease that it is for.
type Watched = (LeaseId, Relayed);

type Joined = Result<Box<dyn Seat>, WorldError>;

/// What has come of its own accord.
#[derive(Debug)]
pub(super) enum Arrival {
    Datagram(Bytes),
    Refusal(LeaseId, String),
}

#[derive(Debug)]
pub(super) struct Ways {
    ways: HashMap<LeaseId, Way>,
    berths: HashMap<LeaseId, Berth>,
    joining: JoinSet<(LeaseId, Joined)>,
    watched: (mpsc::Sender<Watched>, mpsc::Receiver<Watched>),
}

impl Ways {
    pub(super) fn new() -> Box<Self> {
        Box::new(Self {
            ways: HashMap::new(),
            berths: HashMap::new(),
            joining: JoinSet::new(),
            watched: mpsc::channel(QUEUED_PACKETS),
        })
    }

    pub(super) fn len(&self) -> usize {
        self.ways.len() + self.joining.len()
    }

    pub(super) fn attach(
        &mut self,
        link: &super::Link,
        connection: &Connection,
        lease: LeaseId,
        purpose: Purpose,
    ) {
        let (gateway, SessionClaims { game, session }) = (link.gateway.clone(), link.claims.clone());
        let way = match purpose {
            Purpose::Seat(seat) => {
                let berth =
                    self.berths.entry(lease).or_insert_with(|| gateway.berths.take(connection, lease));
                let join = Join {
                    session: session.to_string(),
                    visit: seat.visit,
                    link: gateway.berths.link.to_string(),
                    lease: berth.number,
                };
                let take =
                    async move { gateway.worlds()?.join(WorldRef { game, id: seat.world }, join).await };
                self.joining.spawn(async move { (lease, take.await) });
                Way::Joining
            }
            Purpose::Show(show) if show.end() == End::Owner => {
                let subject =
                    subjects::show(&gateway.site, &show_name(&game, session.as_str(), &show.key), true);
                let watched = self.watched.0.clone();
                let listen = async move {
                    let Ok(mut packets) = gateway.context.bus.subscribe(&subject, QUEUED_PACKETS).await
                    else {
                        return;
                    };
                    while watched.send((lease, packets.next().await.0)).await.is_ok() {}
                };
                Way::Owner(Watchers::default(), AbortOnDropHandle::new(tokio::spawn(listen)))
            }
            Purpose::Show(show) => Way::Watcher(subjects::show(
                &gateway.site,
                &show_name(&game, &show.session, &show.key),
                show.end() == End::ToOwner,
            )),
        };
        self.ways.insert(lease, way);
    }

    pub(super) fn release(&mut self, lease: LeaseId) {
        self.ways.remove(&lease);
        self.berths.remove(&lease);
    }

    pub(super) fn has(&self, lease: LeaseId) -> bool {
        self.ways.contains_key(&lease)
    }

    /// Passes on a packet of one of its leases, or says why that has ended.
    pub(super) fn relay(&mut self, gateway: &Gateway, mut relayed: Relayed) -> Result<(), String> {
        let bus = &gateway.context.bus;
        match self.ways.get_mut(&LeaseId(relayed.lease)) {
            Some(Way::Seat(seat)) => seat.relay(relayed.packet).map_err(|error| error.to_string())?,
            Some(Way::Watcher(subject)) => bus.publish(subject, &relayed),
            Some(Way::Owner(watchers, _)) => {
                let way = relayed.packet.try_get_u32().ok().and_then(|id| watchers.way(WatcherId(id)));
                way.into_iter()
                    .for_each(|(subject, lease)| bus.publish_bytes(subject, route(lease, &relayed.packet)));
            }
            Some(Way::Joining) | None => {}
        }
        Ok(())
    }

    /// Whether [`Self::next`] could have anything.
    pub(super) fn may_speak(&self) -> bool {
        !self.joining.is_empty() || self.ways.values().any(|way| matches!(way, Way::Owner(..)))
    }

    /// It loses nothing if it is cancelled.
    pub(super) async fn next(&mut self, site: &Name) -> Arrival {
        loop {
            tokio::select! {
                Some(Ok((lease, joined))) = self.joining.join_next() => match (self.ways.get_mut(&lease), joined) {
                    (Some(way), Ok(seat)) => *way = Way::Seat(seat),
                    (None, Ok(seat)) => seat.leave(),
                    (_, Err(reason)) => return Arrival::Refusal(lease, reason.to_string()),
                },
                Some((lease, relayed)) = self.watched.1.recv() => {
                    if let Some(Way::Owner(watchers, _)) = self.ways.get_mut(&lease)
                        && let Some(WatcherId(id)) = watchers.hear(site, &relayed)
                    {
                        return Arrival::Datagram(route(lease, &[&id.to_be_bytes(), &relayed.packet[..]].concat()));
                    }
                }
            }
        }
    }
}
