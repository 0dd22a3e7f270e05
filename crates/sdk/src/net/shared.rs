//! What a session's links share with each other and with the game's frame.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::Endpoint;
use fogline_protocol::{
    LeaseId, WatcherId,
    control::{self, Decision, Glance, Outlook},
    lease::Ticket,
    route,
};
use parking_lot::Mutex;

use crate::{Connection, Event, LogLevel, Transport};

/// The most packets that wait for a game that has stopped calling `frame`. The oldest are dropped first.
const MAX_WAITING_PACKETS: usize = 8_192;
const MAX_WAITING_EVENTS: usize = 4_096;
const MAX_WAITING_INSPECT_REQUESTS: usize = 8;

/// A message from a link to the game's next frame.
#[derive(Debug)]
pub(crate) enum NetEvent {
    Event(Event),
    Log(LogLevel, String),
    Decision(Decision),
    SiteList(Outlook),
    /// A site other than the session's own could not be dialled, for this reason.
    Unreachable(String, String),
    Opened(Ticket),
    /// A lease could not be opened, or has ended. If there is a wait, the same request may succeed after it.
    Refused(LeaseId, String, Option<Duration>),
    /// This site is no longer trusted.
    Revoked(String),
    /// The lease's gateway is shutting down, and no other has answered.
    GatewayDraining(LeaseId),
}

/// What the links have queued for the game's next frame.
#[derive(Debug, Default)]
pub(crate) struct Inbox {
    pub(crate) events: VecDeque<NetEvent>,
    pub(crate) inspect_requests: VecDeque<Glance>,
    pub(crate) packets: VecDeque<(Instant, Bytes)>,
    /// What leases on spare cores have for their groups' watchers.
    pub(crate) watcher_packets: VecDeque<(LeaseId, WatcherId, Bytes)>,
}

/// A driver may run the links on another thread than the game's, so each field has its own lock.
#[derive(Debug)]
pub(crate) struct Shared {
    pub(super) transport: Transport,
    /// Whether the driver fetches credentials. If not, the game is asked for them.
    pub(super) fetches_credentials: bool,
    pub(super) inbox: Mutex<Inbox>,
    pub(super) connection: Mutex<Option<Connection>>,
    /// The event that reported the current outage, which is kept so that the outage is reported only once.
    pub(super) last_outage: Mutex<Option<Event>>,
    /// The measurements of each site's link, by the site's name, with when they were last taken.
    pub(super) measured: Mutex<HashMap<String, (Instant, control::Link)>>,
    /// When the connection to the session's own gateway was last found to be silent.
    pub(super) interrupted: Mutex<Option<Instant>>,
    /// How long a packet may have waited for the driver to read it. It is zero unless frames drive the sockets.
    pub(crate) arrival_uncertainty: Mutex<Duration>,
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, limit: usize) {
    if queue.len() == limit {
        queue.pop_front();
    }
    queue.push_back(item);
}

impl Shared {
    pub(crate) fn new(transport: Transport, fetches_credentials: bool) -> Self {
        Self {
            transport,
            fetches_credentials,
            inbox: Mutex::default(),
            connection: Mutex::default(),
            last_outage: Mutex::default(),
            measured: Mutex::default(),
            interrupted: Mutex::default(),
            arrival_uncertainty: Mutex::default(),
        }
    }

    pub(crate) fn arrival_uncertainty(&self) -> Duration {
        *self.arrival_uncertainty.lock()
    }

    pub(super) fn post(&self, event: NetEvent) {
        push_bounded(&mut self.inbox.lock().events, event, MAX_WAITING_EVENTS);
    }

    pub(super) fn post_inspect_request(&self, request: Glance) {
        push_bounded(&mut self.inbox.lock().inspect_requests, request, MAX_WAITING_INSPECT_REQUESTS);
    }

    pub(crate) fn post_packet(&self, now: Instant, datagram: Bytes) {
        push_bounded(&mut self.inbox.lock().packets, (now, datagram), MAX_WAITING_PACKETS);
    }

    /// Queues a packet that a lease on a spare core has sent.
    pub(crate) fn post_from_thread(&self, now: Instant, lease: LeaseId, to: Endpoint, packet: Bytes) {
        match to {
            Endpoint::Owner => self.post_packet(now, route(lease, &packet)),
            Endpoint::Watcher(watcher) => push_bounded(
                &mut self.inbox.lock().watcher_packets,
                (lease, watcher, packet),
                MAX_WAITING_PACKETS,
            ),
            // A thread reaches no other worker.
            _ => {}
        }
    }

    /// Reports an outage once, however its symptoms change. A new rejection is reported even during an outage.
    pub(super) fn report_outage(&self, event: Event) {
        let mut last = self.last_outage.lock();
        if last.as_ref().is_none_or(|last| matches!(event, Event::Rejected { .. }) && *last != event) {
            *last = Some(event.clone());
            self.post(NetEvent::Event(event));
        } else {
            self.post(NetEvent::Log(LogLevel::Debug, event.to_string()));
        }
    }
}
