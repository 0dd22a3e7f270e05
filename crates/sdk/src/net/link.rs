//! A link to one site, which outlives its connections.
//!
//! A link redials when its connection is lost. When a connection is draining or has gone quiet, the link dials the next
//! before it lets go, and attaches its leases there. It goes from a WebSocket back to QUIC in the same way.

use std::{collections::HashMap, pin::Pin, sync::Arc, time::Duration};

use bytes::Bytes;
use fogline_protocol::{
    LeaseId, PROBE,
    control::{Decision, Site, Welcome, rejection::Cause, to_game, to_gateway::Body},
    lease::Ticket,
    one_line, split_route,
};
use tokio::{
    sync::mpsc,
    time::{Instant, MissedTickBehavior, timeout},
};

use super::{
    Backoff, NetCommand, NetEvent, Shared,
    dial::{DialOptions, LinkError, SiteConnection, dial},
    link_prober::LinkProber,
    move_backlog::MoveBacklog,
    or_never,
    tokens::TokenRefresh,
    transport_selector::TransportSelector,
};
use crate::{Connection, Credentials, Event, LogLevel, Transport, trust::parse_hash};

const TICK: Duration = Duration::from_millis(100);
/// The timer's delay while datagrams are coming. They wake the link often enough, and each wake costs the game CPU.
const STREAMING_TICK: Duration = Duration::from_millis(400);
/// A connection that is silent for this long is replaced. A live gateway acknowledges a keep-alive every half second.
const SILENCE_TIMEOUT: Duration = Duration::from_millis(1_500);
/// If the session's own gateway is silent for this long, the device's network counts as interrupted.
const INTERRUPTION: Duration = Duration::from_millis(800);
/// How long leases stay on a draining gateway that no other has replaced.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a replaced connection is still listened to.
const OVERLAP: Duration = Duration::from_secs(1);
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);
/// Credentials that were turned down are tried again this rarely.
const AFTER_REJECTION: Duration = Duration::from_secs(60);
/// How long QUIC is tried alone, before a WebSocket is tried too.
const HEAD_START: Duration = Duration::from_millis(750);
/// QUIC's head start when the session's own gateway could be reached only by WebSocket.
const SHORT_HEAD_START: Duration = Duration::from_millis(100);
/// The longest backoff from a gateway that is full, on top of the wait that it asks for.
const LONGEST_LIMIT_WAIT: Duration = Duration::from_secs(30);
/// How many releases are kept to repeat on the next connection. Older leases have expired by themselves.
const MAX_UNRELEASED: usize = 256;

type Dialling = Pin<Box<dyn Future<Output = Result<(SiteConnection, Welcome), LinkError>> + Send>>;

struct ActiveConnection {
    site_connection: SiteConnection,
    packets_received: u64,
    /// When `packets_received` last rose.
    last_heard: Instant,
    draining_since: Option<Instant>,
    renew_at: Option<Instant>,
    /// Whether a new token is yet to be answered.
    is_renewing: bool,
    prober: LinkProber,
    /// A QUIC connection that is to replace this WebSocket.
    upgrading: Option<Dialling>,
}

impl ActiveConnection {
    fn is_healthy(&self) -> bool {
        self.draining_since.is_none()
            && self.last_heard.elapsed() < SILENCE_TIMEOUT + 2 * self.site_connection.connection.stats().rtt
    }
}

/// The state of the task that keeps a session connected to one site.
struct SiteLink {
    shared: Arc<Shared>,
    /// `None` for the session's own gateway.
    site: Option<Site>,
    credentials: Option<Credentials>,
    token_refresh: TokenRefresh,
    active: Option<ActiveConnection>,
    dialling: Option<Dialling>,
    dial_at: Instant,
    backoff: Backoff,
    selector: TransportSelector,
    /// Whether the last dial was rejected for a limit, which new credentials would not help with.
    was_limited: bool,
    /// The leases on this link. A lease's ticket is `None` until it is opened.
    leases: HashMap<LeaseId, Option<Ticket>>,
    /// The released leases whose release is to be sent again on the next connection.
    unreleased: Vec<Ticket>,
    /// The leases that a peer has been asked to attach, and has not yet confirmed.
    unconfirmed: Vec<Ticket>,
    /// Requests for help that have not been answered.
    pending_requests: Vec<u64>,
    move_backlog: MoveBacklog,
    outbox: Vec<Body>,
}

