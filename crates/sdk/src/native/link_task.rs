//! The task that joins one link's state machine to real connections and timers.

use std::{
    pin::Pin,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_protocol::{PROBE, control::Welcome, split_route};
use tokio::{
    sync::mpsc,
    time::{MissedTickBehavior, timeout},
};

use super::{
    Context,
    dial::{SiteConnection, dial},
    or_never,
};
use crate::net::{DialPurpose, DialRequest, LinkAction, LinkError, NetCommand, OVERLAP, SiteLink, TICK};

/// The timer's delay while datagrams are coming. They wake the task often enough, and each wake costs the game CPU.
const STREAMING_TICK: Duration = Duration::from_millis(400);
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);

type Dialled = Result<(SiteConnection, Welcome), LinkError>;
type Dialling = Pin<Box<dyn Future<Output = Dialled> + Send>>;

struct LinkTask {
    context: Arc<Context>,
    link: SiteLink,
    connection: Option<SiteConnection>,
    connecting: Option<Dialling>,
    upgrading: Option<Dialling>,
}

/// Runs a link until `commands` closes, and then releases its leases.
pub(super) async fn run(
    context: Arc<Context>,
    link: SiteLink,
    mut commands: mpsc::UnboundedReceiver<NetCommand>,
    mut unsent: mpsc::Receiver<Bytes>,
) {
    let mut renewals = context.credentials.subscribe();
    renewals.mark_changed();
    let mut task = LinkTask { context, link, connection: None, connecting: None, upgrading: None };
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut ticked_at = Instant::now();
    loop {
        let (connection, reader) =
            task.connection.as_mut().map(|site| (&site.connection, &mut site.reader)).unzip();
        tokio::select! {
            Some(datagram) = async { connection?.receive_datagram().await } => {
                let is_stream = !datagram.starts_with(&PROBE.0.to_be_bytes());
                task.receive(datagram);
                if is_stream && ticked_at.elapsed() >= TICK {
                    ticked_at = Instant::now();
                    ticks.reset_after(STREAMING_TICK);
                    task.tick();
                }
            }
            Some(datagram) = unsent.recv() => task.send_datagram(datagram),
            message = or_never(reader.map(|reader| reader.next())) => match message.map(|message| message.body) {
                Ok(Some(body)) => task.link.on_message(Instant::now(), body),
                Ok(None) => {}
                Err(error) => task.link.on_connection_lost(Instant::now(), LinkError::Unreachable(error.to_string())),
            },
            command = commands.recv() => match command {
                Some(command) => task.command(command),
                None => break,
            },
            dialled = or_never(task.connecting.as_mut()) => task.on_dialled(DialPurpose::Connect, dialled),
            dialled = or_never(task.upgrading.as_mut()) => task.on_dialled(DialPurpose::Upgrade, dialled),
            Ok(()) = renewals.changed() => {
                let credentials = renewals.borrow_and_update().clone();
                if let Some(credentials) = credentials {
                    task.link.on_credentials(Instant::now(), credentials);
                }
            }
            _ = ticks.tick() => task.tick(),
        }
        task.flush().await;
    }
    task.link.close();
    task.flush().await;
    if let Some(connection) = task.connection {
        _ = timeout(WRITE_TIMEOUT, connection.close()).await;
    }
}

impl LinkTask {
    /// A datagram for a group that this session runs as a peer goes straight there.
    fn receive(&mut self, datagram: Bytes) {
        let is_for_peer = self.link.is_home()
            && split_route(datagram.clone()).is_some_and(|(lease, packet)| {
                lease != PROBE && self.context.peer_host.deliver(lease, packet)
            });
        if !is_for_peer {
            self.link.on_datagram(Instant::now(), datagram);
        }
    }

    fn send_datagram(&self, datagram: Bytes) {
        if let Some(site) = &self.connection {
            site.connection.send_datagram(datagram);
        }
    }

