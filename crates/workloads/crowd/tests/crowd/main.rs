#![allow(clippy::unwrap_used)]

mod areas;
mod changing_levels;
mod crowd_copies;
mod debris;
mod dense_crowds;
mod goals;
mod levels;
mod links;
mod moving_obstacles;
mod rig;
