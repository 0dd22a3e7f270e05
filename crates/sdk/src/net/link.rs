//! A link to one site, which outlives its connections.
//!
//! A link redials when its connection is lost. When a connection is draining or has gone quiet, the link dials the next
//! before it lets go, and attaches its leases there. It goes from a WebSocket back to QUIC in the same way.
//!
//! It is a state machine. Its driver tells it what has happened and when, and then takes its actions and messages.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_policy::{Activity, ProbeSchedule};
use fogline_protocol::{
    LeaseId, PROBE,
    control::{Decision, Offer, Refusal, Site, Welcome, rejection::Cause, to_game, to_gateway::Body},
    lease::Ticket,
    one_line, split_route,
};

use super::{
    Backoff, ConnectionStats, DialPurpose, DialRequest, LinkAction, LinkError, NetCommand, NetEvent, Shared,
    link_prober::LinkProber, move_backlog::MoveBacklog, tokens::TokenRefresh,
    transport_selector::TransportSelector,
};
use crate::{Connection, Credentials, Event, LogLevel, Transport, access::parse_hash};

/// How often a driver calls [`SiteLink::on_tick`].
pub(crate) const TICK: Duration = Duration::from_millis(100);
/// A connection that is silent for this long is replaced. A live gateway answers a probe every half second.
const SILENCE_TIMEOUT: Duration = Duration::from_millis(1_500);
/// If the session's own gateway is silent for this long, the device's network counts as interrupted.
const INTERRUPTION: Duration = Duration::from_millis(800);
/// How long leases stay on a draining gateway that no other has replaced.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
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

#[derive(Debug)]
struct ActiveConnection {
    stats: ConnectionStats,
    /// When the count of what has been received last rose.
    last_heard: Instant,
    /// When the silence since then began to mean something. An idle link expects nothing for a while.
    silent_since: Instant,
    draining_since: Option<Instant>,
    renew_at: Option<Instant>,
    /// Whether a new token is yet to be answered.
    is_renewing: bool,
    prober: LinkProber,
}

impl ActiveConnection {
    fn is_healthy(&self, now: Instant) -> bool {
        self.draining_since.is_none() && now < self.silent_since + SILENCE_TIMEOUT + 2 * self.stats.rtt
    }
}

/// Keeps a session connected to one site.
#[derive(Debug)]
pub(crate) struct SiteLink {
    shared: Arc<Shared>,
    /// `None` for the session's own gateway.
    site: Option<Site>,
    credentials: Option<Credentials>,
    token_refresh: TokenRefresh,
    active: Option<ActiveConnection>,
    /// The dials that the driver has under way.
    dials: Vec<DialPurpose>,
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
    active_until: Instant,
    move_backlog: MoveBacklog,
    outbox: Vec<Body>,
    actions: VecDeque<LinkAction>,
}

impl SiteLink {
    pub(super) fn new(shared: Arc<Shared>, site: Option<Site>, now: Instant) -> Self {
        Self {
            shared,
            site,
            credentials: None,
            token_refresh: TokenRefresh::new(now),
            active: None,
            dials: Vec::new(),
            dial_at: now,
            backoff: Backoff::default(),
            selector: TransportSelector::default(),
            was_limited: false,
            leases: HashMap::new(),
            unreleased: Vec::new(),
            unconfirmed: Vec::new(),
            pending_requests: Vec::new(),
            active_until: now,
            move_backlog: MoveBacklog::default(),
            outbox: Vec::new(),
            actions: VecDeque::new(),
        }
    }

    pub(crate) fn next_action(&mut self) -> Option<LinkAction> {
        self.actions.pop_front()
    }

    /// The control messages to send. They wait here while there is no connection.
    pub(crate) fn take_messages(&mut self) -> Vec<Body> {
        if self.active.is_some() { std::mem::take(&mut self.outbox) } else { Vec::new() }
    }

