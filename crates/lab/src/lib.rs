//! The sample game, the demo and the experiments.
//!
//! Internal. The game uses only the public SDK.

mod arena;
pub mod demo;
pub mod experiments;
mod game;
mod pacer;
mod pile;
pub mod play;
pub mod stack;
