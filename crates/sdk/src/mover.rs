//! Gets one group its leases, and moves it out, across and back.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_policy::{Frames, History};
use fogline_protocol::{
    Epoch, LeaseId,
    control::{self, Ask, Decision, Open, open::Permission},
    lease::Ticket,
    route,
};
use fogline_runner::{Cause, Frame, Notice, Route};

use crate::{
    Engine, Event, GroupConfig, GroupId, LogLevel, Pin, Placement,
    event::Journal,
    net::{LinkName, Net, Order},
    owner::{AnyOwner, Census},
};

/// How long a decision or a lease is waited for. It covers dialling another site.
const ANSWER_LIMIT: Duration = Duration::from_secs(6);
/// How long a group looks for another worker before it leaves a draining one for the game.
const DRAIN_LIMIT: Duration = Duration::from_secs(3);
/// A worker is late if the screen waits for it for this share of a window. Another is then tried.
const LATE_SHARE: f32 = 0.25;
const LATE_WINDOW: Duration = Duration::from_secs(5);

/// The parts of its session that a group works with.
pub(crate) struct Surroundings<'a> {
    pub(crate) net: &'a mut Net,
    pub(crate) frames: &'a mut Frames,
    pub(crate) journal: &'a mut Journal,
    pub(crate) target_fps: f32,
}

#[derive(Debug)]
struct Lease {
    id: LeaseId,
    epoch: Epoch,
    link: LinkName,
    placement: Placement,
    /// `None` until it is opened.
    ticket: Option<Ticket>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Awaited {
    Decision(u64),
    Lease(LeaseId),
}

/// A group's need to leave its worker.
#[derive(Debug, Clone, Copy)]
struct Eviction {
    /// When it goes to the game, if no worker has been found.
    deadline: Duration,
    attempts: u32,
}

#[derive(Debug)]
pub(crate) struct Mover {
    pub(crate) id: GroupId,
    pub(crate) config: GroupConfig,
    pub(crate) placement: Placement,
    /// False while the link to a worker would cost the game more than the worker saved it.
    pub(crate) is_worth_a_worker: bool,
    history: History,
    leases: Vec<Lease>,
    awaited: Option<(Awaited, Duration)>,
    eviction: Option<Eviction>,
    /// Why the move that is under way was started.
    reason: String,
    has_told_of_refusal: bool,
    local_cores: f32,
    /// When this window began, and how long the screen had waited by then.
    lateness: (Duration, Duration),
}

impl Mover {
    pub(crate) fn new(id: GroupId, config: GroupConfig) -> Self {
        let (history, leases, reason, lateness) = Default::default();
        Self {
            id,
            config,
            placement: Placement::Local,
            is_worth_a_worker: true,
            history,
            leases,
            awaited: None,
            eviction: None,
            reason,
            has_told_of_refusal: false,
            local_cores: 0.0,
            lateness,
        }
    }

    pub(crate) fn holds(&self, id: LeaseId) -> bool {
        self.leases.iter().any(|lease| lease.id == id)
    }

    pub(crate) fn uses(&self, link: &LinkName) -> bool {
        self.leases.iter().any(|lease| lease.link == *link)
    }

