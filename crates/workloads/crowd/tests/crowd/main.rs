#![allow(clippy::unwrap_used)]

mod crowd_copies;
mod debris;
mod dense_crowds;
mod goals;
mod levels;
mod rig;
