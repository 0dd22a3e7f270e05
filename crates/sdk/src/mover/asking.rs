//! Asking the decision engine where a group should run, and acting on its answer.

use std::time::Duration;

use fogline_policy::{Fault, Motive};
use fogline_protocol::{
    GroupKind, LeaseId,
    control::{self, Ask, Decision, Review, Shun, open::Permission},
    limits::MAX_LINKS,
};

use super::{Mover, Surroundings};
use crate::{
    Engine, Event, LogLevel, Mode, Pin, Placement, PlacementCause as Why,
    cause::Reason,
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

    /// When it was turned down, if that still stands.
    pub(crate) fn refusal(&self, around: &Surroundings<'_>) -> Option<Duration> {
        self.history.refusal(around.frames)
    }

    /// It is not worth asking for, so shedding need not wait for it.
    pub(crate) fn pass_over(&mut self, around: &Surroundings<'_>) {
        self.history.turned_down(around.frames);
        self.last_refusal = Some("the game's other groups are far heavier, so they go first".into());
    }

    pub(crate) fn may_ask(&self, owner: &dyn AnyOwner, around: &Surroundings<'_>) -> bool {
        let is_pointless = self.config.pin == Pin::Remote && owner.kind() == GroupKind::Graphics;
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

    pub(crate) fn ask(&mut self, owner: &dyn AnyOwner, around: &Surroundings<'_>, reason: (Motive, Reason)) {
        self.awaited =
            Some((Awaited::Decision(self.send(owner, around, None)), around.frames.now() + ANSWER_LIMIT));
        (self.reason, self.review) = (reason, None);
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
        let site = site.filter(|site| owner.kind() != GroupKind::Graphics && self.may_go_to(site));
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
            let (motive, cause) = if is_false_positive {
                (Motive::BadLink, Why::BadLink)
            } else {
                (Motive::Choice, Why::BetterSite)
            };
            let reason = (motive, Reason::new(cause, reason.clone()));
            match site {
                Some(_) => self.reason = reason,
                None => return self.take_back(owner, around, reason),
            }
        }
        let Some(site) = site else { return self.turned_down(around, reason) };
        if self.config.engine == Engine::Own && self.placement.is_peer() {
            // Neither the peer nor the game's own engine, while it is stopped, can give a checkpoint.
            let reason = self.reason.clone();
            self.take_back(owner, around, super::leaving("it is leaving a peer"));
            self.heed(owner, around);
            self.reason = reason;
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
        let refusal = Reason::new(Why::Refused, reason.clone());
        if self.told_of_no_help == Some(Why::Refused)
            || self.eviction.is_some_and(|eviction| eviction.may_stay)
        {
            around.journal.log(LogLevel::Debug, format_args!("no help for {}: {reason}", self.config.name));
        } else {
            self.tell_of_no_help(around, &refusal);
        }
        self.last_refusal = Some(reason);
    }

    /// Tells the game once for each cause on end.
    pub(super) fn tell_of_no_help(&mut self, around: &mut Surroundings<'_>, reason: &Reason) {
        if self.told_of_no_help.replace(reason.cause) != Some(reason.cause) {
            let (group, name, cause) = (self.id, self.config.name.clone(), reason.cause);
            around.journal.tell(Event::NoHelp { group, name, cause, reason: reason.text.to_string() });
        }
    }

    /// A site has not taken the group after all, so the next request leaves it out.
    pub(super) fn came_to_nothing(&mut self, around: &mut Surroundings<'_>, site: &str, reason: String) {
        self.stop_waiting(around.net);
        self.history.refused(around.frames);
        around.journal.log(LogLevel::Info, format!("{site} has not taken {}: {reason}", self.config.name));
        self.last_refusal = Some(format!("{site} has not taken it: {reason}"));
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
