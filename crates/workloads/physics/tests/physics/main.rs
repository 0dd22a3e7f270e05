#![allow(clippy::unwrap_used)]

mod beside_rapier;
mod changes;
mod characters;
mod checkpoints;
mod events;
mod extremes;
mod fields;
mod forecasts;
mod internal_edges;
mod joints;
mod motion;
mod queries;
mod refusals;
mod rig;
mod sleepers;
mod touches;
