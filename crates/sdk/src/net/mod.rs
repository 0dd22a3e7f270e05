//! The network thread, as the game's thread sees it: queues that never wait.

mod dial;
mod emulation;
mod link;
mod link_prober;
mod move_backlog;
#[cfg_attr(not(feature = "peers"), path = "no_peer_host.rs")]
mod peer_host;
mod tcp;
mod tokens;
mod transport_selector;

use std::{
    collections::{HashMap, VecDeque},
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_hosting::SystemMonitor;
use fogline_protocol::{
    LeaseId,
    control::{self, Ask, Decision, Glance, Glimpse, Open, Outlook, Report, Site, Survey},
    lease::Ticket,
    limits::MAX_LINKS,
};
pub(crate) use move_backlog::MAX_WAITING_MOVES;
use parking_lot::Mutex;
use tokio::{
    runtime::{Builder, Handle},
    sync::{Notify, mpsc, oneshot, watch},
    task::JoinHandle,
};

use crate::{
    Access, Connection, Credentials, EmulatedLink, Event, LogLevel, Transport, Trust, access::TokenSource,
};

/// The most packets that wait for a game that has stopped calling `frame`. The oldest are dropped first.
const MAX_WAITING_PACKETS: usize = 8_192;
const MAX_WAITING_EVENTS: usize = 4_096;
const MAX_WAITING_INSPECT_REQUESTS: usize = 8;
const MAX_UNSENT_DATAGRAMS: usize = 8_192;
/// How long a link's measurements stay valid.
const LINK_LIFETIME: Duration = Duration::from_secs(600);
/// How long after an interruption a site's failure is put down to the device's own network.
const INTERRUPTION_TTL: Duration = Duration::from_secs(4);
/// How long the end of a session waits for its leases to be released.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);

/// A message from the network thread to the game's thread.
#[derive(Debug)]
pub(crate) enum NetEvent {
    Event(Event),
    Log(LogLevel, String),
    Decision(Decision),
    Outlook(Outlook),
    /// A site other than the session's own could not be dialled, for this reason.
    Unreachable(String, String),
    Opened(Ticket),
    /// A lease could not be opened, or has ended.
    Refused(LeaseId, String),
    /// The lease's gateway is shutting down, and no other has answered.
    GatewayDraining(LeaseId),
}

/// A message from the game's thread to one link.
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

/// What the network thread has queued for the game's next frame.
#[derive(Debug, Default)]
pub(crate) struct Inbox {
    pub(crate) net_event: VecDeque<NetEvent>,
    pub(crate) inspect_requests: VecDeque<Glance>,
    pub(crate) packets: VecDeque<(Instant, Bytes)>,
}

/// What the tasks of the network thread share with each other and with the game.
#[derive(Debug)]
struct Shared {
    trust: Trust,
    transport: Transport,
    emulation: Option<emulation::Emulation>,
    inbox: Mutex<Inbox>,
    connection: Mutex<Option<Connection>>,
    /// The event that reported the current outage, which is kept so that the outage is reported only once.
    last_outage: Mutex<Option<Event>>,
    /// The measurements of each site's link, by the site's name, with when they were last taken.
    measured: Mutex<HashMap<String, (Instant, control::Link)>>,
    /// When the connection to the session's own gateway was last found to be silent.
    interrupted: Mutex<Option<Instant>>,
    system_monitor: Mutex<SystemMonitor>,
    peer_host: peer_host::PeerHost,
    credentials: watch::Sender<Option<Credentials>>,
    /// Wakes the task that fetches credentials. `None` if the game gets its own.
    refetch: Option<Notify>,
}

/// Awaits the future if there is one, and otherwise never completes.
async fn or_never<F: Future>(future: Option<F>) -> F::Output {
    match future {
        Some(future) => future.await,
        None => std::future::pending().await,
    }
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, limit: usize) {
    if queue.len() == limit {
        queue.pop_front();
    }
    queue.push_back(item);
}

impl Shared {
    fn post(&self, net_event: NetEvent) {
        push_bounded(&mut self.inbox.lock().net_event, net_event, MAX_WAITING_EVENTS);
    }

    fn post_inspect_request(&self, inspect_request: Glance) {
        push_bounded(&mut self.inbox.lock().inspect_requests, inspect_request, MAX_WAITING_INSPECT_REQUESTS);
    }

    fn post_packet(&self, datagram: Bytes) {
        push_bounded(&mut self.inbox.lock().packets, (Instant::now(), datagram), MAX_WAITING_PACKETS);
    }

    /// Adds the machine's figures, which are too slow to read on the game's thread.
    fn add_machine_stats(&self, report: &mut Report) {
        report.device = Some(self.system_monitor.lock().describe(report.device.unwrap_or_default()));
    }

    /// Reports an outage once, however its symptoms change. A new rejection is reported even during an outage.
    fn report_outage(&self, event: Event) {
        let mut last = self.last_outage.lock();
        if last.as_ref().is_none_or(|last| matches!(event, Event::Rejected { .. }) && *last != event) {
            *last = Some(event.clone());
            self.post(NetEvent::Event(event));
        } else {
            self.post(NetEvent::Log(LogLevel::Debug, event.to_string()));
        }
    }
}

/// Which link a lease is on: `None` for the session's own gateway, or else a site's name.
pub(crate) type LinkName = Option<String>;

#[derive(Debug)]
struct LinkHandle {
    commands: mpsc::UnboundedSender<NetCommand>,
    datagrams: mpsc::Sender<Bytes>,
    task: JoinHandle<()>,
}

/// The game's handle on the network thread and its links.
#[derive(Debug)]
pub(crate) struct Net {
    shared: Arc<Shared>,
    runtime: Handle,
    links: HashMap<LinkName, LinkHandle>,
    /// Hands the thread the tasks to wait for.
    close: Option<oneshot::Sender<Vec<JoinHandle<()>>>>,
    has_closed: Mutex<std::sync::mpsc::Receiver<()>>,
}

impl Net {
    pub(crate) fn start(
        Access(source): Access,
        trust: Trust,
        transport: Transport,
        link: Option<EmulatedLink>,
    ) -> io::Result<Self> {
        let emulation = link.as_ref().map(emulation::Emulation::start).transpose()?;
        let credentials =
            if let TokenSource::Token(credentials) = &source { Some(credentials.clone()) } else { None };
        let shared = Arc::new(Shared {
            trust,
            transport: if emulation.is_some() { Transport::Quic } else { transport },
            emulation,
            inbox: Mutex::default(),
            connection: Mutex::default(),
            last_outage: Mutex::default(),
            measured: Mutex::default(),
            interrupted: Mutex::default(),
            system_monitor: Mutex::default(),
            peer_host: peer_host::PeerHost::default(),
            credentials: watch::Sender::new(credentials),
            refetch: matches!(source, TokenSource::Fetch(_) | TokenSource::ApiKey { .. }).then(Notify::new),
        });
        let runtime = Builder::new_current_thread().enable_all().thread_name("fogline-blocking").build()?;
        let (close, closing) = oneshot::channel();
        let (done, is_done) = std::sync::mpsc::channel();
        let handle = runtime.handle().clone();
        runtime.spawn(tokens::refresh_credentials(shared.clone(), source));
        std::thread::Builder::new().name("fogline-net".into()).spawn(move || {
            runtime.block_on(async {
                let tasks: Vec<JoinHandle<()>> = closing.await.unwrap_or_default();
                let deadline = tokio::time::Instant::now() + CLOSE_TIMEOUT;
                for task in tasks {
                    _ = tokio::time::timeout_at(deadline, task).await;
                }
            });
            runtime.shutdown_background();
            _ = done.send(());
        })?;
        let mut net = Self {
            shared,
            runtime: handle,
            links: HashMap::new(),
            close: Some(close),
            has_closed: is_done.into(),
        };
        net.add_link(None);
        Ok(net)
    }

    fn add_link(&mut self, site: Option<Site>) {
        let (commands, command_receiver) = mpsc::unbounded_channel();
        let (datagrams, unsent) = mpsc::channel(MAX_UNSENT_DATAGRAMS);
        let name = site.as_ref().map(|site| site.name.clone());
        let task = self.runtime.spawn(link::run(self.shared.clone(), site, command_receiver, unsent));
        self.links.insert(name, LinkHandle { commands, datagrams, task });
    }

    /// The link that reaches `site`, which starts to connect if it is new.
    pub(crate) fn link_to(&mut self, site: &Site) -> LinkName {
        let name =
            Some(site.name.clone()).filter(|name| self.connection().is_none_or(|home| home.site != *name));
        if !self.links.contains_key(&name) {
            self.add_link(Some(site.clone()));
        }
        name
    }

    /// Closes the links to other sites for which `is_used` is false.
    pub(crate) fn prune(&mut self, is_used: impl Fn(&LinkName) -> bool) {
        self.links.retain(|name, _| name.is_none() || is_used(name));
    }

    pub(crate) fn command(&self, link: &LinkName, command: NetCommand) {
        if let Some(link) = self.links.get(link) {
            _ = link.commands.send(command);
        }
    }

    pub(crate) fn send(&self, link: &LinkName, datagram: Bytes) {
        if let Some(link) = self.links.get(link) {
            _ = link.datagrams.try_send(datagram);
        }
    }

    /// The nearest of the sites that have been measured of late, nearest first.
    pub(crate) fn measured(&self) -> Vec<control::Link> {
        let mut measured = self.shared.measured.lock();
        measured.retain(|_, (then, _)| then.elapsed() < LINK_LIFETIME);
        let mut links: Vec<_> = measured.values().map(|(_, link)| link.clone()).collect();
        links.sort_by(|a, b| a.rtt_ms.total_cmp(&b.rtt_ms));
        links.truncate(MAX_LINKS);
        links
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
        self.shared.interrupted.lock().is_some_and(|then| then.elapsed() < INTERRUPTION_TTL)
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.shared.connection.lock().is_some()
    }

    pub(crate) fn renew(&self, credentials: Credentials) {
        self.shared.credentials.send_replace(Some(credentials));
    }
}

impl Drop for Net {
    /// Closes every link's queue, which makes the link release its leases and end, and waits briefly for that.
    fn drop(&mut self) {
        if let Some(close) = self.close.take() {
            _ = close.send(self.links.drain().map(|(_, link)| link.task).collect());
            _ = self.has_closed.get_mut().recv_timeout(2 * CLOSE_TIMEOUT);
        }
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
