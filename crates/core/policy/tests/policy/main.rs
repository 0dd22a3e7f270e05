#![allow(clippy::unwrap_used)]

mod desk;
mod flapping;
mod fleet;
mod no_harm;
mod qoe;
mod scaling;
mod shedding;
mod situation;
mod thesis;
mod wishes;
