//! Asking the decision engine where a group should run, and acting on its answer.

use std::time::Duration;

use fogline_policy::{Fault, GRAPHICS, Motive};
use fogline_protocol::{
    LeaseId,
    control::{self, Ask, Decision, Review, Shun, Strategy, open::Permission},
    limits::MAX_LINKS,
};

use super::{Mover, Surroundings};
use crate::{
    Engine, Event, LogLevel, Mode, Pin, Placement,
    net::{Net, Order},
    owner::AnyOwner,
};

/// How long an answer is waited for, when the decision engine has set no deadline.
pub(super) const ANSWER_LIMIT: Duration = Duration::from_secs(4);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Awaited {
    Decision(u64),
    Lease(LeaseId),
}

impl Mover {
    pub(crate) fn awaits(&self, decision: &Decision) -> bool {
        self.review == Some(decision.request)
            || self.awaited.is_some_and(|(awaited, _)| awaited == Awaited::Decision(decision.request))
    }

    /// Whether it is in the game, and the game would be better off if it were not.
    pub(crate) fn needs_help(&mut self, owner: &dyn AnyOwner, around: &Surroundings<'_>) -> bool {
        // The thesis offers no help to a game that has adapted.
        let is_shedding = around.telemetry.is_shedding && around.scout.strategy == Strategy::Qoe;
        self.config.pin == Pin::Auto
            && self.is_worth_a_worker
            && self.placement == Placement::Local
            && !around.telemetry.is_suspended
            && around.net.is_connected()
            && self.history.needs_help(around.frames, around.telemetry.aim(), is_shedding)
            && (self.peak.is_some() || owner.has_awake())
    }

    /// When it was turned down, if that still stands.
    pub(crate) fn refusal(&self, around: &Surroundings<'_>) -> Option<Duration> {
        self.history.refusal(around.frames)
    }

    /// It is not worth asking for, so shedding need not wait for it.
    pub(crate) fn pass_over(&mut self, around: &Surroundings<'_>) {
        self.history.turned_down(around.frames);
    }

    /// Whether it is on a worker, and the game has had room for it for long enough. Call it every frame.
    pub(crate) fn fits_again(&mut self, owner: &dyn AnyOwner, around: &Surroundings<'_>) -> bool {
        let cores = self.cores(owner);
        self.history.fits_again(around.frames, around.telemetry.aim(), cores) && self.config.pin == Pin::Auto
    }

    pub(crate) fn may_ask(&self, owner: &dyn AnyOwner, around: &Surroundings<'_>) -> bool {
        let is_pointless = self.config.pin == Pin::Remote && owner.kind() == GRAPHICS;
        !self.is_busy(owner)
            && self.history.may_ask(around.frames)
            && around.net.is_connected()
            && !is_pointless
    }

    /// The group as a worker would have to run it, with what has been shed put back.
    pub(crate) fn describe_whole(&self, owner: &dyn AnyOwner) -> control::Group {
        let group = self.describe(owner);
        match self.peak.filter(|peak| self.config.mode == Mode::Full && *peak > group.objects as usize) {
            Some(peak) => control::Group { objects: peak as u32, awake: peak as u32, cores: 0.0, ..group },
            None => group,
        }
    }

    fn send(&self, owner: &dyn AnyOwner, around: &Surroundings<'_>, review: Option<Review>) -> u64 {
        let (request, now) = (fastrand::u64(..), around.frames.now());
        let ask = Ask {
            request,
            group: Some(self.describe_whole(owner)),
            fps: around.telemetry.unshed_fps(around.frames),
            report: Some(around.telemetry.report(around.frames, around.net, self.link.as_ref())),
            shunned: self.tried.iter().cloned().chain(around.scout.shunned(now)).take(MAX_LINKS).collect(),
            is_pinned: self.config.pin == Pin::Remote,
            review,
            only_at: String::new(),
        };
        around.net.order(&None, Order::Ask(ask.into()));
        request
    }

    pub(crate) fn ask(
        &mut self,
        owner: &dyn AnyOwner,
        around: &Surroundings<'_>,
        (motive, reason): (Motive, &str),
    ) {
        self.awaited =
            Some((Awaited::Decision(self.send(owner, around, None)), around.frames.now() + ANSWER_LIMIT));
        (self.reason, self.review) = ((motive, reason.into()), None);
    }

