//! Encoding a heightfield as bytes, and decoding it.

use fogline_protocol::{Malformed, ai as wire};
use fogline_simulation::check_cells;
use glam::{IVec2, Vec2};
use prost::Message;

use crate::{
    Heightfield,
    heightfield::{Layout, MAX_PATCHES, Patch, Rows, TILE},
};

const FORMAT_VERSION: u32 = 1;
const MAX_METRES: f32 = 1e6;
const MAX_HEIGHT_MM: u32 = 1_000_001_000;
/// The most patches in one tile. No bake makes more, and finding a floor looks at each of them.
const MAX_TILE_PATCHES: usize = 1_024;

impl Heightfield {
    pub fn encode(&self) -> Vec<u8> {
        let Layout { origin, cell, size, climb_mm, headroom_mm, is_exact } = self.layout;
        let patches = self.patches.iter().map(|patch| wire::nav_mesh::Patch {
            tile_x: (patch.corner.x / TILE) as u32,
            tile_z: (patch.corner.y / TILE) as u32,
            rows: if patch.rows == [u32::MAX; TILE as usize] { Vec::new() } else { patch.rows.into() },
            rises_mm: [0]
                .iter()
                .chain(&patch.heights)
                .zip(&patch.heights)
                .map(|(from, to)| to - from)
                .collect(),
        });
        let mesh = wire::NavMesh {
            version: FORMAT_VERSION,
            origin_x: origin.x,
            origin_z: origin.y,
            cell_size: cell,
            width: size.x as u32,
            depth: size.y as u32,
            climb_mm: climb_mm as u32,
            headroom_mm: headroom_mm as u32,
            is_exact,
            patches: patches.collect(),
        };
        mesh.encode_to_vec()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let mesh = wire::NavMesh::decode(bytes)?;
        if mesh.version != FORMAT_VERSION {
            return Err(Malformed(format!(
                "it has format {}, and this release reads format {FORMAT_VERSION}",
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
        let patches: Option<_> = mesh.patches.into_iter().map(|stored| patch(stored, layout)).collect();
        let patches = patches.filter(|_| is_sound).ok_or(Malformed::new("its cells are out of range"))?;
        Ok(Self::new(layout, patches))
    }
}

fn patch(stored: wire::nav_mesh::Patch, layout: Layout) -> Option<Patch> {
    let tile = glam::UVec2::new(stored.tile_x, stored.tile_z);
    let corner = tile.cmplt(layout.tiles().as_uvec2()).all().then(|| tile.as_ivec2() * TILE)?;
    let rows: Rows =
        if stored.rows.is_empty() { [u32::MAX; TILE as usize] } else { stored.rows.try_into().ok()? };
    let heights = stored.rises_mm.iter().scan(0i32, |height, rise| {
        *height = height.checked_add(*rise).filter(|height| height.unsigned_abs() <= MAX_HEIGHT_MM)?;
        Some(*height)
    });
    let patch = Patch { corner, rows, heights: heights.collect() };
    let is_whole = patch.heights.len() == stored.rises_mm.len()
        && [1, TILE * TILE].contains(&(patch.heights.len() as i32));
    (is_whole && patch.cells().all(|(cell, _)| cell.cmplt(layout.size).all())).then_some(patch)
}
