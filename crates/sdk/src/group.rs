//! A group of any kind, as its session drives it.

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use fogline_lease::Frame;
use fogline_policy::{
    FrameUsage, GroupWork,
    shedding::{GroupCost, Spent},
};
use fogline_protocol::control;

use crate::{
    AiGroup, Engine, Event, GraphicsGroup, GroupConfig, GroupStatus, LinkStats, Mode, PhysicsGroup,
    Placement, PlacementCause,
    cause::Reason,
    config::HAS_ENGINES,
    owner::{AnyOwner, ObjectCounts},
    placement::{PlacementController, SessionContext},
};

/// A simulation is given up on after this many crashes, each within a second of the last.
const MAX_CRASHES: u32 = 3;

/// Names a group of a [`Session`](crate::Session).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupId(u64);

/// Returns an id that is unique in the process, so that one session never takes another's id for its own.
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

/// The part of a group that depends on its kind.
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
            Self::Ai(_) if !HAS_ENGINES => unreachable!("no crowd can be added"),
            Self::Ai(ai) => &ai.parts,
            Self::Graphics(graphics) => graphics,
            #[cfg(feature = "components")]
            Self::Components(components) => &components.owner,
        }
    }

    pub(crate) fn owner_mut(&mut self) -> &mut dyn AnyOwner {
        match self {
            Self::Physics(physics) => physics.owner_mut(),
            Self::Ai(_) if !HAS_ENGINES => unreachable!("no crowd can be added"),
            Self::Ai(ai) => &mut ai.parts,
            Self::Graphics(graphics) => graphics,
            #[cfg(feature = "components")]
            Self::Components(components) => &mut components.owner,
        }
    }
}

/// A group's content, with the controller that decides where it runs.
#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) content: Content,
    pub(crate) controller: PlacementController,
    /// What the group has cost since the load shedder last sampled it.
    pub(crate) spent: Spent,
    /// What the game has said that it spent on the group since the last frame.
    pub(crate) reported_cpu: Duration,
    /// How many times in a row the simulation has crashed.
    crashes: u32,
    last_crash_at: Duration,
}

impl Group {
    pub(crate) fn new(config: GroupConfig, mut content: Content) -> Self {
        content.owner_mut().set_predicting(config.is_predicting);
        let controller = PlacementController::new(GroupId(fresh_id()), config);
        let mut group = Self {
            content,
            controller,
            spent: Spent::default(),
            reported_cpu: Duration::ZERO,
            crashes: 0,
            last_crash_at: Duration::ZERO,
        };
        group.route_spawns();
        group
    }

    /// Chooses which part of a split group gets its next objects.
    pub(crate) fn route_spawns(&mut self) {
        let expects_worker = self.controller.expects_worker(self.content.owner());
        self.content.owner_mut().set_spawns_movable(expects_worker);
    }

    pub(crate) fn frame(&mut self, context: &mut SessionContext<'_>, frame: Frame<'_>) {
        let cpu_before = (frame.stopwatch)();
        let ticks_before = self.content.owner().ticks();
        self.catch_panic(context, |controller, content, context| {
            controller.frame(content.owner_mut(), context, frame);
            if let Content::Physics(physics) = content {
                physics.update(frame);
            }
            if HAS_ENGINES && let Content::Ai(ai) = content {
                ai.update(frame.elapsed);
                controller.is_worth_a_worker = ai.is_worth_a_worker();
            }
            #[cfg(feature = "components")]
            if let Content::Components(components) = content {
                components.update(frame.now, controller, context);
            }
        });
        #[cfg(feature = "components")]
        if let Content::Components(components) = &self.content
            && let Some(fault) = components.owner.fault().filter(|_| !self.has_failed())
        {
            self.mark_failed(context, fault.to_string());
        }
        let owner = self.content.owner();
        let ticks_per_second = f64::from(self.controller.config.tick_hz) * f64::from(owner.rate());
        let cpu = (frame.stopwatch)().saturating_sub(cpu_before);
        let steps = (owner.ticks() - ticks_before).max(0.0);
        let progress = Duration::try_from_secs_f64(steps / ticks_per_second).unwrap_or_default();
        self.spent.stepping += cpu;
        self.spent.progress += progress;
        let reported_cpu = std::mem::take(&mut self.reported_cpu);
        let (movable, pace) = match &self.content {
            // A game's own engine shows its slow motion by the group's time scale.
            _ if self.controller.config.engine == Engine::Own => (reported_cpu, owner.rate()),
            Content::Ai(ai) if self.controller.config.mode == Mode::Paths => (ai.last_planning, 1.0),
            _ => (owner.status().step_cost.mul_f64(steps), progress.div_duration_f32(frame.elapsed)),
        };
        let own_cpu = if self.controller.config.engine == Engine::Own { reported_cpu } else { cpu };
        let work = GroupWork { cpu: own_cpu, steps: steps as f32 };
        self.controller.overrun.count(context.frames, context.telemetry.fps_goal(), work);
        self.controller
            .meter
            .count(frame.elapsed, FrameUsage { movable, pace, cpu, wall: context.net.now() - frame.now });
    }

