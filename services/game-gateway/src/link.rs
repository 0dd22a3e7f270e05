//! One game's connection: its handshake, its control messages and the relay of its datagrams.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use fogline_platform::{Metrics, SessionClaims};
use fogline_protocol::{
    LeaseId, Name, PROBE, agree,
    bus::{Relayed, relayed},
    control::{
        Decision, Refusal, Rejection, ToGame, ToGateway, Welcome, rejection::Cause, to_game, to_gateway,
    },
    lease::{Empty, Ticket},
    limits::{MAX_CONTROL_MESSAGES_PER_SECOND, MAX_DATAGRAM_BYTES, MAX_GROUPS},
    subjects, unroute,
};
use fogline_quic::{ControlError, ControlReader, ControlWriter, control};
use prometheus::{IntCounter, IntGauge};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};
use wtransport::{Connection, endpoint::IncomingSession};

use crate::{Gateway, peers::Bridge};

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// How long a game may leave its control stream unread.
const WRITE_LIMIT: Duration = Duration::from_secs(5);
/// How long a draining gateway still relays for a game that has yet to move.
const DRAIN_LIMIT: Duration = Duration::from_secs(15);
/// Each group can have a lease and its replacement, and the one before may not be released yet.
const MAX_LEASES: usize = 3 * MAX_GROUPS;

#[derive(Debug)]
pub(crate) struct Meters {
    pub(crate) connections: IntGauge,
    pub(crate) rejections: IntCounter,
    /// Towards workers, then towards games.
    datagrams: [IntCounter; 2],
    bytes: [IntCounter; 2],
}

impl Meters {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let directions = ["to_worker", "to_game"];
        Self {
            connections: metrics.count("gateway_connections", "Games that are connected"),
            rejections: metrics.counter(
                "gateway_rejections_total",
                "Connections refused for lack of room, or closed for a bad token or message",
            ),
            datagrams: metrics.counters(
                "gateway_datagrams_total",
                "Datagrams relayed",
                "direction",
                directions,
            ),
            bytes: metrics.counters("gateway_datagram_bytes_total", "Bytes relayed", "direction", directions),
        }
    }

    fn count(&self, direction: usize, datagram: &[u8]) {
        self.datagrams[direction].inc();
        self.bytes[direction].inc_by(datagram.len() as u64);
    }
}

/// Why a connection ends.
#[derive(Debug)]
enum End {
    Rejected(Cause, String),
    Gone,
}

impl From<ControlError> for End {
    fn from(error: ControlError) -> Self {
        match error {
            ControlError::Closed | ControlError::Lost(_) => Self::Gone,
            ControlError::TooLong | ControlError::Malformed(_) => {
                Self::Rejected(Cause::Protocol, error.to_string())
            }
        }
    }
}

#[derive(Debug)]
struct Pipes {
    connection: Connection,
    writer: ControlWriter<ToGame>,
    reader: ControlReader<ToGateway>,
}

impl Pipes {
    async fn accept(incoming: IncomingSession) -> Option<(Self, Result<ToGateway, ControlError>)> {
        let request = incoming.await.ok()?;
        if request.path() != fogline_quic::PATH {
            request.not_found().await;
            return None;
        }
        let connection = request.accept().await.ok()?;
        let (writer, mut reader) = control(connection.accept_bi().await.ok()?);
        let first = reader.next().await;
        Some((Self { connection, writer, reader }, first))
    }

    async fn say(&mut self, body: to_game::Body) -> Result<(), End> {
        Ok(timeout(WRITE_LIMIT, self.writer.send(ToGame { body: Some(body) }))
            .await
            .map_err(|_| End::Gone)??)
    }
}

pub(crate) async fn serve(gateway: Arc<Gateway>, incoming: IncomingSession) {
    let accepted =
        gateway.context.shutdown.run_until_cancelled(timeout(HANDSHAKE_LIMIT, Pipes::accept(incoming)));
    let Some(Ok(Some((mut pipes, first)))) = accepted.await else { return };
    gateway.meters.connections.inc();
    let end = async { Link::greet(gateway.clone(), &mut pipes, first?).await?.run(&mut pipes).await }.await;
    gateway.meters.connections.dec();
    if let Err(End::Rejected(cause, reason)) = end {
        gateway.meters.rejections.inc();
        tracing::info!(from = %pipes.connection.remote_address(), reason, "rejected a connection");
        _ = pipes.say(to_game::Body::Rejection(Rejection { cause: cause.into(), reason })).await;
    }
    _ = timeout(Duration::from_secs(2), pipes.writer.finish()).await;
}

