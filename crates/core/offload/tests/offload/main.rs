#![allow(clippy::unwrap_used)]

mod crowds;
mod differential;
mod guesses;
mod handover;
mod leaps;
mod pacing;
mod parts;
mod peers;
mod properties;
mod scenes;
mod steering;
mod tally;
