//! A game and its workers, on emulated links.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_components::{ComponentServer, Device, Graph, Module, Output, Owner, Side};
use fogline_lease::{AssetStore, Endpoint, Frame, Lookup, Notice, OwnerEndpoint, Workload};
use fogline_protocol::{AssetHash, Epoch};
use fogline_replication::{Conditions, Emulator};
use fogline_simulation::Asset;

pub const MS: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Store(RefCell<HashMap<AssetHash, Lookup<Module>>>);

impl AssetStore<Module> for Store {
    fn get(&self, hash: AssetHash) -> Lookup<Module> {
        self.0.borrow().get(&hash).cloned().unwrap_or(Lookup::Missing)
    }

    fn put(&self, hash: AssetHash, bytes: Bytes) {
        self.0.borrow_mut().insert(hash, Module::decode(bytes).map_or_else(Lookup::Broken, Lookup::Ready));
    }
}

thread_local!(static STORE: Store = Store::default());

pub struct Worker {
    pub epoch: Epoch,
    pub server: ComponentServer,
    pub is_dead: bool,
    /// On a busy machine, it gets one turn in this time.
    pub wait: Duration,
    due: Instant,
    /// Towards it, and from it.
    pub links: [Emulator; 2],
}

pub struct Rig {
    pub now: Instant,
    pub owner: Owner,
    pub workers: Vec<Worker>,
    pub notices: Vec<Notice>,
    pub outputs: Vec<Output>,
    /// What each component takes in the game. On a worker, it is a tenth of a millisecond.
    pub cost: Duration,
    pub cap_kbps: Option<u32>,
    /// How many times its CPU time the game says that it is busy for.
    pub slowdown: f32,
    /// All that the game has sent to the input `in`, and how much of that each pass has had by its start.
    sent: Vec<u8>,
    marks: Vec<usize>,
    /// When each pass began, and how long those that have finished took.
    begun: Vec<Instant>,
    pub latencies: Vec<Duration>,
    pub bytes: usize,
    graph: Graph,
    last_frame: Duration,
}

pub fn link(rtt_ms: u32, kilobytes_per_second: f64) -> Conditions {
    Conditions {
        delay: MS * rtt_ms / 2,
        bits_per_second: Some(8e3 * kilobytes_per_second),
        ..Conditions::default()
    }
}

impl Rig {
    pub fn new(graph: Graph) -> Self {
        let (workers, notices, outputs, cap_kbps, sent, marks, begun, latencies, bytes) = Default::default();
        let (now, owner) = (Instant::now(), Owner::new(graph.clone()).unwrap());
        Self {
            now,
            owner,
            workers,
            notices,
            outputs,
            cost: MS,
            slowdown: 1.0,
            cap_kbps,
            sent,
            marks,
            begun,
            latencies,
            bytes,
            graph,
            last_frame: MS,
        }
    }

    /// Does nothing while another move is under way.
    pub fn offer_worker(&mut self, conditions: Conditions) {
        let epoch = self.owner.propose();
        if self.owner.hand_over(self.now, epoch).is_ok() {
            let links = [0, 1].map(|way| Emulator::new(conditions, 2 * epoch.0 + way));
            let (server, wait, due) = (ComponentServer::new(epoch, 60, self.now), Duration::ZERO, self.now);
            self.workers.push(Worker { epoch, server, is_dead: false, wait, due, links });
        }
    }

    pub fn set_link(&mut self, conditions: Conditions) {
        self.workers
            .iter_mut()
            .flat_map(|worker| &mut worker.links)
            .for_each(|link| link.conditions = conditions);
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.owner.send("in", bytes).unwrap();
        self.sent.extend(bytes);
    }

    pub fn remote(&self) -> Vec<String> {
        self.owner
            .components()
            .filter(|status| status.side == Side::Worker)
            .map(|status| status.name)
            .collect()
    }

