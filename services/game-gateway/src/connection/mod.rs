//! One game's connection: its control messages and the relay of its datagrams.

mod handshake;
mod shaper;
mod viewer_routes;

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use fogline_platform::{
    Keys, ReplyTo, SessionClaims,
    worlds::{WorldError, WorldRef},
};
use fogline_protocol::{
    LeaseId, Name, PROBE,
    bus::{Relayed, relayed},
    control::{Decision, Glance, Refusal, ToGateway, rejection::Cause, to_game, to_gateway},
    lease::{Empty, Ticket, ticket::Purpose},
    one_line, split_route, subjects,
};
use fogline_tenancy::{Holding, Tally};
use fogline_transport::Connection;
use handshake::{CloseReason, send_control, verify};
pub(crate) use handshake::{ControlStream, Opened, foreign_origin, serve};
use shaper::Shaper;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until},
};
use tokio_util::task::AbortOnDropHandle;
use viewer_routes::{RouteEvent, ViewerRoutes};

use crate::{
    Gateway,
    limits::Limit,
    metrics::Direction,
    peers::PeerBridge,
    quic,
    rate_limits::{ConnectionPermit, LimitExceeded},
};

/// How long a draining gateway still relays for a game that has yet to move.
const DRAIN_LIMIT: Duration = Duration::from_secs(15);
/// Each group can have a lease and its replacement, and the one before may not be released yet.
const LEASES_PER_GROUP: usize = 3;
/// The memory that a connection's queues usually take once it has a lease.
const QUEUE_BYTES: usize = 64 << 10;
/// How often the send queue of a connection that has a lease is weighed.
const WEIGHING_PERIOD: Duration = Duration::from_secs(1);
/// A player whose world has been rewound joins again after this long.
const REJOIN_WAIT: Duration = Duration::from_millis(250);
const MAX_PROBE_BYTES: usize = 32;
const MAX_UNANSWERED_INSPECTIONS: usize = 8;

#[derive(Debug)]
struct GameConnection {
    gateway: Arc<Gateway>,
    name: Name,
    claims: SessionClaims,
    permit: ConnectionPermit,
    tally: Arc<Tally>,
    memory: Holding,
    /// The part of `memory` that is not for queues.
    own_bytes: usize,
    /// The token that the game last showed, and the keys that it was checked with.
    token: (String, Weak<Keys>),
    expiry: Instant,
    /// The origin of the page that has connected, unless the gateway served that page itself.
    origin: Option<String>,
    /// The revoked sites that the game has been told of.
    revoked_sites: Vec<String>,
    /// Each lease's worker, and that worker's subject.
    worker_routes: HashMap<LeaseId, (Name, String)>,
    opening: HashSet<LeaseId>,
    /// The group of each lease that was opened here.
    groups: HashMap<LeaseId, String>,
    /// The task that forwards workers' packets to the game, without waking the connection's own loop. It starts with
    /// the first lease, since most games never have one and its queue takes memory.
    stream: Option<AbortOnDropHandle<()>>,
    shaper: Shaper,
    /// The tasks that wait on the bus for answers to the game's requests.
    answers: JoinSet<Option<to_game::Body>>,
    /// The inspections that the game has yet to answer, by request number.
    inspections: VecDeque<(u64, ReplyTo)>,
    /// Created when the session first offers to be a peer.
    bridge: Option<Box<PeerBridge>>,
    /// Created when the session first joins a world, watches a group or has a group that can be watched.
    viewer_routes: Option<Box<ViewerRoutes>>,
}

/// A `wait` of zero means that nothing is known of when the same request may succeed.
fn refusal(lease: u32, reason: impl ToString, wait: Duration) -> to_game::Body {
    to_game::Body::Refusal(Refusal {
        lease,
        reason: reason.to_string(),
        retry_after_ms: wait.as_millis() as u32,
    })
}

fn seat_refusal(lease: LeaseId, error: &WorldError) -> to_game::Body {
    refusal(lease.0, error, if *error == WorldError::Rewound { REJOIN_WAIT } else { Duration::ZERO })
}

