//! Relays packets between a render proxy and the groups or world that it views. A proxy is on the site's bus, so this
//! does for it what a gateway does for a player.

use std::sync::Arc;

use bytes::Bytes;
use fogline_platform::{
    Bus, BusError,
    worlds::{Seat, WorldRef, Worlds},
};
use fogline_protocol::{
    LeaseId, Name,
    bus::{Relayed, relayed::From},
    lease::{
        Ticket,
        ticket::{Purpose, show::End},
    },
    split_route, subjects,
    world::{Bundle, Join},
};
use tokio::{sync::mpsc, task::JoinSet};

use crate::{service::Delivery, transport::PacketSource};

const QUEUED_PACKETS: usize = 2_048;

/// The relay of one render proxy's lease.
#[derive(Debug)]
pub(crate) struct ViewRelay {
    pub(crate) bus: Bus,
    pub(crate) site: Name,
    pub(crate) worlds: Arc<dyn Worlds>,
    pub(crate) game: Name,
    pub(crate) key: (String, u32),
    pub(crate) deliveries: mpsc::Sender<Delivery>,
}

impl ViewRelay {
    /// Starts the relay, and returns the sender for the lease's packets. Dropping that gives up its seat in a world.
    pub(crate) fn start(self) -> mpsc::Sender<(Ticket, Bytes)> {
        let (outbox, packets) = mpsc::channel(QUEUED_PACKETS);
        tokio::spawn(async move {
            if let Err(error) = self.run(packets).await {
                self.deliver(PacketSource::ViewRefused, error.to_string().into()).await;
            }
        });
        outbox
    }

    async fn deliver(&self, from: PacketSource, packet: Bytes) {
        _ = self.deliveries.send((self.key.clone(), from, packet)).await;
    }

    async fn forward(&self, datagram: Bytes) {
        if let Some((LeaseId(lease), packet)) = split_route(datagram) {
            self.deliver(PacketSource::Viewed(lease), packet).await;
        }
    }

    async fn run(&self, mut packets: mpsc::Receiver<(Ticket, Bytes)>) -> Result<(), BusError> {
        let Self { bus, site, worlds, game, key: (session, _), .. } = self;
        // A group's authority answers with datagrams, and a world's partitions with bundles of them.
        let link = Name::random();
        let bundle_link = Name::random();
        let mut datagrams = bus.subscribe(&subjects::link(site, &link), QUEUED_PACKETS).await?;
        let mut bundles = bus.subscribe(&subjects::link(site, &bundle_link), QUEUED_PACKETS).await?;
        let mut joining = JoinSet::new();
        let mut has_asked = false;
        let mut seat: Option<Box<dyn Seat>> = None;
        loop {
            let refusal = tokio::select! {
                next = packets.recv() => match next {
                    None => break,
                    Some((Ticket { lease, purpose: Some(Purpose::Show(show)), .. }, packet)) => {
                        let name = subjects::watch_channel_name(game, &show.session, &show.key);
                        let relayed = Relayed { session: session.clone(), lease, packet, from: Some(From::Link(link.to_string())) };
                        bus.publish(&subjects::watch_channel(site, &name, show.end() == End::ToOwner), &relayed);
                        None
                    }
                    Some((Ticket { lease, purpose: Some(Purpose::Seat(wanted)), .. }, _)) if !has_asked => {
                        has_asked = true;
                        let join = Join { session: session.clone(), visit: wanted.visit, link: bundle_link.to_string(), lease };
                        let worlds = worlds.clone();
                        let game = game.clone();
                        joining.spawn(async move { worlds.join(WorldRef { game, id: wanted.world }, join).await });
                        None
                    }
                    Some((_, packet)) => seat.as_mut().and_then(|seat| seat.relay(packet).err()),
                },
                Some(Ok(taken)) = joining.join_next() => taken.map(|taken| seat = Some(taken)).err(),
                (datagram, _) = datagrams.next_bytes() => {
                    self.forward(datagram).await;
                    None
                }
                (Bundle { datagrams }, _) = bundles.next() => {
                    for datagram in datagrams {
                        self.forward(datagram).await;
                    }
                    None
                }
            };
            if let Some(reason) = refusal {
                self.deliver(PacketSource::ViewRefused, reason.to_string().into()).await;
            }
        }
        seat.into_iter().chain(joining.join_all().await.into_iter().flatten()).for_each(Seat::leave);
        Ok(())
    }
}