    /// One frame of a game with no cap, and the time that it takes.
    pub fn frame(&mut self, begins: bool) {
        if begins && self.owner.begin().is_ok_and(|pass| pass.is_some()) {
            self.marks.push(self.sent.len());
            self.begun.push(self.now);
        }
        // The stopwatch is read on either side of each run, and three or four times besides.
        let (reads, now, cost) = (Cell::new(0), self.now, self.cost);
        let stopwatch = || cost * reads.replace(reads.get() + 1);
        let frame =
            Frame { now, elapsed: self.last_frame, spare: 4 * MS, slowdown: 1.0, stopwatch: &stopwatch };
        self.owner.frame(frame, |to, packet| {
            self.bytes += packet.len();
            let workers = self.workers.iter_mut().filter(|worker| OwnerEndpoint::Worker(worker.epoch) == to);
            workers.for_each(|worker| worker.links[0].send(now, packet.clone()));
        });
        self.last_frame = MS + cost * (reads.get().saturating_sub(4) / 2);
        if self.owner.is_plan_due(now) {
            let (cpu_seconds, busy_seconds, cap_kbps) =
                (MS.as_secs_f32(), self.slowdown / 1e3, self.cap_kbps);
            self.owner
                .replan(now, Device { fps: 60.0, busy_seconds, cpu_seconds, wanted_hz: 240.0, cap_kbps });
        }
        while let Some(notice) = self.owner.next_notice() {
            self.workers.retain(|worker| notice != Notice::Finished(worker.epoch));
            self.notices.push(notice);
        }
        while let Some(output) = self.owner.next_output() {
            self.latencies.push(now + self.last_frame - self.begun[output.pass() as usize - 1]);
            self.outputs.push(output);
        }
        (0..self.last_frame.as_millis()).for_each(|_| self.work());
    }

    fn work(&mut self) {
        self.now += MS;
        let (now, reads) = (self.now, Cell::new(0));
        for Worker { epoch, server, is_dead, wait, due, links: [up, down] } in &mut self.workers {
            while let Some((at, packet)) = up.receive(now) {
                server.receive(at, &Endpoint::Owner, packet);
            }
            let stopwatch = || MS / 10 * reads.replace(reads.get() + 1);
            let mut poll =
                |store: &Store| server.poll(now, store, &stopwatch, |_, packet| down.send(now, packet));
            while !*is_dead && now >= *due && STORE.with(&mut poll) == now {
                *due = now + *wait;
            }
            while let Some((at, packet)) = down.receive(now) {
                self.bytes += packet.len();
                self.owner.receive(at, OwnerEndpoint::Worker(*epoch), packet);
            }
        }
    }

    /// Plays with an input in each frame, and returns the passes a second.
    pub fn play(&mut self, length: Duration) -> f32 {
        let (end, before) = (self.now + length, self.outputs.len());
        while self.now < end {
            self.send(&[self.sent.len() as u8]);
            self.frame(true);
        }
        (self.outputs.len() - before) as f32 / length.as_secs_f32()
    }

    /// Lets the passes under way finish, and holds every output against that of a game that never had a worker.
    #[track_caller]
    pub fn assert_as_if_alone(mut self, name: &str) {
        let end = self.now + 30_000 * MS;
        while self.outputs.len() < self.marks.len() || self.marks.last() < Some(&self.sent.len()) {
            assert!(
                self.now < end,
                "pass {} never finished: {:?}",
                self.outputs.len() + 1,
                self.owner.fault()
            );
            self.frame(self.marks.last() < Some(&self.sent.len()));
        }
        let mut alone = Self::new(self.graph.clone());
        for (index, (mark, output)) in self.marks.iter().zip(&self.outputs).enumerate() {
            alone.send(&self.sent[alone.sent.len()..*mark]);
            alone.frame(true);
            assert_eq!(output.pass(), index as u64 + 1);
            assert!(output.get(name).is_some_and(|bytes| !bytes.is_empty()));
            assert!(output.get(name) == alone.outputs[index].get(name), "pass {} differs", output.pass());
        }
    }
}
