//! Whether a group should leave the game or come back, and what the game is told when it does not.

use std::time::Duration;

use fogline_policy::{Cost, Need, Verdict, offloaded_cores};
use fogline_protocol::{GroupKind, control::Strategy};

use super::{Mover, Surroundings};
use crate::{
    Engine, LogLevel, Mode, Pin, Placement, PlacementCause as Cause, cause::Reason, owner::AnyOwner,
};

/// A group that is pinned to a worker says that it has no gateway after this long. Connecting takes less.
const CONNECTING: Duration = Duration::from_secs(3);
/// Counting the objects that are awake takes time, so it is done no more often than this.
const CENSUS_PERIOD: Duration = Duration::from_millis(250);

impl Mover {
    /// `None` if the game does the group's work, and has not said what that takes.
    fn cost(&self, owner: &dyn AnyOwner) -> Option<Cost> {
        let is_untold = self.config.engine == Engine::Own && self.told_cores == 0.0;
        let (objects, awake) = (owner.objects(), self.awake.1);
        if is_untold || owner.kind() == GroupKind::Graphics || self.peak.is_some() && awake == 0 {
            return None;
        }
        // A worker would be given back what has been shed.
        let whole = self.peak.filter(|_| self.config.mode == Mode::Full).unwrap_or(objects).max(objects);
        let growth = whole as f32 / objects.max(1) as f32;
        let streamed = (self.config.mode != Mode::Paths).then_some((awake as f32 * growth) as usize);
        self.meter.cost(offloaded_cores(streamed), growth)
    }

    fn need(&self, owner: &dyn AnyOwner, around: &Surroundings<'_>) -> Need {
        let strategy = around.scout.strategy;
        // The thesis offers no help to a game that has adapted.
        let unshed_fps = around.telemetry.fps_if_unshed.filter(|_| strategy == Strategy::Qoe);
        Need { strategy, aim: around.telemetry.aim(), unshed_fps, cost: self.cost(owner) }
    }

    /// Works out whether a group that is in the game should ask for a worker, and why not if not. Call it every frame.
    pub(super) fn judge(&mut self, owner: &dyn AnyOwner, around: &mut Surroundings<'_>) {
        let now = around.frames.now();
        if around.net.is_connected() {
            self.connected_at = now;
        }
        self.is_needy = false;
        if self.placement != Placement::Local {
            return;
        }
        let reason = match self.config.pin {
            Pin::Local => Reason::new(Cause::Pinned, "it is pinned to the game"),
            Pin::Remote if owner.kind() == GroupKind::Graphics => cannot_move(),
            Pin::Remote => self.while_wanting(owner, around),
            Pin::Auto => self.obstacle(owner, around).unwrap_or_else(|| {
                self.is_needy = around.net.is_connected();
                self.while_wanting(owner, around)
            }),
        };
        if reason.cause != self.staying.cause {
            let is_routine =
                matches!(reason.cause, Cause::KeepingUp | Cause::Pinned | Cause::Asking | Cause::Refused);
            let level = if is_routine { LogLevel::Debug } else { LogLevel::Info };
            around.journal.log(level, format_args!("{} is in the game: {}", self.config.name, reason.text));
        }
        let is_cut_off = self.config.pin == Pin::Remote && now - self.connected_at >= CONNECTING;
        if reason.cause == Cause::GpuBound || reason.cause == Cause::NotConnected && is_cut_off {
            self.tell_of_no_help(around, &reason);
        }
        self.staying = reason;
    }

