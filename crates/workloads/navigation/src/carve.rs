//! Cutting a patch into the rectangles in which an agent's centre may be.
//!
//! Each cell is cut into three subcells along each axis, at just the places where the edge of a wall's margin can fall.
//! So the margin along a wall is exact, and only round a corner is it a little wide.

use std::ops::Range;

use glam::{IVec2, Vec2};
use rustc_hash::FxHashMap;

use crate::{
    Area, AreaSet, Footprint, Heightfield,
    heightfield::{Rows, SIDES, TILE, UNITS},
};

const SUBCELLS: usize = 3 * TILE as usize;
/// The least margin, which keeps even a point off a wall, and so out of the gap between two corners that touch.
const SKIN: i32 = 16;
/// With cells of up to this many metres, obstacles are cut out in whole cells.
const FINE_CELL: f32 = 0.125;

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

    /// The least and greatest corner of each rectangle, in units from the field's origin, and its area. The edges of
    /// `forbidden` areas are like walls.
    pub(crate) fn carve<'a>(
        &self,
        field: &Heightfield,
        index: u32,
        forbidden: AreaSet,
        obstacles: impl Iterator<Item = &'a Footprint>,
    ) -> Vec<([IVec2; 2], Area)> {
        let patch = &field.patches[index as usize];
        let mut free = subcells(patch.rows);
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
            for (y, row) in field.patches[other as usize].rows_in(forbidden).into_iter().enumerate() {
                for run in runs(row & near[y]) {
                    let ends = [IVec2::new(run.start, y as i32), IVec2::new(run.end, y as i32 + 1)];
                    self.erode_wall(&mut free, ends.map(|end| corner + end));
                }
            }
        }
        let mut unobstructed = free;
        for obstacle in obstacles {
            self.cut_obstacle(
                if obstacle.is_solid { &mut free } else { &mut unobstructed },
                field,
                index,
                obstacle,
            );
        }
        let areas = patch.area_set.iter().map(|area| {
            let own = subcells(patch.rows_in(AreaSet::from_iter([area])));
            (area, std::array::from_fn(|row| own[row] & unobstructed[row] & free[row]))
        });
        let obstructed = (Area::OBSTRUCTED, std::array::from_fn(|row| free[row] & !unobstructed[row]));
        let place = |[x, y]: [usize; 2]| patch.corner * UNITS + IVec2::new(self.lines[x], self.lines[y]);
        let of_area = |(area, subcells): (Area, SubcellRows)| {
            rectangles(subcells).into_iter().map(move |corners| (corners.map(place), area))
        };
        areas.chain([obstructed]).flat_map(of_area).collect()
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

    /// Clears what is within the margin of a wall or a block, whose ends are in cells from the tile's corner.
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
        // Where cells are small, their thirds would only make many more rectangles.
        let step = if field.cell_size() <= FINE_CELL { 3 } else { 1 };
        let range = |[first, last]: [usize; 2]| (first / step * step..last).step_by(step);
        let columns = range(self.between(low.x, high.x));
        for (x, y) in range(self.between(low.y, high.y)).flat_map(|y| columns.clone().map(move |x| (x, y))) {
            let [low, high] = [0, step]
                .map(|end| (corner + IVec2::new(self.lines[x + end], self.lines[y + end])).as_vec2() * unit);
            let height = patch.height(patch.corner + IVec2::new(x as i32, y as i32) / 3);
            if height.is_some_and(|height| obstacle.floors.contains(&(height as f32 / 1e3)))
                && obstacle.is_near((low.midpoint(high), Vec2::X, (high - low) / 2.0), margin)
            {
                for row in &mut free[y..y + step] {
                    *row &= !bit_range(x, x + step);
                }
            }
        }
    }
}

fn subcells(cells: Rows) -> SubcellRows {
    let tripled = cells.map(|row| set_bits(row).fold(0, |subcells, x| subcells | 7u128 << (3 * x)));
    std::array::from_fn(|row| tripled[row / 3])
}

/// The ranges of bits that are set.
fn runs(bits: u32) -> impl Iterator<Item = Range<i32>> {
    let starts = set_bits(bits & !(bits << 1));
    starts.map(move |start| start as i32..start as i32 + (bits >> start).trailing_ones() as i32)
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
