//! One lease, on its own thread.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    },
    thread::JoinHandle,
    time::{Duration, Instant},
};

use bytes::Bytes;
use cpu_time::ThreadTime;
use fogline_platform::Bus;
use fogline_protocol::{
    LeaseId, Name, Tick,
    bus::{Peer, Relayed, relayed::From},
    lease::Ticket,
    route, subjects,
};
use fogline_runner::{Host, Port};
use fogline_simulation::{AssetOf, Simulation};
use parking_lot::Mutex;
use prometheus::{Histogram, IntCounter};

use crate::{Address, admission::Usage, assets::Shelf};

/// Packets past this are dropped, and the reliable channel sends them again.
const INBOX_PACKETS: usize = 2_048;
const USAGE_WINDOW: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct Shared {
    usage: Mutex<Usage>,
    is_draining: AtomicBool,
}

/// The service's hold on a lease. Dropping it ends the lease.
#[derive(Debug)]
pub(crate) struct Lease {
    inbox: SyncSender<(Instant, From, Bytes)>,
    shared: Arc<Shared>,
    thread: JoinHandle<()>,
}

impl Lease {
    /// It counts as `reserved_cores` until it has been measured.
    pub(crate) fn start<S: Simulation>(runner: Runner<S>, reserved_cores: f32) -> io::Result<Self> {
        let (inbox, packets) = mpsc::sync_channel(INBOX_PACKETS);
        let usage = Mutex::new(Usage { cores: reserved_cores, ..Usage::default() });
        let shared = Arc::new(Shared { usage, is_draining: AtomicBool::new(false) });
        let (seen, span) = (shared.clone(), tracing::Span::current());
        let thread = std::thread::Builder::new()
            .name("lease".into())
            .spawn(move || span.in_scope(|| runner.run(&packets, &seen)))?;
        Ok(Self { inbox, shared, thread })
    }

    pub(crate) fn deliver(&self, from: From, packet: Bytes) {
        _ = self.inbox.try_send((Instant::now(), from, packet));
    }

    pub(crate) fn drain(&self) {
        self.shared.is_draining.store(true, Relaxed);
    }

    pub(crate) fn usage(&self) -> Usage {
        *self.shared.usage.lock()
    }

    pub(crate) fn is_over(&self) -> bool {
        self.thread.is_finished()
    }
}

/// Where a lease's packets go.
#[derive(Debug)]
pub(crate) struct Post {
    bus: Bus,
    address: Address,
    session: String,
    lease: LeaseId,
    /// The connection that the owner last spoke on, and its subject.
    link: Option<(String, String)>,
    predecessor: Option<Peer>,
}

impl Post {
    pub(crate) fn new(bus: Bus, address: Address, session: String, lease: LeaseId) -> Self {
        Self { bus, address, session, lease, link: None, predecessor: None }
    }

    /// Notes the way back to a packet's sender.
    fn port(&mut self, from: From) -> Port {
        match from {
            From::Link(link) => {
                if self.link.as_ref().is_none_or(|(known, _)| *known != link) {
                    self.link =
                        link.parse().ok().map(|name| (link, subjects::link(&self.address.site, &name)));
                }
                Port::Owner
            }
            From::Predecessor(peer) => {
                self.predecessor = Some(peer);
                Port::Predecessor
            }
            From::Successor(Peer { worker, lease }) => Port::Successor(Ticket { worker, lease }),
        }
    }

    fn send(&self, to: Port, packet: Bytes) {
        let us = || Peer { worker: self.address.worker.to_string(), lease: self.lease.0 };
        let (worker, lease, from) = match (&to, &self.link, &self.predecessor) {
            (Port::Owner, Some((_, subject)), _) => {
                return self.bus.publish_bytes(subject, route(self.lease, &packet));
            }
            (Port::Predecessor, _, Some(peer)) => (&peer.worker, peer.lease, From::Successor(us())),
            (Port::Successor(ticket), ..) => (&ticket.worker, ticket.lease, From::Predecessor(us())),
            _ => return,
        };
        if let Ok(worker) = worker.parse::<Name>() {
            let relayed = Relayed { session: self.session.clone(), lease, packet, from: Some(from) };
            self.bus.publish(&subjects::worker_packets(&self.address.site, &worker), &relayed);
        }
    }
}

