//! Finds routes for agents and path requests, within a budget of effort for each step.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use fogline_navigation::{PathSearch, RectMesh, SearchOutcome, Waypoint};
use fogline_protocol::ObjectId;
use fogline_simulation::Description;

use crate::{
    Command, Crowd, Event, PathRequest,
    navmesh::{AgentSize, snap},
    walker::{Walker, WalkerState},
};

/// The base budget for each simulated second. One unit of effort is one rectangle searched.
const EFFORT: usize = 240_000;
/// The further budget for each simulated second, for each member or waiting request.
const EFFORT_EACH: usize = 180;
/// About how long one unit of effort takes.
const EFFORT_TIME: Duration = Duration::from_nanos(150);
/// The effort that is charged for taking up a client, before any search.
const SETUP_EFFORT: u32 = 20;
/// The effort that a search may always spend on finding the very shortest route.
const EXACT_EFFORT: u32 = 30_000;
/// Marks the id of a request that is made on an agent's behalf.
const DELEGATED_BIT: u64 = 1 << 63;

/// The states that have a queue, most urgent first.
pub(crate) const QUEUED_STATES: [WalkerState; 3] =
    [WalkerState::OffRoute, WalkerState::Waiting, WalkerState::MayShorten];

/// Who a route is for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Client {
    Agent(ObjectId),
    Request(u64),
}

/// The search that is under way, which may take several steps.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Job {
    pub(crate) client: Client,
    pub(crate) ends: [Waypoint; 2],
    /// The effort that has gone into the search so far.
    pub(crate) effort: u32,
    /// For a repair, how many waypoints of the agent's route come after the repair's goal.
    pub(crate) kept: Option<usize>,
}

/// The routes that have been asked of another crowd.
#[derive(Debug, Default)]
struct PathQueue {
    unsent: Vec<Command>,
    by_agent: BTreeMap<ObjectId, u64>,
    by_id: BTreeMap<u64, ObjectId>,
    made: u64,
    is_on: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Planner {
    pub(crate) queues: [VecDeque<ObjectId>; 3],
    pub(crate) job: Option<Job>,
    /// The mesh that the job's search began on, and finishes on even if obstacles change. While this is `None`, the
    /// search has yet to be begun, and run up to the job's recorded effort.
    mesh: Option<Arc<RectMesh>>,
    search: PathSearch,
    /// The effort spent since [`Crowd::planning_time`] was last called.
    spent: u32,
    path_queue: PathQueue,
}

impl Planner {
    /// Queues an agent, if its state calls for that.
    pub(crate) fn on_change(&mut self, id: ObjectId, walker: &mut Walker) {
        if !QUEUED_STATES.contains(&walker.state) {
            return self.cancel(Client::Agent(id));
        }
        if let Some(queue) = QUEUED_STATES.iter().position(|need| *need == walker.state)
            && self.job.is_none_or(|job| job.client != Client::Agent(id))
            && !self.path_queue.by_agent.contains_key(&id)
            && !std::mem::replace(&mut walker.queued[queue], true)
        {
            self.queues[queue].push_back(id);
        }
    }

    /// Calls off whatever is being done for a client.
    pub(crate) fn cancel(&mut self, client: Client) {
        if self.job.take_if(|job| job.client == client).is_some() {
            self.mesh = None;
        }
        if let Client::Agent(id) = client
            && let Some(delegated) = self.path_queue.by_agent.remove(&id)
        {
            self.path_queue.by_id.remove(&delegated);
            self.path_queue.unsent.push(Command::Settle(delegated));
        }
    }
}

impl Crowd {
    /// Sets whether another crowd, with the same mesh and obstacles, is to find this one's routes. Returns the commands
    /// to send to that crowd. Repairs are short, and are still made here.
    pub fn delegate(&mut self, is_on: bool) -> Vec<Command> {
        if !is_on {
            while let Some((&id, _)) = self.planner.path_queue.by_agent.first_key_value() {
                self.planner.cancel(Client::Agent(id));
            }
        }
        self.planner.path_queue.is_on = is_on;
        std::mem::take(&mut self.planner.path_queue.unsent)
    }

