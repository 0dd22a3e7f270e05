//! Gets one group its leases, and moves it out, across and back.

mod asking;
mod judging;
mod leasing;
mod showing;

use std::time::{Duration, Instant};

use asking::Awaited;
use bytes::Bytes;
use fogline_lease::{Cause, Frame, Notice, Route};
use fogline_policy::{Fault, Frames, History, Meter, Motive};
use fogline_protocol::{
    Epoch, GroupKind, LeaseId,
    control::{self, Fallback, Move, Shun},
    limits::MAX_REASON_BYTES,
    one_line, route,
};
use leasing::Lease;
use showing::Show;

use crate::{
    Engine, Event, GroupConfig, GroupId, Pin, Placement, PlacementCause as Why,
    cause::Reason,
    event::Journal,
    net::{LinkName, Net},
    owner::{AnyOwner, Census},
    scout::Scout,
    telemetry::Telemetry,
};

/// A lease's jitter and loss are judged by their means over about this long.
const LINK_MEMORY: Duration = Duration::from_secs(2);
/// How long a group looks for another worker before it leaves a draining one for the game.
const DRAIN_LIMIT: Duration = Duration::from_secs(3);
/// How long it looks after a worker's last word of retiring, which is repeated every 3 s.
const RETIREMENT_STANDS: Duration = Duration::from_secs(5);
/// A worker is late if the screen waits for it for this share of a window. Another is then tried.
const LATE_SHARE: f32 = 0.25;
const LATE_WINDOW: Duration = Duration::from_secs(5);

/// The parts of its session that a group works with.
pub(crate) struct Surroundings<'a> {
    pub(crate) net: &'a mut Net,
    pub(crate) frames: &'a mut Frames,
    pub(crate) journal: &'a mut Journal,
    pub(crate) telemetry: &'a mut Telemetry,
    pub(crate) scout: &'a mut Scout,
}

/// A group's need to leave its worker.
#[derive(Debug, Clone, Copy)]
struct Eviction {
    /// When it stops looking for another. It then goes to the game, unless it may stay.
    deadline: Duration,
    may_stay: bool,
    attempts: u32,
}

impl Eviction {
    fn by(deadline: Duration) -> Self {
        Self { deadline, may_stay: false, attempts: 0 }
    }
}

#[derive(Debug)]
pub(crate) struct Mover {
    pub(crate) id: GroupId,
    pub(crate) config: GroupConfig,
    pub(crate) placement: Placement,
    /// False while the link to a worker would cost the game more than the worker saved it.
    pub(crate) is_worth_a_worker: bool,
    /// While it is being shed: the objects that it may have, and the most that it has had.
    pub(crate) allowance: Option<usize>,
    pub(crate) peak: Option<usize>,
    /// What the game says that its own work for the group takes.
    pub(crate) told_cores: f32,
    pub(crate) gpu_percent: Option<f32>,
    /// To its worker.
    pub(crate) link: Option<control::Link>,
    /// What the group costs while it is in the game.
    pub(crate) meter: Meter,
    /// When its objects that are awake may next be counted, and how many they were.
    awake: (Duration, usize),
    is_needy: bool,
    /// When the session last had a gateway.
    connected_at: Duration,
    /// Why it is in the game while it is, and why it went to the worker that it has.
    staying: Reason,
    arrival: Reason,
    last_refusal: Option<String>,
    history: History,
    leases: Vec<Lease>,
    /// For a group that may be watched.
    show: Option<Show>,
    /// With when it is given up on.
    awaited: Option<(Awaited, Duration)>,
    /// The review that was last asked for. Nothing waits for it.
    review: Option<u64>,
    /// The sites that have been granted for this need, and came to nothing.
    tried: Vec<Shun>,
    eviction: Option<Eviction>,
    /// Why the move that is under way was started.
    reason: (Motive, Reason),
    told_of_no_help: Option<Why>,
    local_cores: f32,
    /// When this window began, and how long the screen had waited by then.
    lateness: (Duration, Duration),
}

impl Mover {
    pub(crate) fn new(id: GroupId, config: GroupConfig) -> Self {
        let start = Reason::new(Why::KeepingUp, "every group starts in the game");
        Self {
            id,
            show: config.is_watchable.then(Show::new),
            config,
            placement: Placement::Local,
            is_worth_a_worker: true,
            allowance: None,
            peak: None,
            told_cores: 0.0,
            gpu_percent: None,
            link: None,
            meter: Meter::default(),
            awake: (Duration::ZERO, 0),
            is_needy: false,
            connected_at: Duration::ZERO,
            staying: start.clone(),
            arrival: start.clone(),
            last_refusal: None,
            history: History::default(),
            leases: Vec::new(),
            awaited: None,
            review: None,
            tried: Vec::new(),
            eviction: None,
            reason: (Motive::Need, start),
            told_of_no_help: None,
            local_cores: 0.0,
            lateness: (Duration::ZERO, Duration::ZERO),
        }
    }