    pub(super) fn ask_for_review(&mut self, owner: &dyn AnyOwner, around: &Surroundings<'_>) {
        if let Some(review) = self.history.review(around.frames).filter(|_| !around.telemetry.is_suspended) {
            self.review = Some(self.send(owner, around, Some(review)));
            self.tried.clear();
        }
    }

    pub(crate) fn on_decision(
        &mut self,
        owner: &mut dyn AnyOwner,
        around: &mut Surroundings<'_>,
        decision: Decision,
    ) {
        let Decision { request, reason, site, grant, deadline_ms, is_false_positive, .. } = decision;
        let site = site.filter(|site| owner.kind() != GRAPHICS && self.may_go_to(site));
        if self.review.take_if(|review| *review == request).is_some() {
            if self.is_busy(owner) || site.is_none() && !is_false_positive {
                return;
            } else if is_false_positive {
                around.scout.shun(
                    around.frames.now(),
                    self.placement.site(),
                    Fault::BadLink,
                    "its link was bad",
                );
            }
            let motive = if is_false_positive { Motive::BadLink } else { Motive::Choice };
            match site {
                Some(_) => self.reason = (motive, reason.clone()),
                None => return self.take_back(owner, around, (motive, &reason)),
            }
        }
        let Some(site) = site else { return self.turned_down(around, reason) };
        if self.config.engine == Engine::Own && self.placement.is_peer() {
            // Neither the peer nor the game's own engine, while it is stopped, can give a checkpoint.
            let (motive, reason) = self.reason.clone();
            self.take_back(owner, around, (Motive::Need, "it is leaving a peer"));
            self.heed(owner, around);
            self.reason = (motive, reason);
        }
        let link = around.net.link_to(site.relay.as_deref().unwrap_or(&site));
        let direct = (site.relay.is_some() && !site.url.is_empty()).then(|| around.net.link_to(&site));
        let limit = Some(Duration::from_millis(deadline_ms.into())).filter(|limit| !limit.is_zero());
        self.open(
            owner,
            around,
            (link, direct, Placement::at(&site)),
            Permission::Grant(grant),
            limit.unwrap_or(ANSWER_LIMIT),
        );
    }

    /// The engine knows better than to grant anything else, but the promise is the SDK's to keep.
    fn may_go_to(&self, site: &control::Site) -> bool {
        let is_peer = site.tier() == control::Tier::Peer;
        is_peer == site.relay.is_some() && (!is_peer || self.config.peer_max_speed.is_some())
    }

    pub(super) fn mind_deadline(&mut self, around: &mut Surroundings<'_>) {
        match self.awaited.filter(|(_, deadline)| around.frames.now() > *deadline) {
            Some((Awaited::Decision(_), _)) => self.turned_down(around, "the gateway did not answer".into()),
            Some((Awaited::Lease(id), _)) => {
                let site = self.site_of(id);
                if !around.net.was_interrupted() {
                    around.scout.shun(around.frames.now(), &site, Fault::Absent, "it missed its deadline");
                }
                self.came_to_nothing(around, &site, "it missed its deadline".into());
            }
            None => {}
        }
    }

    /// Nobody can help.
    fn turned_down(&mut self, around: &mut Surroundings<'_>, reason: String) {
        self.stop_waiting(around.net);
        self.history.turned_down(around.frames);
        if around.net.was_interrupted() {
            self.history.interrupted(around.frames);
        }
        self.tried.clear();
        let event = Event::NoHelp { group: self.id, name: self.config.name.clone(), reason };
        if self.eviction.is_some_and(|eviction| eviction.may_stay)
            || std::mem::replace(&mut self.has_told_of_refusal, true)
        {
            around.journal.log(LogLevel::Debug, event);
        } else {
            around.journal.tell(event);
        }
    }

    /// A site has not taken the group after all, so the next request leaves it out.
    pub(super) fn came_to_nothing(&mut self, around: &mut Surroundings<'_>, site: &str, reason: String) {
        self.stop_waiting(around.net);
        self.history.refused(around.frames);
        around.journal.log(LogLevel::Info, format!("{site} has not taken {}: {reason}", self.config.name));
        if around.net.was_interrupted() {
            return self.history.interrupted(around.frames);
        }
        self.tried.drain(..self.tried.len().saturating_sub(MAX_LINKS / 2));
        self.tried.push(Shun { site: site.into(), reason: fogline_protocol::one_line(&reason) });
    }

    pub(super) fn stop_waiting(&mut self, net: &Net) {
        if let Some((Awaited::Lease(id), _)) = self.awaited.take() {
            self.release(net, |lease| lease.id == id);
        }
    }
}
