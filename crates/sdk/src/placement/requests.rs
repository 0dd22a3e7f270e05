//! Asking the decision engine where a group should run, and acting on its answer.

use std::time::Duration;

use fogline_policy::{MoveReason, SiteFault};
use fogline_protocol::{
    GroupKind, LeaseId,
    control::{self, Ask, Decision, Ejection, Review, open::Permission},
    limits::MAX_LINKS,
};

use super::{MoveTrigger, PlacementController, SessionContext};
use crate::{
    Engine, Event, LogLevel, Mode, Pin, Placement, PlacementCause,
    cause::Reason,
    net::{Net, NetCommand},
    owner::AnyOwner,
};

/// How long an answer is waited for, when the decision engine has set no deadline.
pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_secs(4);

/// The answer that a group is waiting for: a decision on its request, or the opening of its lease.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Pending {
    Decision(u64),
    GroupLease(LeaseId),
}

impl PlacementController {
    pub(crate) fn is_awaiting(&self, decision: &Decision) -> bool {
        self.review == Some(decision.request)
            || self.pending.is_some_and(|(pending, _)| pending == Pending::Decision(decision.request))
    }

    /// When the group was last turned down, if that refusal still stands.
    pub(crate) fn refusal(&self, context: &SessionContext<'_>) -> Option<Duration> {
        self.history.refusal(context.frames)
    }

    /// Counts the group as turned down without asking, because it is not worth a request. Shedding then need not wait.
    pub(crate) fn skip_request(&mut self, context: &SessionContext<'_>) {
        self.history.turned_down(context.frames);
        self.last_refusal = Some("the game's other groups are far heavier, so they go first".into());
    }

    /// Makes no request for as long as a busy gateway has asked.
    pub(crate) fn put_off_requests(&mut self, context: &SessionContext<'_>, wait: Duration) {
        self.history.put_off(context.frames, wait);
    }

    pub(crate) fn may_ask(&self, owner: &dyn AnyOwner, context: &SessionContext<'_>) -> bool {
        let is_pointless = self.config.pin == Pin::Remote && owner.kind() == GroupKind::Graphics;
        !self.is_busy(owner)
            && self.history.may_ask(context.frames)
            && context.net.is_connected()
            && !is_pointless
    }

    /// The group as a worker would have to run it, with what has been shed put back, and what is expected awake.
    pub(crate) fn describe_unshed(&self, owner: &dyn AnyOwner) -> control::Group {
        let group = self.describe(owner);
        let peak = self.peak.filter(|peak| self.config.mode == Mode::Full && *peak > group.objects as usize);
        let expected =
            self.expected_load.map(|load| load.awake).filter(|awake| *awake > group.awake as usize);
        match peak.max(expected).map(|awake| awake as u32) {
            Some(awake) => control::Group { objects: group.objects.max(awake), awake, cores: 0.0, ..group },
            None => group,
        }
    }

    /// Sends a request to the decision engine, and returns its id.
    fn send(&self, owner: &dyn AnyOwner, context: &SessionContext<'_>, review: Option<Review>) -> u64 {
        let request = fastrand::u64(..);
        let now = context.frames.now();
        let ask = Ask {
            request,
            group: Some(self.describe_unshed(owner)),
            fps: context.telemetry.unshed_fps(context.frames).min(self.overrun.fps().unwrap_or(f32::MAX)),
            report: Some(context.telemetry.report(context.frames, context.net, self.link.as_ref())),
            ejected: self.tried.iter().cloned().chain(context.prober.ejected(now)).take(MAX_LINKS).collect(),
            is_pinned: self.config.pin == Pin::Remote,
            review,
            only_at: String::new(),
        };
        context.net.command(&None, NetCommand::Ask(ask.into()));
        request
    }

    pub(crate) fn ask(&mut self, owner: &dyn AnyOwner, context: &SessionContext<'_>, trigger: MoveTrigger) {
        self.pending =
            Some((Pending::Decision(self.send(owner, context, None)), context.frames.now() + ANSWER_TIMEOUT));
        self.trigger = trigger;
        self.review = None;
    }

    pub(super) fn ask_for_review(&mut self, owner: &dyn AnyOwner, context: &SessionContext<'_>) {
        if let Some(review) = self.history.review(context.frames).filter(|_| !context.telemetry.is_suspended)
        {
            self.review = Some(self.send(owner, context, Some(review)));
            self.tried.clear();
        }
    }

