#![allow(clippy::unwrap_used)]

mod desk;
mod flapping;
mod qoe;
mod shedding;
mod situation;
mod thesis;
