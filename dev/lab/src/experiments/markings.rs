//! Random boxes of weighted ground and random links, which both Fogline and Detour can be given.

use std::path::Path;

use anyhow::Result;
use fastrand::Rng;
use fogline_sample::places::PlaceSampler;
use fogline_sdk::{Area, AreaCosts, BakeSettings, Link, NavMesh, NavMeshBuilder, Vec3, Volume};
use fogline_tools::files;

/// The cost of each area, from area 0 on. None is under 1, since Detour's heuristic takes 1 as the least.
pub(super) const AREA_COSTS: [f32; 4] = [1.0, 1.5, 3.0, 8.0];
/// A box is this high, so that it marks every floor.
const BOX_HEIGHT: f32 = 1_000.0;
const SAMPLE_METRES: f32 = 0.02;

/// A box whose sides lie along the axes.
#[derive(Debug, Clone, Copy)]
pub(super) struct AreaBox {
    pub(super) low: Vec3,
    pub(super) high: Vec3,
    pub(super) area: u8,
}

#[derive(Debug, Default)]
pub(super) struct Markings {
    pub(super) boxes: Vec<AreaBox>,
    /// The ends of each link. It leads both ways, and costs its length.
    pub(super) links: Vec<[Vec3; 2]>,
}

impl Markings {
    /// Draws `count` boxes and as many links, each up to `size` metres long, on ground that fits `radius`.
    pub(super) fn random(mesh: &NavMesh, radius: f32, count: usize, size: f32, seed: u64) -> Result<Self> {
        let places = PlaceSampler::new(mesh, radius)?;
        let mut random = Rng::with_seed(seed);
        let mut markings = Self::default();
        for _ in 0..count {
            let [x, z] = [(); 2].map(|()| size * (0.2 + 0.8 * random.f32()));
            let low = (places.any(&mut random) - Vec3::new(x, BOX_HEIGHT, z) / 2.0).round();
            let area = random.u8(1..AREA_COSTS.len() as u8);
            markings.boxes.push(AreaBox { low, high: low + Vec3::new(x, BOX_HEIGHT, z).ceil(), area });
            let from = places.any(&mut random);
            markings.links.push([from, places.near(&mut random, from, size)]);
        }
        Ok(markings)
    }

    pub(super) fn bake(&self, level: &Path) -> Result<NavMesh> {
        let mut builder = NavMeshBuilder::new(&BakeSettings::default())?;
        builder.add_file(&files::read(level)?)?;
        for &AreaBox { low, high, area } in &self.boxes {
            builder.add_volume(Volume::cuboid(low.midpoint(high), high - low, 0.0), Area(area))?;
        }
        Ok(builder.bake()?)
    }

    pub(super) fn costs() -> AreaCosts {
        (0..).zip(AREA_COSTS).fold(AreaCosts::default(), |costs, (area, cost)| costs.cost(Area(area), cost))
    }

    pub(super) fn sdk_links(&self) -> Vec<Link> {
        self.links.iter().map(|&[from, to]| Link::new(from, to).is_two_way(true)).collect()
    }

    /// What it costs to walk from one point straight to another, by the boxes themselves.
    pub(super) fn walking_cost(&self, from: Vec3, to: Vec3) -> f32 {
        let length = (to - from).with_y(0.0).length();
        let samples = (length / SAMPLE_METRES).ceil().max(1.0);
        let cost_at = |point: Vec3| {
            let holder = self
                .boxes
                .iter()
                .rfind(|marked| point.cmpge(marked.low).all() && point.cmplt(marked.high).all());
            AREA_COSTS[holder.map_or(0, |marked| usize::from(marked.area))]
        };
        let costs = (0..samples as u32).map(|sample| cost_at(from.lerp(to, (sample as f32 + 0.5) / samples)));
        costs.sum::<f32>() * length / samples
    }
}
