//! The commands that need no platform: `fogline path`, `decide` and `replay`, with the file readers that they share.
//!
//! The `fogline` binary runs them, and the sample game and `dev/lab` use the readers. This crate's API is internal.

pub mod decide;
pub mod files;
pub mod path;
pub mod plot;
pub mod replay;
pub mod sheet;

/// Parses a command-line value that must be a positive number.
pub fn positive(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|number| (0.001..=1e9).contains(number)).ok_or("give a number from 0.001 to 1e9")
}
