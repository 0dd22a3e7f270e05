//! Where an agent can walk, and the cheapest way there.
//!
//! Internal. It has no I/O and no clock.
//!
//! A [`Baker`] makes a level into a [`Heightfield`]: square cells of walkable ground, on any number of floors. For each
//! size of agent, a [`RectMesh`] of rectangles covers the places where its centre may be. So an agent is a point to
//! everything else here, and one that stays on its mesh touches no wall. Meshes have integer corners, which
//! makes every test of a [`PathSearch`] exact. A [`QueryFilter`] gives a search the cost of each [`Area`], and the links.
//!
//! A plan view's `y` is the world's `z`.

mod area;
mod bake;
mod bake_settings;
mod baker;
mod carve;
mod encoding;
mod error;
mod exact;
mod filter;
mod heightfield;
mod mesh;
mod obstacle;
mod patches;
mod query;
pub mod raster;
mod search;
mod smoothing;
mod tiles;
mod volume;
mod weighted;

pub use area::{Area, AreaCosts, AreaSet, MAX_AREAS};
pub use bake_settings::BakeSettings;
pub use baker::{Baker, PieceId};
pub use error::NavMeshError;
pub use filter::{PlacedLink, QueryFilter};
pub use heightfield::{Heightfield, Waypoint};
pub use mesh::{RectMesh, Spot};
pub use obstacle::Footprint;
pub use search::{PathSearch, SearchOutcome};
pub use tiles::Tiles;
pub use volume::Volume;
