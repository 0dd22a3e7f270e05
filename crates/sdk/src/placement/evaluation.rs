//! Decides whether a group should leave the game or come back, and gives the reason when it stays.

use std::time::Duration;

use fogline_policy::{LoadGrowth, OffloadCost, OffloadInputs, OffloadVerdict, offloaded_cores};
use fogline_protocol::{GroupKind, control::Strategy};

use super::{PlacementController, SessionContext};
use crate::{
    Engine, LogLevel, Mode, Pin, Placement, PlacementCause as Cause, cause::Reason, owner::AnyOwner,
};

/// A group that is pinned to a worker reports `NoHelp` after this long with no gateway. Connecting takes less.
const CONNECT_GRACE: Duration = Duration::from_secs(3);
/// Counting the objects that are awake takes time, so it is done no more often than this.
const COUNT_PERIOD: Duration = Duration::from_millis(250);

/// The load that the game has said is coming.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ExpectedLoad {
    pub(crate) awake: usize,
    pub(crate) until: Duration,
}

impl PlacementController {
    /// What the group costs in the game and would cost if offloaded. `None` if that is unknown, as when the game does
    /// the group's work and has not reported what it takes.
    fn cost(&self, owner: &dyn AnyOwner) -> Option<OffloadCost> {
        let is_cost_unknown = self.config.engine == Engine::Own && self.reported_cores == 0.0;
        let objects = owner.objects();
        let awake = self.awake_count;
        if is_cost_unknown || owner.kind() == GroupKind::Graphics || self.peak.is_some() && awake == 0 {
            return None;
        }
        // On a worker the group would get back the objects that it has shed, so they count too.
        let whole = self.peak.filter(|_| self.config.mode == Mode::Full).unwrap_or(objects).max(objects);
        let growth = whole as f32 / objects.max(1) as f32;
        let streamed = (self.config.mode != Mode::Paths).then_some((awake as f32 * growth) as usize);
        self.meter.cost(offloaded_cores(streamed), growth)
    }

    fn offload_inputs(&self, owner: &dyn AnyOwner, context: &SessionContext<'_>) -> OffloadInputs {
        let strategy = context.prober.strategy;
        // The thesis's strategy offers no help to a game that keeps up by shedding, so only `Qoe` uses this figure.
        let unshed_fps = context.telemetry.fps_if_unshed.filter(|_| strategy == Strategy::Qoe);
        // A game that runs other players' groups first lets go of those.
        let overrun_fps =
            self.overrun_fps(owner).filter(|_| strategy == Strategy::Qoe && !context.telemetry.is_helping);
        let fps_goal = context.telemetry.fps_goal();
        OffloadInputs { strategy, fps_goal, unshed_fps, overrun_fps, cost: self.cost(owner) }
    }

    /// The rate of the last few frames, if this group has made them slow and a worker would take that work.
    fn overrun_fps(&self, owner: &dyn AnyOwner) -> Option<f32> {
        let is_movable =
            self.config.mode == Mode::Full && matches!(owner.kind(), GroupKind::Physics | GroupKind::Ai);
        let ticks_per_second = self.config.tick_hz as f32 * owner.rate();
        let is_heavy = self.overrun.outweighs_stream(ticks_per_second, self.awake_count);
        self.overrun.fps().filter(|_| is_movable && is_heavy)
    }

    /// Whether the game has said that more is coming than its frame has room for.
    fn expects_too_much(&self, owner: &dyn AnyOwner, context: &SessionContext<'_>) -> bool {
        self.expected_load.is_some_and(|load| {
            let growth = LoadGrowth {
                kind: owner.kind(),
                tick_hz: self.config.tick_hz,
                cores: self.cores(owner),
                awake: self.awake_count,
                expected: load.awake,
            };
            !growth.fits(context.frames, context.telemetry.fps_goal())
        })
    }

