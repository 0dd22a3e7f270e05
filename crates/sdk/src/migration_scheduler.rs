//! Chooses which of a session's groups moves next. They go one at a time, so that each move's effect is seen first.

use std::time::Duration;

use fogline_policy::{MoveReason, offload_order};
use fogline_protocol::{GroupKind, control::Strategy};

use crate::{
    GroupId, PlacementCause,
    cause::Reason,
    group::Group,
    load_shedder::active_groups,
    placement::{MoveTrigger, SessionContext},
    session::Groups,
};

/// The pause between rounds. Nothing is shed while a request is pending, so the pause is long enough for the load
/// shedder to take a whole sample.
const ROUND_GAP: Duration = Duration::from_millis(600);
/// How long to wait before ranking the groups again, when the group whose turn it is may not ask yet.
const RETRY_DELAY: Duration = Duration::from_millis(100);

/// Schedules requests in rounds. In each, every group that needs help asks until it has some or is turned down.
#[derive(Debug, Default)]
pub(crate) struct MigrationScheduler {
    round_began: Duration,
    idle_until: Duration,
}

impl MigrationScheduler {
    /// Sends one group out or brings one back, as the frame rate calls for.
    pub(crate) fn frame(&mut self, groups: &mut Groups, context: &mut SessionContext<'_>) {
        let mut needing_help = Vec::new();
        let mut returning = Vec::new();
        let mut is_busy = false;
        let mut is_on_trial = false;
        for group in active_groups(groups) {
            if !group.controller.is_busy(group.content.owner())
                && group.controller.did_not_help(group.content.owner(), context)
            {
                let trigger = MoveTrigger::new(
                    MoveReason::Choice,
                    Reason::new(PlacementCause::DidNotHelp, "the game ran no faster without it"),
                );
                group.with_controller(context, |controller, owner, context| {
                    controller.take_back(owner, context, trigger)
                });
                return;
            }
            let controller = &mut group.controller;
            let owner = group.content.owner();
            is_busy |= controller.is_busy(owner);
            is_on_trial |= controller.is_on_trial();
            if controller.needs_help() {
                needing_help.push(controller.id);
            }
            if controller.fits_again(owner, context) {
                returning.push((controller.config.priority, controller.id));
            }
        }
        if is_on_trial {
            needing_help.retain(|id| groups.get(id).is_some_and(|group| group.controller.has_lost_worker()));
        }
        let fps = context.frames.settled_fps();
        let hints = context.telemetry.hints;
        let is_shedding = context.telemetry.is_shedding;
        let takes_back = context.prober.strategy == Strategy::Qoe
            && fps.is_some()
            && !is_shedding
            && !hints.is_hot
            && !hints.is_on_battery;
        if is_busy {
            return;
        }
        if let Some(group) = self.next(&needing_help, groups, context).and_then(|id| groups.get_mut(&id)) {
            let reason = group.controller.reason_to_leave(context);
            group.with_controller(context, |controller, owner, context| {
                controller.seek_help(owner, context, MoveTrigger::new(MoveReason::Choice, reason))
            });
        } else if let Some((_, id)) = returning.into_iter().max().filter(|_| takes_back)
            && let Some(group) = groups.get_mut(&id)
        {
            let reason = if fps.is_some_and(|fps| context.telemetry.fps_goal().is_missed(fps)) {
                Reason::new(PlacementCause::DidNotHelp, "its worker no longer makes the game faster")
            } else {
                Reason::new(PlacementCause::KeepingUp, "the game has room for it again")
            };
            let trigger = MoveTrigger::new(MoveReason::Choice, reason);
            group.with_controller(context, |controller, owner, context| {
                controller.take_back(owner, context, trigger)
            });
        }
    }

    /// Chooses the group that is to ask for a worker now, if any.
    fn next(
        &mut self,
        needing_help: &[GroupId],
        groups: &mut Groups,
        context: &SessionContext<'_>,
    ) -> Option<GroupId> {
        let now = context.frames.now();
        let strategy = context.prober.strategy;
        if needing_help.is_empty() || now < self.idle_until {
            return None;
        }
        let mut needing_help: Vec<_> =
            groups.values_mut().filter(|group| needing_help.contains(&group.controller.id)).collect();
        let mut described: Vec<_> = needing_help
            .iter()
            .map(|group| group.controller.describe_unshed(group.content.owner()))
            .collect();
        // A graphics group can only be shed, so it asks only if there is no group that a worker could take.
        if strategy == Strategy::Qoe && described.iter().any(|group| group.kind != GroupKind::Graphics) {
            described.retain(|group| group.kind != GroupKind::Graphics);
        }
        let order = offload_order(strategy, &described.iter().collect::<Vec<_>>());
        let place =
            |group: &Group| order.iter().position(|listed| listed.name == group.controller.config.name);
        for group in needing_help.extract_if(.., |group| place(group).is_none()) {
            group.controller.skip_request(context);
        }
        let waiting = needing_help
            .iter()
            .filter(|group| group.controller.refusal(context).is_none_or(|then| then <= self.round_began));
        match waiting.min_by_key(|group| place(group)) {
            Some(Group { controller, content, .. }) if controller.may_seek_help(content.owner(), context) => {
                return Some(controller.id);
            }
            Some(_) => self.idle_until = now + RETRY_DELAY,
            None => {
                self.round_began = now;
                self.idle_until = now + ROUND_GAP;
            }
        }
        None
    }
}
