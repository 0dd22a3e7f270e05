//! The sample game behind `fogline play`, `animate` and `demo`.
//!
//! Internal. The game uses only the public SDK.

#[cfg(feature = "components")]
pub mod animate;
pub mod arena;
pub mod demo;
pub mod fountain;
pub mod game;
#[cfg(feature = "components")]
pub mod herd;
pub mod link;
pub mod pacer;
pub mod pile;
pub mod places;
pub mod play;
pub mod smoothness;
pub mod stage;
pub mod town;
