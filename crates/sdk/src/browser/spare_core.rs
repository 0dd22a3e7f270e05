//! The other end of a lease on a spare core, which runs in a Web Worker.

use std::{
    fmt::Debug,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_crowd::Crowd;
use fogline_lease::{AssetStore, Endpoint, Lookup, Workload};
use fogline_offload::SimulationServer;
use fogline_physics::PhysicsSimulation;
use fogline_protocol::{AssetHash, Epoch, limits::MAX_GROUP_ASSET_BYTES};
use fogline_simulation::{Asset, AssetOf, Simulation};
use parking_lot::Mutex;

use super::LeaseTerms;

/// The assets that the page has sent. It is the same game, so they are built at once and taken on trust. Unused
/// ones are dropped only once there are more than a group may have, since the lease may be about to use them.
#[derive(Debug)]
struct Store<A>(Mutex<Vec<(AssetHash, Lookup<A>)>>);

impl<A: Asset> AssetStore<A> for Store<A> {
    fn get(&self, hash: AssetHash) -> Lookup<A> {
        let all = self.0.lock();
        all.iter().find(|(own, _)| *own == hash).map_or(Lookup::Missing, |(_, lookup)| lookup.clone())
    }

    fn put(&self, hash: AssetHash, bytes: Bytes) {
        let mut all = self.0.lock();
        let assets = all
            .iter()
            .filter_map(|(_, lookup)| if let Lookup::Ready(asset) = lookup { Some(asset) } else { None });
        if assets.map(|asset| asset.bytes().len()).sum::<usize>() > MAX_GROUP_ASSET_BYTES {
            all.retain(|(_, lookup)| matches!(lookup, Lookup::Ready(asset) if asset.is_shared()));
        }
        all.push((hash, A::decode(bytes).map_or_else(Lookup::Broken, Lookup::Ready)));
    }
}

struct Lease<S: Simulation> {
    server: SimulationServer<S>,
    store: Store<AssetOf<S>>,
}

trait AnyLease: Send {
    fn receive(&mut self, now: Instant, packet: Bytes);
    fn poll(&mut self, clock: &dyn Fn() -> Instant, send: &mut dyn FnMut(&[u8])) -> Instant;
}

impl<S: Simulation> Lease<S> {
    fn start(terms: LeaseTerms, now: Instant) -> Box<dyn AnyLease> {
        let mut server = SimulationServer::<S>::new(Epoch(terms.epoch), terms.tick_hz, now);
        server.lease_mut().channel.is_in_process = true;
        Box::new(Self { server, store: Store(Mutex::default()) })
    }
}

impl<S: Simulation> AnyLease for Lease<S> {
    fn receive(&mut self, now: Instant, packet: Bytes) {
        self.server.receive(now, &Endpoint::Owner, packet);
    }

    fn poll(&mut self, clock: &dyn Fn() -> Instant, send: &mut dyn FnMut(&[u8])) -> Instant {
        let now = clock();
        self.server.poll(now, &self.store, &|| clock() - now, |to, packet| {
            if to == Endpoint::Owner {
                send(&packet);
            }
        })
    }
}

/// Runs one group for its page, just as a worker does.
pub struct SpareCore(Box<dyn AnyLease>);

impl Debug for SpareCore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SpareCore").finish_non_exhaustive()
    }
}

impl SpareCore {
    /// Starts the lease that a session has asked its page for.
    pub fn start(terms: LeaseTerms, now: Instant) -> Self {
        let start = if terms.is_crowd { Lease::<Crowd>::start } else { Lease::<PhysicsSimulation>::start };
        Self(start(terms, now))
    }

    /// Takes a packet from the session. [`Self::poll`] acts on it.
    pub fn receive(&mut self, now: Instant, packet: Bytes) {
        self.0.receive(now, packet);
    }

    /// Does what is due, but at most one step. Returns how long to wait for the next call, if no packet comes first.
    pub fn poll(&mut self, clock: &dyn Fn() -> Instant, send: &mut dyn FnMut(&[u8])) -> Duration {
        self.0.poll(clock, send).saturating_duration_since(clock())
    }
}
