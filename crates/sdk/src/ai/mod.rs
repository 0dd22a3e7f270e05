//! An AI group: its agents and markers. The modules below have its events, its obstacles and the ways over its ground.

mod event;
mod obstacles;
mod routes;

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

pub use event::{AiEvent, PathId};
use fogline_crowd::{Command, Crowd, CrowdDescription, Event, Gait, Member, Progress};
use fogline_offload::Parts;
use fogline_policy::PlanningMeter;
use obstacles::Obstacles;
pub use obstacles::obstacle_around;
pub(crate) use obstacles::track_obstacles;

use crate::{Agent, Goal, GroupConfig, Marker, Mode, Motion, NavMesh, ObjectId, Pose, Refused, Vec3};

/// Past this many unread events, the oldest are dropped.
const MAX_UNREAD_EVENTS: usize = 262_144;

/// Agents that walk one navigation mesh, and move between the game and a worker together. They meet nothing of
/// another group, but for the bodies that they are [told to avoid](crate::Session::avoid_bodies).
///
/// A command is checked at once, and takes effect in the next frame, or a round trip and a small buffer
/// later while the group is offloaded. Poses and events describe what is on screen.
#[derive(Debug)]
pub struct AiGroup {
    pub(crate) parts: Parts<Crowd>,
    mesh: NavMesh,
    /// The meshes that have been replaced whole, by generation, for as long as a path on one may yet be read.
    old_meshes: BTreeMap<u32, NavMesh>,
    mode: Mode,
    tick_hz: u32,
    planning: PlanningMeter,
    /// The time that the last frame spent on planning routes, in [`Mode::Paths`].
    pub(crate) last_planning: Duration,
    unread: VecDeque<Event>,
    obstacles: Obstacles,
    links_made: u32,
    requests_made: u64,
}

impl AiGroup {
    pub(crate) fn new(config: &GroupConfig, mesh: &NavMesh) -> Result<Self, Refused> {
        let mut parts = Parts::new(config.tick_hz, config.mode.split());
        parts.issue(Command::SetMesh(mesh.clone()))?;
        Ok(Self {
            parts,
            mesh: mesh.clone(),
            old_meshes: BTreeMap::new(),
            mode: config.mode,
            tick_hz: config.tick_hz,
            planning: PlanningMeter::default(),
            last_planning: Duration::ZERO,
            unread: VecDeque::new(),
            obstacles: Obstacles::default(),
            links_made: 0,
            requests_made: 0,
        })
    }

    /// Collects a frame's events. In [`Mode::Paths`], it also passes the agents' route requests to the movable part,
    /// and that part's routes back to the agents.
    pub(crate) fn update(&mut self, elapsed: Duration) {
        while let Some(event) = self.parts.next_event() {
            let walking = self.parts.local.as_mut().and_then(|local| local.simulation_mut());
            if let (Event::Planned(request, route), Some(crowd)) = (&event, walking)
                && crowd.on_delegated_route(*request, route.as_ref().map(|route| &route.waypoints[..]))
            {
                continue;
            }
            if self.unread.len() == MAX_UNREAD_EVENTS {
                self.unread.pop_front();
            }
            self.unread.push_back(event);
        }
        let is_path = |event: &Event| matches!(event, Event::Planned(..));
        if !self.old_meshes.is_empty()
            && !self.description().has_requests()
            && !self.unread.iter().any(is_path)
        {
            self.old_meshes.clear();
        }
        let Parts { movable, local, .. } = &mut self.parts;
        if let (Mode::Paths, Some(crowd)) =
            (self.mode, local.as_mut().and_then(|local| local.simulation_mut()))
        {
            // The movable part does nothing but plan, so its whole step cost counts as planning.
            let requested = movable
                .status()
                .step_cost
                .mul_f32(elapsed.as_secs_f32() * self.tick_hz as f32 * movable.rate());
            self.last_planning = crowd.planning_time() + requested;
            self.planning.count(elapsed, self.last_planning);
            let commands = crowd.delegate(movable.authority().is_none());
            // If the movable part refuses any request, the game's part plans for itself.
            if commands.into_iter().filter_map(|command| movable.issue(command).err()).count() > 0 {
                for command in crowd.delegate(false) {
                    _ = movable.issue(command);
                }
            }
        }
    }

    pub(crate) fn is_worth_a_worker(&self) -> bool {
        self.mode != Mode::Paths || self.planning.is_worth_a_worker()
    }

