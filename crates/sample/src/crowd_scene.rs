//! The `crowd` scene: agents who run errands or patrol, and a player whom some follow and some flee.

use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use fogline_sdk::{Agent, Goal, NavMesh, ObjectId, PathOptions, Vec3};

use crate::places::PlaceSampler;

pub const RADIUS: f32 = 0.4;
/// The most that an errand is away, as the crow flies.
const MAX_TRIP_DISTANCE: f32 = 80.0;
const PLAYER_SPEED: f32 = 4.0;
const FOLLOWERS: usize = 8;
/// The town that is built when no level is given: its ground for each agent, and from one street to the next.
const SQUARE_METRES_EACH: f32 = 14.0;
const BLOCK: usize = 16;

#[derive(Debug, Clone)]
pub struct CrowdScene {
    pub mesh: NavMesh,
    pub starts: Vec<Vec3>,
    places: PlaceSampler,
    /// The player's round, each point with the distance to it.
    tour: Vec<(f32, Vec3)>,
}

impl CrowdScene {
    /// A grid map with a building of a random size on most blocks.
    pub fn streets(agents: usize) -> Result<NavMesh> {
        let blocks = (agents as f32 * SQUARE_METRES_EACH / (BLOCK * BLOCK) as f32).max(9.0);
        let wide = blocks.sqrt().ceil() as usize;
        let (deep, mut random) = ((blocks / wide as f32).round() as usize, Rng::with_seed(1));
        let (width, height) = (wide * BLOCK, deep * BLOCK);
        let mut rows = vec![vec!['.'; width]; height];
        for block in (0..wide * deep).filter(|block| (block % wide + 3 * (block / wide)) % 7 != 3) {
            let [across, down] = [block % wide, block / wide]
                .map(|at| at * BLOCK + random.usize(2..5)..(at + 1) * BLOCK - random.usize(2..5));
            rows[down].iter_mut().for_each(|row| row[across.clone()].fill('@'));
        }
        let rows: String = rows.into_iter().flat_map(|row| row.into_iter().chain(['\n'])).collect();
        Ok(NavMesh::from_grid(
            format!("type octile\nheight {height}\nwidth {width}\nmap\n{rows}").as_bytes(),
        )?)
    }

    pub fn new(mesh: Option<NavMesh>, agents: usize) -> Result<Self> {
        let mesh = mesh.map_or_else(|| Self::streets(agents), Ok)?;
        let (places, mut random) = (PlaceSampler::new(&mesh, RADIUS)?, Rng::with_seed(2));
        let starts = places.apart(agents, |_| places.any(&mut random))?;
        let home = places.any(&mut random);
        let [first, second] = [(); 2].map(|()| places.near(&mut random, home, MAX_TRIP_DISTANCE));
        let mut tour = vec![(0.0, home)];
        for to in [first, second, home] {
            for point in
                mesh.path(tour[tour.len() - 1].1, to, PathOptions::default().radius(RADIUS).snap(Some(2.0)))?
            {
                let (walked, last) = tour[tour.len() - 1];
                tour.push((walked + last.distance(point), point));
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
        let length = self.tour[self.tour.len() - 1].0.max(1e-3);
        let walked = (time.as_secs_f64() * f64::from(PLAYER_SPEED) % f64::from(length)) as f32;
        let next = self.tour.partition_point(|(to, _)| *to <= walked).clamp(1, self.tour.len() - 1);
        let ((from, a), (to, b)) = (self.tour[next - 1], self.tour[next]);
        a.lerp(b, ((walked - from) / (to - from).max(1e-6)).min(1.0))
    }
}
