//! A lease's packets, on the bus.

use std::sync::Arc;

use bytes::Bytes;
use fogline_hosting::{Ending, Post};
use fogline_lease::{Port, Step};
use fogline_platform::{Bus, Span, Watchers};
use fogline_protocol::{
    LeaseId, Name,
    bus::{Peer, Relayed, relayed::From},
    lease::Ticket,
    route, subjects,
};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::{Address, StepObserver, meters::Meters};

#[derive(Debug)]
pub(crate) struct BusPost {
    bus: Bus,
    address: Address,
    session: String,
    lease: LeaseId,
    /// The connection that the owner last spoke on, and its subject.
    link: Option<(String, String)>,
    predecessor: Option<Peer>,
    watchers: Watchers,
    /// Brings their packets.
    pub(crate) listener: Option<AbortOnDropHandle<()>>,
    /// For a render proxy: takes its packets to what it views.
    pub(crate) viewed: Option<mpsc::Sender<(Ticket, Bytes)>>,
    meters: Meters,
    pub(crate) observer: Option<Arc<dyn StepObserver>>,
    /// Until the group has arrived.
    hand_over: Option<Span>,
}

impl BusPost {
    pub(crate) fn new(
        bus: Bus,
        address: Address,
        session: String,
        lease: LeaseId,
        meters: Meters,
        hand_over: Span,
    ) -> Self {
        Self {
            bus,
            address,
            session,
            lease,
            link: None,
            predecessor: None,
            watchers: Watchers::default(),
            listener: None,
            viewed: None,
            meters,
            observer: None,
            hand_over: Some(hand_over),
        }
    }
}

impl Drop for BusPost {
    fn drop(&mut self) {
        self.hand_over.iter_mut().for_each(|span| span.fail("the group never arrived"));
    }
}

/// Who a lease's packet is from.
#[derive(Debug)]
pub(crate) enum Sender {
    Party(From),
    Watcher(Relayed),
    /// With the lease of the proxy's way there.
    Viewed(u32),
    Barred,
}

impl Post for BusPost {
    type From = Sender;

    fn port(&mut self, from: Sender) -> Option<Port> {
        Some(match from {
            Sender::Party(From::Link(link)) => {
                if self.link.as_ref().is_none_or(|(known, _)| *known != link) {
                    self.link =
                        link.parse().ok().map(|name| (link, subjects::link(&self.address.site, &name)));
                }
                Port::Owner
            }
            Sender::Party(From::Predecessor(peer)) => {
                self.predecessor = Some(peer);
                Port::Predecessor
            }
            Sender::Party(From::Successor(Peer { worker, lease })) => {
                Port::Successor(Ticket { worker, lease, ..Ticket::default() })
            }
            Sender::Watcher(relayed) => Port::Watcher(self.watchers.hear(&self.address.site, &relayed)?),
            Sender::Viewed(lease) => Port::Viewed(Ticket { lease, ..Ticket::default() }),
            Sender::Barred => Port::Barred,
        })
    }

    fn send(&self, to: Port, packet: Bytes) {
        let us = || Peer { worker: self.address.worker.to_string(), lease: self.lease.0 };
        let (worker, lease, from) = match (&to, &self.link, &self.predecessor) {
            (Port::Owner, Some((_, subject)), _) => {
                return self.bus.publish_bytes(subject, route(self.lease, &packet));
            }
            (Port::Predecessor, _, Some(peer)) => (&peer.worker, peer.lease, From::Successor(us())),
            (Port::Successor(ticket), ..) => (&ticket.worker, ticket.lease, From::Predecessor(us())),
            (Port::Watcher(watcher), ..) => {
                let way = self.watchers.way(*watcher);
                return way
                    .into_iter()
                    .for_each(|(subject, lease)| self.bus.publish_bytes(subject, route(lease, &packet)));
            }
            (Port::Viewed(way), ..) => {
                return self
                    .viewed
                    .iter()
                    .for_each(|viewed| _ = viewed.try_send((way.clone(), packet.clone())));
            }
            _ => return,
        };
        if let Ok(worker) = worker.parse::<Name>() {
            let relayed = Relayed { session: self.session.clone(), lease, packet, from: Some(from) };
            self.bus.publish(&subjects::worker_packets(&self.address.site, &worker), &relayed);
        }
    }

    fn stepped(&self, step: Step<'_>) {
        self.meters.step_seconds.observe(step.cost.as_secs_f64());
        if let Some(observer) = &self.observer {
            observer.stepped(step);
        }
    }

    fn committed(&mut self) {
        self.hand_over = None;
        tracing::info!("took over a group");
    }

    fn ended(&mut self, ending: Ending) {
        match ending {
            Ending::Done => {}
            Ending::Failed => self.meters.failures.inc(),
            Ending::Expired => self.meters.expiries.inc(),
        }
    }
}
