#![allow(clippy::unwrap_used)]

mod bench;
mod checkpoints;
mod events;
mod extremes;
mod motion;
mod queries;
mod refusals;
mod seams;
mod sleepers;