/// Runs a link until `commands` closes, and then releases its leases.
pub(super) async fn run(
    shared: Arc<Shared>,
    site: Option<Site>,
    mut commands: mpsc::UnboundedReceiver<NetCommand>,
    mut unsent: mpsc::Receiver<Bytes>,
) {
    let mut renewals = shared.credentials.subscribe();
    renewals.mark_changed();
    let mut link = SiteLink {
        shared,
        site,
        credentials: None,
        token_refresh: TokenRefresh::new(),
        active: None,
        dialling: None,
        dial_at: Instant::now(),
        backoff: Backoff::default(),
        selector: TransportSelector::default(),
        was_limited: false,
        leases: HashMap::new(),
        unreleased: Vec::new(),
        unconfirmed: Vec::new(),
        pending_requests: Vec::new(),
        move_backlog: MoveBacklog::default(),
        outbox: Vec::new(),
    };
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut maintained_at = Instant::now();
    loop {
        let parts = link.active.as_mut().map(|active| {
            (&active.site_connection.connection, (&mut active.site_connection.reader, &mut active.upgrading))
        });
        let (connection, rest) = parts.unzip();
        let (reader, upgrading) = rest.unzip();
        tokio::select! {
            Some(datagram) = async { connection?.receive_datagram().await } => {
                let is_stream = !datagram.starts_with(&PROBE.0.to_be_bytes());
                link.receive(datagram);
                if is_stream && maintained_at.elapsed() >= TICK {
                    maintained_at = Instant::now();
                    ticks.reset_after(STREAMING_TICK);
                    link.maintain();
                }
            }
            Some(datagram) = unsent.recv() => {
                if let Some(connection) = connection {
                    connection.send_datagram(datagram);
                }
            }
            message = or_never(reader.map(|reader| reader.next())) => match message {
                Ok(message) => {
                    if let Some(body) = message.body {
                        link.on_message(body);
                    }
                }
                Err(error) => link.fail(LinkError::Unreachable(error.to_string()), true),
            },
            command = commands.recv() => match command {
                Some(command) => link.handle_command(command),
                None => break,
            },
            dialled = or_never(link.dialling.as_mut()) => match dialled {
                Ok((site_connection, welcome)) => link.on_connected(site_connection, welcome),
                Err(failure) => link.fail(failure, false),
            },
            dialled = or_never(upgrading.and_then(Option::as_mut)) => match dialled {
                Ok((site_connection, welcome)) => link.on_connected(site_connection, welcome),
                Err(_) => {
                    if let Some(active) = &mut link.active {
                        active.upgrading = None;
                    }
                }
            },
            Ok(()) = renewals.changed() => {
                let credentials = renewals.borrow_and_update().clone();
                link.renew(credentials);
            }
            _ = ticks.tick() => link.maintain(),
        }
        link.flush().await;
    }
    link.outbox = link.leases.drain().filter_map(|(_, ticket)| ticket).map(Body::Release).collect();
    link.flush().await;
    if let Some(active) = link.active {
        _ = timeout(WRITE_TIMEOUT, active.site_connection.close()).await;
    }
}

impl SiteLink {
    /// Whether this is the link to the session's own gateway.
    fn is_home(&self) -> bool {
        self.site.is_none()
    }

    /// Whether the link goes straight to a peer, which is never sent the session's token and is trusted with little.
    fn is_direct(&self) -> bool {
        self.site.as_ref().is_some_and(|site| site.relay.is_some())
    }

    fn receive(&mut self, datagram: Bytes) {
        let Some((lease, packet)) = split_route(datagram.clone()) else { return };
        if lease == PROBE {
            if let Some(active) = &mut self.active {
                active.prober.on_message(&self.shared, packet);
            }
        } else if self.is_direct() && !self.leases.contains_key(&lease) {
            // A peer may send packets only for its own leases.
        } else if !(self.is_home() && self.shared.peer_host.deliver(lease, packet)) {
            self.shared.post_packet(datagram);
        }
    }

