//! The walkable ground of a grid map.

use fogline_simulation::Grid;
use glam::{IVec2, Vec2};

use crate::{
    Heightfield, NavMeshError,
    heightfield::Layout,
    patches::{Floors, build_heightfield},
};

impl Heightfield {
    pub fn from_grid(grid: &Grid) -> Result<Self, NavMeshError> {
        let rows: Vec<_> = grid.rows().collect();
        let size = IVec2::from(grid.size().map(|cells| cells as i32));
        let layout =
            Layout { origin: Vec2::ZERO, cell: 1.0, size, climb_mm: 0, headroom_mm: 2_000, is_exact: true };
        let floors = |at: IVec2| Floors::from_elem(0, rows[at.y as usize][at.x as usize].into());
        build_heightfield(layout, floors, || "the map has no `.`, `G` or `S` cell".into())
    }
}
