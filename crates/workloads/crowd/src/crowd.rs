//! A brief, simulated.

use std::{fmt, time::Duration};

use bytes::Bytes;
use fogline_navigation::Footprint;
use fogline_protocol::{Malformed, Motion, ObjectId};
use fogline_simulation::{Assets, Description, Effect, Simulation, Slots};
use glam::{Vec2, Vec3, Vec3Swizzles};

use crate::{
    Brief, Command, Event, NavMesh, checkpoint,
    mind::Mind,
    planner::{Client, Planner},
    steering::Stride,
    terrain::{Changes, Terrain},
    throng::Throng,
    walker::{State, Walker},
};

/// How often each agent thinks, in a simulated second.
const THOUGHTS: u32 = 8;
/// The agents that may think out of turn in one step, because their goal is new or they are at a waypoint.
const EXTRA_THOUGHTS: usize = 256;
/// How long an agent that has lost its route with its worker carries straight on, while it waits for another.
const COAST_SECONDS: u32 = 3;
/// After more changes of obstacles than this in one step, every agent plans again.
const MAX_CHANGES: usize = 8;

pub struct Crowd {
    pub(crate) brief: Brief,
    /// `None` until the first command.
    pub(crate) terrain: Option<Terrain>,
    pub(crate) walkers: Slots<Walker>,
    pub(crate) planner: Planner,
    pub(crate) tick_hz: u32,
    pub(crate) tick: u32,
    pub(crate) throng: Throng,
    /// In the throng's order, and in the walkers'.
    pub(crate) strides: [Vec<Stride>; 2],
    /// The agents that are due to think, and those at the end of their routes.
    pub(crate) due: Vec<ObjectId>,
    pub(crate) finished: Vec<ObjectId>,
}

impl Crowd {
    /// Whether no agent is waiting for a route.
    pub fn has_planned(&self) -> bool {
        self.walkers.iter().all(|(_, walker)| !matches!(walker.state, State::Fresh | State::Waiting))
    }