    /// Why a group that needs help does.
    pub(crate) fn reason_to_leave(&self, context: &SessionContext<'_>) -> Reason {
        let fps_goal = context.telemetry.fps_goal();
        let settled_fps = context.frames.settled_fps();
        let slow_fps = settled_fps.filter(|fps| fps_goal.is_missed(*fps)).or(self.overrun.fps());
        match slow_fps {
            _ if context.telemetry.is_shedding => Reason::new(Cause::SlowGame, "the game was shedding load"),
            None if self.expected_load.is_some() => {
                Reason::new(Cause::LoadExpected, "the game expects more load")
            }
            _ if settled_fps.is_none() && self.has_lost_worker() => {
                Reason::new(Cause::WorkerLost, "it had lost its last worker")
            }
            _ => {
                let fps = slow_fps.unwrap_or(context.frames.fps());
                Reason::new(
                    Cause::SlowGame,
                    format!("the game ran at {fps:.0} of {:.0} FPS", fps_goal.target_fps),
                )
            }
        }
    }

    /// Works out whether a group that is in the game should ask for a worker, and why not if not. Call it every frame.
    pub(super) fn evaluate(&mut self, owner: &dyn AnyOwner, context: &mut SessionContext<'_>) {
        let now = context.frames.now();
        if context.net.is_connected() {
            self.connected_at = now;
        }
        self.expected_load.take_if(|load| now >= load.until);
        self.wants_worker = false;
        if self.placement != Placement::Local {
            return;
        }
        let reason = match self.config.pin {
            Pin::Local => Reason::new(Cause::Pinned, "it is pinned to the game"),
            Pin::Remote if owner.kind() == GroupKind::Graphics => cannot_move(),
            Pin::Remote => self.reason_while_waiting(owner, context),
            Pin::Thread if self.has_spare_core(owner, context) => moving_to_spare_core(),
            Pin::Thread => Reason::new(Cause::Refused, "it is pinned to a spare core, and none will take it"),
            Pin::Auto => self.reason_to_stay(owner, context).unwrap_or_else(|| {
                self.wants_worker = context.net.is_connected() || self.has_spare_core(owner, context);
                self.reason_while_waiting(owner, context)
            }),
        };
        if reason.cause != self.local_reason.cause {
            let is_routine =
                matches!(reason.cause, Cause::KeepingUp | Cause::Pinned | Cause::Asking | Cause::Refused);
            let level = if is_routine { LogLevel::Debug } else { LogLevel::Info };
            context.events.log(level, format_args!("{} is in the game: {}", self.config.name, reason.text));
        }
        let is_cut_off = self.config.pin == Pin::Remote && now - self.connected_at >= CONNECT_GRACE;
        if reason.cause == Cause::GpuBound || reason.cause == Cause::NotConnected && is_cut_off {
            self.emit_no_help(context, &reason);
        }
        self.local_reason = reason;
    }

    /// Why a group under `Auto` does not want a worker, if it does not.
    fn reason_to_stay(&mut self, owner: &dyn AnyOwner, context: &SessionContext<'_>) -> Option<Reason> {
        if context.telemetry.is_suspended {
            return Some(Reason::new(Cause::Suspended, "the session is suspended"));
        }
        let now = context.frames.now();
        let fps_goal = context.telemetry.fps_goal();
        let may_need_help = context.telemetry.is_shedding
            || fps_goal.is_missed(context.frames.fps())
            || self.overrun.fps().is_some()
            || self.expected_load.is_some();
        if now >= self.count_awake_at && may_need_help {
            self.count_awake_at = now + COUNT_PERIOD;
            self.awake_count = owner.movable_counts().awake;
        }
        if self.is_worth_a_worker
            && !fps_goal.is_missed(context.frames.fps())
            && !self.history.has_had_bad_links(context.frames)
            && self.expects_too_much(owner, context)
        {
            return None;
        }
        let inputs = self.offload_inputs(owner, context);
        let (cause, text) = match self.history.judge(context.frames, inputs) {
            OffloadVerdict::KeepingUp => (Cause::KeepingUp, "the game is keeping its frame rate"),
            OffloadVerdict::Unsure => {
                (Cause::KeepingUp, "the game has not been slow for long enough to tell")
            }
            OffloadVerdict::BadLink => {
                (Cause::BadLink, "its links to workers have been bad too often lately")
            }
            _ if self.peak.is_none() && !owner.has_awake() => (Cause::AtRest, "none of its objects is awake"),
            _ if context.telemetry.is_gpu_bound && inputs.strategy == Strategy::Qoe => {
                (Cause::GpuBound, "the game is waiting for its GPU, which no worker would help")
            }
            _ if !self.is_worth_a_worker => {
                (Cause::TooLight, "it has too little work that a worker could take")
            }
            OffloadVerdict::Capped => {
                (Cause::FrameCap, "the game is slow but not busy, so a frame cap or vsync holds it back")
            }
            OffloadVerdict::DidNotHelp => (Cause::DidNotHelp, "the game ran no faster when a worker had it"),
            OffloadVerdict::TooLight(_) if self.config.mode == Mode::Partial => (
                Cause::TooLight,
                "in Partial mode its objects stay in the game, so a worker would save too little",
            ),
            OffloadVerdict::TooLight(saving) => {
                let text = format!(
                    "a worker would save {:.0}% of the game's time, which is too little",
                    100.0 * saving.max(0.0)
                );
                return Some(Reason::new(Cause::TooLight, text));
            }
            OffloadVerdict::NeedsHelp => return None,
        };
        Some(Reason::new(cause, text))
    }