impl GameConnection {
    fn new(
        gateway: Arc<Gateway>,
        claims: SessionClaims,
        (permit, memory): (ConnectionPermit, Holding),
        token: (String, Weak<Keys>),
        ttl: Duration,
        origin: Option<String>,
    ) -> Self {
        Self {
            token,
            origin,
            tally: gateway.ledger.tally(claims.game.as_str()),
            own_bytes: memory.bytes(),
            memory,
            revoked_sites: Vec::new(),
            gateway,
            name: Name::random(),
            claims,
            permit,
            expiry: Instant::now() + ttl,
            worker_routes: HashMap::new(),
            opening: HashSet::new(),
            groups: HashMap::new(),
            stream: None,
            shaper: Shaper::default(),
            answers: JoinSet::new(),
            inspections: VecDeque::new(),
            bridge: None,
            viewer_routes: None,
        }
    }

    async fn run(&mut self, control_stream: &mut ControlStream) -> Result<(), CloseReason> {
        let gateway = self.gateway.clone();
        let limiter = self.permit.limiter.clone();
        let mut leave_by: Option<Instant> = None;
        let mut rechecks = limiter.recheck.subscribe();
        // Something may have changed since the hello was checked.
        rechecks.mark_changed();
        // These futures are made once, outside the loop, since making them takes locks that all connections share.
        let mut draining = std::pin::pin!(gateway.context.shutdown.cancelled());
        let mut ending = std::pin::pin!(sleep_until(self.expiry));
        let mut weighing = std::pin::pin!(sleep_until(Instant::now()));
        while leave_by.is_none() || self.leases() > 0 {
            let end = leave_by.map_or(self.expiry, |at| at.min(self.expiry));
            if ending.deadline() != end {
                ending.as_mut().reset(end);
            }
            let reply = tokio::select! {
                datagram = self.shaper.next(&control_stream.connection, &gateway.rate_limits, &limiter) => {
                    self.relay(&control_stream.connection, datagram?)
                }
                Some(event) = async { Some(Box::pin(self.viewer_routes.as_mut().filter(|viewer_routes| viewer_routes.may_have_events())?.next(&gateway.site)).await) } => match event {
                    RouteEvent::Datagram(datagram) => {
                        self.tally.add_bytes_to_game(datagram.len());
                        control_stream.connection.send_datagram(datagram);
                        None
                    }
                    RouteEvent::Refusal(lease, reason) => Some(seat_refusal(lease, &reason)),
                },
                Ok(()) = rechecks.changed() => {
                    Box::pin(self.recheck(control_stream)).await?;
                    None
                }
                message = control_stream.reader.next() => Box::pin(self.on_message(&control_stream.connection, message?)).await?,
                Some(message) = async { Some(Box::pin(self.bridge.as_mut()?.next(&control_stream.connection)).await) } => Some(message),
                Some(answer) = self.answers.join_next() => answer.ok().flatten(),
                (group, reply_to) = limiter.next_inspection(), if leave_by.is_none() => {
                    let request = fastrand::u64(..);
                    self.inspections.truncate(MAX_UNANSWERED_INSPECTIONS - 1);
                    self.inspections.push_front((request, reply_to));
                    Some(to_game::Body::Glance(Glance { request, group }))
                }
                () = &mut weighing, if self.stream.is_some() => {
                    weighing.as_mut().reset(Instant::now() + WEIGHING_PERIOD);
                    self.weigh(&control_stream.connection)?;
                    None
                }
                () = &mut draining, if leave_by.is_none() => {
                    leave_by = Some(Instant::now() + DRAIN_LIMIT);
                    Some(to_game::Body::GoAway(Empty {}))
                }
                () = &mut ending => {
                    let expired = CloseReason::Rejected(Cause::Token, "the token has expired".into());
                    return Err(if self.expiry <= Instant::now() { expired } else { CloseReason::Gone });
                }
            };
            match &reply {
                Some(to_game::Body::Opened(ticket)) => self.route(ticket),
                Some(to_game::Body::Refusal(refusal)) => {
                    self.opening.remove(&LeaseId(refusal.lease));
                    self.forget(LeaseId(refusal.lease));
                }
                _ => {}
            }
            if let Some(reply) = reply {
                Box::pin(send_control(control_stream, reply)).await?;
            }
        }
        Ok(())
    }

