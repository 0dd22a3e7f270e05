//! Gets one group its leases, and moves it to a worker, between workers and back to the game.

mod evaluation;
mod leases;
mod requests;
mod spare_core;
mod watch_channel;

use std::time::{Duration, Instant};

use bytes::Bytes;
pub(crate) use evaluation::ExpectedLoad;
use fogline_lease::{Endpoint, Frame, LeaseEndCause, Notice, OwnerEndpoint};
use fogline_policy::{CostMeter, Frames, MoveHistory, MoveReason, Overrun, SiteFault};
use fogline_protocol::{
    Epoch, GroupKind, LeaseId,
    control::{self, Ejection, Fallback, Move},
    limits::MAX_REASON_BYTES,
    one_line,
};
use leases::GroupLease;
use requests::Pending;
use spare_core::SpareCoreState;
use watch_channel::WatchChannel;

use crate::{
    Engine, Event, GroupConfig, GroupId, LogLevel, Pin, Placement, PlacementCause,
    cause::Reason,
    event::EventSink,
    net::{LinkName, Net},
    owner::{AnyOwner, ObjectCounts},
    site_prober::SiteProber,
    telemetry::Telemetry,
};

/// A lease's jitter and loss are judged by their means over about this long.
const LINK_SMOOTHING: Duration = Duration::from_secs(2);
/// How long a group looks for another worker before it leaves a draining one for the game.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a group looks for another worker after its own last said that it is retiring, which it says every 3 s.
const RETIREMENT_TTL: Duration = Duration::from_secs(5);
/// A worker is late if the screen waits for it for this share of a window. Another is then tried.
const LATE_SHARE: f32 = 0.25;
const LATE_WINDOW: Duration = Duration::from_secs(5);
/// A group that has left a narrow link waits this long before it asks again. The link would not carry it at that size,
/// and the work of a hand-over would make shedding cut too deep.
const NARROW_LINK_WAIT: Duration = Duration::from_millis(1_500);

/// The parts of its session that a group works with.
pub(crate) struct SessionContext<'a> {
    pub(crate) net: &'a mut Net,
    pub(crate) frames: &'a mut Frames,
    pub(crate) events: &'a mut EventSink,
    pub(crate) telemetry: &'a mut Telemetry,
    pub(crate) prober: &'a mut SiteProber,
    pub(crate) has_spare_cores: bool,
}

/// Why a move was started.
#[derive(Debug, Clone)]
pub(crate) struct MoveTrigger {
    /// How the move counts in the group's history.
    kind: MoveReason,
    /// The reason that the game is given.
    reason: Reason,
}

impl MoveTrigger {
    pub(crate) fn new(kind: MoveReason, reason: Reason) -> Self {
        Self { kind, reason }
    }
}

/// A group's need to leave its worker.
#[derive(Debug, Clone, Copy)]
struct Eviction {
    /// When the group stops looking for another worker. It then returns to the game, unless `may_stay` is set.
    deadline: Duration,
    may_stay: bool,
    attempts: u32,
}

impl Eviction {
    fn by(deadline: Duration) -> Self {
        Self { deadline, may_stay: false, attempts: 0 }
    }
}

/// Decides where one group runs, and holds its requests and leases.
#[derive(Debug)]
pub(crate) struct PlacementController {
    pub(crate) id: GroupId,
    pub(crate) config: GroupConfig,
    pub(crate) placement: Placement,
    /// False while the link to a worker would cost the game more than the worker saved it.
    pub(crate) is_worth_a_worker: bool,
    /// The number of objects that the group may have, while it is being shed.
    pub(crate) allowance: Option<usize>,
    /// The most objects that the group has had, while it is being shed.
    pub(crate) peak: Option<usize>,
    /// What the game says that its own work for the group takes.
    pub(crate) reported_cores: f32,
    pub(crate) gpu_percent: Option<f32>,
    /// The measurements of the link to the group's worker.
    pub(crate) link: Option<control::Link>,
    /// What the group costs while it is in the game.
    pub(crate) meter: CostMeter,
    /// The latest run of frames that the group itself has made too long.
    pub(crate) overrun: Overrun,
    pub(crate) expected_load: Option<ExpectedLoad>,
    spare_core: SpareCoreState,
    /// How many objects were awake when they were last counted.
    awake_count: usize,
    /// When the awake objects may next be counted.
    count_awake_at: Duration,
    wants_worker: bool,
    /// When the session last had a gateway.
    connected_at: Duration,
    /// Why the group is in the game, while it is.
    local_reason: Reason,
    /// Why the group went to the worker that it has.
    remote_reason: Reason,
    last_refusal: Option<String>,
    history: MoveHistory,
    leases: Vec<GroupLease>,
    /// The channel to the group's watchers, if it is watchable.
    watch_channel: Option<WatchChannel>,
    /// The answer that the group is waiting for, and when it gives up.
    pending: Option<(Pending, Duration)>,
    /// The id of the last request to review the group's site. Nothing waits for its answer.
    review: Option<u64>,
    /// The sites that were granted in the current search for a worker, and did not take the group.
    tried: Vec<Ejection>,
    eviction: Option<Eviction>,
    /// Why the move that is under way was started.
    trigger: MoveTrigger,
    last_no_help_cause: Option<PlacementCause>,
    /// The cores that the group took when it was last in the game.
    local_cores: f32,
    /// When the current `LATE_WINDOW` began.
    late_window_began: Duration,
    /// How long the screen had waited for workers, in all, when that window began.
    waited_before_window: Duration,
}

