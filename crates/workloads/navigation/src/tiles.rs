//! Tiles that have been baked again, and how they take the place of a heightfield's own.

use std::collections::BTreeMap;

use glam::{IVec2, Vec2};

use crate::{
    Footprint, Heightfield, NavMeshError,
    heightfield::{MAX_PATCHES, Patch, SIDES, TILE},
};

/// A tile's Z and then its X, so that tiles sort row by row.
pub(crate) type TileKey = [i32; 2];

pub(crate) fn key_of(tile: IVec2) -> TileKey {
    [tile.y, tile.x]
}

pub(crate) fn tile_of([y, x]: TileKey) -> IVec2 {
    IVec2::new(x, y)
}

/// The ground of some tiles. A tile with no patch has none.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tiles(pub(crate) BTreeMap<TileKey, Vec<Patch>>);

impl Tiles {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The squares that the tiles cover, on every floor.
    pub fn footprints(&self, field: &Heightfield) -> impl Iterator<Item = Footprint> {
        let side = TILE as f32 * field.cell_size();
        self.0.keys().map(move |key| Footprint {
            centre: (tile_of(*key).as_vec2() + 0.5) * side,
            axis: Vec2::X,
            half_size: Vec2::splat(side / 2.0),
            rounding: 0.0,
            floors: f32::MIN..=f32::MAX,
            is_solid: true,
        })
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Roughly how much memory the tiles take.
    pub fn bytes(&self) -> usize {
        let of_patch =
            |patch: &Patch| size_of::<Patch>() + size_of_val(&patch.heights[..]) + patch.areas.len();
        self.0.len() * size_of::<(TileKey, Vec<Patch>)>()
            + self.0.values().flatten().map(of_patch).sum::<usize>()
    }
}

impl Heightfield {
    fn all_tiles(&self) -> impl Iterator<Item = IVec2> + use<> {
        let tiles = self.layout.tiles();
        (0..tiles.y).flat_map(move |y| (0..tiles.x).map(move |x| IVec2::new(x, y)))
    }

    fn tile(&self, tile: IVec2) -> &[Patch] {
        let patches = self.patches_of(tile);
        &self.patches[patches.start as usize..patches.end as usize]
    }

    /// The tiles that differ from those of `old`. `None` if the two are laid out differently.
    pub fn tiles_changed_from(&self, old: &Self) -> Option<Tiles> {
        let changed = self.all_tiles().filter(|tile| self.tile(*tile) != old.tile(*tile));
        self.has_layout_of(old)
            .then(|| Tiles(changed.map(|tile| (key_of(tile), self.tile(tile).to_vec())).collect()))
    }

    /// For each patch of `old`, which has the same layout, its index here unless its tile is one of `changed`.
    pub(crate) fn new_indices(&self, old: &Self, changed: &Tiles) -> Vec<Option<u32>> {
        let of_tile = |tile: IVec2| {
            let is_kept = !changed.0.contains_key(&key_of(tile));
            let first = self.patches_of(tile).start;
            (first..).take(old.tile(tile).len()).map(move |index| is_kept.then_some(index))
        };
        self.all_tiles().flat_map(of_tile).collect()
    }

    /// Whether tiles, which may have come from elsewhere, lie within this heightfield.
    pub fn has_room_for(&self, tiles: &Tiles) -> bool {
        let is_inside = |patch: &Patch| patch.is_within(self.layout);
        tiles.0.iter().all(|(key, patches)| {
            tile_of(*key).cmplt(self.layout.tiles()).all() && patches.iter().all(is_inside)
        })
    }

    /// A copy in which `changed` replace the tiles at their places. Only they and their neighbours have their borders
    /// found again.
    pub fn with_tiles(&self, changed: &Tiles) -> Result<Self, NavMeshError> {
        let current = |tile| changed.0.get(&key_of(tile)).map_or(self.tile(tile), Vec::as_slice);
        let patches: Vec<_> = self.all_tiles().flat_map(current).cloned().collect();
        if patches.len() > MAX_PATCHES {
            return Err(NavMeshError::TooIntricate);
        } else if patches.is_empty() {
            return Err(NavMeshError::NoGround("the change would remove all of it".into()));
        }
        let mut field = Self::without_borders(self.layout, patches);
        let new_indices = field.new_indices(self, changed);
        let mut borders = vec![None; field.patches.len()];
        for (old, new) in new_indices.iter().enumerate() {
            let tile = self.patches[old].corner / TILE;
            let is_beside_change = SIDES.iter().any(|step| changed.0.contains_key(&key_of(tile + step)));
            if let Some(new) = new.filter(|_| !is_beside_change) {
                let adjacent = (self.adjacent_cells[old].iter())
                    .filter_map(|(patch, cell)| Some((new_indices[*patch as usize]?, *cell)));
                borders[new as usize] = Some((self.walls[old], adjacent.collect()));
            }
        }
        let borders =
            borders.into_iter().enumerate().map(|(patch, kept)| kept.unwrap_or_else(|| field.borders(patch)));
        (field.walls, field.adjacent_cells) = borders.unzip();
        Ok(field)
    }
}
