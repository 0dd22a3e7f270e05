//! A peer: a volunteer's machine that runs other players' groups.
//!
//! The SDK's feature `peers` puts it behind a session's connection, which is its only way to the
//! platform. Leases are opened through that connection. Their packets come the same way, or directly.

mod direct;
mod transport;

use std::{collections::HashMap, io, net::SocketAddr, sync::Arc};

use bytes::Bytes;
use direct::Listener;
use fogline_lease::Workload;
use fogline_protocol::{
    Epoch, LeaseId,
    bus::WorkerStatus,
    control::{Host, Offer, offer::KindCapacity},
    limits::MAX_PEER_LEASES,
};
use parking_lot::Mutex;
use transport::{PeerTransport, Route};

use crate::{AdmissionError, Budget, Leases};
pub use transport::Uplink;

#[derive(Debug)]
struct PeerLeases<P: Workload, A: Workload> {
    physics: Leases<P, u32, PeerTransport>,
    ai: Leases<A, u32, PeerTransport>,
    /// The key that each lease's owner must show to connect directly.
    keys: HashMap<u32, String>,
}

impl<P: Workload, A: Workload> PeerLeases<P, A> {
    fn forget_ended(&mut self) {
        self.keys.retain(|id, _| self.physics.is_running(id) || self.ai.is_running(id));
    }

    fn deliver(&self, id: u32, route: Route, packet: Bytes) {
        if self.physics.is_running(&id) {
            self.physics.deliver(&id, route, packet)
        } else {
            self.ai.deliver(&id, route, packet)
        }
    }

    fn dismiss(&mut self, id: u32) {
        self.physics.release(&id);
        self.ai.release(&id);
        self.keys.remove(&id);
    }
}

/// A running peer. `P` runs its physics groups, and `A` its AI groups. Dropping it ends its leases.
#[derive(Debug)]
pub struct Peer<P: Workload, A: Workload> {
    peer_leases: Arc<Mutex<PeerLeases<P, A>>>,
    listener: Option<Listener>,
    uplink: Uplink,
}

impl<P: Workload, A: Workload> Peer<P, A> {
    /// Starts a peer whose leases together never use more than `cpu_budget` cores. With an address to `listen` on,
    /// games can connect directly. Call this, and every method, within a Tokio runtime.
    pub fn start(cpu_budget: f32, listen: Option<SocketAddr>, uplink: Uplink) -> io::Result<Self> {
        let budget = Arc::new(Budget::throttled(cpu_budget));
        let peer_leases = Arc::new(Mutex::new(PeerLeases {
            physics: Leases::new(budget.clone()),
            ai: Leases::new(budget),
            keys: HashMap::new(),
        }));
        let listener =
            listen.map(|address| Listener::open(address, Arc::downgrade(&peer_leases))).transpose()?;
        Ok(Self { peer_leases, listener, uplink })
    }

    /// Maintains the leases, and returns the capacity that the peer offers. Call it four times a second.
    pub fn offer(&self) -> Offer {
        let mut peer_leases = self.peer_leases.lock();
        peer_leases.physics.maintain();
        peer_leases.ai.maintain();
        peer_leases.forget_ended();
        let capacities = [peer_leases.physics.status(), peer_leases.ai.status()].map(
            |WorkerStatus { kind, capacity_cores, used_cores, leases, object_cost_us, revision, .. }| {
                KindCapacity { kind, capacity_cores, used_cores, leases, object_cost_us, revision }
            },
        );
        let offer = self.listener.as_ref().map(|listener| listener.offer.clone()).unwrap_or_default();
        Offer { capacities: capacities.into(), guests: peer_leases.keys.keys().copied().collect(), ..offer }
    }

    /// Starts a lease, or says why not.
    pub fn host(&self, Host { id, epoch, group, key }: Host) -> Result<(), AdmissionError> {
        let mut peer_leases = self.peer_leases.lock();
        let group = group.unwrap_or_default();
        peer_leases.forget_ended();
        if peer_leases.keys.len() >= MAX_PEER_LEASES || peer_leases.keys.contains_key(&id) {
            return Err(AdmissionError::PeerLimit);
        }
        let transport = PeerTransport::new(self.uplink.clone(), LeaseId(id));
        if group.kind == A::KIND {
            peer_leases.ai.admit(id, "", Epoch(epoch), &group, transport)?;
        } else {
            peer_leases.physics.admit(id, "", Epoch(epoch), &group, transport)?;
        }
        peer_leases.keys.insert(id, key);
        Ok(())
    }

    /// Takes a packet that the gateway has relayed. Returns false if the peer has no such lease.
    pub fn deliver(&self, id: LeaseId, packet: Bytes) -> bool {
        let peer_leases = self.peer_leases.lock();
        let is_known = peer_leases.keys.contains_key(&id.0);
        if is_known {
            peer_leases.deliver(id.0, Route::Relayed, packet);
        }
        is_known
    }

    pub fn dismiss(&self, id: u32) {
        self.peer_leases.lock().dismiss(id);
    }

    /// Ends every lease at once. Their owners carry on from what is on screen.
    pub fn dismiss_all(&self) {
        let mut peer_leases = self.peer_leases.lock();
        for id in std::mem::take(&mut peer_leases.keys).into_keys() {
            peer_leases.dismiss(id);
        }
    }
}