    async fn flush(&mut self) {
        let Some(active) = self.active.as_mut().filter(|_| !self.outbox.is_empty()) else { return };
        for body in std::mem::take(&mut self.outbox) {
            if !matches!(timeout(WRITE_TIMEOUT, active.site_connection.send(body)).await, Ok(Ok(()))) {
                return self.fail(LinkError::Unreachable("the gateway has stopped reading".into()), true);
            }
        }
    }

    fn handle_command(&mut self, command: NetCommand) {
        let is_healthy = self.active.as_ref().is_some_and(ActiveConnection::is_healthy);
        let reason = || "the gateway is not connected".to_owned();
        match command {
            NetCommand::Report(mut report) => {
                self.shared.add_machine_stats(&mut report);
                let last_heard = self.active.as_ref().filter(|_| is_healthy).map(|active| active.last_heard);
                self.move_backlog.fill_report(&mut report, Instant::now(), last_heard);
                if is_healthy {
                    self.outbox.push(Body::Report(report));
                }
            }
            NetCommand::Survey(sites_request) => {
                self.outbox.extend(is_healthy.then_some(Body::Survey(sites_request)))
            }
            NetCommand::Glimpse(inspect_response) => {
                self.outbox.extend(is_healthy.then_some(Body::Glimpse(inspect_response)))
            }
            NetCommand::Attach(ticket) => {
                if self.active.is_some() {
                    self.outbox.push(Body::Attach(ticket.clone()));
                }
                if self.is_direct() {
                    self.unconfirmed.push(ticket.clone());
                }
                self.leases.insert(LeaseId(ticket.lease), Some(ticket));
            }
            NetCommand::Ask(mut ask) if is_healthy => {
                if let Some(report) = &mut ask.report {
                    self.shared.add_machine_stats(report);
                }
                self.pending_requests.push(ask.request);
                self.outbox.push(Body::Ask(*ask));
            }
            NetCommand::Ask(ask) => self.shared.post(no_decision(ask.request, &reason())),
            // A link to another site may be dialling for this very lease, so the request waits for the connection.
            NetCommand::Open(open) if is_healthy || self.active.is_none() && !self.is_home() => {
                self.leases.insert(LeaseId(open.lease), None);
                self.outbox.push(Body::Open(open));
            }
            NetCommand::Open(open) => self.shared.post(NetEvent::Refused(LeaseId(open.lease), reason())),
            NetCommand::Release(lease) => {
                self.unconfirmed.retain(|ticket| ticket.lease != lease.0);
                let Some(ticket) = self.leases.remove(&lease).flatten() else { return };
                if self.active.is_some() {
                    self.outbox.push(Body::Release(ticket.clone()));
                }
                // A gateway that has just died still looks healthy, so the release is repeated on the next connection.
                self.unreleased.push(ticket);
                self.unreleased.drain(..self.unreleased.len().saturating_sub(MAX_UNRELEASED));
            }
        }
    }

