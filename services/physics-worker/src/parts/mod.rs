//! The parts of worlds that a worker runs: their admission, their mail, and the pulse that says they are alive.

mod lease;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_platform::{BusError, Context, Subscription};
use fogline_protocol::{
    subjects,
    world::{PartStatus, Post, Pulse, post},
};
use fogline_worker::{Address, OtherWork};
use fogline_world::PartId;
use lease::{Lease, Mail};
use parking_lot::Mutex;
use prometheus::{IntCounter, IntGauge};
use tokio::time::MissedTickBehavior;
use tokio_util::task::AbortOnDropHandle;

const PULSE_PERIOD: Duration = Duration::from_millis(100);

#[derive(Debug, Clone)]
struct Meters {
    parts: IntGauge,
    /// On time, then late.
    steps: [IntCounter; 2],
    /// Inputs, then actions.
    refusals: [IntCounter; 2],
    lost_writes: IntCounter,
}

/// What the worker's groups and its parts know of each other.
#[derive(Debug, Default)]
struct Books {
    free_cores: f32,
    is_draining: bool,
    /// The game and the cores of each part.
    holdings: Vec<(String, f32)>,
}

/// They have a task of their own, so that the worker's groups never make a pulse late.
#[derive(Debug)]
pub(crate) struct Parts {
    books: Arc<Mutex<Books>>,
    _task: AbortOnDropHandle<()>,
}

impl Parts {
    pub(crate) async fn start(context: &Context, address: Address) -> Result<Self, BusError> {
        let posts =
            context.bus.subscribe(&subjects::worker_parts(&address.site, &address.worker), 16_384).await?;
        let (metrics, books) = (&context.metrics, Arc::default());
        let meters = Meters {
            parts: metrics.count("world_parts", "Parts of worlds that the worker runs"),
            steps: metrics.counters(
                "world_steps_total",
                "Steps of those parts",
                "timing",
                ["on_time", "late"],
            ),
            refusals: metrics.counters(
                "world_refusals_total",
                "What players were not allowed",
                "what",
                ["input", "action"],
            ),
            lost_writes: metrics.counter(
                "world_failed_writes_total",
                "Writes to a world's log that failed, and are made again",
            ),
        };
        let desk = Desk {
            context: context.clone(),
            address,
            meters,
            books: Arc::clone(&books),
            leases: HashMap::new(),
            refused: Vec::new(),
        };
        Ok(Self { books, _task: AbortOnDropHandle::new(tokio::spawn(desk.run(posts))) })
    }
}

impl OtherWork for Parts {
    fn holdings(&self) -> Vec<(String, f32)> {
        self.books.lock().holdings.clone()
    }

    fn set_room(&self, free_cores: f32, is_draining: bool) {
        let mut books = self.books.lock();
        (books.free_cores, books.is_draining) = (free_cores, is_draining);
    }
}

struct Desk {
    context: Context,
    address: Address,
    meters: Meters,
    books: Arc<Mutex<Books>>,
    /// By world and part.
    leases: HashMap<(String, PartId), Lease>,
    /// Since the last pulse.
    refused: Vec<PartStatus>,
}

impl Desk {
    async fn run(mut self, mut posts: Subscription) {
        let mut ticks = tokio::time::interval(PULSE_PERIOD);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                (post, _) = posts.next() => self.take(post),
                _ = ticks.tick(), if !(self.leases.is_empty() && self.refused.is_empty()) => self.pulse(),
            }
        }
    }

    fn take(&mut self, Post { world, part, what }: Post) {
        let key = (world, part);
        match (self.leases.get(&key), what) {
            (Some(lease), Some(post::What::Packet(packet))) => {
                lease.deliver(Mail::Packet(Instant::now(), packet))
            }
            (Some(lease), Some(post::What::Cast(cast))) => lease.deliver(Mail::Cast(Instant::now(), cast)),
            (Some(lease), Some(post::What::Open(_))) => lease.keep(),
            (None, Some(post::What::Open(open))) => match self.admit(&key, open) {
                Some(lease) => _ = self.leases.insert(key, lease),
                None => self.refused.push(PartStatus {
                    world: key.0,
                    part,
                    is_refused: true,
                    ..PartStatus::default()
                }),
            },
            _ => {}
        }
    }

    fn admit(&self, (world, part): &(String, PartId), open: post::Open) -> Option<Lease> {
        let mut books = self.books.lock();
        (!books.is_draining && (open.is_urgent || open.cores <= books.free_cores)).then_some(())?;
        books.free_cores -= open.cores;
        let _log = tracing::info_span!("part", game = open.game, world, part).entered();
        let started = Lease::start(
            (&self.context.bus, &self.address.site),
            (world.parse().ok()?, *part),
            open,
            self.meters.clone(),
        );
        started.inspect_err(|error| tracing::warn!(%error, "cannot start a thread")).ok()
    }

    fn pulse(&mut self) {
        self.leases.retain(|_, lease| !lease.is_over());
        let status = |((world, part), lease): (&(String, PartId), &Lease)| {
            let (position, cores) = lease.progress()?;
            Some(PartStatus { world: world.clone(), part: *part, position, cores, is_refused: false })
        };
        let parts = self.leases.iter().filter_map(status).chain(self.refused.drain(..)).collect();
        let mut books = self.books.lock();
        books.holdings = self
            .leases
            .values()
            .map(|lease| (lease.game.clone(), lease.progress().unwrap_or_default().1))
            .collect();
        self.meters.parts.set(self.leases.len() as i64);
        let pulse = Pulse {
            worker: self.address.worker.to_string(),
            parts,
            is_draining: books.is_draining,
            ..Pulse::default()
        };
        self.context.bus.publish(&subjects::pulses(&self.address.site), &pulse);
    }
}