impl PlacementController {
    pub(crate) fn new(id: GroupId, config: GroupConfig) -> Self {
        let start = Reason::new(PlacementCause::KeepingUp, "every group starts in the game");
        Self {
            id,
            watch_channel: config.is_watchable.then(WatchChannel::new),
            config,
            placement: Placement::Local,
            is_worth_a_worker: true,
            allowance: None,
            peak: None,
            reported_cores: 0.0,
            gpu_percent: None,
            link: None,
            meter: CostMeter::default(),
            overrun: Overrun::default(),
            expected_load: None,
            spare_core: SpareCoreState::default(),
            awake_count: 0,
            count_awake_at: Duration::ZERO,
            wants_worker: false,
            connected_at: Duration::ZERO,
            local_reason: start.clone(),
            remote_reason: start.clone(),
            last_refusal: None,
            history: MoveHistory::default(),
            leases: Vec::new(),
            pending: None,
            review: None,
            tried: Vec::new(),
            eviction: None,
            trigger: MoveTrigger::new(MoveReason::Forced, start),
            last_no_help_cause: None,
            local_cores: 0.0,
            late_window_began: Duration::ZERO,
            waited_before_window: Duration::ZERO,
        }
    }

    pub(crate) fn holds(&self, id: LeaseId) -> bool {
        self.leases.iter().any(|lease| lease.id == id)
            || self.watch_channel.as_ref().is_some_and(|watch_channel| watch_channel.lease == id)
    }

    pub(crate) fn uses(&self, link: &LinkName) -> bool {
        self.leases.iter().any(|lease| {
            lease.link == *link || lease.direct.as_ref().is_some_and(|(direct, _)| direct == link)
        })
    }

    /// Whether a request or a hand-over is under way.
    pub(crate) fn is_busy(&self, owner: &dyn AnyOwner) -> bool {
        self.pending.is_some() || owner.status().candidate.is_some()
    }

    /// Whether the group has a worker, is getting one or is pinned to one.
    pub(crate) fn expects_worker(&self, owner: &dyn AnyOwner) -> bool {
        matches!(self.config.pin, Pin::Remote | Pin::Thread)
            || self.placement != Placement::Local
            || self.is_busy(owner)
    }

    fn lease(&self, epoch: Epoch) -> Option<&GroupLease> {
        self.leases.iter().find(|lease| lease.epoch == epoch)
    }

    /// The cores that it takes to step the group in real time where it is. If the game does the work itself, this is
    /// the figure that the game has reported.
    pub(crate) fn cores(&self, owner: &dyn AnyOwner) -> f32 {
        if self.placement == Placement::Local
            && (self.config.engine == Engine::Own || owner.kind() == GroupKind::Graphics)
        {
            return self.reported_cores;
        }
        owner.status().step_cost.as_secs_f32() * self.config.tick_hz as f32 * owner.rate()
    }

