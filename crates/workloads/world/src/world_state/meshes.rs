//! The triangle meshes of a world's objects. Each is kept once, for as long as some body has it.

use std::collections::HashMap;

use bytes::Bytes;
use fogline_physics::{Body, BodyKind, Level};
use fogline_protocol::{AssetHash, Malformed};
use fogline_simulation::{Asset, Assets, Refused, refused::count};

use crate::rules::MAX_MESH_BYTES;

/// Checks a mesh without building it. Its bytes are copied, so that it does not keep a whole record alive.
pub(crate) fn read_mesh(bytes: &Bytes) -> Result<(AssetHash, Level), Malformed> {
    Level::unbuilt(Bytes::copy_from_slice(bytes)).map(|mesh| (mesh.hash(), mesh))
}

#[derive(Debug, Clone)]
struct Kept {
    mesh: Level,
    users: usize,
    held_bytes: usize,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Meshes {
    kept: HashMap<AssetHash, Kept>,
    stored_bytes: usize,
    held_bytes: usize,
}

impl Meshes {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Level> {
        self.kept.values().map(|kept| &kept.mesh)
    }

    pub(super) fn stored_bytes(&self) -> usize {
        self.stored_bytes
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    /// Replaces each of `meshes` that is kept already with the kept one.
    pub(super) fn shared(&self, meshes: &Assets<Level>) -> Assets<Level> {
        let share = |(hash, mesh): (&AssetHash, &Level)| {
            (*hash, self.kept.get(hash).map_or(mesh, |kept| &kept.mesh).clone())
        };
        meshes.iter().map(share).collect()
    }

    pub(super) fn check_room(&self, meshes: &Assets<Level>) -> Result<(), Refused> {
        let new = meshes.iter().filter(|(hash, _)| !self.kept.contains_key(hash));
        let new_bytes: usize = new.map(|(_, mesh)| mesh.bytes().len()).sum();
        count("bytes in the meshes of a world's objects", self.stored_bytes + new_bytes, MAX_MESH_BYTES)
    }

    pub(super) fn add(&mut self, body: &Body) {
        for mesh in body.levels() {
            let kept = self.kept.entry(mesh.hash()).or_insert_with(|| {
                self.stored_bytes += mesh.bytes().len();
                Kept { mesh: mesh.clone(), users: 0, held_bytes: 0 }
            });
            // Every reader builds a moving body's mesh, to check its mass. Only a worker builds the rest, in its cache.
            let bytes = if body.kind == BodyKind::Dynamic { mesh.weight_bytes() } else { mesh.bytes().len() };
            self.held_bytes += bytes.saturating_sub(kept.held_bytes);
            kept.held_bytes = kept.held_bytes.max(bytes);
            kept.users += 1;
        }
    }

    pub(super) fn remove(&mut self, body: &Body) {
        for mesh in body.levels() {
            let Some(kept) = self.kept.get_mut(&mesh.hash()) else { continue };
            kept.users -= 1;
            if kept.users == 0 {
                self.stored_bytes -= mesh.bytes().len();
                self.held_bytes -= kept.held_bytes;
                self.kept.remove(&mesh.hash());
            }
        }
    }
}
