//! Where an agent can walk, and the shortest way there.
//!
//! Internal. It has no I/O and no clock.
//!
//! A level is baked once into a [`Heightfield`]: square cells of walkable ground, on any number of floors. For each
//! size of agent, a [`RectMesh`] of rectangles covers the places where its centre may be. So an agent is a point to
//! everything else here, and one that stays on its mesh touches no wall. Meshes have integer corners, which
//! makes every test of a [`PathSearch`] exact.
//!
//! A plan view's `y` is the world's `z`.

mod approximate;
mod bake;
mod carve;
mod encoding;
mod error;
mod exact;
mod grid;
mod heightfield;
mod mesh;
mod obstacle;
mod patches;
mod query;
pub mod raster;
mod search;

pub use bake::BakeSettings;
pub use error::NavMeshError;
pub use heightfield::{Heightfield, Waypoint};
pub use mesh::{RectMesh, Spot};
pub use obstacle::Footprint;
pub use search::{PathSearch, SearchOutcome};