    pub(crate) fn holds(&self, id: LeaseId) -> bool {
        self.leases.iter().any(|lease| lease.id == id)
            || self.show.as_ref().is_some_and(|show| show.lease == id)
    }

    pub(crate) fn uses(&self, link: &LinkName) -> bool {
        self.leases.iter().any(|lease| {
            lease.link == *link || lease.direct.as_ref().is_some_and(|(direct, _)| direct == link)
        })
    }

    pub(crate) fn is_busy(&self, owner: &dyn AnyOwner) -> bool {
        self.awaited.is_some() || owner.status().candidate.is_some()
    }

    /// Whether it has a worker, is getting one or is pinned to one.
    pub(crate) fn expects_worker(&self, owner: &dyn AnyOwner) -> bool {
        self.config.pin == Pin::Remote || self.placement != Placement::Local || self.is_busy(owner)
    }

    fn lease(&self, epoch: Epoch) -> Option<&Lease> {
        self.leases.iter().find(|lease| lease.epoch == epoch)
    }

    /// What it takes to step the group in real time where it is, or what the game says if it does the work itself.
    pub(crate) fn cores(&self, owner: &dyn AnyOwner) -> f32 {
        if self.placement == Placement::Local
            && (self.config.engine == Engine::Own || owner.kind() == GroupKind::Graphics)
        {
            return self.told_cores;
        }
        owner.status().step_cost.as_secs_f32() * self.config.tick_hz as f32 * owner.rate()
    }

