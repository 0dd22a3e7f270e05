//! Encoding a heightfield or some of its tiles, and decoding them.

use fogline_protocol::{Malformed, ai as wire};
use fogline_simulation::{MAX_SIDE_CELLS, check_cells};
use glam::{IVec2, Vec2};
use prost::Message;

use crate::{
    Area, AreaSet, Heightfield, Tiles,
    heightfield::{Layout, MAX_PATCHES, MAX_TILE_PATCHES, Patch, Rows, TILE},
    tiles::{key_of, tile_of},
};

/// Format 2 has areas. A mesh with none is written in format 1, so that an older worker loads it.
const LATEST_FORMAT: u32 = 2;
const MAX_METRES: f32 = 1e6;
const MAX_HEIGHT_MM: u32 = 1_000_001_000;
const MAX_SIDE_TILES: u32 = MAX_SIDE_CELLS as u32 / TILE as u32;
const TILE_CELLS: usize = (TILE * TILE) as usize;

impl Heightfield {
    pub fn encode(&self) -> Vec<u8> {
        let Layout { origin, cell, size, climb_mm, headroom_mm, is_exact } = self.layout;
        let mesh = wire::NavMesh {
            version: if self.has_areas() { LATEST_FORMAT } else { 1 },
            origin_x: origin.x,
            origin_z: origin.y,
            cell_size: cell,
            width: size.x as u32,
            depth: size.y as u32,
            climb_mm: climb_mm as u32,
            headroom_mm: headroom_mm as u32,
            is_exact,
            patches: self.patches.iter().map(put_patch).collect(),
        };
        mesh.encode_to_vec()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let mesh = wire::NavMesh::decode(bytes)?;
        if !(1..=LATEST_FORMAT).contains(&mesh.version) {
            return Err(Malformed(format!(
                "it has format {}, and this release reads formats 1 to {LATEST_FORMAT}",
                mesh.version
            )));
        }
        check_cells(mesh.width.into(), mesh.depth.into()).map_err(|error| Malformed(error.to_string()))?;
        let layout = Layout {
            origin: Vec2::new(mesh.origin_x, mesh.origin_z),
            cell: mesh.cell_size,
            size: IVec2::new(mesh.width as i32, mesh.depth as i32),
            climb_mm: mesh.climb_mm.min(20_000) as i32,
            headroom_mm: mesh.headroom_mm.min(20_000) as i32,
            is_exact: mesh.is_exact,
        };
        let order = |patch: &wire::nav_mesh::Patch| (patch.tile_z, patch.tile_x);
        let is_sound = layout.origin.abs().cmple(Vec2::splat(MAX_METRES)).all()
            && (0.05..=4.0).contains(&layout.cell)
            && (1..=MAX_PATCHES).contains(&mesh.patches.len())
            && mesh.patches.is_sorted_by_key(order)
            && mesh.patches.chunk_by(|a, b| order(a) == order(b)).all(|tile| tile.len() <= MAX_TILE_PATCHES);
        let out_of_range = || Malformed::new("its cells are out of range");
        if !is_sound {
            return Err(out_of_range());
        }
        let patches =
            mesh.patches.into_iter().map(|stored| patch(stored).filter(|patch| patch.is_within(layout)));
        let patches = patches.collect::<Option<_>>().ok_or_else(out_of_range)?;
        Ok(Self::new(layout, patches))
    }
}

impl Tiles {
    pub fn to_message(&self) -> wire::Tiles {
        wire::Tiles {
            places: self.0.keys().flat_map(|key| tile_of(*key).as_uvec2().to_array()).collect(),
            patches: self.0.values().flatten().map(put_patch).collect(),
        }
    }

    /// Reads tiles. Check that a heightfield [has room](Heightfield::has_room_for) for them.
    pub fn from_message(message: wire::Tiles) -> Result<Self, Malformed> {
        let out_of_range = || Malformed::new("a tile is out of range");
        if message.patches.len() > MAX_PATCHES || message.places.len() > 2 * MAX_SIDE_TILES.pow(2) as usize {
            return Err(out_of_range());
        }
        let mut tiles = Self::default();
        for &[x, z] in message.places.as_chunks().0 {
            tiles.0.insert(key_of(tile(x, z).ok_or_else(out_of_range)?), Vec::new());
        }
        for stored in message.patches {
            let patch = patch(stored).ok_or_else(out_of_range)?;
            let patches = tiles.0.get_mut(&key_of(patch.corner / TILE));
            patches.filter(|patches| patches.len() < MAX_TILE_PATCHES).ok_or_else(out_of_range)?.push(patch);
        }
        Ok(tiles)
    }
}

fn put_patch(patch: &Patch) -> wire::nav_mesh::Patch {
    let runs = patch.areas.chunk_by(|a, b| a == b).flat_map(|run| [run[0].0.into(), run.len() as u32]);
    wire::nav_mesh::Patch {
        tile_x: (patch.corner.x / TILE) as u32,
        tile_z: (patch.corner.y / TILE) as u32,
        rows: if patch.rows == [u32::MAX; TILE as usize] { Vec::new() } else { patch.rows.into() },
        rises_mm: [0]
            .iter()
            .chain(&patch.heights[..])
            .zip(&patch.heights[..])
            .map(|(from, to)| to - from)
            .collect(),
        area_runs: if patch.areas[..] == [Area::GROUND] { Vec::new() } else { runs.collect() },
    }
}

fn tile(x: u32, z: u32) -> Option<IVec2> {
    (x.max(z) < MAX_SIDE_TILES).then(|| IVec2::new(x as i32, z as i32))
}

fn areas(runs: &[u32]) -> Option<Vec<Area>> {
    let mut areas = Vec::new();
    for &[area, count] in runs.as_chunks().0 {
        let area = u8::try_from(area).map(Area).ok().filter(|area| area.check().is_ok())?;
        areas.resize(Some(areas.len() + count as usize).filter(|cells| *cells <= TILE_CELLS)?, area);
    }
    areas.extend(runs.is_empty().then_some(Area::GROUND));
    [1, TILE_CELLS].contains(&areas.len()).then_some(areas)
}

fn patch(stored: wire::nav_mesh::Patch) -> Option<Patch> {
    let corner = tile(stored.tile_x, stored.tile_z)? * TILE;
    let rows: Rows =
        if stored.rows.is_empty() { [u32::MAX; TILE as usize] } else { stored.rows.try_into().ok()? };
    let heights = stored.rises_mm.iter().scan(0i32, |height, rise| {
        *height = height.checked_add(*rise).filter(|height| height.unsigned_abs() <= MAX_HEIGHT_MM)?;
        Some(*height)
    });
    let mut patch =
        Patch { corner, rows, heights: heights.collect(), areas: [].into(), area_set: AreaSet::default() };
    patch.set_areas(&areas(&stored.area_runs)?);
    let is_whole =
        patch.heights.len() == stored.rises_mm.len() && [1, TILE_CELLS].contains(&patch.heights.len());
    is_whole.then_some(patch)
}
