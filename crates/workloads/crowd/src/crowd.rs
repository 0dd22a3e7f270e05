//! The simulation of an AI group. In each step, agents think, routes are planned, and every member moves.

use std::{fmt, time::Duration};

use bytes::Bytes;
use fogline_navigation::Footprint;
use fogline_protocol::{Malformed, Motion, ObjectId};
use fogline_simulation::{Assets, Description, Effect, Simulation, Slots};
use glam::{Vec2, Vec3, Vec3Swizzles};

use crate::{
    Command, CrowdDescription, Event, NavMesh, checkpoint,
    path_follower::PathFollower,
    planner::{Client, Planner},
    spatial_hash::SpatialHash,
    steering::Movement,
    terrain::{ObstacleChanges, Terrain},
    walker::{Walker, WalkerState},
};

/// How often each agent thinks, in a simulated second.
const THINK_HZ: u32 = 8;
/// The agents that may think out of turn in one step, because their goal is new or they are at a waypoint.
const MAX_EXTRA_THINKS: usize = 256;
/// How long an agent carries straight on while it waits for a new route, after its group has resumed from the screen.
const COAST_SECONDS: u32 = 3;
/// The memory of a usual agent's route, and of its share of a step's work.
const AGENT_BYTES: usize = 1_000;
/// After more changes of obstacles than this in one step, every agent plans again.
const MAX_CHANGES: usize = 8;

/// A description, with the state that simulates it.
pub struct Crowd {
    pub(crate) description: CrowdDescription,
    /// `None` until the first command.
    pub(crate) terrain: Option<Terrain>,
    pub(crate) walkers: Slots<Walker>,
    pub(crate) planner: Planner,
    pub(crate) tick_hz: u32,
    pub(crate) tick: u32,
    pub(crate) spatial_hash: SpatialHash,
    /// The step's movements, in the order of the spatial hash's sorted discs.
    pub(crate) sorted_movements: Vec<Movement>,
    /// The step's movements, in the order of the walkers.
    pub(crate) movements: Vec<Movement>,
    /// The agents that are due to think in this step.
    pub(crate) due: Vec<ObjectId>,
    /// The agents that have reached the end of their routes in this step.
    pub(crate) finished: Vec<ObjectId>,
}

impl Crowd {
    /// Whether no agent is waiting for a route.
    pub fn has_planned(&self) -> bool {
        self.walkers
            .iter()
            .all(|(_, walker)| !matches!(walker.state, WalkerState::NeedsThink | WalkerState::Waiting))
    }

