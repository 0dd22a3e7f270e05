#![allow(clippy::unwrap_used)]

mod bench;
mod checkpoints;
mod crowd_copies;
mod debris;
mod events;
mod extremes;
mod goals;
mod levels;
mod motion;
mod plaza;
mod queries;
mod refusals;
mod seams;
mod sleepers;
mod throngs;
