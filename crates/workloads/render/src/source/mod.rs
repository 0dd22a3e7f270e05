//! What a proxy views: groups that it watches, and a world that it plays in.

mod group;
mod world;

use bytes::Bytes;
use fogline_lease::{AssetStore, Lookup};
use fogline_physics::Level;
use fogline_protocol::AssetHash;
pub(crate) use group::Group;
pub(crate) use world::World;

use crate::Scenery;

/// The worker's store, for those who want only its levels.
struct Levels<'a>(&'a dyn AssetStore<Scenery>);

impl AssetStore<Level> for Levels<'_> {
    fn get(&self, hash: AssetHash) -> Lookup<Level> {
        match self.0.get(hash) {
            Lookup::Missing => Lookup::Missing,
            Lookup::Decoding => Lookup::Decoding,
            Lookup::Ready(scenery) => Lookup::Ready(scenery.level),
            Lookup::Broken(error) => Lookup::Broken(error),
        }
    }

    fn put(&self, hash: AssetHash, bytes: Bytes) {
        self.0.put(hash, bytes);
    }
}