#[derive(Debug)]
pub(crate) struct Runner<S: Simulation> {
    pub(crate) host: Host<S>,
    pub(crate) post: Post,
    pub(crate) shelf: Shelf<AssetOf<S>>,
    pub(crate) step_seconds: Histogram,
    pub(crate) failures: IntCounter,
    pub(crate) expiries: IntCounter,
}

impl<S: Simulation> Runner<S> {
    fn run(mut self, packets: &Receiver<(Instant, From, Bytes)>, shared: &Shared) {
        let (cpu, mut wake) = (ThreadTime::now(), Instant::now());
        let mut window = (wake, Duration::ZERO, None);
        let mut has_told_of_drain = false;
        while !self.host.is_over(Instant::now()) {
            let first = match packets.recv_timeout(wake.saturating_duration_since(Instant::now())) {
                Err(RecvTimeoutError::Disconnected) => break,
                first => first.ok(),
            };
            if !has_told_of_drain && shared.is_draining.load(Relaxed) {
                self.host.drain();
                has_told_of_drain = true;
            }
            let arrived = first.into_iter().chain(packets.try_iter().take(INBOX_PACKETS));
            match catch_unwind(AssertUnwindSafe(|| self.turn(arrived, cpu))) {
                Ok(next) => wake = next,
                Err(_) if self.host.has_ended() => break,
                Err(_) => self.host.fail(Instant::now(), "the simulation crashed".into()),
            }
            if window.0.elapsed() >= USAGE_WINDOW {
                let cores = (cpu.elapsed() - window.1).div_duration_f32(window.0.elapsed());
                self.measure(cores, self.tick() != window.2, &mut shared.usage.lock());
                window = (Instant::now(), cpu.elapsed(), self.tick());
            }
        }
        match self.host.failure() {
            Some(reason) => {
                self.failures.inc();
                tracing::warn!(reason, "a lease failed");
            }
            None if !self.host.has_ended() && self.host.is_over(Instant::now()) => {
                self.expiries.inc();
                tracing::info!("a lease expired");
            }
            None => tracing::info!("a lease ended"),
        }
    }

    fn tick(&self) -> Option<Tick> {
        self.host.authority().map(|authority| authority.tick())
    }

    fn turn(&mut self, arrived: impl Iterator<Item = (Instant, From, Bytes)>, cpu: ThreadTime) -> Instant {
        for (at, from, packet) in arrived {
            self.host.receive(at, &self.post.port(from), packet);
        }
        let before = self.tick();
        let emit = |to, packet| self.post.send(to, packet);
        let wake = self.host.turn(Instant::now(), &self.shelf, &|| cpu.elapsed(), emit);
        if let Some(authority) = self.host.authority().filter(|authority| Some(authority.tick()) != before) {
            self.step_seconds.observe(authority.step_cost().as_secs_f64());
        }
        wake
    }

    /// Until the group is here for good, the reservation stands: loading says little of running.
    fn measure(&self, cores: f32, has_stepped: bool, usage: &mut Usage) {
        if let Some(authority) = self.host.authority().filter(|authority| authority.committed().is_some()) {
            let ticks_per_second = self.host.ticks_per_second() as f32;
            let awake = authority.objects().filter(|object| !object.motion.is_at_rest()).count();
            // A thread that is starved uses less than it needs. A lease whose owner has gone needs nothing.
            let needed = authority.step_cost().as_secs_f32() * ticks_per_second * f32::from(has_stepped);
            *usage = Usage { cores: cores.max(needed), awake, ticks_per_second };
        }
    }
}