    /// Returns the group's size and what it has cost in the `frames` frames since the last call, and resets that cost.
    pub(crate) fn take_cost(&mut self, frames: u32, target_fps: f32) -> GroupCost<GroupId> {
        let spent = std::mem::take(&mut self.spent);
        let owner = self.content.owner();
        let config = &self.controller.config;
        let is_graphics = matches!(self.content, Content::Graphics(_));
        let share = |time: Duration| time.as_secs_f32() * target_fps / frames.max(1) as f32;
        self.controller.reported_cores = share(spent.drawing);
        self.controller.gpu_percent = (!spent.gpu.is_zero()).then(|| (100.0 * share(spent.gpu)).min(100.0));
        let is_remote = self.controller.placement != Placement::Local && config.mode == Mode::Full;
        let ObjectCounts { objects, awake } = owner.movable_counts();
        GroupCost {
            id: self.controller.id,
            kind: owner.kind(),
            priority: config.priority,
            objects: owner.objects(),
            awake_share: awake as f32 / objects.max(1) as f32,
            core: config.core.or(is_graphics.then_some(0)),
            is_essential: config.is_essential,
            is_measured: is_remote
                || !spent.drawing.is_zero()
                || !is_graphics && config.engine == Engine::Sdk,
            is_remote,
            stream: owner.stream_fit(),
            spent,
        }
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.crashes >= MAX_CRASHES
    }

    pub(crate) fn with_controller(
        &mut self,
        context: &mut SessionContext<'_>,
        job: impl FnOnce(&mut PlacementController, &mut dyn AnyOwner, &mut SessionContext<'_>),
    ) {
        self.catch_panic(context, |controller, content, context| {
            job(controller, content.owner_mut(), context)
        });
    }

    /// Does some of the group's work. A panic in it reaches neither the game nor another group.
    fn catch_panic(
        &mut self,
        context: &mut SessionContext<'_>,
        job: impl FnOnce(&mut PlacementController, &mut Content, &mut SessionContext<'_>),
    ) {
        if self.has_failed()
            || catch_unwind(AssertUnwindSafe(|| job(&mut self.controller, &mut self.content, context)))
                .is_ok()
        {
            return self.route_spawns();
        }
        let owner = self.content.owner_mut();
        let now = context.frames.now();
        let has_recovered =
            catch_unwind(AssertUnwindSafe(|| owner.recover("its simulation crashed"))).is_ok();
        let count = if now - self.last_crash_at < Duration::from_secs(1) { self.crashes + 1 } else { 1 };
        self.crashes = if has_recovered { count } else { MAX_CRASHES };
        self.last_crash_at = now;
        if self.has_failed() {
            self.mark_failed(context, "its simulation keeps crashing".into());
        }
    }

    fn mark_failed(&mut self, context: &mut SessionContext<'_>, reason: String) {
        self.crashes = MAX_CRASHES;
        self.controller.release_all(context.net);
        self.controller.fail(Reason::new(PlacementCause::Failed, reason.clone()));
        context.events.emit(Event::GroupFailed {
            group: self.controller.id,
            name: self.controller.config.name.clone(),
            reason,
        });
    }

    pub(crate) fn describe(&self) -> control::Group {
        self.controller.describe(self.content.owner())
    }

    pub(crate) fn status(&self) -> GroupStatus {
        let owner = self.content.owner();
        let status = owner.status();
        GroupStatus {
            placement: self.controller.placement.clone(),
            cause: self.controller.placement_reason().cause,
            reason: self.controller.placement_reason().text.to_string(),
            is_moving: status.candidate.is_some(),
            objects: owner.objects(),
            allowance: self.controller.allowance,
            time: Duration::from_secs_f64(owner.ticks() / f64::from(self.controller.config.tick_hz)),
            step_cost: status.step_cost
                + owner.local_part_status().map_or(Duration::ZERO, |local| local.step_cost),
            lag: status.lag,
            stalled: status.waited,
            link: status
                .link
                .filter(|_| self.controller.placement != Placement::Thread)
                .map(|link| LinkStats::new(link, self.controller.is_direct(owner))),
        }
    }
}
