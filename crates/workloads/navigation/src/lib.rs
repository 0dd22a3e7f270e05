//! Where an agent can walk, and the shortest way there.
//!
//! Internal. It has no I/O and no clock.
//!
//! A level is baked once into a [`Field`]: square cells of walkable ground, on any number of floors. For each
//! size of agent, a [`Mesh`] of rectangles covers the places where its centre may be. So an agent is a point to
//! everything else here, and one that stays on its mesh touches no wall. Meshes have integer corners, which
//! makes every test of a [`Search`] exact.
//!
//! A plan view's `y` is the world's `z`.

mod bake;
mod carve;
mod error;
mod exact;
mod field;
mod grid;
mod mesh;
mod obstacle;
mod patches;
pub mod raster;
mod rough;
mod search;
mod stored;
mod walk;

pub use bake::BakeSettings;
pub use error::NavMeshError;
pub use field::{Field, Waypoint};
pub use mesh::{Mesh, Spot};
pub use obstacle::Footprint;
pub use search::{Outcome, Search};