    pub(crate) fn with_mind(
        &mut self,
        id: ObjectId,
        events: &mut Vec<Event>,
        act: impl FnOnce(&mut Mind<'_>),
    ) {
        let (Some(terrain), Some(entry)) = (&self.terrain, self.brief.entries.get_mut(id)) else { return };
        let target = entry.goal.target().and_then(|target| self.walkers.get(target).ok());
        let target_radius = target.map_or(0.0, |target| target.radius);
        let target = target.map(|target| terrain.field().world(target.spot.at, target.spot.height));
        let Some(walker) = self.walkers.get_mut(id).filter(|walker| walker.state.is_agent()) else { return };
        act(&mut Mind {
            id,
            mesh: terrain.mesh(walker.size),
            walker,
            entry,
            target,
            target_radius,
            tick: self.tick,
            events,
        });
        self.planner.note(id, walker);
    }

    /// Makes the walker for an entry.
    pub(crate) fn enlist(&mut self, id: ObjectId, point: (Vec2, f32)) -> Option<&mut Walker> {
        let (terrain, entry) = (self.terrain.as_mut()?, self.brief.entries.get(id).ok()?);
        let mut walker = Walker::new(&entry.member);
        if walker.state.is_agent() {
            terrain.prepare(walker.size);
        }
        walker.put(terrain, point);
        self.walkers.insert(id, walker);
        self.walkers.get_mut(id)
    }

    fn point(&self, position: Vec3) -> (Vec2, f32) {
        (self.terrain.as_ref().map_or(Vec2::ZERO, |terrain| terrain.field().plan(position)), position.y)
    }

    /// A crowd with the brief's ground, and no walkers yet.
    pub(crate) fn empty(brief: Brief, tick_hz: u32) -> Self {
        let mut terrain = brief.mesh.clone().map(Terrain::new);
        if let Some(terrain) = &mut terrain {
            brief.obstacles.values().for_each(|obstacle| terrain.note(obstacle, true));
            terrain.refresh(&brief);
        }
        let (walkers, planner, throng, strides, due, finished) = Default::default();
        Self { brief, terrain, walkers, planner, tick_hz, tick: 0, throng, strides, due, finished }
    }

    fn restart(&mut self, id: ObjectId) {
        self.planner.forget(Client::Agent(id));
        if let Some(walker) = self.walkers.get_mut(id) {
            if walker.state.is_agent() { walker.restart(self.tick) } else { walker.steps_left = 0 }
        }
    }

    fn teleport(&mut self, id: ObjectId, position: Vec3) {
        let point = self.point(position);
        if let (Some(walker), Some(terrain)) = (self.walkers.get_mut(id), &self.terrain) {
            walker.put(terrain, point);
            (walker.velocity, walker.rise) = (Vec2::ZERO, 0.0);
        }
        self.restart(id);
    }

    fn send(&mut self, id: ObjectId, to: Vec3, within: Duration) {
        match (self.walkers.get_mut(id), &self.terrain) {
            (Some(walker), _) if walker.state == State::Shadow && within.is_zero() => self.teleport(id, to),
            (Some(walker), Some(terrain)) => walker.send(terrain.field(), to, within, self.tick_hz),
            _ => {}
        }
    }

    /// Has those whom the changes of obstacles affect find their feet, and plan again.
    fn heed(&mut self, Changes { added, removed }: &Changes, moved: &mut dyn FnMut(ObjectId, Motion)) {
        let Some(terrain) = &self.terrain else { return };
        for (id, walker) in self.walkers.iter_mut().filter(|(_, walker)| walker.state.is_agent()) {
            if !terrain.mesh(walker.size).holds(walker.spot) {
                walker.put(terrain, (walker.spot.at, walker.spot.height));
                moved(id, walker.motion(terrain.field()));
            }
            let points = || walker.route.iter().map(|at| terrain.field().place(*at)).chain([walker.spot.at]);
            let legs = || points().zip(points().skip(1));
            let is_cut = |obstacle: &Footprint| {
                let leg = |(a, b): (Vec2, Vec2)| {
                    (a.midpoint(b), (b - a).normalize_or(Vec2::X), Vec2::X * a.distance(b) / 2.0)
                };
                legs().any(|ends| obstacle.is_near(leg(ends), walker.size.radius()))
            };
            let may_shorten = |obstacle: &Footprint| {
                let by_it = obstacle.centre.distance(walker.spot.at) + obstacle.centre.distance(walker.end);
                by_it - 2.0 * (obstacle.reach() + walker.radius) < legs().map(|(a, b)| a.distance(b)).sum()
            };
            let is_any = |changed: &[Footprint], test: &dyn Fn(&Footprint) -> bool| {
                changed.len() > MAX_CHANGES || changed.iter().any(test)
            };
            walker.state = match walker.state {
                State::Blocked => State::Fresh,
                State::Walking | State::Lost | State::Hopeful if is_any(added, &is_cut) => State::Fresh,
                State::Walking if walker.route.len() > 1 && is_any(removed, &may_shorten) => State::Hopeful,
                state => state,
            };
        }
    }

    pub(crate) fn is_turn_of(&self) -> impl Fn(ObjectId) -> bool + use<> {
        let (period, tick) = ((self.tick_hz / THOUGHTS).max(1), self.tick);
        // Neighbours in memory take their turn together, which the cache likes.
        move |id| (id.index() as u32 / 32).wrapping_add(tick).is_multiple_of(period)
    }

    fn think(&mut self, events: &mut Vec<Event>) {
        let (is_turn_of, mut extra, mut due) =
            (self.is_turn_of(), EXTRA_THOUGHTS, std::mem::take(&mut self.due));
        let seconds = 1.0 / self.tick_hz as f32;
        for (id, walker) in self.walkers.iter().filter(|(_, walker)| walker.state.is_agent()) {
            let is_at_waypoint = || {
                walker.route.len() > 1
                    && walker.aim.distance(walker.spot.at) < 2.0 * walker.gait.speed * seconds
            };
            if is_turn_of(id) {
                due.push(id);
            } else if extra > 0 && (walker.state == State::Fresh || is_at_waypoint()) {
                due.push(id);
                extra -= 1;
            }
        }
        due.drain(..).for_each(|id| self.with_mind(id, events, |mind| mind.think()));
        self.due = due;
    }
}

impl Simulation for Crowd {
    type Description = Brief;

