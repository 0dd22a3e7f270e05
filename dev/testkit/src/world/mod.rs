//! A site with one world and its players, joined by emulated links, in virtual time.

mod flat_world;
mod seam;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    sync::Mutex,
    time::{Duration, Instant},
};

use bytes::Bytes;
pub use flat_world::{RandomWalker, ground, scattered, spec};
use fogline_lease::{AssetStore, Lookup};
use fogline_physics::Level;
use fogline_protocol::{
    AssetHash, Malformed,
    world::{Entry, GhostUpdate, Join, Outcome, PartitionStatus, WorldSpec, entry::What},
};
use fogline_replication::{Conditions, Emulator};
use fogline_simulation::Asset;
use fogline_world::{
    Controller, ControllerAction, DecodedRecord, LogReader, Partition, PartitionId, PartitionOutput, Player,
    WorkerCapacity, WorldState, log, rules::STREAM_OVERLAP,
};
pub use seam::Seam;

const RESOLUTION: Duration = Duration::from_millis(1);
const HEARTBEAT_PERIOD: Duration = Duration::from_millis(100);
/// The bytes that IP, UDP, QUIC and the route add to each packet.
pub const PACKET_OVERHEAD: u64 = 72;

#[derive(Debug, Default)]
pub struct MemoryLevelStore(Mutex<HashMap<AssetHash, Lookup<Level>>>);

impl AssetStore<Level> for MemoryLevelStore {
    fn get(&self, hash: AssetHash) -> Lookup<Level> {
        self.0.lock().ok().and_then(|levels| levels.get(&hash).cloned()).unwrap_or(Lookup::Missing)
    }

    fn put(&self, hash: AssetHash, bytes: Bytes) {
        let level = Level::decode(bytes).map_or_else(Lookup::Broken, Lookup::Ready);
        _ = self.0.lock().map(|mut levels| levels.insert(hash, level));
    }
}

/// A player and its link.
#[derive(Debug)]
pub struct EmulatedClient {
    pub player: Player,
    /// The link to the site, and the link from it.
    pub links: [Emulator; 2],
    /// A player that is gone runs no frames and sends nothing.
    pub is_gone: bool,
    /// The bytes received and the bytes sent, with their packets' overhead.
    pub bytes: [u64; 2],
    levels: MemoryLevelStore,
    next_frame: Instant,
    /// The partitions that the player's packets go to, each until some time after it has lost the player.
    routes: Vec<(PartitionId, Instant)>,
}

#[derive(Debug)]
struct Lease {
    worker: String,
    partition: Partition,
    /// How many of the log's records the partition has read.
    read: usize,
    wake: Instant,
    ghost_updates: VecDeque<(Instant, GhostUpdate)>,
}

#[derive(Debug)]
pub struct Rig {
    pub now: Instant,
    /// The world as its controller has read it from the log.
    pub world_state: WorldState,
    /// The players, by session.
    pub clients: BTreeMap<String, EmulatedClient>,
    /// Whether each worker is running, by name.
    pub workers: BTreeMap<String, bool>,
    pub draining: Vec<String>,
    /// The cores that each partition reports using.
    pub partition_cores: f32,
    pub frame: Duration,
    /// How long a write takes to be in the log, and the share of them that are lost.
    pub store: (Duration, f64),
    /// How long a ghost update takes to arrive, and the share of them that are lost.
    pub bus: (Duration, f64),
    /// The outcome of each write, by request.
    pub outcomes: HashMap<u64, Outcome>,
    /// Every record of the log.
    pub records: Vec<Bytes>,
    began: Instant,
    reader: LogReader,
    /// The decoded records after the first snapshot.
    decoded_records: Vec<DecodedRecord>,
    writes: VecDeque<(Instant, Bytes)>,
    pub controller: Controller,
    /// The workers that ask their partitions to move.
    pub overloaded: BTreeSet<String>,
    leases: BTreeMap<PartitionId, Lease>,
    next_heartbeat: Instant,
    random: fastrand::Rng,
}

