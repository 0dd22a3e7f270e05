//! A grid map with random weighted areas and links, and an exact search on its cells.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
    f64::consts::SQRT_2,
};

use fastrand::Rng;
use fogline_sdk::{Area, AreaCosts, Link, Vec2, Vec3};
use fogline_simulation::Grid;

/// The areas are the characters `1` to `7` of the map, and the last is forbidden.
pub(super) const AREAS: u8 = 7;
/// A map has a patch of some area for each this many cells, and a link for each `CELLS_FOR_A_LINK`.
const CELLS_FOR_A_PATCH: usize = 500;
const CELLS_FOR_A_LINK: usize = 2_000;
/// The cheapest and the dearest that an area can be.
const COSTS: [f32; 2] = [0.4, 12.0];

type Cell = [i32; 2];

#[derive(Debug)]
pub(super) struct WeightedMap {
    width: i32,
    /// Each cell's area, or `None` if it is blocked.
    areas: Vec<Option<u8>>,
    pub(super) costs: AreaCosts,
    /// Each link joins the middles of two cells, and has a cost.
    pub(super) links: Vec<Link>,
}

fn middle([x, z]: Cell) -> Vec3 {
    Vec3::new(x as f32 + 0.5, 0.0, z as f32 + 0.5)
}

fn cell_of(point: Vec3) -> Cell {
    [point.x.floor() as i32, point.z.floor() as i32]
}

impl WeightedMap {
    pub(super) fn random(grid: &Grid, random: &mut Rng) -> Self {
        let mut costs = AreaCosts::default().forbid(Area(AREAS));
        for area in 1..AREAS {
            costs = costs.cost(Area(area), COSTS[0] * (COSTS[1] / COSTS[0]).powf(random.f32()));
        }
        let areas = grid.rows().flatten().map(|is_open| is_open.then_some(0)).collect();
        let mut map = Self { width: grid.size()[0] as i32, areas, costs, links: Vec::new() };
        for _ in 0..map.areas.len() / CELLS_FOR_A_PATCH + 4 {
            map.paint_patch(random);
        }
        while map.links.len() < map.areas.len() / CELLS_FOR_A_LINK + 4 {
            map.add_link(random);
        }
        map
    }

    fn any_cell(&self, random: &mut Rng) -> Cell {
        [random.i32(0..self.width), random.i32(0..self.areas.len() as i32 / self.width)]
    }

    fn index(&self, [x, z]: Cell) -> Option<usize> {
        ((0..self.width).contains(&x) && z >= 0)
            .then(|| (z * self.width + x) as usize)
            .filter(|at| *at < self.areas.len())
    }

    /// The cost of a cell, unless it is blocked or forbidden.
    fn cost(&self, cell: Cell) -> Option<f64> {
        self.costs.of(Area(self.areas[self.index(cell)?]?)).map(f64::from)
    }

    /// Paints an ellipse, a road at any angle, or a speckled square.
    fn paint_patch(&mut self, random: &mut Rng) {
        let [centre_x, centre_z] = self.any_cell(random);
        let area = random.u8(1..=AREAS);
        let axis = Vec2::from_angle(std::f32::consts::TAU * random.f32());
        let kind = random.u8(..8);
        let half = if kind < 2 {
            Vec2::new(10.0 + 20.0 * random.f32(), 0.7 + random.f32())
        } else {
            Vec2::new(random.f32(), random.f32()) * 10.0 + 2.0
        };
        for (x, z) in (-30..=30).flat_map(|x| (-30..=30).map(move |z| (x, z))) {
            let own = axis.rotate(Vec2::new(x as f32, z as f32)) / half;
            let is_inside = match kind {
                0 | 1 => own.abs().max_element() < 1.0,
                2 => own.abs().max_element() < 1.0 && random.u8(..3) == 0,
                _ => own.length() < 1.0,
            };
            if let Some(at) = self.index([centre_x + x, centre_z + z]).filter(|_| is_inside) {
                self.areas[at] = self.areas[at].and(Some(area));
            }
        }
    }

    /// Adds a link, unless an end that is drawn is not open. One in eight may be as long as the map.
    fn add_link(&mut self, random: &mut Rng) {
        let from = self.any_cell(random);
        let to = if random.u8(..8) == 0 {
            self.any_cell(random)
        } else {
            from.map(|part| part + random.i32(-15..=15))
        };
        if from != to && self.cost(from).is_some() && self.cost(to).is_some() {
            let cost = middle(from).distance(middle(to)) * (0.2 + 2.0 * random.f32());
            self.links.push(Link::new(middle(from), middle(to)).is_two_way(random.bool()).cost(Some(cost)));
        }
    }