    /// Why a group under `Auto` does not want a worker, if it does not.
    fn obstacle(&mut self, owner: &dyn AnyOwner, around: &Surroundings<'_>) -> Option<Reason> {
        if around.telemetry.is_suspended {
            return Some(Reason::new(Cause::Suspended, "the session is suspended"));
        }
        let (now, aim) = (around.frames.now(), around.telemetry.aim());
        if now >= self.awake.0 && (around.telemetry.is_shedding || aim.is_missed(around.frames.fps())) {
            self.awake = (now + CENSUS_PERIOD, owner.roaming_census().awake);
        }
        let need = self.need(owner, around);
        let (cause, text) = match self.history.judge(around.frames, need) {
            Verdict::KeepingUp => (Cause::KeepingUp, "the game is keeping its frame rate"),
            Verdict::Unsure => (Cause::KeepingUp, "the game has not been slow for long enough to tell"),
            Verdict::BadLink => (Cause::BadLink, "its links to workers have been bad too often lately"),
            _ if self.peak.is_none() && !owner.has_awake() => (Cause::AtRest, "none of its objects is awake"),
            _ if around.telemetry.is_gpu_bound && need.strategy == Strategy::Qoe => {
                (Cause::GpuBound, "the game is waiting for its GPU, which no worker would help")
            }
            _ if !self.is_worth_a_worker => {
                (Cause::TooLight, "it has too little work that a worker could take")
            }
            Verdict::Capped => {
                (Cause::FrameCap, "the game is slow but not busy, so a frame cap or vsync holds it back")
            }
            Verdict::DidNotHelp => (Cause::DidNotHelp, "the game ran no faster when a worker had it"),
            Verdict::TooLight(_) if self.config.mode == Mode::Partial => (
                Cause::TooLight,
                "in Partial mode its objects stay in the game, so a worker would save too little",
            ),
            Verdict::TooLight(saving) => {
                let text = format!(
                    "a worker would save {:.0}% of the game's time, which is too little",
                    100.0 * saving.max(0.0)
                );
                return Some(Reason::new(Cause::TooLight, text));
            }
            Verdict::NeedsHelp => return None,
        };
        Some(Reason::new(cause, text))
    }

    /// Why a group that wants a worker has none.
    fn while_wanting(&self, owner: &dyn AnyOwner, around: &Surroundings<'_>) -> Reason {
        match &self.last_refusal {
            _ if owner.kind() == GroupKind::Graphics => cannot_move(),
            _ if !around.net.is_connected() => Reason::new(
                Cause::NotConnected,
                "it wants a worker, but the session is not connected to a gateway",
            ),
            Some(refusal) if owner.status().candidate.is_none() => {
                Reason::new(Cause::Refused, refusal.clone())
            }
            _ => Reason::new(Cause::Asking, "it is asking for a worker"),
        }
    }

    /// It will not be judged again, so this reason stands.
    pub(crate) fn fail(&mut self, reason: Reason) {
        (self.staying, self.arrival, self.is_needy) = (reason.clone(), reason, false);
    }

    /// Why it is where it is.
    pub(crate) fn why(&self) -> &Reason {
        if self.placement == Placement::Local { &self.staying } else { &self.arrival }
    }

    /// Whether it is in the game, and the game would be better off if it were not.
    pub(crate) fn needs_help(&self) -> bool {
        self.is_needy && self.placement == Placement::Local
    }

    /// Whether it is in the game because, when it was last judged, the game was not slow.
    pub(crate) fn is_content(&self) -> bool {
        self.placement == Placement::Local && self.staying.cause == Cause::KeepingUp
    }

    pub(crate) fn has_lost_worker(&self) -> bool {
        self.history.is_stranded()
    }

    /// Whether it has just gone to a worker, and what that has gained is not yet known.
    pub(crate) fn is_on_trial(&self) -> bool {
        self.history.is_on_trial() && self.placement != Placement::Local && self.config.pin == Pin::Auto
    }

    /// Whether its move to a worker has just been found to gain nothing. Call it every frame.
    pub(crate) fn did_not_help(&mut self, owner: &dyn AnyOwner, around: &Surroundings<'_>) -> bool {
        self.is_on_trial() && !self.history.judge_move(around.frames, self.need(owner, around))
    }

    /// Whether it is on a worker, and the game has not needed that for long enough. Call it every frame.
    pub(crate) fn fits_again(&mut self, owner: &dyn AnyOwner, around: &Surroundings<'_>) -> bool {
        let cores = self.cores(owner);
        // In the other modes, the meter also has the work that stays in the game.
        let stream_cores = if self.config.mode == Mode::Full { self.meter.cores() } else { 0.0 };
        self.history.fits_again(around.frames, around.telemetry.aim(), cores, stream_cores)
            && self.config.pin == Pin::Auto
    }
}

fn cannot_move() -> Reason {
    Reason::new(Cause::CannotMove, "no site takes a graphics group")
}
