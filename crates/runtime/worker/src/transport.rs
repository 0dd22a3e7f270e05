//! Carries a lease's packets over the bus.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_hosting::{LeaseOutcome, LeaseTransport};
use fogline_lease::{Endpoint, Step};
use fogline_platform::{Bus, TraceSpan, WatcherRoutes};
use fogline_protocol::{
    LeaseId, Name,
    bus::{LeaseAddress, Relayed, relayed::From},
    lease::Ticket,
    route, subjects,
};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tracing::Span;

use crate::{Address, StepObserver, metrics::WorkerMetrics, strikes::Strikes};

#[derive(Debug)]
pub(crate) struct BusTransport {
    bus: Bus,
    address: Address,
    session: String,
    lease: LeaseId,
    /// The gateway connection on which the owner's last packet came, and that connection's subject.
    link: Option<(String, String)>,
    predecessor: Option<LeaseAddress>,
    watchers: WatcherRoutes,
    /// The task that delivers the watchers' packets.
    pub(crate) listener: Option<AbortOnDropHandle<()>>,
    /// Takes a render proxy's packets to what it views.
    pub(crate) viewed: Option<mpsc::Sender<(Ticket, Bytes)>>,
    metrics: WorkerMetrics,
    /// Where a failure is counted, and the key of the lease's group there.
    pub(crate) strikes: Option<(Strikes, u64)>,
    pub(crate) observer: Option<Arc<dyn StepObserver>>,
    /// The hand-over's trace span, which is open until the hand-over is committed.
    hand_over: Option<Span>,
}

impl BusTransport {
    pub(crate) fn new(
        bus: Bus,
        address: Address,
        session: String,
        lease: LeaseId,
        metrics: WorkerMetrics,
        hand_over: Span,
    ) -> Self {
        Self {
            bus,
            address,
            session,
            lease,
            link: None,
            predecessor: None,
            watchers: WatcherRoutes::default(),
            listener: None,
            viewed: None,
            metrics,
            strikes: None,
            observer: None,
            hand_over: Some(hand_over),
        }
    }
}

impl Drop for BusTransport {
    fn drop(&mut self) {
        if let Some(span) = &self.hand_over {
            span.fail("the group never arrived");
        }
    }
}

/// Who a lease's packet is from.
#[derive(Debug)]
pub(crate) enum PacketSource {
    Party(From),
    Watcher(Relayed),
    /// Something that a render proxy views, with the lease id of the proxy's route to it.
    Viewed(u32),
    ViewRefused,
}

impl LeaseTransport for BusTransport {
    type From = PacketSource;

    fn endpoint(&mut self, from: PacketSource) -> Option<Endpoint> {
        Some(match from {
            PacketSource::Party(From::Link(link)) => {
                if self.link.as_ref().is_none_or(|(known, _)| *known != link) {
                    self.link =
                        link.parse().ok().map(|name| (link, subjects::link(&self.address.site, &name)));
                }
                Endpoint::Owner
            }
            PacketSource::Party(From::Predecessor(peer)) => {
                self.predecessor = Some(peer);
                Endpoint::Predecessor
            }
            PacketSource::Party(From::Successor(LeaseAddress { worker, lease })) => {
                Endpoint::Successor(Ticket { worker, lease, ..Ticket::default() })
            }
            PacketSource::Watcher(relayed) => {
                Endpoint::Watcher(self.watchers.on_packet(&self.address.site, &relayed)?)
            }
            PacketSource::Viewed(lease) => Endpoint::Viewed(Ticket { lease, ..Ticket::default() }),
            PacketSource::ViewRefused => Endpoint::ViewRefused,
        })
    }

    fn send(&self, to: Endpoint, packet: Bytes) {
        let us = || LeaseAddress { worker: self.address.worker.to_string(), lease: self.lease.0 };
        let (worker, lease, from) = match (&to, &self.link, &self.predecessor) {
            (Endpoint::Owner, Some((_, subject)), _) => {
                return self.bus.publish_bytes(subject, route(self.lease, &packet));
            }
            (Endpoint::Predecessor, _, Some(peer)) => (&peer.worker, peer.lease, From::Successor(us())),
            (Endpoint::Successor(ticket), ..) => (&ticket.worker, ticket.lease, From::Predecessor(us())),
            (Endpoint::Watcher(watcher), ..) => {
                if let Some((subject, lease)) = self.watchers.return_route(*watcher) {
                    self.bus.publish_bytes(subject, route(lease, &packet));
                }
                return;
            }
            (Endpoint::Viewed(ticket), ..) => {
                if let Some(viewed) = &self.viewed {
                    _ = viewed.try_send((ticket.clone(), packet));
                }
                return;
            }
            _ => return,
        };
        if let Ok(worker) = worker.parse::<Name>() {
            let relayed = Relayed { session: self.session.clone(), lease, packet, from: Some(from) };
            self.bus.publish(&subjects::worker_packets(&self.address.site, &worker), &relayed);
        }
    }

    fn stepped(&self, step: Step<'_>) {
        self.metrics.step_seconds.observe(step.cost.as_secs_f64());
        if let Some(observer) = &self.observer {
            observer.stepped(step);
        }
    }

    fn delayed(&self, delay: Duration) {
        self.metrics.step_delay_seconds.observe(delay.as_secs_f64());
    }

    fn committed(&mut self) {
        self.hand_over = None;
        tracing::info!("took over a group");
    }

    fn ended(&mut self, outcome: LeaseOutcome) {
        match outcome {
            LeaseOutcome::Done => {}
            LeaseOutcome::Failed => {
                self.metrics.failures.inc();
                if let Some((strikes, group)) = &self.strikes {
                    strikes.add(Instant::now(), *group);
                }
            }
            LeaseOutcome::Evicted => self.metrics.evictions.inc(),
            LeaseOutcome::Expired => self.metrics.expiries.inc(),
        }
    }
}