#[derive(Debug)]
struct Link {
    gateway: Arc<Gateway>,
    name: Name,
    claims: SessionClaims,
    expiry: Instant,
    /// The subject of each lease's worker.
    routes: HashMap<LeaseId, String>,
    opening: HashSet<LeaseId>,
    /// Answers that wait for the bus.
    answers: JoinSet<Option<to_game::Body>>,
    /// Once the session has offered to be a peer.
    bridge: Option<Bridge>,
    /// When this second began, and its control messages so far.
    rate: (Instant, u32),
}

fn verify(gateway: &Gateway, token: &str) -> Result<(SessionClaims, Duration), End> {
    gateway
        .keys
        .get()
        .verifier
        .session(token)
        .map_err(|error| End::Rejected(Cause::Token, format!("the token {error}")))
}

fn refusal(lease: u32, reason: String) -> to_game::Body {
    to_game::Body::Refusal(Refusal { lease, reason })
}

impl Link {
    async fn greet(gateway: Arc<Gateway>, pipes: &mut Pipes, first: ToGateway) -> Result<Self, End> {
        let Some(to_gateway::Body::Hello(hello)) = first.body else {
            return Err(End::Rejected(Cause::Protocol, "the first message must be a hello".into()));
        };
        let (version, capabilities) =
            agree(&hello).map_err(|reason| End::Rejected(Cause::Version, reason))?;
        let (claims, ttl) = verify(&gateway, &hello.token)?;
        if pipes.connection.max_datagram_size().is_none_or(|size| size < MAX_DATAGRAM_BYTES) {
            let reason = format!("the connection must carry datagrams of {MAX_DATAGRAM_BYTES} bytes");
            return Err(End::Rejected(Cause::Protocol, reason));
        }
        let (session, site) = (claims.session.to_string(), gateway.site.to_string());
        pipes
            .say(to_game::Body::Welcome(Welcome {
                version,
                capabilities,
                session,
                site,
                token_ttl_s: ttl.as_secs(),
            }))
            .await?;
        let (now, routes, answers) = (Instant::now(), HashMap::new(), JoinSet::new());
        Ok(Self {
            gateway,
            name: Name::random(),
            claims,
            expiry: now + ttl,
            routes,
            opening: HashSet::new(),
            answers,
            bridge: None,
            rate: (now, 0),
        })
    }

    async fn run(mut self, pipes: &mut Pipes) -> Result<(), End> {
        let gateway = self.gateway.clone();
        let subject = subjects::link(&gateway.site, &self.name);
        let mut stream = gateway.context.bus.subscribe(&subject, 1_024).await.map_err(|_| End::Gone)?;
        let mut leave_by: Option<Instant> = None;
        while leave_by.is_none() || !self.routes.is_empty() || !self.opening.is_empty() {
            let reply = tokio::select! {
                datagram = pipes.connection.receive_datagram() => match datagram {
                    Ok(datagram) => {
                        self.relay(&pipes.connection, datagram.payload());
                        None
                    }
                    Err(_) => break,
                },
                (datagram, _) = stream.next_bytes() => {
                    gateway.meters.count(1, &datagram);
                    _ = pipes.connection.send_datagram(datagram);
                    None
                }
                message = pipes.reader.next() => self.hear(&pipes.connection, message?).await?,
                Some(order) = async { Some(self.bridge.as_mut()?.next(&pipes.connection).await) } => Some(order),
                Some(answer) = self.answers.join_next() => answer.ok().flatten(),
                () = gateway.context.shutdown.cancelled(), if leave_by.is_none() => {
                    leave_by = Some(Instant::now() + DRAIN_LIMIT);
                    Some(to_game::Body::GoAway(Empty {}))
                }
                () = sleep_until(leave_by.map_or(self.expiry, |at| at.min(self.expiry))) => {
                    let expired = End::Rejected(Cause::Token, "the token has expired".into());
                    return Err(if self.expiry <= Instant::now() { expired } else { End::Gone });
                }
            };
            match &reply {
                Some(to_game::Body::Opened(ticket)) => self.route(ticket),
                Some(to_game::Body::Refusal(refusal)) => {
                    self.opening.remove(&LeaseId(refusal.lease));
                    self.routes.remove(&LeaseId(refusal.lease));
                }
                _ => {}
            }
            if let Some(reply) = reply {
                pipes.say(reply).await?;
            }
        }
        Ok(())
    }

    fn route(&mut self, ticket: &Ticket) {
        self.opening.remove(&LeaseId(ticket.lease));
        if let Ok(worker) = ticket.worker.parse() {
            self.routes.insert(LeaseId(ticket.lease), subjects::worker_packets(&self.gateway.site, &worker));
        }
    }