    fn on_message(&mut self, body: to_game::Body) {
        let is_home = self.is_home();
        let is_direct = self.is_direct();
        let Some(active) = &mut self.active else { return };
        match body {
            to_game::Body::Opened(ticket) if is_direct => {
                // Each lease is confirmed only once, or a peer could push the session's other events out of the inbox.
                for own in self.unconfirmed.extract_if(.., |own| own.lease == ticket.lease) {
                    self.shared.post(NetEvent::Opened(own));
                }
            }
            to_game::Body::Refusal(refusal)
                if is_direct && self.leases.remove(&LeaseId(refusal.lease)).is_some() =>
            {
                self.shared.post(NetEvent::Refused(LeaseId(refusal.lease), one_line(&refusal.reason)));
            }
            _ if is_direct => {}
            to_game::Body::Outlook(site_list) => self.shared.post(NetEvent::Outlook(site_list)),
            to_game::Body::Glance(inspect_request) if is_home => {
                self.shared.post_inspect_request(inspect_request)
            }
            to_game::Body::Host(host) if is_home => {
                self.outbox.extend(self.shared.peer_host.host(host).map(Body::Hosted))
            }
            to_game::Body::Dismiss(id) if is_home => self.shared.peer_host.dismiss(id),
            to_game::Body::Decision(decision) => {
                self.pending_requests.retain(|request| *request != decision.request);
                self.shared.post(NetEvent::Decision(decision));
            }
            to_game::Body::Opened(ticket) => match self.leases.get_mut(&LeaseId(ticket.lease)) {
                Some(slot) => self.shared.post(NetEvent::Opened(slot.insert(ticket).clone())),
                None => self.outbox.push(Body::Release(ticket)),
            },
            to_game::Body::Refusal(refusal) => {
                self.leases.remove(&LeaseId(refusal.lease));
                self.shared.post(NetEvent::Refused(LeaseId(refusal.lease), refusal.reason));
            }
            to_game::Body::GoAway(_) => {
                active.draining_since.get_or_insert(Instant::now());
                self.shared.post(NetEvent::Log(LogLevel::Info, "the gateway is draining".into()));
                self.maintain();
            }
            to_game::Body::Renewed(ttl_s) => {
                active.renew_at = renewal(ttl_s);
                active.is_renewing = false;
                self.token_refresh = TokenRefresh::new();
            }
            // The new token may be valid for another session, which a new connection will show.
            to_game::Body::Rejection(rejection)
                if active.is_renewing && rejection.cause() != Cause::Limit =>
            {
                self.drop_connection(&rejection.reason)
            }
            to_game::Body::Rejection(rejection) => self.fail(LinkError::Rejected(rejection), true),
            to_game::Body::Welcome(_)
            | to_game::Body::Host(_)
            | to_game::Body::Dismiss(_)
            | to_game::Body::Glance(_) => {}
        }
    }

    fn renew(&mut self, credentials: Option<Credentials>) {
        let Some(mut new) = credentials else { return };
        if let Some(site) = self.site.as_ref().filter(|_| self.is_direct()) {
            new.token = site.pass.clone();
            self.credentials = Some(new);
            return self.maintain();
        }
        self.token_refresh.clear();
        if let Some(active) = &mut self.active {
            active.is_renewing = true;
            active.upgrading = None;
            self.outbox.push(Body::Renew(new.token.clone()));
        }
        // A dial that is under way has the old token, and perhaps the wrong address or certificate.
        self.credentials = Some(new);
        self.dialling = None;
        self.dial_at = Instant::now();
        self.maintain();
    }

    /// Looks after the connection, and dials when another is needed.
    fn maintain(&mut self) {
        let now = Instant::now();
        if let Some(active) = &mut self.active {
            let stats = active.site_connection.connection.stats();
            if stats.received > active.packets_received {
                active.packets_received = stats.received;
                active.last_heard = now;
            } else if self.site.is_none() && now > active.last_heard + INTERRUPTION {
                *self.shared.interrupted.lock() = Some(now.into_std());
            }
            if let Some(connection) = self.shared.connection.lock().as_mut().filter(|_| self.site.is_none()) {
                connection.rtt = stats.rtt;
            }
            if active.draining_since.is_some_and(|since| now > since + DRAIN_TIMEOUT) {
                for lease in self.leases.keys() {
                    self.shared.post(NetEvent::GatewayDraining(*lease));
                }
            }
            active.prober.tick(&active.site_connection.connection);
            if active.renew_at.take_if(|at| now >= *at).is_some() {
                self.token_refresh.request();
            }
        }
        // This also ends the leases hosted by a game that has stopped helping, which must not wait for the gateway.
        let offer = self.is_home().then(|| self.shared.peer_host.offer(&self.shared)).flatten();
        if self.active.as_ref().is_some_and(ActiveConnection::is_healthy) {
            self.dialling = None;
            self.outbox.extend(offer.map(Body::Offer));
            self.upgrade(now);
        } else if let Some(credentials) =
            self.credentials.clone().filter(|_| self.dialling.is_none() && now >= self.dial_at)
        {
            let quiet = self.active.as_ref().filter(|active| active.draining_since.is_none());
            if let Some(active) = quiet {
                self.selector.fell_silent(active.last_heard);
            }
            let attempt = self.backoff.failures;
            let is_quiet = quiet.is_some();
            let transport = match self.shared.transport {
                Transport::Auto if !self.is_direct() => self.selector.transport(attempt),
                fixed => fixed,
            };
            self.dialling = Some(self.dial(credentials, transport));
            // The gateway may have moved or changed its certificate, which only new credentials would tell.
            if self.shared.refetch.is_some() && (attempt > 0 && !self.was_limited || is_quiet) {
                self.token_refresh.request();
            }
        }
        if self.is_home() && self.token_refresh.is_due(now) {
            match &self.shared.refetch {
                Some(refetch) => refetch.notify_one(),
                None => self.shared.post(NetEvent::Event(Event::TokenNeeded)),
            }
        }
    }

