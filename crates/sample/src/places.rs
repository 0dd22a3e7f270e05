//! Random places for agents, all of which can be reached from one another.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use fastrand::Rng;
use fogline_sdk::{NavMesh, Surface, Vec3};

/// The most random places that are tried in a search for one that is near enough, or free.
const DRAWS: usize = 2_000;

/// Picks places evenly over the largest connected region of a navigation mesh.
#[derive(Debug, Clone)]
pub struct PlaceSampler {
    mesh: NavMesh,
    radius: f32,
    surfaces: Vec<WeightedSurface>,
}

#[derive(Debug, Clone)]
struct WeightedSurface {
    surface: Surface,
    /// The area of this surface and of all before it in the list.
    cumulative_area: f32,
}

fn area(surface: &Surface) -> f32 {
    let size = surface.corners[2] - surface.corners[0];
    size.x * size.z
}

impl PlaceSampler {
    pub fn new(mesh: &NavMesh, radius: f32) -> Result<Self> {
        let all = mesh.surfaces(radius);
        let mut areas = BTreeMap::<u32, f32>::new();
        for surface in &all {
            *areas.entry(surface.region).or_default() += area(surface);
        }
        let largest = areas.into_iter().max_by(|(_, a), (_, b)| a.total_cmp(b));
        let (region, _) =
            largest.with_context(|| format!("the level has no walkable ground {} m wide", 2.0 * radius))?;
        let surfaces =
            all.into_iter().filter(|surface| surface.region == region).scan(0.0, |sum, surface| {
                *sum += area(&surface);
                Some(WeightedSurface { surface, cumulative_area: *sum })
            });
        Ok(Self { mesh: mesh.clone(), radius, surfaces: surfaces.collect() })
    }

    fn draw(&self, random: &mut Rng) -> Vec3 {
        let chosen = random.f32() * self.surfaces[self.surfaces.len() - 1].cumulative_area;
        let at = self
            .surfaces
            .partition_point(|entry| entry.cumulative_area < chosen)
            .min(self.surfaces.len() - 1);
        let [a, b, c, d] = self.surfaces[at].surface.corners;
        let along = random.f32();
        a.lerp(b, along).lerp(d.lerp(c, along), random.f32())
    }

    fn snap_to_mesh(&self, point: Vec3) -> Vec3 {
        self.mesh.nearest(point, self.radius).unwrap_or(point)
    }

    /// A place within `reach` of `from` in a straight line, or else the nearest of those that were tried.
    pub fn near(&self, random: &mut Rng, from: Vec3, reach: f32) -> Vec3 {
        let mut best = self.draw(random);
        for _ in 0..DRAWS {
            if best.distance(from) <= reach {
                break;
            }
            best = std::cmp::min_by(best, self.draw(random), |a, b| {
                a.distance_squared(from).total_cmp(&b.distance_squared(from))
            });
        }
        self.snap_to_mesh(best)
    }

    /// Places at which agents do not touch. `pick` proposes one for each index.
    pub fn apart(&self, count: usize, mut pick: impl FnMut(usize) -> Vec3) -> Result<Vec<Vec3>> {
        let apart = 2.1 * self.radius;
        let square = |at: Vec3| [at.x, at.z].map(|part| (part / apart).floor() as i32);
        let mut taken = HashMap::<_, Vec<Vec3>>::new();
        let mut places = Vec::with_capacity(count);
        for index in 0..count {
            let is_free = |place: &Vec3| {
                let [x, z] = square(*place);
                let mut near = (0..9).filter_map(|at| taken.get(&[x + at % 3 - 1, z + at / 3 - 1])).flatten();
                near.all(|other| {
                    (other.y - place.y).abs() > 1.5 || (other - place).with_y(0.0).length() > apart
                })
            };
            let place = (0..DRAWS).map(|_| pick(index)).find(is_free);
            let place = place.with_context(|| {
                format!(
                    "the level's largest stretch of ground has room for about {index} agents, not {count}"
                )
            })?;
            taken.entry(square(place)).or_default().push(place);
            places.push(place);
        }
        Ok(places)
    }

    pub fn any(&self, random: &mut Rng) -> Vec3 {
        self.snap_to_mesh(self.draw(random))
    }
}