    pub(crate) fn on_decision(
        &mut self,
        owner: &mut dyn AnyOwner,
        context: &mut SessionContext<'_>,
        decision: Decision,
    ) {
        let Decision { request, reason, site, grant, deadline_ms, is_false_positive, .. } = decision;
        let site = site.filter(|site| owner.kind() != GroupKind::Graphics && self.may_go_to(site));
        if self.review.take_if(|review| *review == request).is_some() {
            if self.is_busy(owner) || site.is_none() && !is_false_positive {
                return;
            } else if is_false_positive {
                context.prober.eject(
                    context.frames.now(),
                    self.placement.site(),
                    SiteFault::BadLink,
                    "its link was bad",
                );
            }
            let (move_reason, cause) = if is_false_positive {
                (MoveReason::BadLink, PlacementCause::BadLink)
            } else {
                (MoveReason::Choice, PlacementCause::BetterSite)
            };
            let trigger = MoveTrigger::new(move_reason, Reason::new(cause, reason.clone()));
            match site {
                Some(_) => self.trigger = trigger,
                None => return self.take_back(owner, context, trigger),
            }
        }
        let Some(site) = site else { return self.turned_down(context, reason) };
        if self.config.engine == Engine::Own && self.placement.is_peer() {
            // Neither the peer nor the game's own engine, while it is stopped, can give a checkpoint.
            let trigger = self.trigger.clone();
            self.take_back(owner, context, super::worker_leaving_trigger("it is leaving a peer"));
            self.handle_notices(owner, context);
            self.trigger = trigger;
        }
        let link = context.net.link_to(site.relay.as_deref().unwrap_or(&site));
        let direct = (site.relay.is_some() && !site.url.is_empty()).then(|| context.net.link_to(&site));
        let limit = Some(Duration::from_millis(deadline_ms.into())).filter(|limit| !limit.is_zero());
        self.open(
            owner,
            context,
            (link, direct, Placement::at(&site)),
            Permission::Grant(grant),
            limit.unwrap_or(ANSWER_TIMEOUT),
        );
    }

    /// Whether the group may go to `site`. The decision engine should grant no other, but it is the SDK that promises
    /// to keep a group from peers unless the game allows them.
    fn may_go_to(&self, site: &control::Site) -> bool {
        let is_peer = site.tier() == control::Tier::Peer;
        is_peer == site.relay.is_some() && (!is_peer || self.config.peer_max_speed.is_some())
    }

    pub(super) fn check_deadline(&mut self, context: &mut SessionContext<'_>) {
        match self.pending.filter(|(_, deadline)| context.frames.now() > *deadline) {
            Some((Pending::Decision(_), _)) => self.turned_down(context, "the gateway did not answer".into()),
            Some((Pending::GroupLease(id), _)) => {
                let site = self.site_of(id);
                if !context.net.was_interrupted() {
                    context.prober.eject(
                        context.frames.now(),
                        &site,
                        SiteFault::Unresponsive,
                        "it missed its deadline",
                    );
                }
                self.on_attempt_failed(context, &site, "it missed its deadline".into());
            }
            None => {}
        }
    }

    /// Handles a request that has ended with no site.
    fn turned_down(&mut self, context: &mut SessionContext<'_>, reason: String) {
        self.stop_waiting(context.net);
        self.history.turned_down(context.frames);
        if context.net.was_interrupted() {
            self.history.interrupted(context.frames);
        }
        self.tried.clear();
        let refusal = Reason::new(PlacementCause::Refused, reason.clone());
        if self.last_no_help_cause == Some(PlacementCause::Refused)
            || self.eviction.is_some_and(|eviction| eviction.may_stay)
        {
            context.events.log(LogLevel::Debug, format_args!("no help for {}: {reason}", self.config.name));
        } else {
            self.emit_no_help(context, &refusal);
        }
        self.last_refusal = Some(reason);
    }

    /// Emits `NoHelp`, unless the last one had the same cause.
    pub(super) fn emit_no_help(&mut self, context: &mut SessionContext<'_>, reason: &Reason) {
        if self.last_no_help_cause.replace(reason.cause) != Some(reason.cause) {
            context.events.emit(Event::NoHelp {
                group: self.id,
                name: self.config.name.clone(),
                cause: reason.cause,
                reason: reason.text.to_string(),
            });
        }
    }

    /// A site has not taken the group after all, so the next request leaves it out.
    pub(super) fn on_attempt_failed(&mut self, context: &mut SessionContext<'_>, site: &str, reason: String) {
        self.stop_waiting(context.net);
        self.history.refused(context.frames);
        context.events.log(LogLevel::Info, format!("{site} has not taken {}: {reason}", self.config.name));
        self.last_refusal = Some(format!("{site} has not taken it: {reason}"));
        if context.net.was_interrupted() {
            return self.history.interrupted(context.frames);
        }
        self.tried.drain(..self.tried.len().saturating_sub(MAX_LINKS / 2));
        self.tried.push(Ejection { site: site.into(), reason: fogline_protocol::one_line(&reason) });
    }

    pub(super) fn stop_waiting(&mut self, net: &Net) {
        if let Some((Pending::GroupLease(id), _)) = self.pending.take() {
            self.release(net, |lease| lease.id == id);
        }
    }
}