    fn dial(&self, credentials: Credentials, transport: Transport) -> Dialling {
        let site = self.site.clone();
        let trust = self.shared.trust.clone();
        let is_blocked =
            self.shared.connection.lock().as_ref().is_some_and(|home| home.transport == Transport::WebSocket);
        let options = DialOptions {
            url: site.as_ref().map_or(&credentials.url, |site| &site.url).clone(),
            token: credentials.token,
            transport: if self.is_direct() { Transport::Quic } else { transport },
            head_start: if is_blocked { SHORT_HEAD_START } else { HEAD_START },
            attempt: self.backoff.failures,
            emulation: self.shared.emulation.clone(),
        };
        if self.is_direct() && transport == Transport::WebSocket {
            return Box::pin(std::future::ready(Err(LinkError::Unreachable(
                "a peer takes no WebSocket".into(),
            ))));
        }
        // Reading the system's roots can take a while.
        let tls = tokio::task::spawn_blocking(move || match site {
            Some(site) => trust.pinning(
                site.certificate_hashes.iter().filter_map(|hash| hash[..].try_into().ok()).collect(),
            ),
            None => trust.for_home(
                credentials.certificate_hashes.iter().filter_map(|hash| parse_hash(hash).ok()).collect(),
            ),
        });
        Box::pin(async move {
            dial(options, tls.await.map_err(|error| LinkError::Unreachable(error.to_string()))?).await
        })
    }

    /// Starts to dial QUIC to replace a WebSocket, if that is due.
    fn upgrade(&mut self, now: Instant) {
        let may_upgrade = self.shared.transport == Transport::Auto
            && self.active.as_ref().is_some_and(|active| active.upgrading.is_none());
        if may_upgrade && self.selector.is_upgrade_due(now) {
            let dialling =
                self.credentials.clone().map(|credentials| self.dial(credentials, Transport::Quic));
            if let Some(active) = &mut self.active {
                active.upgrading = dialling;
            }
        }
    }

    fn on_connected(
        &mut self,
        site_connection: SiteConnection,
        Welcome { session, site, token_ttl_s, .. }: Welcome,
    ) {
        let prober = LinkProber::new(
            self.site.as_ref().map_or(&site, |own| &own.name).clone(),
            &self.shared,
            site_connection.connection.stats().rtt,
        );
        if self.is_home() {
            // The gateway that knew of the leases that this peer hosts is gone.
            self.shared.peer_host.dismiss_all();
            let transport =
                if site_connection.connection.is_quic() { Transport::Quic } else { Transport::WebSocket };
            let connection = Connection {
                session,
                site: site.clone(),
                rtt: site_connection.connection.stats().rtt,
                transport,
            };
            *self.shared.connection.lock() = Some(connection);
            *self.shared.last_outage.lock() = None;
            self.shared.post(NetEvent::Event(Event::Connected { site }));
        }
        if self.shared.transport == Transport::Auto && !site_connection.connection.is_quic() {
            self.shared.post(NetEvent::Log(
                LogLevel::Warn,
                "QUIC did not get through, so this is a WebSocket".into(),
            ));
        }
        self.selector.connected(Instant::now(), site_connection.connection.is_quic());
        let active = ActiveConnection {
            upgrading: None,
            site_connection,
            packets_received: 0,
            last_heard: Instant::now(),
            draining_since: None,
            renew_at: renewal(token_ttl_s),
            is_renewing: false,
            prober,
        };
        self.token_refresh = TokenRefresh::new();
        if let Some(ActiveConnection { site_connection: old, .. }) =
            self.active.replace(active).filter(|_| !self.is_direct())
        {
            self.refuse_unanswered("the gateway changed");
            let shared = self.shared.clone();
            tokio::spawn(async move {
                let deadline = Instant::now() + OVERLAP;
                while let Ok(Some(datagram)) =
                    tokio::time::timeout_at(deadline, old.connection.receive_datagram()).await
                {
                    shared.post_packet(datagram);
                }
                _ = timeout(WRITE_TIMEOUT, old.close()).await;
            });
        }
        self.dialling = None;
        self.backoff = Backoff::default();
        self.dial_at = Instant::now() + 5 * TICK;
        self.outbox.extend(self.unreleased.drain(..).map(Body::Release));
        self.outbox.extend(self.leases.values().flatten().cloned().map(Body::Attach));
    }