    pub(crate) fn awaits(&self, decision: &Decision) -> bool {
        self.awaited.is_some_and(|(awaited, _)| awaited == Awaited::Decision(decision.request))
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

    /// What it takes to step the group in real time where it is, or 0 if the game steps it itself.
    pub(crate) fn cores(&self, owner: &dyn AnyOwner) -> f32 {
        let is_known = self.config.engine == Engine::Sdk || self.placement != Placement::Local;
        owner.status().step_cost.as_secs_f32()
            * self.config.tick_hz as f32
            * owner.rate()
            * f32::from(is_known)
    }

    pub(crate) fn describe(&self, owner: &dyn AnyOwner) -> control::Group {
        let Census { objects, awake } = owner.roaming_census();
        control::Group {
            name: self.config.name.clone(),
            kind: owner.kind().into(),
            priority: self.config.priority,
            objects: objects as u32,
            cores: self.cores(owner),
            tier: self.placement.tier().into(),
            awake: awake as u32,
            tick_hz: self.config.tick_hz,
        }
    }

    pub(crate) fn receive(&self, owner: &mut dyn AnyOwner, id: LeaseId, at: Instant, packet: Bytes) {
        if let Some(lease) = self.leases.iter().find(|lease| lease.id == id) {
            owner.receive(at, lease.epoch, packet);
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
        owner.frame(frame, &mut |to, packet| {
            if let Route::Worker(epoch) = to
                && let Some(lease) = self.lease(epoch)
            {
                around.net.send(&lease.link, route(lease.id, &packet));
            }
        });
        self.heed(owner, around);
        if self.awaited.is_some_and(|(_, since)| around.frames.now() > since + ANSWER_LIMIT) {
            self.refused(around, "the gateway did not answer".into());
        }
        match (self.config.pin, &self.placement) {
            (Pin::Local, _) => self.take_back(owner, around, "it is pinned there"),
            (Pin::Remote, Placement::Local) if self.may_ask(owner, around) => {
                self.ask(owner, around, "it is pinned there".into());
            }
            (_, Placement::Local) => {}
            (Pin::Auto, _) if !self.is_worth_a_worker => {
                self.take_back(owner, around, "it has too little planning to need a worker")
            }
            (_, Placement::Remote { .. }) => self.mind_worker(owner, around),
        }
        // The game's own engine takes a group back on the spot.
        self.heed(owner, around);
    }

    /// Whether it is in the game, and should be the next to go if its priority says so.
    pub(crate) fn wants_help(&mut self, owner: &dyn AnyOwner, around: &Surroundings<'_>) -> bool {
        self.config.pin == Pin::Auto
            && self.is_worth_a_worker
            && self.placement == Placement::Local
            && self.history.needs_help(around.frames, around.target_fps)
            && self.may_ask(owner, around)
            && owner.census().awake > 0
    }

    /// Whether it is on a worker, and the game has had room for it for long enough. Call it every frame.
    pub(crate) fn fits_again(&mut self, owner: &dyn AnyOwner, around: &Surroundings<'_>) -> bool {
        let cores = self.cores(owner);
        self.history.fits_again(around.frames, around.target_fps, cores) && self.config.pin == Pin::Auto
    }

    fn may_ask(&self, owner: &dyn AnyOwner, around: &Surroundings<'_>) -> bool {
        !self.is_busy(owner) && self.history.may_ask(around.frames) && around.net.is_connected()
    }

    pub(crate) fn ask(&mut self, owner: &dyn AnyOwner, around: &Surroundings<'_>, reason: String) {
        let (request, group) = (fastrand::u64(..), Some(self.describe(owner)));
        let (fps, target_fps) = (around.frames.last_second().fps, around.target_fps);
        around.net.order(&None, Order::Ask(Ask { request, group, fps, target_fps, ..Ask::default() }));
        (self.awaited, self.reason) = (Some((Awaited::Decision(request), around.frames.now())), reason);
    }

    pub(crate) fn take_back(&mut self, owner: &mut dyn AnyOwner, around: &Surroundings<'_>, reason: &str) {
        self.stop_waiting(around.net);
        reason.clone_into(&mut self.reason);
        owner.take_back();
    }

    /// Leaves a worker that is draining or late.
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
            Some(eviction) if now >= eviction.deadline => {
                self.take_back(owner, around, "its worker or gateway is shutting down")
            }
            Some(eviction) if may_ask => {
                self.eviction = Some(Eviction { attempts: eviction.attempts + 1, ..eviction });
                // Its own site first, which needs no decision engine.
                match eviction.attempts % 2 {
                    0 => self.replace(owner, around, "its last worker is shutting down"),
                    _ => self.ask(owner, around, "its last worker is shutting down".into()),
                }
            }
            None if may_ask && is_late => self.replace(owner, around, "its last worker was late"),
            _ => {}
        }
    }

    fn replace(&mut self, owner: &mut dyn AnyOwner, around: &Surroundings<'_>, reason: &str) {
        if let Some(Lease { link, placement, ticket: Some(ticket), .. }) = self.lease(owner.status().epoch) {
            self.open(owner, around, (link.clone(), placement.clone()), Permission::Replaces(ticket.clone()));
            self.reason = reason.into();
        }
    }

    fn open(
        &mut self,
        owner: &mut dyn AnyOwner,
        around: &Surroundings<'_>,
        (link, placement): (LinkName, Placement),
        permission: Permission,
    ) {
        let (id, epoch, group) = (LeaseId(fastrand::u32(..)), owner.propose(), Some(self.describe(owner)));
        around.net.order(
            &link,
            Order::Open(Open { lease: id.0, epoch: epoch.0, group, permission: Some(permission) }),
        );
        self.leases.push(Lease { id, epoch, link, placement, ticket: None });
        self.awaited = Some((Awaited::Lease(id), around.frames.now()));
    }

