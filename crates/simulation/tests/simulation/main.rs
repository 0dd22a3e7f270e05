#![allow(clippy::unwrap_used)]

mod bench;
mod checkpoints;
mod events;
mod levels;
mod motion;
mod queries;
mod refusals;
