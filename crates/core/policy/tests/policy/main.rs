#![allow(clippy::unwrap_used)]

mod flapping;
mod fleet;
mod no_harm;
mod qoe;
mod scaling;
mod scheduler;
mod shedding;
mod site_preferences;
mod situation;
mod thesis;