    pub(crate) fn describe(&self, owner: &dyn AnyOwner) -> control::Group {
        let ObjectCounts { objects, awake } = owner.movable_counts();
        let place = if self.placement == Placement::Thread { "on a spare core: " } else { "" };
        let reason = one_line(&format!("{place}{}", self.placement_reason().text));
        control::Group {
            name: self.config.name.clone(),
            kind: owner.kind().into(),
            revision: owner.revision(),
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
            cause: self.placement_reason().cause.to_string(),
            reason: reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].into(),
        }
    }

    pub(crate) fn receive(
        &mut self,
        owner: &mut dyn AnyOwner,
        net: &Net,
        id: LeaseId,
        at: Instant,
        packet: Bytes,
    ) {
        if let Some(lease) = self.leases.iter().find(|lease| lease.id == id) {
            owner.receive(at, OwnerEndpoint::Worker(lease.epoch), packet);
        } else if let Some((epoch, watcher, packet)) =
            self.watch_channel.as_mut().and_then(|watch_channel| watch_channel.receive(at, packet))
        {
            match self.lease(epoch).filter(|lease| lease.placement == Placement::Thread) {
                Some(lease) => net.driver.send_to_thread(lease.id, Endpoint::Watcher(watcher), packet),
                None => owner.receive(at, OwnerEndpoint::Watcher(epoch, watcher), packet),
            }
        }
    }

    /// Advances the group by a frame, and starts any move that concerns it alone.
    pub(crate) fn frame(
        &mut self,
        owner: &mut dyn AnyOwner,
        context: &mut SessionContext<'_>,
        frame: Frame<'_>,
    ) {
        if self.placement == Placement::Local {
            self.local_cores = self.cores(owner);
        }
        owner.set_leaves_narrow_links(self.config.pin == Pin::Auto);
        owner.frame(frame, &mut |to, packet| match to {
            OwnerEndpoint::Worker(epoch) => {
                if let Some(lease) = self.lease(epoch) {
                    lease.send(context.net, packet);
                }
            }
            OwnerEndpoint::Watcher(_, watcher) => self.send_to_watcher(context.net, watcher, &packet),
        });
        self.notify_watchers(owner, context.net, frame.now);
        self.handle_notices(owner, context);
        self.check_deadline(context);
        self.update_link_stats(owner, frame.elapsed);
        match (self.config.pin, &self.placement) {
            (Pin::Local, _) => self.take_back(owner, context, pinned_trigger()),
            (Pin::Remote, Placement::Local | Placement::Thread) if self.may_ask(owner, context) => {
                self.ask(owner, context, pinned_trigger())
            }
            (Pin::Thread, Placement::Local) if self.may_use_spare_core(owner, context) => {
                self.move_to_spare_core(owner, context, pinned_trigger());
            }
            (Pin::Thread, Placement::Remote { .. }) => self.take_back(owner, context, pinned_trigger()),
            (_, Placement::Local) => {}
            (Pin::Auto, _) if !self.is_worth_a_worker && self.history.may_return(context.frames) => self
                .take_back(
                    owner,
                    context,
                    MoveTrigger::new(
                        MoveReason::Choice,
                        Reason::new(PlacementCause::TooLight, "it has too little work to need a worker"),
                    ),
                ),
            (Pin::Auto, Placement::Thread) => self.check_spare_core(owner, context),
            (_, Placement::Thread) => {}
            (_, Placement::Remote { .. }) => self.check_worker(owner, context),
        }
        // A take-back from a peer completes at once, so there may be new notices.
        self.handle_notices(owner, context);
        self.evaluate(owner, context);
    }

    pub(crate) fn take_back(
        &mut self,
        owner: &mut dyn AnyOwner,
        context: &SessionContext<'_>,
        trigger: MoveTrigger,
    ) {
        self.stop_waiting(context.net);
        self.trigger = trigger;
        self.review = None;
        owner.take_back();
    }

    fn update_link_stats(&mut self, owner: &dyn AnyOwner, elapsed: Duration) {
        let Some(stats) = owner.status().link.filter(|stats| stats.rtt.is_some()) else { return };
        if self.placement == Placement::Thread {
            return;
        }
        let latest = [stats.jitter.as_secs_f32() * 1e3, 100.0 * stats.loss];
        let share = if self.link.is_some() { elapsed.div_duration_f32(LINK_SMOOTHING).min(1.0) } else { 1.0 };
        let link = self.link.get_or_insert_with(|| control::Link {
            site: self.placement.site().into(),
            ..Default::default()
        });
        for (mean, value) in [&mut link.jitter_ms, &mut link.loss_percent].into_iter().zip(latest) {
            *mean = (*mean + (value - *mean) * share).clamp(0.0, 6e4);
        }
        link.loss_percent = link.loss_percent.min(100.0);
        // The least round trip is used, so that a mobile link that stalls now and then does not look distant.
        link.rtt_ms = (stats.least_rtt.as_secs_f32() * 1e3).min(6e4);
    }

    /// Whether the screen has waited too much in a `LATE_WINDOW`, if one has just ended.
    fn judge_lateness(&mut self, now: Duration, waited: Duration) -> Option<bool> {
        let window = Some(now - self.late_window_began).filter(|window| *window >= LATE_WINDOW)?;
        self.late_window_began = now;
        Some(waited - std::mem::replace(&mut self.waited_before_window, waited) > window.mul_f32(LATE_SHARE))
    }

    /// Leaves a worker that is draining or late, and now and then asks the decision engine to review the site.
    fn check_worker(&mut self, owner: &mut dyn AnyOwner, context: &mut SessionContext<'_>) {
        let now = context.frames.now();
        let status = owner.status();
        let is_late = self.judge_lateness(now, status.waited) == Some(true);
        let may_ask = !self.is_busy(owner) && self.history.may_ask(context.frames);
        match self.eviction {
            _ if status.candidate.is_some() => {}
            Some(eviction) if now >= eviction.deadline && eviction.may_stay => self.eviction = None,
            Some(eviction) if now >= eviction.deadline => self.take_back(
                owner,
                context,
                worker_leaving_trigger("its worker or gateway is shutting down"),
            ),
            _ if self.placement.is_peer() && (is_late || self.eviction.is_some()) => {
                let reason = if is_late { "the peer was late" } else { "the peer is leaving" };
                context.prober.eject(now, self.placement.site(), SiteFault::PeerLost, reason);
                self.eviction = Some(Eviction::by(now));
                self.take_back(owner, context, worker_leaving_trigger(reason));
            }
            Some(eviction) if may_ask => {
                self.eviction = Some(Eviction { attempts: eviction.attempts + 1, ..eviction });
                // Attempts alternate between the group's own site, which needs no decision engine, and any site.
                match eviction.attempts % 2 {
                    0 => self.replace(owner, context, "its last worker is shutting down"),
                    _ => self.ask(owner, context, worker_leaving_trigger("its last worker is shutting down")),
                }
            }
            None if may_ask && is_late => self.replace(owner, context, "its last worker was late"),
            None if may_ask => self.ask_for_review(owner, context),
            _ => {}
        }
    }

    fn handle_notices(&mut self, owner: &mut dyn AnyOwner, context: &mut SessionContext<'_>) {
        while let Some(notice) = owner.next_notice() {
            match notice {
                Notice::Committed { epoch, took, .. } => {
                    let took = self.lease(epoch).map_or(took, |lease| context.net.now() - lease.granted);
                    let to = self.lease(epoch).map_or(Placement::Local, |lease| lease.placement.clone());
                    let fallback = match self.eviction {
                        _ if to != Placement::Local => Fallback::None,
                        Some(eviction) if !eviction.may_stay => Fallback::Evicted,
                        _ if self.trigger.kind == MoveReason::BadLink => Fallback::BadLink,
                        _ => Fallback::None,
                    };
                    match (&self.placement, &to) {
                        (Placement::Local, _) => {
                            // The cost of a group that has been shed says nothing of its cost at full size.
                            let cores =
                                Some(self.local_cores).filter(|cores| *cores > 0.0 && self.peak.is_none());
                            self.history.offloaded(context.frames, cores);
                        }
                        _ if fallback != Fallback::None => self.history.worker_lost(context.frames),
                        (_, Placement::Local) => self.history.taken_back(context.frames),
                        _ => {}
                    }
                    let trigger = self.trigger.clone();
                    self.trigger.kind = MoveReason::Forced;
                    self.complete_move(owner, context, to, trigger, took, fallback);
                }
                Notice::FellBack { cause, .. } => {
                    if self.placement != Placement::Local {
                        self.history.worker_lost(context.frames);
                    }
                    if self.placement == Placement::Thread {
                        self.spare_core.on_failure(context.frames.now());
                    }
                    if cause == LeaseEndCause::NarrowLink {
                        self.history.put_off(context.frames, NARROW_LINK_WAIT);
                    }
                    eject_if_peer(context, &self.placement, &cause);
                    let fallback = match cause {
                        LeaseEndCause::Silence | LeaseEndCause::Timeout => Fallback::Silence,
                        LeaseEndCause::Ended(_) | LeaseEndCause::Withdrawn => Fallback::Ended,
                        LeaseEndCause::Nonsense(_) => Fallback::Nonsense,
                        LeaseEndCause::NarrowLink => Fallback::BadLink,
                    };
                    let placement_cause = if fallback == Fallback::BadLink {
                        PlacementCause::BadLink
                    } else {
                        PlacementCause::WorkerLost
                    };
                    self.complete_move(
                        owner,
                        context,
                        Placement::Local,
                        MoveTrigger::new(MoveReason::Forced, Reason::new(placement_cause, cause.to_string())),
                        Duration::ZERO,
                        fallback,
                    );
                }
                Notice::Aborted { cause: LeaseEndCause::Withdrawn, .. } => {}
                // The site is not at fault, and the group may be smaller by the next attempt.
                Notice::Aborted { cause: cause @ LeaseEndCause::NarrowLink, .. } => {
                    self.history.refused(context.frames);
                    context
                        .events
                        .log(LogLevel::Info, format_args!("{} has not moved: {cause}", self.config.name));
                    self.last_refusal = Some(cause.to_string());
                }
                Notice::Aborted { epoch, cause }
                    if self.lease(epoch).is_some_and(|lease| lease.placement == Placement::Thread) =>
                {
                    self.on_spare_core_refused(context, &cause.to_string())
                }
                Notice::Aborted { epoch, cause } => {
                    let at = self.lease(epoch).map_or(Placement::Local, |lease| lease.placement.clone());
                    // An old worker's failure ends a hand-over too, through no fault of the new one.
                    if owner.status().link.is_some() == (self.placement != Placement::Local) {
                        eject_if_peer(context, &at, &cause);
                    }
                    self.on_attempt_failed(context, at.site(), cause.to_string());
                }
                Notice::Draining(_) => {
                    self.eviction.take_if(|eviction| eviction.may_stay);
                    self.eviction.get_or_insert(Eviction::by(context.frames.now() + DRAIN_TIMEOUT));
                }
                Notice::Retiring(_) => {
                    let deadline = context.frames.now() + RETIREMENT_TTL;
                    let eviction =
                        self.eviction.get_or_insert(Eviction { may_stay: true, ..Eviction::by(deadline) });
                    eviction.deadline = if eviction.may_stay { deadline } else { eviction.deadline };
                }
                Notice::Finished(epoch) => self.release(context.net, |lease| lease.epoch == epoch),
            }
        }
    }

    fn complete_move(
        &mut self,
        owner: &dyn AnyOwner,
        context: &mut SessionContext<'_>,
        to: Placement,
        trigger: MoveTrigger,
        took: Duration,
        fallback: Fallback,
    ) {
        let MoveTrigger { kind, reason } = trigger;
        self.stop_waiting(context.net);
        // To the platform, a group on a spare core is still in the game.
        if !(self.placement.site().is_empty() && to.site().is_empty()) {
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
            context.telemetry.record_move(moved, context.frames);
        }
        context.frames.mark_change();
        context.telemetry.has_changed = true;
        // A group that lost its worker is only going back to where it chose to be.
        let is_resuming = self.placement == Placement::Local && self.history.was_forced();
        self.history.moved(context.frames, if is_resuming { MoveReason::Forced } else { kind });
        self.link = None;
        self.review = None;
        self.tried = Vec::new();
        self.placement = to.clone();
        self.eviction = None;
        self.last_no_help_cause = None;
        self.late_window_began = context.frames.now();
        self.waited_before_window = owner.status().waited;
        self.local_reason = reason.clone();
        self.remote_reason = reason.clone();
        self.last_refusal = None;
        self.meter = CostMeter::default();
        self.overrun = Overrun::default();
        self.spare_core.is_late = false;
        self.wants_worker = false;
        context.events.emit(Event::Moved {
            group: self.id,
            name: self.config.name.clone(),
            to,
            cause: reason.cause,
            reason: reason.text.into(),
            took,
        });
    }
}

fn pinned_trigger() -> MoveTrigger {
    MoveTrigger::new(MoveReason::Forced, Reason::new(PlacementCause::Pinned, "it is pinned there"))
}

/// The trigger for a move away from a worker that is shutting down or late.
fn worker_leaving_trigger(text: &'static str) -> MoveTrigger {
    MoveTrigger::new(MoveReason::Forced, Reason::new(PlacementCause::WorkerLeaving, text))
}

/// Ejects a peer that has failed. Any other site is kept, because its other workers may still serve.
fn eject_if_peer(context: &mut SessionContext<'_>, at: &Placement, cause: &LeaseEndCause) {
    if at.is_peer() {
        let fault = if matches!(cause, LeaseEndCause::Nonsense(_)) {
            SiteFault::Nonsense
        } else {
            SiteFault::PeerLost
        };
        context.prober.eject(context.frames.now(), at.site(), fault, &cause.to_string());
    }
}