    pub(crate) fn describe(&self, owner: &dyn AnyOwner) -> control::Group {
        let (Census { objects, awake }, reason) = (owner.roaming_census(), one_line(&self.why().text));
        control::Group {
            name: self.config.name.clone(),
            kind: owner.kind().into(),
            priority: self.config.priority,
            objects: objects as u32,
            cores: self.cores(owner),
            tier: self.placement.tier().into(),
            awake: awake as u32,
            tick_hz: self.config.tick_hz,
            site: self.placement.site().into(),
            allows_peers: self.config.peer_max_speed.is_some(),
            gpu_percent: self.gpu_percent,
            allowance: self.allowance.map(|objects| objects as u32),
            cause: self.why().cause.to_string(),
            reason: reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].into(),
        }
    }

    pub(crate) fn receive(&mut self, owner: &mut dyn AnyOwner, id: LeaseId, at: Instant, packet: Bytes) {
        if let Some(lease) = self.leases.iter().find(|lease| lease.id == id) {
            owner.receive(at, Route::Worker(lease.epoch), packet);
        } else if let Some(show) = &mut self.show {
            show.receive(owner, at, packet);
        }
    }

    /// Advances the group by a frame, and starts any move that concerns it alone.
    pub(crate) fn frame(
        &mut self,
        owner: &mut dyn AnyOwner,
        around: &mut Surroundings<'_>,
        frame: Frame<'_>,
    ) {
        if self.placement == Placement::Local {
            self.local_cores = self.cores(owner);
        }
        owner.frame(frame, &mut |to, packet| match to {
            Route::Worker(epoch) => self
                .lease(epoch)
                .into_iter()
                .for_each(|lease| around.net.send(lease.way(), route(lease.id, &packet))),
            Route::Watcher(_, watcher) => {
                self.show.iter().for_each(|show| show.send(around.net, watcher, &packet))
            }
        });
        self.tell_watchers(owner, around.net, frame.now);
        self.heed(owner, around);
        self.mind_deadline(around);
        self.watch_link(owner, frame.elapsed);
        match (self.config.pin, &self.placement) {
            (Pin::Local, _) => {
                self.take_back(owner, around, (Motive::Need, Reason::new(Why::Pinned, "it is pinned there")))
            }
            (Pin::Remote, Placement::Local) if self.may_ask(owner, around) => {
                self.ask(owner, around, (Motive::Need, Reason::new(Why::Pinned, "it is pinned there")));
            }
            (_, Placement::Local) => {}
            (Pin::Auto, _) if !self.is_worth_a_worker && self.history.may_return(around.frames) => self
                .take_back(
                    owner,
                    around,
                    (
                        Motive::Choice,
                        Reason::new(Why::TooLight, "it has too little planning to need a worker"),
                    ),
                ),
            (_, Placement::Remote { .. }) => self.mind_worker(owner, around),
        }
        // The game's own engine takes a group back on the spot.
        self.heed(owner, around);
        self.judge(owner, around);
    }

    pub(crate) fn take_back(
        &mut self,
        owner: &mut dyn AnyOwner,
        around: &Surroundings<'_>,
        reason: (Motive, Reason),
    ) {
        self.stop_waiting(around.net);
        (self.reason, self.review) = (reason, None);
        owner.take_back();
    }

    fn watch_link(&mut self, owner: &dyn AnyOwner, elapsed: Duration) {
        let Some(stats) = owner.status().link.filter(|stats| stats.rtt.is_some()) else { return };
        let now = [stats.jitter.as_secs_f32() * 1e3, 100.0 * stats.loss];
        let share = if self.link.is_some() { elapsed.div_duration_f32(LINK_MEMORY).min(1.0) } else { 1.0 };
        let link = self.link.get_or_insert_with(|| control::Link {
            site: self.placement.site().into(),
            ..Default::default()
        });
        for (mean, value) in [&mut link.jitter_ms, &mut link.loss_percent].into_iter().zip(now) {
            *mean = (*mean + (value - *mean) * share).clamp(0.0, 6e4);
        }
        link.loss_percent = link.loss_percent.min(100.0);
        // A mobile link that stalls now and then is not a far one.
        link.rtt_ms = (stats.least_rtt.as_secs_f32() * 1e3).min(6e4);
    }

    /// Leaves a worker that is draining or late, and has the site looked at now and then.
    fn mind_worker(&mut self, owner: &mut dyn AnyOwner, around: &mut Surroundings<'_>) {
        let (now, status) = (around.frames.now(), owner.status());
        let mut is_late = false;
        if now - self.lateness.0 >= LATE_WINDOW {
            is_late = status.waited - self.lateness.1 > (now - self.lateness.0).mul_f32(LATE_SHARE);
            self.lateness = (now, status.waited);
        }
        let may_ask = !self.is_busy(owner) && self.history.may_ask(around.frames);
        match self.eviction {
            _ if status.candidate.is_some() => {}
            Some(eviction) if now >= eviction.deadline && eviction.may_stay => self.eviction = None,
            Some(eviction) if now >= eviction.deadline => {
                self.take_back(owner, around, leaving("its worker or gateway is shutting down"))
            }
            _ if self.placement.is_peer() && (is_late || self.eviction.is_some()) => {
                let reason = if is_late { "the peer was late" } else { "the peer is leaving" };
                around.scout.shun(now, self.placement.site(), Fault::Vanished, reason);
                self.eviction = Some(Eviction::by(now));
                self.take_back(owner, around, leaving(reason));
            }
            Some(eviction) if may_ask => {
                self.eviction = Some(Eviction { attempts: eviction.attempts + 1, ..eviction });
                // Its own site first, which needs no decision engine.
                match eviction.attempts % 2 {
                    0 => self.replace(owner, around, "its last worker is shutting down"),
                    _ => self.ask(owner, around, leaving("its last worker is shutting down")),
                }
            }
            None if may_ask && is_late => self.replace(owner, around, "its last worker was late"),
            None if may_ask => self.ask_for_review(owner, around),
            _ => {}
        }
    }

    fn heed(&mut self, owner: &mut dyn AnyOwner, around: &mut Surroundings<'_>) {
        while let Some(notice) = owner.next_notice() {
            match notice {
                Notice::Committed { epoch, took, .. } => {
                    let took = self.lease(epoch).map_or(took, |lease| lease.granted.elapsed());
                    let to = self.lease(epoch).map_or(Placement::Local, |lease| lease.placement.clone());
                    let fallback = match self.eviction {
                        _ if to != Placement::Local => Fallback::None,
                        Some(eviction) if !eviction.may_stay => Fallback::Evicted,
                        _ if self.reason.0 == Motive::BadLink => Fallback::BadLink,
                        _ => Fallback::None,
                    };
                    match (&self.placement, &to) {
                        (Placement::Local, _) => {
                            // What is left of a group that was shed says nothing of the whole.
                            let cores =
                                Some(self.local_cores).filter(|cores| *cores > 0.0 && self.peak.is_none());
                            self.history.offloaded(around.frames, cores);
                        }
                        _ if fallback != Fallback::None => self.history.stranded(around.frames),
                        (_, Placement::Local) => self.history.taken_back(around.frames),
                        _ => {}
                    }
                    let reason = self.reason.clone();
                    self.reason.0 = Motive::Need;
                    self.arrive(owner, around, to, reason, (took, fallback));
                }
                Notice::FellBack { cause, .. } => {
                    if self.placement != Placement::Local {
                        self.history.stranded(around.frames);
                    }
                    blame(around, &self.placement, &cause);
                    let fallback = match cause {
                        Cause::Silence | Cause::Timeout => Fallback::Silence,
                        Cause::Ended(_) | Cause::Withdrawn => Fallback::Ended,
                        Cause::Nonsense(_) => Fallback::Nonsense,
                    };
                    self.arrive(
                        owner,
                        around,
                        Placement::Local,
                        (Motive::Need, Reason::new(Why::WorkerLost, cause.to_string())),
                        (Duration::ZERO, fallback),
                    );
                }
                Notice::Aborted { cause: Cause::Withdrawn, .. } => {}
                Notice::Aborted { epoch, cause } => {
                    let at = self.lease(epoch).map_or(Placement::Local, |lease| lease.placement.clone());
                    // An old worker's failure ends a hand-over too, through no fault of the new one.
                    if owner.status().link.is_some() == (self.placement != Placement::Local) {
                        blame(around, &at, &cause);
                    }
                    self.came_to_nothing(around, at.site(), cause.to_string());
                }
                Notice::Draining(_) => {
                    self.eviction.take_if(|eviction| eviction.may_stay);
                    self.eviction.get_or_insert(Eviction::by(around.frames.now() + DRAIN_LIMIT));
                }
                Notice::Retiring(_) => {
                    let deadline = around.frames.now() + RETIREMENT_STANDS;
                    let eviction =
                        self.eviction.get_or_insert(Eviction { may_stay: true, ..Eviction::by(deadline) });
                    eviction.deadline = if eviction.may_stay { deadline } else { eviction.deadline };
                }
                Notice::Finished(epoch) => self.release(around.net, |lease| lease.epoch == epoch),
            }
        }
    }

    fn arrive(
        &mut self,
        owner: &dyn AnyOwner,
        around: &mut Surroundings<'_>,
        to: Placement,
        (motive, reason): (Motive, Reason),
        (took, fallback): (Duration, Fallback),
    ) {
        self.stop_waiting(around.net);
        if (&self.placement, &to) != (&Placement::Local, &Placement::Local) {
            let moved = Move {
                group: self.config.name.clone(),
                from: self.placement.tier().into(),
                to: to.tier().into(),
                site: to.site().into(),
                took_ms: took.as_secs_f32() * 1e3,
                fallback: fallback.into(),
                reason: reason.text.to_string(),
                ago_ms: 0,
            };
            around.telemetry.note_move(moved, around.frames);
        }
        around.frames.mark_change();
        around.telemetry.has_changed = true;
        // A group that lost its worker is only going back to where it chose to be.
        let is_resuming = self.placement == Placement::Local && self.history.was_forced();
        self.history.moved(around.frames, if is_resuming { Motive::Need } else { motive });
        (self.link, self.review, self.tried) = (None, None, Vec::new());
        (self.placement, self.eviction, self.told_of_no_help) = (to.clone(), None, None);
        self.lateness = (around.frames.now(), owner.status().waited);
        (self.staying, self.arrival, self.last_refusal) = (reason.clone(), reason.clone(), None);
        (self.meter, self.is_needy) = (Meter::default(), false);
        around.journal.tell(Event::Moved {
            group: self.id,
            name: self.config.name.clone(),
            to,
            cause: reason.cause,
            reason: reason.text.into(),
            took,
        });
    }
}

/// The reason to move away from a worker that is shutting down or late.
fn leaving(text: &'static str) -> (Motive, Reason) {
    (Motive::Need, Reason::new(Why::WorkerLeaving, text))
}

/// Shuns a peer that has failed. A site's other workers may yet do.
fn blame(around: &mut Surroundings<'_>, at: &Placement, cause: &Cause) {
    if at.is_peer() {
        let fault = if matches!(cause, Cause::Nonsense(_)) { Fault::Nonsense } else { Fault::Vanished };
        around.scout.shun(around.frames.now(), at.site(), fault, &cause.to_string());
    }
}
