//! Random places for agents, all of which can be reached from one another.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use fogline_sdk::{NavMesh, Surface, Vec3};

/// How often a place is drawn before the nearest is settled for.
const DRAWS: usize = 2_000;

#[derive(Debug, Clone)]
pub(crate) struct Places {
    mesh: NavMesh,
    radius: f32,
    /// Those of the largest region, each with the area up to its end.
    surfaces: Vec<(f32, Surface)>,
}

fn area(surface: &Surface) -> f32 {
    let size = surface.corners[2] - surface.corners[0];
    size.x * size.z
}

impl Places {
    pub(crate) fn new(mesh: &NavMesh, radius: f32) -> Result<Self> {
        let (all, mut areas) = (mesh.surfaces(radius), BTreeMap::<u32, f32>::new());
        all.iter().for_each(|surface| *areas.entry(surface.region).or_default() += area(surface));
        let largest = areas.into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
        let (region, _) =
            largest.with_context(|| format!("the level has no walkable ground {} m wide", 2.0 * radius))?;
        let surfaces =
            all.into_iter().filter(|surface| surface.region == region).scan(0.0, |sum, surface| {
                *sum += area(&surface);
                Some((*sum, surface))
            });
        Ok(Self { mesh: mesh.clone(), radius, surfaces: surfaces.collect() })
    }

    fn draw(&self, random: &mut Rng) -> Vec3 {
        let chosen = random.f32() * self.surfaces[self.surfaces.len() - 1].0;
        let at = self.surfaces.partition_point(|(sum, _)| *sum < chosen).min(self.surfaces.len() - 1);
        let ([a, b, c, d], along) = (self.surfaces[at].1.corners, random.f32());
        a.lerp(b, along).lerp(d.lerp(c, along), random.f32())
    }

    fn land(&self, point: Vec3) -> Vec3 {
        self.mesh.nearest(point, self.radius).unwrap_or(point)
    }

    /// A place that is within `reach` of another, as the crow flies.
    pub(crate) fn near(&self, random: &mut Rng, from: Vec3, reach: f32) -> Vec3 {
        let mut best = self.draw(random);
        for _ in 0..DRAWS {
            if best.distance(from) <= reach {
                break;
            }
            best = std::cmp::min_by(best, self.draw(random), |a, b| {
                a.distance_squared(from).total_cmp(&b.distance_squared(from))
            });
        }
        self.land(best)
    }

    /// Places at which agents do not touch. `pick` proposes one for each index.
    pub(crate) fn apart(&self, count: usize, mut pick: impl FnMut(usize) -> Vec3) -> Result<Vec<Vec3>> {
        // Two places are far enough apart if there are two whole squares between them.
        let square = |at: Vec3| {
            (at / Vec3::new(self.radius, 2.0, self.radius)).floor().to_array().map(|part| part as i32)
        };
        let (mut taken, mut places) = (HashSet::new(), Vec::with_capacity(count));
        for index in 0..count {
            let place = (0..DRAWS).map(|_| pick(index)).find(|place| !taken.contains(&square(*place)));
            ensure!(
                place.is_some(),
                "the level's largest stretch of ground has room for about {index} agents, not {count}"
            );
            let [x, y, z] = square(place.unwrap_or_default());
            taken.extend((0..75).map(|at| [x + at % 5 - 2, y + at / 25 - 1, z + at / 5 % 5 - 2]));
            places.extend(place);
        }
        Ok(places)
    }

    pub(crate) fn any(&self, random: &mut Rng) -> Vec3 {
        self.land(self.draw(random))
    }
}
