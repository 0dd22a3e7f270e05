//! Experiments that measure what the docs claim. The binary `fogline-lab` runs them, and never ships.

pub mod experiments;
mod histogram;
mod process;
pub mod state_recorder;
