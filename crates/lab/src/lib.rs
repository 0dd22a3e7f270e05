//! The sample game, `fogline path`, the demo and the experiments.
//!
//! Internal. The game uses only the public SDK.

mod arena;
pub mod demo;
pub mod experiments;
mod files;
mod fountain;
mod game;
mod pacer;
pub mod path;
mod pile;
mod places;
pub mod play;
pub mod stack;
mod stage;
mod town;
