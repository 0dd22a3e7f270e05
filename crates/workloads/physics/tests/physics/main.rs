#![allow(clippy::unwrap_used)]

mod checkpoints;
mod events;
mod extremes;
mod forecasts;
mod internal_edges;
mod motion;
mod queries;
mod refusals;
mod rig;
mod sleepers;