    /// Runs `act` on an agent's path follower, and then updates the planner's queues. Other members are ignored.
    pub(crate) fn with_follower(
        &mut self,
        id: ObjectId,
        events: &mut Vec<Event>,
        act: impl FnOnce(&mut PathFollower<'_>),
    ) {
        let (Some(terrain), Some(entry)) = (&self.terrain, self.description.entries.get_mut(id)) else {
            return;
        };
        let target = entry.goal.target().and_then(|target| self.walkers.get(target).ok());
        let target_radius = target.map_or(0.0, |target| target.radius);
        let target = target.map(|target| terrain.field().to_world(target.spot.at, target.spot.height));
        let Some(walker) = self.walkers.get_mut(id).filter(|walker| walker.state.is_agent()) else { return };
        act(&mut PathFollower {
            id,
            mesh: terrain.mesh(walker.size),
            walker,
            entry,
            target,
            target_radius,
            tick: self.tick,
            events,
        });
        self.planner.on_change(id, walker);
    }

    /// Makes the walker for an entry.
    pub(crate) fn add_walker(&mut self, id: ObjectId, (at, height): (Vec2, f32)) -> Option<&mut Walker> {
        let terrain = self.terrain.as_mut()?;
        let entry = self.description.entries.get(id).ok()?;
        let mut walker = Walker::new(&entry.member);
        if walker.state.is_agent() {
            terrain.prepare(walker.size);
        }
        walker.place_at(terrain, at, height);
        self.walkers.insert(id, walker);
        self.walkers.get_mut(id)
    }

    /// Splits a position into its point in plan view and its height.
    fn point(&self, position: Vec3) -> (Vec2, f32) {
        (
            self.terrain.as_ref().map_or(Vec2::ZERO, |terrain| terrain.field().to_plan_view(position)),
            position.y,
        )
    }

    /// A crowd with the description's mesh and obstacles, and no walkers yet.
    pub(crate) fn empty(description: CrowdDescription, tick_hz: u32) -> Self {
        let mut terrain = description.mesh.clone().map(Terrain::new);
        if let Some(terrain) = &mut terrain {
            for obstacle in description.obstacles.values() {
                terrain.on_change(obstacle, true);
            }
            terrain.refresh(&description);
        }
        Self {
            description,
            terrain,
            walkers: Slots::default(),
            planner: Planner::default(),
            tick_hz,
            tick: 0,
            spatial_hash: SpatialHash::default(),
            sorted_movements: Vec::new(),
            movements: Vec::new(),
            due: Vec::new(),
            finished: Vec::new(),
        }
    }

    fn restart(&mut self, id: ObjectId) {
        self.planner.cancel(Client::Agent(id));
        if let Some(walker) = self.walkers.get_mut(id) {
            if walker.state.is_agent() { walker.restart(self.tick) } else { walker.steps_left = 0 }
        }
    }

    fn teleport(&mut self, id: ObjectId, position: Vec3) {
        let (at, height) = self.point(position);
        if let (Some(walker), Some(terrain)) = (self.walkers.get_mut(id), &self.terrain) {
            walker.place_at(terrain, at, height);
            walker.velocity = Vec2::ZERO;
            walker.vertical_speed = 0.0;
        }
        self.restart(id);
    }

    fn move_marker(&mut self, id: ObjectId, to: Vec3, within: Duration) {
        match (self.walkers.get_mut(id), &self.terrain) {
            (Some(walker), _) if walker.state == WalkerState::Ghost && within.is_zero() => {
                self.teleport(id, to)
            }
            (Some(walker), Some(terrain)) => walker.move_marker(terrain.field(), to, within, self.tick_hz),
            _ => {}
        }
    }

    /// Moves agents out of new obstacles, and has the agents whose routes are affected plan again.
    fn on_obstacles_changed(
        &mut self,
        ObstacleChanges { added, removed }: &ObstacleChanges,
        moved: &mut dyn FnMut(ObjectId, Motion),
    ) {
        let Some(terrain) = &self.terrain else { return };
        for (id, walker) in self.walkers.iter_mut().filter(|(_, walker)| walker.state.is_agent()) {
            if !terrain.mesh(walker.size).is_valid_spot(walker.spot) {
                walker.place_at(terrain, walker.spot.at, walker.spot.height);
                moved(id, walker.motion(terrain.field()));
            }
            let points = || {
                walker.route.iter().map(|at| terrain.field().waypoint_position(*at)).chain([walker.spot.at])
            };
            let legs = || points().zip(points().skip(1));
            let is_cut = |obstacle: &Footprint| {
                let leg = |(a, b): (Vec2, Vec2)| {
                    (a.midpoint(b), (b - a).normalize_or(Vec2::X), Vec2::X * a.distance(b) / 2.0)
                };
                legs().any(|ends| obstacle.is_near(leg(ends), walker.size.radius()))
            };
            let may_shorten = |obstacle: &Footprint| {
                let via_obstacle =
                    obstacle.centre.distance(walker.spot.at) + obstacle.centre.distance(walker.end);
                via_obstacle - 2.0 * (obstacle.reach() + walker.radius)
                    < legs().map(|(a, b)| a.distance(b)).sum()
            };
            let is_any = |changed: &[Footprint], test: &dyn Fn(&Footprint) -> bool| {
                changed.len() > MAX_CHANGES || changed.iter().any(test)
            };
            walker.state = match walker.state {
                WalkerState::Blocked => WalkerState::NeedsThink,
                WalkerState::Walking | WalkerState::OffRoute | WalkerState::MayShorten
                    if is_any(added, &is_cut) =>
                {
                    WalkerState::NeedsThink
                }
                WalkerState::Walking if walker.route.len() > 1 && is_any(removed, &may_shorten) => {
                    WalkerState::MayShorten
                }
                state => state,
            };
        }
    }

    pub(crate) fn is_due_to_think(&self) -> impl Fn(ObjectId) -> bool + use<> {
        let period = (self.tick_hz / THINK_HZ).max(1);
        let tick = self.tick;
        // Agents that are next to each other in memory think in the same step, which is quicker for the cache.
        move |id| (id.index() as u32 / 32).wrapping_add(tick).is_multiple_of(period)
    }

    fn think(&mut self, events: &mut Vec<Event>) {
        let is_due_to_think = self.is_due_to_think();
        let mut extra = MAX_EXTRA_THINKS;
        let mut due = std::mem::take(&mut self.due);
        let seconds = 1.0 / self.tick_hz as f32;
        for (id, walker) in self.walkers.iter().filter(|(_, walker)| walker.state.is_agent()) {
            let is_at_waypoint = || {
                walker.route.len() > 1
                    && walker.aim.distance(walker.spot.at) < 2.0 * walker.gait.speed * seconds
            };
            if is_due_to_think(id) {
                due.push(id);
            } else if extra > 0 && (walker.state == WalkerState::NeedsThink || is_at_waypoint()) {
                due.push(id);
                extra -= 1;
            }
        }
        for id in due.drain(..) {
            self.with_follower(id, events, |follower| follower.think());
        }
        self.due = due;
    }
}

impl Simulation for Crowd {
    type Description = CrowdDescription;

    fn held_bytes(&self) -> usize {
        self.walkers.held_bytes()
            + self.description.entries.held_bytes()
            + self.walkers.len() * AGENT_BYTES
            + self.terrain.as_ref().map_or(0, Terrain::held_bytes)
    }

