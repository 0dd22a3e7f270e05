//! A group of any kind, as its session drives it.

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use fogline_lease::Frame;
use fogline_policy::{
    Usage,
    shedding::{Cargo, Spent},
};
use fogline_protocol::control;

use crate::{
    AiGroup, Engine, Event, GraphicsGroup, GroupConfig, GroupStatus, LinkStats, Mode, PhysicsGroup,
    Placement, PlacementCause,
    cause::Reason,
    mover::{Mover, Surroundings},
    owner::{AnyOwner, Census},
};

/// A simulation that crashes this often, with no calm second between, is given up on.
const MAX_CRASHES: u32 = 3;

/// Names a group of a [`Session`](crate::Session).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupId(u64);

/// Unique in the process, so that one session never takes another's id for its own.
pub(crate) fn fresh_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl GroupId {
    /// The id as a number that is never 0, for storing in an engine's user data.
    pub fn to_bits(self) -> u64 {
        self.0
    }

    /// Undoes [`GroupId::to_bits`].
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

impl fmt::Display for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Debug)]
pub(crate) enum Content {
    Physics(PhysicsGroup),
    Ai(Box<AiGroup>),
    Graphics(GraphicsGroup),
    #[cfg(feature = "components")]
    Components(Box<crate::ComponentGroup>),
}

impl Content {
    pub(crate) fn owner(&self) -> &dyn AnyOwner {
        match self {
            Self::Physics(physics) => physics.owner(),
            Self::Ai(ai) => &ai.parts,
            Self::Graphics(graphics) => graphics,
            #[cfg(feature = "components")]
            Self::Components(components) => &components.owner,
        }
    }

    pub(crate) fn owner_mut(&mut self) -> &mut dyn AnyOwner {
        match self {
            Self::Physics(physics) => physics.owner_mut(),
            Self::Ai(ai) => &mut ai.parts,
            Self::Graphics(graphics) => graphics,
            #[cfg(feature = "components")]
            Self::Components(components) => &mut components.owner,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) content: Content,
    pub(crate) mover: Mover,
    /// Since shedding last looked.
    pub(crate) spent: Spent,
    /// What the game has said that it spent on the group since the last frame.
    pub(crate) told: Duration,
    /// How many times in a row, and when last.
    crashes: (u32, Duration),
}

impl Group {
    pub(crate) fn new(config: GroupConfig, mut content: Content) -> Self {
        content.owner_mut().set_guessing(config.is_guessing);
        let mover = Mover::new(GroupId(fresh_id()), config);
        let mut group = Self {
            content,
            mover,
            spent: Spent::default(),
            told: Duration::ZERO,
            crashes: (0, Duration::ZERO),
        };
        group.route_spawns();
        group
    }

    /// Tells a split group which part its next objects are for.
    pub(crate) fn route_spawns(&mut self) {
        let is_open = self.mover.expects_worker(self.content.owner());
        self.content.owner_mut().set_open(is_open);
    }

    pub(crate) fn frame(&mut self, around: &mut Surroundings<'_>, frame: Frame<'_>) {
        let (began, cpu, ticks) = (Instant::now(), (frame.stopwatch)(), self.content.owner().ticks());
        self.guard(around, |mover, content, around| {
            mover.frame(content.owner_mut(), around, frame);
            if let Content::Ai(ai) = content {
                ai.tend(frame.elapsed);
                mover.is_worth_a_worker = ai.is_worth_a_worker();
            }
            #[cfg(feature = "components")]
            if let Content::Components(components) = content {
                components.tend(frame.now, mover, around);
            }
        });
        #[cfg(feature = "components")]
        if let Content::Components(components) = &self.content
            && let Some(fault) = components.owner.fault().filter(|_| !self.has_failed())
        {
            self.give_up(around, fault.to_string());
        }
        let owner = self.content.owner();
        let ticks_per_second = f64::from(self.mover.config.tick_hz) * f64::from(owner.rate());
        let (cpu, steps) = ((frame.stopwatch)().saturating_sub(cpu), (owner.ticks() - ticks).max(0.0));
        let progress = Duration::try_from_secs_f64(steps / ticks_per_second).unwrap_or_default();
        self.spent.stepping += cpu;
        self.spent.progress += progress;
        let told = std::mem::take(&mut self.told);
        let (movable, pace) = match &self.content {
            _ if self.mover.config.engine == Engine::Own => (told, 1.0),
            Content::Ai(ai) if self.mover.config.mode == Mode::Paths => (ai.last_planning, 1.0),
            _ => (owner.status().step_cost.mul_f64(steps), progress.div_duration_f32(frame.elapsed)),
        };
        self.mover.meter.count(frame.elapsed, Usage { movable, pace, cpu, wall: began.elapsed() });
    }