    /// Releases every lease, in place of whatever else was to be sent.
    pub(crate) fn close(&mut self) {
        self.outbox = self.leases.drain().filter_map(|(_, ticket)| ticket).map(Body::Release).collect();
    }

    /// Says what this session can run as a peer.
    pub(crate) fn offer(&mut self, now: Instant, offer: Offer) {
        self.active_until = now + ProbeSchedule::ACTIVE_MEMORY;
        if self.is_healthy(now) {
            self.outbox.push(Body::Offer(offer));
        }
    }

    /// Answers [`LinkAction::Host`]. An empty reason means that the group has been taken.
    pub(crate) fn answer_host(&mut self, answer: Refusal) {
        self.outbox.push(Body::Hosted(answer));
    }

    fn is_healthy(&self, now: Instant) -> bool {
        self.active.as_ref().is_some_and(|active| active.is_healthy(now))
    }

    /// Whether the link carries only reports.
    fn is_idle(&self, now: Instant) -> bool {
        self.is_home() && self.leases.is_empty() && now >= self.active_until
    }

    fn probe_if_due(&mut self, now: Instant, is_reporting: bool) {
        let is_idle = self.is_idle(now);
        let Some(active) = &mut self.active else { return };
        let activity = match (is_idle, is_reporting) {
            (false, _) => Activity::Active,
            (true, true) => Activity::Reporting,
            (true, false) => Activity::Idle(active.last_heard),
        };
        self.actions.extend(active.prober.poll(now, activity).map(LinkAction::SendDatagram));
    }

    /// The round trip, as the connection's probes have measured it.
    #[cfg(target_family = "wasm")]
    pub(crate) fn probed_rtt(&self) -> Option<Duration> {
        self.active.as_ref()?.prober.rtt()
    }

    /// Whether this is the link to the session's own gateway.
    pub(crate) fn is_home(&self) -> bool {
        self.site.is_none()
    }

    /// Whether the link goes straight to a peer, which is never sent the session's token and is trusted with little.
    pub(crate) fn is_direct(&self) -> bool {
        self.site.as_ref().is_some_and(|site| site.relay.is_some())
    }

    pub(crate) fn on_datagram(&mut self, now: Instant, datagram: Bytes) {
        let Some((lease, packet)) = split_route(datagram.clone()) else { return };
        // A peer may send packets only for its own leases.
        let is_allowed = !self.is_direct() || self.leases.contains_key(&lease);
        match &mut self.active {
            Some(active) if lease == PROBE => active.prober.on_message(now, &self.shared, packet),
            _ if is_allowed && lease != PROBE => self.shared.post_packet(now, datagram),
            _ => {}
        }
    }

