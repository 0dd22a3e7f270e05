//! The `crowd` scene: agents who run errands or patrol, and a player whom some follow and some flee.

use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use fogline_sdk::{Agent, Goal, NavMesh, ObjectId, PathOptions, Vec3};

use crate::places::PlaceSampler;

pub const RADIUS: f32 = 0.4;
/// The furthest that a goal is from its agent's start, in a straight line.
const MAX_TRIP_DISTANCE: f32 = 80.0;
const PLAYER_SPEED: f32 = 4.0;
const FOLLOWERS: usize = 8;
/// The area for each agent in the town that is built when no level is given.
const SQUARE_METRES_EACH: f32 = 14.0;
/// The distance from one of that town's streets to the next, in metres.
const BLOCK: usize = 16;

#[derive(Debug, Clone)]
pub struct CrowdScene {
    pub mesh: NavMesh,
    pub starts: Vec<Vec3>,
    places: PlaceSampler,
    /// The loop that the player walks.
    tour: Vec<Waypoint>,
}

#[derive(Debug, Clone, Copy)]
struct Waypoint {
    position: Vec3,
    /// How far the player has walked from the start of the tour to get here.
    walked: f32,
}

impl CrowdScene {
    /// A grid map with a building of a random size on most blocks.
    pub fn streets(agents: usize) -> Result<NavMesh> {
        let blocks = (agents as f32 * SQUARE_METRES_EACH / (BLOCK * BLOCK) as f32).max(9.0);
        let wide = blocks.sqrt().ceil() as usize;
        let deep = (blocks / wide as f32).round() as usize;
        let mut random = Rng::with_seed(1);
        let width = wide * BLOCK;
        let height = deep * BLOCK;
        let mut rows = vec![vec!['.'; width]; height];
        for block in (0..wide * deep).filter(|block| (block % wide + 3 * (block / wide)) % 7 != 3) {
            let [across, down] = [block % wide, block / wide]
                .map(|at| at * BLOCK + random.usize(2..5)..(at + 1) * BLOCK - random.usize(2..5));
            for row in &mut rows[down] {
                row[across.clone()].fill('@');
            }
        }
        let rows: String = rows.into_iter().flat_map(|row| row.into_iter().chain(['\n'])).collect();
        Ok(NavMesh::from_grid(
            format!("type octile\nheight {height}\nwidth {width}\nmap\n{rows}").as_bytes(),
        )?)
    }

    pub fn new(mesh: Option<NavMesh>, agents: usize) -> Result<Self> {
        let mesh = mesh.map_or_else(|| Self::streets(agents), Ok)?;
        let places = PlaceSampler::new(&mesh, RADIUS)?;
        let mut random = Rng::with_seed(2);
        let starts = places.apart(agents, |_| places.any(&mut random))?;
        let home = places.any(&mut random);
        let [first, second] = [(); 2].map(|()| places.near(&mut random, home, MAX_TRIP_DISTANCE));
        let mut tour = vec![Waypoint { position: home, walked: 0.0 }];
        for to in [first, second, home] {
            for point in mesh.path(
                tour[tour.len() - 1].position,
                to,
                PathOptions::default().radius(RADIUS).snap(Some(2.0)),
            )? {
                let last = tour[tour.len() - 1];
                tour.push(Waypoint { position: point, walked: last.walked + last.position.distance(point) });
            }
        }
        Ok(Self { mesh, starts, places, tour })
    }

    pub fn nth_agent(&self, index: usize) -> Agent {
        Agent::at(self.starts[index]).radius(RADIUS).speed(2.5 + (index % 11) as f32 / 10.0).tag(index as u64)
    }

    /// An agent's goal after it has been given `before` others. Only one who runs errands is given another.
    pub fn nth_goal(&self, index: usize, before: u32, player: ObjectId) -> Goal {
        let mut random = Rng::with_seed((index as u64) << 32 | u64::from(before));
        let mut place = || self.places.near(&mut random, self.starts[index], MAX_TRIP_DISTANCE);
        match index % 20 {
            1 if index < 20 * FOLLOWERS => Goal::Follow { target: player, distance: 3.0 },
            2 | 3 => Goal::Patrol([place(), place(), place()].into()),
            4 if before == 0 => Goal::Flee { target: player, distance: 15.0 },
            _ => Goal::GoTo(place()),
        }
    }

    pub fn player_at(&self, time: Duration) -> Vec3 {
        let length = self.tour[self.tour.len() - 1].walked.max(1e-3);
        let walked = (time.as_secs_f64() * f64::from(PLAYER_SPEED) % f64::from(length)) as f32;
        let next =
            self.tour.partition_point(|waypoint| waypoint.walked <= walked).clamp(1, self.tour.len() - 1);
        let from = self.tour[next - 1];
        let to = self.tour[next];
        let share = (walked - from.walked) / (to.walked - from.walked).max(1e-6);
        from.position.lerp(to.position, share.min(1.0))
    }
}