    fn resume(brief: Brief, motion: &dyn Fn(ObjectId) -> Motion, tick_hz: u32) -> Self {
        let entries: Vec<_> =
            brief.entries.iter().map(|(id, entry)| (id, entry.member, entry.within)).collect();
        let mut crowd = Self::empty(brief, tick_hz);
        for (id, member, within) in entries {
            let shown = Some(motion(id)).filter(|motion| !member.is_shadow && motion.is_finite());
            let Motion { pose, linear_velocity, .. } =
                shown.unwrap_or(Motion::at_rest(member.position.into()));
            let Some(walker) = crowd.enlist(id, crowd.point(pose.position)) else { continue };
            walker.facing = (pose.rotation * Vec3::Z).xz().normalize_or(Vec2::Y);
            if walker.state.is_agent() {
                walker.velocity = linear_velocity.xz().clamp_length_max(walker.gait.speed);
                walker.steps_left = if walker.is_still() { 0 } else { COAST_SECONDS * tick_hz };
            } else if pose.position != member.position {
                crowd.send(id, member.position, within);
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

    fn description(&self) -> &Brief {
        &self.brief
    }

    fn motion(&self, id: ObjectId) -> Option<Motion> {
        let walker = self.walkers.get(id).ok().filter(|walker| walker.state != State::Shadow)?;
        Some(walker.motion(self.terrain.as_ref()?.field()))
    }

    fn apply(&mut self, command: &Command, effect: &mut dyn FnMut(Effect)) {
        match (command, &mut self.terrain) {
            (Command::SetMesh(mesh), terrain) => *terrain = Some(Terrain::new(mesh.clone())),
            (Command::AddObstacle(_, obstacle), Some(terrain)) => terrain.note(obstacle, true),
            (Command::RemoveObstacle(id), Some(terrain)) => {
                self.brief.obstacles.get(id).into_iter().for_each(|obstacle| terrain.note(obstacle, false));
            }
            (&Command::Advance(id, told), _) => {
                let own = self.brief.member(id).map(|(.., progress)| progress).unwrap_or_default();
                // Another authority saw it arrive.
                if told.goal == own.goal && told.arrivals > own.arrivals {
                    self.restart(id);
                }
            }
            _ => {}
        }
        self.brief.record(command);
        match *command {
            Command::Add(id, member) => {
                self.enlist(id, self.point(member.position));
                effect(Effect::Jumped(id));
            }
            Command::Remove(id) => {
                self.planner.forget(Client::Agent(id));
                self.walkers.remove(id);
                effect(Effect::Removed(id));
            }
            Command::SetGoal(id, _) => self.restart(id),
            Command::SetGait(id, gait) => {
                self.walkers.get_mut(id).into_iter().for_each(|walker| walker.gait = gait)
            }
            Command::Teleport(id, position) => {
                self.teleport(id, position);
                effect(Effect::Jumped(id));
            }
            Command::Move(ref markers, within) => {
                markers.iter().for_each(|&(id, to)| self.send(id, to, within))
            }
            Command::Settle(id) => self.planner.forget(Client::Request(id)),
            _ => {}
        }
    }

    fn redo(&mut self, command: &Command, lacks: &dyn Fn(ObjectId) -> bool) {
        if let Command::Teleport(id, position) = *command
            && lacks(id)
        {
            self.teleport(id, position);
            // A marker may have been sent on since.
            if let Ok(entry) = self.brief.entries.get(id)
                && entry.member.gait.is_none()
            {
                self.send(id, entry.member.position, entry.within);
            }
        }
    }

    fn step(&mut self, moved: &mut dyn FnMut(ObjectId, Motion), events: &mut Vec<Event>) {
        if let Some(changes) = self.terrain.as_mut().and_then(|terrain| terrain.refresh(&self.brief)) {
            self.heed(&changes, moved);
        }
        self.think(events);
        self.plan(events);
        self.walk(moved);
        while let Some(id) = self.finished.pop() {
            self.with_mind(id, events, |mind| mind.finish());
        }
        self.tick = self.tick.wrapping_add(1);
    }
}

impl fmt::Debug for Crowd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Crowd").field("members", &self.walkers.len()).finish_non_exhaustive()
    }
}
