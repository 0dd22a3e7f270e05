//! Cutting a patch into the rectangles in which an agent's centre may be.
//!
//! Each cell is cut into three subcells along each axis, at just the places where the edge of a wall's margin can fall.
//! So the margin along a wall is exact, and only round a corner is it a little wide.

use glam::{IVec2, Vec2};
use rustc_hash::FxHashMap;

use crate::{
    Footprint, Heightfield,
    heightfield::{Rows, SIDES, TILE, UNITS},
};

const SUBCELLS: usize = 3 * TILE as usize;
/// The least margin, which keeps even a point off a wall, and so out of the gap between two corners that touch.
const SKIN: i32 = 16;

/// A bit for each subcell of a tile.
type SubcellRows = [u128; SUBCELLS];

/// Where a tile's cells are cut into subcells, for agents of one radius.
#[derive(Debug, Clone)]
pub(crate) struct Lattice {
    /// The distance kept from walls, in units. It is even, as every line is, so that a point with odd coordinates is on
    /// no line.
    margin: i32,
    /// The edges of a tile's subcells, in units from its corner.
    lines: [i32; SUBCELLS + 1],
}

fn bit_range(from: usize, to: usize) -> u128 {
    (1 << to.max(from)) - (1 << from)
}

impl Lattice {
    pub(crate) fn new(field: &Heightfield, radius: f32) -> Self {
        let margin = ((radius / field.unit() / 2.0).round() as i32 * 2).max(SKIN);
        // An agent fits a gap of just its own width.
        let margin = margin - if margin % (UNITS / 2) == 0 { 2 } else { 0 };
        let near = (margin % UNITS).min(UNITS - margin % UNITS);
        Self {
            margin,
            lines: std::array::from_fn(|line| line as i32 / 3 * UNITS + [0, near, UNITS - near][line % 3]),
        }
    }

    /// The range of subcells along an axis that overlap the open interval from `low` to `high`.
    fn between(&self, low: i32, high: i32) -> [usize; 2] {
        [
            self.lines[1..].partition_point(|line| *line <= low),
            self.lines[..SUBCELLS].partition_point(|line| *line < high),
        ]
    }

    /// The least and greatest corner of each rectangle, in units from the field's origin.
    pub(crate) fn carve<'a>(
        &self,
        field: &Heightfield,
        index: u32,
        obstacles: impl Iterator<Item = &'a Footprint>,
    ) -> Vec<[IVec2; 2]> {
        let patch = &field.patches[index as usize];
        let tripled = patch.rows.map(|row| set_bits(row).fold(0, |subcells, x| subcells | 7u128 << (3 * x)));
        let mut free: SubcellRows = std::array::from_fn(|row| tripled[row / 3]);
        for (other, near) in self.nearby_cells(field, index) {
            let corner = field.patches[other as usize].corner - patch.corner;
            for (step, walls) in SIDES.into_iter().zip(&field.walls[other as usize]) {
                for (y, x) in
                    (0..TILE as usize).flat_map(|y| set_bits(walls[y] & near[y]).map(move |x| (y, x)))
                {
                    let cell = corner + IVec2::new(x as i32, y as i32);
                    self.erode_wall(
                        &mut free,
                        [cell + step.max(IVec2::ZERO), cell + 1 + step.min(IVec2::ZERO)],
                    );
                }
            }
        }
        for obstacle in obstacles {
            self.cut_obstacle(&mut free, field, index, obstacle);
        }
        let place = |[x, y]: [usize; 2]| patch.corner * UNITS + IVec2::new(self.lines[x], self.lines[y]);
        rectangles(free).into_iter().map(|corners| corners.map(place)).collect()
    }

    /// The cells, by patch, whose walls can be within the margin of patch `index`. Only cells that can be walked to
    /// count, which leaves out other floors.
    fn nearby_cells(&self, field: &Heightfield, index: u32) -> FxHashMap<u32, Rows> {
        let mut near = FxHashMap::from_iter([(index, field.patches[index as usize].rows)]);
        let mut wave = field.adjacent_cells[index as usize].clone();
        // A wall across a corner is up to 1.42 times as many steps away as it is cells.
        for _ in 0..self.margin * 3 / 2 / UNITS + 1 {
            for (patch, cell) in std::mem::take(&mut wave) {
                let row = &mut near.entry(patch).or_default()[(cell.y % TILE) as usize];
                let bit = 1 << (cell.x % TILE);
                if *row & bit == 0 {
                    *row |= bit;
                    let height = field.patches[patch as usize].height(cell).unwrap_or_default();
                    wave.extend(
                        SIDES
                            .iter()
                            .filter_map(|step| Some((field.step_to(cell + step, height)?.0, cell + step))),
                    );
                }
            }
        }
        near
    }

    /// Clears what is within the margin of a wall, whose ends are in cells from the tile's corner.
    fn erode_wall(&self, free: &mut SubcellRows, ends: [IVec2; 2]) {
        let [low, high] = ends.map(|end| end * UNITS);
        let [first, last] = self.between(low.y - self.margin, high.y + self.margin);
        for (row, free) in free.iter_mut().enumerate().take(last).skip(first) {
            let gap = (self.lines[row] - high.y).max(low.y - self.lines[row + 1]).max(0);
            let reach = (f64::from(self.margin).powi(2) - f64::from(gap).powi(2)).sqrt().ceil() as i32;
            let [from, to] = self.between(low.x - reach, high.x + reach);
            *free &= !bit_range(from, to);
        }
    }

    fn cut_obstacle(&self, free: &mut SubcellRows, field: &Heightfield, index: u32, obstacle: &Footprint) {
        let patch = &field.patches[index as usize];
        let unit = field.unit();
        let corner = patch.corner * UNITS;
        let margin = self.margin as f32 * unit;
        let [low, high] = obstacle.bounds(margin).map(|at| (at / unit - corner.as_vec2()).as_ivec2());
        let [left, right] = self.between(low.x, high.x);
        let [first, last] = self.between(low.y, high.y);
        for (x, y) in (first..last).flat_map(|y| (left..right).map(move |x| (x, y))) {
            let [low, high] = [0, 1]
                .map(|end| (corner + IVec2::new(self.lines[x + end], self.lines[y + end])).as_vec2() * unit);
            let height = patch.height(patch.corner + IVec2::new(x as i32, y as i32) / 3);
            if height.is_some_and(|height| obstacle.floors.contains(&(height as f32 / 1e3)))
                && obstacle.is_near((low.midpoint(high), Vec2::X, (high - low) / 2.0), margin)
            {
                free[y] &= !(1 << x);
            }
        }
    }
}

fn set_bits(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// Covers the free subcells with rectangles, each time taking the largest that starts at the first free subcell.
fn rectangles(mut free: SubcellRows) -> Vec<[[usize; 2]; 2]> {
    let mut found = Vec::new();
    for top in 0..SUBCELLS {
        while free[top] != 0 {
            let left = free[top].trailing_zeros() as usize;
            let widths = free[top..].iter().scan(SUBCELLS, |width, row| {
                *width = (*width).min((row >> left).trailing_ones() as usize);
                (*width > 0).then_some(*width)
            });
            let (width, depth) = widths.zip(1..).max_by_key(|(width, depth)| width * depth).unwrap_or((1, 1));
            for row in &mut free[top..top + depth] {
                *row &= !bit_range(left, left + width);
            }
            found.push([[left, top], [left + width, top + depth]]);
        }
    }
    found
}