impl Rig {
    /// A world that has no partitions yet, at a site with three workers.
    pub fn new(now: Instant, spec: WorldSpec, seed: u64) -> Result<Self, Malformed> {
        let records = log::snapshot_records(&WorldState::initial_snapshot(spec)?, 1);
        let mut reader = LogReader::default();
        let mut world_state = None;
        for (record, position) in records.iter().zip(1..) {
            world_state = reader.read(position, record.clone())?.0;
        }
        Ok(Self {
            now,
            world_state: world_state.ok_or_else(|| Malformed::new("the first snapshot was not read"))?,
            clients: BTreeMap::new(),
            workers: ["a", "b", "c"].map(|name| (name.into(), true)).into(),
            draining: Vec::new(),
            partition_cores: 0.01,
            frame: Duration::from_millis(16),
            store: (2 * RESOLUTION, 0.0),
            bus: (RESOLUTION, 0.0),
            outcomes: HashMap::new(),
            records,
            began: now,
            reader,
            decoded_records: Vec::new(),
            writes: VecDeque::new(),
            controller: Controller::new(seed),
            overloaded: BTreeSet::new(),
            leases: BTreeMap::new(),
            next_heartbeat: now,
            random: fastrand::Rng::with_seed(seed),
        })
    }

    /// The partitions that are running, with their workers.
    pub fn partitions(&self) -> impl Iterator<Item = (PartitionId, &str, &Partition)> {
        self.leases
            .iter()
            .filter(|(_, lease)| self.workers[&lease.worker])
            .map(|(id, lease)| (*id, &*lease.worker, &lease.partition))
    }

    /// Writes as a gateway does. Returns the request, whose outcome is known a moment later.
    pub fn write(&mut self, what: What) -> u64 {
        let request = self.random.u64(1..);
        self.append(vec![Entry { partition: 0, request, what: Some(what) }]);
        request
    }

    pub fn append(&mut self, entries: Vec<Entry>) {
        let at = self.now + self.store.0;
        self.writes.extend(log::records(entries, self.random.u64(..)).into_iter().map(|record| (at, record)));
    }

    /// Adds a player, or gives one a new connection. Returns the request.
    pub fn join(&mut self, session: &str, link: Conditions) -> u64 {
        let next_frame = self.now + self.frame.mul_f64(self.random.f64());
        let links = [(); 2].map(|()| Emulator::new(link, self.random.u64(..)));
        self.clients.entry(session.into()).or_insert(EmulatedClient {
            player: Player::default(),
            links,
            is_gone: false,
            bytes: [0; 2],
            levels: MemoryLevelStore::default(),
            next_frame,
            routes: Vec::new(),
        });
        self.write(What::Join(Join { session: session.into(), visit: 1, link: session.into(), lease: 1 }))
    }

    pub fn run(&mut self, time: Duration) -> Result<(), Malformed> {
        self.run_with(time, &mut |_, _| {}, &mut |_, _| {})
    }

    /// `stepped` sees each partition after each of its steps, and `drawn` each player after each of its frames.
    pub fn run_with(
        &mut self,
        time: Duration,
        stepped: &mut dyn FnMut(PartitionId, &Partition),
        drawn: &mut dyn FnMut(&str, &mut Player),
    ) -> Result<(), Malformed> {
        for _ in 0..time.as_millis() {
            self.now += RESOLUTION;
            self.store_writes()?;
            self.control();
            self.work(stepped);
            self.play(drawn)?;
        }
        Ok(())
    }

    fn store_writes(&mut self) -> Result<(), Malformed> {
        while let Some((_, record)) = self.writes.pop_front_if(|(at, _)| *at <= self.now) {
            self.records.push(record.clone());
            let Some(decoded) = self.reader.read(self.records.len() as u64, record)?.1 else { continue };
            let changes = self.world_state.apply(&decoded);
            self.outcomes.extend(changes.outcomes.into_iter().map(|outcome| (outcome.number, outcome)));
            self.decoded_records.push(decoded);
            if let Some(request) = changes.mark {
                let records = log::snapshot_records(&self.world_state.snapshot(), request);
                self.writes.extend(records.into_iter().map(|record| (self.now + self.store.0, record)));
            }
        }
        Ok(())
    }

