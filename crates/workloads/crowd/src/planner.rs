//! Finds routes, a little in each step.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use fogline_navigation::{Mesh, Outcome, Search, Waypoint};
use fogline_protocol::ObjectId;
use fogline_simulation::Description;

use crate::{
    Command, Crowd, Event, PathRequest,
    navmesh::{Size, snap},
    walker::{State, Walker},
};

/// Rectangles looked into for each simulated second, and for each agent or waiting request.
const EFFORT: usize = 240_000;
const EFFORT_EACH: usize = 180;
/// About how long one takes.
const EFFORT_TIME: Duration = Duration::from_nanos(150);
/// What it counts as, to look at a client before any search.
const SETUP_EFFORT: u32 = 20;
/// What is always allowed for finding the very shortest route.
const PATIENCE: u32 = 30_000;
/// Marks the id of a request that is made on an agent's behalf.
const ERRAND: u64 = 1 << 63;

/// The states that have a queue, most urgent first.
pub(crate) const NEEDS: [State; 3] = [State::Lost, State::Waiting, State::Hopeful];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Client {
    Agent(ObjectId),
    Request(u64),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Job {
    pub(crate) client: Client,
    pub(crate) ends: [Waypoint; 2],
    /// What has gone into it so far.
    pub(crate) effort: u32,
    /// For a repair: how much of the agent's route comes after its goal.
    pub(crate) kept: Option<usize>,
}

/// The routes that have been asked of another crowd.
#[derive(Debug, Default)]
struct Errands {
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
    /// The mesh that the job's search began on, and finishes on whatever the obstacles do meanwhile. While there is
    /// none, the search is yet to be begun and brought up to the job's effort.
    mesh: Option<Arc<Mesh>>,
    search: Search,
    /// Since it was last read.
    spent: u32,
    errands: Errands,
}

impl Planner {
    /// Queues an agent, if its state calls for that.
    pub(crate) fn note(&mut self, id: ObjectId, walker: &mut Walker) {
        if !NEEDS.contains(&walker.state) {
            return self.forget(Client::Agent(id));
        }
        if let Some(queue) = NEEDS.iter().position(|need| *need == walker.state)
            && self.job.is_none_or(|job| job.client != Client::Agent(id))
            && !self.errands.by_agent.contains_key(&id)
            && !std::mem::replace(&mut walker.queued[queue], true)
        {
            self.queues[queue].push_back(id);
        }
    }

    /// Calls off whatever is being done for a client.
    pub(crate) fn forget(&mut self, client: Client) {
        if self.job.take_if(|job| job.client == client).is_some() {
            self.mesh = None;
        }
        if let Client::Agent(id) = client
            && let Some(errand) = self.errands.by_agent.remove(&id)
        {
            self.errands.by_id.remove(&errand);
            self.errands.unsent.push(Command::Settle(errand));
        }
    }
}

impl Crowd {
    /// Says whether another crowd, with the same mesh and obstacles, is to find this one's routes. Returns the
    /// commands for it. Repairs are short, and are still made here.
    pub fn delegate(&mut self, is_on: bool) -> Vec<Command> {
        if !is_on {
            while let Some((&id, _)) = self.planner.errands.by_agent.first_key_value() {
                self.planner.forget(Client::Agent(id));
            }
        }
        self.planner.errands.is_on = is_on;
        std::mem::take(&mut self.planner.errands.unsent)
    }

    /// Takes the other crowd's answer to a request. Returns whether the request was one of [`Self::delegate`]'s.
    pub fn supply(&mut self, request: u64, route: Option<&[Waypoint]>) -> bool {
        if let Some(id) = self.planner.errands.by_id.remove(&request) {
            self.planner.errands.by_agent.remove(&id);
            self.with_mind(id, &mut Vec::new(), |mind| {
                match route
                    .filter(|route| route.len() > 1 && route.iter().all(|at| mind.mesh.field().spans(*at)))
                {
                    _ if mind.walker.state != State::Waiting => {}
                    Some(route) => mind.take(0, route),
                    None => mind.walker.state = State::Fresh,
                }
            });
        }
        request & ERRAND != 0
    }

    /// About how long it has spent on planning since the last call.
    pub fn planning_time(&mut self) -> Duration {
        EFFORT_TIME * std::mem::take(&mut self.planner.spent)
    }

    pub(crate) fn plan(&mut self, events: &mut Vec<Event>) {
        let clients = self.walkers.len() + self.brief.requests.len();
        let allowed = ((EFFORT + EFFORT_EACH * clients.min(20_000)) / self.tick_hz as usize) as u32;
        let mut effort = allowed;
        while effort > 0 {
            let Some(job) = self.planner.job else {
                effort = effort.saturating_sub(SETUP_EFFORT);
                self.planner.mesh = None;
                if self.take_client(events) { continue } else { break }
            };
            if let Some(outcome) = self.work(job, &mut effort) {
                self.planner.job = None;
                self.answer(job, outcome, events);
            }
        }
        self.planner.spent = self.planner.spent.saturating_add(allowed - effort);
    }

    /// Deals with the next client, or makes a job of it. Returns whether there was one.
    fn take_client(&mut self, events: &mut Vec<Event>) -> bool {
        let request = self.brief.requests.first_key_value().map(|(id, request)| (*id, *request));
        let queue = self.planner.queues.iter().position(|queue| !queue.is_empty());
        // A game's own requests take turns with its agents.
        match (queue, request) {
            (Some(queue), _) if queue == 0 || request.is_none() || self.tick.is_multiple_of(2) => {
                let id = self.planner.queues[queue].pop_front();
                id.into_iter().for_each(|id| self.take_agent(id, queue, events));
            }
            (_, Some((id, PathRequest { from, to, radius }))) => {
                let Some(terrain) = &mut self.terrain else { return false };
                terrain.prepare(Size::of(radius));
                let mesh = terrain.mesh(Size::of(radius));
                let ends = snap(mesh, from)
                    .zip(snap(mesh, to))
                    .map(|ends| <[_; 2]>::from(ends).map(|end| mesh.waypoint(end)));
                self.planner.job =
                    ends.map(|ends| Job { client: Client::Request(id), ends, effort: 0, kept: None });
                if ends.is_none() {
                    self.settle(id, None, events);
                }
            }
            _ => return false,
        }
        true
    }

    fn take_agent(&mut self, id: ObjectId, queue: usize, events: &mut Vec<Event>) {
        let mut wanted = None;
        self.with_mind(id, events, |mind| {
            let kept = mind.walker.route.len().saturating_sub(2);
            let to = match mind.walker.state {
                state if state != NEEDS[queue] => None,
                State::Lost => mind.walker.route.get(kept).map(|to| (*to, Some(kept))),
                _ => mind.set_out().map(|to| (mind.mesh.waypoint(to), None)),
            };
            let world = |end: Waypoint| {
                mind.mesh.field().world(mind.mesh.field().place(end), end.height_mm as f32 / 1e3)
            };
            wanted = to.map(|(to, kept)| {
                // Not before, since one that was trapped while it queued is on no mesh.
                let from = mind.mesh.waypoint(mind.walker.spot);
                let request = PathRequest { from: world(from), to: world(to), radius: mind.walker.radius };
                (Job { client: Client::Agent(id), ends: [from, to], effort: 0, kept }, request)
            });
        });
        let (errands, Some(walker)) = (&mut self.planner.errands, self.walkers.get_mut(id)) else { return };
        walker.queued[queue] = false;
        match wanted {
            _ if errands.by_agent.contains_key(&id) => {}
            Some((_, request)) if errands.is_on && walker.state != State::Lost => {
                errands.made += 1;
                errands.by_agent.insert(id, ERRAND | errands.made);
                errands.by_id.insert(ERRAND | errands.made, id);
                errands.unsent.push(Command::Plan(ERRAND | errands.made, request));
            }
            wanted => self.planner.job = wanted.map(|(job, _)| job),
        }
    }

    fn work(&mut self, job: Job, effort: &mut u32) -> Option<Outcome> {
        let size = match job.client {
            Client::Agent(id) => self.walkers.get(id).ok().map(|walker| walker.size),
            Client::Request(id) => self.brief.requests.get(&id).map(|request| Size::of(request.radius)),
        };
        let (Some(size), Some(terrain)) = (size, &mut self.terrain) else { return Some(Outcome::NoPath) };
        terrain.prepare(size);
        let Planner { search, mesh, job: current, .. } = &mut self.planner;
        if mesh.is_none() {
            let mesh = mesh.insert(terrain.mesh(size).clone());
            let [Some(from), Some(to)] = job.ends.map(|end| mesh.locate(end)) else {
                return Some(Outcome::NoPath);
            };
            search.begin(mesh, from, to, PATIENCE);
            search.run(mesh, &mut { job.effort });
        }
        *current = Some(Job { effort: job.effort.saturating_add(*effort), ..job });
        search.run(mesh.as_ref()?, effort)
    }

    fn answer(&mut self, job: Job, outcome: Outcome, events: &mut Vec<Event>) {
        let route = if let Outcome::Found(route) = outcome { Some(route) } else { None };
        let searched = self.planner.mesh.take();
        match job.client {
            Client::Request(id) => self.settle(id, route, events),
            Client::Agent(id) => self.with_mind(id, events, |mind| {
                let is_stale = searched.is_some_and(|mesh| !std::ptr::eq(&*mesh, mind.mesh));
                match (mind.walker.state, job.kept, route) {
                    (State::Waiting, None, Some(route)) => {
                        mind.take(0, &route);
                        mind.walker.state = if is_stale { State::Hopeful } else { State::Walking };
                    }
                    (State::Lost, Some(kept), Some(route))
                        if mind.walker.route.get(kept) == Some(&job.ends[1]) =>
                    {
                        mind.take(kept, &route)
                    }
                    (State::Waiting, None, None) if !is_stale => mind.give_up(),
                    (State::Lost, _, None) => mind.walker.state = State::Fresh,
                    _ => {}
                }
            }),
        }
    }

    fn settle(&mut self, request: u64, route: Option<Vec<Waypoint>>, events: &mut Vec<Event>) {
        self.brief.record(&Command::Settle(request));
        events.push(Event::Planned(request, route));
    }
}
