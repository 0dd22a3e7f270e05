//! What a proxy views: groups that it watches, and a world that it plays in.

mod group;
mod world;

use bytes::Bytes;
use fogline_lease::{AssetStore, Lookup};
use fogline_physics::Level;
use fogline_protocol::AssetHash;
pub(crate) use group::GroupSource;
pub(crate) use world::WorldSource;

use crate::LevelMeshes;

/// Presents the worker's store of meshed levels as a store of plain levels.
struct LevelStore<'a>(&'a dyn AssetStore<LevelMeshes>);

impl AssetStore<Level> for LevelStore<'_> {
    fn get(&self, hash: AssetHash) -> Lookup<Level> {
        match self.0.get(hash) {
            Lookup::Missing => Lookup::Missing,
            Lookup::Decoding => Lookup::Decoding,
            Lookup::Ready(level_meshes) => Lookup::Ready(level_meshes.level),
            Lookup::Broken(error) => Lookup::Broken(error),
        }
    }

    fn put(&self, hash: AssetHash, bytes: Bytes) {
        self.0.put(hash, bytes);
    }
}
