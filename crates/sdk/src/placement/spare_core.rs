//! Moving a group to a spare core, which is tried before any worker, and on to a worker when that would be better.

use std::time::Duration;

use fogline_policy::{Backoff, Frames, MoveReason};
use fogline_protocol::{GroupKind, LeaseId, control::Strategy};

use super::{MoveTrigger, PlacementController, SessionContext, leases::GroupLease};
use crate::{LogLevel, Pin, PlacementCause, cause::Reason, net::ThreadLease, owner::AnyOwner};

/// After a failure on a spare core, a group waits this long before it tries one again. Each further failure makes that
/// four times as long.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(120);

/// How a group has fared on spare cores.
#[derive(Debug, Default)]
pub(super) struct SpareCoreState {
    retry_at: Duration,
    retry_period: Duration,
    no_gain: Backoff,
    /// Whether the screen waited too much for the thread, when that was last judged.
    pub(super) is_late: bool,
}

impl SpareCoreState {
    pub(super) fn on_failure(&mut self, now: Duration) {
        let is_repeat = now < self.retry_at + LONGEST_RETRY;
        let period = if is_repeat { 4 * self.retry_period } else { Duration::ZERO };
        self.retry_period = period.clamp(FIRST_RETRY, LONGEST_RETRY);
        self.retry_at = now + self.retry_period;
    }

    /// Records that a spare core was no use, as when the device's other cores are not idle after all.
    pub(super) fn on_no_gain(&mut self, frames: &Frames) {
        self.no_gain.fail(frames.now(), frames.steady().fps);
    }

    /// Records that the group was too heavy for a spare core, which no frame rate in the game disproves.
    fn on_too_heavy(&mut self, now: Duration) {
        self.no_gain.fail(now, 0.0);
    }

    /// A load that grew during the trial makes it seem no use. That shows once the game has settled without it.
    fn may_retry(&self, frames: &Frames) -> bool {
        let fps = frames.settled_fps().map_or(f32::MAX, |_| frames.steady().fps);
        frames.now() >= self.retry_at && !self.no_gain.is_active(frames.now(), fps)
    }
}

impl PlacementController {
    /// Whether a spare core is a place that the group could try, once it is not busy.
    pub(super) fn has_spare_core(&self, owner: &dyn AnyOwner, context: &SessionContext<'_>) -> bool {
        let is_allowed = match self.config.pin {
            Pin::Thread => true,
            // The thesis's strategy knows only remote sites.
            Pin::Auto => context.prober.strategy == Strategy::Qoe,
            Pin::Local | Pin::Remote => false,
        };
        is_allowed
            && context.has_spare_cores
            && matches!(owner.kind(), GroupKind::Physics | GroupKind::Ai)
            && self.spare_core.may_retry(context.frames)
    }

    pub(super) fn may_use_spare_core(&self, owner: &dyn AnyOwner, context: &SessionContext<'_>) -> bool {
        self.has_spare_core(owner, context) && !self.is_busy(owner)
    }

    /// Whether a group in the game could now try a spare core, or ask for a worker.
    pub(crate) fn may_seek_help(&self, owner: &dyn AnyOwner, context: &SessionContext<'_>) -> bool {
        self.may_use_spare_core(owner, context) || self.may_ask(owner, context)
    }

    /// Starts to move a group out of the game: to a spare core if one takes it, and otherwise by asking for a worker.
    pub(crate) fn seek_help(
        &mut self,
        owner: &mut dyn AnyOwner,
        context: &mut SessionContext<'_>,
        trigger: MoveTrigger,
    ) {
        if self.may_use_spare_core(owner, context) {
            self.move_to_spare_core(owner, context, trigger.clone());
        }
        if self.may_ask(owner, context) {
            self.ask(owner, context, trigger);
        }
    }

    pub(super) fn move_to_spare_core(
        &mut self,
        owner: &mut dyn AnyOwner,
        context: &mut SessionContext<'_>,
        trigger: MoveTrigger,
    ) {
        let id = LeaseId(fastrand::u32(1..));
        let epoch = owner.propose();
        let lease = ThreadLease { id, epoch, group: self.describe_unshed(owner), assets: owner.assets() };
        if let Err(reason) = context.net.driver.start_thread(lease) {
            return self.on_spare_core_refused(context, &reason);
        }
        let now = context.net.now();
        self.leases.push(GroupLease::on_spare_core(id, epoch, now));
        self.trigger = trigger;
        if owner.hand_to_thread(now, epoch).is_err() {
            self.release(context.net, |lease| lease.id == id);
        }
    }

    pub(super) fn on_spare_core_refused(&mut self, context: &mut SessionContext<'_>, reason: &str) {
        self.spare_core.on_failure(context.frames.now());
        context.events.log(LogLevel::Info, format!("no spare core has taken {}: {reason}", self.config.name));
    }

    /// Asks for a worker while the spare core is not enough, or the device must save power. If none will take the group,
    /// it stays where it is, unless it is in slow motion there and could be shed instead.
    pub(super) fn check_spare_core(&mut self, owner: &mut dyn AnyOwner, context: &SessionContext<'_>) {
        if let Some(is_late) = self.judge_lateness(context.frames.now(), owner.status().waited) {
            self.spare_core.is_late = is_late;
        }
        let hints = context.telemetry.hints;
        let reason = if self.spare_core.is_late || self.cores(owner) > 1.0 {
            Reason::new(PlacementCause::SpareCoreFull, "a spare core could not keep up with it")
        } else if hints.is_hot || hints.is_on_battery {
            Reason::new(PlacementCause::SavingPower, "the device is hot or on battery")
        } else {
            return;
        };
        let has_no_help = !context.net.is_connected() || self.refusal(context).is_some();
        let can_be_shed = self.config.core.is_some_and(|core| core < owner.objects());
        if self.spare_core.is_late && has_no_help && can_be_shed && !self.is_busy(owner) {
            self.spare_core.on_too_heavy(context.frames.now());
            self.take_back(owner, context, MoveTrigger::new(MoveReason::Choice, reason));
        } else if self.may_ask(owner, context) && !context.telemetry.is_suspended {
            self.ask(owner, context, MoveTrigger::new(MoveReason::Choice, reason));
        }
    }
}
