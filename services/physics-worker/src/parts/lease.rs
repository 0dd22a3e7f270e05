//! One part of a world, on its own thread, with the tasks that read and write its log.

use std::{
    collections::{HashMap, VecDeque},
    convert::Infallible,
    io,
    sync::Arc,
    thread::{JoinHandle, Thread},
    time::{Duration, Instant},
};

use cpu_time::ThreadTime;
use fogline_platform::{Bus, LogError, Logs, unix_ms};
use fogline_protocol::{
    Name, route, subjects,
    world::{Bundle, Cast, Entry, Post, post},
};
use fogline_world::{Out, Part, PartId, Read, Reader, Tally, log};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::Meters;

/// Past this, the oldest packets and casts are dropped.
const MAX_MAIL: usize = 16_384;
/// Batches of entries that wait for the store. Past this the newest are dropped, and the part writes them again.
const MAX_UNWRITTEN: usize = 32;
/// A candidate that is no longer asked for ends after this long.
const CANDIDACY: Duration = Duration::from_secs(3);
/// A part whose thread has been stuck for this long is not spoken for, so the site replaces it.
const STUCK: Duration = Duration::from_secs(5);
/// A bundle leaves once it has this many, so that its gateway is at work while the next is made.
const BUNDLE_DATAGRAMS: usize = 20;
const USAGE_WINDOW: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) enum Mail {
    Packet(Instant, post::Packet),
    Cast(Instant, Cast),
}

#[derive(Debug)]
struct Shared {
    reads: Vec<Read>,
    mail: VecDeque<Mail>,
    /// Nothing more will be read, or the lease has been dropped.
    is_ended: bool,
    asked_for: Instant,
    turned: Instant,
    position: u64,
    cores: f32,
}

/// Dropping it ends the part.
#[derive(Debug)]
pub(super) struct Lease {
    pub(super) game: String,
    shared: Arc<Mutex<Shared>>,
    thread: JoinHandle<()>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl Lease {
    pub(super) fn start(
        (bus, site): (&Bus, &Name),
        (world, id): (Name, PartId),
        open: post::Open,
        meters: Meters,
    ) -> io::Result<Self> {
        let (now, (reads, mail, is_ended, position)) = (Instant::now(), Default::default());
        let shared = Arc::new(Mutex::new(Shared {
            reads,
            mail,
            is_ended,
            asked_for: now,
            turned: now,
            position,
            cores: open.cores,
        }));
        let (entries, unwritten) = mpsc::channel(MAX_UNWRITTEN);
        let (runner, span) = (
            Runner {
                bus: bus.clone(),
                site: site.clone(),
                world: world.clone(),
                id,
                entries,
                meters: meters.clone(),
            },
            tracing::Span::current(),
        );
        let seen = shared.clone();
        let thread = std::thread::Builder::new()
            .name("part".into())
            .spawn(move || span.in_scope(|| runner.run(&seen)))?;
        let reading = tokio::spawn(
            read(bus.logs(site), world.clone(), shared.clone(), thread.thread().clone()).in_current_span(),
        );
        let writing = tokio::spawn(write(bus.logs(site), world, unwritten, meters).in_current_span());
        Ok(Self { game: open.game, shared, thread, _tasks: [reading, writing].map(AbortOnDropHandle::new) })
    }

    /// A player's packet can wait for the next tick. A cast may be what that tick is waiting for.
    pub(super) fn deliver(&self, mail: Mail) {
        let (is_cast, mut shared) = (matches!(mail, Mail::Cast(..)), self.shared.lock());
        if shared.mail.len() == MAX_MAIL {
            shared.mail.pop_front();
        }
        shared.mail.push_back(mail);
        if is_cast {
            self.thread.thread().unpark();
        }
    }

    pub(super) fn keep(&self) {
        self.shared.lock().asked_for = Instant::now();
    }

    pub(super) fn is_over(&self) -> bool {
        self.thread.is_finished()
    }

    /// Its position in the log and its cores, unless it is stuck.
    pub(super) fn progress(&self) -> Option<(u64, f32)> {
        let shared = self.shared.lock();
        (shared.turned.elapsed() < STUCK).then_some((shared.position, shared.cores))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.shared.lock().is_ended = true;
    }
}

async fn read(logs: Logs, world: Name, shared: Arc<Mutex<Shared>>, thread: Thread) {
    let Err(error): Result<Infallible, LogError> = async {
        let mut follower = logs.follow(&world).await?;
        let mut reader = Reader::default();
        loop {
            let read = follower.next_item(&mut reader).await?;
            shared.lock().reads.push(read);
            thread.unpark();
        }
    }
    .await;
    let reason = error.to_string();
    tracing::info!(reason, "a world's log can be read no further");
    shared.lock().is_ended = true;
}

async fn write(logs: Logs, world: Name, mut unwritten: mpsc::Receiver<Vec<Entry>>, meters: Meters) {
    let mut batches = Vec::new();
    while unwritten.recv_many(&mut batches, MAX_UNWRITTEN).await > 0 {
        let records = log::records(batches.drain(..).flatten().collect(), fastrand::u64(..));
        if let Err(error) = logs.append_all(&world, records).await {
            meters.lost_writes.inc();
            tracing::debug!(%error, "cannot write to a world's log");
        }
    }
}

struct Runner {
    bus: Bus,
    site: Name,
    world: Name,
    id: PartId,
    entries: mpsc::Sender<Vec<Entry>>,
    meters: Meters,
}

impl Runner {
    fn run(self, shared: &Mutex<Shared>) {
        let (mut part, mut window) = (None::<Part>, (Instant::now(), ThreadTime::now()));
        loop {
            let (now, has_begun) = (Instant::now(), part.as_ref().is_some_and(Part::has_begun));
            let (reads, mail) = {
                let mut shared = shared.lock();
                if shared.is_ended
                    || !has_begun && now >= shared.asked_for + CANDIDACY
                    || part.as_ref().is_some_and(Part::is_over)
                {
                    return tracing::info!("a part of a world has ended");
                } else if now >= window.0 + USAGE_WINDOW {
                    let cores = window.1.elapsed().div_duration_f32(now - window.0);
                    (shared.cores, window) =
                        (if has_begun { cores } else { shared.cores }, (now, ThreadTime::now()));
                }
                shared.turned = now;
                (std::mem::take(&mut shared.reads), std::mem::take(&mut shared.mail))
            };
            for read in reads {
                match (read, &mut part) {
                    (Read::Page(page, _), Some(part)) => part.read(now, &page),
                    (Read::Start(register), _) => part = Some(Part::new(self.id, *register, now, unix_ms())),
                    (Read::Page(..), None) => {}
                }
            }
            let Some(part) = &mut part else {
                std::thread::park_timeout(CANDIDACY / 10);
                continue;
            };
            shared.lock().position = part.register().position();
            if part.has_begun() && !has_begun {
                tracing::info!("a part of a world has begun");
            }
            for mail in mail {
                match mail {
                    Mail::Packet(at, packet) => part.receive(at, &packet.session, packet.packet),
                    Mail::Cast(at, cast) => _ = part.hear(at, &cast),
                }
            }
            std::thread::park_timeout(self.turn(part).saturating_duration_since(Instant::now()));
        }
    }

