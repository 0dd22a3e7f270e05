#![allow(clippy::unwrap_used)]

mod handover;
mod pacing;
mod properties;
mod scenes;
mod tally;