    fn refuse_unanswered(&mut self, reason: &str) {
        for request in self.pending_requests.drain(..) {
            self.shared.post(no_decision(request, reason));
        }
        for (lease, _) in self.leases.extract_if(|_, ticket| ticket.is_none()) {
            self.shared.post(NetEvent::Refused(lease, reason.into()));
        }
    }

    fn drop_connection(&mut self, reason: &str) {
        self.active = None;
        self.outbox = Vec::new();
        self.refuse_unanswered(reason);
        if self.is_home() {
            *self.shared.connection.lock() = None;
        }
    }

    /// Handles the failure of the active connection if `is_connection` is set, and otherwise that of a dial.
    fn fail(&mut self, failure: LinkError, is_connection: bool) {
        if !is_connection {
            self.dialling = None;
        }
        self.was_limited =
            matches!(&failure, LinkError::Rejected(rejection) if rejection.cause() == Cause::Limit);
        let (event, wait, wants_token) = match failure {
            LinkError::Unreachable(reason) => (Event::Disconnected { reason }, self.backoff.next(), false),
            LinkError::Untrusted(reason) => (Event::Disconnected { reason }, self.backoff.next(), true),
            LinkError::Rejected(rejection) if rejection.cause() == Cause::Limit => {
                let wait = Duration::from_millis(rejection.retry_after_ms.into()).min(AFTER_REJECTION);
                let wait = wait + (self.backoff.next() * self.backoff.failures).min(LONGEST_LIMIT_WAIT);
                (Event::Disconnected { reason: rejection.reason }, wait, false)
            }
            LinkError::Rejected(rejection) => {
                self.backoff.next();
                let wants_token = rejection.cause() == Cause::Token;
                (Event::Rejected { reason: rejection.reason }, AFTER_REJECTION, wants_token)
            }
        };
        self.dial_at = Instant::now() + wait;
        // A draining gateway still relays, but a quiet one that cannot be replaced is gone.
        if is_connection || self.active.as_ref().is_none_or(|active| active.draining_since.is_none()) {
            if let Some(site) = self.site.as_ref().filter(|_| !is_connection) {
                self.shared.measured.lock().remove(&site.name);
                // A peer that cannot be reached can still be relayed.
                if site.relay.is_none() {
                    self.shared.post(NetEvent::Unreachable(
                        site.name.clone(),
                        format!("the game cannot reach it: {event}"),
                    ));
                }
            }
            self.drop_connection(&event.to_string());
        }
        if self.is_home() && self.active.is_none() {
            self.shared.report_outage(event);
        } else {
            self.shared.post(NetEvent::Log(LogLevel::Debug, one_line(&event.to_string())));
        }
        if wants_token {
            self.token_refresh.request();
        }
    }
}

/// When to renew a token. A third of its life is left for getting the next.
fn renewal(ttl_s: u64) -> Option<Instant> {
    Instant::now().checked_add(Duration::from_secs(ttl_s) / 3 * 2)
}

fn no_decision(request: u64, reason: &str) -> NetEvent {
    NetEvent::Decision(Decision { request, reason: reason.into(), ..Decision::default() })
}
