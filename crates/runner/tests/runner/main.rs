#![allow(clippy::unwrap_used)]

mod crowds;
mod handover;
mod pacing;
mod parts;
mod properties;
mod scenes;
mod tally;