    fn control(&mut self) {
        if self.now < self.next_heartbeat {
            return;
        }
        self.next_heartbeat = self.now + HEARTBEAT_PERIOD;
        self.leases.retain(|_, lease| !lease.partition.is_over());
        for (&partition, lease) in self.leases.iter().filter(|(_, lease)| self.workers[&lease.worker]) {
            let status = PartitionStatus {
                partition,
                position: lease.partition.world_state().position(),
                cores: self.partition_cores,
                is_asked_to_move: self.overloaded.contains(&lease.worker),
                ..PartitionStatus::default()
            };
            self.controller.on_heartbeat(self.now, &status, self.draining.contains(&lease.worker));
        }
        // As at a real site, a worker that has just died is still listed.
        let open = self.workers.keys().filter(|worker| !self.draining.contains(worker));
        let capacities: Vec<_> = open
            .map(|worker| WorkerCapacity { worker: worker.clone(), free_cores: 0.75, yielding_cores: 0.0 })
            .collect();
        for step in self.controller.turn(self.now, &self.world_state, &capacities) {
            match step {
                ControllerAction::Open { worker, partition: id, .. }
                    if self.workers[&worker] && !self.leases.contains_key(&id) =>
                {
                    let partition = Partition::new(
                        id,
                        self.world_state.clone(),
                        self.now,
                        (self.now - self.began).as_millis() as u64,
                    );
                    self.leases.insert(
                        id,
                        Lease {
                            worker,
                            partition,
                            read: self.decoded_records.len(),
                            wake: self.now,
                            ghost_updates: VecDeque::new(),
                        },
                    );
                }
                ControllerAction::Write(what) => _ = self.write(what),
                ControllerAction::Open { .. } | ControllerAction::RequestCapacity(_) => {}
            }
        }
    }

    fn work(&mut self, stepped: &mut dyn FnMut(PartitionId, &Partition)) {
        let now = self.now;
        let mut ghost_updates = Vec::new();
        let mut batches = Vec::new();
        for (&id, lease) in self.leases.iter_mut().filter(|(_, lease)| self.workers[&lease.worker]) {
            // A partition that has been frozen takes a turn before it reads the log.
            let has_thawed = now > lease.wake + STREAM_OVERLAP / 4;
            while let Some((at, ghost_update)) = lease.ghost_updates.pop_front_if(|(at, _)| *at <= now) {
                if lease.partition.on_ghost_update(at, &ghost_update) {
                    lease.wake = now;
                }
            }
            if !has_thawed {
                for decoded in &self.decoded_records[lease.read..] {
                    lease.partition.apply_record(now, decoded);
                }
                lease.read = self.decoded_records.len();
            }
            if now < lease.wake && lease.partition.has_begun() && lease.wake < now + HEARTBEAT_PERIOD {
                continue;
            }
            let mut entries = Vec::new();
            let tick = lease.partition.tick();
            let turn = lease.partition.turn(now, &|_| Ok(()), &mut |out| match out {
                PartitionOutput::Player { link, packet, .. } => {
                    if let Some(client) = self.clients.get_mut(link) {
                        client.links[1].send(now, packet);
                    }
                }
                PartitionOutput::GhostUpdate { to, ghost_update } => {
                    ghost_updates.push((to.id, ghost_update))
                }
                PartitionOutput::Entry(entry) => entries.push(entry),
            });
            lease.wake = turn.expect("no test's world is too much work");
            if lease.partition.tick() != tick {
                stepped(id, &lease.partition);
            }
            batches.extend((!entries.is_empty() && self.random.f64() >= self.store.1).then_some(entries));
        }
        for entries in batches {
            self.append(entries);
        }
        for (to, ghost_update) in ghost_updates.into_iter().filter(|_| self.random.f64() >= self.bus.1) {
            if let Some(lease) = self.leases.get_mut(&to) {
                lease.ghost_updates.push_back((now + self.bus.0, ghost_update));
            }
        }
    }

    fn play(&mut self, drawn: &mut dyn FnMut(&str, &mut Player)) -> Result<(), Malformed> {
        let now = self.now;
        for (session, client) in self.clients.iter_mut().filter(|(_, client)| !client.is_gone) {
            while let Some((at, packet)) = client.links[0].receive(now) {
                let partition = self.world_state.player(session).map_or(0, |(_, avatar)| avatar.partition);
                client.routes.retain(|(other, until)| *other != partition && now < *until);
                client.routes.push((partition, now + STREAM_OVERLAP));
                for (partition, _) in &client.routes {
                    if let Some(lease) =
                        self.leases.get_mut(partition).filter(|lease| self.workers[&lease.worker])
                    {
                        lease.partition.receive(at, session, packet.clone());
                    }
                }
            }
            if now >= client.next_frame {
                client.next_frame += self.frame;
                while let Some((at, packet)) = client.links[1].receive(now) {
                    client.bytes[0] += packet.len() as u64 + PACKET_OVERHEAD;
                    client.player.receive(at, packet, &client.levels)?;
                }
                client.player.frame(now, self.frame, &client.levels, |packet| {
                    client.bytes[1] += packet.len() as u64 + PACKET_OVERHEAD;
                    client.links[0].send(now, packet);
                })?;
                drawn(session, &mut client.player);
            }
        }
        Ok(())
    }
}
