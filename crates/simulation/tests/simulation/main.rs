#![allow(clippy::unwrap_used)]

mod bench;
mod checkpoints;
mod crowd_copies;
mod events;
mod goals;
mod levels;
mod motion;
mod plaza;
mod queries;
mod refusals;
mod throngs;