    fn resume(description: CrowdDescription, motion: &dyn Fn(ObjectId) -> Motion, tick_hz: u32) -> Self {
        let entries: Vec<_> =
            description.entries.iter().map(|(id, entry)| (id, entry.member, entry.within)).collect();
        let mut crowd = Self::empty(description, tick_hz);
        for (id, member, within) in entries {
            let shown = Some(motion(id)).filter(|motion| !member.is_ghost && motion.is_finite());
            let Motion { pose, linear_velocity, .. } =
                shown.unwrap_or(Motion::at_rest(member.position.into()));
            let Some(walker) = crowd.add_walker(id, crowd.point(pose.position)) else { continue };
            walker.facing = (pose.rotation * Vec3::Z).xz().normalize_or(Vec2::Y);
            if walker.state.is_agent() {
                walker.velocity = linear_velocity.xz().clamp_length_max(walker.gait.speed);
                walker.steps_left = if walker.is_still() { 0 } else { COAST_SECONDS * tick_hz };
            } else if pose.position != member.position {
                crowd.move_marker(id, member.position, within);
            }
        }
        crowd
    }

    fn load(bytes: Bytes, meshes: &Assets<NavMesh>, tick_hz: u32) -> Result<Self, Malformed> {
        checkpoint::read(bytes, meshes, tick_hz)
    }

    fn checkpoint(&self) -> Option<Bytes> {
        Some(checkpoint::write(self))
    }

    fn description(&self) -> &CrowdDescription {
        &self.description
    }

    fn motion(&self, id: ObjectId) -> Option<Motion> {
        let walker = self.walkers.get(id).ok().filter(|walker| walker.state != WalkerState::Ghost)?;
        Some(walker.motion(self.terrain.as_ref()?.field()))
    }

    fn apply(&mut self, command: &Command, effect: &mut dyn FnMut(Effect)) {
        match (command, &mut self.terrain) {
            (Command::SetMesh(mesh), terrain) => *terrain = Some(Terrain::new(mesh.clone())),
            (Command::AddObstacle(_, obstacle), Some(terrain)) => terrain.on_change(obstacle, true),
            (Command::RemoveObstacle(id), Some(terrain)) => {
                if let Some(obstacle) = self.description.obstacles.get(id) {
                    terrain.on_change(obstacle, false);
                }
            }
            (&Command::Advance(id, reported), _) => {
                let own = self.description.member(id).map(|(.., progress)| progress).unwrap_or_default();
                // Another authority saw the agent arrive.
                if reported.goal == own.goal && reported.arrivals > own.arrivals {
                    self.restart(id);
                }
            }
            _ => {}
        }
        self.description.record(command);
        match *command {
            Command::Add(id, member) => {
                self.add_walker(id, self.point(member.position));
                effect(Effect::Jumped(id));
            }
            Command::Remove(id) => {
                self.planner.cancel(Client::Agent(id));
                self.walkers.remove(id);
                effect(Effect::Removed(id));
            }
            Command::SetGoal(id, _) => self.restart(id),
            Command::SetGait(id, gait) => {
                if let Some(walker) = self.walkers.get_mut(id) {
                    walker.gait = gait;
                }
            }
            Command::Teleport(id, position) => {
                self.teleport(id, position);
                effect(Effect::Jumped(id));
            }
            Command::Move(ref markers, within) => {
                for &(id, to) in markers {
                    self.move_marker(id, to, within);
                }
            }
            Command::Settle(id) => self.planner.cancel(Client::Request(id)),
            _ => {}
        }
    }

    fn redo(&mut self, command: &Command, lacks: &dyn Fn(ObjectId) -> bool) {
        if let Command::Teleport(id, position) = *command
            && lacks(id)
        {
            self.teleport(id, position);
            // A marker may have been sent on since.
            if let Ok(entry) = self.description.entries.get(id)
                && entry.member.gait.is_none()
            {
                self.move_marker(id, entry.member.position, entry.within);
            }
        }
    }

    fn is_asleep(&self) -> bool {
        use WalkerState::{Arrived, Blocked, Ghost, Idle, Marker, Trapped};
        let is_settled = |walker: &Walker| {
            walker.is_still()
                && walker.steps_left == 0
                && matches!(walker.state, Marker | Ghost | Idle | Arrived | Blocked | Trapped)
        };
        self.planner.job.is_none()
            && self.description.requests.is_empty()
            && self.walkers.iter().all(|(_, walker)| is_settled(walker))
    }

    fn skip(&mut self, steps: u64) {
        self.tick = self.tick.wrapping_add(steps as u32);
    }

    fn step(&mut self, moved: &mut dyn FnMut(ObjectId, Motion), events: &mut Vec<Event>) {
        if let Some(changes) = self.terrain.as_mut().and_then(|terrain| terrain.refresh(&self.description)) {
            self.on_obstacles_changed(&changes, moved);
        }
        self.think(events);
        self.plan(events);
        self.walk(moved);
        while let Some(id) = self.finished.pop() {
            self.with_follower(id, events, |follower| follower.finish());
        }
        self.tick = self.tick.wrapping_add(1);
    }
}

impl fmt::Debug for Crowd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Crowd").field("members", &self.walkers.len()).finish_non_exhaustive()
    }
}
