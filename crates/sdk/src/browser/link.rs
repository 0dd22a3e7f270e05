//! Joins one link's state machine to a page's sockets.

use std::{sync::Arc, time::Instant};

use fogline_protocol::control::{ToGame, ToGateway};
use prost::Message;

use super::{
    Page, SocketEvent, SocketId, Traffic,
    dial::{Dial, Dialled, Socket},
};
use crate::{
    Credentials,
    net::{DialPurpose, LinkAction, LinkError, NetCommand, OVERLAP, Shared, SiteLink},
};

/// A link, which releases its leases when it is dropped.
#[derive(Debug)]
pub(super) struct Link {
    page: Arc<dyn Page>,
    shared: Arc<Shared>,
    site: SiteLink,
    connection: Option<Socket>,
    /// The last connection, whose datagrams may still be on their way, and when to close it.
    replaced: Option<(Socket, Instant)>,
    dials: Vec<Dial>,
}

impl Link {
    pub(super) fn new(page: Arc<dyn Page>, shared: Arc<Shared>, site: SiteLink) -> Self {
        Self { page, shared, site, connection: None, replaced: None, dials: Vec::new() }
    }

    pub(super) fn has(&self, id: SocketId) -> bool {
        let replaced = self.replaced.iter().map(|(socket, _)| socket);
        self.connection.iter().chain(replaced).any(|socket| socket.id == id)
            || self.dials.iter().any(|dial| dial.has(id))
    }

    pub(super) fn send(&self, traffic: Traffic, bytes: &[u8]) {
        if let Some(connection) = &self.connection {
            connection.send(traffic, bytes);
        }
    }

    pub(super) fn renew(&mut self, credentials: Credentials) {
        self.site.on_credentials(self.page.now(), credentials);
        self.flush();
    }

    pub(super) fn command(&mut self, command: NetCommand) {
        self.site.on_command(self.page.now(), command);
        self.flush();
    }

    pub(super) fn tick(&mut self) {
        let now = self.page.now();
        self.replaced.take_if(|(_, until)| now >= *until);
        let outcomes = self.dials.iter_mut().filter_map(|dial| Some((dial.purpose, dial.poll()?)));
        for (purpose, dialled) in outcomes.collect::<Vec<_>>() {
            self.on_dialled(purpose, dialled);
        }
        // A page sees no acknowledgements, so the link's own probes show the round trip, and that the gateway is alive.
        if let Some((connection, rtt)) = self.connection.as_mut().zip(self.site.probed_rtt()) {
            connection.stats.rtt = rtt;
        }
        self.site.on_tick(now, self.connection.as_ref().map(|connection| connection.stats));
        self.flush();
    }

    pub(super) fn on_socket(&mut self, id: SocketId, event: SocketEvent) {
        let now = self.page.now();
        if let Some(connection) = self.connection.as_mut().filter(|connection| connection.id == id) {
            connection.stats.received += 1;
            self.on_connection(now, event);
        } else if let Some(dial) = self.dials.iter_mut().find(|dial| dial.has(id)) {
            let purpose = dial.purpose;
            if let Some(dialled) = dial.on_socket(id, event) {
                self.on_dialled(purpose, dialled);
            }
        } else if let SocketEvent::Received(Traffic::Datagram, datagram) = event {
            self.shared.post_packet(now, datagram);
        }
        self.flush();
    }

    fn on_connection(&mut self, now: Instant, event: SocketEvent) {
        match event {
            SocketEvent::Opened => {}
            SocketEvent::Received(Traffic::Datagram, datagram) => self.site.on_datagram(now, datagram),
            SocketEvent::Received(Traffic::Control, bytes) => match ToGame::decode(bytes) {
                Ok(ToGame { body: Some(body) }) => self.site.on_message(now, body),
                Ok(_) => {}
                Err(error) => self.site.on_connection_lost(now, LinkError::Unreachable(error.to_string())),
            },
            SocketEvent::Closed(reason) => self.site.on_connection_lost(now, LinkError::Unreachable(reason)),
        }
    }

    fn on_dialled(&mut self, purpose: DialPurpose, dialled: Dialled) {
        let now = self.page.now();
        self.dials.retain(|dial| dial.purpose != purpose);
        match dialled {
            Ok((socket, welcome)) => {
                self.site.on_connected(now, socket.stats, welcome);
                self.replaced = self.connection.replace(socket).map(|old| (old, now + OVERLAP));
            }
            Err(failure) => self.site.on_dial_failed(now, purpose, failure),
        }
    }

    /// Carries out the link's actions, and sends its messages.
    fn flush(&mut self) {
        while let Some(action) = self.site.next_action() {
            match action {
                LinkAction::Dial(purpose, request) => {
                    self.dials.retain(|dial| dial.purpose != purpose);
                    self.dials.push(Dial::start(self.page.clone(), purpose, request));
                }
                LinkAction::CancelDial(purpose) => self.dials.retain(|dial| dial.purpose != purpose),
                LinkAction::Disconnect => self.connection = None,
                LinkAction::SendDatagram(datagram) => self.send(Traffic::Datagram, &datagram),
                LinkAction::FetchCredentials => self.page.fetch_credentials(),
                // A page never offers to be a peer.
                LinkAction::Host(_) | LinkAction::Dismiss(_) | LinkAction::DismissAll => {}
            }
        }
        for body in self.site.take_messages() {
            self.send(Traffic::Control, &ToGateway { body: Some(body) }.encode_to_vec());
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.site.close();
        self.flush();
    }
}
