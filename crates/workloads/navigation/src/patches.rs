//! Sorting the floors of each tile into patches.

use glam::IVec2;
use smallvec::SmallVec;

use crate::{
    Heightfield, NavMeshError,
    heightfield::{Layout, MAX_PATCHES, Patch, SIDES, TILE, tile_cells},
};

/// The heights of the floors of one cell, in millimetres.
pub(crate) type Floors = SmallVec<[i32; 4]>;

/// Makes a heightfield from the `floors` of each cell. `wanted` describes walkable ground, for the error if there is
/// none.
pub(crate) fn build_heightfield(
    layout: Layout,
    floors: impl Fn(IVec2) -> Floors,
    wanted: impl FnOnce() -> String,
) -> Result<Heightfield, NavMeshError> {
    let tiles = layout.tiles();
    let mut patches = Vec::new();
    for corner in (0..tiles.y).flat_map(|y| (0..tiles.x).map(move |x| IVec2::new(x, y) * TILE)) {
        let floors = |cell: IVec2| if cell.cmplt(layout.size).all() { floors(cell) } else { Floors::new() };
        let mut left: Vec<_> = tile_cells(corner).map(floors).collect();
        while left.iter().any(|floors| !floors.is_empty()) {
            let is_stacked = left.iter().any(|floors| floors.len() > 1);
            let is_alone = !is_stacked && patches.last().is_none_or(|last: &Patch| last.corner != corner);
            let taken = if is_alone {
                left.iter_mut().map(Floors::pop).collect()
            } else {
                take_lowest_layer(layout, &mut left)
            };
            patches.push(patch(corner, &taken));
            if patches.len() > MAX_PATCHES {
                return Err(NavMeshError::TooIntricate);
            }
        }
    }
    if patches.is_empty() {
        Err(NavMeshError::NoGround(wanted()))
    } else {
        Ok(Heightfield::new(layout, patches))
    }
}

/// Takes the lowest storey from a tile with several. It is kept to half the headroom, so that the walls of one
/// part of a patch are never overhead for another.
fn take_lowest_layer(layout: Layout, left: &mut [Floors]) -> Vec<Option<i32>> {
    let lowest = left.iter().filter_map(|floors| floors.first()).min().copied().unwrap_or_default();
    let mut taken = vec![None::<i32>; left.len()];
    let index = |cell: IVec2| {
        (cell.as_uvec2().max_element() < TILE as u32).then(|| (cell.y * TILE + cell.x) as usize)
    };
    for (at, cell) in tile_cells(IVec2::ZERO).enumerate() {
        let is_joined = |height: i32| {
            let mut beside = SIDES.iter().filter_map(|step| taken[index(cell + step)?]);
            beside.all(|other| (other - height).abs() <= layout.climb_mm)
        };
        if left[at]
            .first()
            .is_some_and(|&height| height - lowest <= layout.headroom_mm / 2 && is_joined(height))
        {
            taken[at] = Some(left[at].remove(0));
        }
    }
    taken
}

pub(crate) fn patch(corner: IVec2, heights: &[Option<i32>]) -> Patch {
    let bits = |row: &[Option<i32>]| {
        row.iter().rev().fold(0, |bits, height| bits << 1 | u32::from(height.is_some()))
    };
    let rows = std::array::from_fn(|row| bits(&heights[row * TILE as usize..][..TILE as usize]));
    let first = heights.iter().flatten().next().copied().unwrap_or_default();
    let is_level = heights.iter().flatten().all(|height| *height == first);
    let heights =
        if is_level { vec![first] } else { heights.iter().map(|height| height.unwrap_or(first)).collect() };
    Patch { corner, rows, heights }
}
