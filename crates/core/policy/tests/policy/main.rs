#![allow(clippy::unwrap_used)]

mod flapping;
mod fleet;
mod no_harm;
mod qoe;
mod scaling;
mod scheduler;
mod shedding;
mod site_preferences;
mod site_reporter;
mod sites_to_probe;
mod situation;
mod thesis;
