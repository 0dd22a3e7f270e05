//! The sample game, `fogline animate`, `path`, `decide` and `replay`, the demo and the experiments.
//!
//! Internal. The game uses only the public SDK.

pub mod animate;
mod arena;
pub mod client;
pub mod decide;
pub mod demo;
pub mod experiments;
mod files;
mod fountain;
pub mod frolic;
mod game;
pub mod herd;
mod link;
mod pacer;
pub mod path;
mod pile;
mod places;
pub mod play;
mod plot;
mod process;
pub mod readers;
pub mod replay;
mod rogue;
mod sheet;
pub mod stack;
mod stage;
mod town;
