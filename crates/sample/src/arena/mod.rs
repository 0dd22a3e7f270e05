//! Finds the roomiest square of ground in a level.

mod raster;

use fogline_navigation::raster::bounds;
use fogline_sdk::{Level, Vec3};
use raster::{Raster, Span};

const FINEST_CELL: f32 = 0.5;
const MAX_CELLS_A_SIDE: f32 = 600.0;
/// A step up to this high is still the same ground.
const STEP: f32 = 1.0;

/// A square of ground, with nothing over it up to `ceiling`.
#[derive(Debug, Clone)]
pub struct Arena {
    /// The middle of the square, at the height of the ground.
    pub centre: Vec3,
    pub side: f32,
    pub ceiling: f32,
    /// The top of the ground in each cell, row by row.
    heights: Vec<f32>,
}

/// What counts as ground.
#[derive(Debug, Clone, Copy)]
struct Rule {
    max_slope_degrees: f32,
    headroom: f32,
    /// Whether triangles that face down count too, for a level that is wound the other way. This is tried last, since
    /// it takes the top of a ceiling for ground.
    allows_back_faces: bool,
}

/// One storey of ground in one cell.
#[derive(Debug, Clone, Copy)]
struct Floor {
    height: f32,
    ceiling: f32,
    /// The side, in cells, of the largest square of ground that has its far corner here.
    square_cells: usize,
}

impl Arena {
    pub fn flat(side: f32) -> Self {
        Self { centre: Vec3::ZERO, side, ceiling: f32::INFINITY, heights: vec![0.0] }
    }

    /// Arenas of at most `side`, each in the middle of the largest square that some rule allows. The
    /// gentlest ground with the most headroom comes first.
    pub fn candidates(level: &Level, side: f32) -> impl Iterator<Item = Self> {
        let [low, high] = bounds(level.triangles().flatten());
        let cell = ((high - low).with_y(0.0).max_element() / MAX_CELLS_A_SIDE).max(FINEST_CELL);
        let whole = Raster::new(level, [low, high], cell);
        let grounds = [(50.0, false), (75.0, false), (50.0, true), (75.0, true)];
        let rules = grounds.into_iter().flat_map(|(max_slope_degrees, allows_back_faces)| {
            [16.0, 8.0, 4.0].map(|headroom| Rule { max_slope_degrees, headroom, allows_back_faces })
        });
        rules.filter_map(move |rule| {
            let rough = Self::largest_square(&whole, rule, side.max(cell))?;
            if cell == FINEST_CELL {
                return Some(rough);
            }
            let reach = Vec3::splat(side / 2.0 + cell);
            Self::largest_square(
                &Raster::new(level, [rough.centre - reach, rough.centre + reach], FINEST_CELL),
                rule,
                side,
            )
        })
    }

    fn largest_square(raster: &Raster, rule: Rule, max_side: f32) -> Option<Self> {
        let least_up = rule.max_slope_degrees.to_radians().cos();
        let columns = raster.columns;
        let rise = STEP + 1.5 * raster.cell * rule.max_slope_degrees.to_radians().tan();
        let mut floors: Vec<Vec<Floor>> = Vec::with_capacity(raster.spans.len());
        let nearest = |floors: &[Floor], height: f32| {
            let near = floors.iter().copied().filter(|floor| (floor.height - height).abs() <= rise);
            near.min_by(|a, b| (a.height - height).abs().total_cmp(&(b.height - height).abs()))
        };
        // These describe the largest square so far, by the cell and the height of its far corner.
        let mut best_cells = 0;
        let mut corner = 0;
        let mut height = 0.0;
        for (index, spans) in raster.spans.iter().enumerate() {
            let mut here = Vec::new();
            for (storey, &Span { high, min_normal_y, max_normal_y, .. }) in spans.iter().enumerate() {
                let ceiling = spans.get(storey + 1).map_or(f32::INFINITY, |above| above.low);
                let is_ground =
                    max_normal_y >= least_up || rule.allows_back_faces && min_normal_y <= -least_up;
                if is_ground && ceiling - high >= rule.headroom {
                    let square = |back: usize| {
                        nearest(&floors[index - back], high).map_or(0, |floor| floor.square_cells)
                    };
                    let is_inner = index % columns > 0 && index >= columns;
                    let cells = 1 + if is_inner {
                        square(1).min(square(columns)).min(square(columns + 1))
                    } else {
                        0
                    };
                    here.push(Floor { height: high, ceiling, square_cells: cells });
                    if cells > best_cells {
                        best_cells = cells;
                        corner = index;
                        height = high;
                    }
                }
            }
            floors.push(here);
        }

        if best_cells == 0 {
            return None;
        }
        let kept = best_cells.min((max_side / raster.cell).ceil() as usize);
        let margin = (best_cells - kept) / 2;
        // A cell may have several floors, so the right one is followed from the far corner: first along the diagonal,
        // and then row by row.
        for step in 1..=margin {
            height = nearest(&floors[corner - step * (columns + 1)], height)?.height;
        }
        let corner = corner - margin * (columns + 1);
        let mut heights = Vec::new();
        let mut ceiling = f32::INFINITY;
        for (row, column) in (0..kept).flat_map(|row| (0..kept).map(move |column| (row, column))) {
            let last = if column == 0 { heights.len().checked_sub(kept) } else { Some(heights.len() - 1) };
            let floor =
                nearest(&floors[corner - row * columns - column], last.map_or(height, |at| heights[at]))?;
            ceiling = ceiling.min(floor.ceiling);
            heights.push(floor.height);
        }
        heights.reverse();
        let middle = |last: usize| (last as f32 + 1.0 - kept as f32 / 2.0) * raster.cell;
        let centre = raster.origin + Vec3::new(middle(corner % columns), 0.0, middle(corner / columns));
        let arena = Self { centre, side: kept as f32 * raster.cell, ceiling, heights };
        Some(Self { centre: centre.with_y(arena.ground(centre)), ..arena })
    }

