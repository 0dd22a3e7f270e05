//! Sorting the floors of each tile into patches.

use glam::IVec2;
use smallvec::SmallVec;

use crate::{
    Area, AreaSet, NavMeshError,
    heightfield::{Layout, MAX_TILE_PATCHES, Patch, SIDES, TILE, tile_cells},
};

/// Walkable ground in one cell.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Floor {
    pub(crate) height_mm: i32,
    pub(crate) area: Area,
}

/// The floors of one cell, from the lowest up.
pub(crate) type Floors = SmallVec<[Floor; 4]>;

/// Makes the patches of a tile from the `floors` of each of its cells.
pub(crate) fn tile_patches(
    layout: Layout,
    tile: IVec2,
    floors: impl Fn(IVec2) -> Floors,
) -> Result<Vec<Patch>, NavMeshError> {
    let corner = tile * TILE;
    let floors = |cell: IVec2| if cell.cmplt(layout.size).all() { floors(cell) } else { Floors::new() };
    let mut left: Vec<_> = tile_cells(corner).map(floors).collect();
    let mut patches = Vec::new();
    while left.iter().any(|floors| !floors.is_empty()) {
        let is_stacked = left.iter().any(|floors| floors.len() > 1);
        let taken = if patches.is_empty() && !is_stacked {
            left.iter_mut().map(Floors::pop).collect()
        } else {
            take_lowest_layer(layout, &mut left)
        };
        patches.push(patch(corner, &taken));
        if patches.len() > MAX_TILE_PATCHES {
            return Err(NavMeshError::TooIntricate);
        }
    }
    Ok(patches)
}

/// Takes the lowest storey from a tile with several. It is kept to half the headroom, so that the walls of one
/// part of a patch are never overhead for another.
fn take_lowest_layer(layout: Layout, left: &mut [Floors]) -> Vec<Option<Floor>> {
    let lowest = left
        .iter()
        .filter_map(|floors| floors.first())
        .map(|floor| floor.height_mm)
        .min()
        .unwrap_or_default();
    let mut taken = vec![None::<Floor>; left.len()];
    let index = |cell: IVec2| {
        (cell.as_uvec2().max_element() < TILE as u32).then(|| (cell.y * TILE + cell.x) as usize)
    };
    for (at, cell) in tile_cells(IVec2::ZERO).enumerate() {
        let is_joined = |height: i32| {
            let mut beside = SIDES.iter().filter_map(|step| taken[index(cell + step)?]);
            beside.all(|other| (other.height_mm - height).abs() <= layout.climb_mm)
        };
        if left[at].first().is_some_and(|floor| {
            floor.height_mm - lowest <= layout.headroom_mm / 2 && is_joined(floor.height_mm)
        }) {
            taken[at] = Some(left[at].remove(0));
        }
    }
    taken
}

fn patch(corner: IVec2, floors: &[Option<Floor>]) -> Patch {
    let bits = |row: &[Option<Floor>]| {
        row.iter().rev().fold(0, |bits, floor| bits << 1 | u32::from(floor.is_some()))
    };
    let rows = std::array::from_fn(|row| bits(&floors[row * TILE as usize..][..TILE as usize]));
    let first = floors.iter().flatten().next().copied().unwrap_or(Floor { height_mm: 0, area: Area::GROUND });
    let filled = || floors.iter().map(|floor| floor.unwrap_or(first));
    let is_level = filled().all(|floor| floor.height_mm == first.height_mm);
    let heights =
        filled().map(|floor| floor.height_mm).take(if is_level { 1 } else { floors.len() }).collect();
    let mut patch = Patch { corner, rows, heights, areas: [].into(), area_set: AreaSet::default() };
    patch.set_areas(&filled().map(|floor| floor.area).collect::<Vec<_>>());
    patch
}