    /// Why a group that wants a worker has none.
    fn reason_while_waiting(&self, owner: &dyn AnyOwner, context: &SessionContext<'_>) -> Reason {
        match &self.last_refusal {
            _ if owner.kind() == GroupKind::Graphics => cannot_move(),
            _ if self.has_spare_core(owner, context) => moving_to_spare_core(),
            _ if !context.net.is_connected() => Reason::new(
                Cause::NotConnected,
                "it wants a worker, but the session is not connected to a gateway",
            ),
            Some(refusal) if owner.status().candidate.is_none() => {
                Reason::new(Cause::Refused, refusal.clone())
            }
            _ => Reason::new(Cause::Asking, "it is asking for a worker"),
        }
    }

    /// Records why the group has failed. A failed group is not evaluated again, so this reason stands.
    pub(crate) fn fail(&mut self, reason: Reason) {
        self.local_reason = reason.clone();
        self.remote_reason = reason;
        self.wants_worker = false;
    }

    /// Why the group runs where it does.
    pub(crate) fn placement_reason(&self) -> &Reason {
        if self.placement == Placement::Local { &self.local_reason } else { &self.remote_reason }
    }

    /// Whether the group is in the game, and the game would be better off if it were not.
    pub(crate) fn needs_help(&self) -> bool {
        self.wants_worker && self.placement == Placement::Local
    }

    /// Whether the group is in the game because, when it was last evaluated, the game was not slow.
    pub(crate) fn is_keeping_up(&self) -> bool {
        self.placement == Placement::Local && self.local_reason.cause == Cause::KeepingUp
    }

    pub(crate) fn has_lost_worker(&self) -> bool {
        self.history.has_lost_worker()
    }

    /// Whether the group has just gone to a worker, and what that has gained is not yet known.
    pub(crate) fn is_on_trial(&self) -> bool {
        self.history.is_on_trial() && self.placement != Placement::Local && self.config.pin == Pin::Auto
    }

    /// Whether the group's move to a worker has just been found to gain nothing. Call it every frame.
    pub(crate) fn did_not_help(&mut self, owner: &dyn AnyOwner, context: &SessionContext<'_>) -> bool {
        let has_failed = self.is_on_trial()
            && !self.history.judge_move(
                context.frames,
                self.offload_inputs(owner, context),
                self.cores(owner),
            );
        // The device's other cores may be busy, so a worker could still help.
        if has_failed && self.placement == Placement::Thread {
            self.spare_core.on_no_gain(context.frames);
            self.history.forget_failed_trial();
        }
        has_failed
    }

    /// Whether the group is on a worker, and the game has not needed that for long enough. Call it every frame.
    pub(crate) fn fits_again(&mut self, owner: &dyn AnyOwner, context: &SessionContext<'_>) -> bool {
        let cores = self.cores(owner);
        // In the other modes, the meter also has the work that stays in the game.
        let stream_cores = if self.config.mode == Mode::Full { self.meter.cores() } else { 0.0 };
        self.history.fits_again(context.frames, context.telemetry.fps_goal(), cores, stream_cores)
            && self.config.pin == Pin::Auto
            && self.expected_load.is_none()
    }
}

fn moving_to_spare_core() -> Reason {
    Reason::new(Cause::Asking, "it is moving to a spare core")
}

fn cannot_move() -> Reason {
    Reason::new(Cause::CannotMove, "no site takes a graphics group")
}
