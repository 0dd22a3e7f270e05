//! The driver for a web page, or any other JavaScript host. `@fogline/sdk` is its only user.
//!
//! The page has the sockets, the timers and the Web Workers. This driver asks for them through [`Page`], and is told
//! through [`PageEvents`] what they have done. Everything runs on the page's one thread.

mod dial;
mod link;
mod spare_core;

use std::{
    collections::HashMap,
    fmt::Debug,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::Endpoint;
use fogline_protocol::{GroupKind, LeaseId};
use link::Link;
use parking_lot::Mutex;
pub use spare_core::SpareCore;

use crate::{
    Config, Credentials, Error, Event, Session,
    net::{Clock, Driver, FetchRetries, LinkName, Net, NetCommand, Shared, SiteLink, ThreadLease},
};

/// Names one WebTransport session or WebSocket.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SocketId(pub u32);

/// The two kinds of traffic on a socket.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Traffic {
    /// One message of the control stream.
    Control,
    /// One datagram.
    Datagram,
}

/// What has happened on a socket.
#[derive(Debug)]
pub enum SocketEvent {
    /// It is ready for traffic.
    Opened,
    /// Something has arrived.
    Received(Traffic, Bytes),
    /// It has failed or ended, for this reason.
    Closed(String),
}

/// What a lease on a spare core is started with.
#[derive(Debug, Clone, Copy)]
pub struct LeaseTerms {
    /// Names the lease within its session.
    pub lease: u32,
    /// Whether its group is a crowd, and not physics.
    pub is_crowd: bool,
    /// The epoch in which it is to be the authority.
    pub epoch: u64,
    /// The group's steps for each simulated second.
    pub tick_hz: u32,
}

/// What a page does for its session. No call may wait, or call the session.
pub trait Page: Debug + Send + Sync {
    /// The page's monotonic clock.
    fn now(&self) -> Instant;
    /// Starts to open a WebTransport session if `is_quic`, and otherwise a WebSocket.
    fn open(&self, is_quic: bool, url: &str, certificate_hashes: &[[u8; 32]]) -> SocketId;
    /// Sends on a socket that has opened.
    fn send(&self, socket: SocketId, traffic: Traffic, bytes: &[u8]);
    /// Closes a socket, after the control messages that have been sent. It has no events after this.
    fn close(&self, socket: SocketId);
    /// Starts to get credentials for [`Session::renew`].
    fn fetch_credentials(&self);
    /// Starts a [`SpareCore`]'s lease in a Web Worker. Returns false if the page has none.
    fn start_lease(&self, terms: LeaseTerms) -> bool;
    /// Passes a packet to such a lease.
    fn send_to_lease(&self, lease: u32, packet: &[u8]);
    /// Ends such a lease.
    fn stop_lease(&self, lease: u32);
}

#[derive(Debug)]
struct PageClock {
    page: Arc<dyn Page>,
    started: Instant,
}

impl Clock for PageClock {
    fn now(&self) -> Instant {
        self.page.now()
    }

    fn thread_cpu(&self) -> Duration {
        self.page.now() - self.started
    }

    fn is_cpu_wall_time(&self) -> bool {
        true
    }
}

#[derive(Debug)]
struct State {
    page: Arc<dyn Page>,
    shared: Arc<Shared>,
    links: HashMap<LinkName, Link>,
    credentials: Option<Credentials>,
    fetch_retries: FetchRetries,
}

/// Tells a session what its page's sockets, timers and Web Workers have done.
#[derive(Debug, Clone)]
pub struct PageEvents(Arc<Mutex<State>>);

impl PageEvents {
    /// Call it about ten times a second, or as often as a hidden page may.
    pub fn tick(&self) {
        for link in self.0.lock().links.values_mut() {
            link.tick();
        }
    }

    /// Passes on what has happened on a socket.
    pub fn socket(&self, socket: SocketId, event: SocketEvent) {
        if let Some(link) = self.0.lock().links.values_mut().find(|link| link.has(socket)) {
            link.on_socket(socket, event);
        }
    }

    /// Passes on a packet from a lease in a Web Worker.
    pub fn lease_packet(&self, lease: u32, packet: Bytes) {
        let state = self.0.lock();
        state.shared.post_from_thread(state.page.now(), LeaseId(lease), Endpoint::Owner, packet);
    }

    /// Reports that credentials could not be had. Returns how long to wait before the next attempt.
    pub fn fetch_failed(&self, reason: &str) -> Duration {
        let State { shared, fetch_retries, .. } = &mut *self.0.lock();
        fetch_retries
            .on_failure(shared, Event::Disconnected { reason: format!("cannot get a token: {reason}") })
    }
}

impl Driver for PageEvents {
    fn open(&mut self, name: LinkName, site: SiteLink) {
        let mut state = self.0.lock();
        let mut link = Link::new(state.page.clone(), state.shared.clone(), site);
        if let Some(credentials) = &state.credentials {
            link.renew(credentials.clone());
        }
        state.links.insert(name, link);
    }

    fn close(&mut self, name: &LinkName) {
        self.0.lock().links.remove(name);
    }

    fn command(&self, name: &LinkName, command: NetCommand) {
        if let Some(link) = self.0.lock().links.get_mut(name) {
            link.command(command);
        }
    }

    fn send(&self, name: &LinkName, datagram: Bytes) {
        if let Some(link) = self.0.lock().links.get(name) {
            link.send(Traffic::Datagram, &datagram);
        }
    }

    fn renew(&self, credentials: Credentials) {
        let mut state = self.0.lock();
        for link in state.links.values_mut() {
            link.renew(credentials.clone());
        }
        state.credentials = Some(credentials);
        state.fetch_retries = FetchRetries::new(true);
    }

    fn start_thread(&self, lease: ThreadLease) -> Result<(), String> {
        let terms = LeaseTerms {
            lease: lease.id.0,
            is_crowd: lease.group.kind == GroupKind::Ai,
            epoch: lease.epoch.0,
            tick_hz: lease.group.tick_hz,
        };
        if self.0.lock().page.start_lease(terms) { Ok(()) } else { Err("no Web Worker has started".into()) }
    }

    fn send_to_thread(&self, lease: LeaseId, from: Endpoint, packet: Bytes) {
        if from == Endpoint::Owner {
            self.0.lock().page.send_to_lease(lease.0, &packet);
        }
    }

    fn stop_thread(&self, lease: LeaseId) {
        self.0.lock().page.stop_lease(lease.0);
    }
}

impl Session {
    /// Starts a session in a page. It is offline until it is [renewed](Self::renew), and its leases are released once it
    /// and its events have been dropped.
    pub fn start_in_page(config: Config, page: Arc<dyn Page>) -> Result<(Self, PageEvents), Error> {
        config.check()?;
        let shared = Arc::new(Shared::new(config.transport, true));
        let events = PageEvents(Arc::new(Mutex::new(State {
            page: page.clone(),
            shared: shared.clone(),
            links: HashMap::new(),
            credentials: None,
            fetch_retries: FetchRetries::new(true),
        })));
        let net =
            Net::new(shared, Box::new(events.clone()), Arc::new(PageClock { started: page.now(), page }));
        Ok((Self::with_net(config, net), events))
    }
}
