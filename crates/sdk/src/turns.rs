//! Which of a session's groups moves next. They go one at a time, so that the effect of each move is seen first.

use std::time::Duration;

use fogline_policy::{Motive, in_order_to_go};
use fogline_protocol::{GroupKind, control::Strategy};

use crate::{
    GroupId, PlacementCause as Why, balance::working, cause::Reason, group::Group, mover::Surroundings,
    session::Groups,
};

/// Between rounds. Nothing is shed while a request is pending, so this holds a whole look at the load.
const REST: Duration = Duration::from_millis(600);
/// Before the groups are weighed again, while the one whose turn it is may not ask yet.
const PAUSE: Duration = Duration::from_millis(100);

/// In each round, every group that needs help asks until it has some or is turned down.
#[derive(Debug, Default)]
pub(crate) struct Turns {
    round_began: Duration,
    idle_until: Duration,
}

impl Turns {
    /// Sends one group out or brings one back, as the frame rate calls for.
    pub(crate) fn frame(&mut self, groups: &mut Groups, around: &mut Surroundings<'_>) {
        let (mut needy, mut returning, mut is_busy, mut is_on_trial) = (Vec::new(), Vec::new(), false, false);
        for group in working(groups) {
            if !group.mover.is_busy(group.content.owner())
                && group.mover.did_not_help(group.content.owner(), around)
            {
                let reason =
                    (Motive::Choice, Reason::new(Why::DidNotHelp, "the game ran no faster without it"));
                group.work(around, |mover, owner, around| mover.take_back(owner, around, reason));
                return;
            }
            let (mover, owner) = (&mut group.mover, group.content.owner());
            is_busy |= mover.is_busy(owner);
            is_on_trial |= mover.is_on_trial();
            needy.extend(mover.needs_help().then_some(mover.id));
            returning.extend(mover.fits_again(owner, around).then_some((mover.config.priority, mover.id)));
        }
        if is_on_trial {
            needy.retain(|id| groups.get(id).is_some_and(|group| group.mover.has_lost_worker()));
        }
        let (fps, hints, is_shedding) =
            (around.frames.settled_fps(), around.telemetry.hints, around.telemetry.is_shedding);
        let takes_back = around.scout.strategy == Strategy::Qoe
            && fps.is_some()
            && !is_shedding
            && !hints.is_hot
            && !hints.is_on_battery;
        if is_busy {
            return;
        }
        if let Some(group) = self.next(&needy, groups, around).and_then(|id| groups.get_mut(&id)) {
            let target_fps = around.telemetry.aim().target_fps;
            let reason = match fps {
                _ if is_shedding => Reason::new(Why::SlowGame, "the game was shedding load"),
                Some(fps) => {
                    Reason::new(Why::SlowGame, format!("the game ran at {fps:.0} of {target_fps:.0} FPS"))
                }
                None => Reason::new(Why::WorkerLost, "it had lost its last worker"),
            };
            group.work(around, |mover, owner, around| mover.ask(owner, around, (Motive::Choice, reason)));
        } else if let Some((_, id)) = returning.into_iter().max().filter(|_| takes_back)
            && let Some(group) = groups.get_mut(&id)
        {
            let reason = match fps.is_some_and(|fps| around.telemetry.aim().is_missed(fps)) {
                true => Reason::new(Why::DidNotHelp, "its worker no longer makes the game faster"),
                false => Reason::new(Why::KeepingUp, "the game has room for it again"),
            };
            let reason = (Motive::Choice, reason);
            group.work(around, |mover, owner, around| mover.take_back(owner, around, reason));
        }
    }

    fn next(&mut self, needy: &[GroupId], groups: &mut Groups, around: &Surroundings<'_>) -> Option<GroupId> {
        let (now, strategy) = (around.frames.now(), around.scout.strategy);
        if needy.is_empty() || now < self.idle_until {
            return None;
        }
        let mut needy: Vec<_> = groups.values_mut().filter(|group| needy.contains(&group.mover.id)).collect();
        let mut described: Vec<_> =
            needy.iter().map(|group| group.mover.describe_whole(group.content.owner())).collect();
        // What could only be shed is asked for only if there is nothing that a worker could take.
        if strategy == Strategy::Qoe && described.iter().any(|group| group.kind != GroupKind::Graphics) {
            described.retain(|group| group.kind != GroupKind::Graphics);
        }
        let order = in_order_to_go(strategy, &described.iter().collect::<Vec<_>>());
        let place = |group: &Group| order.iter().position(|listed| listed.name == group.mover.config.name);
        needy.extract_if(.., |group| place(group).is_none()).for_each(|group| group.mover.pass_over(around));
        let waiting = needy
            .iter()
            .filter(|group| group.mover.refusal(around).is_none_or(|then| then <= self.round_began));
        match waiting.min_by_key(|group| place(group)) {
            Some(Group { mover, content, .. }) if mover.may_ask(content.owner(), around) => {
                return Some(mover.id);
            }
            Some(_) => self.idle_until = now + PAUSE,
            None => (self.round_began, self.idle_until) = (now, now + REST),
        }
        None
    }
}