    /// Ends the connection and its leases if its key, session or game has gone, and passes on newly revoked sites.
    async fn recheck(&mut self, control_stream: &mut ControlStream) -> Result<(), CloseReason> {
        let gateway = self.gateway.clone();
        let (token, checked_with) = &mut self.token;
        let keys = Arc::downgrade(&gateway.keys.get());
        let verdict = if std::mem::replace(checked_with, keys.clone()).ptr_eq(&keys) {
            gateway
                .check_standing(&self.claims)
                .map_err(|barred| CloseReason::Rejected(Cause::Token, barred.to_string()))
        } else {
            verify(&gateway, token, self.origin.as_deref()).map(drop)
        };
        if verdict.is_err() {
            for (LeaseId(lease), (worker, _)) in self.worker_routes.drain() {
                gateway.release(
                    &self.claims.session,
                    &Ticket { worker: worker.to_string(), lease, ..Ticket::default() },
                );
            }
            self.viewer_routes.take().into_iter().for_each(|routes| routes.leave_worlds());
            return verdict;
        }
        let revoked = gateway.standing.read().revoked_sites.clone();
        let told = std::mem::replace(&mut self.revoked_sites, revoked.clone());
        for site in revoked.into_iter().filter(|site| !told.contains(site)) {
            send_control(control_stream, to_game::Body::RevokedSite(site)).await?;
        }
        Ok(())
    }

    /// Charges the game for a send queue that is longer than usual, and ends the connection if that is past its share.
    fn weigh(&mut self, connection: &Connection) -> Result<(), CloseReason> {
        let unsent = connection.unsent_bytes(quic::queue_bytes(&self.gateway.config));
        let bytes = self.own_bytes + unsent.max(1).next_multiple_of(QUEUE_BYTES);
        self.gateway.resize(&mut self.memory, bytes).map_err(CloseReason::Limited)
    }

    fn leases(&self) -> usize {
        self.worker_routes.len()
            + self.opening.len()
            + self.viewer_routes.as_ref().map_or(0, |viewer_routes| viewer_routes.len())
    }

    fn forget(&mut self, lease: LeaseId) {
        if let Some(viewer_routes) = &mut self.viewer_routes {
            viewer_routes.release(lease);
        }
        self.worker_routes.remove(&lease);
        self.groups.remove(&lease);
    }

    fn route(&mut self, ticket: &Ticket) {
        self.opening.remove(&LeaseId(ticket.lease));
        if let Ok(worker) = ticket.worker.parse() {
            let subject = subjects::worker_packets(&self.gateway.site, &worker);
            self.worker_routes.insert(LeaseId(ticket.lease), (worker, subject));
            self.permit.limiter.has_had_lease.store(true, Relaxed);
        }
    }

    /// Forwards a datagram from the game. Returns a refusal if the datagram's lease has ended.
    fn relay(&mut self, connection: &Connection, datagram: Bytes) -> Option<to_game::Body> {
        let (lease, packet) = split_route(datagram.clone())?;
        let gateway = &self.gateway;
        let relayed = |packet| {
            gateway.metrics.relayed(Direction::ToWorker, &datagram, &self.tally);
            let session = self.claims.session.to_string();
            let from = relayed::From::Link(self.name.to_string());
            Relayed { session, lease: lease.0, packet, from: Some(from) }
        };
        if !gateway.rate_limits.admits_datagram(&self.permit.limiter, lease == PROBE) {
            // The datagram is dropped, since all of a game's connections would otherwise queue for one rate.
        } else if lease == PROBE {
            if datagram.len() <= MAX_PROBE_BYTES {
                // The echo is a copy, so that it does not keep the receive buffer alive.
                connection.send_datagram(Bytes::copy_from_slice(&datagram));
            }
        } else if let Some((_, subject)) = self.worker_routes.get(&lease) {
            gateway.context.bus.publish(subject, &relayed(packet));
        } else if let Some(viewer_routes) =
            self.viewer_routes.as_mut().filter(|viewer_routes| viewer_routes.has(lease))
        {
            return viewer_routes
                .relay(gateway, &self.permit.limiter, relayed(packet))
                .err()
                .map(|reason| seat_refusal(lease, &reason));
        } else if let Some(bridge) = &self.bridge {
            bridge.relay(lease, &packet);
        }
        None
    }