    fn relay(&self, connection: &Connection, datagram: Bytes) {
        let Some((lease, packet)) = unroute(datagram.clone()) else { return };
        if lease == PROBE {
            _ = connection.send_datagram(datagram);
        } else if let Some(subject) = self.routes.get(&lease) {
            self.gateway.meters.count(0, &datagram);
            let (session, from) =
                (self.claims.session.to_string(), relayed::From::Link(self.name.to_string()));
            self.gateway
                .context
                .bus
                .publish(subject, &Relayed { session, lease: lease.0, packet, from: Some(from) });
        } else if let Some(bridge) = &self.bridge {
            bridge.relay(lease, &packet);
        }
    }

    /// Acts on a control message. Returns the answer, if it is known at once.
    async fn hear(
        &mut self,
        connection: &Connection,
        message: ToGateway,
    ) -> Result<Option<to_game::Body>, End> {
        use to_gateway::Body;
        let is_new_second = self.rate.0.elapsed() >= Duration::from_secs(1);
        self.rate = if is_new_second { (Instant::now(), 1) } else { (self.rate.0, self.rate.1 + 1) };
        if self.rate.1 > MAX_CONTROL_MESSAGES_PER_SECOND {
            let reason =
                format!("more than {MAX_CONTROL_MESSAGES_PER_SECOND} control messages came in a second");
            return Err(End::Rejected(Cause::Protocol, reason));
        }
        let (gateway, claims) = (self.gateway.clone(), self.claims.clone());
        let is_full = self.routes.len() + self.opening.len() >= MAX_LEASES;
        let full =
            |lease| Ok(Some(refusal(lease, format!("a connection holds at most {MAX_LEASES} leases"))));
        match message.body {
            Some(Body::Hello(_)) => return Err(End::Rejected(Cause::Protocol, "a second hello came".into())),
            Some(Body::Report(report)) => gateway.report(&claims, Some(report)),
            Some(Body::Ask(ask)) => {
                self.answers.spawn(async move {
                    let request = ask.request;
                    let decision =
                        gateway.decide(&claims, ask).await.map(|answer| answer.decision.unwrap_or_default());
                    let adapt = |reason| Decision { request, reason, ..Decision::default() };
                    Some(to_game::Body::Decision(decision.unwrap_or_else(adapt)))
                });
            }
            Some(Body::Survey(survey)) => {
                self.answers
                    .spawn(async move { gateway.survey(&claims, survey).await.map(to_game::Body::Outlook) });
            }
            Some(Body::Offer(offer)) => {
                if self.bridge.is_none() {
                    self.bridge = Some(Bridge::open(gateway, &claims).await.map_err(|_| End::Gone)?);
                }
                let heard =
                    self.bridge.as_mut().map_or(Ok(()), |bridge| bridge.hear_offer(connection, offer));
                heard.map_err(|reason| {
                    End::Rejected(Cause::Protocol, format!("the offer is impossible: {reason}"))
                })?;
            }
            Some(Body::Hosted(verdict)) => {
                self.bridge.iter_mut().for_each(|bridge| bridge.hear_verdict(&verdict))
            }
            Some(Body::Open(open)) if is_full => return full(open.lease),
            Some(Body::Attach(ticket)) if is_full => return full(ticket.lease),
            Some(Body::Open(open)) => {
                self.opening.insert(LeaseId(open.lease));
                self.answers.spawn(async move {
                    let lease = open.lease;
                    let opened = gateway.open(&claims, open).await;
                    Some(opened.map_or_else(|reason| refusal(lease, reason), to_game::Body::Opened))
                });
            }
            Some(Body::Attach(ticket)) => {
                // Workers file leases by session, so the route is safe before it is confirmed.
                self.route(&ticket);
                self.answers.spawn(async move {
                    gateway
                        .confirm(&claims.session, &ticket)
                        .await
                        .err()
                        .map(|reason| refusal(ticket.lease, reason))
                });
            }
            Some(Body::Release(ticket)) => {
                self.routes.remove(&LeaseId(ticket.lease));
                gateway.release(&claims.session, &ticket);
            }
            Some(Body::Renew(token)) => {
                let (renewed, ttl) = verify(&gateway, &token)?;
                if renewed != claims {
                    return Err(End::Rejected(Cause::Token, "the token is for another session".into()));
                }
                self.expiry = Instant::now() + ttl;
                return Ok(Some(to_game::Body::Renewed(ttl.as_secs())));
            }
            // From a later SDK.
            None => {}
        }
        Ok(None)
    }
}
