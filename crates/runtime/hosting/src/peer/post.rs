//! A lease's packets, which go back the way that the owner's last came.

use bytes::Bytes;
use fogline_lease::Port;
use fogline_protocol::{LeaseId, route};
use tokio::sync::mpsc::Sender;
use wtransport::Connection;

use crate::Post;

/// Datagrams for the gateway.
pub type Uplink = Sender<Bytes>;

#[derive(Debug)]
pub(crate) enum Way {
    Relayed,
    /// With the id that the owner knows the lease by.
    Direct(Connection, LeaseId),
}

#[derive(Debug)]
pub(crate) struct PeerPost {
    uplink: Uplink,
    id: LeaseId,
    way: Way,
}

impl PeerPost {
    pub(crate) fn new(uplink: Uplink, id: LeaseId) -> Self {
        Self { uplink, id, way: Way::Relayed }
    }
}

impl Post for PeerPost {
    type From = Way;
    const SAYS_GOODBYE: bool = true;

    fn port(&mut self, from: Way) -> Option<Port> {
        self.way = from;
        Some(Port::Owner)
    }

    fn send(&self, to: Port, packet: Bytes) {
        match (to, &self.way) {
            (Port::Owner, Way::Relayed) => _ = self.uplink.try_send(route(self.id, &packet)),
            (Port::Owner, Way::Direct(connection, id)) => _ = connection.send_datagram(route(*id, &packet)),
            // A peer reaches no other worker.
            _ => {}
        }
    }
}
