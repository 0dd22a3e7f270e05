//! The network thread, as the game's thread sees it: queues that never wait.

mod choice;
mod dial;
mod emulation;
#[cfg_attr(not(feature = "peers"), path = "no_helper.rs")]
mod helper;
mod link;
mod probing;
mod tcp;
mod tokens;
mod unreported;

use std::{
    collections::{HashMap, VecDeque},
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_hosting::Machine;
use fogline_protocol::{
    LeaseId,
    control::{self, Ask, Decision, Glance, Glimpse, Open, Outlook, Report, Site, Survey},
    lease::Ticket,
    limits::MAX_LINKS,
};
use parking_lot::Mutex;
use tokio::{
    runtime::{Builder, Handle},
    sync::{Notify, mpsc, oneshot, watch},
    task::JoinHandle,
};
pub(crate) use unreported::MAX_WAITING_MOVES;

use crate::{
    Access, Connection, Credentials, EmulatedLink, Event, LogLevel, Transport, Trust, access::Source,
};

/// What a game that has stopped calling `frame` can have waiting. Older packets are dropped first.
const MAX_WAITING_PACKETS: usize = 8_192;
const MAX_WAITING_NEWS: usize = 4_096;
const MAX_WAITING_GLANCES: usize = 8;
const MAX_UNSENT_DATAGRAMS: usize = 8_192;
/// How long a link's figures are believed.
const LINK_LIFETIME: Duration = Duration::from_secs(600);
const INTERRUPTION_STANDS: Duration = Duration::from_secs(4);
/// How long the end of a session waits for its leases to be released.
const CLOSE_LIMIT: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(crate) enum News {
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
    Stranding(LeaseId),
}

#[derive(Debug)]
pub(crate) enum Order {
    Report(Report),
    Ask(Box<Ask>),
    Survey(Survey),
    Glimpse(Glimpse),
    Open(Open),
    /// For a lease at a peer, which was opened through a gateway, and for those that need no opening.
    Attach(Ticket),
    Release(LeaseId),
}

#[derive(Debug, Default)]
pub(crate) struct Mail {
    pub(crate) news: VecDeque<News>,
    pub(crate) glances: VecDeque<Glance>,
    pub(crate) packets: VecDeque<(Instant, Bytes)>,
}

/// What the tasks of the network thread share with each other and with the game.
#[derive(Debug)]
struct Shared {
    trust: Trust,
    transport: Transport,
    emulation: Option<emulation::Emulation>,
    mail: Mutex<Mail>,
    connection: Mutex<Option<Connection>>,
    /// The last thing said about not being connected, so that it is said once.
    complaint: Mutex<Option<Event>>,
    /// By site, with when each was last measured.
    measured: Mutex<HashMap<String, (Instant, control::Link)>>,
    /// When the connection to the session's own gateway was last found to be silent.
    interrupted: Mutex<Option<Instant>>,
    machine: Mutex<Machine>,
    helper: helper::Helper,
    credentials: watch::Sender<Option<Credentials>>,
    /// `None` if the game gets its own credentials.
    refetch: Option<Notify>,
}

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
    fn post(&self, news: News) {
        push_bounded(&mut self.mail.lock().news, news, MAX_WAITING_NEWS);
    }

    fn post_glance(&self, glance: Glance) {
        push_bounded(&mut self.mail.lock().glances, glance, MAX_WAITING_GLANCES);
    }

    fn post_packet(&self, datagram: Bytes) {
        push_bounded(&mut self.mail.lock().packets, (Instant::now(), datagram), MAX_WAITING_PACKETS);
    }

    /// Adds the machine's figures, which are too slow to read on the game's thread.
    fn complete(&self, report: &mut Report) {
        report.device = Some(self.machine.lock().describe(report.device.unwrap_or_default()));
    }

    /// An outage is one event, however its symptoms change. A rejection is news within an outage too.
    fn complain(&self, event: Event) {
        let mut last = self.complaint.lock();
        if last.as_ref().is_none_or(|last| matches!(event, Event::Rejected { .. }) && *last != event) {
            *last = Some(event.clone());
            self.post(News::Event(event));
        } else {
            self.post(News::Log(LogLevel::Debug, event.to_string()));
        }
    }
}