    pub(crate) fn on_decision(
        &mut self,
        owner: &mut dyn AnyOwner,
        around: &mut Surroundings<'_>,
        decision: Decision,
    ) {
        let Some(site) = decision.site else { return self.refused(around, decision.reason) };
        let link = around.net.link_to(&site);
        self.open(owner, around, (link, Placement::at(&site)), Permission::Grant(decision.grant));
    }

    pub(crate) fn on_opened(&mut self, owner: &mut dyn AnyOwner, around: &Surroundings<'_>, ticket: Ticket) {
        let current = self.lease(owner.status().epoch).map(|lease| lease.link.clone());
        let id = LeaseId(ticket.lease);
        let Some(lease) = self.leases.iter_mut().find(|lease| lease.id == id && lease.ticket.is_none())
        else {
            return;
        };
        let same_site = current.is_some_and(|link| link == lease.link).then(|| ticket.clone());
        (lease.ticket, self.awaited) = (Some(ticket), None);
        if owner.hand_over(lease.epoch, same_site).is_err() {
            self.release(around.net, |lease| lease.id == id);
        }
    }

    pub(crate) fn on_refusal(
        &mut self,
        owner: &mut dyn AnyOwner,
        around: &mut Surroundings<'_>,
        id: LeaseId,
        reason: String,
    ) {
        match self.leases.iter().find(|lease| lease.id == id) {
            Some(Lease { ticket: Some(_), epoch, .. }) => owner.lease_ended(*epoch, &reason),
            Some(_) => self.refused(around, reason),
            None => {}
        }
    }

    pub(crate) fn on_stranding(&mut self, owner: &dyn AnyOwner, id: LeaseId) {
        if self.lease(owner.status().epoch).is_some_and(|lease| lease.id == id) {
            self.eviction = Some(Eviction { deadline: Duration::ZERO, attempts: 0 });
        }
    }

    fn refused(&mut self, around: &mut Surroundings<'_>, reason: String) {
        self.stop_waiting(around.net);
        self.history.refused(around.frames);
        let event = Event::NoHelp { group: self.id, name: self.config.name.clone(), reason };
        if std::mem::replace(&mut self.has_told_of_refusal, true) {
            around.journal.log(LogLevel::Debug, event);
        } else {
            around.journal.tell(event);
        }
    }

    fn heed(&mut self, owner: &mut dyn AnyOwner, around: &mut Surroundings<'_>) {
        while let Some(notice) = owner.next_notice() {
            match notice {
                Notice::Committed { epoch, took, .. } => {
                    let to = self.lease(epoch).map_or(Placement::Local, |lease| lease.placement.clone());
                    match (&self.placement, &to) {
                        (Placement::Local, _) => {
                            self.history.offloaded(
                                around.frames,
                                Some(self.local_cores).filter(|cores| *cores > 0.0),
                            );
                        }
                        (_, Placement::Local) if self.eviction.is_some() => {
                            self.history.stranded(around.frames)
                        }
                        (_, Placement::Local) => self.history.taken_back(around.frames),
                        _ => {}
                    }
                    let reason = std::mem::take(&mut self.reason);
                    self.arrive(owner, around, to, reason, took);
                }
                Notice::FellBack { cause, .. } => {
                    if self.placement != Placement::Local {
                        self.history.stranded(around.frames);
                    }
                    self.arrive(owner, around, Placement::Local, cause.to_string(), Duration::ZERO);
                }
                Notice::Aborted { cause: Cause::Withdrawn, .. } => {}
                Notice::Aborted { cause, .. } => self.refused(around, cause.to_string()),
                Notice::Draining(_) => {
                    self.eviction
                        .get_or_insert(Eviction { deadline: around.frames.now() + DRAIN_LIMIT, attempts: 0 });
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
        reason: String,
        took: Duration,
    ) {
        self.stop_waiting(around.net);
        around.frames.mark_change();
        (self.placement, self.eviction, self.has_told_of_refusal) = (to.clone(), None, false);
        self.lateness = (around.frames.now(), owner.status().waited);
        around.journal.tell(Event::Moved {
            group: self.id,
            name: self.config.name.clone(),
            to,
            reason,
            took,
        });
    }

    fn stop_waiting(&mut self, net: &Net) {
        if let Some((Awaited::Lease(id), _)) = self.awaited.take() {
            self.release(net, |lease| lease.id == id);
        }
    }

    fn release(&mut self, net: &Net, is_done: impl Fn(&Lease) -> bool) {
        for lease in self.leases.extract_if(.., |lease| is_done(lease)) {
            net.order(&lease.link, Order::Release(lease.id));
        }
    }

    pub(crate) fn release_all(&mut self, net: &Net) {
        self.awaited = None;
        self.release(net, |_| true);
    }
}