    pub(super) fn to_file(&self) -> String {
        let character = |area: &Option<u8>| {
            area.map_or('@', |area| if area == 0 { '.' } else { char::from(b'0' + area) })
        };
        let rows: Vec<String> =
            self.areas.chunks(self.width as usize).map(|row| row.iter().map(character).collect()).collect();
        format!("type octile\nheight {}\nwidth {}\nmap\n{}\n", rows.len(), self.width, rows.join("\n"))
    }

    /// The exact cost of a straight walk, or `None` if it enters a cell that is blocked or forbidden, or slips between two.
    pub(super) fn walking_cost(&self, from: Vec3, to: Vec3) -> Option<f64> {
        let [from, to] = [from, to].map(|end| end.as_dvec3());
        let mut shares = vec![0.0, 1.0];
        for axis in [0, 2] {
            let lines = from[axis].min(to[axis]).ceil() as i32..=from[axis].max(to[axis]).floor() as i32;
            shares.extend(
                lines
                    .map(|line| (f64::from(line) - from[axis]) / (to[axis] - from[axis]))
                    .filter(|share| share.is_finite()),
            );
        }
        shares.sort_by(f64::total_cmp);
        shares.dedup();
        let mut total = 0.0;
        let mut last = None::<Cell>;
        for pair in shares.windows(2) {
            let point = from.lerp(to, pair[0].midpoint(pair[1]));
            let cell @ [x, z] = [point.x.floor() as i32, point.z.floor() as i32];
            if let Some([last_x, last_z]) = last.replace(cell) {
                self.cost([last_x, z]).or(self.cost([x, last_z]))?;
            }
            total += self.cost(cell)? * (pair[1] - pair[0]) * from.distance(to);
        }
        Some(total)
    }

    /// The least cost from one cell's middle to another's, by Dijkstra's search in eight directions and over the links.
    pub(super) fn optimum(&self, from: Vec3, to: Vec3) -> Option<f64> {
        let mut links = HashMap::<Cell, Vec<(Cell, f64)>>::new();
        for link in &self.links {
            let ways = [[link.from, link.to], [link.to, link.from]];
            for [start, end] in ways.into_iter().take(1 + usize::from(link.is_two_way)) {
                links.entry(cell_of(start)).or_default().push((cell_of(end), link.cost?.into()));
            }
        }
        self.cost(cell_of(from)).and(self.cost(cell_of(to)))?;
        let mut best = vec![f64::INFINITY; self.areas.len()];
        let mut open = BinaryHeap::from([Reverse((0.0_f64.to_bits(), cell_of(from)))]);
        while let Some(Reverse((bits, cell @ [x, z]))) = open.pop() {
            let so_far = f64::from_bits(bits);
            if cell == cell_of(to) {
                return Some(so_far);
            } else if so_far > best[self.index(cell)?] {
                continue;
            }
            let own = self.cost(cell)?;
            let step = |[dx, dz]: Cell| {
                // A diagonal step cuts no corner, and is half in each of its two cells.
                self.cost([x + dx, z]).and(self.cost([x, z + dz]))?;
                let length = if dx != 0 && dz != 0 { SQRT_2 } else { 1.0 };
                Some(([x + dx, z + dz], length * own.midpoint(self.cost([x + dx, z + dz])?)))
            };
            let steps = [[1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [1, -1], [-1, 1], [-1, -1]]
                .into_iter()
                .filter_map(step);
            for (next, cost) in steps.chain(links.get(&cell).into_iter().flatten().copied()) {
                let best = &mut best[self.index(next)?];
                if so_far + cost < *best {
                    *best = so_far + cost;
                    open.push(Reverse((best.to_bits(), next)));
                }
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reference_counts_each_cell_and_takes_links_one_way() {
        let costs = AreaCosts::default().cost(Area(1), 5.0).forbid(Area(2));
        let areas = vec![Some(0), Some(1), Some(0), Some(0), Some(2), None, Some(0), None, Some(0)];
        let map = WeightedMap {
            width: 3,
            areas,
            costs,
            links: vec![Link::new(middle([0, 2]), middle([2, 2])).cost(Some(3.0))],
        };
        assert_eq!(map.walking_cost(middle([0, 0]), middle([2, 0])), Some(6.0));
        assert_eq!(map.walking_cost(middle([0, 1]), middle([1, 1])), None);
        assert_eq!(map.optimum(middle([2, 0]), middle([2, 2])), Some(11.0));
        assert_eq!(map.optimum(middle([2, 2]), middle([2, 0])), None);
    }
}