    /// Takes the other crowd's answer to a request. Returns whether the request was one of [`Self::delegate`]'s.
    pub fn on_delegated_route(&mut self, request: u64, route: Option<&[Waypoint]>) -> bool {
        if let Some(id) = self.planner.path_queue.by_id.remove(&request) {
            self.planner.path_queue.by_agent.remove(&id);
            self.with_follower(id, &mut Vec::new(), |follower| {
                match route.filter(|route| {
                    route.len() > 1 && route.iter().all(|at| follower.mesh.field().is_in_bounds(*at))
                }) {
                    _ if follower.walker.state != WalkerState::Waiting => {}
                    Some(route) => follower.set_route(0, route),
                    None => follower.walker.state = WalkerState::NeedsThink,
                }
            });
        }
        request & DELEGATED_BIT != 0
    }

    /// About how long the crowd has spent on planning since the last call.
    pub fn planning_time(&mut self) -> Duration {
        EFFORT_TIME * std::mem::take(&mut self.planner.spent)
    }

    pub(crate) fn plan(&mut self, events: &mut Vec<Event>) {
        let clients = self.walkers.len() + self.description.requests.len();
        let allowed = ((EFFORT + EFFORT_EACH * clients.min(20_000)) / self.tick_hz as usize) as u32;
        let mut effort = allowed;
        while effort > 0 {
            let Some(job) = self.planner.job else {
                effort = effort.saturating_sub(SETUP_EFFORT);
                self.planner.mesh = None;
                if self.take_client(events) { continue } else { break }
            };
            if let Some(outcome) = self.run_search(job, &mut effort) {
                self.planner.job = None;
                self.finish_job(job, outcome, events);
            }
        }
        self.planner.spent = self.planner.spent.saturating_add(allowed - effort);
    }

    /// Deals with the next client, or makes a job of it. Returns whether there was one.
    fn take_client(&mut self, events: &mut Vec<Event>) -> bool {
        let request = self.description.requests.first_key_value().map(|(id, request)| (*id, *request));
        let queue = self.planner.queues.iter().position(|queue| !queue.is_empty());
        // A game's own requests take turns with its agents.
        match (queue, request) {
            (Some(queue), _) if queue == 0 || request.is_none() || self.tick.is_multiple_of(2) => {
                if let Some(id) = self.planner.queues[queue].pop_front() {
                    self.take_agent(id, queue, events);
                }
            }
            (_, Some((id, PathRequest { from, to, radius }))) => {
                let Some(terrain) = &mut self.terrain else { return false };
                terrain.prepare(AgentSize::of(radius));
                let mesh = terrain.mesh(AgentSize::of(radius));
                let ends = snap(mesh, from)
                    .zip(snap(mesh, to))
                    .map(|ends| <[_; 2]>::from(ends).map(|end| mesh.waypoint(end)));
                self.planner.job =
                    ends.map(|ends| Job { client: Client::Request(id), ends, effort: 0, kept: None });
                if ends.is_none() {
                    self.finish_request(id, None, events);
                }
            }
            _ => return false,
        }
        true
    }

