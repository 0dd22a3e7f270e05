//! The driver for an operating system: a network thread with QUIC and WebSocket, threads on spare cores, and the
//! system's clocks.

mod credentials;
mod dial;
mod emulation;
mod link_task;
#[cfg_attr(not(feature = "peers"), path = "no_peer_host.rs")]
mod peer_host;
mod spare_cores;
mod tcp;

use std::{
    collections::HashMap,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use cpu_time::ThreadTime;
use fogline_hosting::SystemMonitor;
use fogline_lease::Endpoint;
use fogline_protocol::LeaseId;
use parking_lot::Mutex;
use spare_cores::SpareCores;
use tokio::{
    runtime::{Builder, Handle},
    sync::{Notify, mpsc, oneshot, watch},
    task::JoinHandle,
};

use crate::{
    Access, Credentials, EmulatedLink, Transport, Trust,
    access::TokenSource,
    net::{Clock, Driver, LinkName, Net, NetCommand, Shared, SiteLink, ThreadLease},
};

const MAX_UNSENT_DATAGRAMS: usize = 8_192;
/// How long the end of a session waits for its leases to be released.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Debug)]
struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn thread_cpu(&self) -> Duration {
        ThreadTime::try_now().map(|time| time.as_duration()).unwrap_or_default()
    }
}

/// What the tasks of the network thread share.
#[derive(Debug)]
struct Context {
    shared: Arc<Shared>,
    trust: Trust,
    emulation: Option<emulation::Emulation>,
    system_monitor: Mutex<SystemMonitor>,
    peer_host: peer_host::PeerHost,
    credentials: watch::Sender<Option<Credentials>>,
    /// Wakes the task that fetches credentials.
    refetch: Notify,
}

/// Awaits the future if there is one, and otherwise never completes.
async fn or_never<F: Future>(future: Option<F>) -> F::Output {
    match future {
        Some(future) => future.await,
        None => std::future::pending().await,
    }
}

#[derive(Debug)]
struct LinkHandle {
    commands: mpsc::UnboundedSender<NetCommand>,
    datagrams: mpsc::Sender<Bytes>,
    task: JoinHandle<()>,
}

#[derive(Debug)]
struct NativeDriver {
    context: Arc<Context>,
    runtime: Handle,
    links: HashMap<LinkName, LinkHandle>,
    /// How many cores groups may use, besides the game's own.
    spare_core_count: usize,
    /// `None` while no group is on a spare core, so that the cache holds on to no level.
    spare_cores: Mutex<Option<SpareCores>>,
    /// Hands the thread the tasks to wait for.
    close: Option<oneshot::Sender<Vec<JoinHandle<()>>>>,
    has_closed: Mutex<std::sync::mpsc::Receiver<()>>,
}

/// Starts a session's network thread, which dials the gateway in the background.
pub(crate) fn start(
    Access(source): Access,
    trust: Trust,
    transport: Transport,
    link: Option<EmulatedLink>,
    spare_core_count: usize,
) -> io::Result<Net> {
    let emulation = link.as_ref().map(emulation::Emulation::start).transpose()?;
    let transport = if emulation.is_some() { Transport::Quic } else { transport };
    let fetches_credentials = matches!(source, TokenSource::Fetch(_) | TokenSource::ApiKey { .. });
    let shared = Arc::new(Shared::new(transport, fetches_credentials));
    let credentials =
        if let TokenSource::Token(credentials) = &source { Some(credentials.clone()) } else { None };
    let context = Arc::new(Context {
        shared: shared.clone(),
        trust,
        emulation,
        system_monitor: Mutex::default(),
        peer_host: peer_host::PeerHost::default(),
        credentials: watch::Sender::new(credentials),
        refetch: Notify::new(),
    });
    let runtime = Builder::new_current_thread().enable_all().thread_name("fogline-blocking").build()?;
    let (close, closing) = oneshot::channel();
    let (done, is_done) = std::sync::mpsc::channel();
    let handle = runtime.handle().clone();
    if fetches_credentials {
        runtime.spawn(credentials::keep_fetching(context.clone(), source));
    }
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
    let driver = NativeDriver {
        context,
        runtime: handle,
        links: HashMap::new(),
        spare_core_count,
        spare_cores: Mutex::default(),
        close: Some(close),
        has_closed: is_done.into(),
    };
    Ok(Net::new(shared, Box::new(driver), Arc::new(SystemClock)))
}

impl Driver for NativeDriver {
    fn open(&mut self, name: LinkName, link: SiteLink) {
        let (commands, command_receiver) = mpsc::unbounded_channel();
        let (datagrams, unsent) = mpsc::channel(MAX_UNSENT_DATAGRAMS);
        let task = self.runtime.spawn(link_task::run(self.context.clone(), link, command_receiver, unsent));
        self.links.insert(name, LinkHandle { commands, datagrams, task });
    }

    fn close(&mut self, name: &LinkName) {
        self.links.remove(name);
    }

    fn command(&self, link: &LinkName, command: NetCommand) {
        if let Some(link) = self.links.get(link) {
            _ = link.commands.send(command);
        }
    }

    fn send(&self, link: &LinkName, datagram: Bytes) {
        if let Some(link) = self.links.get(link) {
            _ = link.datagrams.try_send(datagram);
        }
    }

    fn renew(&self, credentials: Credentials) {
        self.context.credentials.send_replace(Some(credentials));
    }

    fn start_thread(&self, lease: ThreadLease) -> Result<(), String> {
        let _runtime = self.runtime.enter();
        let new = || SpareCores::new(self.context.shared.clone(), self.spare_core_count);
        self.spare_cores.lock().get_or_insert_with(new).start(lease).map_err(|error| error.to_string())
    }

    fn send_to_thread(&self, lease: LeaseId, from: Endpoint, packet: Bytes) {
        if let Some(spare_cores) = &mut *self.spare_cores.lock() {
            spare_cores.deliver(lease, from, packet);
        }
    }

    fn stop_thread(&self, lease: LeaseId) {
        self.spare_cores.lock().take_if(|spare_cores| {
            spare_cores.stop(lease);
            spare_cores.is_idle()
        });
    }

    #[cfg(feature = "peers")]
    fn start_peer(&self, help: Option<crate::Help>) -> io::Result<()> {
        let _runtime = self.runtime.enter();
        self.context.peer_host.start(help.zip(self.links.get(&None).map(|home| home.datagrams.clone())))
    }

    #[cfg(feature = "peers")]
    fn set_helping(&self, willing: Option<(fogline_protocol::control::Device, Option<f32>)>) -> usize {
        self.context.peer_host.set_willing(willing)
    }
}

impl Drop for NativeDriver {
    /// Closes every link's queue, which makes the link release its leases and end, and waits briefly for that.
    fn drop(&mut self) {
        if let Some(close) = self.close.take() {
            _ = close.send(self.links.drain().map(|(_, link)| link.task).collect());
            _ = self.has_closed.get_mut().recv_timeout(2 * CLOSE_TIMEOUT);
        }
    }
}