    fn turn(&self, part: &mut Part) -> Instant {
        let (mut entries, mut bundles) = (Vec::new(), HashMap::<String, Bundle>::new());
        let send = |link: &str, bundle: Bundle| {
            link.parse()
                .into_iter()
                .for_each(|link| self.bus.publish(&subjects::link(&self.site, &link), &bundle));
        };
        let flush = |entries: &mut Vec<Entry>| {
            if !entries.is_empty() && self.entries.try_send(std::mem::take(entries)).is_err() {
                self.meters.lost_writes.inc();
            }
        };
        let wake = part.turn(Instant::now(), &mut |out| match out {
            Out::Entry(entry) => entries.push(entry),
            Out::Player { link, lease, packet } => {
                // The store can be at work while the players are served.
                flush(&mut entries);
                let bundle = bundles.entry(link.into()).or_default();
                bundle.datagrams.push(route(lease, &packet));
                if bundle.datagrams.len() == BUNDLE_DATAGRAMS {
                    send(link, std::mem::take(bundle));
                }
            }
            Out::Cast { to, cast } => {
                let post =
                    Post { world: self.world.to_string(), part: to.id, what: Some(post::What::Cast(cast)) };
                to.worker
                    .parse()
                    .into_iter()
                    .for_each(|worker| self.bus.publish(&subjects::worker_parts(&self.site, &worker), &post));
            }
        });
        bundles
            .into_iter()
            .filter(|(_, rest)| !rest.datagrams.is_empty())
            .for_each(|(link, rest)| send(&link, rest));
        flush(&mut entries);
        let Tally { steps, late_steps, refused_inputs, refused_actions } = part.take_tally();
        let counters = self.meters.steps.iter().chain(&self.meters.refusals);
        counters
            .zip([steps - late_steps, late_steps, refused_inputs, refused_actions])
            .for_each(|(counter, count)| counter.inc_by(count));
        wake
    }
}
