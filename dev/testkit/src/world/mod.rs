//! A site with one world and its players, joined by emulated links, in virtual time. For tests and experiments.

mod fair;
mod seam;

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Mutex,
    time::{Duration, Instant},
};

use bytes::Bytes;
pub use fair::{Stroller, charter, ground, scattered};
use fogline_lease::{AssetStore, Lookup};
use fogline_physics::Level;
use fogline_protocol::{
    AssetHash, Malformed,
    world::{Cast, Charter, Entry, Join, Outcome, PartStatus, entry::What},
};
use fogline_replication::{Conditions, Emulator};
use fogline_simulation::Asset;
use fogline_world::{
    Controller, Move, Out, Page, Part, PartId, Player, Reader, Register, Room, log, rules::OVERLAP,
};
pub use seam::Seam;

const STRIDE: Duration = Duration::from_millis(1);
const PULSE: Duration = Duration::from_millis(100);
/// IP's, UDP's, QUIC's and the route's.
pub const PACKET_OVERHEAD: u64 = 72;

#[derive(Debug, Default)]
pub struct Shelf(Mutex<HashMap<AssetHash, Lookup<Level>>>);

impl AssetStore<Level> for Shelf {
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
pub struct Guest {
    pub player: Player,
    /// To the site, and from it.
    pub links: [Emulator; 2],
    /// It runs no frames and sends nothing.
    pub is_gone: bool,
    /// Received, with their overhead, and sent.
    pub bytes: [u64; 2],
    levels: Shelf,
    next_frame: Instant,
    /// The parts that its packets go to, each until some time after it has lost the player.
    routes: Vec<(PartId, Instant)>,
}

#[derive(Debug)]
struct Lease {
    worker: String,
    part: Part,
    /// The records that it has read.
    read: usize,
    wake: Instant,
    casts: VecDeque<(Instant, Cast)>,
}

#[derive(Debug)]
pub struct Rig {
    pub now: Instant,
    /// What the site's gateway has read.
    pub register: Register,
    /// By session.
    pub guests: BTreeMap<String, Guest>,
    /// Whether each is running.
    pub workers: BTreeMap<String, bool>,
    pub draining: Vec<String>,
    /// The cores that every part says that it takes.
    pub part_cores: f32,
    pub frame: Duration,
    /// How long a write takes to be in the log, and the share of them that are lost.
    pub store: (Duration, f64),
    /// How long a cast takes, and the share of them that are lost.
    pub bus: (Duration, f64),
    /// By request.
    pub outcomes: HashMap<u64, Outcome>,
    /// Every record of the log.
    pub records: Vec<Bytes>,
    began: Instant,
    reader: Reader,
    /// Those after the first snapshot.
    pages: Vec<Page>,
    writes: VecDeque<(Instant, Bytes)>,
    controller: Controller,
    leases: BTreeMap<PartId, Lease>,
    next_pulse: Instant,
    random: fastrand::Rng,
}

impl Rig {
    /// A world that has no parts yet, at a site with three workers.
    pub fn new(now: Instant, charter: Charter, seed: u64) -> Result<Self, Malformed> {
        let (records, mut reader, mut register) =
            (log::snapshot_records(&Register::found(charter)?, 1), Reader::default(), None);
        for (record, position) in records.iter().zip(1..) {
            register = reader.read(position, record.clone())?.0;
        }
        let (guests, draining, outcomes, pages, writes, leases) = Default::default();
        Ok(Self {
            now,
            register: register.ok_or_else(|| Malformed::new("the first snapshot was not read"))?,
            guests,
            workers: ["a", "b", "c"].map(|name| (name.into(), true)).into(),
            draining,
            part_cores: 0.01,
            frame: Duration::from_millis(16),
            store: (2 * STRIDE, 0.0),
            bus: (STRIDE, 0.0),
            outcomes,
            records,
            began: now,
            reader,
            pages,
            writes,
            controller: Controller::new(seed),
            leases,
            next_pulse: now,
            random: fastrand::Rng::with_seed(seed),
        })
    }

    /// The parts that are running, with their workers.
    pub fn parts(&self) -> impl Iterator<Item = (PartId, &str, &Part)> {
        self.leases
            .iter()
            .filter(|(_, lease)| self.workers[&lease.worker])
            .map(|(id, lease)| (*id, &*lease.worker, &lease.part))
    }

    /// Writes as a gateway does. Returns the request, whose outcome is known a moment later.
    pub fn write(&mut self, what: What) -> u64 {
        let request = self.random.u64(1..);
        self.append(vec![Entry { part: 0, request, what: Some(what) }]);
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
        let (player, is_gone, bytes, levels, routes) = Default::default();
        self.guests.entry(session.into()).or_insert(Guest {
            player,
            links,
            is_gone,
            bytes,
            levels,
            next_frame,
            routes,
        });
        self.write(What::Join(Join { session: session.into(), visit: 1, link: session.into(), lease: 1 }))
    }

    pub fn run(&mut self, time: Duration) -> Result<(), Malformed> {
        self.run_with(time, &mut |_, _| {}, &mut |_, _| {})
    }

