//! A change to some tiles of a group's navigation mesh.

use std::sync::{Arc, OnceLock};

use fogline_navigation::Tiles;
use fogline_simulation::{
    Refused,
    refused::{count, require},
};

use crate::NavMesh;

/// The most memory that the tiles of one change may take. A group that has changed more is sent its whole mesh again.
pub(crate) const MAX_TILE_BYTES: usize = 4 << 20;

/// Tiles that take the place of a mesh's own. A clone is cheap.
#[derive(Debug, Clone)]
pub struct MeshChange(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    tiles: Tiles,
    /// The first mesh that the change was applied to, and the result. Each copy of a description then shares that result.
    applied: OnceLock<[NavMesh; 2]>,
}

impl MeshChange {
    pub(crate) fn new(tiles: Tiles) -> Self {
        Self(Arc::new(Inner { tiles, applied: OnceLock::new() }))
    }

    /// The change from one mesh to another, unless they are laid out differently.
    pub(crate) fn between(old: &NavMesh, new: &NavMesh) -> Option<Self> {
        let tiles = new.field().tiles_changed_from(old.field())?;
        Some(Self(Arc::new(Inner { tiles, applied: [old.clone(), new.clone()].into() })))
    }

    pub(crate) fn tiles(&self) -> &Tiles {
        &self.0.tiles
    }

    pub(crate) fn is_small(&self) -> bool {
        self.tiles().bytes() <= MAX_TILE_BYTES
    }

    pub(crate) fn apply_to(&self, mesh: &NavMesh) -> Result<NavMesh, Refused> {
        if let Some([old, new]) = self.0.applied.get()
            && old.is(mesh)
        {
            return Ok(new.clone());
        }
        count("bytes of changed tiles", self.tiles().bytes(), MAX_TILE_BYTES)?;
        require(mesh.field().has_room_for(self.tiles()), "a changed tile is outside the navigation mesh")?;
        let field = mesh.field().with_tiles(self.tiles());
        let field =
            field.map_err(|_| Refused::Invalid("the changed tiles leave no ground, or too many floors"))?;
        let new = NavMesh::new(field.into(), None, Some(mesh));
        self.0.applied.get_or_init(|| [mesh.clone(), new.clone()]);
        Ok(new)
    }
}
