//! A peer: a volunteer's machine that runs other players' groups.
//!
//! The SDK's feature `peers` puts it behind a session's connection, which is its only way to the
//! platform. Leases are opened through that connection. Their packets come the same way, or directly.

mod direct;
mod post;

use std::{collections::HashMap, io, net::SocketAddr, sync::Arc};

use bytes::Bytes;
use direct::Door;
use fogline_lease::Hosted;
use fogline_protocol::{
    Epoch, LeaseId,
    bus::WorkerStatus,
    control::{Host, Offer, offer::Room},
    limits::MAX_GUESTS,
};
use parking_lot::Mutex;
use post::{PeerPost, Way};

use crate::{Leases, Throttle};
pub use post::Uplink;

/// For each kind. It is a stranger's memory.
const CACHE_BYTES: usize = 128 << 20;

#[derive(Debug)]
struct Guests<P: Hosted, A: Hosted> {
    physics: Leases<P, u32, PeerPost>,
    ai: Leases<A, u32, PeerPost>,
    /// What the owner of each must show, to come directly.
    keys: HashMap<u32, String>,
}

impl<P: Hosted, A: Hosted> Guests<P, A> {
    /// Forgets the leases that have ended, and tells each kind what the other takes.
    fn count(&mut self) -> [WorkerStatus; 2] {
        (self.physics.elsewhere_cores, self.ai.elsewhere_cores) = (0.0, 0.0);
        (self.ai.elsewhere_cores, self.physics.elsewhere_cores) =
            (self.physics.status().used_cores, self.ai.status().used_cores);
        self.keys.retain(|id, _| self.physics.is_running(id) || self.ai.is_running(id));
        [self.physics.status(), self.ai.status()]
    }

    fn deliver(&self, id: u32, way: Way, packet: Bytes) {
        if self.physics.is_running(&id) {
            self.physics.deliver(&id, way, packet)
        } else {
            self.ai.deliver(&id, way, packet)
        }
    }

    fn dismiss(&mut self, id: u32) {
        self.physics.release(&id);
        self.ai.release(&id);
        self.keys.remove(&id);
    }
}

/// `P` runs its physics groups, and `A` its AI groups. Dropping it ends its leases.
#[derive(Debug)]
pub struct Peer<P: Hosted, A: Hosted> {
    guests: Arc<Mutex<Guests<P, A>>>,
    door: Option<Door>,
    uplink: Uplink,
}

impl<P: Hosted, A: Hosted> Peer<P, A> {
    /// Its leases together never use more than `cpu_budget` cores. With an address to `listen` on, games can come
    /// directly. Call it, and every method, within a runtime.
    pub fn start(cpu_budget: f32, listen: Option<SocketAddr>, uplink: Uplink) -> io::Result<Self> {
        let throttle = Some(Arc::new(Throttle::new(cpu_budget)));
        let guests = Arc::new(Mutex::new(Guests {
            physics: Leases::new("peer", cpu_budget, CACHE_BYTES, throttle.clone()),
            ai: Leases::new("peer", cpu_budget, CACHE_BYTES, throttle),
            keys: HashMap::new(),
        }));
        let door = listen.map(|address| Door::open(address, Arc::downgrade(&guests))).transpose()?;
        Ok(Self { guests, door, uplink })
    }

    /// What it has room for. Call it four times a second.
    pub fn offer(&self) -> Offer {
        let mut guests = self.guests.lock();
        guests.physics.learn();
        guests.ai.learn();
        let rooms = guests.count().map(
            |WorkerStatus { kind, capacity_cores, used_cores, leases, object_cost_us, .. }| Room {
                kind,
                capacity_cores,
                used_cores,
                leases,
                object_cost_us,
            },
        );
        let offer = self.door.as_ref().map(|door| door.offer.clone()).unwrap_or_default();
        Offer { rooms: rooms.into(), guests: guests.keys.keys().copied().collect(), ..offer }
    }

    /// Starts a lease, or says why not.
    pub fn host(&self, Host { id, epoch, group, key }: Host) -> Result<(), String> {
        let (mut guests, group) = (self.guests.lock(), group.unwrap_or_default());
        guests.count();
        if guests.keys.len() >= MAX_GUESTS || guests.keys.contains_key(&id) {
            return Err(format!("a peer runs at most {MAX_GUESTS} groups, each once"));
        }
        let post = PeerPost::new(self.uplink.clone(), LeaseId(id));
        if group.kind == A::KIND {
            guests.ai.admit(id, String::new(), Epoch(epoch), &group, post)?;
        } else {
            guests.physics.admit(id, String::new(), Epoch(epoch), &group, post)?;
        }
        guests.keys.insert(id, key);
        Ok(())
    }

    /// Takes a packet that the gateway has relayed. Returns false if it is for no guest.
    pub fn deliver(&self, id: LeaseId, packet: Bytes) -> bool {
        let guests = self.guests.lock();
        guests.keys.contains_key(&id.0).then(|| guests.deliver(id.0, Way::Relayed, packet)).is_some()
    }

    pub fn dismiss(&self, id: u32) {
        self.guests.lock().dismiss(id);
    }

    /// Ends every lease at once. Their owners carry on from what is on screen.
    pub fn dismiss_all(&self) {
        let mut guests = self.guests.lock();
        std::mem::take(&mut guests.keys).into_keys().for_each(|id| guests.dismiss(id));
    }
}