    pub(crate) fn on_command(&mut self, now: Instant, command: NetCommand) {
        let is_healthy = self.is_healthy(now);
        let reason = || "the gateway is not connected".to_owned();
        if !matches!(command, NetCommand::Report(_) | NetCommand::Survey(_) | NetCommand::Glimpse(_)) {
            self.active_until = now + ProbeSchedule::ACTIVE_MEMORY;
        }
        match command {
            NetCommand::Report(mut report) => {
                let last_heard = self.active.as_ref().filter(|_| is_healthy).map(|active| active.last_heard);
                self.move_backlog.fill_report(&mut report, now, last_heard);
                if is_healthy {
                    self.outbox.push(Body::Report(report));
                    self.probe_if_due(now, true);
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
            NetCommand::Ask(ask) if is_healthy => {
                self.pending_requests.push(ask.request);
                self.outbox.push(Body::Ask(*ask));
            }
            NetCommand::Ask(ask) => self.shared.post(no_decision(ask.request, &reason())),
            // A link to another site may be dialling for this very lease, so the request waits for the connection.
            NetCommand::Open(open) if is_healthy || self.active.is_none() && !self.is_home() => {
                self.leases.insert(LeaseId(open.lease), None);
                self.outbox.push(Body::Open(open));
            }
            NetCommand::Open(open) => {
                self.shared.post(NetEvent::Refused(LeaseId(open.lease), reason(), None))
            }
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

    pub(crate) fn on_message(&mut self, now: Instant, body: to_game::Body) {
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
                self.shared.post(NetEvent::Refused(LeaseId(refusal.lease), one_line(&refusal.reason), None));
            }
            _ if is_direct => {}
            to_game::Body::Outlook(site_list) => self.shared.post(NetEvent::SiteList(site_list)),
            to_game::Body::Glance(inspect_request) if is_home => {
                self.shared.post_inspect_request(inspect_request)
            }
            to_game::Body::Host(host) if is_home => self.actions.push_back(LinkAction::Host(host)),
            to_game::Body::Dismiss(id) if is_home => self.actions.push_back(LinkAction::Dismiss(id)),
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
                let wait = (refusal.retry_after_ms > 0)
                    .then(|| Duration::from_millis(refusal.retry_after_ms.into()));
                self.shared.post(NetEvent::Refused(LeaseId(refusal.lease), refusal.reason, wait));
            }
            to_game::Body::RevokedSite(site) if is_home => self.shared.post(NetEvent::Revoked(site)),
            to_game::Body::GoAway(_) => {
                active.draining_since.get_or_insert(now);
                self.shared.post(NetEvent::Log(LogLevel::Info, "the gateway is draining".into()));
                self.maintain(now);
            }
            to_game::Body::Renewed(ttl_s) => {
                active.renew_at = renewal(now, ttl_s);
                active.is_renewing = false;
                self.token_refresh = TokenRefresh::new(now);
            }
            // The new token may be valid for another session, which a new connection will show.
            to_game::Body::Rejection(rejection)
                if active.is_renewing && rejection.cause() != Cause::Limit =>
            {
                self.drop_connection(&rejection.reason)
            }
            to_game::Body::Rejection(rejection) => {
                self.on_connection_lost(now, LinkError::Rejected(rejection))
            }
            to_game::Body::Welcome(_)
            | to_game::Body::RevokedSite(_)
            | to_game::Body::Host(_)
            | to_game::Body::Dismiss(_)
            | to_game::Body::Glance(_) => {}
        }
    }

    pub(crate) fn on_credentials(&mut self, now: Instant, mut new: Credentials) {
        if let Some(site) = self.site.as_ref().filter(|_| self.is_direct()) {
            new.token = site.pass.clone();
            self.credentials = Some(new);
            return self.maintain(now);
        }
        self.token_refresh.clear();
        if let Some(active) = &mut self.active {
            active.is_renewing = true;
            self.outbox.push(Body::Renew(new.token.clone()));
        }
        // A dial that is under way has the old token, and perhaps the wrong address or certificate.
        self.credentials = Some(new);
        self.cancel_dial(DialPurpose::Connect);
        self.cancel_dial(DialPurpose::Upgrade);
        self.dial_at = now;
        self.maintain(now);
    }

    /// Call it every [`TICK`], or somewhat less often while datagrams keep coming, with the figures of the connection.
    pub(crate) fn on_tick(&mut self, now: Instant, stats: Option<ConnectionStats>) {
        let is_home = self.is_home();
        let expected_silence = if self.is_idle(now) { ProbeSchedule::IDLE_SILENCE } else { Duration::ZERO };
        if let (Some(active), Some(mut stats)) = (&mut self.active, stats) {
            // QUIC counts the time for which its packets have waited for a frame.
            if !self.shared.arrival_uncertainty().is_zero() {
                stats.rtt = active.prober.rtt().unwrap_or(stats.rtt);
            }
            if stats.received > active.stats.received {
                // The probes from round an outage have queued, and say nothing of the link that is back.
                if now > active.silent_since + INTERRUPTION {
                    active.prober.restart(now);
                }
                active.last_heard = now;
                active.silent_since = now + expected_silence;
            } else if is_home && now > active.silent_since + INTERRUPTION {
                *self.shared.interrupted.lock() = Some(now);
            }
            active.stats = stats;
            if is_home && let Some(connection) = &mut *self.shared.connection.lock() {
                connection.rtt = stats.rtt;
            }
        }
        self.maintain(now);
    }

    /// Looks after the connection, and dials when another is needed.
    fn maintain(&mut self, now: Instant) {
        self.probe_if_due(now, false);
        if let Some(active) = &mut self.active {
            if active.draining_since.is_some_and(|since| now > since + DRAIN_TIMEOUT) {
                for lease in self.leases.keys() {
                    self.shared.post(NetEvent::GatewayDraining(*lease));
                }
            }
            if active.renew_at.take_if(|at| now >= *at).is_some() {
                self.token_refresh.request();
            }
        }
        if self.is_healthy(now) {
            self.cancel_dial(DialPurpose::Connect);
            self.upgrade(now);
        } else if self.credentials.is_some()
            && !self.dials.contains(&DialPurpose::Connect)
            && now >= self.dial_at
        {
            self.redial(now);
        }
        if self.is_home() && self.token_refresh.is_due(now) {
            if self.shared.fetches_credentials {
                self.actions.push_back(LinkAction::FetchCredentials);
            } else {
                self.shared.post(NetEvent::Event(Event::TokenNeeded));
            }
        }
    }

    fn redial(&mut self, now: Instant) {
        let quiet = self.active.as_ref().filter(|active| active.draining_since.is_none());
        if let Some(active) = quiet {
            self.selector.fell_silent(active.last_heard);
        }
        let attempt = self.backoff.failures;
        // The gateway may have moved or changed its certificate, which only new credentials would tell.
        if self.shared.fetches_credentials && (attempt > 0 && !self.was_limited || quiet.is_some()) {
            self.token_refresh.request();
        }
        let transport = match self.shared.transport {
            Transport::WebSocket if self.is_direct() => {
                return self.fail(now, LinkError::Unreachable("a peer takes no WebSocket".into()), false);
            }
            _ if self.is_direct() => Transport::Quic,
            Transport::Auto => self.selector.transport(attempt),
            fixed => fixed,
        };
        self.dial(DialPurpose::Connect, transport);
    }

    /// Starts to dial QUIC to replace a WebSocket, if that is due.
    fn upgrade(&mut self, now: Instant) {
        let may_upgrade =
            self.shared.transport == Transport::Auto && !self.dials.contains(&DialPurpose::Upgrade);
        if may_upgrade && self.selector.is_upgrade_due(now) {
            self.dial(DialPurpose::Upgrade, Transport::Quic);
        }
    }

    fn dial(&mut self, purpose: DialPurpose, transport: Transport) {
        let Some(credentials) = &self.credentials else { return };
        let certificate_hashes = match &self.site {
            Some(site) => {
                site.certificate_hashes.iter().filter_map(|hash| hash[..].try_into().ok()).collect()
            }
            None => {
                let hashes = credentials.certificate_hashes.iter().map(String::as_str);
                let in_url = super::driver::url_parameter(&credentials.url, "certificate");
                hashes.chain(in_url).filter_map(|hash| parse_hash(hash).ok()).collect()
            }
        };
        let is_udp_blocked =
            self.shared.connection.lock().as_ref().is_some_and(|home| home.transport == Transport::WebSocket);
        let request = DialRequest {
            url: self.site.as_ref().map_or(&credentials.url, |site| &site.url).clone(),
            token: credentials.token.clone(),
            certificate_hashes,
            is_home: self.is_home(),
            transport,
            head_start: if is_udp_blocked { SHORT_HEAD_START } else { HEAD_START },
            attempt: self.backoff.failures,
        };
        self.dials.push(purpose);
        self.actions.push_back(LinkAction::Dial(purpose, request));
    }

    fn cancel_dial(&mut self, purpose: DialPurpose) {
        if self.dials.contains(&purpose) {
            self.dials.retain(|other| *other != purpose);
            self.actions.push_back(LinkAction::CancelDial(purpose));
        }
    }

    pub(crate) fn on_dial_failed(&mut self, now: Instant, purpose: DialPurpose, failure: LinkError) {
        self.cancel_dial(purpose);
        // The WebSocket that an upgrade would have replaced is still good.
        if purpose == DialPurpose::Connect {
            self.fail(now, failure, false);
        }
    }

    pub(crate) fn on_connection_lost(&mut self, now: Instant, failure: LinkError) {
        self.fail(now, failure, true);
    }

    /// A dial has been welcomed, and its connection has taken the place of any other.
    pub(crate) fn on_connected(&mut self, now: Instant, stats: ConnectionStats, welcome: Welcome) {
        let Welcome { session, site, token_ttl_s, .. } = welcome;
        let name = self.site.as_ref().map_or(&site, |own| &own.name).clone();
        let prober = LinkProber::new(now, name, &self.shared, stats.rtt);
        if self.is_home() {
            // The gateway that knew of the leases that this peer hosts is gone.
            self.actions.push_back(LinkAction::DismissAll);
            let transport = if stats.is_quic { Transport::Quic } else { Transport::WebSocket };
            *self.shared.connection.lock() =
                Some(Connection { session, site: site.clone(), rtt: stats.rtt, transport });
            *self.shared.last_outage.lock() = None;
            self.shared.post(NetEvent::Event(Event::Connected { site }));
        }
        if self.shared.transport == Transport::Auto && !stats.is_quic {
            self.shared.post(NetEvent::Log(
                LogLevel::Warn,
                "QUIC did not get through, so this is a WebSocket".into(),
            ));
        }
        self.selector.connected(now, stats.is_quic);
        let active = ActiveConnection {
            stats: ConnectionStats { received: 0, ..stats },
            last_heard: now,
            silent_since: now,
            draining_since: None,
            renew_at: renewal(now, token_ttl_s),
            is_renewing: false,
            prober,
        };
        self.token_refresh = TokenRefresh::new(now);
        if self.active.replace(active).is_some() && !self.is_direct() {
            self.refuse_unanswered("the gateway changed");
        }
        self.cancel_dial(DialPurpose::Connect);
        self.cancel_dial(DialPurpose::Upgrade);
        self.backoff = Backoff::default();
        self.dial_at = now + 5 * TICK;
        self.outbox.extend(self.unreleased.drain(..).map(Body::Release));
        self.outbox.extend(self.leases.values().flatten().cloned().map(Body::Attach));
    }

    fn refuse_unanswered(&mut self, reason: &str) {
        for request in self.pending_requests.drain(..) {
            self.shared.post(no_decision(request, reason));
        }
        for (lease, _) in self.leases.extract_if(|_, ticket| ticket.is_none()) {
            self.shared.post(NetEvent::Refused(lease, reason.into(), None));
        }
    }

    fn drop_connection(&mut self, reason: &str) {
        self.active = None;
        self.cancel_dial(DialPurpose::Upgrade);
        self.actions.push_back(LinkAction::Disconnect);
        self.outbox = Vec::new();
        self.refuse_unanswered(reason);
        if self.is_home() {
            *self.shared.connection.lock() = None;
        }
    }

    /// Handles the failure of the active connection if `is_connection` is set, and otherwise that of a dial.
    fn fail(&mut self, now: Instant, failure: LinkError, is_connection: bool) {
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
        self.dial_at = now + wait;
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
fn renewal(now: Instant, ttl_s: u64) -> Option<Instant> {
    now.checked_add(Duration::from_secs(ttl_s) / 3 * 2)
}

fn no_decision(request: u64, reason: &str) -> NetEvent {
    NetEvent::Decision(Decision { request, reason: reason.into(), ..Decision::default() })
}
