//! The sample game behind `fogline play`, `animate` and `demo`.
//!
//! The game uses only the public SDK, as any other game would. The `fogline` binary runs it, and `dev/lab` measures it.
//! This crate's own API is internal.

#[cfg(feature = "components")]
pub mod animate;
pub mod arena;
pub mod crowd_scene;
pub mod demo;
pub mod game;
#[cfg(feature = "components")]
pub mod herd;
pub mod link;
pub mod pacer;
pub mod particles_scene;
pub mod pile;
pub mod places;
pub mod play;
pub mod playground;
pub mod scene;
pub mod smoothness;