    /// What it is and has cost, over `frames` frames since this was last asked.
    pub(crate) fn take_cargo(&mut self, frames: u32, target_fps: f32) -> Cargo<GroupId> {
        let (spent, owner, config) =
            (std::mem::take(&mut self.spent), self.content.owner(), &self.mover.config);
        let is_graphics = matches!(self.content, Content::Graphics(_));
        let share = |time: Duration| time.as_secs_f32() * target_fps / frames.max(1) as f32;
        self.mover.told_cores = share(spent.drawing);
        self.mover.gpu_percent = (!spent.gpu.is_zero()).then(|| (100.0 * share(spent.gpu)).min(100.0));
        let is_away = self.mover.placement != Placement::Local && config.mode == Mode::Full;
        let Census { objects, awake } = owner.roaming_census();
        Cargo {
            id: self.mover.id,
            kind: owner.kind(),
            priority: config.priority,
            objects: owner.objects(),
            awake_share: awake as f32 / objects.max(1) as f32,
            core: config.core.or(is_graphics.then_some(0)),
            is_essential: config.is_essential,
            is_measured: is_away || !spent.drawing.is_zero() || !is_graphics && config.engine == Engine::Sdk,
            is_away,
            spent,
        }
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.crashes.0 >= MAX_CRASHES
    }

    pub(crate) fn work(
        &mut self,
        around: &mut Surroundings<'_>,
        job: impl FnOnce(&mut Mover, &mut dyn AnyOwner, &mut Surroundings<'_>),
    ) {
        self.guard(around, |mover, content, around| job(mover, content.owner_mut(), around));
    }

    /// Does some of the group's work. A panic in it reaches neither the game nor another group.
    fn guard(
        &mut self,
        around: &mut Surroundings<'_>,
        job: impl FnOnce(&mut Mover, &mut Content, &mut Surroundings<'_>),
    ) {
        if self.has_failed()
            || catch_unwind(AssertUnwindSafe(|| job(&mut self.mover, &mut self.content, around))).is_ok()
        {
            return self.route_spawns();
        }
        let owner = self.content.owner_mut();
        let (now, (count, last)) = (around.frames.now(), self.crashes);
        let has_recovered =
            catch_unwind(AssertUnwindSafe(|| owner.recover("its simulation crashed"))).is_ok();
        let count = if now - last < Duration::from_secs(1) { count + 1 } else { 1 };
        self.crashes = (if has_recovered { count } else { MAX_CRASHES }, now);
        if self.has_failed() {
            self.give_up(around, "its simulation keeps crashing".into());
        }
    }

    fn give_up(&mut self, around: &mut Surroundings<'_>, reason: String) {
        self.crashes.0 = MAX_CRASHES;
        self.mover.release_all(around.net);
        self.mover.fail(Reason::new(PlacementCause::Failed, reason.clone()));
        around.journal.tell(Event::GroupFailed {
            group: self.mover.id,
            name: self.mover.config.name.clone(),
            reason,
        });
    }

    pub(crate) fn describe(&self) -> control::Group {
        self.mover.describe(self.content.owner())
    }

    pub(crate) fn status(&self) -> GroupStatus {
        let (owner, status) = (self.content.owner(), self.content.owner().status());
        GroupStatus {
            placement: self.mover.placement.clone(),
            cause: self.mover.why().cause,
            reason: self.mover.why().text.to_string(),
            is_moving: status.candidate.is_some(),
            objects: owner.objects(),
            allowance: self.mover.allowance,
            time: Duration::from_secs_f64(owner.ticks() / f64::from(self.mover.config.tick_hz)),
            step_cost: status.step_cost + owner.home_status().map_or(Duration::ZERO, |home| home.step_cost),
            lag: status.lag,
            stalled: status.waited,
            link: status.link.map(|link| LinkStats::new(link, self.mover.is_direct(owner))),
        }
    }
}