    fn take_agent(&mut self, id: ObjectId, queue: usize, events: &mut Vec<Event>) {
        let mut wanted = None;
        self.with_follower(id, events, |follower| {
            let kept = follower.walker.route.len().saturating_sub(2);
            let to = match follower.walker.state {
                state if state != QUEUED_STATES[queue] => None,
                WalkerState::OffRoute => follower.walker.route.get(kept).map(|to| (*to, Some(kept))),
                _ => follower.start_route().map(|to| (follower.mesh.waypoint(to), None)),
            };
            let to_world = |end: Waypoint| {
                follower
                    .mesh
                    .field()
                    .to_world(follower.mesh.field().waypoint_position(end), end.height_mm as f32 / 1e3)
            };
            wanted = to.map(|(to, kept)| {
                // The start is looked up only here, since an agent that was trapped while it queued is on no mesh.
                let from = follower.mesh.waypoint(follower.walker.spot);
                let request =
                    PathRequest { from: to_world(from), to: to_world(to), radius: follower.walker.radius };
                (Job { client: Client::Agent(id), ends: [from, to], effort: 0, kept }, request)
            });
        });
        let Some(walker) = self.walkers.get_mut(id) else { return };
        let path_queue = &mut self.planner.path_queue;
        walker.queued[queue] = false;
        match wanted {
            _ if path_queue.by_agent.contains_key(&id) => {}
            Some((_, request)) if path_queue.is_on && walker.state != WalkerState::OffRoute => {
                path_queue.made += 1;
                path_queue.by_agent.insert(id, DELEGATED_BIT | path_queue.made);
                path_queue.by_id.insert(DELEGATED_BIT | path_queue.made, id);
                path_queue.unsent.push(Command::Plan(DELEGATED_BIT | path_queue.made, request));
            }
            wanted => self.planner.job = wanted.map(|(job, _)| job),
        }
    }

    fn run_search(&mut self, job: Job, effort: &mut u32) -> Option<SearchOutcome> {
        let size = match job.client {
            Client::Agent(id) => self.walkers.get(id).ok().map(|walker| walker.size),
            Client::Request(id) => {
                self.description.requests.get(&id).map(|request| AgentSize::of(request.radius))
            }
        };
        let (Some(size), Some(terrain)) = (size, &mut self.terrain) else {
            return Some(SearchOutcome::NoPath);
        };
        terrain.prepare(size);
        let Planner { search, mesh, job: current, .. } = &mut self.planner;
        if mesh.is_none() {
            let mesh = mesh.insert(terrain.mesh(size).clone());
            let [Some(from), Some(to)] = job.ends.map(|end| mesh.locate(end)) else {
                return Some(SearchOutcome::NoPath);
            };
            search.begin(mesh, from, to, EXACT_EFFORT);
            search.run(mesh, &mut { job.effort });
        }
        *current = Some(Job { effort: job.effort.saturating_add(*effort), ..job });
        search.run(mesh.as_ref()?, effort)
    }

    fn finish_job(&mut self, job: Job, outcome: SearchOutcome, events: &mut Vec<Event>) {
        let route = if let SearchOutcome::Found(route) = outcome { Some(route) } else { None };
        let searched = self.planner.mesh.take();
        match job.client {
            Client::Request(id) => self.finish_request(id, route, events),
            Client::Agent(id) => self.with_follower(id, events, |follower| {
                let is_stale = searched.is_some_and(|mesh| !std::ptr::eq(&*mesh, follower.mesh));
                match (follower.walker.state, job.kept, route) {
                    (WalkerState::Waiting, None, Some(route)) => {
                        follower.set_route(0, &route);
                        follower.walker.state =
                            if is_stale { WalkerState::MayShorten } else { WalkerState::Walking };
                    }
                    (WalkerState::OffRoute, Some(kept), Some(route))
                        if follower.walker.route.get(kept) == Some(&job.ends[1]) =>
                    {
                        follower.set_route(kept, &route)
                    }
                    (WalkerState::Waiting, None, None) if !is_stale => follower.give_up(),
                    (WalkerState::OffRoute, _, None) => follower.walker.state = WalkerState::NeedsThink,
                    _ => {}
                }
            }),
        }
    }

    fn finish_request(&mut self, request: u64, route: Option<Vec<Waypoint>>, events: &mut Vec<Event>) {
        self.description.record(&Command::Settle(request));
        events.push(Event::Planned(request, route));
    }
}
