//! The session's links to sites, as state machines, and the game's handle on them. Nothing here does I/O or waits.

#![cfg_attr(
    target_family = "wasm",
    expect(dead_code, unused_imports, reason = "a page is never a peer, and trusts as its browser does")
)]

mod driver;
mod handshake;
mod link;
mod link_prober;
mod move_backlog;
mod shared;
mod tokens;
mod transport_selector;

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
pub(crate) use driver::{
    Clock, ConnectionStats, DialPurpose, DialRequest, Driver, LinkAction, LinkError, OVERLAP, ThreadLease,
};
use fogline_protocol::{
    LeaseId,
    control::{self, Ask, Glimpse, Open, Report, Site, Survey},
    lease::Ticket,
    limits::MAX_LINKS,
};
pub(crate) use handshake::{DIAL_TIMEOUT, hello, welcome};
pub(crate) use link::{SiteLink, TICK};
pub(crate) use move_backlog::MAX_WAITING_MOVES;
pub(crate) use shared::{Inbox, NetEvent, Shared};
pub(crate) use tokens::FetchRetries;

use crate::Connection;

/// How long a link's measurements stay valid.
const LINK_LIFETIME: Duration = Duration::from_secs(600);
/// How long after an interruption a site's failure is put down to the device's own network.
const INTERRUPTION_TTL: Duration = Duration::from_secs(4);

/// A message from the game's frame to one link.
#[derive(Debug)]
pub(crate) enum NetCommand {
    Report(Report),
    Ask(Box<Ask>),
    Survey(Survey),
    Glimpse(Glimpse),
    Open(Open),
    /// Attaches a lease that was opened through a gateway directly to its peer, or attaches one that needs no opening.
    Attach(Ticket),
    Release(LeaseId),
}

/// Which link a lease is on: `None` for the session's own gateway, or else a site's name.
pub(crate) type LinkName = Option<String>;

/// The game's handle on its links.
#[derive(Debug)]
pub(crate) struct Net {
    shared: Arc<Shared>,
    pub(crate) driver: Box<dyn Driver>,
    pub(crate) clock: Arc<dyn Clock>,
    /// The sites, other than the session's own, that have a link.
    sites: HashSet<String>,
}

impl Net {
    pub(crate) fn new(shared: Arc<Shared>, mut driver: Box<dyn Driver>, clock: Arc<dyn Clock>) -> Self {
        driver.open(None, SiteLink::new(shared.clone(), None, clock.now()));
        Self { shared, driver, clock, sites: HashSet::new() }
    }

    pub(crate) fn now(&self) -> Instant {
        self.clock.now()
    }

    /// The link that reaches `site`, which starts to connect if it is new.
    pub(crate) fn link_to(&mut self, site: &Site) -> LinkName {
        if self.connection().is_some_and(|home| home.site == site.name) {
            return None;
        }
        let name = Some(site.name.clone());
        if self.sites.insert(site.name.clone()) {
            self.driver
                .open(name.clone(), SiteLink::new(self.shared.clone(), Some(site.clone()), self.now()));
        }
        name
    }

    /// Closes the links to other sites for which `is_used` is false.
    pub(crate) fn prune(&mut self, is_used: impl Fn(&LinkName) -> bool) {
        for site in self.sites.extract_if(|site| !is_used(&Some(site.clone()))) {
            self.driver.close(&Some(site));
        }
    }

    pub(crate) fn command(&self, link: &LinkName, command: NetCommand) {
        self.driver.command(link, command);
    }

    pub(crate) fn send(&self, link: &LinkName, datagram: Bytes) {
        self.driver.send(link, datagram);
    }

    /// The nearest of the sites that have been measured of late, nearest first.
    pub(crate) fn measured(&self) -> Vec<control::Link> {
        let mut measured = self.shared.measured.lock();
        measured.retain(|_, (then, _)| self.now() < *then + LINK_LIFETIME);
        let mut links: Vec<_> = measured.values().map(|(_, link)| link.clone()).collect();
        links.sort_by(|a, b| a.rtt_ms.total_cmp(&b.rtt_ms));
        links.truncate(MAX_LINKS);
        links
    }

    pub(crate) fn arrival_uncertainty(&self) -> Duration {
        self.shared.arrival_uncertainty()
    }

    pub(crate) fn take_inbox(&self) -> Inbox {
        std::mem::take(&mut self.shared.inbox.lock())
    }

    pub(crate) fn connection(&self) -> Option<Connection> {
        self.shared.connection.lock().clone()
    }

    /// Whether even the session's own gateway has been silent of late. If so, a site's failure is the fault of the
    /// device's network.
    pub(crate) fn was_interrupted(&self) -> bool {
        self.shared.interrupted.lock().is_some_and(|then| self.now() < then + INTERRUPTION_TTL)
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.shared.connection.lock().is_some()
    }
}

/// Exponential backoff with jitter, so that the games of a failed gateway do not all return at once.
#[derive(Debug, Default)]
struct Backoff {
    failures: u32,
}

impl Backoff {
    fn next(&mut self) -> Duration {
        self.failures += 1;
        Duration::from_millis(125 << self.failures.min(4)).mul_f32(0.5 + fastrand::f32() / 2.0)
    }
}