    /// Checks that the connection may have another lease, and starts `stream` if need be. `group` is `None` when a
    /// lease is attached, since a ticket does not name its group.
    async fn prepare_lease(
        &mut self,
        connection: &Connection,
        group: Option<&str>,
    ) -> Result<Result<(), LimitExceeded>, CloseReason> {
        let Gateway { rate_limits, context, site, .. } = &*self.gateway;
        let most = rate_limits.limits.max_groups_per_connection as usize;
        let groups: HashSet<_> = self.groups.values().map(String::as_str).chain(group).collect();
        if groups.len() > most || self.leases() >= LEASES_PER_GROUP * most {
            return Ok(Err(rate_limits.record_refusal(Limit::GroupsPerConnection, Duration::ZERO)));
        } else if self.stream.is_none() {
            let bytes = self.memory.bytes() + QUEUE_BYTES;
            if let Err(exceeded) = self.gateway.resize(&mut self.memory, bytes) {
                return Ok(Err(exceeded));
            }
            let subject = subjects::link(site, &self.name);
            let capacity = rate_limits.limits.max_queued_datagrams as usize;
            let mut stream =
                context.bus.subscribe(&subject, capacity).await.map_err(|_| CloseReason::Gone)?;
            let gateway = self.gateway.clone();
            let connection = connection.clone();
            let tally = self.tally.clone();
            self.stream = Some(AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    let (datagram, _) = stream.next_bytes().await;
                    gateway.metrics.relayed(Direction::ToGame, &datagram, &tally);
                    connection.send_datagram(datagram);
                }
            })));
        }
        Ok(Ok(()))
    }

    /// Acts on a control message. Returns the answer, if it is known at once.
    async fn on_message(
        &mut self,
        connection: &Connection,
        message: ToGateway,
    ) -> Result<Option<to_game::Body>, CloseReason> {
        use to_gateway::Body;
        let gateway = self.gateway.clone();
        let claims = self.claims.clone();
        let limiter = self.permit.limiter.clone();
        gateway.rate_limits.message(&limiter).map_err(CloseReason::Limited)?;
        if matches!(message.body, Some(Body::Attach(_) | Body::Release(_) | Body::Renew(_))) {
            gateway
                .context
                .shutdown
                .run_until_cancelled(gateway.rate_limits.wait_for_request(&limiter))
                .await;
        }
        match message.body {
            Some(Body::Hello(_)) => {
                return Err(CloseReason::Rejected(Cause::Protocol, "a second hello came".into()));
            }
            Some(Body::Report(_)) if gateway.rate_limits.report(&limiter).is_err() => {}
            Some(Body::Report(report)) => gateway.report(&claims, Some(report), connection.transport_name()),
            Some(Body::Ask(ask)) => {
                if let Err(LimitExceeded { limit, wait }) = gateway.rate_limits.request(&limiter) {
                    let reason = limit.to_string();
                    let retry_after_ms = wait.as_millis() as u32 + 1;
                    let decision =
                        Decision { request: ask.request, reason, retry_after_ms, ..Decision::default() };
                    return Ok(Some(to_game::Body::Decision(decision)));
                }
                self.answers.spawn(async move {
                    let request = ask.request;
                    let decision = gateway
                        .decide(&claims, ask, "")
                        .await
                        .map(|answer| answer.decision.unwrap_or_default());
                    let adapt = |reason| Decision { request, reason, ..Decision::default() };
                    Some(to_game::Body::Decision(decision.unwrap_or_else(|error| adapt(error.to_string()))))
                });
            }
            Some(Body::Survey(_)) if gateway.rate_limits.request(&limiter).is_err() => {}
            Some(Body::Survey(survey)) => {
                self.answers
                    .spawn(async move { gateway.survey(&claims, survey).await.map(to_game::Body::Outlook) });
            }
            Some(Body::Offer(offer)) => {
                if self.bridge.is_none() {
                    self.bridge =
                        Some(PeerBridge::open(gateway, &claims).await.map_err(|_| CloseReason::Gone)?.into());
                }
                let outcome =
                    self.bridge.as_mut().map_or(Ok(()), |bridge| bridge.on_offer(connection, offer));
                outcome.map_err(|reason| {
                    CloseReason::Rejected(Cause::Protocol, format!("the offer is impossible: {reason}"))
                })?;
            }
            Some(Body::Hosted(verdict)) => {
                if let Some(bridge) = &mut self.bridge {
                    bridge.on_verdict(&verdict);
                }
            }
            Some(Body::Glimpse(inspect_response)) => {
                if let Some(at) =
                    self.inspections.iter().position(|(request, _)| *request == inspect_response.request)
                    && let Some((_, reply_to)) = self.inspections.remove(at)
                {
                    gateway.context.bus.reply(&reply_to, &inspect_response);
                }
            }
            Some(Body::Open(open)) => {
                let group = open.group.as_ref().map_or(String::new(), |group| one_line(&group.name));
                let allowed = self
                    .prepare_lease(connection, Some(&group))
                    .await?
                    .and_then(|()| gateway.rate_limits.request(&limiter));
                if let Err(LimitExceeded { limit, wait }) = allowed {
                    return Ok(Some(refusal(open.lease, limit, wait)));
                }
                self.groups.insert(LeaseId(open.lease), group);
                self.opening.insert(LeaseId(open.lease));
                self.answers.spawn(async move {
                    let lease = open.lease;
                    let opened =
                        gateway.open(&claims, open, gateway.rate_limits.has_few_connections(&limiter)).await;
                    Some(
                        opened
                            .map_or_else(|error| refusal(lease, &error, error.wait()), to_game::Body::Opened),
                    )
                });
            }
            Some(Body::Attach(ticket)) => {
                if let Err(LimitExceeded { limit, wait }) = self.prepare_lease(connection, None).await? {
                    return Ok(Some(refusal(ticket.lease, limit, wait)));
                }
                if let Some(purpose) = ticket.purpose {
                    if gateway.cpu.is_full() && !gateway.rate_limits.is_owed_a_connection(&limiter) {
                        let LimitExceeded { limit, wait } = gateway.no_cpu();
                        return Ok(Some(refusal(ticket.lease, limit, wait)));
                    }
                    limiter.has_had_lease.store(true, Relaxed);
                    let mut viewer_routes = self.viewer_routes.take().unwrap_or_else(ViewerRoutes::new);
                    viewer_routes.attach(self, connection, LeaseId(ticket.lease), purpose);
                    self.viewer_routes = Some(viewer_routes);
                    return Ok(None);
                }
                // Workers look up leases by session, so the route is safe to use before it is confirmed.
                self.route(&ticket);
                self.answers.spawn(async move {
                    gateway
                        .confirm(&claims.session, &ticket)
                        .await
                        .err()
                        .map(|reason| refusal(ticket.lease, reason, Duration::ZERO))
                });
            }
            Some(Body::Release(ticket)) => {
                self.forget(LeaseId(ticket.lease));
                gateway.release(&claims.session, &ticket);
                if let (Some(Purpose::Seat(seat)), Ok(worlds)) = (ticket.purpose, gateway.worlds()) {
                    worlds.end_visit(
                        WorldRef { game: claims.game, id: seat.world },
                        claims.session,
                        seat.visit,
                    );
                }
            }
            Some(Body::Renew(token)) => {
                let keys = Arc::downgrade(&gateway.keys.get());
                let (renewed, ttl) = verify(&gateway, &token, self.origin.as_deref())?;
                if renewed != claims {
                    return Err(CloseReason::Rejected(
                        Cause::Token,
                        "the token is for another session".into(),
                    ));
                }
                self.token = (token, keys);
                self.expiry = Instant::now() + ttl;
                return Ok(Some(to_game::Body::Renewed(ttl.as_secs())));
            }
            // This is a kind of message that only a newer SDK knows.
            None => {}
        }
        Ok(None)
    }
}