    /// Adds the machine's figures to a report, since they are too slow to read on the game's thread.
    fn command(&mut self, mut command: NetCommand) {
        let report = match &mut command {
            NetCommand::Report(report) => Some(report),
            NetCommand::Ask(ask) => ask.report.as_mut(),
            _ => None,
        };
        if let Some(report) = report {
            report.device =
                Some(self.context.system_monitor.lock().describe(report.device.unwrap_or_default()));
        }
        self.link.on_command(Instant::now(), command);
    }

    fn tick(&mut self) {
        self.link.on_tick(Instant::now(), self.connection.as_ref().map(SiteConnection::stats));
        // This also ends the leases hosted by a game that has stopped helping, which must not wait for the gateway.
        if self.link.is_home()
            && let Some(offer) = self.context.peer_host.offer(&self.context)
        {
            self.link.offer(Instant::now(), offer);
        }
    }

    fn dial_slot(&mut self, purpose: DialPurpose) -> &mut Option<Dialling> {
        match purpose {
            DialPurpose::Connect => &mut self.connecting,
            DialPurpose::Upgrade => &mut self.upgrading,
        }
    }

    fn start_dial(&self, request: DialRequest) -> Dialling {
        let trust = self.context.trust.clone();
        let emulation = self.context.emulation.clone();
        let hashes = request.certificate_hashes.clone();
        let is_home = request.is_home;
        // Reading the system's roots can take a while.
        let tls =
            tokio::task::spawn_blocking(
                move || if is_home { trust.for_home(hashes) } else { trust.pinning(hashes) },
            );
        Box::pin(async move {
            let tls = tls.await.map_err(|error| LinkError::Unreachable(error.to_string()))?;
            dial(request, tls, emulation).await
        })
    }

    fn on_dialled(&mut self, purpose: DialPurpose, dialled: Dialled) {
        *self.dial_slot(purpose) = None;
        match dialled {
            Ok((connection, welcome)) => {
                self.link.on_connected(Instant::now(), connection.stats(), welcome);
                if let Some(old) = self.connection.replace(connection).filter(|_| !self.link.is_direct()) {
                    tokio::spawn(listen_to_replaced(self.context.clone(), old));
                }
            }
            Err(failure) => self.link.on_dial_failed(Instant::now(), purpose, failure),
        }
    }

    fn act(&mut self) {
        while let Some(action) = self.link.next_action() {
            match action {
                LinkAction::Dial(purpose, request) => {
                    *self.dial_slot(purpose) = Some(self.start_dial(request))
                }
                LinkAction::CancelDial(purpose) => *self.dial_slot(purpose) = None,
                LinkAction::Disconnect => self.connection = None,
                LinkAction::SendDatagram(datagram) => self.send_datagram(datagram),
                LinkAction::FetchCredentials => self.context.refetch.notify_one(),
                LinkAction::Host(host) => {
                    if let Some(answer) = self.context.peer_host.host(host) {
                        self.link.answer_host(answer);
                    }
                }
                LinkAction::Dismiss(id) => self.context.peer_host.dismiss(id),
                LinkAction::DismissAll => self.context.peer_host.dismiss_all(),
            }
        }
    }

    /// Carries out the link's actions, and sends its messages.
    async fn flush(&mut self) {
        self.act();
        let Some(connection) = &mut self.connection else { return };
        for body in self.link.take_messages() {
            if !matches!(timeout(WRITE_TIMEOUT, connection.send(body)).await, Ok(Ok(()))) {
                let failure = LinkError::Unreachable("the gateway has stopped reading".into());
                self.link.on_connection_lost(Instant::now(), failure);
                return self.act();
            }
        }
    }
}

/// Passes on the datagrams that were already on their way through a connection when it was replaced.
async fn listen_to_replaced(context: Arc<Context>, old: SiteConnection) {
    let deadline = tokio::time::Instant::now() + OVERLAP;
    while let Ok(Some(datagram)) = tokio::time::timeout_at(deadline, old.connection.receive_datagram()).await
    {
        context.shared.post_packet(Instant::now(), datagram);
    }
    _ = timeout(WRITE_TIMEOUT, old.close()).await;
}
