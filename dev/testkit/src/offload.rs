//! An owner, its workers and a watcher, joined by emulated links, in virtual time.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::{AssetStore, Busy, Endpoint, Frame, Lookup, Notice, OwnerEndpoint, Workload};
use fogline_offload::{Authority, Owner, SimulationServer, Watcher};
use fogline_protocol::{AssetHash, Epoch, LEASE_REVISION, WatcherId, lease::Ticket};
use fogline_replication::{Conditions, Emulator};
use fogline_simulation::{Asset, AssetOf, Simulation};

const WATCHER: WatcherId = WatcherId(1);
const RESOLUTION: Duration = Duration::from_millis(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Party {
    Owner,
    Host(Epoch),
    Watcher,
}

/// An asset store that decodes at once, and keeps everything.
#[derive(Debug)]
pub struct MemoryAssetStore<A> {
    assets: RefCell<HashMap<AssetHash, Lookup<A>>>,
    uploads: Cell<usize>,
    checkpoints: RefCell<HashMap<AssetHash, Bytes>>,
}

impl<A> Default for MemoryAssetStore<A> {
    fn default() -> Self {
        Self { assets: RefCell::default(), uploads: Cell::new(0), checkpoints: RefCell::default() }
    }
}

impl<A: Asset> AssetStore<A> for MemoryAssetStore<A> {
    fn get(&self, hash: AssetHash) -> Lookup<A> {
        self.assets.borrow().get(&hash).cloned().unwrap_or(Lookup::Missing)
    }

    fn put(&self, hash: AssetHash, bytes: Bytes) {
        self.uploads.set(self.uploads.get() + 1);
        self.assets.borrow_mut().insert(hash, A::decode(bytes).map_or_else(Lookup::Broken, Lookup::Ready));
    }

    fn keep_checkpoint(&self, data: Bytes) {
        self.checkpoints.borrow_mut().insert(AssetHash::of(&data), data);
    }

    fn find_checkpoint(&self, hash: AssetHash) -> Option<Bytes> {
        self.checkpoints.borrow().get(&hash).cloned()
    }
}

#[derive(Debug)]
struct Worker<S: Simulation> {
    host: SimulationServer<S>,
    predecessor: Option<Epoch>,
    /// When the step that the worker is taking ends.
    busy_until: Instant,
    /// When the worker next has something to do.
    wake: Instant,
}

#[derive(Debug)]
struct Network {
    conditions: Conditions,
    seed: u64,
    /// The links, by sender, receiver and the epoch of their packets.
    links: BTreeMap<(Party, Party, Epoch), Emulator>,
}

impl Network {
    fn send(&mut self, now: Instant, link: (Party, Party, Epoch), packet: Bytes) {
        let emulator = self.links.entry(link).or_insert_with(|| {
            self.seed = self.seed.wrapping_add(1);
            Emulator::new(self.conditions, self.seed)
        });
        // A site's bus is fast, though it may lose what it carries.
        let is_bus = matches!(link, (Party::Host(_), Party::Host(_), _));
        let bus = Conditions { delay: RESOLUTION, loss: self.conditions.loss, ..Conditions::default() };
        emulator.conditions = if is_bus { bus } else { self.conditions };
        emulator.send(now, packet);
    }
}

#[derive(Debug)]
pub struct Rig<S: Simulation, W: Simulation<Description = S::Description> = S> {
    pub now: Instant,
    pub owner: Owner<S>,
    /// A second viewer, if a test sets one.
    pub watcher: Option<Watcher<S::Description>>,
    /// Every notice so far.
    pub notices: Vec<Notice>,
    /// The CPU time of a step in the owner, and on a worker.
    pub local_step: Duration,
    pub worker_step: Duration,
    /// The revision of a lease's messages that the workers are said to know.
    pub revision: u32,
    tick_hz: u32,
    workers: BTreeMap<Epoch, Worker<W>>,
    asset_store: MemoryAssetStore<AssetOf<W>>,
    network: Network,
}

/// A stopwatch by which each step takes `step`.
fn fake_stopwatch(step: Duration) -> impl Fn() -> Duration {
    let reading = Cell::new(Duration::ZERO);
    move || reading.replace(reading.get() + step)
}

impl<S: Simulation, W: Simulation<Description = S::Description>> Rig<S, W> {
    /// Makes a rig whose virtual time starts at `origin`.
    pub fn new(origin: Instant, tick_hz: u32, conditions: Conditions, seed: u64) -> Self {
        Self {
            now: origin,
            owner: Owner::new(tick_hz),
            watcher: None,
            notices: Vec::new(),
            local_step: Duration::ZERO,
            worker_step: Duration::ZERO,
            revision: LEASE_REVISION,
            tick_hz,
            workers: BTreeMap::new(),
            asset_store: MemoryAssetStore::default(),
            network: Network { conditions, seed, links: BTreeMap::new() },
        }
    }

    pub fn conditions(&mut self) -> &mut Conditions {
        &mut self.network.conditions
    }

    /// How many assets have been uploaded to the workers, which share a cache.
    pub fn uploads(&self) -> usize {
        self.asset_store.uploads.get()
    }

    /// Makes the workers forget the checkpoints that they have loaded.
    pub fn forget_checkpoints(&mut self) {
        self.asset_store.checkpoints.get_mut().clear();
    }

    /// Starts a worker, and a hand-over to it. `same_site` lets a checkpoint go from worker to worker.
    pub fn offload(&mut self, same_site: bool) -> Result<Epoch, Busy> {
        let epoch = self.owner.propose();
        self.owner.hand_over(self.now, epoch, same_site.then(|| ticket(epoch)))?;
        self.owner.introduce_candidate(&Ticket {
            worker: "worker".into(),
            revision: self.revision,
            ..ticket(epoch)
        });
        Ok(self.start_worker(epoch))
    }

    /// Starts a peer, whose stream is checked, and a hand-over to it.
    pub fn offload_to_peer(&mut self, max_speed: f32) -> Result<Epoch, Busy> {
        let epoch = self.owner.propose();
        self.owner.hand_to_peer(self.now, epoch, max_speed).map(|()| self.start_worker(epoch))
    }

    fn start_worker(&mut self, epoch: Epoch) -> Epoch {
        let now = self.now;
        let host = SimulationServer::new(epoch, self.tick_hz, now);
        self.workers.insert(epoch, Worker { host, predecessor: None, busy_until: now, wake: now });
        epoch
    }

    /// Ends a worker as a crash would, with no last packet.
    pub fn kill(&mut self, epoch: Epoch) {
        self.workers.remove(&epoch);
    }

    pub fn host(&mut self, epoch: Epoch) -> Option<&mut SimulationServer<W>> {
        let worker = self.workers.get_mut(&epoch)?;
        // A real worker polls a lease as soon as it has done something to it.
        worker.wake = self.now;
        Some(&mut worker.host)
    }

    /// The workers' authorities, whether or not they have been committed.
    pub fn hosted(&self) -> impl Iterator<Item = &Authority<W>> {
        self.workers.values().filter_map(|worker| worker.host.authority())
    }

    /// Lets `elapsed` pass, and then runs a frame of the owner and of the watcher.
    pub fn frame(&mut self, elapsed: Duration) {
        let end = self.now + elapsed;
        while self.now < end {
            self.now = end.min(self.now + RESOLUTION);
            self.deliver_packets();
            self.run_workers();
        }
        let now = self.now;
        let network = &mut self.network;
        let frame = Frame {
            now,
            elapsed,
            spare: Duration::from_millis(4),
            slowdown: 1.0,
            stopwatch: &fake_stopwatch(self.local_step),
        };
        self.owner.frame(frame, |route, packet| match route {
            OwnerEndpoint::Worker(epoch) => {
                network.send(now, (Party::Owner, Party::Host(epoch), epoch), packet)
            }
            OwnerEndpoint::Watcher(epoch, _) => {
                network.send(now, (Party::Owner, Party::Watcher, epoch), packet)
            }
        });
        self.notices.extend(std::iter::from_fn(|| self.owner.next_notice()));
        if let Some(watcher) = &mut self.watcher {
            let status = self.owner.status();
            for epoch in status.candidate.into_iter().chain([status.epoch]) {
                watcher.watch(now, epoch);
            }
            watcher.frame(now, elapsed, |epoch, packet| {
                let to = if self.workers.contains_key(&epoch) { Party::Host(epoch) } else { Party::Owner };
                network.send(now, (Party::Watcher, to, epoch), packet);
            });
        }
    }

    fn deliver_packets(&mut self) {
        self.network.links.retain(|&(from, to, epoch), link| {
            while let Some((at, packet)) = link.receive(self.now) {
                match (from, to) {
                    (Party::Host(_), Party::Owner) => {
                        self.owner.receive(at, OwnerEndpoint::Worker(epoch), packet)
                    }
                    (_, Party::Owner) => {
                        self.owner.receive(at, OwnerEndpoint::Watcher(epoch, WATCHER), packet)
                    }
                    (_, Party::Watcher) => {
                        let heard = self.watcher.as_mut().map(|watcher| watcher.receive(at, packet));
                        assert!(heard.is_none_or(|heard| heard.is_ok()), "an authority broke the protocol");
                    }
                    (_, Party::Host(own)) => {
                        let Some(worker) = self.workers.get_mut(&own) else { continue };
                        let endpoint = match from {
                            Party::Owner => Endpoint::Owner,
                            Party::Watcher => Endpoint::Watcher(WATCHER),
                            Party::Host(other) if other > own => Endpoint::Successor(ticket(other)),
                            Party::Host(other) => {
                                worker.predecessor = Some(other);
                                Endpoint::Predecessor
                            }
                        };
                        worker.host.receive(at, &endpoint, packet);
                        worker.wake = at;
                    }
                }
            }
            link.next_arrival().is_some()
        });
    }

    fn run_workers(&mut self) {
        let now = self.now;
        self.workers.retain(|_, worker| !worker.host.lease().is_over(now));
        for (&epoch, worker) in &mut self.workers {
            while worker.wake.max(worker.busy_until) <= now {
                let tick = worker.host.authority().map(Authority::tick);
                let mut sent = Vec::new();
                let stopwatch = fake_stopwatch(self.worker_step);
                worker.wake = worker.host.poll(now, &self.asset_store, &stopwatch, |endpoint, packet| {
                    sent.push((endpoint, packet))
                });
                if worker.host.authority().map(Authority::tick) != tick {
                    worker.busy_until = now + self.worker_step;
                }
                for (endpoint, packet) in sent {
                    let to = match endpoint {
                        Endpoint::Owner => Party::Owner,
                        Endpoint::Watcher(_) => Party::Watcher,
                        Endpoint::Successor(ticket) => Party::Host(Epoch(ticket.lease.into())),
                        Endpoint::Predecessor => Party::Host(worker.predecessor.unwrap_or_default()),
                        Endpoint::Viewed(_) | Endpoint::ViewRefused => continue,
                    };
                    self.network.send(worker.busy_until.max(now), (Party::Host(epoch), to, epoch), packet);
                }
            }
        }
    }
}

fn ticket(epoch: Epoch) -> Ticket {
    Ticket { lease: epoch.0 as u32, ..Ticket::default() }
}