    /// The group as its commands so far have made it. Each part has the same mesh, costs, links and obstacles.
    fn description(&self) -> &CrowdDescription {
        self.parts.movable.intended()
    }

    fn add(&mut self, member: Member) -> Result<ObjectId, Refused> {
        let id = self.parts.next_id();
        self.parts.issue(Command::Add(id, member)).map(|()| id)
    }

    /// Adds an agent. Its id can be used in commands at once.
    pub fn spawn(&mut self, agent: Agent) -> Result<ObjectId, Refused> {
        self.add(agent.into())
    }

    /// Adds a marker, for agents to follow or flee.
    pub fn add_marker(&mut self, marker: Marker) -> Result<ObjectId, Refused> {
        self.add(marker.into())
    }

    /// Removes an agent or a marker. Agents that followed it have no path, and agents that fled it stop.
    pub fn remove(&mut self, id: ObjectId) -> Result<(), Refused> {
        self.parts.issue(Command::Remove(id))
    }

    /// Replaces an agent's goal. Events of its last goal that the game has yet to read are dropped.
    ///
    /// A point moves to the nearest walkable ground within 2 m across and 4 m up or down, and otherwise has no path.
    pub fn set_goal(&mut self, agent: ObjectId, goal: Goal) -> Result<(), Refused> {
        self.parts.issue(Command::SetGoal(agent, goal))
    }

    /// Changes an agent's top speed and its acceleration.
    pub fn set_speed(&mut self, agent: ObjectId, speed: f32, acceleration: f32) -> Result<(), Refused> {
        self.parts.issue(Command::SetGait(agent, Gait { speed, acceleration }))
    }

    /// Puts an agent or a marker elsewhere. An agent keeps its goal.
    pub fn teleport(&mut self, id: ObjectId, position: impl Into<Vec3>) -> Result<(), Refused> {
        self.parts.issue(Command::Teleport(id, position.into()))
    }

    /// Moves a marker to `position` at a steady speed, `within` this much simulated time. To steer one, aim a few
    /// frames ahead each frame, so that it moves evenly on any link.
    pub fn move_marker(
        &mut self,
        marker: ObjectId,
        position: impl Into<Vec3>,
        within: Duration,
    ) -> Result<(), Refused> {
        self.parts.issue(Command::Move(vec![(marker, position.into())], within))
    }

    /// Where to draw an agent or a marker: the position is that of its feet, and its +Z points the way that it is
    /// going. `None` until its spawn has taken effect, and once its removal has.
    pub fn pose(&self, id: ObjectId) -> Option<Pose> {
        self.motion(id).map(|motion| motion.pose)
    }

    /// An agent's or a marker's pose and velocity.
    pub fn motion(&self, id: ObjectId) -> Option<Motion> {
        self.parts.motion(id)
    }

    /// Where to draw every agent and marker.
    pub fn poses(&self) -> impl Iterator<Item = (ObjectId, Pose)> {
        self.motions().map(|(id, motion)| (id, motion.pose))
    }

    /// Every agent's and marker's pose and velocity.
    pub fn motions(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        self.parts.motions()
    }

    fn member(&self, id: ObjectId) -> Option<(&Member, &Goal, Progress)> {
        let owner = self.parts.owner_of(id);
        owner.intended().member(id).or_else(|| owner.shown().member(id))
    }

    /// The goal that an agent was last given.
    pub fn goal(&self, agent: ObjectId) -> Option<&Goal> {
        self.member(agent).filter(|(member, ..)| member.gait.is_some()).map(|(_, goal, _)| goal)
    }

    /// The tag that an agent or a marker was added with.
    pub fn tag(&self, id: ObjectId) -> Option<u64> {
        self.member(id).map(|(member, ..)| member.tag)
    }

    /// The oldest event that the game has not read. Each comes in the frame that shows it, and only once.
    pub fn next_event(&mut self) -> Option<AiEvent> {
        loop {
            let event = self.unread.pop_front()?;
            match event {
                Event::Advanced(agent, reached) => {
                    let now = self.parts.owner_of(agent).intended().member(agent);
                    if now.is_some_and(|(.., progress)| progress.goal == reached.goal) {
                        return AiEvent::of_agent(&event);
                    }
                }
                Event::Traversed(..) => return AiEvent::of_agent(&event),
                Event::Planned(request, route) => return Some(self.path_event(PathId(request), route)),
            }
        }
    }
}