/// Which link a lease is on: `None` for the session's own gateway, or else a site's name.
pub(crate) type LinkName = Option<String>;

#[derive(Debug)]
struct LinkHandle {
    orders: mpsc::UnboundedSender<Order>,
    datagrams: mpsc::Sender<Bytes>,
    task: JoinHandle<()>,
}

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
            if let Source::Token(credentials) = &source { Some(credentials.clone()) } else { None };
        let shared = Arc::new(Shared {
            trust,
            transport: if emulation.is_some() { Transport::Quic } else { transport },
            emulation,
            mail: Mutex::default(),
            connection: Mutex::default(),
            complaint: Mutex::default(),
            measured: Mutex::default(),
            interrupted: Mutex::default(),
            machine: Mutex::default(),
            helper: helper::Helper::default(),
            credentials: watch::Sender::new(credentials),
            refetch: matches!(source, Source::Fetch(_) | Source::ApiKey { .. }).then(Notify::new),
        });
        let runtime = Builder::new_current_thread().enable_all().thread_name("fogline-blocking").build()?;
        let ((close, closing), (done, is_done)) = (oneshot::channel(), std::sync::mpsc::channel());
        let (handle, links) = (runtime.handle().clone(), HashMap::new());
        runtime.spawn(tokens::keep_fresh(shared.clone(), source));
        std::thread::Builder::new().name("fogline-net".into()).spawn(move || {
            runtime.block_on(async {
                let tasks: Vec<JoinHandle<()>> = closing.await.unwrap_or_default();
                let deadline = tokio::time::Instant::now() + CLOSE_LIMIT;
                for task in tasks {
                    _ = tokio::time::timeout_at(deadline, task).await;
                }
            });
            runtime.shutdown_background();
            _ = done.send(());
        })?;
        let mut net = Self { shared, runtime: handle, links, close: Some(close), has_closed: is_done.into() };
        net.add_link(None);
        Ok(net)
    }

    fn add_link(&mut self, site: Option<Site>) {
        let (orders, ordered) = mpsc::unbounded_channel();
        let (datagrams, unsent) = mpsc::channel(MAX_UNSENT_DATAGRAMS);
        let name = site.as_ref().map(|site| site.name.clone());
        let task = self.runtime.spawn(link::run(self.shared.clone(), site, ordered, unsent));
        self.links.insert(name, LinkHandle { orders, datagrams, task });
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

    /// Closes the links to other sites that `is_used` disowns.
    pub(crate) fn prune(&mut self, is_used: impl Fn(&LinkName) -> bool) {
        self.links.retain(|name, _| name.is_none() || is_used(name));
    }

    pub(crate) fn order(&self, link: &LinkName, order: Order) {
        if let Some(link) = self.links.get(link) {
            _ = link.orders.send(order);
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

    pub(crate) fn take_mail(&self) -> Mail {
        std::mem::take(&mut self.shared.mail.lock())
    }

    pub(crate) fn connection(&self) -> Option<Connection> {
        self.shared.connection.lock().clone()
    }

    /// Whether even the session's own gateway has been silent of late. It is then the device's network that fails a site.
    pub(crate) fn was_interrupted(&self) -> bool {
        self.shared.interrupted.lock().is_some_and(|then| then.elapsed() < INTERRUPTION_STANDS)
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.shared.connection.lock().is_some()
    }

    pub(crate) fn renew(&self, credentials: Credentials) {
        self.shared.credentials.send_replace(Some(credentials));
    }
}

impl Drop for Net {
    /// A link whose queue closes releases its leases and ends.
    fn drop(&mut self) {
        if let Some(close) = self.close.take() {
            _ = close.send(self.links.drain().map(|(_, link)| link.task).collect());
            _ = self.has_closed.get_mut().recv_timeout(2 * CLOSE_LIMIT);
        }
    }
}

/// Waits that double, with jitter, so that the games of a failed gateway do not all return at once.
#[derive(Debug, Default)]
struct Backoff(u32);

impl Backoff {
    fn next(&mut self) -> Duration {
        self.0 += 1;
        Duration::from_millis(125 << self.0.min(4)).mul_f32(0.5 + fastrand::f32() / 2.0)
    }
}
