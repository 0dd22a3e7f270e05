//! A crowd in which each agent has one goal, run in virtual time, and how well it gets there.

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
use cpu_time::ThreadTime;
use fastrand::Rng;
use fogline_crowd::{Command, Crowd, CrowdDescription};
use fogline_sample::{crowd_scene::RADIUS, places::PlaceSampler};
use fogline_sdk::{Agent, Goal, Motion, NavMesh, ObjectId, Vec3};
use fogline_simulation::{Description, Simulation};

pub(super) const TICK_HZ: u32 = 60;
pub(super) const SPEED: f32 = 3.5;
pub(super) const ACCELERATION: f32 = 8.0;
/// An agent is at its goal within this many metres.
const THERE: f32 = 0.5;

#[derive(Debug)]
pub(super) struct Trips {
    pub(super) starts: Vec<Vec3>,
    pub(super) goals: Vec<Vec3>,
}

impl Trips {
    /// Draws a start and a goal for each agent. Each goal is within `reach` of its start, as the crow flies.
    pub(super) fn new(mesh: &NavMesh, agents: usize, reach: f32, seed: u64) -> Result<Self> {
        let places = PlaceSampler::new(mesh, RADIUS)?;
        let mut random = Rng::with_seed(seed);
        let starts = places.apart(agents, |_| places.any(&mut random))?;
        let goals = places.apart(agents, |index| places.near(&mut random, starts[index], reach))?;
        Ok(Self { starts, goals })
    }
}

#[derive(Debug)]
pub(super) struct Run {
    pub(super) crowd: Crowd,
    pub(super) positions: Vec<Vec3>,
    pub(super) steps: u32,
    /// The CPU time of all its steps, and of the longest.
    pub(super) cost: Duration,
    pub(super) longest_step: Duration,
}

impl Run {
    /// Every goal is given before the first step.
    pub(super) fn new(mesh: &NavMesh, trips: &Trips) -> Result<Self> {
        Self::with_rules(mesh, trips, Vec::new())
    }

    /// `rules` are the commands that give the crowd its costs and links.
    pub(super) fn with_rules(mesh: &NavMesh, trips: &Trips, rules: Vec<Command>) -> Result<Self> {
        let mut crowd = Crowd::resume(CrowdDescription::default(), &|_| Motion::default(), TICK_HZ);
        let agents = trips.starts.iter().zip(&trips.goals).zip(0..).flat_map(|((start, goal), index)| {
            let id = ObjectId::new(index, 0);
            let agent = Agent::at(*start).radius(RADIUS).speed(SPEED).acceleration(ACCELERATION);
            [Command::Add(id, agent.into()), Command::SetGoal(id, Goal::GoTo(*goal))]
        });
        for command in [Command::SetMesh(mesh.clone())].into_iter().chain(rules).chain(agents) {
            crowd.description().check(&command)?;
            crowd.apply(&command, &mut drop);
        }
        Ok(Self {
            crowd,
            positions: trips.starts.clone(),
            steps: 0,
            cost: Duration::ZERO,
            longest_step: Duration::ZERO,
        })
    }

    pub(super) fn step(&mut self) {
        let began = ThreadTime::now();
        self.crowd.step(&mut |id, motion| self.positions[id.index()] = motion.pose.position, &mut Vec::new());
        let took = began.elapsed();
        self.steps += 1;
        self.cost += took;
        self.longest_step = self.longest_step.max(took);
    }
}

/// The arrivals and overlaps that a crowd's positions show, whoever simulates it.
#[derive(Debug)]
pub(super) struct Tally {
    /// The step at which each agent first got to its goal.
    pub(super) arrivals: Vec<Option<u32>>,
    /// The greatest share of agents that overlapped another by over half a radius at one time.
    pub(super) most_overlapping: f64,
    has_overlapped: Vec<bool>,
}

impl Tally {
    pub(super) fn new(agents: usize) -> Self {
        Self { arrivals: vec![None; agents], most_overlapping: 0.0, has_overlapped: vec![false; agents] }
    }

    pub(super) fn watch(&mut self, step: u32, positions: &[Vec3], goals: &[Vec3]) {
        let too_near = 1.5 * RADIUS;
        let mut squares = HashMap::<_, Vec<usize>>::with_capacity(positions.len());
        let mut is_overlapping = vec![false; positions.len()];
        for (index, at) in positions.iter().enumerate() {
            let lines = |part: f32| {
                ((part - too_near) / 4.0).floor() as i32..=((part + too_near) / 4.0).floor() as i32
            };
            for square in lines(at.x).flat_map(|x| lines(at.z).map(move |z| (x, z))) {
                for &other in squares.get(&square).into_iter().flatten() {
                    let apart = positions[other] - at;
                    if apart.y.abs() < 1.0 && apart.with_y(0.0).length() < too_near {
                        is_overlapping[index] = true;
                        is_overlapping[other] = true;
                    }
                }
            }
            squares
                .entry(((at.x / 4.0).floor() as i32, (at.z / 4.0).floor() as i32))
                .or_default()
                .push(index);
            if at.distance(goals[index]) < THERE {
                self.arrivals[index].get_or_insert(step);
            }
        }
        self.most_overlapping = self.most_overlapping.max(share(is_overlapping.iter().copied()));
        for (has, is) in self.has_overlapped.iter_mut().zip(is_overlapping) {
            *has |= is;
        }
    }

    pub(super) fn arrived(&self) -> f64 {
        share(self.arrivals.iter().map(Option::is_some))
    }

    pub(super) fn ever_overlapping(&self) -> f64 {
        share(self.has_overlapped.iter().copied())
    }
}

pub(super) fn share(all: impl ExactSizeIterator<Item = bool>) -> f64 {
    let count = all.len();
    all.filter(|is| *is).count() as f64 / count as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overlap_is_seen_across_squares_but_not_between_floors() {
        let positions = [[3.8, 0.0, 0.0], [4.2, 0.0, 0.0], [4.2, 3.0, 0.0], [4.85, 0.0, 0.0]].map(Vec3::from);
        let mut tally = Tally::new(4);
        tally.watch(7, &positions, &[Vec3::new(4.2, 3.0, 0.2); 4]);
        assert_eq!((tally.most_overlapping, &tally.arrivals[..]), (0.5, &[None, None, Some(7), None][..]));
    }
}