    /// The height of the ground under a point, or at the nearest edge.
    pub fn ground(&self, point: Vec3) -> f32 {
        let cells = self.heights.len().isqrt();
        let at = (((point - self.centre) / self.side + 0.5) * cells as f32 - 0.5)
            .clamp(Vec3::ZERO, Vec3::splat((cells - 1) as f32));
        let height = |x: f32, z: f32| self.heights[z as usize * cells + x as usize];
        let along =
            |z: f32| height(at.x.floor(), z) * (1.0 - at.x.fract()) + height(at.x.ceil(), z) * at.x.fract();
        along(at.z.floor()) * (1.0 - at.z.fract()) + along(at.z.ceil()) * at.z.fract()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Squares that face up, each given by a corner and a side. A negative side faces down.
    fn floors(squares: &[([f32; 3], f32)]) -> Level {
        let mut vertices = Vec::new();
        let mut triangles = Vec::new();
        for &([x, y, z], side) in squares {
            let at = vertices.len() as u32;
            let s = side.abs();
            vertices.extend([[x, y, z], [x, y, z + s], [x + s, y, z + s], [x + s, y, z]]);
            let [b, d] = if side > 0.0 { [at + 1, at + 3] } else { [at + 3, at + 1] };
            triangles.extend([[at, b, at + 2], [at, at + 2, d]]);
        }
        Level::new(&vertices, &triangles).unwrap()
    }

    fn first(level: &Level) -> Arena {
        Arena::candidates(level, 16.0).next().unwrap()
    }

    #[test]
    fn the_larger_room_wins_and_its_roof_is_no_ground() {
        let room = [([100.0, 5.0, 0.0], 30.0), ([95.0, 25.0, -5.0], -40.0)];
        let arena = first(&floors(&[([0.0, 0.0, 0.0], 20.0), room[0], room[1]]));
        assert!(arena.centre.distance(Vec3::new(115.0, 5.0, 15.0)) < 1.0, "{}", arena.centre);
        assert_eq!((arena.side, arena.ceiling.round()), (16.0, 25.0));
    }

    #[test]
    fn a_wide_cellar_loses_to_the_smaller_floor_above_it() {
        let arena =
            first(&floors(&[([0.0, 0.0, 0.0], 40.0), ([-1.0, 3.0, -1.0], -42.0), ([5.0, 4.0, 5.0], 14.0)]));
        assert_eq!(arena.centre.y, 4.0);
        assert!((14.0..=15.0).contains(&arena.side));
    }

    #[test]
    fn a_huge_far_level_that_is_wound_the_other_way_still_has_ground() {
        let arena = first(&floors(&[([5_000.0, -70.0, -9_000.0], -4_000.0)]));
        assert!(arena.centre.distance(Vec3::new(7_000.0, -70.0, -7_000.0)) < 20.0, "{}", arena.centre);
        assert_eq!(arena.side, 16.0);
    }

    #[test]
    fn the_ground_follows_a_slope() {
        let vertices = [[0.0, 0.0, 0.0], [0.0, 4.0, 40.0], [40.0, 24.0, 40.0], [40.0, 20.0, 0.0]];
        let arena = first(&Level::new(&vertices, &[[0, 1, 2], [0, 2, 3]]).unwrap());
        for point in [Vec3::new(14.0, 0.0, 25.0), Vec3::new(26.0, 0.0, 15.0)] {
            assert!((arena.ground(point) - point.x / 2.0 - point.z / 10.0).abs() < 0.2);
        }
    }
}