    /// `stepped` sees each part after each of its steps, and `drawn` each player after each of its frames.
    pub fn run_with(
        &mut self,
        time: Duration,
        stepped: &mut dyn FnMut(PartId, &Part),
        drawn: &mut dyn FnMut(&str, &mut Player),
    ) -> Result<(), Malformed> {
        for _ in 0..time.as_millis() {
            self.now += STRIDE;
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
            let Some(page) = self.reader.read(self.records.len() as u64, record)?.1 else { continue };
            let changes = self.register.apply(&page);
            self.outcomes.extend(changes.outcomes.into_iter().map(|outcome| (outcome.number, outcome)));
            self.pages.push(page);
            if let Some(request) = changes.mark {
                let records = log::snapshot_records(&self.register.snapshot(), request);
                self.writes.extend(records.into_iter().map(|record| (self.now + self.store.0, record)));
            }
        }
        Ok(())
    }

    fn control(&mut self) {
        if self.now < self.next_pulse {
            return;
        }
        self.next_pulse = self.now + PULSE;
        self.leases.retain(|_, lease| !lease.part.is_over());
        for (&part, lease) in self.leases.iter().filter(|(_, lease)| self.workers[&lease.worker]) {
            let status = PartStatus {
                part,
                position: lease.part.register().position(),
                cores: self.part_cores,
                ..PartStatus::default()
            };
            self.controller.hear(self.now, &status, self.draining.contains(&lease.worker));
        }
        // As at a real site, a worker that has just died is still listed.
        let open = self.workers.keys().filter(|worker| !self.draining.contains(worker));
        let rooms: Vec<_> = open.map(|worker| Room { worker: worker.clone(), free_cores: 0.75 }).collect();
        for step in self.controller.turn(self.now, &self.register, &rooms) {
            match step {
                Move::Open { worker, part: id, .. }
                    if self.workers[&worker] && !self.leases.contains_key(&id) =>
                {
                    let part = Part::new(
                        id,
                        self.register.clone(),
                        self.now,
                        (self.now - self.began).as_millis() as u64,
                    );
                    self.leases.insert(
                        id,
                        Lease {
                            worker,
                            part,
                            read: self.pages.len(),
                            wake: self.now,
                            casts: VecDeque::new(),
                        },
                    );
                }
                Move::Write(what) => _ = self.write(what),
                Move::Open { .. } | Move::Want(_) => {}
            }
        }
    }

    fn work(&mut self, stepped: &mut dyn FnMut(PartId, &Part)) {
        let (now, mut casts, mut batches) = (self.now, Vec::new(), Vec::new());
        for (&id, lease) in self.leases.iter_mut().filter(|(_, lease)| self.workers[&lease.worker]) {
            // One that has been frozen takes a turn before it reads the log.
            let has_thawed = now > lease.wake + OVERLAP / 4;
            while let Some((at, cast)) = lease.casts.pop_front_if(|(at, _)| *at <= now) {
                lease.wake = if lease.part.hear(at, &cast) { now } else { lease.wake };
            }
            if !has_thawed {
                self.pages[std::mem::replace(&mut lease.read, self.pages.len())..]
                    .iter()
                    .for_each(|page| lease.part.read(now, page));
            }
            if now < lease.wake && lease.part.has_begun() && lease.wake < now + PULSE {
                continue;
            }
            let (mut entries, tick) = (Vec::new(), lease.part.tick());
            lease.wake = lease.part.turn(now, &mut |out| match out {
                Out::Player { link, packet, .. } => self
                    .guests
                    .get_mut(link)
                    .into_iter()
                    .for_each(|guest| guest.links[1].send(now, packet.clone())),
                Out::Cast { to, cast } => casts.push((to.id, cast)),
                Out::Entry(entry) => entries.push(entry),
            });
            if lease.part.tick() != tick {
                stepped(id, &lease.part);
            }
            batches.extend((!entries.is_empty() && self.random.f64() >= self.store.1).then_some(entries));
        }
        batches.into_iter().for_each(|entries| self.append(entries));
        for (to, cast) in casts.into_iter().filter(|_| self.random.f64() >= self.bus.1) {
            self.leases
                .get_mut(&to)
                .into_iter()
                .for_each(|lease| lease.casts.push_back((now + self.bus.0, cast.clone())));
        }
    }

    fn play(&mut self, drawn: &mut dyn FnMut(&str, &mut Player)) -> Result<(), Malformed> {
        let now = self.now;
        for (session, guest) in self.guests.iter_mut().filter(|(_, guest)| !guest.is_gone) {
            while let Some((at, packet)) = guest.links[0].receive(now) {
                let part = self.register.player(session).map_or(0, |(_, avatar)| avatar.part);
                guest.routes.retain(|(other, until)| *other != part && now < *until);
                guest.routes.push((part, now + OVERLAP));
                for (part, _) in &guest.routes {
                    let lease = self.leases.get_mut(part).filter(|lease| self.workers[&lease.worker]);
                    lease.into_iter().for_each(|lease| lease.part.receive(at, session, packet.clone()));
                }
            }
            if now >= guest.next_frame {
                guest.next_frame += self.frame;
                while let Some((at, packet)) = guest.links[1].receive(now) {
                    guest.bytes[0] += packet.len() as u64 + PACKET_OVERHEAD;
                    guest.player.receive(at, packet, &guest.levels)?;
                }
                guest.player.frame(now, self.frame, &guest.levels, |packet| {
                    guest.bytes[1] += packet.len() as u64 + PACKET_OVERHEAD;
                    guest.links[0].send(now, packet);
                })?;
                drawn(session, &mut guest.player);
            }
        }
        Ok(())
    }
}
